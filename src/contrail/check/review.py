"""Compare the working tree with a base revision, and report what that breaks."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

from contrail.check.changes import Change, Comparison, only_in
from contrail.check.dbt_changes import DbtComparison
from contrail.check.dbt_readers import DbtReaders
from contrail.check.dbt_revision import DbtRevision
from contrail.check.git import Repository
from contrail.check.names import KnownTables, known_ending
from contrail.check.personal_data import Exposure, new_exposures, new_exposures_in_dbt
from contrail.check.readers import Affected, Readers, Surroundings
from contrail.check.removed_tasks import RemovedTasks
from contrail.check.revision import Revision, name_in_code
from contrail.check.schemas import changes_of, lost_schemas
from contrail.check.table_names import TableNames
from contrail.check.unanalysed import gaps_in_code, gaps_in_store
from contrail.check.word_index import WordIndex
from contrail.client.typed import Asked
from contrail.code.places import Place
from contrail.code.project import read_from_disk
from contrail.code.scripts import readable
from contrail.lint.files import Patterns, is_lintable
from contrail.lint.settings import find_settings
from contrail.model.facets import Json
from contrail.support.errors import ContrailError

_TESTS: Final = ("tests/", "test_*.py", "conftest.py")
_CONFIGURATION: Final = (".json", ".yaml", ".yml")
_IMPORT_DEPTH: Final = 4


@dataclass(slots=True)
class _Findings:
    changes: list[Json] = field(default_factory=list)
    exposures: list[Json] = field(default_factory=list)
    gaps: list[tuple[Place, str]] = field(default_factory=list)


class Review:
    def __init__(self, folder: Path, base: str) -> None:
        self._git = Repository(folder, base)
        settings, origin = find_settings(folder)
        settings_folder = origin.parent if origin else folder
        self._left_out = [Patterns(settings.exclude, settings_folder), Patterns(_TESTS, self._git.root)]
        self._base = Revision(self._git.read_base, settings)
        self._head = Revision(read_from_disk, settings)
        self._all_changed = self._git.changed()
        before, now = self._git.files()
        self._dbt_base = DbtRevision(before, self._read_at_base, self._is_wanted, settings.dialect)
        self._dbt_head = DbtRevision(now, read_from_disk, self._is_wanted, settings.dialect, self._dbt_base)
        self._changed = self._wanted(self._all_changed)
        self._changed_in_dbt = set(filter(self._is_dbts, self._all_changed))
        self._code = set(filter(is_lintable, self._changed))
        code = (path for path in now if is_lintable(path) and self._wanted({path}))
        self._words = WordIndex(code, self._head.text)

    def _read_at_base(self, path: Path) -> bytes | None:
        """A dbt project is read whole, and most of its files are on the disk as they were."""
        return self._git.read_base(path) if path in self._all_changed else read_from_disk(path)

    def report(
        self,
        connect: Callable[[], AbstractContextManager[Asked]],
        allowed: Collection[str] = (),
        *,
        is_store_named: bool = True,
    ) -> Json:
        """The store is opened only if SQL has changed or a task is gone. `allowed` has patterns of what may be lost."""
        self._read(self._code)
        changed = [*only_in(self._base, self._head), *only_in(self._head, self._base)]
        in_dbt = DbtComparison(self._dbt_base, self._dbt_head) if self._changed_in_dbt else None
        findings = _Findings()
        if changed or RemovedTasks(self._base, self._head) or (in_dbt and not in_dbt.is_empty):
            # Other files may write the same tables, or read them.
            names = {known_ending(key).rpartition(".")[2] for unit in changed for key in unit.affected}
            names.update(each.change.parts[-1] for each in lost_schemas(self._base, self._head))
            self._read(self._wanted(self._git.mentioning(names)))
            with connect() as store:
                known = self._known_tables(store, in_dbt)
                if known.is_empty and is_store_named:
                    raise ContrailError("The store holds no lineage. Name the real one with --store, or name none.")
                findings = self._compare(store, known, in_dbt, allowed)
        if in_dbt or findings.changes:
            findings.gaps += ((Place(path, 1), reason) for path, reason in self._dbt_head.unreadable())
        findings.gaps += self._changed_packages()
        findings.gaps += gaps_in_code(self._base, self._head, self._code)
        findings.gaps += self._unread_configuration()
        findings.gaps += in_dbt.gaps() if in_dbt else ()
        return {
            "base": self._git.base,
            "files": [
                self._shown(path) for path in sorted(self._code | set(filter(is_lintable, self._changed_in_dbt)))
            ],
            "changes": findings.changes,
            "personal_data": findings.exposures,
            "not_analysed": self._gaps_json(findings.gaps),
        }

    def _known_tables(self, store: Asked, in_dbt: DbtComparison | None) -> KnownTables:
        """Those that are sure to be needed are asked for at once."""
        tables = [key for unit in (*self._base.units, *self._head.units) for key in unit.reads | unit.affected]
        tables += (model.table for model in self._dbt_base.models.values() if model.table) if in_dbt else ()
        return KnownTables(store, tables)

    def _compare(
        self, store: Asked, known: KnownTables, in_dbt: DbtComparison | None, allowed: Collection[str]
    ) -> _Findings:
        base = self._base
        head = self._head
        base.resolve(known)
        head.resolve(known)
        names = TableNames(self._dbt_base, base, known)
        dbt = DbtReaders(self._dbt_base, self._dbt_head, names)
        removed = RemovedTasks(base, head)
        around = Surroundings(base, head, known, store, names, dbt, removed, self._read_files_naming, self._shown)
        readers = Readers(around)
        findings = _Findings()
        exposures = new_exposures(base, head, known) + (new_exposures_in_dbt(in_dbt, names) if in_dbt else [])
        findings.exposures = list(map(self._exposure_json, exposures))
        changes = Comparison(base, head, known).changes(self._of_lost_schemas(store, findings))
        changes += in_dbt.changes(names) if in_dbt else []
        changes += list(removed.changes(store, known, changes))
        findings.gaps += removed.gaps
        for change in changes:
            if not known_ending(change.table):
                continue  # A table whose name is not in the code is reported as a gap in the code.
            if not change.selected_by or change.selected_by.is_known_task:
                affected = readers.of(change)
                if change.key and not change.model and not affected.readers:
                    continue  # No table has lost it, and nothing in the project misses it.
                findings.changes.append(self._change_json(change, affected, allowed))
            reasons = gaps_in_store(change, readers, is_store_empty=known.is_empty)
            findings.gaps += [(change.place, reason) for reason in reasons]
        return findings

    def _of_lost_schemas(self, store: Asked, findings: _Findings) -> Iterator[Change]:
        for lost in lost_schemas(self._base, self._head):
            in_code = {key for unit in self._base.units for key in (*unit.reads, *unit.outputs)}
            in_code.update(model.table for model in self._dbt_base.models.values() if model.table)
            changes = changes_of(lost, store, in_code)
            if not changes:
                findings.gaps.append((lost.place, f"{readable(lost.name)} goes away, and none of its tables is known"))
            yield from changes

    def _is_wanted(self, path: Path) -> bool:
        return not any(patterns.match(path) for patterns in self._left_out)

    def _is_dbts(self, path: Path) -> bool:
        return self._dbt_base.owns(path) or self._dbt_head.owns(path)

    def _wanted(self, paths: set[Path]) -> set[Path]:
        """dbt's files are read as a project, and not one by one."""
        return {path for path in paths if self._is_wanted(path) and not self._is_dbts(path)}

    def _read_files_naming(self, word: str) -> set[Path]:
        paths = self._words.files_with(word)
        if not paths <= self._head.tried:
            self._read(paths)
        return paths

    def _read(self, paths: set[Path]) -> None:
        """With the files that import these, or name them as templates."""
        found = set(paths)
        newest = paths
        for _ in range(_IMPORT_DEPTH):
            newest = self._wanted(self._git.mentioning(map(name_in_code, newest))) - found
            found |= newest
        self._base.add(found)
        self._head.add(found)
        self._head.forget_abandoned(self._base)

    def _changed_packages(self) -> Iterator[tuple[Place, str]]:
        for files in self._dbt_head.files.values():
            for path in files.package_lists & self._all_changed:
                yield Place(path, 1), "dbt's packages changed, and their models and macros are not compared"

    def _unread_configuration(self) -> Iterator[tuple[Place, str]]:
        for path in self._changed:
            if path.suffix.lower() not in _CONFIGURATION:
                continue
            for user in self._wanted(self._git.mentioning([path.name])):
                reason = f"{self._shown(user)} names this file, and any SQL that it builds from it is not read"
                yield Place(path, 1), reason

    def _change_json(self, change: Change, affected: Affected, allowed: Collection[str]) -> Json:
        return {
            "table": readable(change.table),
            "column": change.column,
            "change": change.kind,
            "new_name": change.new_name and readable(change.new_name),
            **self._place_json(change.place),
            "verdict": _verdict(change, affected, allowed),
            "readers": affected.readers,
            "gaps": affected.gaps,
        }

    def _exposure_json(self, exposure: Exposure) -> Json:
        names = {key: readable(name) for key, name in exposure.edge._asdict().items()}
        certainty = "certain" if exposure.is_certain else "possible"
        return {**names, "certainty": certainty, **self._place_json(exposure.place)}

    def _gaps_json(self, gaps: list[tuple[Place, str]]) -> list[Json]:
        distinct = {(place.path, place.line, reason) for place, reason in gaps}
        return [{**self._place_json(Place(path, line)), "reason": reason} for path, line, reason in sorted(distinct)]

    def _place_json(self, place: Place) -> Json:
        return {"file": self._shown(place.path), "line": place.line}

    def _shown(self, path: Path) -> str:
        if path.is_relative_to(self._git.root):
            path = path.relative_to(self._git.root)
        return path.as_posix()


def _verdict(change: Change, affected: Affected, allowed: Collection[str]) -> str:
    if not affected.readers and not affected.gaps:
        return "unread"
    table = readable(change.table)
    names = [table]
    if change.column:
        names.append(f"{table}.{change.column}")
    if any(fnmatchcase(name, pattern.lower()) for pattern in allowed for name in names):
        return "allowed"
    # Code that has a column of that name is far more likely to break than not.
    if any(reader["certainty"] == "certain" or reader["by_name"] for reader in affected.readers):
        return "break"
    return "possible"


def fails(report: Json, *, strict: bool) -> bool:
    verdicts = {change["verdict"] for change in report["changes"]}
    is_unsure = "possible" in verdicts or report["personal_data"] or report["not_analysed"]
    return "break" in verdicts or bool(strict and is_unsure)
