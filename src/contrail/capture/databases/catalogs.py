"""How to read the catalog of each system that `sql_catalog.py` asks. A further system is a row of `CATALOGS`."""

from collections.abc import Sequence

from contrail.capture.databases.base import backticked, quoted
from contrail.capture.databases.sql_catalog import Catalog, any_of, text
from contrail.capture.databases.warehouse import Name

_SEARCH_PATH = "SELECT current_database()::text, array_to_string(current_schemas(false), ',')"
_POSTGRES_KINDS = """
    WHEN c.relkind = 'm' THEN 'MATERIALIZED VIEW'
    WHEN c.relkind = 'f' THEN 'FOREIGN'
    WHEN c.relhasrules OR EXISTS (SELECT 1 FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal) THEN 'TRIGGERED'
    WHEN EXISTS (SELECT 1 FROM pg_constraint WHERE confrelid = c.oid
                 AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))) THEN 'CASCADING'"""


def _redshift_tables(names: Sequence[Name], further_kinds: str = "") -> str:
    """These tables are on the leader node. A view with no schema binding has no columns there."""
    return f"""
    SELECT n.nspname::text, c.relname::text, CASE WHEN c.relkind = 'v' THEN 'VIEW' {further_kinds} ELSE 'TABLE' END,
           a.attname::text, format_type(a.atttypid, a.atttypmod),
           CASE WHEN c.relkind IN ('v', 'm') AND coalesce(a.attnum, 1) = 1 THEN pg_get_viewdef(c.oid, true) END
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    WHERE current_database() = {text(names[0][0])} AND {any_of(names, "n.nspname", "c.relname")} ORDER BY a.attnum"""


def _spectrum_tables(names: Sequence[Name]) -> str:
    return f"""
    SELECT schemaname, tablename, 'TABLE', columnname, external_type, NULL FROM svv_external_columns
    WHERE redshift_database_name = {text(names[0][0])} AND {any_of(names, "schemaname", "tablename")}
    ORDER BY columnnum"""


def _postgres_routine(name: Name) -> str:
    """Redshift has no function that gives a whole definition. Of several overloads, none is given."""
    return f"""
    SELECT CASE WHEN (SELECT count(*) FROM pg_catalog.pg_proc WHERE proname = p.proname AND pronamespace = n.oid) = 1
           THEN 'CREATE PROCEDURE ' || quote_ident(n.nspname) || '.' || quote_ident(p.proname) || '() LANGUAGE '
           || l.lanname || ' AS $contrail$' || p.prosrc || '$contrail$;' END
    FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
    JOIN pg_catalog.pg_language l ON l.oid = p.prolang WHERE {any_of([name], "n.nspname", "p.proname")}"""


def _information_schema(schema: str, names: Sequence[Name], column_type: str) -> str:
    wanted = any_of(names, "table_schema", "table_name")
    return f"""
    SELECT table_schema, table_name, 'TABLE', column_name, {column_type}, NULL, ordinal_position
    FROM {schema}.columns WHERE {wanted}
    UNION ALL SELECT table_schema, table_name, 'VIEW', NULL, NULL, view_definition, 0
    FROM {schema}.views WHERE {wanted}"""


def _trino_tables(names: Sequence[Name]) -> str:
    schema = f"{quoted(names[0][0])}.information_schema"
    return f"""{_information_schema(schema, names, "data_type")}
    UNION ALL SELECT schema_name, name, 'MATERIALIZED VIEW', NULL, NULL, definition, 0
    FROM system.metadata.materialized_views
    WHERE catalog_name = {text(names[0][0])} AND {any_of(names, "schema_name", "name")} ORDER BY 7"""


def _databricks_tables(names: Sequence[Name]) -> str:
    schema = f"{backticked(names[0][0])}.information_schema"
    return f"""{_information_schema(schema, names, "full_data_type")}
    UNION ALL SELECT table_schema, table_name, replace(table_type, '_', ' '), NULL, NULL, NULL, 0
    FROM {schema}.tables WHERE {any_of(names, "table_schema", "table_name")} ORDER BY 7"""


def _bracketed(name: str) -> str:
    return "[" + name.replace("]", "]]") + "]"


def _sql_server_tables(names: Sequence[Name]) -> str:
    """NOLOCK keeps it from waiting for the task's own transaction. A SET would stay on a pooled connection."""
    sys = f"{_bracketed(names[0][0])}.sys"
    objects = f"{sys}.objects o WITH (NOLOCK) JOIN {sys}.schemas s WITH (NOLOCK) ON s.schema_id = o.schema_id"
    wanted = any_of(names, "LOWER(s.name)", "LOWER(o.name)")
    return f"""
    SELECT LOWER(s.name), LOWER(o.name),
           CASE WHEN o.type = 'V' THEN 'VIEW' WHEN o.type IN ('SN', 'ET') THEN 'FOREIGN' ELSE 'TABLE' END,
           c.name, t.name, CASE WHEN c.column_id = 1 AND o.type = 'V' THEN m.definition ELSE g.definition END,
           c.column_id
    FROM {objects}
    LEFT JOIN {sys}.columns c WITH (NOLOCK) ON c.object_id = o.object_id
    LEFT JOIN {sys}.types t WITH (NOLOCK) ON t.user_type_id = c.user_type_id
    LEFT JOIN {sys}.computed_columns g WITH (NOLOCK) ON g.object_id = c.object_id AND g.column_id = c.column_id
    LEFT JOIN {sys}.sql_modules m WITH (NOLOCK) ON m.object_id = o.object_id
    WHERE o.type IN ('U', 'V', 'SN', 'ET') AND {wanted}
    UNION ALL SELECT LOWER(s.name), LOWER(o.name), 'TRIGGERED', NULL, NULL, NULL, 0
    FROM {objects} JOIN {sys}.triggers r WITH (NOLOCK) ON r.parent_id = o.object_id
    WHERE r.is_disabled = 0 AND {wanted}
    UNION ALL SELECT LOWER(s.name), LOWER(o.name), 'CASCADING', NULL, NULL, NULL, 0
    FROM {objects} JOIN {sys}.foreign_keys k WITH (NOLOCK) ON k.referenced_object_id = o.object_id
    WHERE k.delete_referential_action + k.update_referential_action > 0 AND {wanted}
    ORDER BY 7"""


