"""Report work that a program was told to do, where nothing tells whether it succeeded."""

from _thread import get_ident
from contextlib import AbstractContextManager, nullcontext

from contrail.capture import reports
from contrail.capture.recording import Recording
from contrail.model.lineage import Step


def inferred_unless(is_known: bool, recording: Recording) -> AbstractContextManager[None]:
    """Meanwhile, the reads and writes that this thread reports have inferred evidence."""
    if is_known:
        return nullcontext()
    add, thread = recording.add, get_ident()
    return recording.diverted(lambda report: add(_as_attempt(report) if get_ident() == thread else report))


def _as_attempt(report: reports.Report) -> reports.Report:
    match report:
        case reports.Work(step):
            return reports.Attempted(step)
        case reports.Read(file):
            return reports.Attempted(Step(reads={file}))
        case reports.Wrote(file):
            return reports.Attempted(Step(writes={file}))
        case reports.Copied(source, target):
            return reports.Attempted(Step(reads=set(filter(None, [source])), writes=set(filter(None, [target]))))
        case reports.Consulted(tables):
            return reports.Attempted(Step(reads=tables))
    return report
