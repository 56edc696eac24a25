"""Oracle's protocol is not published, so this takes the place of the part of oracledb that speaks it."""

from types import SimpleNamespace

import oracledb

from contrail.capture import recorder
from tests.support.warehouses.engine import Engine

DICTIONARY = """
CREATE TABLE all_tab_columns AS SELECT 'HR' AS owner, upper(table_name) AS table_name,
    upper(column_name) AS column_name, column_index AS column_id, 'NUMBER' AS data_type FROM duckdb_columns;
CREATE TABLE all_tables AS SELECT 'HR' AS owner, upper(table_name) AS table_name, 'N' AS temporary FROM duckdb_tables;
CREATE TABLE all_views AS SELECT 'HR' AS owner, 'RECENT' AS view_name, 'SELECT id, amount * 2 doubled FROM src' AS text;
CREATE TABLE all_mviews (owner text, mview_name text);
CREATE TABLE all_triggers AS SELECT 'HR' AS table_owner, 'WATCHED' AS table_name, 'ENABLED' AS status;
CREATE TABLE all_constraints (
    owner text, table_name text, constraint_name text, r_owner text, r_constraint_name text, delete_rule text);
CREATE TABLE all_source AS SELECT 'HR' AS owner, 'FILL' AS name, 'PROCEDURE' AS type, * FROM (VALUES
    (1, 'PROCEDURE fill IS BEGIN '), (2, 'INSERT INTO dst SELECT * FROM src; END;')) AS lines (line, text);
"""


def engine():
    return Engine("oracle", "hr", DICTIONARY, {"SYS_CONTEXT": [[None, "HR"]], "begin ": []})


def connection_class(engine):
    """For `oracledb.thin_impl.ThinConnImpl`."""

    class Connection:
        autocommit = False

        def prepare_connect_args(self, dsn, pool, params, kwargs):
            self.connect_params = oracledb.ConnectParams(**kwargs)
            self.dsn = dsn or self.connect_params.get_connect_string()

        def create_cursor_impl(self, scrollable):
            return SimpleNamespace(close=lambda in_del=False: None, statement=None, rowcount=0)

        def set_current_schema(self, schema):
            pass

        @recorder.paused()
        def process_sync_operation(self, owner, name, args, kwargs):
            if name == "connect":
                owner._impl, self.session = self, engine.session()
            elif name == "close":
                owner._impl = None
            elif name in ("execute", "callproc"):
                sql = owner._impl.statement = args[0] if name == "execute" else f"begin {args[0]}(); end;"
                _, owner._impl.rows, owner._impl.rowcount = self.session.run(sql)
            elif name == "fetchall":
                return owner._impl.rows
            return None

    return Connection
