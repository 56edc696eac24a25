"""Judge the callers of an HTTP request, once for each stack, since a loop makes many requests from one place."""

from types import FrameType
from typing import NamedTuple

from contrail.capture import callers, reports
from contrail.capture.http import clients
from contrail.capture.probes.network import destinations, sockets
from contrail.capture.recording import Recording
from contrail.model.gaps import ANYWHERE

MAX_STACKS = 1_000


class Verdict(NamedTuple):
    modules: list[str]
    hides_its_data: bool


_verdicts: dict[tuple[object, ...], Verdict | None] = {}
"""By the module of each frame. Asking a frame for its code would raise an audit event, which is slow."""


def forget(recording: Recording) -> None:
    _verdicts.clear()


def judge(recording: Recording, caller: FrameType | None) -> Verdict | None:
    """None where another probe explains the request."""
    stack: list[object] = [callers.is_understood()]
    frame = caller
    while frame:
        stack.append(frame.f_globals.get("__name__"))
        frame = frame.f_back
    key = tuple(stack)
    try:
        return _verdicts[key]
    except KeyError:
        if len(_verdicts) >= MAX_STACKS:
            _verdicts.clear()
    verdict = _verdicts[key] = _verdict_on(recording, caller)
    return verdict


def _verdict_on(recording: Recording, caller: FrameType | None) -> Verdict | None:
    modules = callers.unexplained(caller)
    if modules is None:
        return None
    own = clients.within_the_task(modules)
    if any(map(clients.hides_its_data, own)):
        return Verdict(modules, hides_its_data=True)
    if files := clients.files_of(own):
        recording.add(reports.UsedClient(files))
    return Verdict(modules, hides_its_data=False)


def report_gap(recording: Recording, verdict: Verdict, host: str | None, port: int | None) -> None:
    """Also for a request that has failed, since its server may have begun the work."""
    scope = destinations.at((host, port or 0))
    if any(map(clients.runs_work_elsewhere, clients.within_the_task(verdict.modules))):
        scope.append(ANYWHERE)
    sockets.report_connection(recording, verdict.modules, scope)
