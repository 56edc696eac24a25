"""Copy what a running Marquez holds, through its API and without changing it."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from contrail.answers.changes.tags import add_tag
from contrail.client.backend import Backend
from contrail.client.typed import change
from contrail.model.facets import Json
from contrail.model.names import uri
from contrail.model.times import format_time, parse_time
from contrail.store import StoreUnavailableError
from contrail.store.database.engines import without_password
from contrail.support.errors import ContrailError

PAGE = 500

_T = TypeVar("_T")
_PAUSES = (1, 5, None)
# Left to itself, Marquez lists only what lies between 1970 and 2030.
_FIRST, _LAST = parse_time("0002-01-01"), "9999-01-01T00:00:00Z"


class _Events(msgspec.Struct, rename="camel"):
    events: list[Json]
    total_count: int = 0


class _Tagged(msgspec.Struct):
    name: str
    tags: list[str] | None = None
    fields: "list[_Tagged] | None" = None


class _Lists(msgspec.Struct):
    namespaces: list[_Tagged] = []
    datasets: list[_Tagged] = []


@dataclass
class ImportOutcome:
    added: int = 0
    duplicates: int = 0
    tags: int = 0
    refused: list[str] = field(default_factory=list)


class Marquez:
    def __init__(self, url: str) -> None:
        self.url = without_password(url)
        key = os.environ.get("MARQUEZ_API_KEY", "").strip()
        base = f"{url.rstrip('/').removesuffix('/api/v1')}/api/v1"
        headers = {}
        if key:
            headers["Authorization"] = f"Bearer {key}"
        try:
            self._client = httpx.Client(base_url=base, headers=headers, timeout=httpx.Timeout(600, connect=10))
        except (httpx.InvalidURL, UnicodeError):
            raise ContrailError(
                f"{self.url!r}, or MARQUEZ_API_KEY, holds characters that HTTP does not allow"
            ) from None

    def close(self) -> None:
        self._client.close()

    def count_events(self, since: str | None) -> int:
        return self._events(_start_of(since), limit=1).total_count

    def events(self, since: str | None) -> Iterator[list[Json]]:
        """Pages of events, oldest first.

        Marquez orders equal times by chance, so an offset would skip some. Each page starts where the last one ended.
        """
        after = _start_of(since)
        limit = PAGE
        seen: set[bytes] = set()
        while True:
            page = self._events(after, limit).events
            texts = [msgspec.json.encode(event) for event in page]
            new = [event for event, text in zip(page, texts, strict=True) if text not in seen]
            if new:
                yield new
            if len(page) < limit:
                return
            # One microsecond earlier, since Marquez's database and Contrail may round a finer time differently.
            end = parse_time(page[-1]["eventTime"]) - 1
            if end > after:
                after, limit, seen = end, PAGE, set(texts)
            else:
                limit *= 2  # the whole page has one time, so only a longer page gets past it
                seen.update(texts)

    def namespaces(self) -> list[str]:
        return [each.name for each in self._listed("namespaces", "namespaces")]

    def tags(self, namespace: str) -> Iterator[tuple[str, str | None, str]]:
        """A dataset's URI, a column or None, and a tag."""
        for dataset in self._listed(f"namespaces/{quote(namespace, safe='')}/datasets", "datasets"):
            for column, tags in ((None, dataset.tags), *((each.name, each.tags) for each in dataset.fields or ())):
                yield from ((uri(namespace, dataset.name), column, tag) for tag in tags or ())

    def _listed(self, path: str, key: str) -> Iterator[_Tagged]:
        offset = 0
        while page := getattr(self._get(path, _Lists, limit=PAGE, offset=offset), key):
            yield from page
            offset += len(page)

    def _events(self, after: int, limit: int) -> _Events:
        span = {"after": format_time(after), "before": _LAST}
        return self._get("events/lineage", _Events, sortDirection="asc", limit=limit, **span)

    def _get(self, path: str, kind: type[_T], **params: Any) -> _T:
        for pause in _PAUSES:
            try:
                response = self._client.get(path, params=params)
                if response.is_success:
                    return msgspec.json.decode(response.content, type=kind)
                problem, may_pass = f"it answered HTTP {response.status_code}", response.is_server_error
            except httpx.HTTPError as error:
                problem, may_pass = str(error), not isinstance(error, httpx.UnsupportedProtocol | httpx.ConnectError)
            except msgspec.DecodeError:
                problem, may_pass = "its answer is not that of Marquez's API, whose usual port is 5000", False
            if not (may_pass and pause):
                break
            time.sleep(pause)
        raise ContrailError(f"cannot read {path} from Marquez at {self.url}: {problem}")


def copy_events(marquez: Marquez, backend: Backend, since: str | None, report: ImportOutcome) -> Iterator[int]:
    """Yield the size of each page once it is committed."""
    reached = since
    try:
        for page in marquez.events(since):
            receipt = backend.ingest([msgspec.json.encode(_without_null_facets(event)) for event in page])
            report.added += receipt.added
            report.duplicates += receipt.duplicates
            report.refused += [f"the event at {page[at].get('eventTime')}: {reason}" for at, reason in receipt.refused]
            reached = format_time(parse_time(page[-1]["eventTime"]) - 1)
            yield len(page)
    except ContrailError as error:
        if reached == since:
            raise
        raise ContrailError(f"{error}. What came before is stored: go on with --since {reached}") from None


def copy_tags(marquez: Marquez, backend: Backend, report: ImportOutcome) -> None:
    for namespace in marquez.namespaces():
        # One odd name can keep Marquez from listing its namespace, which must not cost the others their tags.
        with _reported(report, f"the tags in {namespace}"):
            for name, column, tag in marquez.tags(namespace):
                with _reported(report, f"the tag {tag} on {name}"):
                    change(backend, add_tag, name=name, tag=tag, column=column)
                    report.tags += 1


@contextlib.contextmanager
def _reported(report: ImportOutcome, what: str) -> Iterator[None]:
    try:
        yield
    except StoreUnavailableError:
        raise
    except ContrailError as error:
        report.refused.append(f"{what}: {error}")


def _without_null_facets(event: Json) -> Json:
    """Marquez adds a null for each facet that it knows and the event lacks, which would displace a real value."""
    holders = [event.get("run"), event.get("job"), *(event.get("inputs") or ()), *(event.get("outputs") or ())]
    for holder in filter(None, holders):
        for key in ("facets", "inputFacets", "outputFacets"):
            holder[key] = {name: facet for name, facet in (holder.get(key) or {}).items() if facet is not None}
            if not holder[key]:
                del holder[key]
    return event


def _start_of(since: str | None) -> int:
    if not since:
        return _FIRST
    return parse_time(since)
