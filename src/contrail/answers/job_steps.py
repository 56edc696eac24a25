"""One step through a job, from a dataset that it reads to one that it writes, with what is known of the columns."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from contrail.answers.consumers import columns_used
from contrail.answers.nodes import Nodes, is_consumer, is_partly_seen
from contrail.model.facets import Evidence
from contrail.store.database import documents
from contrail.store.database.db import Db
from contrail.store.database.documents import MappedColumn
from contrail.store.read import find
from contrail.store.read.graph import READ, WRITE, Edge, Graph

EVERY_COLUMN = "*"
_UNFINISHED = ("failed", "running")


@dataclass(slots=True)
class Hop:
    job_id: int
    source_id: int
    target_id: int | None
    """None where the job only reads."""
    last_at: int
    is_finished: bool
    read_evidence: Evidence = "observed"
    write_evidence: Evidence = "observed"
    edges: list[MappedColumn] = field(default_factory=list)
    """The column edges from this source to this target."""
    is_mapped: bool = False
    """Whether the target has column lineage at all."""
    is_complete: bool = False
    """Whether a missing edge proves anything. It does not where edges were inferred, or the run was partly seen."""
    is_explained: bool = False
    """Whether the column lineage of any output says what the job reads this source for."""
    unmapped: list[str] | None = None
    """The target's columns that no edge leads to; None where its columns are unknown."""
    used: list[str] | None = None
    """The columns that a consumer was declared to use."""

    @property
    def is_unrelated(self) -> bool:
        """The job reads the source for the sake of another output."""
        return self.is_complete and self.is_explained and not self.edges

    def namesakes(self, column: str | None) -> list[str]:
        """Producers leave out the columns that they cannot trace, and one of the same name is hardly a constant."""
        if column is None or not self.edges or self.source_id == self.target_id:
            return []
        return [name for name in self.unmapped or () if name.casefold() == column.casefold()]

    def edges_from(self, column: str | None) -> Iterator[MappedColumn]:
        """The edges that leave a column, or any column. A star passes a column on under its own name."""
        for edge in self.edges:
            if column is None or overlap(edge.source_column, column):
                keeps_name = column is not None and edge.target_column == EVERY_COLUMN
                yield edge._replace(target_column=column) if keeps_name else edge


