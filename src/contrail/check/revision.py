"""The SQL of some files in one revision."""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

from contrail.check.names import KnownTables, key_of
from contrail.check.units import Unit
from contrail.code.module import UnreadableFileError, last_name
from contrail.code.places import Place
from contrail.code.project import Project, Reader, is_sql_file
from contrail.code.source import Source, read_source
from contrail.code.sql_sites import looks_like_sql
from contrail.code.tasks import Task
from contrail.lint.settings import Settings
from contrail.sql import FileRef, TableInfo, TableName
from contrail.sql.dialects import find_dialect


class Revision:
    def __init__(self, read: Reader, settings: Settings) -> None:
        self._project, self._settings = Project(read), settings
        self.sources: dict[Path, Source] = {}
        self.unreadable: dict[Path, UnreadableFileError] = {}
        self.units: list[Unit] = []
        self._tried: set[Path] = set()
        self._abandoned: set[Task | None] = set()
        self._templates: set[Path] = set()

    def add(self, paths: Iterable[Path]) -> None:
        """A SQL file that a task runs counts as that task's."""
        for path in sorted(set(paths) - self._tried, key=lambda path: (is_sql_file(path), path)):
            self._tried.add(path)
            try:
                source = None if path in self._templates else read_source(path, self._project, self._settings)
            except UnreadableFileError as error:
                self.unreadable[path] = error
                continue
            if source:
                self.sources[path] = source
                self._templates |= source.templates()
                self.units += (Unit(path, work, [each.statements for each in work.scripts]) for work in source.works)
        self.units = [unit for unit in self.units if unit.path not in self._templates]

    def forget_abandoned(self, earlier: "Revision") -> None:
        """A function or a template that the earlier revision used, and that nothing names now, runs no more."""
        words, earlier_words = self._words(), earlier._words()
        for unit in list(self.units):
            name = unit.work.function.name if unit.work.function else None
            is_template = unit.path in earlier._templates and not any(unit.path.name in word for word in words)
            if is_template or (name in earlier_words and name not in words):
                self.units.remove(unit)
                self._abandoned.add(unit.work.task)

    def _words(self) -> set[str]:
        """The names that the Python files use, and their strings."""
        modules = [source.module for source in self.sources.values() if source.module]
        names = {last_name(node) for each in modules for node in (*each.nodes(ast.Name), *each.nodes(ast.Attribute))}
        names |= {node.name for each in modules for node in each.nodes(ast.alias) if node.asname}
        return names | {
            node.value for each in modules for node in each.nodes(ast.Constant) if isinstance(node.value, str)
        }

    def resolve(self, known: KnownTables) -> None:
        """Read the SQL again with the columns of its tables, which settles stars and inserts by position."""
        defined: dict[str, list[str]] = {}
        for unit in self.units:
            defined |= {key: list(each.columns) for key, each in unit.outputs.items() if each.is_whole_definition}
        self.units = [unit.with_catalog(_Catalog(known, defined, unit.work.scripts[0].dialect)) for unit in self.units]

    def keeps_task(self, unit: Unit) -> bool:
        """Whether the task of another revision's unit is still in its file, with or without SQL."""
        source = self.sources.get(unit.path)
        tasks = (each for each in source.tasks if each not in self._abandoned) if source else ()
        return any(each.task_id == unit.work.task_id and not each.is_empty for each in tasks)

    def code_of(self, path: Path) -> str | None:
        """A Python file, apart from its comments and layout."""
        source = self.sources.get(path)
        return ast.dump(source.module.tree) if source and source.module else None

    def with_importers(self, paths: set[Path]) -> set[Path]:
        """These files, and those that import them, directly or not."""
        imports = {
            path: {part for alias in module.nodes(ast.alias) for part in module.imported_name(alias).split(".")}
            for path, source in self.sources.items()
            if (module := source.module)
        }
        found: set[Path] = set()
        while paths:
            found |= paths
            names = set(map(name_in_code, paths))
            paths = {path for path, imported in imports.items() if imported & names} - found
        return found

    def loose_sql(self, path: Path) -> Iterator[tuple[str, Place]]:
        """The strings of a file that look like SQL, and that no task is seen to run."""
        source = self.sources.get(path)
        if not source or not (module := source.module):
            return
        run = "\n".join(script.text for unit in self.units for script in unit.work.scripts)
        for node in module.nodes(ast.Constant):
            if isinstance(text := node.value, str) and not isinstance(module.parents[node], ast.Expr):
                start = text.partition("{")[0].partition("%")[0]
                if looks_like_sql(text) and text.split()[0] != text.split()[0].capitalize() and start not in run:
                    whole = module.parents[node] if isinstance(module.parents[node], ast.JoinedStr) else node
                    yield ast.unparse(whole), Place(path, node.lineno)


def name_in_code(path: Path) -> str:
    return path.name if is_sql_file(path) else path.parent.name if path.stem == "__init__" else path.stem


class _Catalog:
    """The store's columns, with those that this revision adds."""

    def __init__(self, known: KnownTables, defined: dict[str, list[str]], dialect: str | None) -> None:
        self._known, self._defined, self._dialect = known, defined, find_dialect(dialect)

    def table(self, name: TableName) -> TableInfo | None:
        key = key_of(name)
        names = {each.lower(): None for each in (*self._known.columns(key), *self._defined.get(key, ()))}
        return TableInfo(name, tuple(map(self._dialect.column, names))) if names else None

    def file(self, ref: FileRef) -> tuple[str, ...] | None:
        return tuple(self._known.columns(key_of(ref))) or None

    def routine(self, name: TableName) -> str | None:
        return None
