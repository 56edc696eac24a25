"""Record a plain Python program as one run of a job. Nothing that fails here changes how the program runs or exits."""

import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
import uuid
from datetime import datetime, timezone
from pathlib import Path

from contrail.capture import process
from contrail.capture.observation import Observation
from contrail.capture.observed_facets import observation_facet, standard_facet
from contrail.capture.run_lineage import RunLineage
from contrail.capture.source import Fingerprint
from contrail.delivery import fitting, scrub
from contrail.delivery.spool import Spool
from contrail.model import facets
from contrail.model.facets import Json
from contrail.model.gaps import Gap
from contrail.privacy.paths import options_of
from contrail.support import settings
from contrail.support.errors import ContrailError
from contrail.support.time_limit import within

log = logging.getLogger(__name__)

STORE_SECONDS = 60
SUMMING_UP_SECONDS = 600

_RUN_EVENT = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent"
_NOT_WATCHED = "Contrail failed to watch the program"


def run_script(script: Path, arguments: list[str], job: str, store: str | None) -> int:
    """Returns the program's exit status. It runs in a process of its own, just as `python SCRIPT` would."""
    run = None
    try:
        run = _Run(script, arguments, job)
        run.watch()
    except Exception as error:
        _warn_of_loss(error)

    status = _run_program([sys.executable, str(script), *arguments])

    if run:
        try:
            # The program has ended, so a signal stops only what is left to do here.
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            _keep([part for event in run.events(status) for part in fitting.fit(event)], store)
        except (Exception, KeyboardInterrupt) as error:
            _warn_of_loss(error)
    _forget_unwritten_warnings()
    return status


class _Run:
    def __init__(self, script: Path, arguments: list[str], job: str) -> None:
        self.script = script
        self.arguments = arguments
        self.is_watched = False
        self.reveal = scrub.revealed()
        namespace = settings.setting("namespace", "openlineage") or os.environ.get("OPENLINEAGE_NAMESPACE") or "default"
        self.code = Fingerprint(str(script.resolve()))
        self.code.add_script(str(script.resolve()))
        self.about: Json = {
            "producer": facets.PRODUCER,
            "schemaURL": _RUN_EVENT,
            "run": {"runId": str(uuid.uuid4())},
            "job": {"namespace": namespace, "name": job},
        }
        self.start = self._event("START", None)

    def watch(self) -> None:
        tempfile.TemporaryDirectory().cleanup()  # the program reports through such a folder, so say if there is none
        process.start([str(self.script)])
        self.is_watched = True

    def events(self, status: int) -> list[Json]:
        """A run whose lineage was lost is still recorded, as one that was not seen, so that no answer trusts it."""
        end = None
        if self.is_watched:
            try:
                end = self._end(_observed(), status)
            except Exception as error:
                _warn_of_loss(error)
        if end is None:
            unseen = {facets.OBSERVATION: observation_facet([Gap(_NOT_WATCHED)], saw_data=False)}
            end = self._end(RunLineage(run_facets=unseen), status)
        return [scrub.Scrubber(reveal=self.reveal).event(self.start), end]

    def _end(self, lineage: RunLineage, status: int) -> Json:
        scrubber = scrub.Scrubber(
            values=self.arguments,
            reveal=self.reveal,
            code=lineage.observation.code if lineage.observation else None,
            decisions=lineage.observation.decisions if lineage.observation else None,
            parameters=options_of(self.arguments),
        )
        if status:
            message = f"the program ended with status {status}"
            error = standard_facet("errorMessage", message=message, programmingLanguage="python")
            lineage.run_facets["errorMessage"] = error
        return scrubber.event(
            lineage.add_to(self._event("FAIL" if status else "COMPLETE", lineage.observation), scrubber.sql)
        )

    def _event(self, state: str, seen: Observation | None) -> Json:
        job = self.about["job"] | {"facets": {facets.CODE: self.code.facet(seen)}}
        return {"eventType": state, "eventTime": datetime.now(timezone.utc).isoformat(), **self.about, "job": job}


def _observed() -> RunLineage:
    lineage = RunLineage(process.stop(SUMMING_UP_SECONDS))
    if not lineage.observation:
        return lineage
    for side, item in lineage.observation.declared:
        try:
            lineage.state(side, item)
        except (TypeError, KeyError) as error:
            lineage.failed("track", error)
    return lineage


def _run_program(command: list[str]) -> int:
    # The program gets the descriptors that the shell gave us. Python's own are not inherited.
    with subprocess.Popen(command, close_fds=False) as program:
        # A terminal sends its Ctrl-C to the program as well, which decides what that means.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: program.terminate())
    if program.returncode < 0:
        return 128 - program.returncode  # as a shell reports a signal
    return program.returncode


def _keep(events: list[Json], store: str | None) -> None:
    try:
        refused = within(STORE_SECONDS, lambda: _ingest(events, store))
    except Exception as error:
        spool = Spool.from_settings()
        for event in events:
            spool.put(event)
        log.warning("This run's lineage waits in the spool, since the store did not take it: %s", _cause(error))
    else:
        for _, reason in refused:
            log.warning("This run's lineage was lost, since the store refused it: %s", reason)


def _ingest(events: list[Json], store: str | None) -> list[tuple[int, str]]:
    from contrail.client import backend  # only now, so that the program does not wait for the store's libraries

    with backend.connect(store, create=True) as connected:
        return connected.ingest([json.dumps(event).encode() for event in events]).refused


def _warn_of_loss(error: BaseException) -> None:
    log.warning("This run's lineage was lost: %s. The program is not affected.", _cause(error))


def _cause(error: BaseException) -> str:
    """The text of an error that nobody foresaw may hold a value of the program's."""
    if isinstance(error, ContrailError | OSError):
        return str(error).removesuffix(".")
    return f"Contrail stopped with {type(error).__name__}"


def _forget_unwritten_warnings() -> None:
    """Python exits with 120 if it cannot flush its standard error, as on a full disk."""
    try:
        if sys.stderr:
            sys.stderr.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
