"""What capture needs to know of one database: how it names tables, and what its catalog says."""

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

from contrail.capture import locations, recorder
from contrail.capture.reports import Lineage
from contrail.model import addresses, systems
from contrail.model.gaps import LOCAL_FILES, Gap, GapKind
from contrail.model.lineage import Column, DatasetId, FileId, TableKind
from contrail.model.names import standard_namespace
from contrail.sql.types import FileRef, RemoteTable, SqlNode, Statement, TableInfo, TableName

MAX_CATALOG_FAILURES = 3
MAX_CACHED_TABLES = 10_000
CATALOG_SECONDS = 2
ANSWER_SECONDS = 2 * CATALOG_SECONDS
"""A server that is silent for this long has not kept the limit itself, and may be frozen."""
GIVE_UP_SECONDS = 2 * ANSWER_SECONDS
"""Where waiting would keep the task's own time-out from firing, a question is given up after this long."""
LOST_TRANSACTION = "a catalog query of Contrail's failed and ended this transaction, so its changes are not committed"

BLANKS = r"(?:\s|--[^\n]*(?:\n|\Z)|/\*(?:[^*]|\*(?!/))*\*/)*"
"""A pattern for the white space and comments before a statement."""

_SYSTEM_SCHEMAS = frozenset({"information_schema", "pg_catalog", "performance_schema"})

ViewKind = Literal["VIEW", "MATERIALIZED_VIEW"]


class Table(NamedTuple):
    parts: tuple[str, ...]
    """The full name, as the database resolves it."""
    columns: tuple[Column, ...] = ()
    temporary: bool = False
    triggers: tuple[tuple[str, frozenset[str]], ...] = ()
    """The function of each trigger, with the verbs that fire it. A rule and a cascading key have no function."""
    in_memory: bool = False
    """A frame of the program's, which SQL names as if it were a table."""
    trigger_bodies: tuple[tuple[str, str], ...] = ()
    """Where triggers have no function: the verb that fires each, and its statements."""
    view_kind: ViewKind | None = None
    query: str | None = None
    """A view's query, or its whole CREATE VIEW. None where the user may not read it."""
    generated: tuple[tuple[str, str], ...] = ()
    """Each generated column, with its expression."""
    parents: tuple[tuple[str, ...], ...] = ()
    """The tables that it is a partition of, or inherits from."""
    has_children: bool = False
    has_rules: bool = False
    has_deferred_triggers: bool = False
    policies: tuple[str, ...] = ()
    """The conditions of row security that hold for this user."""
    instead_of: frozenset[str] = frozenset()
    """The verbs for which a trigger does the work in a view's place."""
    gap: Gap | None = None
    """Where its rows come from somewhere that is not followed, as a foreign table's do."""

    @property
    def kind(self) -> TableKind:
        if self.view_kind:
            return self.view_kind
        if self.parents:
            return "PARTITION"
        return "GENERATED_COLUMNS" if self.generated else "TABLE"


class ForeignKey(NamedTuple):
    """One column of a key, with its rules as SQL spells them."""

    table: tuple[str, ...]
    column: str
    refers_to: str
    on_update: str
    on_delete: str


class Touched(NamedTuple):
    """The tables that the open transaction has used so far, as the database itself tells."""

    reads: set[DatasetId]
    writes: set[DatasetId]
    behind_views: set[DatasetId]
    """Those whose locks a view or the check of a key may explain."""
    parents: dict[DatasetId, DatasetId]
    """The partitioned table that each partition belongs to."""
    defined: dict[DatasetId, TableName]
    """Those that may have a definition, such as views, by the names that the catalog knows them by."""


class Harm(NamedTuple):
    """A question of ours has cost the task its transaction. It must hear of that, as an error of its own driver."""

    error: Exception
    at_commit: bool
    """Whether the connection knows that its transaction is aborted, so that nothing but a commit can fail silently."""


