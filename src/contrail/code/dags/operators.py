"""What Airflow's own operators for SQL and for transfers do, by their arguments."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final

from contrail.code.builtins import as_list
from contrail.code.dags import databases
from contrail.code.dags.databases import KINDS, qualified
from contrail.code.dags.operations import Copy, File, Load, Operation, Query, Request, Save, Server, Table, Unseen, gap
from contrail.code.dags.storage import object_at
from contrail.code.unknowns import is_unknown, texts
from contrail.code.walk.objects import DATA, Foreign

WITHOUT_DATA: Final = re.compile(
    r"(?:Empty|Dummy|Smooth|LatestOnly|TriggerDagRun|Email|BranchDateTime|BranchDayOfWeek|S3List|S3ListPrefixes"
    r"|S3CreateBucket|GCSCreateBucket|GCSListObjects|BigQueryCreateEmptyDataset|(?:Slack|Discord|Telegram)\w*"
    r"|HITL\w*|Approval)Operator|ExternalTaskMarker"
    r"|(?:AssetEvent|ExternalTask|Time|TimeDelta|DateTime|DayOfWeek|Wait|File|S3Key|SFTP|FTP|Http|GCSObject\w+"
    r"|BigQueryTable\w*Existence)Sensor(?:Async)?"
)
_RUNS_ITS_SQL: Final = re.compile(
    r"SQLExecuteQueryOperator|BranchSQLOperator|SqlSensor|\w*CheckOperator|RedshiftSQLOperator"
    rf"|(?:{'|'.join(KINDS)})(?:SqlApi|ExecuteQuery)?Operator"
)
_BUCKET: Final = re.compile(r"\b(?:s3|gs)://[a-z0-9.-]{3,63}(?=/|$)")
_CHECKS_A_TABLE: Final = re.compile(r"\w*(?:Column|Table|Interval)CheckOperator")


class Arguments:
    """An operator's, each rendered when it is asked for."""

    def __init__(self, given: dict[Any, Any], render: Callable[[Any, Sequence[str]], Any]) -> None:
        self.given = given
        self._render = render

    def __call__(self, *names: str, default: Any = None, files: Sequence[str] = ()) -> Any:
        """The first that is given. One that ends as in `files` names a template."""
        for name in names:
            if self.given.get(name) is not None:
                return self._render(self.given[name], files)
        return default

    def needed(self, *names: str, files: Sequence[str] = ()) -> Any:
        """Unknown where it is not among those that can be seen."""
        return self(*names, default=next(filter(is_unknown, self.given), None), files=files)

    def sql(self, *names: str) -> Any:
        return self.needed(*names, files=(".sql", ".hql"))

    def server(self, kind_name: str, conn_name: str | None = None, *, has_own_schema: bool = False) -> Server:
        """With `has_own_schema`, `schema` is that of a table, and no default of the connection."""
        wanted = ["database", "catalog", "project_id", "hook_params", *([] if has_own_schema else ["schema"])]
        names = [name for name in self.given if name in wanted or str(name).endswith("conn_id") or is_unknown(name)]
        given = {name: self(name) for name in names}
        return databases.server_with(databases.kind_of(kind_name), given, self(conn_name) if conn_name else None)


Operations = Sequence[Operation]


def operations_of(class_name: str, arguments: Arguments, url_of: Callable[[Any, Any], Any]) -> Operations | None:
    """None for an operator that is not known. `url_of` joins an HTTP connection and a path."""
    if WITHOUT_DATA.fullmatch(class_name):
        return []
    if class_name in ("HttpOperator", "SimpleHttpOperator", "HttpToS3Operator"):
        return _http(class_name, arguments, url_of)
    if class_name in _TRANSFERS:
        return _TRANSFERS[class_name](arguments)
    is_generic = databases.kind_of(class_name) is None
    server = arguments.server(class_name, has_own_schema=is_generic and "schema" in arguments.given)
    if _CHECKS_A_TABLE.fullmatch(class_name):
        return [Load(Table(server, arguments.needed("table")))]
    if _RUNS_ITS_SQL.fullmatch(class_name) and not arguments("destination_dataset_table"):
        return [Query(server, arguments.sql("sql"))]
    exported = re.fullmatch(r"(\w+)ToGCSOperator", class_name)
    if exported and not is_generic:
        target = object_at("gs", arguments.needed("bucket"), str(arguments.needed("filename")).replace("{}", "*"))
        return [Query(server, arguments.sql("sql"), into=target)]
    return None


