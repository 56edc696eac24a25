"""What a connection knows: its tables, its search path, its variables and its routines."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Final, NamedTuple

from contrail.model.lineage import Step
from contrail.sql import limits
from contrail.sql.dialects import Dialect
from contrail.sql.relations import Field, Table
from contrail.sql.text.lexer import Tokens
from contrail.sql.types import Catalog, FileRef, Problem, SqlNode, TableName, Unreadable

Parts = tuple[str, ...]

_SYSTEM_SCHEMAS: Final = {
    "postgres": {"pg_catalog", "pg_toast"},
    "redshift": {"pg_catalog", "pg_internal"},
    "duckdb": {"pg_catalog"},
    "mysql": {"mysql", "performance_schema", "sys"},
    "tsql": {"sys"},
    "oracle": {"sys"},
    "clickhouse": {"system"},
    "generic": {"pg_catalog", "sysibm", "syscat"},
}
_SYSTEM_DATABASES: Final = {"snowflake": "snowflake", "trino": "system", "databricks": "system", "duckdb": "system"}
_SYSTEM_PREFIXES: Final = {
    "postgres": ("pg_",),
    "redshift": ("pg_", "stl_", "stv_", "svl_", "svv_", "svcs_", "sys_query", "sys_load"),
    "sqlite": ("sqlite_", "pragma_"),
    "duckdb": ("sqlite_", "duckdb_", "pragma_", "pg_"),
    "oracle": (
        *("v$", "gv$", "dba_", "user_tab_", "all_tab_", "user_ind_", "all_ind_"),
        *("user_tables", "all_tables", "user_indexes", "all_indexes", "user_objects", "all_objects"),
    ),
    "tsql": ("sysobjects", "syscolumns", "sysindexes"),
    "generic": ("sqlite_", "pg_"),
}
_METADATA_ENDINGS: Final = ("__tables__", "__partitions_summary__", "$partitions", "$snapshots", "$files", "$history")
_TEMPORARY_SCHEMAS: Final = {
    "postgres": {"pg_temp"},
    "sqlite": {"temp"},
    "duckdb": {"temp"},
    "bigquery": {"_session"},
    "spark": {"global_temp"},
    "databricks": {"global_temp"},
    "generic": {"session"},
}


class Argument(NamedTuple):
    parameter: str
    value: Field
    receiver: str | None = None
    """The caller's variable that an OUT parameter fills."""


class Body(NamedTuple):
    """Code that a statement runs."""

    tokens: Tokens
    parameters: tuple[str, ...] = ()
    declaring: bool = False
    """It opens with declarations, and no DECLARE."""
    is_block: bool = True
    """False for dynamic or prepared SQL, in which INTO and BEGIN mean what they do in a script."""
    name: Parts = ()
    returned_columns: tuple[str, ...] = ()
    triggered_by: Parts = ()
    """For a trigger, its table."""
    out_parameters: tuple[str, ...] = ()
    arguments: tuple[Argument, ...] = ()
    defined_in: tuple[str | None, Sequence[Parts]] = (None, ())
    """The database and the search path at its definition."""
    line: int | None = None
    """The line to report, where the tokens are from another script."""


class Variable(NamedTuple):
    value: Field
    text: str | None = None
    """The string that it holds, where that is constant."""


