"""The URL of a receiver of alerts. It is stored as it was written, so each secret in it must be a `$VARIABLE`."""

import logging
import os
import re
from contextvars import ContextVar
from typing import Any
from urllib.parse import unquote

from contrail.support.errors import ContrailError

LONGEST = 2000

_VARIABLE = re.compile(r"\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)\}", re.ASCII)
_STAND_IN = "\0"
_URL = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*)://(?P<place>[^?]*)(?:\?(?P<query>.*))?")
_PLAIN_SCHEMES = {"json", "jsons", "form", "forms", "xml", "xmls", "mailto", "mailtos", "syslog", "rsyslog"}
"""These work without a secret. The URLs of other services are made of tokens."""
_SECRET_KEY = re.compile(r"pass|pwd|token|key|secret|auth|sig|credential|cookie|^code$", re.IGNORECASE)
_LONG_WORD = re.compile(r"[A-Za-z0-9]{20,}|[0-9a-fA-F-]{32,}|xox[a-z]-\w+")
_STATUS = re.compile(r"(?:error|status|code)=([345]\d\d)\b")
_FORMS = "A webhook is json://HOST/PATH, or jsons:// with TLS. Mail is mailto://HOST?from=ADDRESS&to=ADDRESS"
_ADVICE = "Put it in an environment variable, and write $NAME in its place. The whole URL may be one variable"
_refusals: ContextVar[list[str]] = ContextVar("contrail_refusals")


def check(url: str) -> None:
    """Raise if it is no URL, or spells out a secret. No error repeats any of it."""
    if len(url) > LONGEST or not url.isprintable():
        raise ContrailError(f"a receiver's URL is one line of at most {LONGEST:,} characters")
    text = _VARIABLE.sub(_STAND_IN, url)
    if text.startswith(_STAND_IN):
        text = f"variable://{text}"
    parts = _URL.fullmatch(text)
    if parts is None:
        raise ContrailError("`to` is a URL such as mailto://... or jsons://..., or a $VARIABLE that holds one")
    if parts["scheme"].lower() in ("http", "https") and _STAND_IN not in text:
        raise ContrailError(f"{_FORMS}. If this is a URL of Slack, Teams or the like, it is a secret. {_ADVICE}")
    secret = _secret_in(parts["scheme"].lower(), parts["place"], parts["query"] or "")
    if secret:
        raise ContrailError(f"this URL holds {secret}, which the store must not keep. {_ADVICE}")


def check_service(url: str) -> None:
    """Raise if Apprise cannot use it. One with variables can be tried only where they are set."""
    if not variables(url):
        service(url)


def service(url: str) -> Any:
    """Apprise's object for the URL, with its variables expanded. Nothing is sent."""
    import apprise

    logging.getLogger("apprise").addFilter(_withhold)
    expanded = expand(url)
    if expanded.lower().startswith("mailto") and "format=" not in expanded:
        expanded += "&format=text" if "?" in expanded else "?format=text"
    try:
        found = apprise.Apprise.instantiate(expanded, apprise.AppriseAsset(async_mode=False))
    except Exception:  # its text may hold the URL
        found = None
    if found is None:
        raise ContrailError(f"Apprise cannot use this URL. {_FORMS}")
    return found


def variables(url: str) -> list[str]:
    return [plain or braced for plain, braced in _VARIABLE.findall(url)]


def expand(url: str) -> str:
    for name in variables(url):
        if not os.environ.get(name, "").strip():
            raise ContrailError(f"the environment variable {name} is not set where alerts are sent from")
    return _VARIABLE.sub(lambda found: os.environ[found[1] or found[2]].strip(), url)


def watch_refusals() -> list[str]:
    """A list that gets the HTTP status of each refusal that this thread's messages meet from now on."""
    statuses: list[str] = []
    _refusals.set(statuses)
    return statuses


def _withhold(record: logging.LogRecord) -> bool:
    """Apprise logs URLs, and what receivers reply. Of all that, only a refusal's HTTP status is safe to tell."""
    status = _STATUS.search(record.getMessage())
    if status and record.levelno >= logging.WARNING:
        _refusals.get([]).append(status[1])
    return False


def _secret_in(scheme: str, place: str, query: str) -> str | None:
    login = place.rpartition("@")[0]
    password = login.partition(":")[2]
    is_port = re.match(r"\d+/", password)  # as in mailto://host:25/ann@example.com
    if password and not is_port and not password.startswith(_STAND_IN):
        return "a password"
    for key, _, value in (pair.partition("=") for pair in query.split("&")):
        if _SECRET_KEY.search(unquote(key)) and value and _STAND_IN not in value:
            return "a password or a token among its parameters"
    if scheme not in _PLAIN_SCHEMES and _STAND_IN not in place + query:
        return "the service's token"
    if scheme in _PLAIN_SCHEMES:
        place = place.partition("/")[2]  # a host's name may be long and random
    if any(map(_is_random, _LONG_WORD.findall(f"{place}?{query}"))):
        return "what looks like a token"
    return None


def _is_random(word: str) -> bool:
    return not (word.isalpha() and word[1:].islower())
