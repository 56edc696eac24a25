"""The options by which a table stands for other rows: its engine, its data source, or its foreign server."""

from typing import Final

from contrail.sql import references
from contrail.sql.arguments import WrittenArguments
from contrail.sql.connectors import data_source
from contrail.sql.dialect import words
from contrail.sql.reading import Reading
from contrail.sql.references import Reference
from contrail.sql.servers import Server, server_in
from contrail.sql.text.cursor import Cursor, split

_BEFORE_COLUMNS: Final = words("BY , KEY TTL .")


class TableOptions:
    """Gathered one at a time, since they may come in any order."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.values = WrittenArguments(reading)
        self.provider = ""
        """What follows USING, STORED BY or ENGINE, in lower case."""
        self._foreign_server = ""

    def take(self, cursor: Cursor) -> bool:
        """Take such an option if one is at the cursor, and say whether one was."""
        if cursor.peek(-1).key in _BEFORE_COLUMNS and cursor.peek(1).key != "=":
            return False  # As in `ORDER BY server`.
        if cursor.take("ENGINE"):
            cursor.take("=")
            self.provider = cursor.next().text.lower()
            if self.provider.upper() in cursor.dialect.engines:
                self.values.add_call(cursor)
        elif cursor.at("SOURCE", "(") and cursor.dialect.engines:
            cursor.next()
            source = cursor.fork(cursor.group())
            self.provider = source.next().text.lower()
            self.values.add_options(source.fork(source.group()))
        elif cursor.peek(1).key not in ("TEMPLATE", "(") and (cursor.take("USING") or cursor.take("STORED", "BY")):
            self.provider = ".".join(part for part, _ in cursor.name()).lower()
        elif cursor.peek(1).key in cursor.dialect.engines and cursor.peek(2).key == "(" and cursor.take("AS"):
            self.provider = cursor.next().text.lower()  # `AS mysql(...)`, a table function.
            self.values.add_call(cursor)
        elif cursor.peek(-1).key in (")", "DEFAULT") and cursor.take("SERVER"):
            self._foreign_server = cursor.column()
        elif cursor.peek(1).key == "(" and cursor.take_any("TBLPROPERTIES", "PROPERTIES"):
            self.values.add_options(cursor.fork(cursor.group()))
        elif cursor.take("SETTINGS"):
            self.values.add_options(cursor.fork(cursor.until("AS", "COMMENT", "POPULATE", "EMPTY")))
        elif cursor.key in ("CONNECTION", "UNION", "TABNAME", "SRCDEF", "DBNAME") and cursor.peek(1).key == "=":
            start = cursor.position
            cursor.position += 2
            cursor.skip()
            self.values.add_options(cursor.fork(cursor.since(start)))
        else:
            return False
        return True

    def reference(self, own_name: tuple[str, ...]) -> Reference | None:
        """None for a table that keeps its own rows."""
        values = self.values
        engine = self._reading.dialect.engines.get(self.provider.upper())
        if engine:
            return engine(values)
        if self._foreign_server:
            return self._foreign_table(own_name)
        if values.has("union"):
            listed = Cursor(values.tokens("union"), self._reading.dialect)
            return Reference(tables=tuple(self._reading.name(listed.fork(name)) for name in split(listed.group())))
        if values.has("data_source") and not values.has("file_format"):
            return self._external_table(own_name)
        if self.provider == "federated":
            return _federated_table(values.text("connection") or "", own_name[-1])
        if self.provider or values.has("connector"):
            return data_source(self.provider or values.text("connector") or "", values)
        return None

    def _foreign_table(self, own_name: tuple[str, ...]) -> Reference:
        values = self.values
        if values.has("filename"):
            return Reference(files=(values.text("filename"),))
        server = Server(link=self._foreign_server)
        if values.has("program"):
            return Reference(server)
        if values.has("query"):
            return Reference(server, sql=values.text("query"))
        if (values.text("table") or "").startswith("("):
            return references.rows_of(server, values.text("table"))
        schema = values.text("schema_name", "schema", "dbname", "database")
        if schema == "":
            schema = "".join(self._reading.names.qualify(own_name)[-2:-1])
        name = values.text("table_name", "table", "collection")
        return references.table(server, schema, own_name[-1] if name == "" else name)

    def _external_table(self, own_name: tuple[str, ...]) -> Reference | None:
        """T-SQL's, over another database or over files."""
        values = self.values
        server = Server(link=values.name("data_source") or "")
        if not values.has("location"):
            schema = values.text("schema_name") or "".join(own_name[-2:-1])
            return references.table(server, schema, values.text("object_name") or own_name[-1])
        location = values.text("location")
        return None if "/" in (location or "") else references.rows_of(server, location)


def _federated_table(connection: str, own_name: str) -> Reference:
    """MySQL's `mysql://me:secret@db/crm/riders`, or a server's name with or without `/riders`."""
    server = server_in(connection)
    if "://" in connection:
        return references.table(server._replace(schema=""), server.database, server.schema)
    link, _, name = connection.partition("/")
    return references.table(Server(link=link), name or own_name)
