"""Keep what each DAG's job, and each task, last said about the order of tasks."""

import ast
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from contrail.model import facet_types as f
from contrail.model.events import Facets
from contrail.store.database import tables as t
from contrail.store.database.db import Db
from contrail.store.parse import entries


class ListedTask(Struct, gc=False):
    """An entry of the `tasks` in a DAG's `airflow` facet."""

    downstream_task_ids: list[str] = []
    operator: str | None = None


class Statement(Struct, omit_defaults=True, gc=False):
    """A DAG lists all its tasks, and a task names its own neighbours."""

    tasks: dict[str, ListedTask] | None = None
    upstream: list[str] | None = None
    downstream: list[str] | None = None


decode = msgspec.json.Decoder(Statement).decode
_LISTED_TASK = f.Facet("task", ListedTask)


def replace(db: Db, facets_of_jobs: Mapping[int, Facets]) -> None:
    statements = {job_id: _statement(facets) for job_id, facets in facets_of_jobs.items()}
    db.delete(t.task_orders.c.job_id, statements)
    db.insert(t.task_orders, [(job_id, msgspec.json.encode(each)) for job_id, each in statements.items() if each])


def _statement(facets: Facets) -> Statement | None:
    dag = f.AIRFLOW_DAG.read(facets)
    if dag:
        return Statement({name: _LISTED_TASK.parse(task) or ListedTask() for name, task in sorted(dag.tasks.items())})
    neighbours = entries.NEIGHBOURS.read(facets)
    if neighbours:
        upstream, downstream = neighbours
        return Statement(upstream=_task_ids(upstream), downstream=_task_ids(downstream))
    return None


def _task_ids(sent: Any) -> list[str] | None:
    """Airflow's provider sends them as the text of a Python list."""
    try:
        if isinstance(sent, str):
            sent = ast.literal_eval(sent)
        return sorted(msgspec.convert(sent, list[str]))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, msgspec.ValidationError):
        return None
