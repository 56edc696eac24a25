"""A database whose driver has no probe, named as OpenLineage names its kind."""

from typing import NamedTuple

from contrail.capture.databases.base import Database, network_namespace


class Kind(NamedTuple):
    dialect: str
    scheme: str
    port: int | None = None
    levels: int = 2
    """How many parts come before a table's own name."""
    schema: str | None = None
    has_transactions: bool = True


_POSTGRES = Kind("postgres", "postgres", 5432, schema="public")
_MYSQL = Kind("mysql", "mysql", 3306, levels=1)
_ATHENA = Kind("athena", "awsathena", has_transactions=False)
KINDS = {
    "postgres": _POSTGRES,
    "postgresql": _POSTGRES,
    "redshift": Kind("redshift", "redshift", 5439, schema="public"),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "mssql": Kind("tsql", "mssql", 1433, schema="dbo"),
    "oracle": Kind("oracle", "oracle", 1521),
    "snowflake": Kind("snowflake", "snowflake", schema="PUBLIC"),
    "bigquery": Kind("bigquery", "bigquery", has_transactions=False),
    "gcpbigquery": Kind("bigquery", "bigquery", has_transactions=False),
    "trino": Kind("trino", "trino", 8080, has_transactions=False),
    "presto": Kind("trino", "presto", 8080, has_transactions=False),
    "athena": _ATHENA,
    "awsathena": _ATHENA,
    "databricks": Kind("databricks", "databricks", schema="default", has_transactions=False),
    "hive": Kind("hive", "hive", 10000, levels=1, has_transactions=False),
    "clickhouse": Kind("clickhouse", "clickhouse", 8123, levels=1, has_transactions=False),
    "sqlite": Kind("sqlite", "sqlite", levels=0),
    "duckdb": Kind("duckdb", "duckdb", schema="main"),
}


class Remote(Database):
    seen_at_driver = False

    def __init__(self, kind_name: str, namespace: str, database: str | None, schema: str | None) -> None:
        kind = KINDS.get(kind_name) or Kind(kind_name, kind_name)
        defaults = [database, schema or kind.schema] if kind.levels == 2 else [database or schema][: kind.levels]
        if kind.dialect in ("snowflake", "oracle"):
            defaults = [part and part.upper() for part in defaults]
        super().__init__(namespace, kind.dialect, defaults)
        self.has_transactions = kind.has_transactions
        self.ddl_commits = kind.dialect in ("mysql", "oracle", "snowflake")

    @classmethod
    def at(cls, kind_name: str, host: str | None, port: int | None, path: str | None, schema: str | None) -> "Remote":
        """From the parts of a URL, whose path is `database` or `database/schema`."""
        kind = KINDS.get(kind_name) or Kind(kind_name, kind_name)
        database, _, schema_in_path = (path or "").partition("/")
        if kind.scheme == "bigquery":
            return cls(kind_name, "bigquery", host, database or schema)
        if kind.scheme == "sqlite":
            return cls(kind_name, f"sqlite://{path}", None, None)
        port = None if kind.scheme in ("snowflake", "awsathena", "databricks") else port or kind.port
        return cls(kind_name, network_namespace(kind.scheme, host, port), database, schema_in_path or schema)
