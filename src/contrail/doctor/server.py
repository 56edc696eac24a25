"""The server that events go to."""

from collections.abc import Iterator
from typing import Final

import httpx

from contrail.delivery.masks import without_credentials
from contrail.delivery.sender import DeliveryError, Sender
from contrail.doctor.results import Result, cause
from contrail.support import settings

TIMEOUT_SECONDS: Final = 10


def server() -> Iterator[Result]:
    url = settings.setting("url")
    sender = Sender.from_settings(TIMEOUT_SECONDS)
    if not url or not sender:
        return
    shown = without_credentials(url)
    try:
        reply = httpx.get(f"{url.rstrip('/')}/healthz", timeout=TIMEOUT_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        remedy = "Start it with `contrail serve`, or correct [contrail] url. Until then events wait in the spool."
        yield Result("problem", f"The server at {shown} cannot be reached ({cause(error)}).", remedy)
        return
    if reply.status_code == httpx.codes.SERVICE_UNAVAILABLE:
        yield Result("problem", f"The server at {shown} cannot read its store.", "Its log says why.")
    elif not reply.is_success or "json" not in reply.headers.get("content-type", ""):
        message = f"{shown} does not answer like a Contrail server (HTTP {reply.status_code} for /healthz)."
        yield Result("problem", message, "Set [contrail] url to the server's own address, without /api or a redirect.")
    else:
        yield _takes_events(sender, shown)


def _takes_events(sender: Sender, shown: str) -> Result:
    try:
        sender.commit([])
    except DeliveryError as error:
        remedy = "Its log says why."
        if "token" in str(error):
            remedy = "Make a token with `contrail token create`, with the scope ingest, and set it as [contrail] token."
        return Result("problem", f"{shown} takes no events: {error}.", remedy)
    return Result("ok", f"The server at {shown} is healthy, and takes this Airflow's events.")
