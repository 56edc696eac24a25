"""The SQL of some files in one revision."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from contrail.check.names import KnownTables, key_of, last_word
from contrail.check.units import Unit
from contrail.code.module import Module, UnreadableFileError, last_name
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
        self._project = Project(read)
        self._settings = settings
        self.sources: dict[Path, Source] = {}
        self.unreadable: dict[Path, UnreadableFileError] = {}
        self.units: list[Unit] = []
        self.tried: set[Path] = set()
        self._abandoned: set[Task | None] = set()
        self._lost_words: set[str] = set()
        self._templates: set[Path] = set()
        self._readers: dict[str, list[Unit]] | None = None

    def add(self, paths: Iterable[Path]) -> None:
        """A SQL file that a task runs counts as that task's."""
        # Python files come first, since they tell which SQL files are templates.
        for path in sorted(set(paths) - self.tried, key=lambda path: (is_sql_file(path), path)):
            self.tried.add(path)
            if path in self._templates:
                continue
            try:
                source = read_source(path, self._project, self._settings, with_default_params=True)
            except UnreadableFileError as error:
                self.unreadable[path] = error
                continue
            if source:
                self.sources[path] = source
                self._templates |= source.templates()
                self.units += (Unit(path, work, [each.statements for each in work.scripts]) for work in source.works)
        self.units = [unit for unit in self.units if unit.path not in self._templates]
        self._readers = None

    def forget_abandoned(self, earlier: "Revision") -> None:
        """A function or a template that the earlier revision used, and that nothing names now, runs no more."""
        words = self._words()
        lost_words = self._lost_words = earlier._words() - words
        for unit in list(self.units):
            function = unit.work.function
            is_unused_function = function is not None and function.name in lost_words
            is_unused_template = unit.path in earlier._templates and not any(unit.path.name in word for word in words)
            if is_unused_function or is_unused_template:
                self.units.remove(unit)
                self._readers = None
                self._abandoned.add(unit.work.task)

    def tasks(self) -> list[Task]:
        """But for those whose function is no longer called."""
        tasks = (task for source in self.sources.values() for task in source.tasks)
        return [task for task in tasks if getattr(task.node, "name", None) not in self._lost_words]

    def _modules(self) -> dict[Path, Module]:
        return {path: source.module for path, source in self.sources.items() if source.module}

    def _words(self) -> set[str]:
        """The names that the Python files use, and their strings."""
        words: set[str] = set()
        for module in self._modules().values():
            words.update(map(last_name, module.nodes(ast.Name)))
            words.update(map(last_name, module.nodes(ast.Attribute)))
            words.update(node.name for node in module.nodes(ast.alias) if node.asname)
            words.update(node.value for node in module.nodes(ast.Constant) if isinstance(node.value, str))
        return words

    def resolve(self, known: KnownTables) -> None:
        """Read the SQL again with the columns of its tables, which settles stars and inserts by position."""
        defined: dict[str, list[str]] = {}
        for unit in self.units:
            defined |= {key: list(each.columns) for key, each in unit.outputs.items() if each.is_whole_definition}
        self.units = [unit.with_catalog(_Catalog(known, defined, unit.work.scripts[0].dialect)) for unit in self.units]
        self._readers = None

    def readers_of(self, name: str) -> list[Unit]:
        """The units that read a table whose name ends in this word."""
        if self._readers is None:
            self._readers = defaultdict(list)
            for unit in self.units:
                for word in set(map(last_word, unit.reads)):
                    self._readers[word].append(unit)
        return self._readers.get(name, [])

    def text(self, path: Path) -> str:
        """Of a file that may be broken, to search it for a name."""
        try:
            return self._project.text(path) or ""
        except UnreadableFileError:
            return ""

    def keeps_task(self, unit: Unit) -> bool:
        """Whether the task of another revision's unit is still in its file, with or without SQL."""
        source = self.sources.get(unit.path)
        if not source:
            return False
        tasks = [task for task in source.tasks if task not in self._abandoned and not task.is_empty]
        return any(task.task_id == unit.work.task_id for task in tasks)

    def code_of(self, path: Path) -> str | None:
        """A Python file, apart from its comments and layout."""
        source = self.sources.get(path)
        if not source or not source.module:
            return None
        return ast.dump(source.module.tree)

    def with_importers(self, paths: set[Path]) -> set[Path]:
        """These files, and those that import them, directly or not."""
        imports = {
            path: {part for alias in module.nodes(ast.alias) for part in module.imported_name(alias).split(".")}
            for path, module in self._modules().items()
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
        if not source or not source.module:
            return
        sql_that_runs = "\n".join(script.text for unit in self.units for script in unit.work.scripts)
        for node in source.module.nodes(ast.Constant):
            parent = source.module.parents[node]
            is_docstring = isinstance(parent, ast.Expr)
            if is_docstring or not isinstance(node.value, str) or not _is_sql(node.value):
                continue
            # What runs has its fields filled in, so only the text before the first can be compared.
            start = node.value.partition("{")[0].partition("%")[0]
            if start not in sql_that_runs:
                whole = parent if isinstance(parent, ast.JoinedStr) else node
                yield ast.unparse(whole), Place(path, node.lineno)


def _is_sql(text: str) -> bool:
    """A sentence such as "Select a row from the list" starts with one capital, and SQL does not."""
    if not looks_like_sql(text):
        return False
    first_word = text.split()[0]
    return first_word != first_word.capitalize()


def name_in_code(path: Path) -> str:
    """The word by which other files import this one, or name it as a template."""
    if is_sql_file(path):
        return path.name
    if path.stem == "__init__":
        return path.parent.name
    return path.stem


class _Catalog:
    """The store's columns, with those that this revision adds."""

    def __init__(self, known: KnownTables, defined: dict[str, list[str]], dialect: str | None) -> None:
        self._known = known
        self._defined = defined
        self._dialect = find_dialect(dialect)

    def table(self, name: TableName) -> TableInfo | None:
        key = key_of(name)
        names = {each.lower(): None for each in (*self._known.columns(key), *self._defined.get(key, ()))}
        if not names:
            return None
        return TableInfo(name, tuple(map(self._dialect.column, names)))

    def file(self, ref: FileRef) -> tuple[str, ...] | None:
        return tuple(self._known.columns(key_of(ref))) or None

    def routine(self, name: TableName) -> str | None:
        return None
