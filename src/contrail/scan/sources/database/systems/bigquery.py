"""One project of BigQuery's, through its REST API. Nothing runs a job, so nothing is billed."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime, timedelta, timezone
from typing import Any

from google.api_core.exceptions import Forbidden, NotFound
from google.cloud import bigquery

from contrail.capture.databases.base import backticked
from contrail.capture.databases.bigquery import BigQuery, without_legacy_names
from contrail.model.facets import Json
from contrail.model.names import is_query_result
from contrail.scan.facts import Column
from contrail.scan.sources.database.server import (
    MOST_STATEMENTS,
    History,
    Name,
    NoHistoryError,
    PastStatement,
    Relation,
    Server,
    Track,
    is_among,
)
from contrail.scan.sources.database.target import Target

_THREADS = 8
_KEPT = timedelta(days=180)
_AIRFLOW_LABEL = "airflow-dag"
_AIRFLOW_JOB_ID = "airflow_"


@contextmanager
def opened(target: Target) -> Iterator[Server]:
    """The URL is as for SQLAlchemy: `bigquery://PROJECT` or `bigquery://PROJECT/DATASET`."""
    url = target.url
    if target.hook:
        client = target.hook.get_client()
    elif "credentials_path" in url.query:
        from_key_file: Any = bigquery.Client.from_service_account_json
        client = from_key_file(url.query["credentials_path"], project=url.host)
    else:
        client = bigquery.Client(url.host)
    with closing(client):
        yield Project(client, None if target.hook else url.database)


class Project(Server):
    def __init__(self, client: Any, dataset: str | None) -> None:
        super().__init__()
        self._client = client
        self._dataset = dataset
        self._catalog = BigQuery(client.project, None, lambda _: None)
        self.naming = self._catalog
        self.scope = f"{client.project}.{dataset}" if dataset else client.project

    def relations(self, schemas: Collection[str], track: Track) -> list[Relation]:
        datasets = [self._dataset] if self._dataset else [each.dataset_id for each in self._client.list_datasets()]
        names: list[Name] = []
        for dataset in datasets:
            if is_among(dataset, schemas):
                listed = self._client.list_tables(f"{self._client.project}.{dataset}")
                names += [(self._client.project, dataset, table.table_id) for table in listed]
        with ThreadPoolExecutor(_THREADS) as threads:
            asked = [threads.submit(self._relation, name) for name in names]
            try:
                found = [answer.result() for answer in track(asked, "Reading columns")]
            finally:
                threads.shutdown(cancel_futures=True)
        return [relation for relation in found if relation]

    def _relation(self, name: Name) -> Relation | None:
        project, dataset, table = name
        try:
            resource = self._client.get_table(bigquery.DatasetReference(project, dataset).table(table)).to_api_repr()
        except NotFound:  # it was dropped just now
            return None
        except Forbidden:
            self.unread[name] = "access is denied"
            return None
        fields = resource.get("schema", {}).get("fields", ())
        columns = [Column(field["name"], field.get("type"), field.get("description")) for field in fields]
        return Relation(self._catalog.table_of(name, resource), columns, resource.get("description"))

    def history(self, since: datetime) -> History:
        """It is never whole: a job of another project may read these tables, and the Storage Read API needs none."""
        statements: dict[PastStatement, None] = {}
        for job in self._jobs(since):
            if job.error_result:
                continue
            resource = job._properties  # `to_api_repr` leaves out the user and the statistics
            if "configuration" not in resource or not job.user_email:
                raise NoHistoryError("other users' jobs need the permission bigquery.jobs.listAll")
            statement = self._statement(job.user_email, job.job_id, resource)
            if statement:
                statements[statement] = None
            if len(statements) >= MOST_STATEMENTS:
                break
        begins = max(since, datetime.now(timezone.utc) - _KEPT)
        return History("the project's jobs", list(statements), begins, is_whole=False)

    def _jobs(self, since: datetime) -> Iterator[Any]:
        """A script's statements are jobs of their own, which are listed only with their parent."""
        for job in self._client.list_jobs(all_users=True, state_filter="done", min_creation_time=since):
            if getattr(job, "num_child_jobs", 0):
                labels = job.labels
                for child in self._client.list_jobs(all_users=True, parent_job=job):
                    child._properties.get("configuration", {}).setdefault("labels", labels)
                    yield child
            else:
                yield job

    def _statement(self, user: str, job_id: str, resource: Json) -> PastStatement | None:
        configuration = resource["configuration"]
        sql = _as_sql(configuration)
        if not sql or configuration.get("dryRun"):
            return None
        default = configuration.get("query", {}).get("defaultDataset", {})
        path = ((default.get("projectId") or self._client.project, default.get("datasetId", "")),)
        is_airflows = _AIRFLOW_LABEL in configuration.get("labels", {}) or job_id.startswith(_AIRFLOW_JOB_ID)
        read = resource.get("statistics", {}).get("query", {}).get("referencedTables", ())
        return PastStatement(user, sql, path, is_airflows, tuple(map(_name, read)))


def _as_sql(configuration: Json) -> str | None:
    """A load, a copy and an export have no text, so they get one that does the same to tables."""
    if "query" in configuration:
        sql = without_legacy_names(configuration["query"].get("query", ""))
        target = configuration["query"].get("destinationTable")
        is_plain_query = sql.lstrip("( \n\t").upper().startswith(("SELECT", "WITH"))
        if target and is_plain_query and not is_query_result(".".join(_name(target))):
            return f"CREATE OR REPLACE TABLE {_spelled(target)} AS {sql}"
        return sql
    if "load" in configuration:
        return f"INSERT INTO {_spelled(configuration['load']['destinationTable'])} VALUES (?)"
    if "copy" in configuration:
        copy = configuration["copy"]
        sources = copy.get("sourceTables") or [copy["sourceTable"]]
        return f"INSERT INTO {_spelled(copy['destinationTable'])} {_all_of(sources)}"
    source = configuration.get("extract", {}).get("sourceTable")
    return _all_of([source]) if source else None


def _all_of(tables: Sequence[Json]) -> str:
    return " UNION ALL ".join(f"SELECT * FROM {_spelled(table)}" for table in tables)


def _name(reference: Json) -> Name:
    """Without a partition's decorator."""
    return reference["projectId"], reference["datasetId"], reference["tableId"].partition("$")[0]


def _spelled(reference: Json) -> str:
    return backticked(*_name(reference))
