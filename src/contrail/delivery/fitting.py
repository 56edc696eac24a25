"""Turn an event that a store would refuse into events that it takes.

A run's inputs and outputs add up over its events. So the large facets of datasets travel ahead in events of their own,
and the last event names the datasets and tells how the run ended. What cannot be sent at all marks the run as partial.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from contrail.model import events, facets
from contrail.model.facets import Json
from contrail.model.gaps import Gap, gap_json
from contrail.model.times import format_time, parse_time
from contrail.support.errors import ContrailError

STORE_BYTES = events.MAX_EVENT_BYTES - (1 << 20)
SMALLER_BYTES = (900_000, 200_000)
"""Sizes to try where an event is refused. Kafka and nginx take 1 MB by default, and some clouds a quarter of that."""
MAX_DETAIL_BYTES = 256 << 20
"""For all the events that one event becomes."""
SMALL_FACET_BYTES = 1_000
TOO_LARGE = "some facets were too large to send"
REFUSED = "a part of its lineage was refused on its way"
UNNAMED = "unnamed"

_SIDES = ("inputs", "outputs")
_OWNERS = ("run", "job", "dataset")
_FACET_GROUPS = ("facets", "inputFacets", "outputFacets")
_ENVELOPE = ("eventType", "eventTime", "producer", "schemaURL")

Listed = tuple[str, Json]
"""A dataset, after the side of the event that lists it."""


def encode(value: Any) -> bytes:
    return json.dumps(value).encode()


def fit(event: Json, *, max_bytes: int = STORE_BYTES, detail_bytes: int = MAX_DETAIL_BYTES) -> list[Json]:
    """The event itself if it is acceptable, or else events of at most `max_bytes` each, in the order to send them in.

    Large facets of datasets are left out once they add up to `detail_bytes`.
    """
    if not all(map(_has_valid_name, _owners(event))):
        event = _with_valid_names(event)
    body = encode(event)
    is_small = len(body) <= max_bytes and len(body) <= max(detail_bytes, min(SMALLER_BYTES))
    if is_small and _is_accepted(body):
        return [event]
    return _Splitter(max_bytes, detail_bytes).split(event)


class _Splitter:
    def __init__(self, max_bytes: int, detail_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._room = detail_bytes
        self._has_left_out = False

    def split(self, event: Json) -> list[Json]:
        # The last event has a quarter of its size for the run, a quarter for the job, and nearly half for datasets.
        last = {key: value for key, value in event.items() if key not in _SIDES}
        for key in last.keys() & set(_OWNERS):
            last[key] = self._within(last[key], self._max_bytes // 4)
        details: list[Listed] = []  # datasets with their large facets
        outlines: list[Listed] = []  # every dataset, without them
        for side in _SIDES:
            for dataset in event.get(side) or ():
                dataset = self._within(dataset, self._max_bytes * 9 // 10)
                outline = _without_large_facets(dataset, SMALL_FACET_BYTES)
                outlines.append((side, outline))
                if outline != dataset and self._has_room_for(dataset):
                    details.append((side, dataset))

        groups = list(_groups(details, self._max_bytes * 9 // 10))
        groups += _groups(outlines, self._max_bytes * 4 // 10)
        if outlines:
            last |= groups.pop()
        if self._has_left_out and "run" in last:
            last = _marked_as_partial(last, TOO_LARGE)
        leading = _with_gaps(heading(event), last, self._max_bytes // 20)
        return [*(leading | group for group in groups), last]

    def _within(self, owner: Json, max_bytes: int) -> Json:
        """A run, job or dataset without the facets that are too deep, and without its largest ones if need be."""
        kept = {key: value for key, value in owner.items() if key not in _FACET_GROUPS}
        room = max_bytes - len(encode(kept))
        sized = [(len(encode({name: facet})), group, name) for group, name, facet in _facets(owner)]
        for size, group, name in sorted(sized):
            facet = owner[group][name]
            if size <= room and not _is_too_deep(facet, size):
                kept.setdefault(group, {})[name] = facet
                room -= size
            else:
                self._has_left_out = True
        return kept

    def _has_room_for(self, dataset: Json) -> bool:
        size = len(encode(dataset))
        if size > self._room:
            self._has_left_out = True
            return False
        self._room -= size
        return True


def _facets(owner: Json) -> Iterator[tuple[str, str, Any]]:
    for group in _FACET_GROUPS:
        if isinstance(owner.get(group), dict):
            for name, facet in owner[group].items():
                yield group, name, facet


def _without_large_facets(dataset: Json, max_bytes: int) -> Json:
    kept = {"namespace": dataset["namespace"], "name": dataset["name"]}
    for group, name, facet in _facets(dataset):
        if len(encode(facet)) <= max_bytes:
            kept.setdefault(group, {})[name] = facet
    return kept


def _groups(datasets: list[Listed], max_bytes: int) -> Iterator[Json]:
    """The `inputs` and `outputs` of one event after another."""
    group: Json = {"inputs": [], "outputs": []}
    total = count = 0
    for side, dataset in datasets:
        size = len(encode(dataset)) + len(", ")
        if count and (total + size > max_bytes or count == events.MAX_DATASETS):
            yield group
            group = {"inputs": [], "outputs": []}
            total = count = 0
        group[side].append(dataset)
        total += size
        count += 1
    if count:
        yield group


def heading(event: Json) -> Json:
    """What says whose datasets an event carries, and ends no run."""
    known = {key: event[key] for key in _ENVELOPE if key in event}
    if known.get("eventType") in ("COMPLETE", "FAIL", "ABORT"):
        known["eventType"] = "RUNNING"
    if "run" in event:
        known["run"] = {"runId": event["run"]["runId"]}
    if "job" in event:
        known["job"] = {"namespace": event["job"]["namespace"], "name": event["job"]["name"]}
    return known


def stand_ins(refused: Json) -> list[Json]:
    """What to try in place of an event that was refused: its datasets' names and its state, or else only its state."""
    try:
        bare = _with_gaps(heading(refused) | {"eventType": refused["eventType"]}, refused, min(SMALLER_BYTES) // 20)
        bare = _marked_as_partial(bare, REFUSED)
        names = {side: [_without_large_facets(each, 0) for each in refused.get(side) or ()] for side in _SIDES}
    except (KeyError, TypeError, ContrailError):  # it tells of no run
        return []
    return [bare | names, bare]


def _with_gaps(part: Json, event: Json, max_bytes: int) -> Json:
    """So that the run's gaps are kept, should this part come to mark it as partial."""
    known = ((event.get("run") or {}).get("facets") or {}).get(facets.OBSERVATION)
    if not known or known.get("coverage") == "full" or len(encode(known)) > max_bytes:
        return part
    return part | {"run": part["run"] | {"facets": {facets.OBSERVATION: known}}}


def _marked_as_partial(event: Json, reason: str) -> Json:
    run_facets = event["run"].get("facets", {})
    known = run_facets.get(facets.OBSERVATION, {})
    coverage = "none" if known.get("coverage") == "none" else "partial"
    reasons = list(dict.fromkeys([*known.get("reasons", ()), reason]))
    gap = gap_json(Gap(reason, "limit"))
    gaps = [*(other for other in known.get("gaps", ()) if other != gap), gap]
    observation = facets.facet(facets.OBSERVATION, coverage=coverage, reasons=reasons, gaps=gaps)
    marked = event | {"run": event["run"] | {"facets": run_facets | {facets.OBSERVATION: observation}}}
    if event.get("eventType") == "RUNNING":
        # It may be a leading part, which has the time of the run's end. The facet of the latest event counts.
        marked["eventTime"] = format_time(parse_time(event["eventTime"]) + 1)
    return marked


def _is_accepted(body: bytes) -> bool:
    try:
        events.check_event(body)
    except events.InvalidEventError:
        return False
    return True


def _is_too_deep(facet: Any, size: int) -> bool:
    if size < events.MAX_NESTING:
        return False
    as_deep_as_on_a_dataset = {"namespace": "", "name": "", "facets": {"facet": [facet]}}
    return not _is_accepted(encode({"eventTime": "", "dataset": as_deep_as_on_a_dataset}))


def _owners(event: Json) -> Iterator[Json]:
    yield from (event[key] for key in ("job", "dataset") if event.get(key))
    for side in _SIDES:
        yield from event.get(side) or ()


def _has_valid_name(owner: Json) -> bool:
    return all(_valid_name(owner.get(key)) == owner.get(key) for key in ("namespace", "name"))


def _with_valid_names(event: Json) -> Json:
    """A name changes wherever it stands, so that column lineage still points at its dataset."""
    invalid = [owner for owner in _owners(event) if not _has_valid_name(owner)]
    changes = {repr((owner.get("namespace"), owner.get("name"))) for owner in invalid}

    def rename(named: Json) -> Json:
        namespace, name = named.get("namespace"), named.get("name")
        if ("namespace" in named or "name" in named) and repr((namespace, name)) in changes:
            return named | {"namespace": _valid_name(namespace), "name": _valid_name(name)}
        return named

    renamed: Json = json.loads(encode(event), object_hook=rename)
    return renamed


def _valid_name(name: object) -> str:
    """Names that differ stay apart."""
    text = "" if name is None else str(name)
    text = text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()
    if len(text) <= events.MAX_NAME_LENGTH:
        return text or UNNAMED
    ending = "~" + hashlib.sha256(text.encode()).hexdigest()[:16]
    return text[: events.MAX_NAME_LENGTH - len(ending)] + ending
