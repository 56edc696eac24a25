"""What tasks must know about the Airflow that they run in. Only its own services can tell, and do so in Variables."""

import logging
import pkgutil
import secrets
from typing import Any

from airflow.listeners import hookimpl

from contrail.airflow.compat import xcom
from contrail.support.settings import setting

DEPLOYMENT_VARIABLE = "contrail_xcom_deployment"
DEPLOYMENT_DESCRIPTION = "Marks the XCom objects of this Airflow. Do not copy it to another."
DATABASE_VARIABLE = "contrail_xcom_database"

log = logging.getLogger(__name__)


def new_deployment_id() -> str:
    # It starts with a letter, since Airflow's API rewrites a value that reads as a number, such as 4e6918863567.
    return "c" + secrets.token_hex(6)[1:]


def base_url() -> str:
    return setting(*xcom.base_url_setting()) or ""


def has_teams() -> bool:
    return (setting("multi_team", "core") or "").lower() in ("true", "t", "1")


def share_deployment_id() -> None:
    """A Variable that a team's task creates is hidden from the other teams, which would each overwrite it."""
    xcom.share_variable(DEPLOYMENT_VARIABLE, new_deployment_id(), DEPLOYMENT_DESCRIPTION, replace=False)


def database_dialect() -> str | None:
    """The kind of Airflow's database, if this process can find that out."""
    if xcom.has_database():
        return str(xcom.database_engine().dialect.name)
    variables = xcom.variables()
    stated = variables.get(DATABASE_VARIABLE, None) if variables else None
    dialect = str(stated).partition(" ")[0]
    return dialect if stated == _statement(dialect) else None


def _statement(dialect: str) -> str:
    """It holds the URL, so that it counts for nothing where it is imported into another Airflow."""
    return f"{dialect} at {base_url().rstrip('/') or 'this Airflow'}"


@hookimpl
def on_starting(component: Any) -> None:
    if not xcom.is_service(component):
        return
    try:
        backend = pkgutil.resolve_name(setting("xcom_backend", "core") or "")
        if not any(base.__module__.startswith("contrail.") for base in backend.__mro__):
            return
        description = "Tells tasks what this database changes in an XCom. Airflow sets it when it starts."
        xcom.share_variable(DATABASE_VARIABLE, _statement(xcom.database_engine().dialect.name), description)
        if has_teams():
            share_deployment_id()
    except Exception as error:  # XComs are exact all the same, and the service must start
        log.warning("Contrail could not set the Variables of its XCom backend: %s", error)
