"""Connect to SQLite or PostgreSQL, with the settings that make a commit durable and a writer the only one."""

import importlib.util
import re
import sqlite3
import time
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy.engine import URL, Connection, Engine, make_url
from sqlalchemy.exc import ArgumentError, OperationalError
from sqlalchemy.pool import QueuePool

from contrail.support.errors import ContrailError

LOCK_WAIT_SECONDS = 30

_POOL: dict[str, Any] = {"future": True, "pool_size": 8, "max_overflow": 32, "hide_parameters": True}
_POSTGRES_WRITE_LOCK = int.from_bytes(b"contrail", "big")
_POSTGRES_SETTINGS = (
    f"SET lock_timeout = '{LOCK_WAIT_SECONDS}s'",
    # A replica that freezes while it writes must not hold up the others for good.
    "SET idle_in_transaction_session_timeout = '120s'",
    # Each query has an index made for it, and a plan cached while a table was small would go on scanning it.
    "SET enable_seqscan = off",
    "SET jit = off",
)


def sqlite_path(url: str) -> Path | None:
    """The file that a SQLite URL names. All that follows the third slash is its path, taken as it is."""
    if not url.startswith("sqlite:///"):
        return None
    return Path(url.removeprefix("sqlite:///")).expanduser().absolute()


def without_password(url: str) -> str:
    return re.sub(r"(?<=://)([^:/@]*):.*@", r"\1:***@", re.sub(r"(?i)(password=)[^&]*", r"\1***", url))


def create_engine(url: str) -> Engine:
    path = sqlite_path(url)
    if path:
        return sqlalchemy.create_engine("sqlite://", creator=lambda: _open_sqlite(path), poolclass=QueuePool, **_POOL)
    engine = sqlalchemy.create_engine(_postgres_url(url), pool_pre_ping=True, **_POOL)
    sqlalchemy.event.listen(engine, "connect", _configure_postgres)
    return engine


def begin(connection: Connection, *, write: bool) -> None:
    """Start a transaction: a reader gets one snapshot, and a writer waits until it is the only one."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
    elif write:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_POSTGRES_WRITE_LOCK})")
    else:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")


def use_write_ahead_log(engine: Engine) -> None:
    """Let SQLite's readers go on while it writes. The file remembers this."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            with engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            return
        except OperationalError as error:
            # This is the one statement for which SQLite does not wait for a lock itself.
            if "locked" not in str(error.orig) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _open_sqlite(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    for pragma in ("synchronous = FULL", "secure_delete = ON", "cache_size = -65536", "wal_autocheckpoint = 16384"):
        connection.execute(f"PRAGMA {pragma}")
    return connection


def _postgres_url(text: str) -> URL:
    wrong = ContrailError(f"a store's URL is sqlite:///PATH or postgresql://..., not {without_password(text)!r}")
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise wrong from None
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise wrong
    driver = postgres_driver("a PostgreSQL store")
    defaults = {"connect_timeout": "10", "application_name": "contrail", "client_encoding": "utf8"}
    return url.set(drivername=f"postgresql+{driver}", query={**defaults, **url.query})


def postgres_driver(purpose: str) -> str:
    # SQLAlchemy 1.4, which Airflow 2 pins, cannot use psycopg 3.
    drivers = ["psycopg2"] if sqlalchemy.__version__.startswith("1.") else ["psycopg", "psycopg2"]
    driver = next(filter(importlib.util.find_spec, drivers), None)
    if driver is None:
        raise ContrailError(f"{purpose} needs {drivers[0]}: pip install {drivers[0]}-binary {drivers[0]}")
    return driver


def _configure_postgres(connection: Any, _record: object) -> None:
    with connection.cursor() as cursor:
        cursor.execute("; ".join(_POSTGRES_SETTINGS))
        cursor.execute("SET default_transaction_isolation = 'read committed'")
    connection.commit()
