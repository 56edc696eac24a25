"""PostgreSQL: its catalog, and `pg_stat_statements`.

Each question has a read-only transaction of its own. So no lock is held for long, and no setting stays behind on a
pooler's connection.
"""

import importlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from typing import Any

from contrail.capture.databases.base import Database, network_namespace, quoted
from contrail.capture.databases.postgres import LABEL
from contrail.capture.databases.servers import is_redshift
from contrail.model import systems
from contrail.scan.sources.database.server import (
    History,
    Name,
    NoHistoryError,
    PastStatement,
    Relation,
    Rows,
    Server,
    Track,
    is_among,
    relations_from,
    rows_of,
)
from contrail.scan.sources.database.systems.redshift import Redshift
from contrail.scan.sources.database.target import CONNECT_SECONDS, Target
from contrail.store.database.engines import postgres_driver

_AT_ONCE = 200
"""Giving a view's text locks its tables, and a server has room for only some thousand locks."""
_LOCK_NOT_AVAILABLE = "55P03"
# With this search path, the text of a view names each table in full.
_SETTINGS = "SET TRANSACTION READ ONLY; SET LOCAL search_path = pg_catalog; SET LOCAL lock_timeout = '2s'"
_NOT_OF_AN_EXTENSION = (
    "NOT EXISTS (SELECT FROM pg_depend WHERE classid = {0}.tableoid AND objid = {0}.oid AND deptype = 'e')"
)
_RELATIONS = f"""
pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname !~ '^(pg_|information_schema$)'
AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {_NOT_OF_AN_EXTENSION.format("c")}"""
_COMMENT = "LEFT JOIN pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid ="
_TABLES = f"""
SELECT c.oid, n.nspname, c.relname, CASE c.relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' END,
       d.description
FROM {_RELATIONS} {_COMMENT} 0"""
_COLUMNS = f"""
SELECT c.oid, a.attname, format_type(a.atttypid, a.atttypmod), d.description, a.attgenerated <> ''
FROM {_RELATIONS} JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped {_COMMENT} a.attnum
ORDER BY c.oid, a.attnum"""
_TEXTS = """
SELECT oid, NULL, pg_get_viewdef(oid) FROM pg_class WHERE oid IN ({0}) AND relkind IN ('v', 'm')
UNION ALL SELECT adrelid, attname::text, pg_get_expr(adbin, adrelid)
FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
WHERE adrelid IN ({0}) AND attgenerated <> ''"""
_PARENTS = "SELECT inhrelid, inhparent FROM pg_inherits ORDER BY inhseqno"
_ROUTINES = f"""
SELECT n.nspname, p.proname, pg_get_functiondef(p.oid)
FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
WHERE n.nspname NOT IN ('pg_catalog', 'information_schema') AND l.lanname NOT IN ('c', 'internal')
AND {_NOT_OF_AN_EXTENSION.format("p")}"""

_EXTENSION = """
SELECT n.nspname, pg_has_role('pg_read_all_stats', 'USAGE'), current_setting('pg_stat_statements.track', true),
       current_setting('pg_stat_statements.track_utility', true) AS utility,
       EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'pg_stat_statements_info')
FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = 'pg_stat_statements'"""
_STATEMENTS = """
SELECT DISTINCT r.rolname, s.query FROM {}.pg_stat_statements s JOIN pg_roles r ON r.oid = s.userid
WHERE s.dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND s.calls > 0"""
_SEARCH_PATHS = """
SELECT r.rolname, substr(setting, length('search_path=') + 1)
FROM pg_db_role_setting LEFT JOIN pg_roles r ON r.oid = setrole, unnest(setconfig) setting
WHERE setting LIKE 'search_path=%'
AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
ORDER BY setdatabase"""
_SIDE_EFFECTS = """
SELECT tgrelid, prosrc FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE NOT tgisinternal
UNION ALL SELECT conrelid, quote_ident(relname) FROM pg_constraint JOIN pg_class c ON c.oid = confrelid
UNION ALL SELECT confrelid, quote_ident(relname) FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
          WHERE confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')
UNION ALL SELECT coalesce(polrelid, ev_class), quote_ident(relname)
          FROM pg_depend d JOIN pg_class c ON c.oid = refobjid AND refclassid = c.tableoid
          LEFT JOIN pg_policy p ON p.oid = objid AND classid = p.tableoid
          LEFT JOIN pg_rewrite r ON r.oid = objid AND classid = r.tableoid AND ev_type <> '1'
          WHERE coalesce(polrelid, ev_class) <> c.oid"""
_USUAL_PATH = '"$user", public'
_SCHEMA = re.compile(r'"((?:[^"]|"")*)"|([^\s,"]+)')


@contextmanager
def opened(target: Target) -> Iterator[Server]:
    with closing(target.hook.get_conn() if target.hook else _connect(target)) as connection:
        url = target.url
        info = getattr(connection, "info", None)
        if info is None:  # Redshift's own driver
            yield Redshift(connection, network_namespace("redshift", url.host, url.port), url.username)
        elif target.system is systems.REDSHIFT or is_redshift(info):
            yield Redshift(connection, network_namespace("redshift", info.host, info.port), info.user)
        else:
            yield Postgres(connection)