def _sql_server_routine(name: Name) -> str:
    sys = f"{_bracketed(name[0])}.sys"
    return f"""
    SELECT m.definition FROM {sys}.objects o WITH (NOLOCK)
    JOIN {sys}.schemas s WITH (NOLOCK) ON s.schema_id = o.schema_id
    LEFT JOIN {sys}.sql_modules m WITH (NOLOCK) ON m.object_id = o.object_id
    WHERE o.type NOT IN ('U', 'V') AND {any_of([name], "LOWER(s.name)", "LOWER(o.name)")}"""


def _oracle_tables(names: Sequence[Name]) -> str:
    """A view's text is a LONG, which no UNION or CASE may hold."""
    return f"""
    SELECT c.owner, c.table_name,
           CASE WHEN EXISTS (SELECT 1 FROM all_mviews m WHERE m.owner = c.owner AND m.mview_name = c.table_name)
                THEN 'MATERIALIZED VIEW'
                WHEN v.view_name IS NOT NULL THEN 'VIEW'
                WHEN t.temporary = 'Y' THEN 'TEMPORARY'
                WHEN EXISTS (SELECT 1 FROM all_triggers r WHERE r.table_owner = c.owner
                             AND r.table_name = c.table_name AND r.status = 'ENABLED') THEN 'TRIGGERED'
                WHEN EXISTS (SELECT 1 FROM all_constraints p JOIN all_constraints k
                             ON k.r_owner = p.owner AND k.r_constraint_name = p.constraint_name
                             WHERE p.owner = c.owner AND p.table_name = c.table_name AND k.delete_rule <> 'NO ACTION')
                THEN 'CASCADING' ELSE 'TABLE' END,
           c.column_name, c.data_type, v.text
    FROM all_tab_columns c
    LEFT JOIN all_tables t ON t.owner = c.owner AND t.table_name = c.table_name
    LEFT JOIN all_views v ON v.owner = c.owner AND v.view_name = c.table_name AND c.column_id = 1
    WHERE {any_of(names, "c.owner", "c.table_name")} ORDER BY c.column_id"""


def _oracle_routine(name: Name) -> str:
    return f"""
    SELECT CASE WHEN line = 1 THEN 'CREATE ' || text ELSE text END FROM all_source
    WHERE type IN ('PROCEDURE', 'FUNCTION') AND {any_of([name], "owner", "name")} ORDER BY line"""


def _clickhouse_tables(names: Sequence[Name]) -> str:
    """An insert also runs the materialized views that depend on the table."""
    return f"""
    SELECT * FROM (
        SELECT database, table, 'TABLE' AS kind, name AS column_name, type AS column_type,
               if(default_kind IN ('MATERIALIZED', 'ALIAS'), default_expression, '') AS definition, position
        FROM system.columns WHERE {any_of(names, "database", "table")}
        UNION ALL SELECT database, name,
               multiIf(engine = 'View', 'VIEW', engine = 'MaterializedView', 'MATERIALIZED VIEW',
                       NOT match(engine, 'MergeTree$|Log$|^(Memory|Null|Set|Join)$'), 'FOREIGN',
                       notEmpty(dependencies_table), 'TRIGGERED', 'TABLE'), '', '', as_select, toUInt64(0)
        FROM system.tables WHERE {any_of(names, "database", "name")}
    ) ORDER BY position"""


CATALOGS = {
    "redshift": Catalog(_redshift_tables, _SEARCH_PATH, _postgres_routine, other_tables=_spectrum_tables),
    "postgres": Catalog(lambda names: _redshift_tables(names, _POSTGRES_KINDS), _SEARCH_PATH, _postgres_routine),
    "trino": Catalog(_trino_tables),
    "databricks": Catalog(_databricks_tables, "SELECT current_catalog(), current_schema()"),
    "mssql": Catalog(_sql_server_tables, "SELECT LOWER(DB_NAME()), LOWER(SCHEMA_NAME()) + ',dbo'", _sql_server_routine),
    "oracle": Catalog(
        _oracle_tables, "SELECT NULL, SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') FROM dual", _oracle_routine
    ),
    "clickhouse": Catalog(_clickhouse_tables, "SELECT currentDatabase()"),
}
"""By scheme. PostgreSQL's is for ODBC, since its own drivers let `postgres.py` ask more."""
