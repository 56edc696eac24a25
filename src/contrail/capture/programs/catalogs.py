"""The databases that clients have used, each named as its Python driver names it.

A catalog is asked after the client has ended, on a connection of our own that only reads. PostgreSQL and MySQL are
asked through the client itself, which finds its server and its password as it did for the task.
"""

import configparser
import os
import re
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from contrail.capture import recorder
from contrail.capture.databases.base import CATALOG_SECONDS, Database, quoted
from contrail.capture.databases.duckdb import DuckDb, Instance
from contrail.capture.databases.mysql import MySql
from contrail.capture.databases.postgres import IDLE, Link, Postgres
from contrail.capture.databases.remote import Remote
from contrail.capture.databases.sqlite import Sqlite
from contrail.capture.programs.asking import ask
from contrail.model.lineage import DatasetId
from contrail.shell.uses import Session, Unfollowed
from contrail.shell.verdict import Action
from contrail.sql.types import FileRef

Names = list[tuple[str, ...]]

_CHANGES_SEARCH_PATH = re.compile(
    r"(?is)\s*(?:SET\s+(?:SESSION\s+|LOCAL\s+)?(?:search_path|SCHEMA|ROLE)|RESET)\b([^;]*)"
)
_ATTACH = re.compile(
    r"""(?is)\s*ATTACH\s+(?:DATABASE\s+)?(?:IF\s+NOT\s+EXISTS\s+)?['"]([^'"]*)['"](?:\s+AS\s+(\S+))?(.*)"""
)
_DUMPED_IN_POSTGRES = """
SELECT pg_catalog.json_agg(pg_catalog.json_build_array(pg_catalog.current_database(), nspname, relname))
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND c.oid >= 16384
"""
_DUMPED_IN_MYSQL = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE'"


def open_catalog(session: Session, action: Action, cleanup: ExitStack) -> Database:
    try:
        match session.client:
            case "psql":
                return _PostgresOfClient(session, action)
            case "mysql":
                return _MySqlOfClient(session, action)
            case "sqlite3":
                return _SqliteOfClient(session, action, cleanup)
            case "duckdb":
                return _DuckDbOfClient(session, action, cleanup)
            case "snowsql":
                return _snowflake(session, action)
            case "bq":
                return _bigquery(session, action)
    except Exception:
        raise Unfollowed from None


def hides_failures(database: Database) -> bool:
    """Whether the client's own settings tell it to go on after an error."""
    return isinstance(database, _MySqlOfClient) and database.goes_on_after_errors


def list_tables(database: Database) -> Names:
    """Those that a dump may hold."""
    if not isinstance(database, _PostgresOfClient | _MySqlOfClient | _SqliteOfClient):
        raise Unfollowed
    try:
        return database.list_tables()
    except Exception:
        raise Unfollowed from None


def _beside(program: str, name: str) -> str:
    return os.path.join(os.path.dirname(program), name)


def _in_folder(action: Action, location: str) -> str:
    return location if "://" in location else os.path.join(action.folder or "", location)


class _Psql(Link):
    def __init__(self, session: Session, action: Action) -> None:
        self.settings: list[str] = []
        """The client's statements that decide what a bare name means."""
        self._action = action
        options = [f"{name}={value}" for name, value in session.address if name.startswith("--")]
        self._words = [_beside(action.program, "psql"), "-XwqAt", "--set=ON_ERROR_STOP=1", *options]
        self._opening = "".join(f"\\connect {value}\n" for name, value in session.address if name == "\\connect")

    def status(self) -> int:
        return IDLE

    def run(self, commands: str, query: str | None = None) -> str | None:
        return self.script(";\n".join(["BEGIN READ ONLY", *self.settings, commands, query or "", "ROLLBACK;"]))

    def script(self, text: str) -> str:
        return ask(self._words, self._action.folder, self._action.environment, self._opening + text).strip()


