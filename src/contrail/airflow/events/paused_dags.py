"""A program that tells the store which DAGs are paused, since no event of Airflow's does. The scheduler starts it."""

import importlib
import json
from pathlib import Path

from contrail.airflow.events import sending
from contrail.airflow.job_namespace import job_namespace
from contrail.model import facets, times
from contrail.model.facets import Json
from contrail.support import settings

_JOB_EVENT = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/JobEvent"


def report() -> None:
    """Send an event for each DAG that was paused or unpaused since the last time."""
    path = settings.airflow_home() / "contrail" / "paused_dags.json"
    reported = _read(path)
    paused = _paused()
    for dag_id in sorted(paused ^ reported):
        sending.to_spool(_event(dag_id, is_paused=dag_id in paused))
    if paused != reported:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(sorted(paused)))


def _read(path: Path) -> set[str]:
    try:
        return set(json.loads(path.read_text()))
    except (OSError, ValueError):
        return set()


def _paused() -> set[str]:
    """Of the DAGs that have run. One whose file is gone is not due either, unless that file fails to import."""
    from sqlalchemy import exists, select

    dag = importlib.import_module("airflow.models.dag").DagModel
    run = importlib.import_module("airflow.models.dagrun").DagRun
    is_gone = dag.is_stale if hasattr(dag, "is_stale") else ~dag.is_active
    is_idle = dag.is_paused | (is_gone & dag.has_import_errors.is_not(True))
    has_run = exists().where(run.dag_id == dag.dag_id, run.start_date.is_not(None))
    with importlib.import_module("airflow.utils.session").create_session() as session:
        return set(session.scalars(select(dag.dag_id).where(is_idle, has_run)))


def _event(dag_id: str, *, is_paused: bool) -> Json:
    now = times.format_time(times.now())
    facet = facets.facet(facets.DAG, paused=is_paused, at=now)
    return {
        "eventTime": now,
        "producer": facets.PRODUCER,
        "schemaURL": _JOB_EVENT,
        "job": {"namespace": job_namespace(), "name": dag_id, "facets": {facets.DAG: facet}},
    }


if __name__ == "__main__":
    report()
