"""One record for each kind of database, bucket or broker. Capture, the store and lint all read this table.

Names follow https://openlineage.io/docs/spec/naming, and Airflow's providers where that page is silent.

The store derives a dataset's id from `scheme`, `aliases`, `kind`, `address`, the ports, `standard_host` and `case`.
A change to one of them needs a migration that calls `contrail.store.migrations.names_have_changed`.
"""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

AZURE_SUFFIX = ".dfs.core.windows.net"


class System(NamedTuple):
    scheme: str
    """As it stands in a namespace."""
    kind: Literal["database", "broker", "bucket", "file_system", "web"] = "database"
    aliases: tuple[str, ...] = ()
    """Other schemes for the same data, in a namespace and everywhere else."""
    client_names: tuple[str, ...] = ()
    """What only a driver, a file library or an Airflow connection calls it."""

    address: Literal["host", "container@host", "path", "none"] = "host"
    """What follows the scheme in a namespace. With `none`, the host of a URL is the first part of a table's name."""
    port: int | None = None
    other_ports: tuple[int, ...] = ()
    """The default ports of its other protocols, which lead to the same tables."""
    shows_port: bool = True
    """Whether a namespace spells out the default port. It does not where a host may name a service without one."""
    standard_host: Callable[[str], str] | None = None
    """Gives one spelling to a host that has several. It gets the host in lower case, without its port."""

    depth: int = 3
    """How many parts a table's full name has."""
    case: Literal["upper", "lower"] | None = None
    """The letter case that it gives to unquoted names, where a name in another case means the same table."""
    default_database: str | None = None
    default_schema: str | None = None
    database_options: tuple[str, ...] = ()
    """The options of a URL or of an Airflow connection that name the database. Beside one, the path is the schema."""

    dialect: str | None = None
    """Of `contrail.sql`. Without one, its SQL is read as generic."""
    has_transactions: bool = True
    ddl_commits: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return (self.scheme, *self.aliases, *self.client_names)

    @property
    def holds_files(self) -> bool:
        return self.kind in ("bucket", "file_system")


def redshift_cluster(host: str) -> str | None:
    """The cluster and region in one of Redshift's endpoints.

    >>> redshift_cluster("sales.c9k2.eu-west-1.redshift.amazonaws.com")
    'sales.eu-west-1'
    """
    labels = host.removesuffix(".cn").split(".")
    if labels[3:] in (["redshift", "amazonaws", "com"], ["redshift-serverless", "amazonaws", "com"]):
        return f"{labels[0]}.{labels[2]}"
    return None


def _redshift_host(host: str) -> str:
    return redshift_cluster(host) or host


def _snowflake_host(host: str) -> str:
    """An organization's account by its name, or a locator with its region and cloud.

    >>> _snowflake_host("xy12345.eu-central-1.privatelink.snowflakecomputing.com")
    'xy12345.eu-central-1.aws'
    """
    host = re.sub(r"\.snowflakecomputing\.(?:com|cn)$", "", host)
    account, *place = (label for label in host.split(".") if label != "privatelink")
    cloud = place.pop() if place and place[-1] in ("aws", "azure", "gcp") else None
    has_region = any(re.search("east|west|north|south|central", label) for label in place)
    if place and not has_region:
        # Airflow's provider spells the account `acme-aws-prod` as `acme.prod.aws`.
        return f"{account}-{cloud}-{place[0]}" if cloud and len(place) == 1 else host
    if "-" in account or "_" in account:  # such a name is unique in all regions, and takes either sign
        return account.replace("_", "-")
    # A locator alone is in us-west-2. The provider and dbt write us-west-1 for that, where Snowflake has no region.
    if place in ([], ["us-west-1"], ["us-west-2"]):
        return account
    return ".".join([account, *place, cloud or "aws"])


def _azure_host(host: str) -> str:
    """An account serves the same objects at its `blob` and its `dfs` endpoint. Airflow names the account alone."""
    container, _, endpoint = host.partition("@")
    if not endpoint:
        return host
    if "." not in endpoint:
        return host + AZURE_SUFFIX
    return f"{container}@{endpoint.replace('.blob.', '.dfs.', 1)}"


def _file_host(host: str) -> str:
    return "" if host == "localhost" else host


