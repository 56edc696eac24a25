"""What BigQuery's jobs and calls did. Each is told to a watch as the SQL statement that does the same."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import contrail.sql
from contrail.capture import recorder
from contrail.capture.databases import fills
from contrail.capture.databases.base import backticked
from contrail.capture.databases.bigquery import BigQuery, GetTable, scope_of, without_legacy_names
from contrail.capture.databases.warehouse import Name
from contrail.capture.databases.watch import Watch
from contrail.capture.recording import Recording
from contrail.model.facets import Json
from contrail.model.gaps import Gap

UNSEEN_END = "started a BigQuery job whose end the task did not see"

_END_OF_STATEMENT = re.compile(
    r"""'''.*?'''|\"\"\".*?\"\"\"|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|(?:--|#)[^\n]*|/\*.*?\*/|(;)|(\w)""",
    re.DOTALL,
)


@dataclass(slots=True)
class Job:
    project: str
    configuration: Json
    """As the task sent it. BigQuery's copy also names the anonymous table that holds a query's result."""
    frame_columns: Sequence[str] = ()
    given: fills.Given | None = None
    """Both are of the frame that it loads."""


def gap(reason: str, *also_reaches: str) -> Gap:
    return Gap(reason, "elsewhere", "bigquery", ("bigquery", *also_reaches))


def name_of(reference: Json) -> Name:
    """Without a partition's `$20260512`."""
    return reference["projectId"], reference["datasetId"], reference["tableId"].partition("$")[0]


class Jobs:
    """Those of one recording. Call its methods under a guard."""

    def __init__(self, recording: Recording) -> None:
        self._running: dict[str, Job] = {}
        self._sessions: dict[str, Watch] = {}
        self.ids: set[str] = set()
        recording.before_end.append(self._report_running)

    def started(self, job_id: str, job: Job) -> None:
        if job_id not in self.ids and not job.configuration.get("dryRun"):
            self._running[job_id] = job
        self.ids.add(job_id)

    def took_the_place_of(self, request_id: str, job_id: str) -> None:
        """A request that was sent again has been answered, so its first try is no job of its own."""
        if request_id != job_id:
            self._running.pop(request_id, None)

    def heard_of(self, job_id: str, resource: Json, get_table: GetTable) -> None:
        status = resource.get("status", {})
        job = self._running.pop(job_id, None) if status.get("state") == "DONE" else None
        if job is None:
            return
        statistics = resource.get("statistics", {})
        has_failed = "errorResult" in status
        if "query" in job.configuration:
            self._ran_query(job, statistics, has_failed, get_table)
        elif not has_failed:
            _ran_transfer(job, statistics, Tables(get_table))

    def _report_running(self, recording: Recording) -> None:
        if self._running:
            recording.add(gap(UNSEEN_END, "gs://"))

    def _ran_query(self, job: Job, statistics: Json, has_failed: bool, get_table: GetTable) -> None:
        query = job.configuration["query"]
        default = query.get("defaultDataset", {})
        watch = Watch(BigQuery(default.get("projectId") or job.project, default.get("datasetId"), get_table))
        if session := statistics.get("sessionInfo", {}).get("sessionId"):
            watch = self._sessions.setdefault(session, watch)
        database = watch.database
        assert isinstance(database, BigQuery)

        sql = query["query"]
        if has_failed:
            with recorder.resumed():
                watch.failed(RuntimeError(), sql, query.get("queryParameters"), atomic=False)
                if re.match(r"(?i)\s*CALL\b", sql):
                    watch.missed("a procedure failed, and may have done part of its work")
            return
        for external in query.get("tableDefinitions", {}).values():
            with recorder.resumed():
                watch.missed("queried files through a table that only its job defines", scope_of(external))
        database.given_text = sql
        if query.get("useLegacySql", True):
            sql = without_legacy_names(sql)
        if "destinationTable" in query:
            sql = _into_destination(sql, query, database)
        rows = statistics.get("query", {}).get("numDmlAffectedRows")
        with recorder.resumed():
            watch.executed(sql, None if rows is None else int(rows), False, query.get("queryParameters"))


def _replaces(options: Json) -> bool:
    is_one_partition = "$" in options["destinationTable"]["tableId"]
    return options.get("writeDisposition", "").startswith("WRITE_TRUNCATE") and not is_one_partition


