"""Read how much of a run was seen, and its gaps."""

from typing import Any, NamedTuple

import msgspec

from contrail.model import facet_types as f
from contrail.model.events import Facets
from contrail.model.facets import Coverage
from contrail.model.gaps import Gap
from contrail.model.names import standard_namespace
from contrail.store.database import gap_lists
from contrail.store.database.documents import Document
from contrail.store.parse.memo import Memo

_UNEXPLAINED = Gap("was not seen in full")
_FAILED_EXTRACTION = gap_lists.document_of([Gap("its producer failed to extract its lineage")])


class Seen(NamedTuple):
    coverage: Coverage
    gaps: Document | None
    summary: msgspec.Raw | None
    """The coverage and the reasons, where capture watched the run."""


def of_run(run_facets: Facets | None) -> Seen | None:
    if not run_facets:
        return None
    if f.OBSERVATION.name in run_facets:
        seen = _OBSERVATIONS.get(run_facets[f.OBSERVATION.name])
        if seen:
            return seen
    errors = f.EXTRACTION_ERROR.read(run_facets)
    if errors and errors.failed_tasks:
        return Seen("partial", _FAILED_EXTRACTION, None)
    return None


def _read(text: bytes) -> Seen | None:
    observation = f.OBSERVATION.parse(text)
    if observation is None:
        return None
    summary = msgspec.Raw(msgspec.json.encode(f.Observation(observation.coverage, observation.reasons)))
    if observation.coverage == "full":
        return Seen("full", None, summary)
    return Seen(observation.coverage, gap_lists.document_of(_gaps(observation)), summary)


def _gaps(observation: f.Observation) -> list[Gap]:
    """A reason that comes without a scope, or with one that cannot be read, may have reached anything."""
    sent = observation.gaps if isinstance(observation.gaps, list) else []
    gaps = [_gap(each) for each in sent]
    explained = {gap.reason for gap in gaps}
    gaps += [Gap(str(reason)) for reason in observation.reasons or () if str(reason) not in explained]
    return gaps or [_UNEXPLAINED]


def _gap(sent: Any) -> Gap:
    if not isinstance(sent, dict):
        return _UNEXPLAINED
    fields = [sent.get(name, Gap._field_defaults.get(name)) for name in Gap._fields]
    try:
        gap = msgspec.convert(fields, Gap)
    except msgspec.ValidationError:
        return Gap(str(sent.get("reason") or _UNEXPLAINED.reason))
    return gap._replace(systems=tuple(map(_standard_entry, gap.systems)))


def _standard_entry(entry: str) -> str:
    """A namespace is spelled as the store spells it, so that it matches its datasets."""
    is_namespace = "://" in entry and not entry.endswith("://")
    return standard_namespace(entry) if is_namespace else entry


_OBSERVATIONS = Memo(_read)