POSTGRES = System("postgres", aliases=("postgresql",), port=5432, default_schema="public", dialect="postgres")
REDSHIFT = System("redshift", port=5439, standard_host=_redshift_host, default_schema="public", dialect="redshift")
SNOWFLAKE = System(
    "snowflake",
    port=443,
    shows_port=False,
    standard_host=_snowflake_host,
    case="upper",
    default_schema="PUBLIC",
    dialect="snowflake",
    ddl_commits=True,
)
AZURE = System(
    "abfss",
    "bucket",
    aliases=("abfs", "wasb", "wasbs", "az", "azure", "adl"),
    address="container@host",
    standard_host=_azure_host,
)
FILE = System("file", "file_system", client_names=("local",), standard_host=_file_host)

SYSTEMS = (
    POSTGRES,
    REDSHIFT,
    System("mysql", aliases=("mariadb",), port=3306, depth=2, dialect="mysql", ddl_commits=True),
    System("mssql", aliases=("sqlserver",), port=1433, case="lower", default_schema="dbo", dialect="tsql"),
    System(
        "oracle", port=1521, case="upper", database_options=("service_name", "sid"), dialect="oracle", ddl_commits=True
    ),
    System("db2", client_names=("ibm_db_sa",), port=50000),
    System("teradata", aliases=("teradatasql",), port=1025, depth=2, dialect="teradata"),
    System("vertica", port=5433, default_schema="public"),
    System("exasol", port=8563, depth=2, dialect="exasol"),
    SNOWFLAKE,
    System("bigquery", client_names=("gcpbigquery",), address="none", dialect="bigquery", has_transactions=False),
    System("trino", port=8080, case="lower", database_options=("catalog",), dialect="trino", has_transactions=False),
    System("presto", port=8080, case="lower", database_options=("catalog",), dialect="trino", has_transactions=False),
    System(
        "awsathena",
        aliases=("athena",),
        port=443,
        shows_port=False,
        case="lower",
        default_database="AwsDataCatalog",
        database_options=("catalog_name", "catalog"),
        dialect="athena",
        has_transactions=False,
    ),
    System(
        "databricks",
        aliases=("unitycatalog",),
        port=443,
        shows_port=False,
        case="lower",
        default_schema="default",
        database_options=("catalog",),
        dialect="databricks",
        has_transactions=False,
    ),
    # Spark names a table by the metastore's port, and a SQL client by that of HiveServer2 in front of it.
    System(
        "hive",
        aliases=("hiveserver2",),
        client_names=("hive_cli", "hive_metastore"),
        port=9083,
        other_ports=(10000,),
        depth=2,
        case="lower",
        dialect="hive",
        has_transactions=False,
    ),
    System(
        "clickhouse",
        aliases=("clickhousedb",),
        port=8123,
        other_ports=(9000, 8443, 9440),
        depth=2,
        dialect="clickhouse",
        has_transactions=False,
    ),
    System("cassandra", port=9042, depth=2, has_transactions=False),
    System("mongodb", aliases=("mongo",), port=27017, depth=2, has_transactions=False),
    System("sqlite", address="path", depth=1, dialect="sqlite"),
    System("duckdb", address="path", default_schema="main", dialect="duckdb"),
    System("xcom", "broker", address="path", depth=1),
    System("kafka", "broker", port=9092, depth=1),
    System("s3", "bucket", aliases=("s3a", "s3n")),
    System("gs", "bucket", aliases=("gcs",)),
    AZURE,
    System("oss", "bucket"),
    System("r2", "bucket"),
    FILE,
    System("hdfs", "file_system", port=8020, shows_port=False),
    System("dbfs", "file_system"),
    System("ftp", "file_system", port=21, shows_port=False),
    System("sftp", "file_system", port=22, shows_port=False),
    System("ftps", "web"),
    System("http", "web", port=80, shows_port=False),
    System("https", "web", port=443, shows_port=False),
)

_BY_SCHEME = {scheme: system for system in SYSTEMS for scheme in (system.scheme, *system.aliases)}
_BY_NAME = {name: system for system in SYSTEMS for name in system.names}


def of_scheme(scheme: str) -> System:
    """The system of a namespace's scheme. One that the table lacks gets a record that assumes nothing."""
    scheme = scheme.lower()
    return _BY_SCHEME.get(scheme) or System(scheme)


def of_client(name: str) -> System:
    """The system of a URL's scheme, a SQLAlchemy dialect or the type of an Airflow connection.

    >>> of_client("mariadb+pymysql").scheme
    'mysql'
    """
    name = name.lower().partition("+")[0]
    return _BY_NAME.get(name) or System(name)