class Hops:
    """Reads the hops of many datasets at once, and each dataset's only once."""

    def __init__(self, graph: Graph, nodes: Nodes, most_edges: int | None = None) -> None:
        """With `most_edges`, one step reads no more readers or writers than that, and `truncated` tells."""
        self.graph, self.nodes, self.db = graph, nodes, graph.db
        self.truncated, self._most_edges = False, most_edges
        self._known: dict[str, dict[int, list[Hop]]] = {READ: {}, WRITE: {}}

    def leaving(self, dataset_ids: Collection[int]) -> dict[int, list[Hop]]:
        return self._around(READ, dataset_ids)

    def reaching(self, dataset_ids: Collection[int]) -> dict[int, list[Hop]]:
        return self._around(WRITE, dataset_ids)

    def _around(self, role: str, dataset_ids: Collection[int]) -> dict[int, list[Hop]]:
        known = self._known[role]
        if new := set(dataset_ids).difference(known):
            near = self.graph.of_datasets(role, new, self._most_edges)
            self.truncated |= len(near) == self._most_edges
            flows = {edge.flow_id for edge in near}
            reads = near if role == READ else self.graph.of_flows(READ, flows)
            known |= {key: [] for key in new}
            for hop in self._join(reads, self.graph.of_flows(WRITE, flows)):
                if (key := hop.source_id if role == READ else hop.target_id) in new:
                    known[key].append(hop)
        return known

    def _join(self, reads: Sequence[Edge], writes: Sequence[Edge]) -> list[Hop]:
        jobs = self.nodes.load(jobs=(edge.job_id for edge in reads)).jobs
        mappings = by_source(self.db, {edge.mapping_id for edge in writes if edge.mapping_id})
        schemas = documents.schemas(self.db, {edge.schema_id for edge in writes if edge.mapping_id and edge.schema_id})
        used = columns_used(self.db, [jobs[key] for key in {edge.job_id for edge in reads} if is_consumer(jobs[key])])
        outputs: dict[int, list[tuple[Hop, dict[int, list[MappedColumn]]]]] = defaultdict(list)
        explained: dict[int, set[int]] = defaultdict(set)
        for write in writes:
            hop = Hop(write.job_id, 0, write.dataset_id, write.last_at, write.outcome not in _UNFINISHED)
            hop.write_evidence = write.evidence
            if mapping := mappings.get(write.mapping_id or 0, {}):
                edges = [edge for group in mapping.values() for edge in group]
                hop.is_mapped = True
                is_guessed = any(edge.inferred for edge in edges)
                hop.is_complete = not is_guessed and not (write.job_id in jobs and is_partly_seen(jobs[write.job_id]))
                if write.schema_id:
                    hop.unmapped = _unmapped([column.name for column in schemas[write.schema_id]], edges)
                explained[write.flow_id].update(mapping, [write.dataset_id])
            outputs[write.flow_id].append((hop, mapping))
        hops = []
        for read in reads:
            source, is_explained = read.dataset_id, read.dataset_id in explained[read.flow_id]
            for hop, mapping in outputs[read.flow_id]:
                edges = mapping.get(source, [])
                hops.append(
                    replace(hop, source_id=source, read_evidence=read.evidence, edges=edges, is_explained=is_explained)
                )
            if not outputs[read.flow_id]:
                is_finished = read.outcome not in _UNFINISHED
                columns = used.get((read.job_id, source))
                hops.append(Hop(read.job_id, source, None, read.last_at, is_finished, read.evidence, used=columns))
        return _best_informed(hops)


def by_source(db: Db, mapping_ids: Collection[int]) -> dict[int, dict[int, list[MappedColumn]]]:
    """Each mapping's edges, by the dataset that they leave."""
    mappings = documents.mappings(db, mapping_ids)
    dataset_ids = find.dataset_ids(db, {edge.source_name_id for edges in mappings.values() for edge in edges})
    grouped: dict[int, dict[int, list[MappedColumn]]] = {key: {} for key in mappings}
    for key, edges in mappings.items():
        for edge in edges:
            grouped[key].setdefault(dataset_ids[edge.source_name_id], []).append(edge)
    return grouped


def overlap(one: str, other: str) -> bool:
    """Whether two names are of one column, or one is a field inside the other."""
    one, other = one.casefold(), other.casefold()
    return one == other or EVERY_COLUMN in (one, other) or one.startswith(f"{other}.") or other.startswith(f"{one}.")


def _unmapped(columns: Sequence[str], edges: Sequence[MappedColumn]) -> list[str]:
    targets = {edge.target_column.casefold() for edge in edges if edge.target_column}
    return [c for c in columns if c.casefold() not in targets and not any(overlap(c, target) for target in targets)]


def _best_informed(hops: Sequence[Hop]) -> list[Hop]:
    """A run that failed, has not ended, or predates the column lineage does not cast doubt on that lineage."""
    finished = {(hop.job_id, hop.source_id) for hop in hops if hop.is_finished}
    mapped_at: dict[tuple[int, int, int | None], int] = {}
    for hop in sorted(hops, key=lambda hop: hop.last_at):
        if hop.is_mapped:
            mapped_at[hop.job_id, hop.source_id, hop.target_id] = hop.last_at

    def adds_nothing(hop: Hop) -> bool:
        if hop.target_id is None:
            return not hop.is_finished and (hop.job_id, hop.source_id) in finished
        at = mapped_at.get((hop.job_id, hop.source_id, hop.target_id))
        return not hop.is_mapped and at is not None and (not hop.is_finished or hop.last_at <= at)

    kept = (hop for hop in hops if not adds_nothing(hop))
    return sorted(kept, key=lambda hop: (hop.source_id, hop.job_id, hop.target_id or 0, -hop.last_at))
