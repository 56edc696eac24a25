"""The user's own OpenLineage transport. No event is sent to it."""

import os
from collections.abc import Iterator
from typing import Any, Final

import httpx
from openlineage.client import OpenLineageClient

from contrail.airflow.events import routes
from contrail.delivery.masks import without_credentials
from contrail.doctor.results import Result, cause
from contrail.support import settings

_TIMEOUT_SECONDS: Final = 10
_REMEDY: Final = "Correct [openlineage] transport, or the file or connection that holds it."


def transport() -> Iterator[Result]:
    from airflow.providers.openlineage.plugins.adapter import OpenLineageAdapter

    from contrail.airflow.compat import provider

    if routes.provider_is_switched_off():
        return
    try:
        if not provider.has_transport():
            yield Result("ok", "No OpenLineage transport is set, so events go to Contrail alone.")
            return
        config = OpenLineageAdapter().get_openlineage_config()
        client = OpenLineageClient(config=config) if config else OpenLineageClient()
    except Exception as error:
        # Some of these errors quote the whole setting, with its key.
        reason = cause(error).partition("{")[0].strip()
        yield Result("problem", f"The OpenLineage transport cannot be set up, and gets no events ({reason}).", _REMEDY)
        return
    yield from _examine(client.transport)
    if not settings.switch("disabled") and not routes.can_spool():
        message = f"Only that transport gets events, since tasks run on other machines ({routes.remote_executor()})."
        yield Result("warning", message, "For Contrail's own answers, set [contrail] url to a Contrail server.")


def _examine(sender: Any) -> Iterator[Result]:
    if inner := getattr(sender, "transports", None) or list(filter(None, [getattr(sender, "transport", None)])):
        for each in inner:
            yield from _examine(each)
    elif sender.kind in ("http", "async_http"):
        yield _reach(sender.config.url, sender.config.verify)
    elif sender.kind == "file" and "://" not in (path := sender.config.log_file_path):
        folder = os.path.dirname(os.path.abspath(path))
        if os.path.isdir(folder) and os.access(folder, os.W_OK):
            yield Result("ok", f"The OpenLineage transport writes to {path}.")
        else:
            yield Result(
                "problem", f"The OpenLineage transport cannot write in {folder}.", "Create that folder for it."
            )
    else:
        yield Result("skipped", f"The OpenLineage transport {sender.kind!r} is set up. Only an event could test it.")


def _reach(url: str, verify: bool) -> Result:
    shown = without_credentials(url)
    try:
        status = httpx.get(url, timeout=_TIMEOUT_SECONDS, verify=verify).status_code
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        message = f"The OpenLineage backend at {shown} cannot be reached ({cause(error)}), and its events are lost."
        return Result("problem", message, f"Start it. {_REMEDY}")
    if status in (502, 503, 504):
        return Result("problem", f"The OpenLineage backend at {shown} answers HTTP {status}.", "Its log says why.")
    return Result("ok", f"The OpenLineage backend at {shown} answers.")
