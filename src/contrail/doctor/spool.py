"""The folders where events wait."""

import os
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Final

from contrail.delivery.masks import without_credentials
from contrail.delivery.object_spool import remote_spool
from contrail.delivery.spool import REFUSED_SUFFIX, Spool
from contrail.doctor.results import Result, cause
from contrail.support import settings

LATE_SECONDS: Final = 600
"""The scheduler passes events on every two minutes at the least."""


def spool() -> Iterator[Result]:
    yield from _examine(Spool.from_settings(), settings.spool_location())
    if shared := remote_spool():
        yield from _examine(shared, without_credentials(settings.remote_spool_url() or ""))


def _examine(spool: Spool, where: str) -> Iterator[Result]:
    probe = f"doctor-{os.getpid()}"
    try:
        spool.folder.write(probe, b"")
        spool.folder.remove(probe)
    except Exception as error:  # each object store has errors of its own
        remedy = "Let Airflow's user write there, or set [contrail] spool to a place where it can."
        yield Result("problem", f"Events are lost, since {where} cannot be written ({cause(error)}).", remedy)
        return
    if spool.overflowed():
        remedy = "Run `contrail flush` to see what holds it up, or raise [contrail] spool_max_megabytes."
        yield Result("problem", f"The spool in {where} reached its cap, and events were lost.", remedy)
    if refused := sum(name.endswith(REFUSED_SUFFIX) for name in spool.folder.sizes()):
        remedy = "`contrail ingest FILE` says what is wrong with one. Remove them once they are dealt with."
        yield Result("warning", f"Events that the store refused: {refused:,}, as *{REFUSED_SUFFIX} in {where}.", remedy)
    backlog = spool.backlog()
    age = max(0, round(time.time() - backlog.oldest)) if backlog.oldest else 0
    state = f"Events waiting in {where}: {backlog.files:,}"
    if age < LATE_SECONDS:
        yield Result("ok", f"{state}.")
    else:
        # Without a server nothing is missing, since whoever reads the embedded store drains the spool first.
        yield Result(
            "problem" if settings.setting("url") else "warning",
            f"{state}, a backlog of {backlog.size / 1e6:,.1f} MB whose oldest is {timedelta(seconds=age)} old.",
            "Run `contrail flush`, which delivers them or says why it cannot. See that the scheduler is running.",
        )
