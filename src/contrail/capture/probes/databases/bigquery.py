"""BigQuery's client. Its requests all pass through one method, but for uploads and the Storage API.

pandas-gbq, the DB-API, SQLAlchemy and Airflow's hook all use this client.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from contrail.capture import locations, recorder, reports
from contrail.capture.databases.base import ANSWER_SECONDS
from contrail.capture.databases.bigquery_jobs import Job, Jobs, Tables, gap, name_of
from contrail.capture.databases.fills import Given
from contrail.capture.databases.warehouse import Name
from contrail.capture.frames import inspection, traces
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Probe, observe, wrap
from contrail.capture.probes.frames import sql
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap
from contrail.model.facets import Json

_JOB_PATH = re.compile(r"/projects/([^/]+)/(jobs|queries)(?:/([^/]+))?")
_TABLE_PATH = re.compile(r"/?projects/([^/]+)/datasets/([^/]+)/tables/([^/$]+)(\$[^/]*)?(/\w+)?")

_jobs: WeakMap[Jobs] = WeakMap()
_latest_client: WeakMap[Any] = WeakMap()
"""By recording. The Storage API's client cannot describe a table."""


def _jobs_of(recording: Recording) -> Jobs:
    jobs = _jobs.get(recording)
    if jobs is None:
        jobs = _jobs[recording] = Jobs(recording)
    recording.driver_dialects.add("bigquery")
    return jobs


def _get_table(client: Any, name: Name) -> Json | None:
    path = "/projects/{}/datasets/{}/tables/{}".format(".".join(name[:-2]), *name[-2:])
    try:
        resource: Json = client._connection.api_request(method="GET", path=path, timeout=ANSWER_SECONDS)
    except Exception as error:
        if getattr(error, "code", None) in (400, 403, 404):
            return None
        raise
    return resource


def _requesting(request: Function) -> Function:
    def request_watched(*args: Any, **kwargs: Any) -> Any:
        recording = recorder.active()
        if recording is None:
            return request(*args, **kwargs)
        try:
            reply = request(*args, **kwargs)
        except BaseException as error:
            with recorder.guarded("watching BigQuery"):
                _refused(recording, Call(args, kwargs, None), error)
            raise
        with recorder.guarded("watching BigQuery"):
            _latest_client[recording] = args[0]
            _answered(recording, Call(args, kwargs, reply))
        return reply

    return request_watched


def _refused(recording: Recording, call: Call, error: BaseException) -> None:
    route = _JOB_PATH.fullmatch(call.kwargs.get("path", ""))
    if not route or route[3] or call.kwargs["method"] != "POST":
        return
    project, kind, _ = route.groups()
    sent = call.kwargs["data"]
    job = _job_of(project, kind, sent)
    job_id = sent.get("jobReference", {}).get("jobId") or sent.get("requestId", "")
    jobs = _jobs_of(recording)
    if getattr(error, "code", None) not in (400, 401, 403, 404, 429):
        # The job may be running all the same, or is one from an earlier try that the task will wait for.
        jobs.started(job_id, job)
    elif kind == "queries":
        jobs.started(job_id, job)
        jobs.heard_of(job_id, {"status": {"state": "DONE", "errorResult": {}}}, partial(_get_table, call.args[0]))


def _job_of(project: str, kind: str, sent: Json) -> Job:
    if kind == "queries":
        return Job(project, {"query": sent, "dryRun": sent.get("dryRun")})
    return Job(project, sent["configuration"])


def _answered(recording: Recording, call: Call) -> None:
    method, path = call.kwargs["method"], call.kwargs["path"]
    if route := _JOB_PATH.fullmatch(path):
        _answered_about_job(recording, call, *route.groups())
    elif route := _TABLE_PATH.fullmatch(path):
        _answered_about_table(call, route)
    elif method == "POST" and path.endswith("/tables"):
        sent = call.kwargs["data"]
        Tables(partial(_get_table, call.args[0])).defined(name_of(sent["tableReference"]), sent, is_new=True)
    elif method == "DELETE" and (call.kwargs.get("query_params") or {}).get("deleteContents"):
        recording.add(gap("deleted a BigQuery dataset with its tables"))


def _answered_about_job(recording: Recording, call: Call, project: str, kind: str, job_id: str | None) -> None:
    jobs, reply = _jobs_of(recording), call.result
    if call.kwargs["method"] == "POST":
        sent = call.kwargs["data"]
        job_id = reply.get("jobReference", {}).get("jobId") or sent.get("requestId", "")
        jobs.started(job_id, _job_of(project, kind, sent))
        if kind == "queries":
            jobs.took_the_place_of(sent.get("requestId"), job_id)
            statistics = {"query": reply, "sessionInfo": reply.get("sessionInfo", {})}
            reply = {"status": {"state": "DONE" if reply.get("jobComplete") else "RUNNING"}, "statistics": statistics}
    elif kind == "queries":
        if reply.get("rows") and job_id not in jobs.ids:
            recording.add(gap("fetched the result of a query that ran elsewhere"))
        return
    if job_id is not None and reply:
        jobs.heard_of(job_id, reply, partial(_get_table, call.args[0]))