def systems_named_by(class_name: str, arguments: Arguments) -> Iterator[str]:
    """Where an operator that is not known is likely to work, as entries of a gap's scope."""
    hints = {name: kind.client for name, kind in KINDS.items()} | {"S3": "s3", "GCS": "gs", "Athena": "awsathena"}
    yield from (f"{scheme}://" for hint, scheme in hints.items() if hint in class_name)
    for text in texts(list(arguments.given.values())):
        yield from _BUCKET.findall(text)


def _http(class_name: str, arguments: Arguments, url_of: Callable[[Any, Any], Any]) -> Operations:
    is_transfer = class_name == "HttpToS3Operator"
    url = url_of(arguments.needed("http_conn_id") or "http_default", arguments("endpoint"))
    request = Request(arguments("method", default="GET" if is_transfer else "POST"), url, "data" in arguments.given)
    return [request, Save(_s3(arguments, "s3_bucket", "s3_key"))] if is_transfer else [request]


def _s3(arguments: Arguments, bucket: str, key: str) -> File:
    return object_at("s3", arguments.needed(bucket), arguments.needed(key))


def _gcs(arguments: Arguments, bucket: str, *keys: str) -> list[File]:
    return [object_at("gs", arguments.needed(bucket), key) for key in as_list(arguments.needed(*keys))]


def _table(arguments: Arguments, kind_name: str, conn_name: str | None = None) -> Table:
    server = arguments.server(kind_name, conn_name, has_own_schema=True)
    return Table(server, qualified(arguments("schema"), arguments.needed("table", "table_name", "mysql_table")))


def _bigquery_table(arguments: Arguments, name: Any) -> Table:
    """A partition follows the `$`."""
    return Table(arguments.server("BigQuery"), str(name).replace(":", ".").partition("$")[0], is_exact=True)


def _sql_to_s3(arguments: Arguments) -> Operations:
    given = {"hook_params": arguments("sql_hook_params")}
    server = databases.server_with(None, given, arguments.needed("sql_conn_id"))
    if arguments("groupby_kwargs", "max_rows_per_file"):
        target = object_at("s3", arguments.needed("s3_bucket"), Foreign(DATA))
    else:
        target = _s3(arguments, "s3_bucket", "s3_key")
    return [Query(server, arguments.sql("query"), into=target)]


def _generic_transfer(arguments: Arguments) -> Operations:
    source, target = (
        databases.server_with(
            None, {"hook_params": arguments(f"{end}_hook_params")}, arguments.needed(f"{end}_conn_id")
        )
        for end in ("source", "destination")
    )
    before = [Query(target, arguments.sql("preoperator"))] if arguments("preoperator") else []
    return [*before, Query(source, arguments.sql("sql")), Save(Table(target, arguments.needed("destination_table")))]


def _into_snowflake(arguments: Arguments) -> Operations:
    stage = gap("loads from a stage, whose files only Snowflake can name", "statement", "snowflake", _BUCKETS)
    return [stage, Save(_table(arguments, "Snowflake"))]


def _redshift_to_s3(arguments: Arguments) -> Operations:
    table = _table(arguments, "Redshift")
    key = arguments.needed("s3_key")
    if arguments("table") and arguments("table_as_file_name", default=True):
        key = f"{key}/{arguments('table')}_"
    source = Query(table.server, arguments.sql("select_query")) if arguments("select_query") else Load(table)
    return [source, Save(object_at("s3", arguments.needed("s3_bucket"), key))]


