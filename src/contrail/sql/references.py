"""What a function or an option names inside its arguments, as `dblink('crm', 'SELECT ...')` does.

A dialect declares a function from `Arguments` to a `Reference` for each such call. `referenced.py` reads the result.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from contrail.sql.servers import Server, server_at

Key = int | str
"""An argument's position, or its name in lower case."""


class Reference(NamedTuple):
    """With no tables, files or SQL, it stands for tables that are not known."""

    server: Server | None = None
    """None for the database that runs the statement."""
    tables: tuple[tuple[str, ...], ...] = ()
    """Each spelt exactly as its server has it."""
    sql: str | None = None
    files: tuple[str | None, ...] = ()
    only_runs: bool = False
    """The SQL may change rows, and the call gives none."""
    defines_link: bool = False
    """The call only gives the server its `link` name."""


class Arguments(Protocol):
    """A method takes the first of its keys that is there. It gives "" if none is, and None if it is not constant."""

    after: str
    """The `shop.dbo.orders` of `OPENDATASOURCE(...).shop.dbo.orders`."""

    def has(self, *keys: Key) -> bool: ...

    def text(self, *keys: Key) -> str | None:
        """A string."""

    def name(self, *keys: Key) -> str | None:
        """A string, a number, or a name without its quotes."""

    def sql(self, *keys: Key) -> str:
        """The argument as it is written."""

    def is_string(self, key: Key) -> bool: ...

    def texts(self, key: Key) -> list[str | None]:
        """A string, or a list of strings."""


Referrer = Callable[[Arguments], Reference | None]
"""It gives None for an engine that turns out to keep its own rows."""


def table(server: Server | None, *parts: str | None) -> Reference:
    """A table by the parts of its name. Those before the last may be empty."""
    if None in parts or not parts[-1]:
        return Reference(server)
    return Reference(server, tables=(tuple(filter(None, parts)),))


def rows_of(server: Server | None, name: str | None) -> Reference:
    """A table by the text that would follow FROM."""
    return Reference(server, sql=f"SELECT * FROM {name}" if name else None)


def local_query(arguments: Arguments) -> Reference:
    return Reference(sql=arguments.text(0, "sql", "query"))


def local_table(arguments: Arguments) -> Reference:
    return rows_of(None, arguments.text(0))


def unknown_tables(arguments: Arguments) -> Reference:
    return Reference()


def unknown_server(arguments: Arguments) -> Reference:
    return Reference(Server())


def topics(brokers: str | None, names: str | None) -> Reference:
    """Kafka's. Both are lists with commas, and the first broker in the alphabet stands for all."""
    server = server_at("kafka", min(map(str.strip, (brokers or "").split(","))))
    return Reference(server, tables=tuple((name.strip(),) for name in (names or "").split(",") if name.strip()))
