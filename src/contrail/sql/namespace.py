"""What a connection knows: its tables, its search path, its variables and its routines."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from typing import Final, NamedTuple

from contrail.model import systems
from contrail.model.gaps import LOOPBACK
from contrail.model.lineage import Step
from contrail.sql import limits
from contrail.sql.column_uses import ColumnUses
from contrail.sql.dialect import Dialect
from contrail.sql.dialects import GENERIC, find_dialect
from contrail.sql.relations import Field, ImpliedName, Table
from contrail.sql.schema import SchemaCatalog
from contrail.sql.servers import Server
from contrail.sql.text.lexer import Tokens
from contrail.sql.types import Catalog, FileRef, Problem, RemoteTable, SqlNode, TableName, Unreadable

Parts = tuple[str, ...]

_METADATA_ENDINGS: Final = ("__tables__", "__partitions_summary__", "$partitions", "$snapshots", "$files", "$history")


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
    server: Server | None = None
    """The other server that runs it."""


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
    guarded_drops: dict[Parts, tuple[Step[SqlNode], SqlNode]] = field(default_factory=dict)
    """The names that this script dropped without knowing them, each with the step and the node of its DROP."""
    inlined_tokens: int = 0
    """Of functions read as views, since the script's current statement began."""
    uses: ColumnUses | None = None
    server: Server | None = None
    """Set while SQL is read that another server runs."""
    links: dict[str, Server] = field(default_factory=dict)
    """The other servers that statements have given names to, by those names in lower case."""
    synonyms: dict[Parts, Parts] = field(default_factory=dict)
    _being_created: Parts = ()
    _temporary: dict[Parts, Table] = field(default_factory=dict)
    _lasting: dict[Parts, Table] = field(default_factory=dict)

    @contextmanager
    def local_variables(self, parameters: Sequence[str], arguments: Sequence[Argument] = ()) -> Iterator[None]:
        outer = self.variables
        values = {name: Field(name) for name in parameters}
        values |= {given.parameter: given.value for given in arguments}
        local = {variable_key(name): Variable(value._replace(name=ImpliedName(name))) for name, value in values.items()}
        self.variables = outer.new_child(local)
        try:
            yield
        finally:
            self.variables = outer

    @contextmanager
    def before_creating(self, temporary_name: Parts) -> Iterator[None]:
        """While a temporary table's query is read. A live catalog has the table already, but the query did not."""
        self._being_created = temporary_name
        try:
            yield
        finally:
            self._being_created = ()

    def define_link(self, server: Server) -> None:
        """Where its name is not known, it may have taken the place of any other."""
        if server.link:
            self.links[server.link.lower()] = server
        else:
            self.links.clear()

    def on_server(self, server: Server) -> "Namespace":
        """A new connection to another server. A user's schema may list its tables, but a catalog has only its own."""
        server = self.links.get(server.link.lower(), server)._replace(prefix=server.prefix)
        if self.server and server.host.lower() in LOOPBACK:
            server = server._replace(host=self.server.host)
        catalog = self.catalog if isinstance(self.catalog, SchemaCatalog) else None
        dialect = _dialect_of(server.system, self.dialect)
        return Namespace(dialect, catalog, server=server, inlined_tokens=self.inlined_tokens)

    def remote(self, parts: Parts) -> Table | None:
        """The table that a name means, if it is on another server."""
        server = self._server_of(parts)
        if server is None:
            return None
        info = self.catalog.table(TableName(parts)) if isinstance(self.catalog, SchemaCatalog) else None
        if server == self.server or server.prefix:
            parts = self.qualify(parts)
        return Table(RemoteTable(parts, server), info.columns if info else (), complete=bool(info and info.columns))

    def _server_of(self, parts: Parts) -> Server | None:
        if self.dialect.linked_servers and len(parts) == 4:
            return Server(link=parts[0])
        if self.dialect.database_links and any("@" in part for part in parts):
            return Server()
        if self.links:
            first = self.qualify(parts)[0]
            attached = self.links.get(first.lower())
            if attached and attached.prefix and (len(parts) > 1 or first != parts[0]):
                return attached
        return self.server

    def use_database(self, name: str) -> None:
        self.database = name
        self.use_path([])

    def use_path(self, schemas: Sequence[Parts]) -> None:
        self.search_path = schemas
        self.path_is_new = True

    def remember(self, table: Table) -> None:
        """Keep a change to the columns of a table that this session did not create."""
        if isinstance(table.node, TableName) and not table.temporary:
            self._keep(table.node.parts, table)

    def has_routine(self, name: str) -> bool:
        """By its last part, in lower case."""
        return any(parts[-1].lower() == name for parts in self.routines)

    def is_system(self, parts: Parts) -> bool:
        """Whether a table belongs to the database's own catalog, as `information_schema.tables` does."""
        dialect = self.dialect
        is_bare = len(parts) == 1
        qualified = self.qualify(parts) if is_bare else parts
        *qualifiers, name = (part.lower() for part in qualified)
        if is_bare and name == "dual" and dialect.has_dual:
            return True
        if "information_schema" in qualifiers or name.endswith(_METADATA_ENDINGS):
            return True
        if len(qualifiers) == 2 and qualifiers[0] == dialect.system_database:
            return True
        if qualifiers and qualifiers[-1] in dialect.system_schemas:
            return True
        return self._is_system_by_prefix(parts)

    def _is_system_by_prefix(self, parts: Parts) -> bool:
        name = parts[-1].lower()
        if not name.startswith(self.dialect.system_prefixes) or self._is_known(parts):
            return False
        if name.startswith("sqlite_"):
            return True  # Each attached SQLite database has these.
        if len(parts) > 1:
            return False
        if self.dialect.reserves_system_prefixes:
            return True
        # The prefix is only a habit, which a user's `pg_payments` may share.
        found = self._ask(parts)
        if found is None or not isinstance(found.node, TableName):
            return True
        return len(found.node.parts) > 1 and self.is_system(found.node.parts)

    def qualify(self, parts: Parts) -> Parts:
        return self.candidates(parts)[0]

    def find(self, parts: Parts) -> Table:
        """The table that a name means. One that nobody knows keeps its name, qualified by the search path."""
        if parts[:-1] == (self.dialect.pipeline_schema,) and self._is_known(parts[1:]):
            parts = parts[1:]
        table = self._find_temporary(parts)
        if table is None and self.synonyms:
            parts = self.synonyms.get(self.qualify(parts), parts)
        if table is None and (self.server or self.links or len(parts) > 3 or self.dialect.database_links):
            table = self.remote(parts)
        if table is None and self.executed:
            table = self._find_live(parts)
        return table or self._find_on_path(parts)

    def _find_temporary(self, parts: Parts) -> Table | None:
        key = self._temporary_key(parts)
        table = self._temporary.get(key)
        if table and self.executed:
            self._refresh_columns(table, parts)
        if table is None and self._is_temporary_name(parts):
            return Table(TableName(key), temporary=True)
        return table

    def _find_live(self, parts: Parts) -> Table | None:
        table = self._ask_live(parts)
        if table is None:
            return None
        if parts == self._being_created and self._is_in_temporary_schema(table):
            return self._hidden_by_temporary(parts)
        # The catalog cannot resolve this name once the table is dropped.
        self._keep(self.qualify(parts), table)
        return table

    def _find_on_path(self, parts: Parts) -> Table:
        candidates = self.candidates(parts)
        for candidate in candidates:
            table = self._lasting.get(candidate)
            if table is None and not self.executed:
                table = self._ask(candidate)
            if table:
                return table
        return Table(TableName(candidates[0]))

    def file(self, location: str) -> Table:
        ref = FileRef(location)
        columns = self.catalog.file(ref) if self.catalog else None
        return Table(ref, tuple(columns or ()), complete=bool(columns))

    def create(self, parts: Parts, temporary: bool) -> Table:
        """A new table of this name, with no columns yet unless a live catalog has them."""
        if temporary or self._is_temporary_name(parts):
            return self._create_temporary(parts)
        remote = self.remote(parts)
        if remote:
            return remote
        key = self.qualify(parts)
        table = self._ask_live(parts) if self.executed else None
        if table is None or table.temporary:
            table = Table(TableName(key))
        self._keep(key, table)
        return table

    def _create_temporary(self, parts: Parts) -> Table:
        key = self._temporary_key(parts)
        table = self._ask(parts) if self.executed else None
        if table is None or not table.temporary:
            table = Table(TableName(key), temporary=True)
        self._temporary[key] = table
        return table

    def drop(self, parts: Parts) -> Table:
        """Forget a table, and give what was known of it."""
        key = self._temporary_key(parts)
        if key in self._temporary:
            return self._temporary.pop(key)
        for candidate in self.candidates(parts):
            if candidate in self._lasting:
                return self._lasting.pop(candidate)
        return self.find(parts)

    def candidates(self, parts: Parts) -> list[Parts]:
        """The full names that a name may mean, in the order that the database tries them."""
        if len(parts) > 1:
            return [self._in_database(parts)]
        if self.search_path:
            return [self._in_database((*schema, *parts)) for schema in self.search_path]
        if self.database and self.dialect.default_schema:
            return [(self.database, self.dialect.default_schema, *parts)]
        return [parts]

    def _in_database(self, parts: Parts) -> Parts:
        if self.database and len(parts) == 2:
            return (self.database, *parts)
        return parts

    def _is_in_temporary_schema(self, table: Table) -> bool:
        """A catalog also calls data frames and the tables of a database in memory temporary."""
        if not table.temporary or not isinstance(table.node, TableName):
            return False
        return any(part in self.dialect.temporary_schemas for part in table.node.parts[:-1])

    def _hidden_by_temporary(self, parts: Parts) -> Table:
        """The table that `CREATE TEMP TABLE orders AS SELECT * FROM orders` reads."""
        candidates = [(self.dialect.usual_schema, *parts)]
        if self.search_path:
            candidates = self.candidates(parts)
        for candidate in candidates:
            table = self._ask(candidate)
            if table and not self._is_in_temporary_schema(table):
                return table
        raise Unreadable(
            f"the table that the temporary table {'.'.join(parts)} hides is not known", Problem.UNKNOWN_TABLES
        )

    def _is_known(self, parts: Parts) -> bool:
        return parts in self._temporary or self.qualify(parts) in self._lasting

    def _is_temporary_name(self, parts: Parts) -> bool:
        if parts[-1].startswith(("#", "@", "ORA$PTT_")):
            return True
        return len(parts) > 1 and parts[0].lower() in self.dialect.temporary_schemas

    def _temporary_key(self, parts: Parts) -> Parts:
        if self._is_temporary_name(parts):
            return parts[-1:]
        if self.dialect.temporary_tables_have_schemas:
            return self.qualify(parts)
        return parts

    def _refresh_columns(self, table: Table, parts: Parts) -> None:
        live = self._ask(parts)
        if live and live.temporary and live.complete:
            table.columns = live.columns
            table.complete = True

    def _ask_live(self, parts: Parts) -> Table | None:
        """A live catalog resolves a bare name by itself, unless this script has changed the path."""
        if self.path_is_new:
            parts = self.qualify(parts)
        return self._ask(parts)

    def _ask(self, parts: Parts) -> Table | None:
        info = self.catalog.table(TableName(parts)) if self.catalog else None
        if info is None:
            return None
        table = Table(info.name, tuple(info.columns), info.temporary, complete=bool(info.columns))
        if self.dialect.computed_column_words:  # elsewhere an INSERT gives such a column a DEFAULT in its place
            table.computed = info.generated
        return table

    def _keep(self, key: Parts, table: Table) -> None:
        self._lasting[key] = table
        if len(self._lasting) > limits.REMEMBERED_NAMES:
            self._lasting = dict(islice(self._lasting.items(), limits.REMEMBERED_NAMES // 2, None))


@cache
def _dialect_of(system: str, own: Dialect) -> Dialect:
    """A link mostly leads to a server of the same kind, but need not."""
    if system:
        return find_dialect(systems.of_scheme(system).dialect)
    if own.linked_servers or own.database_links:
        return replace(own, grammars=tuple(dict.fromkeys([*own.grammars, *GENERIC.grammars])))
    return GENERIC


def find_by_ending(names: Mapping[Parts, object], parts: Parts) -> Parts | None:
    """The name that differs from this one only in how far it is qualified."""
    for start in range(len(parts)):
        if parts[start:] in names:
            return parts[start:]
    return None


def variable_key(name: str) -> str:
    """`@total` is a variable apart from a column `total`, but `:total` and `$total` are ways to mention `total`."""
    return name.lstrip("$:").lower()