@dataclass(slots=True)
class Namespace:
    dialect: Dialect
    catalog: Catalog | None = None
    executed: bool = False
    database: str | None = None
    search_path: Sequence[Parts] = ()
    path_is_new: bool = False
    """The path changed in this script, so a live catalog may no longer resolve names as earlier statements did."""
    variables: ChainMap[str, Variable] = field(default_factory=ChainMap)
    routines: dict[Parts, Body | None] = field(default_factory=dict)
    """None for a routine in another language."""
    prepared: dict[str, Body | None] = field(default_factory=dict)
    substitutions: dict[str, str] = field(default_factory=dict)
    """The text that Hive and Spark put in the place of `${name}`."""
    triggered_by: Parts = ()
    cleared: dict[Parts, tuple[Step[SqlNode], SqlNode]] = field(default_factory=dict)
    """The names that this script dropped without knowing them, each with the step and the node of its DROP."""
    inlined_tokens: int = 0
    """Of functions read as views, since the script's current statement began."""
    _unborn: Parts = ()
    _temporary: dict[Parts, Table] = field(default_factory=dict)
    _lasting: dict[Parts, Table] = field(default_factory=dict)

    @contextmanager
    def local_variables(self, parameters: Sequence[str], arguments: Sequence[Argument] = ()) -> Iterator[None]:
        outer = self.variables
        values = {name: Field(name) for name in parameters} | {given.parameter: given.value for given in arguments}
        self.variables = outer.new_child(
            {variable_key(name): Variable(value._replace(name=name)) for name, value in values.items()}
        )
        try:
            yield
        finally:
            self.variables = outer

    @contextmanager
    def before_creating(self, temporary_name: Parts) -> Iterator[None]:
        """While a temporary table's query is read. A live catalog has the table already, but the query did not."""
        self._unborn = temporary_name
        try:
            yield
        finally:
            self._unborn = ()

    def use_database(self, name: str) -> None:
        self.database = name
        self.use_path([])

    def use_path(self, schemas: Sequence[Parts]) -> None:
        self.search_path, self.path_is_new = schemas, True

    def remember(self, table: Table) -> None:
        """Keep a change to the columns of a table that this session did not create."""
        if isinstance(table.node, TableName) and not table.temporary:
            self._keep(table.node.parts, table)

    def has_routine(self, name: str) -> bool:
        """By its last part, in lower case."""
        return any(parts[-1].lower() == name for parts in self.routines)

    def is_system(self, parts: Parts) -> bool:
        *qualifiers, name = (part.lower() for part in (parts if len(parts) > 1 else self.qualify(parts)))
        dialect = self.dialect.name
        if parts[-1].lower() == "dual" and len(parts) == 1 and dialect in ("oracle", "mysql", "snowflake", "generic"):
            return True
        if "information_schema" in qualifiers or name.endswith(_METADATA_ENDINGS):
            return True
        if len(qualifiers) == 2 and qualifiers[0] == _SYSTEM_DATABASES.get(dialect):
            return True
        if qualifiers and qualifiers[-1] in _SYSTEM_SCHEMAS.get(dialect, ()):
            return True
        unqualified = len(parts) == 1 or name.startswith("sqlite_")
        if not unqualified or not name.startswith(_SYSTEM_PREFIXES.get(dialect, ())) or self._is_known(parts):
            return False
        # The prefix is only a habit, which a user's `pg_payments` may share.
        found = None if dialect == "sqlite" or name.startswith("sqlite_") else self._ask(parts)
        if found is None or not isinstance(found.node, TableName):
            return True
        return len(found.node.parts) > 1 and self.is_system(found.node.parts)

    def qualify(self, parts: Parts) -> Parts:
        return self._candidates(parts)[0]

    def find(self, parts: Parts) -> Table:
        """The table that a name means. One that nobody knows keeps its name, qualified by the search path."""
        if self.dialect.name == "databricks" and parts[:-1] == ("live",) and self._is_known(parts[1:]):
            parts = parts[1:]  # A pipeline's name for its own tables.
        if temporary := self._temporary.get(self._temporary_key(parts)):
            return self._refreshed(temporary, parts) if self.executed else temporary
        if self._is_temporary_name(parts):
            return Table(TableName(self._temporary_key(parts)), temporary=True)
        candidates = self._candidates(parts)
        if self.executed and (table := self._ask(candidates[0] if self.path_is_new else parts)):
            if parts == self._unborn and self._is_in_temporary_schema(table):
                return self._hidden_by_temporary(parts)
            # The catalog can no longer resolve this name once the table is dropped.
            self._keep(candidates[0], table)
            return table
        for candidate in candidates:
            if table := self._lasting.get(candidate) or (None if self.executed else self._ask(candidate)):
                return table
        return Table(TableName(candidates[0]))

    def file(self, location: str) -> Table:
        ref = FileRef(location)
        columns = self.catalog.file(ref) if self.catalog else None
        return Table(ref, tuple(columns or ()), complete=bool(columns))

    def create(self, parts: Parts, temporary: bool) -> Table:
        """A new table of this name, with no columns yet unless a live catalog has them."""
        if temporary or self._is_temporary_name(parts):
            key = self._temporary_key(parts)
            table = self._temporary[key] = Table(TableName(key), temporary=True)
            if self.executed and (live := self._ask(parts)) and live.temporary:
                table.node, table.columns, table.complete = live.node, live.columns, live.complete
            return table
        key = self.qualify(parts)
        known = self._ask(key if self.path_is_new else parts) if self.executed else None
        table = known if known and not known.temporary else Table(TableName(key))
        self._keep(key, table)
        return table

    def drop(self, parts: Parts) -> Table:
        """Forget a table, and give what was known of it."""
        if table := self._temporary.pop(self._temporary_key(parts), None):
            return table
        for candidate in self._candidates(parts):
            if table := self._lasting.pop(candidate, None):
                return table
        return self.find(parts)

    def _candidates(self, parts: Parts) -> list[Parts]:
        database = (self.database,) if self.database else ()
        if len(parts) == 1 and self.search_path:
            return [(*(database if len(schema) == 1 else ()), *schema, *parts) for schema in self.search_path]
        if len(parts) == 1 and database and self.dialect.default_schema:
            return [(*database, self.dialect.default_schema, *parts)]
        return [(*database, *parts) if len(parts) == 2 else parts]

    def _is_in_temporary_schema(self, table: Table) -> bool:
        """A catalog also calls data frames and the tables of a database in memory temporary."""
        qualifiers = table.node.parts[:-1] if isinstance(table.node, TableName) else ()
        return table.temporary and not set(qualifiers).isdisjoint(_TEMPORARY_SCHEMAS.get(self.dialect.name, ()))

    def _hidden_by_temporary(self, parts: Parts) -> Table:
        usual = "public" if self.dialect.name == "postgres" else "main"
        for candidate in self._candidates(parts) if self.search_path else [(usual, *parts)]:
            if (table := self._ask(candidate)) and not self._is_in_temporary_schema(table):
                return table
        raise Unreadable(
            f"the table that the temporary table {'.'.join(parts)} hides is not known", Problem.UNKNOWN_TABLES
        )

    def _is_known(self, parts: Parts) -> bool:
        return parts in self._temporary or self.qualify(parts) in self._lasting

    def _is_temporary_name(self, parts: Parts) -> bool:
        if parts[-1].startswith(("#", "@", "ORA$PTT_")):
            return True
        return len(parts) > 1 and parts[0].lower() in _TEMPORARY_SCHEMAS.get(self.dialect.name, ())

    def _temporary_key(self, parts: Parts) -> Parts:
        if self._is_temporary_name(parts):
            return parts[-1:]
        # Here a temporary table belongs to a schema, and hides the lasting one of that full name.
        return self.qualify(parts) if self.dialect.name in ("snowflake", "mysql", "hive", "oracle") else parts

    def _refreshed(self, table: Table, parts: Parts) -> Table:
        if (live := self._ask(parts)) and live.temporary and live.complete:
            table.columns, table.complete = live.columns, True
        return table

    def _ask(self, parts: Parts) -> Table | None:
        info = self.catalog.table(TableName(parts)) if self.catalog else None
        return Table(info.name, tuple(info.columns), info.temporary, complete=bool(info.columns)) if info else None

    def _keep(self, key: Parts, table: Table) -> None:
        self._lasting[key] = table
        if len(self._lasting) > limits.REMEMBERED_NAMES:
            self._lasting = dict(islice(self._lasting.items(), limits.REMEMBERED_NAMES // 2, None))


def find_by_ending(names: Mapping[Parts, object], parts: Parts) -> Parts | None:
    """The name that differs from this one only in how far it is qualified."""
    return next((parts[start:] for start in range(len(parts)) if parts[start:] in names), None)


def variable_key(name: str) -> str:
    """`@total` is a variable apart from a column `total`, but `:total` and `$total` are ways to mention `total`."""
    return name.lstrip("$:").lower()
