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
_WEBHOOK_SCHEMES = {"json", "jsons", "form", "forms", "xml", "xmls"}
_PLAIN_SCHEMES = {*_WEBHOOK_SCHEMES, "mailto", "mailtos", "syslog", "rsyslog"}
"""These work without a secret. The URLs of other services are made of tokens."""
_SECRET_KEY = re.compile(r"pass|pwd|token|key|secret|auth|sig|credential|cookie|^code$", re.IGNORECASE)
_LONG_WORD = re.compile(r"[A-Za-z0-9]{20,}|[0-9a-fA-F-]{32,}|xox[a-z]-\w+")
_WORD = re.compile(r"[A-Za-z0-9]+")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+(?:[A-Z][a-z]{2,})*\d?|[A-Z]+|\d{1,4}|[a-z]\d{1,2}[a-z]")
"""Such as `alerts`, `dataAlerts`, `v2`, `OPS` or `k8s`."""
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_SHORTEST_TOKEN = 8
_FEWEST_RUNS_IN_TOKEN = 5
_HOST = re.compile(r"(?:\[[\w:.]*\]|[\w.${}-]*)(?::\d+)?")
_HTTP_LOGGERS = ("urllib3.connectionpool", "urllib3.connection", "urllib3.poolmanager", "urllib3.util.retry")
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


def may_hold_secret(url: str) -> bool:
    """Whether a URL that `check` takes spells out something other than plain words. Only its author can tell.

    >>> may_hold_secret("json://host1a/hook/s3cr3t"), may_hold_secret("json://host1a/api/v2/k8s/$TOKEN")
    (True, False)
    """
    parts = _URL.fullmatch(_VARIABLE.sub(_STAND_IN, url))
    if parts is None or parts["scheme"].lower() not in _WEBHOOK_SCHEMES:
        return False
    return not all(map(_PLAIN_WORD.fullmatch, _words_sent(parts["place"], parts["query"] or "")))


def shown(url: str) -> str:
    """All of it that may be told to anyone. In a service such as Slack, even the host's place holds a token.

    >>> shown("json://example.com:8080/hook?a=b"), shown("slack://T1/$B/#data"), shown("$HOOK/path")
    ('json://example.com:8080', 'slack://', '$HOOK')
    """
    parts = _URL.fullmatch(url)
    if parts is None:
        variable = _VARIABLE.match(url)
        return variable[0] if variable else ""
    authority = parts["place"].partition("/")[0]
    host = _HOST.match(authority.rpartition("@")[2])
    if host is None or parts["scheme"].lower() not in _PLAIN_SCHEMES:
        return f"{parts['scheme']}://"
    return f"{parts['scheme']}://{host[0]}"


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
    """A list that gets the HTTP status of each refusal that this thread's messages meet from now on.

    Its requests are no longer logged.
    """
    for name in _HTTP_LOGGERS:
        logging.getLogger(name).addFilter(_is_of_other_thread)
    statuses: list[str] = []
    _refusals.set(statuses)
    return statuses


def _is_of_other_thread(_: logging.LogRecord) -> bool:
    """urllib3 logs the path and the query of each request."""
    return _refusals.get(None) is None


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
    user = place.partition("/")[0].rpartition("@")[0]
    if scheme in _WEBHOOK_SCHEMES and user and _STAND_IN not in user:
        return "a token in place of a user and a password"
    for key, _, value in (pair.partition("=") for pair in query.split("&")):
        if _SECRET_KEY.search(unquote(key)) and value and _STAND_IN not in value:
            return "a password or a token among its parameters"
    if scheme not in _PLAIN_SCHEMES and _STAND_IN not in place + query:
        return "the service's token"
    if scheme in _WEBHOOK_SCHEMES and any(map(_is_jumbled, _words_sent(place, query))):
        return "what looks like a token"
    if scheme in _PLAIN_SCHEMES:
        place = place.partition("/")[2]  # a host's name may be long and random
    if any(map(_is_random, _LONG_WORD.findall(f"{place}?{query}"))):
        return "what looks like a token"
    return None


def _words_sent(place: str, query: str) -> list[str]:
    """Those of a webhook's path and parameters."""
    path = place.partition("/")[2]
    return _WORD.findall(unquote(f"{path}?{query}"))


def _is_jumbled(word: str) -> bool:
    """Letters and digits take turns in it more often than in a name."""
    has_digit = any(map(str.isdigit, word))
    return has_digit and len(word) >= _SHORTEST_TOKEN and len(_RUN.findall(word)) >= _FEWEST_RUNS_IN_TOKEN


def _is_random(word: str) -> bool:
    return not (word.isalpha() and word[1:].islower())
