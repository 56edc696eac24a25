"""Take a container's summary into the task's recording.

The summary is untrusted. It is bounded and checked against its type. Its names go past the ledger, which would look
them up on this machine's disk, and straight into the result.
"""

import re
import time
from collections.abc import Iterable
from dataclasses import replace

import msgspec

from contrail.capture import reports
from contrail.capture.ledger.coverage import MAX_GAPS
from contrail.capture.ledger.datasets import MAX_QUERIES
from contrail.capture.ledger.ledger import Ledger
from contrail.capture.ledger.summary import MAX_DATASETS
from contrail.capture.observation import Access, Definition, Observation
from contrail.capture.recording import Recording
from contrail.capture.source import MAX_PARTS
from contrail.containers import lines
from contrail.containers.summary import Lineage, Summary
from contrail.model.gaps import ANYWHERE, LOCAL_FILES, Gap
from contrail.model.lineage import DatasetId

MAX_NAME_CHARACTERS = 4_096
MAX_REASON_CHARACTERS = 300
MAX_DECISIONS = 5_000
MAX_AGE_SECONDS = 365 * 24 * 3600

_DECISION = re.compile(r"[-+][A-Za-z0-9+/]{8}")
_TAKEN_FACETS = ("dataQualityAssertions",)


def unseen(reason: str) -> Gap:
    return Gap(reason, "elsewhere", None, (ANYWHERE, LOCAL_FILES))


SWITCHED_OFF = unseen("ran a container, and [contrail] containers is not true")
SILENT = unseen("ran a container in which no Python could be watched")
CUT_SHORT = unseen("ran a container whose Python did not reach its end")


def take(recording: Recording, log: Iterable[bytes], key: str) -> None:
    heard = lines.hear(log)
    if heard.is_cut_short:
        recording.add(CUT_SHORT)
    elif heard.sealed is None:
        recording.add(SILENT)
    if heard.sealed is None:
        return
    try:
        summary = _checked(lines.unseal(heard.sealed, key))
    except lines.Unreadable as error:
        recording.add(unseen(f"ran a container whose report {error}"))
        return
    _add(recording, summary)


def _checked(text: bytes) -> Summary:
    try:
        summary = msgspec.json.decode(text, type=Summary)
    except (ValueError, RecursionError, msgspec.MsgspecError):  # its message may quote the report
        raise lines.Unreadable("is not valid") from None
    lineages = [summary.lineage, *(definition.lineage for definition in summary.definitions)]
    sides = [side for lineage in lineages for side in (lineage.inputs, lineage.outputs)]
    is_bounded = (
        all(len(each) <= 2 * MAX_DATASETS for each in sides)
        and len(summary.definitions) <= MAX_DATASETS
        and len(summary.gaps) <= 2 * MAX_GAPS
        and len(summary.code) <= MAX_PARTS
        and len(summary.queries) <= MAX_QUERIES
        and len(summary.decisions) <= MAX_DECISIONS
    )
    if not is_bounded:
        raise lines.Unreadable("is too large")
    is_valid = (
        all(_is_name(part) for side in sides for name, _ in side for part in name)
        and all(map(_is_gap, summary.gaps))
        and all(map(_DECISION.fullmatch, summary.decisions))
    )
    if not is_valid:
        raise lines.Unreadable("is not valid")
    return summary


def _is_name(text: str) -> bool:
    return 0 < len(text) <= MAX_NAME_CHARACTERS and "\0" not in text


def _is_gap(gap: Gap) -> bool:
    text = gap.reason + (gap.subject or "")
    return len(text) <= MAX_REASON_CHARACTERS and text.isprintable() and all(map(_is_name, gap.systems))


def _add(recording: Recording, summary: Summary) -> None:
    if not isinstance(recording.destination, Ledger):
        recording.add(unseen("ran a container from a child process"))
        return
    recording.add(reports.Names(summary.names))
    for gap in summary.gaps:
        recording.add(gap._replace(reason=f"in its container: {gap.reason}"))
    seen = Observation(queries=summary.queries, is_sql_generated=summary.is_sql_generated, tool_code=summary.tool_code)
    seen.code_elsewhere = summary.code
    _fill(seen, summary.lineage)
    for defined in summary.definitions:
        seen_at = time.time() - min(max(defined.age, 0), MAX_AGE_SECONDS)
        seen.definitions.append(Definition(defined.dataset, defined.kind, seen_at))
        _fill(seen.definitions[-1], defined.lineage)
    recording.destination.add_finished(seen, summary.decisions)


def _fill(seen: Observation | Definition, lineage: Lineage) -> None:
    seen.inputs = _by_name(lineage.inputs)
    seen.outputs = _by_name(lineage.outputs)
    seen.columns = {edge for edge in lineage.columns if edge.target in seen.outputs}


def _by_name(accesses: list[tuple[DatasetId, Access]]) -> dict[DatasetId, Access]:
    taken = {}
    for name, access in accesses:
        facets = {key: facet for key, facet in access.facets.items() if key in _TAKEN_FACETS}
        taken[name] = replace(access, facets=facets)
    return taken