def _answered_about_table(call: Call, route: re.Match[str]) -> None:
    name, partition, action = route.group(1, 2, 3), route[4], route[5]
    method, sent = call.kwargs["method"], call.kwargs.get("data") or {}
    options = call.kwargs.get("query_params") or {}
    tables = Tables(partial(_get_table, call.args[0]))
    if action == "/data":
        if not options.get("pageToken"):
            tables.read(name, filter(None, options.get("selectedFields", "").split(",")))
    elif action == "/insertAll":
        # Unless it is told to skip invalid rows, BigQuery lists every row of the request as refused.
        accepted = len(sent["rows"]) - len({each["index"] for each in call.result.get("insertErrors", ())})
        if accepted and (sent.get("skipInvalidRows") or "insertErrors" not in call.result):
            keys = {key for row in sent["rows"] for key in row["json"]}
            tables.filled((*name[:2], name[2] + sent.get("templateSuffix", "")), keys, accepted)
    elif method == "DELETE":
        tables.dropped(name, is_partition=bool(partition))
    elif method in ("PATCH", "PUT"):
        tables.defined(name, sent, is_new=False)


def _uploaded(
    recording: Recording,
    client: Any,
    resource: Json,
    file: object,
    columns: Sequence[str] = (),
    given: Given | None = None,
) -> None:
    load = dict(resource["configuration"]["load"])
    if source := locations.locate(file):
        load["sourceUris"] = [f"file://{source.name}" if source.is_local else f"{source.namespace}/{source.name}"]
    reference = resource["jobReference"]
    jobs = _jobs_of(recording)
    jobs.started(reference["jobId"], Job(reference["projectId"], {"load": load}, columns, given))
    jobs.heard_of(reference["jobId"], resource, partial(_get_table, client))


def _uploaded_file(recording: Recording, call: Call) -> None:
    _uploaded(recording, call.args[0], call.result._properties, call.argument(1, "file_obj"))


def _uploading_frame(upload: Function) -> Function:
    """The file that carries the rows is the client's own."""

    def upload_watched(*args: Any, **kwargs: Any) -> Any:
        with recorder.paused():
            job = upload(*args, **kwargs)
        if recording := recorder.active():
            with recorder.guarded("watching BigQuery"):
                frame = Call(args, kwargs, job).argument(1, "dataframe")
                labels = [each.name for each in inspection.columns_of(frame)]
                given = sql.given_whole(frame, None, with_index=True)
                if given is None:
                    traces.escape_all_of(frame)
                recording.add(reports.UsedFrames())
                recording.add(reports.LabelsToSql(labels))
                _uploaded(recording, args[0], job._properties, None, labels, given)
        return job

    return upload_watched


def _began_reading(recording: Recording, call: Call) -> None:
    session, client = call.result, _latest_client.get(recording)
    route = _TABLE_PATH.fullmatch(session.table)
    if route is None:
        recording.add(gap("read through BigQuery's Storage API"))
        return
    tables = Tables(partial(_get_table, client) if client else lambda name: None)
    tables.read(route.group(1, 2, 3), session.read_options.selected_fields)


def _began_writing(recording: Recording, call: Call) -> None:
    recording.add(gap("wrote through BigQuery's Storage API"))


_CLIENT = "google.cloud.bigquery.client:Client"
_STORAGE = "google.cloud.bigquery_storage_v1.services"

PROBE = Probe(
    hooks=[
        wrap(f"{_CLIENT}._call_api", _requesting),
        observe(f"{_CLIENT}.load_table_from_file", _uploaded_file),
        wrap(f"{_CLIENT}.load_table_from_dataframe", _uploading_frame),
        wrap("google.cloud.bigquery.table:RowIterator.to_dataframe", sql.fetching_frame),
        wrap("google.cloud.bigquery.table:RowIterator.to_arrow", sql.fetching_frame),
        observe(f"{_STORAGE}.big_query_read:BigQueryReadClient.create_read_session", _began_reading),
        observe(f"{_STORAGE}.big_query_read:BigQueryReadAsyncClient.create_read_session", _began_reading),
        observe(f"{_STORAGE}.big_query_write:BigQueryWriteClient.append_rows", _began_writing),
        observe(f"{_STORAGE}.big_query_write:BigQueryWriteAsyncClient.append_rows", _began_writing),
        observe("google.cloud.bigquery_storage_v1.writer:AppendRowsStream.send", _began_writing),
    ],
    connections=["google.cloud.bigquery", "google.cloud.bigquery_storage_v1"],
    drivers=["google.cloud.bigquery", "airflow.providers.google.cloud.hooks.bigquery"],
    airflow_hooks=["BigQueryHook"],
)