def _bigquery_job(arguments: Arguments) -> Operations:
    server = arguments.server("BigQuery")
    configuration = arguments.needed("configuration", files=(".sql",))
    job = configuration.get("query") if isinstance(configuration, dict) else None
    if not isinstance(job, dict) or any(map(is_unknown, job)) or "tableDefinitions" in job:
        return [Unseen(gap("starts a job that is not a plain query", "elsewhere", "bigquery", ["gs://"]), [server])]
    defaults = job.get("defaultDataset")
    if isinstance(defaults, dict):
        server = server._replace(database=defaults.get("projectId", server.database), schema=defaults.get("datasetId"))
    table, sql = job.get("destinationTable"), job.get("query")
    if isinstance(table, dict):
        table = ".".join(str(table[key]) for key in ("projectId", "datasetId", "tableId") if table.get(key))
    if table:
        sql = f"CREATE OR REPLACE TABLE `{str(table).partition('$')[0]}` AS {sql}"
    return [Query(server, sql)]


def _gcs_to_bigquery(arguments: Arguments) -> Operations:
    target = _bigquery_table(arguments, arguments.needed("destination_project_dataset_table"))
    return [Copy(source, target) for source in _gcs(arguments, "bucket", "source_objects")]


def _bigquery_to_gcs(arguments: Arguments) -> Operations:
    source = _bigquery_table(arguments, arguments.needed("source_project_dataset_table"))
    return [Copy(source, File(uri)) for uri in as_list(arguments.needed("destination_cloud_storage_uris"))]


def _bigquery_to_bigquery(arguments: Arguments) -> Operations:
    target = _bigquery_table(arguments, arguments.needed("destination_project_dataset_table"))
    sources = as_list(arguments.needed("source_project_dataset_tables"))
    return [Copy(_bigquery_table(arguments, source), target) for source in sources]


def _local_to_gcs(arguments: Arguments) -> Operations:
    (target,) = _gcs(arguments, "bucket", "dst")[:1]
    return [Copy(File(path), target) for path in as_list(arguments.needed("src"))]


_BUCKETS: Final = ("s3://", "gs://", "abfss://")
_TRANSFERS: Final[dict[str, Callable[[Arguments], Operations]]] = {
    "BigQueryInsertJobOperator": _bigquery_job,
    "BigQueryToBigQueryOperator": _bigquery_to_bigquery,
    "BigQueryToGCSOperator": _bigquery_to_gcs,
    "CopyFromExternalStageToSnowflakeOperator": _into_snowflake,
    "FileTransferOperator": lambda given: [Copy(File(given.needed("src")), File(given.needed("dst")))],
    "GCSToBigQueryOperator": _gcs_to_bigquery,
    "GCSToLocalFilesystemOperator": lambda given: [
        Copy(source, File(given.needed("filename"))) for source in _gcs(given, "bucket", "object_name")
    ],
    "GenericTransfer": _generic_transfer,
    "LocalFilesystemToGCSOperator": _local_to_gcs,
    "LocalFilesystemToS3Operator": lambda given: [
        Copy(File(given.needed("filename")), _s3(given, "dest_bucket", "dest_key"))
    ],
    "RedshiftToS3Operator": _redshift_to_s3,
    "S3CopyObjectOperator": lambda given: [
        Copy(_s3(given, "source_bucket_name", "source_bucket_key"), _s3(given, "dest_bucket_name", "dest_bucket_key"))
    ],
    "S3CreateObjectOperator": lambda given: [Save(_s3(given, "s3_bucket", "s3_key"))],
    "S3ToMySqlOperator": lambda given: [Copy(_s3(given, "s3_bucket", "s3_source_key"), _table(given, "MySql"))],
    "S3ToRedshiftOperator": lambda given: [Copy(_s3(given, "s3_bucket", "s3_key"), _table(given, "Redshift"))],
    "S3ToSqlOperator": lambda given: [Copy(_s3(given, "s3_bucket", "s3_key"), _table(given, "", "sql_conn_id"))],
    "SQLInsertRowsOperator": lambda given: [
        *(Query(given.server(""), given.sql(name)) for name in ("preoperator", "postoperator") if given(name)),
        Save(_table(given, "")),
    ],
    "SqlToS3Operator": _sql_to_s3,
}
