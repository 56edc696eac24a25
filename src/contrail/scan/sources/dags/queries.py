"""Read a task's SQL for one database, with the schemas that the store knows in place of its catalog."""

import re
from collections.abc import Collection, Iterator
from typing import Final

import contrail.sql
from contrail.capture.databases.base import Database, Table
from contrail.capture.databases.effects import Effect, effect_of
from contrail.capture.databases.remote import Remote
from contrail.capture.databases.unfollowed import gaps_in, gaps_on_other_servers
from contrail.capture.origins import marks
from contrail.code.scripts import is_partly_traced
from contrail.code.unknowns import UNKNOWN_PART, has_unknown, is_unknown
from contrail.code.walk.objects import with_sample_moments
from contrail.model.gaps import Gap
from contrail.model.lineage import ColumnEdge, DatasetId, Step
from contrail.model.names import canonical
from contrail.scan.sources.dags.naming import ANY_FILE, IN_MEMORY, Schemas, Unnamed, file_at, system_of
from contrail.scan.sources.other_servers import gap_on, whole_name
from contrail.sql.types import FileRef, RemoteTable, SqlNode, Statement, TableName

PROGRAM: Final = DatasetId("", "program")
"""Stands for the task's own code, and for a frame or a scratch file that it has filled."""

_STAND_IN: Final = re.compile(r"hole_(\d+)_hole", re.IGNORECASE)
_ATTACH: Final = re.compile(r"(?i)(?:^|;)\s*ATTACH\b")


