"""The plugin that Airflow finds by its entry point."""

import logging
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from contrail.airflow.ui import registration
from contrail.support import settings

log = logging.getLogger("contrail")


def _listeners() -> list[Any]:
    try:
        if settings.switch("disabled"):
            return []
        from contrail.airflow import shared_decisions
        from contrail.airflow.task import listener

        shared_decisions.attach()
        return listener.activate()
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "airflow.providers.openlineage":
            log.warning("Contrail records no lineage without Airflow's provider: install airflow-contrail[airflow].")
            return []
        log.exception("Contrail could not start, and records no lineage. Run `contrail doctor` to see why.")
        return []


def _xcom_listeners() -> list[Any]:
    """The XCom backend needs these even where no lineage is recorded. A subclass of it can have any name."""
    if (settings.setting("xcom_backend", "core") or "airflow.").startswith("airflow."):
        return []
    from contrail.airflow.xcom import deployment

    return [deployment]


class ContrailPlugin(AirflowPlugin):
    name = "contrail"
    listeners = _listeners() + _xcom_listeners()
    fastapi_apps = registration.fastapi_apps()
    external_views = registration.external_views()
