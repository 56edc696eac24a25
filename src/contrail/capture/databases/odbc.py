"""Where an ODBC connection string leads."""

import configparser
import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from contrail.model import systems
from contrail.model.systems import System

_SETTING = re.compile(r"\s*([^=;]+?)\s*=\s*(?:\{((?:[^}]|\}\})*)\}|([^;]*))")
_PRODUCTS = {
    "sql server|freetds|msodbcsql": "mssql",
    "redshift": "redshift",
    "postgres|psqlodbc": "postgres",
    "spark|databricks": "databricks",
    "mysql|mariadb": "mysql",
}
"""What stands in the name of a product or of its driver. The others contain their scheme."""


class Address(NamedTuple):
    system: System
    host: str
    port: int | None
    database: str | None
    schema: str | None


def settings_of(connection_string: str) -> dict[str, str]:
    """With those of its data source.

    >>> settings_of("Server=db; PWD={a;b}}}")
    {'server': 'db', 'pwd': 'a;b}'}
    """
    found = reversed(_SETTING.findall(connection_string))  # the first of a name counts
    settings = {key.lower(): braced.replace("}}", "}") or plain.strip() for key, braced, plain in found}
    return dict(reversed((_data_source(settings.get("dsn", "")) | settings).items()))


def _data_source(name: str) -> dict[str, str]:
    system_wide = os.path.join(os.environ.get("ODBCSYSINI", "/etc"), "odbc.ini")
    users_own = os.environ.get("ODBCINI") or os.path.expanduser("~/.odbc.ini")
    for path in (users_own, system_wide) if name else ():
        sources = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
        sources.read(path, encoding="latin-1")
        for section in sources.sections():
            if section.lower() == name.lower():
                return {key: value for key, value in sources[section].items() if value}
    return {}


def address_of(settings: Mapping[str, str], product: str = "") -> Address:
    """`product` is what the server calls itself. Without it, the driver's name tells the system."""

    def first(*keys: str) -> str | None:
        return next((settings[key] for key in keys if settings.get(key)), None)

    server = first("server", "servername", "host", "hostname", "address", "addr", "dbcname", "dbq", "dsn") or ""
    server, _, service = server.partition("/")
    host, port = host_and_port(server, first("port", "portnumber"))
    system = _system_of(product or settings.get("driver", ""))
    return Address(system, host, port, first("database", "catalog", "db") or service or None, first("schema"))


def _system_of(product: str) -> System:
    product = product.lower()
    for pattern, scheme in _PRODUCTS.items():
        if re.search(pattern, product):
            return systems.of_scheme(scheme)
    databases = (system for system in systems.SYSTEMS if system.kind == "database")
    return next((system for system in databases if system.scheme in product), System("odbc"))


def host_and_port(server: str, port: object = None) -> tuple[str, int | None]:
    r"""Of a server as SQL Server's clients write it. A named instance has a port of its own, which is not told.

    >>> host_and_port("tcp:db,1444"), host_and_port(r".\sales", 1433)
    (('db', 1444), ('localhost\\sales', None))
    """
    address = re.fullmatch(r"(?:tcp:)?(.*?)(\\[^,:]*)?(?:\s*[,:]\s*(\d+))?", server.strip(), re.IGNORECASE | re.DOTALL)
    assert address  # the pattern fits any text
    host, instance, own_port = address.groups()
    if host.lower() in ("", ".", "(local)"):
        host = "localhost"
    if own_port:
        return host, int(own_port)
    if instance:
        return host + instance, None
    return host, int(str(port)) if str(port).isdigit() else None