class Database:
    """A database known only by its address. Subclasses add what they can ask the live connection.

    It is also the catalog that SQL analysis consults.
    """

    ddl_commits = False
    has_transactions = True
    seen_at_driver = True
    has_catalog = True
    """Whether it can be asked what its tables are."""
    asks_each_time = False
    """Whether `find_table` tells how a table is at this moment."""
    cascades_fire_triggers = True
    views_search_their_schema = False
    """Whether a view keeps the names in its query as they were written. Elsewhere the catalog completes them."""
    names_columns_by_expression = True
    checks_keys = True
    """Unless a statement has switched that off."""
    login: Hashable = None
    """Connections to one namespace that have an equal one, other than None, resolve names alike at their start."""

    def __init__(self, namespace: str, dialect: str, defaults: Sequence[str | None] = ()) -> None:
        """`defaults` are the parts that complete a bare table name, such as the database and the schema."""
        self.namespace = namespace
        self.dialect = dialect
        self.defaults = tuple(defaults)
        self.tables: dict[TableName, Table] = {}
        self.harm: Harm | None = None
        self.without_rollback: set[DatasetId] = set()
        """The tables that keep a write even if its transaction is rolled back."""
        self.routine_sources: set[str] = set()
        """Those that were read, where keys are followed from the text of a statement."""
        self.in_transaction = False
        """Whether the latest text's changes wait for a commit."""
        self._failures = 0

    def gap(self, reason: str, kind: GapKind = "statement", also_reaches: Sequence[str] = ()) -> Gap:
        """Work inside this database that could not be followed."""
        system = systems.of_scheme(self.namespace.partition(":")[0])
        scope = [self.namespace]
        if system.address == "path":  # it can attach other files, and its own path may hold data values
            scope = [f"{system.scheme}://", LOCAL_FILES]
        return Gap(reason, kind, system.scheme, (*scope, *also_reaches))

    def prepare(self) -> None:
        """The connection is new, and has run nothing of the task's."""

    def find_table(self, parts: tuple[str, ...]) -> Table | None:
        return None

    def was_not_described(self, name: TableName) -> None:
        """A statement has used this relation, and `find_table` gave nothing for it."""

    def keys_to(self, table: TableName) -> list[ForeignKey]:
        """The keys in force that refer to a table."""
        return []

    def may_hide_triggers(self, table: Table, verbs: set[str]) -> bool:
        """Whether these verbs may fire a trigger that the user is not shown."""
        return False

    def routine(self, name: TableName) -> str | None:
        return None

    def attached_to(self, table: Table) -> list[TableName]:
        """Its newest partitions that began as tables of their own, and so may have been loaded as such."""
        return []

    def is_built_in(self, function: str) -> bool:
        """Whether a function is known to touch no table. Where the database cannot be asked, that is assumed."""
        return True

    def file(self, ref: FileRef) -> tuple[str, ...] | None:
        return None

    def lineage_of_frame(self, frame: DatasetId) -> Lineage | None:
        """For a table that is `in_memory`, which the latest text has read."""
        return None

    def touched(self) -> Touched | None:
        return None

    def respelled(self, sql: str) -> str:
        """A text of the task's in the form that analysis needs, where the session's settings change how it reads."""
        return sql

    def keeps_part_of(self, sql: str, error: BaseException) -> bool:
        """Whether a statement that has failed may have left some of its rows."""
        return False

    def ran(self, sql: str) -> None:
        """Questions about this text of the task's are about to come."""

    def transaction_ended(self) -> None:
        """The task has committed or rolled back."""

    def commits_before(self, sql: str) -> bool:
        """Whether a statement that is no DDL commits the open transaction all the same."""
        return False

    def commits_after(self, sql: str) -> bool:
        """Whether a text commits the open transaction together with its own work."""
        return False

    def text_to_send(self, sql: str, statements: list[Statement]) -> str:
        """A text in the form that masking needs."""
        return sql

    def is_idle(self) -> bool:
        """Whether the connection is free to answer questions."""
        return True

    def is_aborted(self, error: BaseException | None = None) -> bool:
        """Whether the open transaction can no longer commit, now that a statement has raised `error`."""
        return False

    def is_rolled_back(self, error: BaseException) -> bool:
        """Whether the server has undone the whole transaction with this error, and is ready for the next."""
        return False

    def has_committed(self) -> bool:
        """Whether the driver knows that no transaction is open."""
        return False

    def forget(self) -> None:
        """A statement has changed tables or the way names resolve."""
        self.tables.clear()

    def table(self, name: TableName) -> TableInfo | None:
        table = self.tables.get(name)
        if table is None and self._failures < MAX_CATALOG_FAILURES:
            self._failures += 1
            with recorder.guarded("reading a database's catalog"):
                table = self.find_table(name.parts)
                self._failures -= 1
        if table is None:
            return None
        if len(self.tables) > MAX_CACHED_TABLES:
            self.tables.clear()
        self.tables[name] = self.tables[TableName(table.parts)] = table
        names = tuple(column.name for column in table.columns)
        generated = frozenset(column for column, _ in table.generated)
        return TableInfo(TableName(table.parts), names, table.temporary, generated)

    def is_temporary(self, name: TableName) -> bool:
        return name in self.tables and self.tables[name].temporary

    def dataset(self, node: SqlNode) -> DatasetId | None:
        """The OpenLineage name of a table or file, or None for what is not the user's data."""
        if isinstance(node, FileRef):
            return self.file_dataset(node.location)
        if isinstance(node, RemoteTable):
            return self._remote_dataset(node)
        parts = self.complete(node.parts)
        if len(parts) > 1 and parts[-2].lower() in _SYSTEM_SCHEMAS:
            return None
        return self.table_dataset(parts)

    def _remote_dataset(self, table: RemoteTable) -> DatasetId | None:
        """The address is as this database sees it, so `localhost` is its machine and a path starts in its folder."""
        server = table.server
        if server.host and server.record.address == "path":
            file = self.file_dataset(server.host)
            server = server._replace(host=file.name if isinstance(file, FileId) and file.is_local else "")
        own_host = addresses.host_of(self.namespace) or ""
        if systems.of_scheme(self.namespace.partition(":")[0]).address != "host":
            own_host = ""
        return server.dataset(table.parts, f"[{own_host}]" if ":" in own_host else own_host)

    def complete(self, parts: tuple[str, ...]) -> tuple[str, ...]:
        missing = self.defaults[: max(0, len(self.defaults) + 1 - len(parts))]
        return (*(part for part in missing if part), *parts)

    def table_dataset(self, parts: tuple[str, ...]) -> DatasetId | None:
        return DatasetId(self.namespace, ".".join(parts))

    def file_dataset(self, location: str) -> DatasetId | None:
        if "://" in location:
            return locations.locate(location)
        return DatasetId(self.namespace, location)  # a stage, or a path on the database's own machine


def network_namespace(scheme: str, host: str | None, port: int | str | None) -> str:
    if not host or host.startswith(("/", "@")):  # a Unix socket
        host = "localhost"
    if ":" in host:
        host = f"[{host}]"
    return standard_namespace(f"{scheme}://{host}:{port}" if port else f"{scheme}://{host}")


def backticked(*parts: str) -> str:
    return ".".join("`" + part.replace("`", "``") + "`" for part in parts)


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'
