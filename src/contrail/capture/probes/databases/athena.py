"""Athena's calls, which `storage/s3.py` passes on. PyAthena, awswrangler and Airflow's hooks all make them."""

import re
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

from contrail.capture import callers, locations, reports
from contrail.capture.databases import awaited
from contrail.capture.databases.athena import Athena, own_client
from contrail.capture.databases.watch import Watch
from contrail.capture.frames import loads, results
from contrail.capture.frames.results import Fetched
from contrail.capture.recording import Recording
from contrail.model.lineage import FileId, Step

_OUTCOMES = {"SUCCEEDED": True, "FAILED": False, "CANCELLED": False}
_RESULT_ENDINGS = (".csv", ".txt", ".csv.metadata", ".txt.metadata", ".metadata", "-manifest.csv")
_INTO_TEMPORARY_TABLE = re.compile(
    r"""\s*CREATE\ TABLE\ \S*\btemp_table_[0-9a-f]{32}"?\s+WITH\s*\(
        (?:\s*external_location\ =\ '(?P<folder>[^']+)')? .*? \)\nAS\ (?P<query>.*)""",
    re.VERBOSE | re.DOTALL,
)
_UNLOAD = re.compile(r"\s*UNLOAD \((?P<query>.*)\)\s*TO '(?P<folder>s3://[^']*)'.*", re.DOTALL)
_PYATHENAS_FOLDER = re.compile(r"/unload/\d{8}/[0-9a-f-]{36}/$")


def called(recording: Recording, client: Any, operation: str, parameters: dict[str, Any], reply: Any) -> bool:
    """Whether the call is accounted for."""
    if operation == "StartQueryExecution":
        _started(recording, client, parameters, reply["QueryExecutionId"])
    elif operation == "GetQueryExecution":
        _heard_of(recording, [reply["QueryExecution"]])
    elif operation == "BatchGetQueryExecution":
        _heard_of(recording, reply["QueryExecutions"])
    elif operation == "GetQueryResults":
        if fetched := recording.unfetched_results.pop(parameters["QueryExecutionId"], None):
            results.hand_over(fetched)
        return awaited.finish(recording, parameters["QueryExecutionId"], has_succeeded=True)
    else:
        return operation.startswith(("Get", "BatchGet", "List", "Stop")) or operation.endswith("PreparedStatement")
    return True


def _started(recording: Recording, client: Any, parameters: dict[str, Any], query_id: str) -> None:
    context = parameters.get("QueryExecutionContext", {})
    database = Athena(client, context.get("Catalog"), context.get("Database"))
    sql = parameters["QueryString"]
    if fetched := _fetched_as_files(sql):
        sql, folder = fetched["query"], fetched["folder"] or f"tables/{query_id}"
        database.answers().others["folder", query_id] = folder
    look = partial(_look_at, client, query_id)
    awaited.start(recording, query_id, awaited.Awaited(Watch(database), [sql], parameters, look))


def _fetched_as_files(sql: str) -> re.Match[str] | None:
    """awswrangler and PyAthena may have a query write files, only to read its result from them."""
    unload = _UNLOAD.fullmatch(sql)
    if unload is None:
        return _INTO_TEMPORARY_TABLE.fullmatch(sql)
    functions = {(callers.module_of(frame), frame.f_code.co_name) for frame in callers.frames_from(sys._getframe())}
    is_read_back = ("awswrangler.athena._read", "read_sql_query") in functions
    return unload if is_read_back or _PYATHENAS_FOLDER.search(unload["folder"]) else None


def _look_at(client: Any, query_id: str) -> bool | None:
    execution = own_client(client, "athena").get_query_execution(QueryExecutionId=query_id)["QueryExecution"]
    return _OUTCOMES.get(execution["Status"]["State"])


def _heard_of(recording: Recording, executions: Iterable[dict[str, Any]]) -> None:
    for execution in executions:
        query_id, outcome = execution["QueryExecutionId"], _OUTCOMES.get(execution["Status"]["State"])
        statement = recording.awaited.get(query_id)
        if statement is None or outcome is None:
            continue
        with results.taking() as taker:
            awaited.finish(recording, query_id, has_succeeded=outcome)
        fetched = taker.take()
        if fetched:
            recording.unfetched_results[query_id] = fetched
        place = execution.get("ResultConfiguration", {}).get("OutputLocation", "").partition(query_id)[0]
        if place:
            folder = statement.watch.database.answers().others.get(("folder", query_id))
            _pass_through_results(recording, place, query_id, folder, fetched)


def _pass_through_results(
    recording: Recording,
    place: str,
    query_id: str,
    folder: str | None,
    fetched: Fetched | None,
) -> None:
    """A client may read the result from these files. They are scratch, so the frame's columns come from the tables."""
    places = [f"{place}{query_id}{ending}" for ending in _RESULT_ENDINGS]
    if folder:
        places[0] = folder if "://" in folder else place.removesuffix("tables/") + folder
    rows, *others = (file for file in map(locations.locate, places) if file)
    if folder:
        recording.add(reports.Root(rows, is_whole=True))
    _fill(recording, rows, fetched)
    for file in others:
        _fill(recording, file, None)


def _fill(recording: Recording, file: FileId, fetched: Fetched | None) -> None:
    recording.add(reports.Work(Step(writes={file}, temporary={file}), is_followed=fetched is not None))
    if fetched:
        names = [name or f"_col{position}" for position, name in enumerate(fetched.names)]
        recording.add(reports.Filled(file, names, loads.written(names, fetched.trace)))
