"""XCom rows, read through Airflow 3's REST API, for a task or a machine that cannot reach the database.

The API's listings silently leave out the DAGs that a token may not see. So nothing is concluded from a listing of
all DAGs: each run is asked for by name, where a token that is too narrow gets a refusal.
"""

import secrets
from datetime import datetime
from typing import Any
from urllib.parse import quote

import httpx

from contrail.airflow.compat import xcom
from contrail.airflow.xcom.deployment import DEPLOYMENT_VARIABLE
from contrail.airflow.xcom.installed import mark_of
from contrail.storage.connections import Connection
from contrail.xcom.errors import XComError
from contrail.xcom.locations import Origin
from contrail.xcom.rows import ACTIVE_RUN_STATES, ACTIVE_TASK_STATES, Identity, Row, RowSnapshot, Run

_PAGE = 100
_REGION = ("region_id", "region_index")  # since Airflow 3.4, these tell the iterations of a loop apart


class ApiRows:
    """The connection holds the API server's URL, and a login and a password, or a token as its password."""

    def __init__(self, connection: Connection) -> None:
        if not connection.password:
            raise XComError(
                f"Connection {connection.conn_id!r} needs a login and a password, or a token as its password"
            )
        self._connection = connection
        self._client = httpx.Client(base_url=connection.url.rstrip("/").removesuffix("/api/v2"), timeout=60)
        self._token = self._log_in()

    def close(self) -> None:
        self._client.close()

    def identity(self) -> Identity:
        # Only a token for every DAG may ask about one that does not exist.
        self._get(f"dags/contrail_{secrets.token_hex(8)}/dagRuns/~/taskInstances/~/xcomEntries", limit=1)
        variable = self._get(f"variables/{DEPLOYMENT_VARIABLE}")
        if variable is None:
            raise XComError(f"The Airflow at {self._client.base_url} has not offloaded any XCom. Is it the right one?")
        return Identity(mark_of(variable["value"]), None)

    def snapshot(self, runs: set[Run]) -> RowSnapshot:
        active: set[Run] = set()
        covered: set[Run] = set()
        rows: list[Row] = []
        version = self._require("version")["version"]
        lists_every_row = not xcom.api_hides_earlier_tries(version)
        dag_ids = {dag_id for dag_id, _ in runs if _is_addressable(dag_id)}
        known_dags = {dag_id for dag_id in dag_ids if self._get(_path(dag_id))}
        for run in sorted(runs):
            dag_id, run_id = run
            if not _is_addressable(dag_id) or not _is_addressable(run_id):
                continue
            details = self._get(_path(dag_id, run_id))
            if details is None:  # its rows went with it
                covered.add(run)
            elif details["state"] in ACTIVE_RUN_STATES:
                active.add(run)
            elif dag_id not in known_dags:  # the API lists none of its rows
                continue
            elif self._has_active_tasks(run):
                active.add(run)
            else:
                listing = self._listing(run)
                if listing is None:
                    continue
                rows.extend(self._row(run, entry) for entry in listing)
                if lists_every_row:
                    covered.add(run)
        return RowSnapshot(active, rows, covered)

    def _has_active_tasks(self, run: Run) -> bool:
        page = self._require(f"{_path(*run)}/taskInstances", state=ACTIVE_TASK_STATES, limit=1)
        return bool(page["task_instances"])

    def _row(self, run: Run, entry: dict[str, Any]) -> Row:
        task = quote(entry["task_id"], safe="")
        key = quote(entry["key"], safe="")
        region = {name: entry[name] for name in _REGION if entry.get(name) is not None}
        path = f"{_path(*run)}/taskInstances/{task}/xcomEntries/{key}"
        parameters = region or {"map_index": entry["map_index"]}
        value = self._require(path, **parameters)["value"]
        written = datetime.fromisoformat(entry["timestamp"].replace("Z", "+00:00"))
        return Row(Origin(*run, entry["task_id"]), entry["map_index"], entry["key"], value, written)

    def _listing(self, run: Run) -> list[dict[str, Any]] | None:
        """None if rows may be missing, because they changed between two pages."""
        found: dict[tuple[Any, ...], dict[str, Any]] = {}
        totals = set()
        offset = 0
        while True:
            page = self._require(f"{_path(*run)}/taskInstances/~/xcomEntries", limit=_PAGE, offset=offset)
            totals.add(page["total_entries"])
            for entry in page["xcom_entries"]:
                row_id = tuple(entry.get(name) for name in ("task_id", "map_index", "key", *_REGION))
                found[row_id] = entry
            offset += len(page["xcom_entries"])
            if not page["xcom_entries"] or offset >= page["total_entries"]:
                return list(found.values()) if totals == {len(found)} else None

    def _require(self, path: str, **parameters: Any) -> Any:
        answer = self._get(path, **parameters)
        if answer is None:
            raise XComError(f"Airflow's API no longer has {path}, so the listing of XComs is incomplete. Try again")
        return answer

    def _get(self, path: str, **parameters: Any) -> Any:
        """None if Airflow says that there is no such thing."""

        def send() -> httpx.Response:
            headers = {"Authorization": f"Bearer {self._token}"}
            return self._send("GET", f"api/v2/{path}", params=parameters, headers=headers)

        response = send()
        if response.status_code in (401, 403) and self._connection.login:  # a long listing can outlast a token
            self._token = self._log_in()
            response = send()
        if response.status_code in (401, 403):
            raise XComError(
                f"Airflow's API refused {path} ({response.status_code}). A complete listing of XComs needs a user "
                "who may read Variables, and the runs, tasks and XComs of all DAGs"
            )
        answer = self._json(response, 200, 404)
        if response.status_code == 200:
            return answer
        # A proxy's 404, or one for an unknown route, says nothing about the run.
        detail = str(answer.get("detail")) if isinstance(answer, dict) else ""
        if "not found" not in detail:  # an unknown route gives "Not Found", in capitals
            raise XComError(f"{response.url} gave a 404 that is not Airflow's own")
        return None

    def _log_in(self) -> str:
        if not self._connection.login:
            return self._connection.password or ""
        login = {"username": self._connection.login, "password": self._connection.password}
        response = self._send("POST", "auth/token", json=login)
        return str(self._json(response, 200, 201)["access_token"])

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            return self._client.request(method, path, **options)
        except httpx.HTTPError as error:
            raise XComError(f"Cannot reach Airflow's API at {self._client.base_url}: {error}") from error

    def _json(self, response: httpx.Response, *statuses: int) -> Any:
        if response.status_code not in statuses or "json" not in response.headers.get("content-type", ""):
            raise XComError(f"{response.url} gave status {response.status_code}, and not the answer of Airflow's API")
        return response.json()


def _path(dag_id: str, run_id: str | None = None) -> str:
    path = f"dags/{quote(dag_id, safe='')}"
    if run_id:
        path += f"/dagRuns/{quote(run_id, safe='')}"
    return path


def _is_addressable(identifier: str) -> bool:
    """The API takes `~` for "all", and a slash or dots for steps in the path."""
    return "/" not in identifier and identifier.strip(".") not in ("", "~")
