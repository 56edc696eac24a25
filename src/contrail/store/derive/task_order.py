"""Keep what each DAG's job, and each task, last said about the order of tasks, within its DAG and across DAGs."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Raw, Struct

from contrail.model import facet_types as f
from contrail.model.events import Facets
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db
from contrail.store.derive import latest
from contrail.store.parse import entries

_ASSET_KEYS = ("uri", "name", "source_alias")


class ListedTask(Struct, gc=False):
    """An entry of the `tasks` in a DAG's `airflow` facet."""

    downstream_task_ids: list[str] = []
    operator: str | None = None


class External(Struct, gc=False):
    """Tasks of another DAG. With neither ids nor a group, all of them."""

    dag_id: str
    task_ids: list[str] = []
    group_id: str | None = None

    def includes(self, task_id: str) -> bool:
        if self.task_ids:
            return task_id in self.task_ids
        return self.group_id is None or task_id.startswith(f"{self.group_id}.")


class Statement(Struct, omit_defaults=True, gc=False):
    """A DAG lists all its tasks, and a task names its own neighbours."""

    tasks: dict[str, ListedTask] | None = None
    upstream: list[str] | None = None
    downstream: list[str] | None = None
    triggers: External | None = None
    senses: External | None = None
    marks: External | None = None
    """What an ExternalTaskMarker says comes after it."""
    outlets: list[str] = []
    schedule: list[str] = []
    """The Assets that set off the task's DAG."""


decode = msgspec.json.Decoder(Statement).decode
_LISTED_TASK = f.Facet("task", ListedTask)


def replace(db: Db, facets_of_jobs: Mapping[int, Facets]) -> None:
    found = {job_id: _statement(facets) for job_id, facets in facets_of_jobs.items()}
    statements = {job_id: each for job_id, each in found.items() if each}
    db.delete(t.task_orders.c.job_id, found)
    db.delete(t.dag_links.c.job_id, found)
    db.insert(t.task_orders, [(job_id, msgspec.json.encode(each)) for job_id, each in statements.items()])
    db.insert(t.dag_links, [(key, job_id) for job_id, each in statements.items() for key in _link_keys(each)])


def dag_key(dag_id: str) -> int:
    return ids.key("dag", dag_id)


def asset_key(asset: str) -> int:
    return ids.key("asset", asset)


def _link_keys(statement: Statement) -> set[int]:
    """The other DAGs and the Assets that it names, by which their side finds it."""
    externals = (statement.triggers, statement.senses, statement.marks)
    dags = {dag_key(each.dag_id) for each in externals if each}
    return dags.union(map(asset_key, [*statement.outlets, *statement.schedule]))


def _statement(facets: Facets) -> Statement | None:
    dag = f.AIRFLOW_DAG.read(facets)
    if dag:
        return Statement({name: _LISTED_TASK.parse(task) or ListedTask() for name, task in sorted(dag.tasks.items())})
    neighbours = entries.NEIGHBOURS.read(facets)
    if neighbours is None:
        return None

    task, timetable = neighbours
    statement = Statement(upstream=_texts(task.upstream_task_ids), downstream=_texts(task.downstream_task_ids))
    statement.outlets = sorted(set(_assets(_literal(task.outlets))))
    statement.schedule = sorted(set(_assets(latest.content_of(timetable))))
    triggered = _text(task.trigger_dag_id)
    if triggered:
        statement.triggers = External(triggered)
    if _text(task.operator_class) == "ExternalTaskMarker":
        statement.marks = _external(task)
    else:
        statement.senses = _external(task)
    return statement


def _external(task: f.AirflowTask) -> External | None:
    dag_id = _text(task.external_dag_id)
    if not dag_id:
        return None
    single = _text(task.external_task_id)
    task_ids = _texts(task.external_task_ids) or ([single] if single else [])
    return External(dag_id, task_ids, _text(task.external_task_group_id))


def _assets(content: Any) -> Iterator[str]:
    """The URIs and names in a list of outlets, or in a timetable's condition."""
    if isinstance(content, list):
        for each in content:
            yield from _assets(each)
    elif isinstance(content, dict):
        yield from (content[key] for key in _ASSET_KEYS if isinstance(content.get(key), str))
        for key in ("asset_condition", "dataset_condition", "objects"):
            yield from _assets(content.get(key))


def _text(sent: Raw) -> str | None:
    content = latest.content_of(sent)
    return content if isinstance(content, str) else None


def _texts(sent: Raw) -> list[str] | None:
    try:
        return sorted(msgspec.convert(_literal(sent), list[str]))
    except msgspec.ValidationError:
        return None


def _literal(sent: Raw) -> Any:
    """Airflow's provider sends a list as its text in Python."""
    content = latest.content_of(sent)
    if not isinstance(content, str):
        return content
    try:
        content = ast.literal_eval(content)
        msgspec.json.encode(content)  # an escape may have made a text that cannot be stored
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
    return content
