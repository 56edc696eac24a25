"""The database at an address, for a driver that can open a second connection to it."""

import re
from collections.abc import Callable
from typing import Any

from contrail.capture.databases.base import BLANKS, Database, network_namespace
from contrail.capture.databases.catalogs import CATALOGS
from contrail.capture.databases.postgres import Link, OnLink, Postgres
from contrail.capture.databases.remote import Remote
from contrail.capture.databases.sql_catalog import Ask, SqlWarehouse, on_own_connection
from contrail.model import systems

REDSHIFT_VERSION = "8.0.2"
"""What every Redshift calls itself."""
_TRUNCATE = re.compile(rf"(?:\A|;){BLANKS}TRUNCATE\b", re.IGNORECASE)


class _Redshift(SqlWarehouse):
    def is_aborted(self, error: BaseException | None = None) -> bool:
        """Any error of the server's does that. redshift_connector gives one as a dict of its fields."""
        return error is not None and any(isinstance(detail, dict) for detail in error.args)

    def commits_after(self, sql: str) -> bool:
        return bool(_TRUNCATE.search(sql))


class RedshiftOnLink(OnLink, _Redshift):
    """Redshift behind one of PostgreSQL's drivers. It has no savepoints, so the link is never asked a question."""

    def __init__(self, link: Link, namespace: str, database: str, connect: Callable[[], Any]) -> None:
        super().__init__(systems.REDSHIFT, namespace, database, None, CATALOGS["redshift"], on_own_connection(connect))
        self.link = link


def is_redshift(info: Any) -> bool:
    """It is known by its host, or by its version."""
    return info.parameter_status("server_version") == REDSHIFT_VERSION or bool(
        systems.redshift_cluster(info.host or "")
    )


def behind_postgres_driver(link: Link, info: Any, connect: Callable[[], Any]) -> Postgres | RedshiftOnLink:
    """`info` is that of a connection of psycopg or psycopg2."""
    database: Postgres | RedshiftOnLink
    if is_redshift(info):
        database = RedshiftOnLink(link, network_namespace("redshift", info.host, info.port), info.dbname, connect)
    else:
        database = Postgres(link, info.host, info.port, info.dbname, info.parameter_status("server_version") or "")
    database.login = (info.user, info.dbname, info.options)
    return database


def at(
    scheme: str, host: str, port: int | None, database: str | None, schema: str | None, user: object, ask: Ask
) -> Database:
    """One whose system has no record in `CATALOGS` is asked nothing."""
    namespace = network_namespace(scheme, host, port)
    system = systems.of_scheme(namespace.partition(":")[0])
    if system.scheme not in CATALOGS:
        return Remote.at(scheme, host, port, database, schema)
    kind = _Redshift if system is systems.REDSHIFT else SqlWarehouse
    found = kind(system, namespace, database, schema, CATALOGS[system.scheme], ask)
    found.login = (user, database, schema)
    return found
