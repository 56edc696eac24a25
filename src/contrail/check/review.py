"""Compare the working tree with a base revision, and report what that breaks."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

from contrail.check.changes import Change, Comparison, only_in
from contrail.check.git import Repository
from contrail.check.names import Ask, KnownTables, known_ending
from contrail.check.personal_data import Exposure, new_exposures
from contrail.check.readers import Readers
from contrail.check.revision import Revision, name_in_code
from contrail.check.unanalysed import gaps_in_code, gaps_in_store
from contrail.code.places import Place
from contrail.code.project import read_from_disk
from contrail.code.scripts import readable
from contrail.lint.files import Patterns, is_lintable
from contrail.lint.settings import find_settings
from contrail.model.facets import Json

_TESTS: Final = ("tests/", "test_*.py", "conftest.py")
_CONFIGURATION: Final = (".json", ".yaml", ".yml")
_IMPORT_DEPTH: Final = 4


class Review:
    def __init__(self, folder: Path, base: str) -> None:
        self._git = Repository(folder, base)
        settings, origin = find_settings(folder)
        self._left_out = [
            Patterns(settings.exclude, origin.parent if origin else folder),
            Patterns(_TESTS, self._git.root),
        ]
        self._base, self._head = Revision(self._git.read_base, settings), Revision(read_from_disk, settings)
        self._changed = self._wanted(self._git.changed())
        self._code = set(filter(is_lintable, self._changed))

    def report(self, connect: Callable[[], AbstractContextManager[Ask]], allowed: Collection[str] = ()) -> Json:
        """The store is opened only if some SQL has changed. `allowed` has patterns of what may be lost."""
        base, head = self._base, self._head
        self._read(self._code)
        changed = [*only_in(base, head), *only_in(head, base)]
        changes: list[Json] = []
        exposures: list[Json] = []
        doubts: list[tuple[Place, str]] = []
        if changed:
            # Other files may write the same tables, or read them.
            names = {known_ending(key).rpartition(".")[2] for unit in changed for key in unit.affected}
            self._read(self._wanted(self._git.mentioning(names)))
            with connect() as ask:
                known = KnownTables(
                    ask, (key for unit in (*base.units, *head.units) for key in unit.reads | unit.affected)
                )
                base.resolve(known)
                head.resolve(known)
                readers = Readers(base, head, known, ask)
                # A table whose name is not in the code is among the blind spots.
                for change in (each for each in Comparison(base, head, known).changes() if known_ending(each.table)):
                    if not change.selected_by or change.selected_by.is_known_task:
                        changes.append(self._change_json(change, readers.of(change), allowed))
                    doubts += [(change.place, doubt) for doubt in gaps_in_store(change, readers)]
                exposures = [self._exposure_json(each) for each in new_exposures(base, head, known)]
        doubts += [*gaps_in_code(base, head, self._code), *self._unread_configuration()]
        unread = {(place.path, place.line, reason) for place, reason in doubts}
        return {
            "base": self._git.base,
            "files": [self._shown(path) for path in sorted(self._code)],
            "changes": changes,
            "personal_data": exposures,
            "not_analysed": [
                self._place_json(Place(path, line)) | {"reason": why} for path, line, why in sorted(unread)
            ],
        }

    def _wanted(self, paths: set[Path]) -> set[Path]:
        return {path for path in paths if not any(patterns.match(path) for patterns in self._left_out)}

    def _read(self, paths: set[Path]) -> None:
        """With the files that import these, or name them as templates."""
        found, newest = set(paths), paths
        for _ in range(_IMPORT_DEPTH):
            newest = self._wanted(self._git.mentioning(map(name_in_code, newest))) - found
            found |= newest
        self._base.add(found)
        self._head.add(found)
        self._head.forget_abandoned(self._base)

    def _unread_configuration(self) -> Iterator[tuple[Place, str]]:
        for path in self._changed:
            users = self._wanted(self._git.mentioning([path.name])) if path.suffix.lower() in _CONFIGURATION else ()
            for user in users:
                yield (
                    Place(path, 1),
                    f"{self._shown(user)} names this file, and any SQL that it builds from it is not read",
                )

    def _change_json(self, change: Change, readers: list[Json], allowed: Collection[str]) -> Json:
        table = readable(change.table)
        name = ".".join(filter(None, [table, change.column]))
        certainties = {reader["certainty"] for reader in readers}
        verdict = "break" if "certain" in certainties else "possible" if readers else "unread"
        is_allowed = readers and any(
            fnmatchcase(each, pattern.lower()) for pattern in allowed for each in (name, table)
        )
        return {
            "table": table,
            "column": change.column,
            "change": change.kind,
            "new_name": change.new_name and readable(change.new_name),
            **self._place_json(change.place),
            "verdict": "allowed" if is_allowed else verdict,
            "readers": readers,
        }

    def _exposure_json(self, exposure: Exposure) -> Json:
        names = {field: readable(name) for field, name in exposure.edge._asdict().items()}
        return (
            names | {"certainty": "certain" if exposure.is_certain else "possible"} | self._place_json(exposure.place)
        )

    def _place_json(self, place: Place) -> Json:
        return {"file": self._shown(place.path), "line": place.line}

    def _shown(self, path: Path) -> str:
        return (path.relative_to(self._git.root) if path.is_relative_to(self._git.root) else path).as_posix()


def fails(report: Json, *, strict: bool) -> bool:
    verdicts = {change["verdict"] for change in report["changes"]}
    has_doubts = "possible" in verdicts or report["personal_data"] or report["not_analysed"]
    return "break" in verdicts or bool(strict and has_doubts)
