"""Tell the recording what the commands of a finished program did."""

from contrail.capture import reports
from contrail.capture.programs import clients
from contrail.capture.programs.following import Outcome
from contrail.capture.programs.places import Places, known_paths
from contrail.capture.programs.unchecked import inferred_unless
from contrail.capture.recording import Recording
from contrail.shell.code_files import CodeFiles
from contrail.shell.uses import Unfollowed
from contrail.shell.verdict import UNWATCHED_PYTHON, Action, Gap

_NOT_STARTED = (126, 127)
_PIPE_CLOSED = (141, -13)
"""As after `| head`, which has all that it wants."""


def report_outcomes(recording: Recording, outcomes: list[Outcome], code: CodeFiles, started: int | None) -> None:
    """`started` is in nanoseconds, and None for a program that is yet to run."""
    places = Places(recording, started, code={path for path, is_data in code.from_disk.items() if not is_data})
    gaps: dict[Gap, None] = {}
    values: dict[str, None] = {}
    for action in (action for outcome in outcomes for action in outcome.verdict.actions):
        if action.certainty == "possible":
            places.named_inputs.update(known_paths(action.use.sources(), action))
    for verdict, status, _ in outcomes:
        gaps.update(dict.fromkeys(verdict.gaps))
        values.update(dict.fromkeys(verdict.values))
        for _ in range(verdict.pythons if status not in _NOT_STARTED else 0):
            recording.add(reports.PythonStarted())
        for action in verdict.actions:
            try:
                _report_action(recording, action, 0 if status in verdict.good_statuses else status, places)
            except Unfollowed:
                gaps[action.gap] = None
    recording.add(reports.Concealed(list(values)))
    for gap in gaps:
        is_fit_to_show = gap.program == gap.subject or gap is UNWATCHED_PYTHON
        recording.gap(gap.reason, "program", gap.program if is_fit_to_show else None, gap.systems)


def _report_action(recording: Recording, action: Action, status: int | None, places: Places) -> None:
    has_succeeded = not status or status in _PIPE_CLOSED
    if action.certainty == "possible":  # the reader has made it a gap, unless its files tell all
        places.report_traces(action)
    elif not has_succeeded and action.certainty == "inferred" and not _is_in_doubt(action):
        places.report_traces(action._replace(certainty="possible"))
    elif has_succeeded:
        has_told = action.has_replied or (status is not None and action.certainty == "ran")
        with inferred_unless(has_told or action.use.shows_on_disk(), recording):
            _report_success(recording, action, places)
    else:
        places.report_traces(action)
        if action.program and (_is_in_doubt(action) or _may_be_half_done(action, status)):
            raise Unfollowed


def _report_success(recording: Recording, action: Action, places: Places) -> None:
    if action.use.logins:
        from contrail.capture.programs import ssh

        action = ssh.with_real_names(recording, action)
    places.report_inputs(action)
    for session in action.use.sessions:
        clients.report(recording, session, action)
    places.report_outputs(action)


def _is_in_doubt(action: Action) -> bool:
    """Of a script that did not report, it is not known which command failed."""
    return action.certainty == "inferred" and not action.use.shows_on_disk()


def _may_be_half_done(action: Action, status: int | None) -> bool:
    """Whether a command that has failed may have done a part that no local file shows."""
    use = action.use
    if status in _NOT_STARTED:
        return False
    was_killed = status is not None and (status < 0 or status > 128 or status == 124)
    remote = [each for each in use.copies if "://" in each.source + each.target]
    is_many = len(remote) + len(use.requests) > 1 or any(
        each.of_contents or each.source.endswith("/") for each in remote
    )
    if was_killed:
        return bool(remote or use.requests or use.sessions)
    return is_many or len(use.sessions) > 1 or any(map(clients.has_several_steps, use.sessions))