class Queries(Database):
    """One task's session with one database."""

    def __init__(self, remote: Remote, schemas: Schemas) -> None:
        super().__init__(remote.namespace, remote.dialect, remote.defaults)
        self.gaps: set[Gap] = set()
        self.texts: list[tuple[str, str]] = []
        self._remote = remote
        self._system = system_of(remote)
        self._schemas = schemas
        self._parts: list[str] = []
        self._variables: Collection[str] = ()
        self._made: set[str] = set()
        self._temporary: Collection[SqlNode] = ()
        self._has_attached = False
        self._sql = ""
        self._session = contrail.sql.Session(self._system.dialect, self, executed=True)
        if remote.defaults and "," in (remote.defaults[-1] or ""):
            self._session.read(f"SET search_path TO {remote.defaults[-1]}")

    def effects_of(self, text: str, variables: Collection[str] = ()) -> Iterator[tuple[Statement, Effect]]:
        if is_unknown(text.strip(" \n\t;")):
            self.gaps.add(self.gap("runs SQL that is made at run time, or whose file was not found"))
            return
        self._variables = variables
        self._has_attached |= bool(_ATTACH.search(text))
        sql = self._sql = UNKNOWN_PART.sub(self._stand_in, text)
        self.texts.append((_STAND_IN.sub("__unknown__", sql), self.dialect))
        self.gaps.update(gaps_in(sql, self))
        # Inside a string, an unknown part is only a value. Elsewhere it may be a whole subquery.
        if sql != text and has_unknown(with_sample_moments(self._restored(contrail.sql.mask(sql, self.dialect)))):
            self.gaps.add(self.gap("runs SQL of which a part is made at run time"))
        for statement in self._session.read(sql):
            yield statement, self._effect_of(statement, sql)
        self.forget()

    def table_named(self, name: str, *, is_exact: bool) -> DatasetId | None:
        """One that an argument names. Unless it `is_exact`, it goes into SQL as it stands."""
        self._variables, self._sql = (), name
        if is_exact:
            table = TableName(tuple(name.split(".")))
            found = self.table(table)
            return self.dataset(found.name if found else self._session.candidates(table)[0])
        reads = [node for each in self._session.read(f"SELECT 1 FROM {name}") for node in each.step.reads]
        if len(reads) != 1:
            raise Unnamed("uses a table whose name could not be read", self.gap("").systems)
        return self.dataset(reads[0])

    def export(self, query: Statement, effect: Effect, file: DatasetId) -> Step[DatasetId]:
        """The step that writes a query's result to a file."""
        step = Step(set(effect.step.reads), {file}, temporary=effect.step.temporary)
        columns = [(column.name or None, column.sources) for column in query.result]
        if any(name is None for name, _ in columns):  # The database makes up its name.
            step.columns = marks(file, ["*"], "untraced")
        for name, sources in [*(each for each in columns if each[0]), (None, query.result_rows)]:
            for each in sources:
                source = self.dataset(each.node)
                if source and not _STAND_IN.search(each.column):
                    step.columns.add(ColumnEdge(source, each.column, file, name, each.type, each.subtype, each.masking))
        return step

    def _effect_of(self, statement: Statement, sql: str) -> Effect:
        self._made.update(name.parts[-1].lower() for name in statement.defines)
        self._temporary = statement.step.temporary
        for problem in statement.unresolved:
            if not problem.columns_only:
                self.gaps.add(self.gap(f"runs SQL that was not fully read: {_STAND_IN.sub('...', problem.reason)}"))
        if statement.functions:
            self.gaps.add(self.gap("calls a SQL function that may use other tables"))
        self.gaps.update(gaps_on_other_servers([statement], self))
        effect = effect_of(statement, sql, self)
        step = effect.step
        unnamed = {edge for edge in step.columns if _STAND_IN.search(f"{edge.source_column} {edge.target_column}")}
        step.columns -= unnamed
        if unnamed or is_partly_traced(statement):
            for written in step.writes:
                step.columns |= marks(written, ["*"], "untraced")
        step.temporary |= {each for each in step.writes if each.namespace.endswith(IN_MEMORY)}
        return effect

    def _stand_in(self, part: re.Match[str]) -> str:
        self._parts.append(part[0])
        return f"hole_{len(self._parts) - 1}_hole"

    def _restored(self, text: str) -> str:
        def part_of(found: re.Match[str]) -> str:
            return self._parts[int(found[1])] if int(found[1]) < len(self._parts) else found[0]

        return _STAND_IN.sub(part_of, text)

    def find_table(self, parts: tuple[str, ...]) -> Table | None:
        for name in self._session.candidates(TableName(parts)):
            whole = self.complete(name.parts)
            found = self._schemas.find(DatasetId(self.namespace, ".".join(whole)), whole)
            if found:
                return found
        return None

    def complete(self, parts: tuple[str, ...]) -> tuple[str, ...]:
        if self._system.scheme == "sqlite" and parts[:-1] == ("main",):
            return parts[1:]
        return self._remote.complete(parts)

    def dataset(self, node: SqlNode) -> DatasetId | None:
        try:
            if isinstance(node, FileRef):
                return self._file(self._restored(node.location))
            if isinstance(node, RemoteTable) and _STAND_IN.search(whole_name(node)):
                self.gaps.add(gap_on(node.server.system))
                return None
            return self._table(node) if isinstance(node, TableName) else super().dataset(node)
        except Unnamed as error:
            self.gaps.add(error.gap)
            return None

    def _table(self, name: TableName) -> DatasetId | None:
        scope = self.gap("").systems
        last = name.parts[-1].lower()
        is_frame = len(name.parts) == 1 and last in map(str.lower, self._variables)
        if is_frame and last not in self._made and name not in self.tables:
            return PROGRAM
        if _STAND_IN.search(str(name)):
            raise Unnamed("uses a table whose name is made at run time", scope)
        if self._has_attached and len(name.parts) > 1:
            raise Unnamed("uses a table that may be in an attached database", ANY_FILE + scope)
        parts = self.complete(name.parts)
        is_scratch = self.namespace.endswith(IN_MEMORY) or last.startswith("#")
        # Which schema of a search path has a table, only its catalog can tell.
        is_open = name not in self.tables and last not in self._made and self._was_searched(name)
        if (len(parts) < self._system.depth or is_open) and not is_scratch and name not in self._temporary:
            raise Unnamed("uses a table whose database or schema only a run can tell", scope)
        found = super().dataset(name)
        return found and canonical(*found).dataset

    def _was_searched(self, name: TableName) -> bool:
        """Whether the SQL left it to a search path of several schemas."""
        candidates = self._session.candidates(TableName(name.parts[-1:]))
        if len(candidates) < 2 or name != candidates[0]:
            return False
        return ".".join(name.parts[-2:]).lower() not in self._sql.replace('"', "").lower()

    def _file(self, location: str) -> DatasetId | None:
        if location.startswith("@"):
            raise Unnamed("uses a stage, whose files only its database can name", (*ANY_FILE, self.namespace))
        if "://" in location or self._system.address == "path":
            return file_at(location) or PROGRAM
        if has_unknown(location):
            raise Unnamed("uses a file whose name is made at run time", (*ANY_FILE, self.namespace))
        return self.file_dataset(location)
