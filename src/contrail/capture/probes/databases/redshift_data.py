"""The calls of Redshift's Data API, which `storage/s3.py` passes on."""

import time
from functools import partial
from typing import Any

from contrail.capture.databases import awaited, servers
from contrail.capture.databases.athena import own_client
from contrail.capture.databases.base import GIVE_UP_SECONDS
from contrail.capture.databases.sql_catalog import Rows
from contrail.capture.databases.watch import Watch
from contrail.capture.recording import Recording

_OUTCOMES = {"FINISHED": True, "FAILED": False, "ABORTED": False}
_LOGIN = ("ClusterIdentifier", "WorkgroupName", "Database", "DbUser", "SecretArn")
_POLL_SECONDS = 0.2


def called(recording: Recording, client: Any, operation: str, parameters: dict[str, Any], reply: Any) -> bool:
    """Whether the call is accounted for."""
    if operation in ("ExecuteStatement", "BatchExecuteStatement"):
        return _started(recording, client, parameters, reply)
    if operation == "DescribeStatement" and reply["Status"] in _OUTCOMES:
        rows = None if reply.get("SubStatements") else reply.get("ResultRows")
        awaited.finish(recording, reply["Id"], has_succeeded=_OUTCOMES[reply["Status"]], rows=rows)
    if operation.startswith("GetStatementResult"):  # one statement of a batch has a number after the batch's id
        return awaited.finish(recording, parameters["Id"].partition(":")[0], has_succeeded=True)
    return True


def _started(recording: Recording, client: Any, parameters: dict[str, Any], reply: dict[str, Any]) -> bool:
    sessions: dict[str, Watch] = recording.catalog_answers.setdefault(__name__, {})
    watch = sessions.get(parameters.get("SessionId", "")) or _watch(client, reply | parameters)
    if watch is None:
        return False
    if "SessionId" in reply:
        sessions[reply["SessionId"]] = watch
    texts = parameters.get("Sqls") or [parameters["Sql"]]
    look = partial(_look_at, client, reply["Id"])
    awaited.start(recording, reply["Id"], awaited.Awaited(watch, texts, parameters.get("Parameters"), look))
    return True


def _watch(client: Any, given: dict[str, Any]) -> Watch | None:
    """None for a session that another task has opened, where the reply does not tell the cluster."""
    login = {key: given[key] for key in _LOGIN if given.get(key)}
    cluster = login.get("ClusterIdentifier") or login.get("WorkgroupName")
    if not cluster or "Database" not in login or cluster.startswith("arn:"):
        return None
    host = f"{cluster}.{client.meta.region_name}"
    ask = partial(_ask, client, login)
    return Watch(servers.at("redshift", host, None, login["Database"], None, tuple(login.values()), ask))


def _look_at(client: Any, statement_id: str) -> bool | None:
    return _OUTCOMES.get(own_client(client, "redshift-data").describe_statement(Id=statement_id)["Status"])


def _ask(client: Any, login: dict[str, str], query: str) -> Rows:
    own = own_client(client, "redshift-data")
    if "SecretArn" in login or "WorkgroupName" in login:  # a reply names the user that these stand for
        login = {key: value for key, value in login.items() if key != "DbUser"}
    statement_id = own.execute_statement(Sql=query, StatementName="contrail", **login)["Id"]
    deadline = time.monotonic() + GIVE_UP_SECONDS
    while own.describe_statement(Id=statement_id)["Status"] not in _OUTCOMES and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    pages = own.get_paginator("get_statement_result").paginate(Id=statement_id)
    return [[cell.get("stringValue") for cell in row] for page in pages for row in page["Records"]]
