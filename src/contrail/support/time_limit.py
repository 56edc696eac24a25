"""Wait for other people's code, or for the network, only so long."""

import contextvars
import threading
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

T = TypeVar("T")


def within(seconds: float, function: Callable[[], T]) -> T:
    """The function's result, or `TimeoutError`. A function that is late is left behind, and never delays an exit."""
    outcome: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)
        except BaseException as error:  # such as an extractor's sys.exit(), which must not end the caller
            outcome.set_exception(RuntimeError(f"it raised {type(error).__name__}"))

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="contrail", daemon=True).start()
    if not futures.wait([outcome], seconds).done:
        raise TimeoutError(f"it took longer than {seconds:g} s")
    return outcome.result()