def _connect(target: Target) -> Any:
    url = target.url
    options: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, "application_name": "contrail"}
    options |= {"client_encoding": "utf8", "port": url.port}
    if target.system is systems.REDSHIFT:
        options["port"] = url.port or systems.REDSHIFT.port
    options |= url.translate_connect_args(username="user", database="dbname") | dict(url.query)
    return importlib.import_module(postgres_driver("this scan")).connect(**options)


class Postgres(Server):
    views_search_their_schema = False
    hides_tables = False

    def __init__(self, connection: Any) -> None:
        super().__init__()
        info = connection.info
        self.naming = Database(network_namespace("postgres", info.host, info.port), "postgres", (info.dbname, "public"))
        self.scope = info.dbname
        self.login = info.user
        self._connection = connection
        connection.autocommit = False
        self._names: dict[int, Name] = {}

    def relations(self, schemas: Collection[str], track: Track) -> list[Relation]:
        tables = self._ask(_TABLES)
        names = self._names = {oid: (self.scope, schema, name) for oid, schema, name, *_ in tables}
        columns = [row for row in self._ask(_COLUMNS) if row[0] in names]

        defined = {row[0] for row in tables if row[3]} | {row[0] for row in columns if row[4]}
        wanted = sorted(oid for oid in defined if is_among(names[oid][1], schemas))
        batches = [wanted[start : start + _AT_ONCE] for start in range(0, len(wanted), _AT_ONCE)]
        texts: dict[tuple[int, str | None], str] = {}
        for batch in track(batches, "Reading definitions"):
            texts |= {(oid, column): text for oid, column, text in self._texts(batch)}

        relations = relations_from(
            [(*names[oid], kind, comment, texts.get((oid, None))) for oid, _, _, kind, comment in tables],
            [
                (*names[oid], column, kind, comment, texts.get((oid, column)))
                for oid, column, kind, comment, _ in columns
            ],
        )
        return self._with_parents(relations)

    def _texts(self, oids: Sequence[int]) -> Rows:
        try:
            return self._ask(_TEXTS.format(", ".join(map(str, oids))))
        except Exception as error:
            if _LOCK_NOT_AVAILABLE not in (getattr(error, "sqlstate", None), getattr(error, "pgcode", None)):
                raise
        if len(oids) == 1:
            self.unread[self._names[oids[0]]] = "it is locked"
            return []
        half = len(oids) // 2
        return [*self._texts(oids[:half]), *self._texts(oids[half:])]

    def _with_parents(self, relations: list[Relation]) -> list[Relation]:
        parents: dict[Name, tuple[Name, ...]] = defaultdict(tuple)
        for child, parent in self._ask(_PARENTS):
            if child in self._names and parent in self._names:
                parents[self._names[child]] += (self._names[parent],)
        for position, relation in enumerate(relations):
            if relation.table.parts in parents:
                table = relation.table._replace(parents=parents[relation.table.parts])
                relations[position] = relation._replace(table=table)
        return relations

    def routines(self) -> Iterable[tuple[Name, str | None]]:
        return [((schema, name), source) for schema, name, source in self._ask(_ROUTINES)]

    def history(self, since: datetime) -> History:
        """It keeps no times, so all of it counts."""
        found = self._ask(_EXTENSION)
        if not found:
            raise NoHistoryError("this database does not have the extension pg_stat_statements")
        schema, may_read_all, tracked, tracks_copy, has_info = found[0]
        if not may_read_all:
            raise NoHistoryError("other users' statements need the role pg_read_all_stats")
        if tracked == "none":
            raise NoHistoryError("pg_stat_statements.track is `none`")

        rows = self._ask(_STATEMENTS.format(quoted(schema)))
        paths: dict[str | None, str] = dict(map(tuple, self._ask(_SEARCH_PATHS)))
        usual_path = paths.get(None, _USUAL_PATH)
        statements = [
            PastStatement(user, sql, self._path(user, paths.get(user, usual_path))) for user, sql in rows if sql
        ]
        history = History("pg_stat_statements", statements, None, knows_search_paths=False)
        history.lists_nested = tracked == "all"
        if has_info:
            info = f"SELECT stats_reset, dealloc FROM {quoted(schema)}.pg_stat_statements_info"
            history.since, times_full = self._ask(info)[0]
            history.is_whole = not times_full and tracks_copy == "on" and len(statements) == len(rows)
        for oid, text in self._ask(_SIDE_EFFECTS):
            if oid in self._names:
                history.side_effects.setdefault(self._names[oid], []).append(text)
        return history

    def _path(self, user: str, setting: str) -> tuple[Name, ...]:
        schemas = (inner.replace('""', '"') or bare.lower() for inner, bare in _SCHEMA.findall(setting))
        return tuple((self.scope, user if schema == "$user" else schema) for schema in schemas)

    def _ask(self, query: str) -> Rows:
        try:
            with closing(self._connection.cursor()) as cursor:
                cursor.execute(_SETTINGS + LABEL)
            return rows_of(self._connection, query + LABEL)
        finally:
            self._connection.rollback()
