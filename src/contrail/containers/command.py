"""What a container's command does beside starting Pythons. It is read there, where its scripts are."""

import os
from collections.abc import Iterator

from contrail.capture import file_names, locations, reports
from contrail.capture.programs.places import known_paths, targets_on_disk
from contrail.model.gaps import ANYWHERE, LOCAL_FILES, Gap
from contrail.model.lineage import Side
from contrail.shell.reader import Reader
from contrail.shell.scripts import ScriptsOnDisk
from contrail.shell.state import State

_UNWATCHED = Gap("started a Python that could not be watched", "program", "python", (ANYWHERE, LOCAL_FILES))
_INIT_PROGRAMS = ("tini", "dumb-init", "catatonit")


def reports_of(words: list[str], folder: str, watched_pythons: int) -> Iterator[reports.Report]:
    scripts = ScriptsOnDisk()
    reader = Reader(scripts, leaves_no_traces=True)  # no shell has reported here
    reader.run(_without_init(words), State(folder))
    verdict = reader.verdict
    yield reports.Names(scripts.texts)
    for gap in dict.fromkeys(verdict.gaps):
        yield Gap(gap.reason, "program", gap.program if gap.program == gap.subject else None, gap.systems)
    if verdict.pythons > watched_pythons:
        yield _UNWATCHED
    for action in verdict.actions:
        for path in known_paths(action.use.sources(), action):
            yield from _suspected("inputs", path)
        for path in known_paths(targets_on_disk(action), action):
            yield from _suspected("outputs", path)


def _without_init(words: list[str]) -> list[str]:
    if not words or os.path.basename(words[0]) not in _INIT_PROGRAMS:
        return words
    return words[words.index("--") + 1 :] if "--" in words else words[1:]


def _suspected(side: Side, path: str) -> Iterator[reports.Report]:
    file = locations.local_file(path)
    if file is None or file_names.is_never_data(path) or not os.path.exists(path):
        return
    status = os.stat(path)
    # The state that a written file had before the container began is not known.
    yield reports.Suspected(side, file, (status.st_mtime_ns, status.st_size) if side == "inputs" else None)
