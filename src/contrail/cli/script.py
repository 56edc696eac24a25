"""Record a plain Python program as one run of a job."""

import json
import logging
import os
import signal
import subprocess
import sys
import uuid
from datetime import datetime, timezone
from pathlib import Path

from contrail.capture import recording
from contrail.capture.report import RunLineage, standard_facet
from contrail.capture.source import code_facet
from contrail.client import backend
from contrail.delivery import scrub
from contrail.delivery.spool import Spool
from contrail.model import facets
from contrail.model.facets import Json
from contrail.support import settings
from contrail.support.errors import ContrailError

log = logging.getLogger(__name__)

_RUN_EVENT = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent"


def run_script(script: Path, arguments: list[str], job: str, store: str | None) -> int:
    """Returns the program's exit status. It runs in a process of its own, just as `python SCRIPT` would."""
    reveal = scrub.revealed()
    namespace = settings.setting("namespace", "openlineage") or os.environ.get("OPENLINEAGE_NAMESPACE") or "default"
    code = code_facet(None, script.read_text(errors="replace"), str(script.resolve()))
    about = {
        "producer": facets.PRODUCER,
        "schemaURL": _RUN_EVENT,
        "run": {"runId": str(uuid.uuid4())},
        "job": {"namespace": namespace, "name": job, "facets": {facets.CODE: code}},
    }
    start = _event(about, "START")
    recording.start([str(script)])
    try:
        status = _run([sys.executable, str(script), *arguments])
    finally:
        report = RunLineage(recording.stop())

    for side, item in report.observation.declared if report.observation else ():
        try:
            report.state(side, item)
        except (TypeError, KeyError) as error:
            report.failed("track", error)
    if status:
        message = f"the program ended with status {status}"
        report.run_facets["errorMessage"] = standard_facet(
            "errorMessage", message=message, programmingLanguage="python"
        )
    scrubber = scrub.Scrubber(values=arguments, reveal=reveal)
    end = report.add_to(_event(about, "FAIL" if status else "COMPLETE"), scrubber.sql)
    _keep([scrubber.event(start), scrubber.event(end)], store)
    return status


def _event(about: Json, state: str) -> Json:
    return {"eventType": state, "eventTime": datetime.now(timezone.utc).isoformat(), **about}


def _run(command: list[str]) -> int:
    with subprocess.Popen(command) as program:
        # A terminal sends its Ctrl-C to the program as well, which decides what that means.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: program.terminate())
    return program.returncode if program.returncode >= 0 else 128 - program.returncode


def _keep(events: list[Json], store: str | None) -> None:
    try:
        with backend.connect(store, create=True) as connected:
            for _, reason in connected.ingest([json.dumps(event).encode() for event in events]).refused:
                log.warning("The store refused this run's lineage: %s", reason)
    except ContrailError as error:
        for event in events:
            Spool.from_settings().put(event)
        log.warning("This run's lineage waits in the spool, since the store did not take it: %s", error)
