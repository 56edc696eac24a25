"""Other servers, as SQL names them. Only their addresses are kept, and never a user or a password."""

import re
from typing import Final, NamedTuple

from contrail.model import systems
from contrail.model.gaps import LOOPBACK
from contrail.model.lineage import DatasetId
from contrail.model.names import respell

_ADDRESS: Final = re.compile(r"(?:tcp:)?(?P<host>\w[\w.-]*|\[[0-9a-fA-F:]+\])(?:[:,](?P<port>\d{1,5}))?")
_URL: Final = re.compile(
    r"(?:jdbc:)?(?P<scheme>[\w+-]+)://(?P<authority>[^/?;]*)(?:/(?P<path>[^?;]*))?(?:[?;](?P<settings>.*))?", re.DOTALL
)
_ORACLE_URL: Final = re.compile(r"jdbc:(?P<scheme>oracle):\w+:.*@(?://)?(?P<host>[\w.-]+:\d+)[:/](?P<service>[\w.]+)")
_NAME: Final = re.compile(r"[\w$#. -]+")
_QUOTED_VALUE: Final = r"""'(?:[^'\\]|\\.)*'|"[^"]*"|\{(?:[^}]|\}\})*\}"""
_SETTING_BY_SPACES: Final = re.compile(rf"\s*(\w+)\s*=\s*({_QUOTED_VALUE}|(?!')(?:[^\s\\]|\\.)*)(?:\s+|\Z)", re.DOTALL)
_SETTING_BY_SIGNS: Final = re.compile(rf"\s*(\w[\w .-]*)=({_QUOTED_VALUE}|(?![{{'])[^;&]*)(?:[;&]+\s*|\Z)", re.DOTALL)
_HOST_KEYS: Final = ("host", "hostaddr", "server", "servername", "data source", "address")
_DATABASE_KEYS: Final = ("dbname", "database", "databasename", "db", "initial catalog")


class Server(NamedTuple):
    """Each part is empty where the SQL does not tell it."""

    system: str = ""
    """Its scheme in `model/systems.py`."""
    host: str = ""
    """For a database in a file, the path."""
    port: str = ""
    database: str = ""
    schema: str = ""
    link: str = ""
    """The name under which the local database keeps its address."""
    prefix: str = ""
    """The first part of its tables' names, if that only stands for the server, as after `ATTACH ... AS crm`."""

    @property
    def record(self) -> systems.System:
        return systems.of_scheme(self.system)

    def dataset(self, parts: tuple[str, ...], own_host: str = "") -> DatasetId | None:
        """A table's name in events, if all of it is known. `own_host` is what `localhost` means to the caller.

        >>> Server("postgres", "db", database="crm").dataset(("riders",))
        DatasetId(namespace='postgres://db:5432', name='crm.public.riders')
        """
        system = self.record
        if len(parts) > 1 and parts[0].lower() == self.prefix.lower():
            parts = parts[1:]
        outer = [self.database, self.schema or system.default_schema or ""][: system.depth - 1]
        full = (*outer[: max(system.depth - len(parts), 0)], *parts)
        if system not in systems.SYSTEMS or not all(full):
            return None
        name = ".".join(full[-system.depth :])
        if system.address == "none":
            return respell(system.scheme, name)
        if not self.host:
            return None
        address = self.host
        if own_host and address.lower() in LOOPBACK:
            address = own_host
        if self.port:
            address += f":{self.port}"
        return respell(f"{system.scheme}://{address}", name)


def server_at(client: str, address: str | None, port: str | None = "", database: str | None = "") -> Server:
    """The server at `host` or `host:port`. None stands for a part that is given, and not constant."""
    system = systems.of_client(client)
    server = Server(system.scheme if system in systems.SYSTEMS else "")
    if database and _NAME.fullmatch(database):
        server = server._replace(database=database)
    found = _ADDRESS.fullmatch((address or "").strip())
    if not found or port is None or (port and not port.isdigit()):
        return server
    return server._replace(host=found["host"], port=found["port"] or port)


def server_in(connection: str | None, client: str = "") -> Server:
    """The server of a URL or a connection string. One that is only a word names a link.

    >>> server_in("host=db user=me password='a host=b' dbname=crm", "postgres")[:4]
    ('postgres', 'db', '', 'crm')
    >>> server_in("jdbc:sqlserver://db:1444;databaseName=crm;password=x")[:4]
    ('mssql', 'db', '1444', 'crm')
    """
    text = (connection or "").strip()
    if text.isidentifier():
        return server_at(client, "")._replace(link=text.lower())
    oracle = _ORACLE_URL.fullmatch(text)
    if oracle:
        return server_at(oracle["scheme"], oracle["host"], database=oracle["service"])
    url = _URL.fullmatch(text)
    if url:
        return _of_url(url)
    settings = _settings(text, _SETTING_BY_SPACES) if client and ";" not in text else _settings(text, _SETTING_BY_SIGNS)
    return _with_settings(client, "", "", settings)


def _of_url(url: re.Match[str]) -> Server:
    path = url["path"] or ""
    written = url["settings"] or ""
    settings = _settings(written, _SETTING_BY_SIGNS)
    # A password may hold a slash or a question mark, and then what looks like the host is the user.
    if "@" in path or "@" in written.partition("=")[0] or (written and not settings):
        return server_at(url["scheme"], "")
    database, _, schema = path.partition("/")
    server = _with_settings(url["scheme"], url["authority"].rpartition("@")[2], database, settings)
    schema = settings.get("currentschema") or settings.get("schema") or schema
    if schema and not _NAME.fullmatch(schema):
        return Server(server.system)
    return server._replace(schema=schema)


def _with_settings(client: str, address: str, database: str, settings: dict[str, str]) -> Server:
    address = next((settings[key] for key in _HOST_KEYS if key in settings), address)
    database = next((settings[key] for key in _DATABASE_KEYS if key in settings), database)
    if "instancename" in settings or "service" in settings:  # These choose the port somewhere else.
        address = ""
    return server_at(client, address, settings.get("port", ""), database)


def _settings(text: str, pattern: re.Pattern[str]) -> dict[str, str]:
    """Empty unless all of the text is settings, so that no piece of a password is taken for one."""
    settings = {}
    position = 0
    while position < len(text):
        found = pattern.match(text, position)
        if not found:
            return {}
        settings[found[1].strip().lower()] = found[2].strip().strip("'\"")
        position = found.end()
    return settings