class _PostgresOfClient(Postgres):
    def __init__(self, session: Session, action: Action) -> None:
        self._psql = _Psql(session, action)
        asked = self._psql.script(
            "".join(f"\\echo :{name}\n" for name in ("PORT", "HOST", "DBNAME", "SERVER_VERSION_NAME"))
        )
        port, host, database, version = asked.splitlines()
        super().__init__(self._psql, None if host == ":HOST" else host, port, database, version)

    def ran(self, sql: str) -> None:
        for statement in sql.split(";"):
            if _CHANGES_SEARCH_PATH.fullmatch(statement) and "\\" not in statement:
                self._psql.settings.append(statement)
                self.forget()

    def list_tables(self) -> Names:
        return [tuple(parts) for parts in self._ask(_DUMPED_IN_POSTGRES) or ()]


class _MySqlOfClient(MySql):
    def __init__(self, session: Session, action: Action) -> None:
        self._action = action
        program = os.path.basename(action.program).removesuffix("dump").removesuffix("-")
        options = [name + ("=" if value and name[1] == "-" else "") + value for name, value in session.address]
        if {"-p", "--password"} & set(options):  # it would ask
            raise Unfollowed
        self._words = [_beside(action.program, program), *options]
        # The option files have their say, and the command line has the last word.
        files = [each for each in options if each.startswith(("--defaults-", "--no-defaults", "--login-path"))]
        defaults = ask([self._words[0], *files, "--print-defaults"], action.folder, action.environment).split()
        self.goes_on_after_errors = "--force" in defaults
        given = {"host": action.environment.get("MYSQL_HOST"), "port": action.environment.get("MYSQL_TCP_PORT")}
        names = {"-h": "host", "--host": "host", "-P": "port", "--port": "port", "--database": "database"}
        for name, value in [*(word.partition("=")[::2] for word in defaults), *session.address]:
            given[names.get(name, "")] = value
        super().__init__(lambda: None, given)

    def list_tables(self) -> Names:
        return [tuple(row) for row in self._ask([_DUMPED_IN_MYSQL])[0]]

    def file_dataset(self, location: str) -> DatasetId | None:
        return super().file_dataset(_in_folder(self._action, location))

    def _ask_now(self, queries: list[str], parameters: object) -> list[list[list[str]]]:
        if isinstance(parameters, Mapping):
            queries = [query % {name: _mysql_text(value) for name, value in parameters.items()} for query in queries]
        elif isinstance(parameters, tuple):
            queries = [query % tuple(map(_mysql_text, parameters)) for query in queries]
        words = [*self._words, "--xml", "--binary-mode", "--default-character-set=utf8mb4"]
        answer = ask(words, self._action.folder, self._action.environment, ";\n".join(queries))
        documents = answer.split('<?xml version="1.0"?>')[1:]
        return [[[cell.text or "" for cell in row] for row in ElementTree.fromstring(each)] for each in documents]


def _mysql_text(value: str) -> str:
    return f"_utf8mb4 X'{value.encode().hex()}'"


class _SqliteOfClient(Sqlite):
    def __init__(self, session: Session, action: Action, cleanup: ExitStack) -> None:
        import sqlite3

        self._action = action
        self._own = cleanup.enter_context(closing(sqlite3.connect(":memory:", uri=True)))
        self._paths: dict[str, str] = {}
        self._main = self._path(dict(session.address)["file"])
        if os.path.isfile(self._main):
            self._own = cleanup.enter_context(
                closing(sqlite3.connect(_read_only(self._main), CATALOG_SECONDS, uri=True))
            )
        super().__init__(lambda: self._own, sqlite3)

    def _path(self, file: str) -> str:
        return "" if file in ("", ":memory:") else os.path.realpath(_in_folder(self._action, file))

    def ran(self, sql: str) -> None:
        attached = _ATTACH.fullmatch(sql)
        if attached and attached[2]:
            path, name = self._path(attached[1]), attached[2].strip("\"'`")
            self._paths[name.lower()] = path
            with suppress(Exception):  # a file that is gone again still has its name
                self._own.execute(f"ATTACH ? AS {quoted(name)}", [_read_only(path) if path else ":memory:"])
            self.forget()

    def _file(self, schema: str) -> str:
        return {"main": self._main, **self._paths}.get(schema.lower(), "")

    def list_tables(self) -> Names:
        return [("main", name) for (name,) in self._ask("SELECT name FROM sqlite_master WHERE type = 'table'")]


