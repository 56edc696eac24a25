"""Statements that give a local name to another server, to one of its schemas, or to another table."""

from contrail.sql import fragments
from contrail.sql.arguments import WrittenArguments
from contrail.sql.references import table
from contrail.sql.scope import Scope
from contrail.sql.servers import Server, server_at, server_in
from contrail.sql.statements.select import fill_new_table
from contrail.sql.text.cursor import Cursor, split
from contrail.sql.types import Problem


def read_server(cursor: Cursor, scope: Scope) -> None:
    """What follows CREATE SERVER: `crm FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host 'db', dbname 'crm')`."""
    cursor.take("IF", "NOT", "EXISTS")
    link = cursor.column()
    cursor.until("WRAPPER")
    client = cursor.column().lower().removesuffix("_fdw") if cursor.take("WRAPPER") else ""
    cursor.until("OPTIONS")
    cursor.next()
    options = WrittenArguments(scope.reading)
    options.add_options(cursor.fork(cursor.group()))
    server = server_at(client, options.text("host"), options.name("port"), options.text("dbname", "database"))
    scope.reading.names.define_link(server._replace(link=link))


def forget_link(cursor: Cursor, scope: Scope) -> None:
    """For DETACH, and for an ALTER or a DROP of what may be a link or a synonym."""
    names = scope.reading.names
    if not names.links and not names.synonyms:
        return
    cursor.take_any("DETACH", "PUBLIC", "SERVER", "SYNONYM", "DATABASE", "SCHEMA", "IF", "EXISTS")
    parts = scope.reading.name(cursor)
    names.links.pop(parts[-1].lower(), None)
    names.synonyms.pop(names.qualify(parts), None)


def read_attach(cursor: Cursor, scope: Scope) -> None:
    """DuckDB's `ATTACH 'host=db dbname=crm' AS crm (TYPE postgres)`. A database in a file is on no other server."""
    cursor.take_any("ATTACH", "OR", "REPLACE", "DATABASE", "IF", "NOT", "EXISTS")
    connection = cursor.string() or ""
    cursor.until("AS")
    if not cursor.take("AS") or not cursor.dialect.file_endings:
        return
    name = cursor.column()
    options = WrittenArguments(scope.reading)
    options.add_options(cursor.fork(cursor.group()))
    client = (options.name("type") or "").lower()
    scheme, _, rest = connection.partition(":")
    if not client and scheme.isalpha():
        client = scheme
        connection = connection if rest.startswith("//") else rest
    server = server_in(connection, client)
    if options.has("secret"):  # It may hold any part of the address.
        server = Server(server.system)
    if server.record.port and server.record.kind == "database":
        _attach(name, server, scope)


def read_database(cursor: Cursor, scope: Scope) -> None:
    """ClickHouse's `DATABASE crm ENGINE = MySQL(...)`, and Redshift's `EXTERNAL SCHEMA crm FROM MYSQL ...`."""
    reading = scope.reading
    cursor.take("IF", "NOT", "EXISTS")
    name = cursor.until("ENGINE", "FROM")
    options = WrittenArguments(reading)
    if cursor.take("FROM"):
        client = cursor.next().text
        options.add_options(cursor)
        server = server_at(client, options.text("uri"), options.name("port"), options.text("database"))
        server = server._replace(schema=options.text("schema") or "")
    elif cursor.take_any("ENGINE", "="):
        client = cursor.next().text
        options.add_call(cursor)
        server = server_at(client, options.text(0), database=options.name(1))
        server = server._replace(schema=options.text(4) or "")
    else:
        return
    if server.host and name:
        _attach(cursor.fork(name).column(), server, scope)


def _attach(name: str, server: Server, scope: Scope) -> None:
    scope.reading.names.define_link(server._replace(link=name, prefix=name))


def read_synonym(cursor: Cursor, scope: Scope) -> None:
    """What follows CREATE SYNONYM. A live catalog resolves one by itself."""
    reading = scope.reading
    cursor.take("IF", "NOT", "EXISTS")
    name = reading.name(cursor)
    cursor.until("FOR")
    if cursor.take("FOR") and not reading.names.executed:
        reading.names.synonyms[reading.names.qualify(name)] = reading.name(cursor)


def read_foreign_schema(cursor: Cursor, scope: Scope) -> None:
    """`IMPORT FOREIGN SCHEMA sales LIMIT TO (orders) FROM SERVER crm INTO staging` makes a foreign table of each."""
    reading = scope.reading
    reading.statement.kind = "ddl"
    cursor.take("IMPORT", "FOREIGN", "SCHEMA")
    schema = reading.name(cursor)
    listed = split(cursor.group()) if cursor.take("LIMIT", "TO") else []
    cursor.until("SERVER")
    cursor.expect("SERVER")
    server = Server(link=cursor.column())
    cursor.expect("INTO")
    local_schema = reading.name(cursor)
    if not listed:
        reading.note(Problem.UNKNOWN_TABLES, "the statement imports tables that it does not name")
    for item in listed:
        name = reading.name(cursor.fork(item))
        rows = fragments.referenced(table(server, *schema, *name), "the foreign schema", reading)
        foreign = reading.create((*local_schema, *name))
        reading.write(foreign, "CREATE")
        fill_new_table(foreign, rows, scope)
        foreign.behind = rows
