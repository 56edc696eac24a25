"""Tagged personal data that new SQL would carry into a dataset."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from contrail.answers.questions.tables import Table
from contrail.check.changes import only_in
from contrail.check.dbt_changes import DbtComparison
from contrail.check.dbt_models import Model
from contrail.check.dbt_revision import DbtRevision
from contrail.check.names import KnownTables, key_of
from contrail.check.revision import Revision
from contrail.check.table_names import TableNames
from contrail.check.units import Edge, Unit
from contrail.code.places import Place


class Exposure(NamedTuple):
    edge: Edge
    place: Place
    is_certain: bool


def new_exposures(base: Revision, head: Revision, known: KnownTables) -> list[Exposure]:
    """A copy that the base made too, under whatever column name, is not new."""
    added = only_in(head, base)
    copied = {edge[:3] for unit in base.units for edge in unit.edges}
    leaving: dict[tuple[str, str], list[tuple[Edge, Unit]]] = defaultdict(list)
    for unit in head.units:
        for edge in unit.edges:
            leaving[edge[:2]].append((edge, unit))
    found: dict[tuple[str, str], Exposure] = {}
    waiting = [each for unit in added for each in _first_steps(unit, known) if each.edge[:3] not in copied]
    waiting.sort(key=lambda each: (each.is_certain, each.edge))
    while waiting:
        exposure = waiting.pop()
        target = exposure.edge[2:]
        if target not in found and target[0] != exposure.edge.source and _holds(known, *target) != "certain":
            found[target] = exposure
            onward = sorted(leaving[target], key=lambda pair: pair[0])
            waiting += (Exposure(edge, _place(unit, edge.target), exposure.is_certain) for edge, unit in onward)
    return sorted(found.values(), key=lambda each: each.edge[2:])


def new_exposures_in_dbt(comparison: DbtComparison, names: TableNames) -> list[Exposure]:
    """What edited models newly copy from a column that the store knows to hold personal data."""
    found = {}
    for model in comparison.edited:
        before = comparison.base.models.get(model.key)
        copied = {copy[:2] for copy in _copies(before, comparison.base, names)} if before else set()
        for source, column, new_name, is_certain in _copies(model, comparison.head, names) if model.table else ():
            if (source, column) not in copied and _certainty(names.datasets_of(model), new_name) != "certain":
                edge = Edge(source, column, str(model.table), new_name)
                found[edge[2:]] = Exposure(edge, model.place, is_certain)
    return [found[key] for key in sorted(found)]


def _copies(model: Model, revision: DbtRevision, names: TableNames) -> Iterator[tuple[str, str, str, bool]]:
    """Each table and column with personal data, what the model calls that column, and whether it is certain."""
    for parent in filter(None, map(revision.models.get, sorted(model.parents))):
        datasets = names.datasets_of(parent)
        for column in sorted({(each["column"] or "*").lower() for dataset in datasets for each in dataset["pii"]}):
            certainty = _certainty(datasets, column)
            for new_name in model.copies_of(parent.key, column) if certainty else ():
                yield str(parent.table), column, new_name, certainty == "certain"


def _first_steps(unit: Unit, known: KnownTables) -> Iterator[Exposure]:
    for edge in unit.edges:
        if certainty := _holds(known, *edge[:2]):
            yield Exposure(edge, _place(unit, edge.target), certainty == "certain")
    for target, output in unit.outputs.items():
        # A star that cannot be expanded may carry every column of what is read.
        for source in map(key_of, unit.effect.reads) if output.has_unknown_columns else ():
            tagged = (each["column"] for dataset in known.datasets(source) for each in dataset["pii"])
            for column in () if known.columns(source) else tagged:
                yield Exposure(Edge(source, column or "*", target, column or "*"), output.place, is_certain=False)


def _holds(known: KnownTables, table: str, column: str) -> str | None:
    return _certainty(known.datasets(table), column)


def _certainty(datasets: list[Table], column: str) -> str | None:
    """How certain it is that a column holds personal data, if it may. A table's own tag holds for all its columns."""
    certainties = [
        each["certainty"]
        for dataset in datasets
        for each in dataset["pii"]
        if (each["column"] or "").lower() == column or (each["column"] is None and each["certainty"] == "certain")
    ]
    return None if not certainties else "certain" if certainties.count("certain") >= len(datasets) else "possible"


def _place(unit: Unit, table: str) -> Place:
    return unit.outputs[table].place if table in unit.outputs else unit.work.place
