"""Turn the journals of a container's Pythons into its summary. This runs in the container, as a Python ends."""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from contrail.capture import reports
from contrail.capture.fingerprint import texts
from contrail.capture.journal import JournalReader
from contrail.capture.ledger.ledger import Ledger
from contrail.capture.observation import Access, Definition, Observation
from contrail.capture.observed_facets import observation_facet
from contrail.capture.run_lineage import RunLineage
from contrail.capture.source import MAX_PARTS
from contrail.containers.summary import Defined, Lineage, Summary
from contrail.containers.terms import Terms
from contrail.delivery.scrub import Scrubber
from contrail.model import facets
from contrail.model.gaps import LOCAL_FILES, Gap
from contrail.model.lineage import DatasetId
from contrail.privacy import decisions


class _Lent:
    """Keeps the decisions that the task has lent."""

    def __init__(self, text: str | None) -> None:
        self._text = text
        self.new_lines: list[str] = []

    def read(self) -> str:
        if self._text is None:
            raise LookupError
        return self._text

    def add(self, text: str) -> None:
        lent = set(self.read().splitlines())
        self.new_lines = [line for line in text.splitlines() if line not in lent]


class _Decisions(decisions.Decisions):
    """Other tasks know a mounted file by the name of its source."""

    def __init__(self, terms: Terms) -> None:
        super().__init__()
        self._terms = terms

    def may_hold_cells(self, dataset: str) -> bool:
        return super().may_hold_cells(self._outside(dataset) or dataset)

    def note_cells(self, dataset: str) -> None:
        if outside := self._outside(dataset):
            super().note_cells(outside)

    def _outside(self, dataset: str) -> str | None:
        if dataset.startswith("file//"):
            name = DatasetId("file", dataset.removeprefix("file/"))
        else:
            namespace, _, table = dataset.rpartition("/")
            name = DatasetId(namespace, table)
        outside = self._terms.name_outside(name)
        return "/".join(outside) if outside else None


def sum_up(terms: Terms, journals: JournalReader, started: int, last_reports: Iterable[reports.Report]) -> Summary:
    lent = decisions.shared = _Lent(terms.decisions)
    # Decisions are also kept in a file below Airflow's home, which here may be a mounted one.
    with tempfile.TemporaryDirectory(dir=journals.folder) as home, _environment({"AIRFLOW_HOME": home}):
        seen = Observation(decisions=_Decisions(terms))
        ledger = Ledger(started, journals, seen, lambda path: terms.source_of(path) is not None)
        ledger.catch_up()
        for report in (reports.Settings(terms.written), *last_reports):
            ledger.add(report)
        ledger.finish()
        _add_declared(seen)
        summary = Summary(
            lineage=_lineage(seen, terms),
            definitions=list(_definitions(seen, terms)),
            is_sql_generated=seen.is_sql_generated,
            tool_code=[piece._replace(outputs=_names_outside(piece.outputs, terms)) for piece in seen.tool_code],
            code=dict(_code(seen, started)),
            gaps=[_with_mounts(gap, terms) for gap in seen.gaps],
            decisions=lent.new_lines,
        )
        with _environment(dict.fromkeys(terms.given_variables)):
            _scrub(summary, seen)
    return summary


def _scrub(summary: Summary, seen: Observation) -> None:
    """The task judges the paths, as only it knows its run's secrets. What stays of them here is vouched for."""
    scrubber = Scrubber(values=seen.concealed, code=seen.code, decisions=seen.decisions)
    event: facets.Json = {
        "run": {"facets": {facets.OBSERVATION: observation_facet(summary.gaps, saw_data=True)}},
        "inputs": [name._asdict() for name, _ in summary.lineage.inputs],
        "outputs": [name._asdict() for name, _ in summary.lineage.outputs],
    }
    event = scrubber.event(event, has_data=True)
    summary.names = [dataset[key] for dataset in event["inputs"] + event["outputs"] for key in ("namespace", "name")]
    summary.gaps = [Gap(**gap) for gap in event["run"]["facets"][facets.OBSERVATION].get("gaps", ())]
    summary.names += [entry for gap in summary.gaps for entry in gap.systems]
    summary.queries = list(dict.fromkeys((scrubber.sql(sql, dialect), dialect) for sql, dialect in seen.queries))


def _code(seen: Observation, started: int) -> Iterator[tuple[str, str]]:
    """Without what was made during the run, as the script of `@task.docker` is."""
    for path in sorted(seen.used_code)[:MAX_PARTS]:
        is_older = os.path.isfile(path) and os.stat(path).st_mtime_ns < started
        text = texts.of_script(path) if is_older else None
        if text is not None:
            yield path, hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _add_declared(seen: Observation) -> None:
    stated = RunLineage(seen)
    for side, item in seen.declared:
        try:
            stated.state(side, item)
        except (TypeError, KeyError, ImportError):
            seen.gaps.append(Gap("stated a dataset that could not be named"))
    for side, dataset in stated.stated:
        getattr(seen, side).setdefault(DatasetId(dataset["namespace"], dataset["name"]), Access("declared"))
        if side == "inputs":  # it may feed any output
            for output in seen.outputs.values():
                output.sources = None


def _lineage(seen: Observation | Definition, terms: Terms) -> Lineage:
    lineage = Lineage(list(_accesses(seen.inputs, terms)), list(_accesses(seen.outputs, terms)))
    for edge in seen.columns:
        source, target = terms.name_outside(edge.source), terms.name_outside(edge.target)
        if source and target:
            lineage.columns.append(replace(edge, source=source, target=target))
    return lineage


def _accesses(accesses: Mapping[DatasetId, Access], terms: Terms) -> Iterator[tuple[DatasetId, Access]]:
    for name, access in accesses.items():
        if access.sources is not None:
            access.sources = _names_outside(access.sources, terms)
        origins = access.origins
        origins.followed = _names_outside(origins.followed, terms)
        escapes = ((terms.name_outside(each.source), each) for each in origins.escaped)
        origins.escaped = {each._replace(source=source) for source, each in escapes if source}
        if access.previous_name:
            access.previous_name = terms.name_outside(access.previous_name)
        if outside := terms.name_outside(name):
            yield outside, access


def _definitions(seen: Observation, terms: Terms) -> Iterator[Defined]:
    for definition in seen.definitions:
        if name := terms.name_outside(definition.dataset):
            yield Defined(name, definition.kind, time.time() - definition.seen_at, _lineage(definition, terms))


def _names_outside(names: Iterable[DatasetId], terms: Terms) -> set[DatasetId]:
    return set(filter(None, map(terms.name_outside, names)))


def _with_mounts(gap: Gap, terms: Terms) -> Gap:
    """What could reach the container's files could reach the sources of its mounts, and no other file that lasts."""
    scope: list[str] = []
    for entry in gap.systems:
        if entry == LOCAL_FILES:
            scope += [mount.namespace for mount in terms.mounts if mount.namespace]
        elif outside := terms.name_outside(DatasetId(entry, "")):
            scope.append(outside.namespace)
    return gap._replace(systems=tuple(dict.fromkeys(scope)) or gap.systems)


@contextmanager
def _environment(changes: Mapping[str, str | None]) -> Iterator[None]:
    before = {name: os.environ.pop(name) for name in changes if name in os.environ}
    os.environ.update({name: value for name, value in changes.items() if value is not None})
    try:
        yield
    finally:
        for name in changes:
            os.environ.pop(name, None)
        os.environ.update(before)
