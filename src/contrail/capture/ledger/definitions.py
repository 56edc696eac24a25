"""Choose the definitions that a run's event lists, and name their datasets and columns as it names its own."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from contrail.capture.observation import Access, Definition
from contrail.capture.origins import Origins
from contrail.capture.reports import Defined
from contrail.model.facets import WITHHELD
from contrail.model.lineage import ColumnEdge, DatasetId, TableKind
from contrail.model.slots import STAR, Slot


class Catalog:
    """The last that databases have said of each relation."""

    def __init__(self) -> None:
        self.kinds: dict[DatasetId, TableKind] = {}
        self.defined: dict[DatasetId, Defined] = {}

    def behind(self, datasets: Iterable[DatasetId]) -> list[Defined]:
        """The definitions of these datasets, of what they are made of, and of their partitions."""
        writing: dict[DatasetId, list[Defined]] = {}
        for definition in self.defined.values():
            if self.kinds.get(definition.dataset) == definition.kind:  # the run may have put a table in a view's place
                for written in definition.step.writes:
                    writing.setdefault(written, []).append(definition)

        found: dict[DatasetId, Defined] = {}
        pending = list(datasets)
        while pending:
            for definition in writing.pop(pending.pop(), ()):
                found[definition.dataset] = definition
                pending += definition.step.reads
        return [found[dataset] for dataset in sorted(found)]


def as_sent(
    defined: Defined,
    dataset_of: Callable[[DatasetId], DatasetId],
    access_of: Callable[[DatasetId], Access],
    is_name: Callable[[DatasetId, str | None], bool],
) -> Definition:
    step = defined.step
    definition = Definition(defined.dataset, defined.kind, defined.seen_at)
    definition.inputs = {dataset_of(node): access_of(node) for node in sorted(step.reads)}
    for node in sorted(step.writes):
        sources = {defined.dataset}  # of a partition's table
        if node == defined.dataset:
            has_generated_columns = any(edge.source == edge.target for edge in step.columns)
            sources = {dataset_of(source) for source in step.reads if source != node or has_generated_columns}
        definition.outputs[node] = replace(access_of(node), sources=sources)
    if not defined.is_traced:  # or answers would take a missing edge for proof
        own = definition.outputs[defined.dataset]
        own.origins = Origins(unknown={None, *(column.name for column in own.columns)})
    for edge in step.columns:
        definition.columns.add(replace(without_data_labels(edge, is_name), source=dataset_of(edge.source)))
    return definition


def without_data_labels(
    edge: ColumnEdge[DatasetId], is_name: Callable[[DatasetId, str | None], bool]
) -> ColumnEdge[DatasetId]:
    if edge.source_column != STAR and not is_name(edge.source, edge.source_column):
        edge = replace(edge, source_column=WITHHELD)
    slot = Slot.of(edge.target_column)
    if slot:
        target = edge.target
        slot = slot.with_names(lambda name: name if is_name(target, name) else WITHHELD)
        edge = replace(edge, target_column=slot.column)
    elif not is_name(edge.target, edge.target_column):
        edge = replace(edge, target_column=WITHHELD)
    return edge