def _into_destination(sql: str, options: Json, database: BigQuery) -> str:
    """Temporary functions may come before the query. Its columns go to those of the same names."""
    start = _start_of_last_statement(sql)
    name = name_of(options["destinationTable"])
    database.changed(name)
    statements = contrail.sql.Session("bigquery", database, executed=True).read(sql)
    result = next((statement.result for statement in reversed(statements) if not statement.nested), [])
    unnamed = (f"f{number}_" for number in count())
    columns = [column.name or next(unnamed) for column in result]
    head = f"INSERT INTO {_spelled(name)} {_listed(columns)}"
    if _replaces(options):
        head = f"CREATE OR REPLACE TABLE {_spelled(name)} AS"
    return f"{sql[:start]} {head} {sql[start:]}"


def _start_of_last_statement(sql: str) -> int:
    """
    >>> _start_of_last_statement("a; b ';'; -- c")
    2
    """
    start = after_semicolon = 0
    for token in _END_OF_STATEMENT.finditer(sql):
        if token[1]:
            after_semicolon = token.end()
        elif token[2]:
            start = after_semicolon
    return start


def _ran_transfer(job: Job, statistics: Json, tables: "Tables") -> None:
    if load := job.configuration.get("load"):
        name = name_of(load["destinationTable"])
        rows = statistics.get("load", {}).get("outputRows")
        tables.database.changed(name)
        if _replaces(load):
            tables.replaced(name)
        if load.get("sourceUris"):
            tables.run(f"LOAD DATA INTO {_spelled(name)} FROM FILES (uris = {json.dumps(load['sourceUris'])})", rows)
        else:
            with fills.giving(job.given):
                tables.filled(name, job.frame_columns, rows)
    elif copy := job.configuration.get("copy"):
        name = name_of(copy["destinationTable"])
        tables.database.changed(name)
        if _replaces(copy):
            tables.replaced(name)
        for source in map(name_of, copy.get("sourceTables") or [copy["sourceTable"]]):
            columns = _listed(tables.database.columns(source))
            tables.run(f"INSERT INTO {_spelled(name)} {columns} SELECT * FROM {_spelled(source)}")
    elif "sourceTable" in (extract := job.configuration.get("extract", {})):
        source = name_of(extract["sourceTable"])
        for uri in extract.get("destinationUris") or [extract["destinationUri"]]:
            tables.run(f"EXPORT DATA OPTIONS (uri = {json.dumps(uri)}) AS SELECT * FROM {_spelled(source)}")
    elif recorder.current:
        recorder.current.add(gap("ran a kind of BigQuery job that is not followed", "gs://"))


class Tables:
    """Work on tables that needs no SQL of the task's."""

    def __init__(self, get_table: GetTable) -> None:
        self.database = BigQuery(None, None, get_table)
        self._watch = Watch(self.database)

    def run(self, sql: str, rows: int | str | None = None) -> None:
        with recorder.resumed():
            self._watch.executed(sql, None if rows is None else int(rows), False)

    def read(self, name: Name, columns: Iterable[str] = ()) -> None:
        selected = ", ".join(backticked(column.partition(".")[0]) for column in columns)
        self.run(f"SELECT {selected or '*'} FROM {_spelled(name)}")

    def filled(self, name: Name, keys: Iterable[str], rows: int | str | None) -> None:
        """From the program's memory. A key that is no column may be data, so only the table's names are used."""
        given = {key.lower() for key in keys}
        columns = [column for column in self.database.columns(name) if not given or column.lower() in given]
        values = ", ".join("?" * max(len(columns), 1))
        self.run(f"INSERT INTO {_spelled(name)} {_listed(columns)} VALUES ({values})", rows)

    def replaced(self, name: Name) -> None:
        self.run(f"CREATE OR REPLACE TABLE {_spelled(name)}")

    def defined(self, name: Name, resource: Json, *, is_new: bool) -> None:
        self.database.changed(name)
        verb = "CREATE" if is_new else "CREATE OR REPLACE"
        if view := resource.get("view") or resource.get("materializedView"):
            self.database.defaults = name[:2]
            self.run(f"{verb} VIEW {_spelled(name)} AS {without_legacy_names(view.get('query', ''))}")
        elif is_new:
            self.run(f"CREATE TABLE {_spelled(name)}")

    def dropped(self, name: Name, *, is_partition: bool) -> None:
        self.run(f"DELETE FROM {_spelled(name)}" if is_partition else f"DROP TABLE {_spelled(name)}")


def _spelled(name: Name) -> str:
    return backticked(*name)


def _listed(columns: Sequence[str]) -> str:
    return f"({', '.join(map(backticked, columns))})" if columns else ""
