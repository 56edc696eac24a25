"""A task's connection to its supervisor, on Airflow 3."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from contrail.capture.patching import Function, when_imported, wrap


def before_pausing(finish: Callable[[], None]) -> None:
    """Call `finish` before Airflow hears that a task is deferred or rescheduled.

    Airflow fails a task that is due again while its process still runs, so the time must not be spent afterwards.
    """

    def finishing(send: Function) -> Function:
        def send_finished(line: Any, msg: Any, *args: Any, **kwargs: Any) -> Any:
            if type(msg).__name__ in ("DeferTask", "RescheduleTask", "AwaitInputTask"):
                started = time.monotonic()
                finish()
                if isinstance(getattr(msg, "reschedule_date", None), datetime):
                    msg.reschedule_date += timedelta(seconds=time.monotonic() - started)
            return send(line, msg, *args, **kwargs)

        return send_finished

    when_imported(
        "airflow.sdk.execution_time.comms", lambda comms: wrap(getattr(comms, "CommsDecoder", None), "send", finishing)
    )