def _read_only(path: str) -> str:
    """Without `immutable`, a reader would leave a write-ahead log behind where there was none."""
    has_journal = os.path.exists(f"{path}-wal") or os.path.exists(f"{path}-journal")
    return f"file:{quote(path)}?mode=ro{'' if has_journal else '&immutable=1'}"


class _DuckDbOfClient(DuckDb):
    def __init__(self, session: Session, action: Action, cleanup: ExitStack) -> None:
        import duckdb

        self._action = action
        settings: Any = {"autoinstall_known_extensions": False, "threads": 1}
        self._own = cleanup.enter_context(closing(duckdb.connect(config=settings)))
        self._default = "memory"
        file = dict(session.address)["file"]
        if file not in ("", ":memory:"):
            self._default = os.path.basename(file).partition(".")[0]
            self._attach(file, self._default)
        instance = Instance(str(id(self)))
        super().__init__(self._own, self._new_cursor, lambda cursor, *query: cursor.execute(*query), instance)

    def _new_cursor(self, connection: Any) -> Any:
        return connection.cursor().execute(f"USE {quoted(self._default)}")

    def _attach(self, file: str, name: str) -> None:
        path = _in_folder(self._action, file).replace("'", "''")
        self._own.execute(f"ATTACH IF NOT EXISTS '{path}' AS {quoted(name)} (READ_ONLY)")

    def ran(self, sql: str) -> None:
        self._sql = sql
        attached = _ATTACH.fullmatch(sql)
        if attached and (":" in attached[1] or "TYPE" in attached[3].upper()):
            raise Unfollowed
        if attached:
            self._attach(attached[1], (attached[2] or os.path.basename(attached[1]).partition(".")[0]).strip('"'))
            self.forget()
        super().ran(sql)

    def file(self, ref: FileRef) -> tuple[str, ...] | None:
        return super().file(FileRef(_in_folder(self._action, ref.location)))

    def file_dataset(self, location: str) -> DatasetId | None:
        return super().file_dataset(_in_folder(self._action, location))


class _SnowflakeOfClient(Remote):
    def file_dataset(self, location: str) -> DatasetId | None:
        if "://" in location:
            return super().file_dataset(location)
        if recorder.current:  # only the catalog knows which bucket is behind a stage
            recorder.current.add(self.gap("used a stage through snowsql", also_reaches=["s3://", "gs://", "abfss://"]))
        return None


def _snowflake(session: Session, action: Action) -> Database:
    """Options come before the environment, and that before the configuration file."""
    given, environment = dict(session.address), action.environment
    file = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=["#"])
    file.read(_in_folder(action, given.get("config", f"{environment.get('HOME')}/.snowsql/config")))
    section = f"connections.{given['connection']}" if "connection" in given else "connections"

    def setting(name: str, variable: str) -> str:
        return given.get(name) or environment.get(variable) or file.get(section, name, fallback="").strip("\"'")

    account = ".".join(filter(None, [setting("accountname", "SNOWSQL_ACCOUNT"), setting("region", "SNOWSQL_REGION")]))
    if not account:
        raise Unfollowed
    return _SnowflakeOfClient.at(
        "snowflake", account, None, setting("dbname", "SNOWSQL_DATABASE"), setting("schemaname", "SNOWSQL_SCHEMA")
    )


def _bigquery(session: Session, action: Action) -> Database:
    given, environment = dict(session.address), action.environment
    dataset_project, _, dataset = given["dataset_id"].rpartition(":")
    project = dataset_project or given["project_id"] or environment.get("CLOUDSDK_CORE_PROJECT")
    return Remote.at("bigquery", project or _gcloud_project(environment), None, dataset, None)


def _gcloud_project(environment: Mapping[str, str]) -> str | None:
    folder = environment.get("CLOUDSDK_CONFIG") or f"{environment.get('HOME')}/.config/gcloud"
    name = environment.get("CLOUDSDK_ACTIVE_CONFIG_NAME")
    with suppress(OSError), open(f"{folder}/active_config") as active:
        name = name or active.read().strip()
    file = configparser.ConfigParser(interpolation=None, strict=False)
    file.read(f"{folder}/configurations/config_{name or 'default'}")
    return file.get("core", "project", fallback=None)
