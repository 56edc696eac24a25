"""The Lineage page inside Airflow's UI. Every process loads this module, so it imports next to nothing."""

import base64
import importlib.util
import logging
from typing import Any
from urllib.parse import urlsplit

from contrail.support import settings
from contrail.support.errors import ContrailError

PREFIX = "/contrail"

_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="{}" stroke-width="2">'
    '<circle cx="5" cy="12" r="3"/><circle cx="19" cy="5" r="3"/><circle cx="19" cy="19" r="3"/>'
    '<path d="M8 12c5 0 3-7 8-7M8 12c5 0 3 7 8 7"/></svg>'
)
_PAGES = {
    "nav": ("lineage", ""),
    "dag": ("dag-lineage", "#/airflow?dag={DAG_ID}"),
    "task": ("task-lineage", "#/airflow?dag={DAG_ID}&task={TASK_ID}"),
    "task_instance": ("task-instance-lineage", "#/airflow?dag={DAG_ID}&task={TASK_ID}"),
}

log = logging.getLogger("contrail")


class LazyApp:
    """Stands in for the app until its first request, which only Airflow's API server ever makes."""

    def __init__(self) -> None:
        self._app: Any = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if self._app is None:
            from contrail.airflow.ui.app import create_app

            self._app = create_app()
        await self._app(scope, receive, send)


def fastapi_apps() -> list[dict[str, Any]]:
    return [{"app": LazyApp(), "url_prefix": PREFIX, "name": "Contrail"}] if _is_offered() else []


def external_views() -> list[dict[str, Any]]:
    if not _is_offered():
        return []
    home = f"{urlsplit(settings.setting('base_url', 'api') or '').path.rstrip('/')}{PREFIX}/"
    # The menu keeps an icon's colour when it darkens the chosen entry, so the light one is a middle tone.
    shared = {"name": "Lineage", "icon": _icon("#6488d8"), "icon_dark_mode": _icon("#d5dae3"), "nav_top_level": True}
    return [
        shared | {"destination": destination, "url_route": route, "href": home + view}
        for destination, (route, view) in _PAGES.items()
    ]


def _is_offered() -> bool:
    """Airflow 3 brings FastAPI along, and has shown a plugin's pages since 3.1."""
    from airflow.plugins_manager import AirflowPlugin

    try:
        is_wanted = settings.switch("ui", default=True) and not settings.switch("disabled")
    except ContrailError as error:
        log.warning("Contrail leaves out its Lineage page: %s", error)
        return False
    return is_wanted and hasattr(AirflowPlugin, "external_views") and bool(importlib.util.find_spec("fastapi"))


def _icon(colour: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(_ICON.format(colour).encode()).decode()}"
