"""Say for each output which inputs were followed, so that a missing edge from one of them proves something."""

from collections import defaultdict
from collections.abc import Callable

from contrail.capture.labels.headers import labels_of
from contrail.capture.ledger.memory import Unfollowed
from contrail.capture.ledger.notes import Notes
from contrail.capture.observation import Observation
from contrail.capture.origins import Escape
from contrail.model.lineage import DatasetId, FileId

MAX_ENTRIES = 20_000
"""Past this many in one run, its outputs list none, and any input may then feed their unknown columns."""


def _rows_of(source: DatasetId) -> Escape:
    return Escape(source, "", "INDIRECT", masking=False)


class Followed:
    def __init__(
        self,
        unfollowed: Unfollowed,
        dataset_of: Callable[[DatasetId], DatasetId],
        column_of: Callable[[DatasetId, str], str],
    ) -> None:
        """The two functions give the names that are sent."""
        self._whole = set(map(dataset_of, unfollowed.whole))
        self._escaped = {source: {_rows_of(source)} for source in map(dataset_of, unfollowed.rows)}
        for edge in unfollowed.columns:
            source = dataset_of(edge.source)
            escape = Escape(source, column_of(edge.source, edge.source_column), edge.type, edge.masking)
            self._escaped.setdefault(source, set()).add(escape)

    def add_to(
        self,
        seen: Observation,
        outputs: dict[DatasetId, DatasetId],
        feeding: dict[DatasetId, set[DatasetId]],
        notes: dict[DatasetId, Notes],
    ) -> None:
        """`outputs` has the dataset of each written node, and `feeding` the inputs that the flow leads to it from."""
        feeders: dict[DatasetId, set[DatasetId]] = defaultdict(set)
        traced = set(seen.outputs)
        for node, dataset in outputs.items():
            feeders[dataset] |= feeding[node]
            if not notes[node].is_traced:
                traced.discard(dataset)
            elif isinstance(node, FileId) and notes[node].plain_writes:  # the program added lines of its own
                seen.outputs[dataset].origins.unknown.update([None, *labels_of(seen.outputs[dataset].columns)])
        exact = {dataset for dataset in traced if not seen.outputs[dataset].origins.unknown}

        if len(seen.outputs) > 1:
            for dataset, output in seen.outputs.items():
                # What was read without a frame may also have steered the program, as a list of paths does.
                others = self._whole if dataset in exact else self._whole | self._escaped.keys()
                output.sources = feeders[dataset] | (others & seen.inputs.keys())

        inputs = seen.inputs.keys() - self._whole
        if (len(inputs) + sum(map(len, self._escaped.values()))) * len(seen.outputs) > MAX_ENTRIES:
            return
        with_edges = {(edge.source, edge.target) for edge in seen.columns}
        for dataset, output in seen.outputs.items():
            origins = output.origins
            for source in () if origins.has_untraced_sql else inputs:
                if source in feeders[dataset] and (source, dataset) not in with_edges:
                    if dataset not in traced:  # such as a copy, whose columns nobody has seen
                        continue
                    origins.escaped.add(_rows_of(source))
                origins.followed.add(source)
                if dataset not in exact:
                    origins.escaped |= self._escaped.get(source, set())
