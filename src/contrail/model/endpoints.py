"""An endpoint is an HTTP API's dataset: `https://host[:port]` and a path such as `/v1/users/*/orders`.

This module removes what is an id or a token by its form. `privacy/endpoints.py` removes what may be data.
"""

import re
from functools import lru_cache
from urllib.parse import unquote

from contrail.model.lineage import DatasetId, FileId
from contrail.model.paths import without_dates

ANY = "*"
MAX_SEGMENTS = 20
MAX_SEGMENT_CHARACTERS = 100

_URL = re.compile(r"(?i)(https?)://(?:[^/?#]*@)?([^/?#]+)([^?#]*)")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_VERSION = re.compile(r"\d{1,2}(?:\.\d{1,2})?")
_BEFORE_A_VERSION = ("", "api", "rest", "version")
_BEFORE_A_TOKEN = re.compile(r"(?i)(?:api|access|auth)?[-_]?(?:key|token|secret)")
_ID = re.compile(r"@|\d{5}|[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-|^[\W\d_]*(?:\.[a-z]+)?$")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


def is_endpoint(dataset: DatasetId) -> bool:
    return dataset.namespace.startswith(("http://", "https://"))


def endpoint_at(url: str) -> FileId | None:
    """None for any other kind of URL.

    >>> endpoint_at("https://me:secret@API.example:443/api/2/users/7/orders/?page=2")
    FileId(namespace='https://api.example', name='/api/2/users/*/orders')
    """
    found = _URL.match(url)
    if found is None:
        return None
    scheme = found[1].lower()
    host = found[2].lower().removesuffix(_DEFAULT_PORTS[scheme])
    segments = [segment for segment in found[3].split("/") if segment][:MAX_SEGMENTS]
    kept = []
    previous = ""
    for position, segment in enumerate(segments, start=1):
        is_version = previous in _BEFORE_A_VERSION and position < len(segments) and _VERSION.fullmatch(segment)
        if is_version:
            kept.append(segment)
        elif segment.isdigit():
            kept.append(ANY)
        else:
            kept.append(_without_ids(segment, previous))
        previous = segment
    return FileId(f"{scheme}://{host}", "/" + "/".join(kept))


def endpoints_for(url: str) -> list[FileId]:
    """Those that a request to this URL may have been reported as: without its ids, or without one more segment."""
    endpoint = endpoint_at(url)
    if endpoint is None:
        return []
    segments = endpoint.name.split("/")
    paths = ("/".join([*segments[:at], ANY, *segments[at + 1 :]]) for at in reversed(range(1, len(segments))))
    return [endpoint, *(FileId(endpoint.namespace, path) for path in paths)]


@lru_cache(maxsize=1 << 10)
def _without_ids(segment: str, previous: str) -> str:
    if len(segment) > MAX_SEGMENT_CHARACTERS or _BEFORE_A_TOKEN.fullmatch(previous):
        return ANY
    text = unquote(segment.partition(";")[0])  # a session's id may follow a semicolon
    text = without_dates(text)
    if "/" in text or _ID.search(text) or any(map(_is_random, _LONG_RUN.findall(text))):
        return ANY
    return text


def _is_random(run: str) -> bool:
    """Names are made of words, where a token changes between cases and digits all the time.

    >>> [_is_random(run) for run in ("getUserById", "covid19cases", "NffrFeUfNV2Hib", "a3f9c2e1")]
    [False, False, True, True]
    """
    words = _WORD.findall(run)
    numbers = sum(word.isdigit() for word in words)
    if numbers > 1 or (numbers and len(run) >= 24):
        return True
    is_choppy = len(words) * 3 > len(run)
    return (is_choppy and len(run) >= 12) or max(map(len, words)) >= 24
