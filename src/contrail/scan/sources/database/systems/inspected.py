"""Any other database, through the inspector of its SQLAlchemy dialect."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import sqlalchemy
from sqlalchemy.exc import CompileError, DBAPIError, NoSuchModuleError, NoSuchTableError

from contrail.capture.databases.remote import Remote
from contrail.scan.facts import Column
from contrail.scan.sources.database.server import Name, Relation, Server, Track, is_among, relation
from contrail.scan.sources.database.target import Target
from contrail.support.errors import ContrailError

Answer = TypeVar("Answer")

_SYSTEM_SCHEMAS = frozenset({"information_schema", "pg_catalog", "performance_schema", "sys", "system", "syscat"})


@contextmanager
def opened(target: Target) -> Iterator[Server]:
    try:
        engine = target.hook.get_sqlalchemy_engine() if target.hook else sqlalchemy.create_engine(target.url)
    except NoSuchModuleError:
        raise ContrailError(f"SQLAlchemy has no dialect {target.url.drivername!r}: install the one for it") from None
    try:
        with engine.connect() as connection:
            yield Inspected(connection, target)
    finally:
        engine.dispose()


class Inspected(Server):
    names_columns_by_expression = True

    def __init__(self, connection: Any, target: Target) -> None:
        super().__init__()
        self._connection = connection
        self._inspector = sqlalchemy.inspect(connection)
        self._cause = target.cause
        url, dialect = connection.engine.url, connection.dialect
        self.naming = Remote.at(dialect.name, url.host, url.port, url.database, dialect.default_schema_name, url.query)
        self.scope = ".".join(filter(None, self.naming.defaults[:-1]))

    def relations(self, schemas: Collection[str], track: Track) -> list[Relation]:
        inspector = self._inspector
        listers = {
            None: inspector.get_table_names,
            "VIEW": inspector.get_view_names,
            "MATERIALIZED_VIEW": getattr(inspector, "get_materialized_view_names", lambda _: []),
        }
        kinds: dict[tuple[str, str], str | None] = {}
        for schema in inspector.get_schema_names():
            if schema.lower() in _SYSTEM_SCHEMAS or not is_among(schema, schemas):
                continue
            for kind, lister in listers.items():
                with self._noting_failure((schema,)):
                    kinds |= {(schema, name): kind for name in _if_supported(lister, schema) or ()}

        found = []
        for (schema, name), kind in track(list(kinds.items()), "Reading columns"):
            with self._noting_failure((schema, name)), suppress(NoSuchTableError):
                found.append(self._relation(schema, name, kind))
        return found

    def _relation(self, schema: str, name: str, view_kind: str | None) -> Relation:
        inspector = self._inspector
        listed = inspector.get_columns(name, schema)
        columns = [Column(column["name"], self._type(column["type"]), column.get("comment")) for column in listed]
        comment = _if_supported(inspector.get_table_comment, name, schema) or {}
        query = _if_supported(inspector.get_view_definition, name, schema) if view_kind else None
        generated = tuple((each["name"], each["computed"]["sqltext"]) for each in listed if each.get("computed"))
        details = {"view_kind": view_kind, "query": str(query) if query else None, "generated": generated}
        depth = len(self.naming.defaults) + 1
        return relation(self.naming.complete((schema, name))[-depth:], columns, comment.get("text"), **details)

    def _type(self, column_type: Any) -> str | None:
        try:
            return str(column_type.compile(self._connection.dialect))
        except CompileError:  # one that the dialect does not know
            return None

    @contextmanager
    def _noting_failure(self, name: Name) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            self.unread[name] = self._cause(error)
            self._connection.connection.rollback()


def _if_supported(method: Callable[..., Answer], *arguments: str) -> Answer | None:
    try:
        return method(*arguments)
    except NotImplementedError:
        return None
