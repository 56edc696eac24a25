"""The web app and its API behind Airflow's own login, which Airflow does not apply to a plugin's routes."""

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.models import DagModel
from airflow.utils.session import create_session
from fastapi import FastAPI
from sqlalchemy import select

from contrail import web
from contrail.server.api import Asker, mountable_app

_ANY_DAG = DagDetails(id="any DAG")
"""No DAG can have this id, so only a right on all DAGs covers it. Asked with no id, a right on one DAG would do."""
_DAG_IDS = select(DagModel.dag_id).where(DagModel.bundle_name.is_not(None))


def create_app() -> FastAPI:
    app = mountable_app(asker)
    app.include_router(web.router(host_logs_in=True))
    return app


def asker(user: GetUserDep) -> Asker:
    """Whoever may read every DAG also sees what belongs to none, such as dashboards."""
    manager = get_auth_manager()
    readable = manager.get_authorized_dag_ids(user=user)
    with create_session() as session:
        reads_each = readable.issuperset(session.scalars(_DAG_IDS))
    if not (reads_each and manager.is_authorized_dag(method="GET", user=user, details=_ANY_DAG)):
        return Asker(user.get_name(), readable)
    # Changes include purging history, so they take the right to delete any DAG.
    return Asker(user.get_name(), may_change=manager.is_authorized_dag(method="DELETE", user=user, details=_ANY_DAG))
