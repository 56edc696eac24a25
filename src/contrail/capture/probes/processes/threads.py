"""Keep paused work paused when it moves to a thread pool, as an XCom backend's uploads do."""

from typing import Any

from contrail.capture import recorder
from contrail.capture.patching import Function
from contrail.capture.probe import Probe, wrap


def _keeping_pause(submit: Function) -> Function:
    def submit_paused(executor: Any, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        return submit(executor, recorder.paused()(function) if recorder.is_paused() else function, *args, **kwargs)

    return submit_paused


PROBE = Probe([wrap("concurrent.futures.thread:ThreadPoolExecutor.submit", _keeping_pause)])
