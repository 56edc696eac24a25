"""One step through a job, from a dataset that it reads to one that it writes, with what is known of the columns."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from contrail.answers.column_index import EVERY_COLUMN, ColumnIndex
from contrail.answers.nodes import Nodes
from contrail.answers.replies import is_consumer
from contrail.model.facets import OTHER_COLUMNS, WITHHELD, Evidence
from contrail.store.read import consumers, schemas
from contrail.store.read.graph import READ, WRITE, Edge, Graph
from contrail.store.read.schemas import ColumnMapping, MappedColumn

_POSITION = re.compile(r"\$\d+")
"""Snowflake's name for a field of a CSV file, or for a whole record of Parquet or JSON."""
_UNFINISHED = ("failed", "running", "undated")
_NO_MAPPING = ColumnMapping({}, [], [], {})


@dataclass
class JobStep:
    """A walk asks about one column after another, so each list of columns gets an index when it is first needed."""

    job_id: int
    source_id: int
    target_id: int | None
    """None where the job only reads."""
    last_at: int
    is_finished: bool
    read_evidence: Evidence = "observed"
    write_evidence: Evidence = "observed"
    first_at: int = 0
    is_retired: bool = False
    has_run: bool = True
    """False where the step is only declared, as a view's is."""
    schema_id: int | None = None
    edges: list[MappedColumn] = field(default_factory=list)
    """The column edges from this source to this target."""
    is_mapped: bool = False
    """Whether the target has column lineage at all."""
    is_complete: bool = False
    """Whether a missing edge proves anything. It does not beside a column of unknown origin."""
    unknown: Sequence[str | None] = ()
    """The target's columns that may come from anything that the job loaded. None stands for any column."""
    is_explained: bool = False
    """Whether the column lineage of any output says what the job reads this source for."""
    unmapped: list[str] | None = None
    """The target's columns that nothing accounts for; None where its columns are unknown."""
    escaped: list[MappedColumn] | None = None
    """Where the source was followed: its only columns that may reach the target other than by an edge."""
    used: list[str] | None = None
    """The columns that a consumer was declared to use."""

    @property
    def is_unrelated(self) -> bool:
        """The job reads the source for the sake of another output."""
        if self.escaped is not None:
            return not self.edges and not self.escaped
        return self.is_complete and self.is_explained and not self.edges

    def has_all_edges_of(self, column: str) -> bool:
        """Whether a column of the source surely reaches the target in no other way."""
        if self.escaped is not None:
            return not self.escapes_of(column)
        return self.is_complete and self.is_explained

    def escapes_of(self, column: str | None) -> list[MappedColumn]:
        """The ways in which a column, or any column, left the trace of a source that was followed."""
        if column is None or column == WITHHELD:
            return list(self._escapes.overlapping(EVERY_COLUMN))
        return list(self._escapes.overlapping(column))

    def uses(self, column: str) -> bool:
        """Whether a consumer was declared to use this column."""
        return bool(self._used.overlapping(column))

    def may_use(self, column: str | None) -> bool:
        """A withheld column may be any that the consumer was declared to use."""
        return not self.used or bool(self._used.named(OTHER_COLUMNS)) or column == WITHHELD

    def unmapped_like(self, column: str | None) -> list[str]:
        """Producers leave out the columns that they cannot trace, and one of the same name is hardly a constant."""
        if not self.unmapped or column is None or not self.edges or self.source_id == self.target_id:
            return []
        return self._unmapped.named(column)

    @property
    def is_matched_by_name(self) -> bool:
        """Nothing but equal names ties the target to this source."""
        return bool(self.edges) and all(edge.inferred for edge in self.edges)

    def edges_from(self, column: str | None) -> list[MappedColumn]:
        """The edges that leave a column, or any column. A star passes a column on under its own name."""
        if column is None or not self.edges:
            return self.edges
        return [
            edge._replace(target_column=column) if edge.target_column == EVERY_COLUMN else edge
            for edge in self._by_source.overlapping(column)
            if edge.source_column != WITHHELD
        ]

    def edges_maybe_from(self, column: str | None) -> list[MappedColumn]:
        """Where the column or an edge's source has no name, nobody can tell whether the two are one."""
        if column == WITHHELD:
            return self.edges
        if column is None or not self._nameless_edges or self._by_source.named(column):
            return []
        return self._nameless_edges

    def edges_into(self, column: str) -> Sequence[MappedColumn]:
        return self._by_target.overlapping(column)

    @cached_property
    def _by_source(self) -> ColumnIndex[MappedColumn]:
        return ColumnIndex(self.edges, [edge.source_column for edge in self.edges])

    @cached_property
    def _by_target(self) -> ColumnIndex[MappedColumn]:
        edges = [edge for edge in self.edges if edge.target_column]
        return ColumnIndex(edges, [edge.target_column or "" for edge in edges])

    @cached_property
    def _nameless_edges(self) -> list[MappedColumn]:
        return [edge for edge in self.edges if _is_nameless(edge.source_column)]

    @cached_property
    def _escapes(self) -> ColumnIndex[MappedColumn]:
        """A column without a name may be any."""
        escapes = [each for each in self.escaped or () if each.source_column]
        columns = [EVERY_COLUMN if _is_nameless(each.source_column) else each.source_column for each in escapes]
        return ColumnIndex(escapes, columns)

    @cached_property
    def _used(self) -> ColumnIndex[str]:
        return ColumnIndex.of_names(self.used or ())

    @cached_property
    def _unmapped(self) -> ColumnIndex[str]:
        return ColumnIndex.of_names(self.unmapped or ())


class JobSteps:
    """Reads the steps of many datasets at once, and each dataset's only once."""

    def __init__(self, graph: Graph, nodes: Nodes, most_edges: int | None = None) -> None:
        """With `most_edges`, one call reads no more readers or writers than that, and `truncated` tells."""
        self.graph = graph
        self.nodes = nodes
        self.db = graph.db
        self.truncated = False
        self._most_edges = most_edges
        self._known: dict[str, dict[int, list[JobStep]]] = {READ: {}, WRITE: {}}
        self._mappings: dict[int, ColumnMapping] = {}
        self._schemas: dict[int, list[str]] = {}
        self._intos: dict[Edge, JobStep] = {}

    def over(self, graph: Graph) -> "JobSteps":
        """The steps of another graph of the same snapshot. What the two have in common is read once."""
        other = JobSteps(graph, self.nodes, self._most_edges)
        other._mappings = self._mappings
        other._schemas = self._schemas
        other._intos = self._intos
        return other

    def columns(self, schema_ids: Collection[int]) -> Mapping[int, list[str]]:
        """The names in these schemas, and in others."""
        found = schemas.by_id(self.db, {key for key in schema_ids if key not in self._schemas})
        self._schemas |= {key: [column.name for column in columns] for key, columns in found.items()}
        return self._schemas

    def leaving(self, dataset_ids: Collection[int]) -> dict[int, list[JobStep]]:
        return self._around(READ, dataset_ids)

    def reaching(self, dataset_ids: Collection[int]) -> dict[int, list[JobStep]]:
        return self._around(WRITE, dataset_ids)

    def _around(self, role: str, dataset_ids: Collection[int]) -> dict[int, list[JobStep]]:
        known = self._known[role]
        new = set(dataset_ids).difference(known)
        if not new:
            return known
        near = self.graph.of_datasets(role, new, self._most_edges)
        self.truncated |= len(near) == self._most_edges
        flows = {edge.flow_id for edge in near}
        reads = near if role == READ else self.graph.of_flows(READ, flows)
        known |= {key: [] for key in new}
        for step in self._join(reads, self.graph.of_flows(WRITE, flows)):
            key = step.source_id if role == READ else step.target_id
            if key in new:
                known[key].append(step)
        return known

    def _join(self, reads: Sequence[Edge], writes: Sequence[Edge]) -> list[JobStep]:
        """Pair each read with each write of its flow."""
        job_ids = {edge.job_id for edge in reads}
        jobs = self.nodes.load(jobs=job_ids).jobs
        mapping_ids = {edge.mapping_id for edge in writes if edge.mapping_id and edge.mapping_id not in self._mappings}
        self._mappings |= schemas.mappings(self.db, mapping_ids)
        columns = self.columns({edge.schema_id for edge in writes if edge.mapping_id and edge.schema_id})
        used = consumers.columns_used(self.db, [jobs[key] for key in job_ids if is_consumer(jobs[key])])

        outputs: dict[int, list[tuple[JobStep, ColumnMapping]]] = defaultdict(list)
        explained: dict[int, set[int]] = defaultdict(set)
        for write in writes:
            mapping = self._mappings.get(write.mapping_id or 0, _NO_MAPPING)
            lineage = mapping.edges
            if write not in self._intos:
                self._intos[write] = self._into(write, mapping, columns)
            outputs[write.flow_id].append((self._intos[write], mapping))
            if lineage:
                explained[write.flow_id].update(lineage, [write.dataset_id])

        steps = []
        for read in reads:
            source = read.dataset_id
            is_explained = source in explained[read.flow_id]
            for into, mapping in outputs[read.flow_id]:
                step = replace(into, source_id=source, read_evidence=read.evidence, is_explained=is_explained)
                step.edges = mapping.edges.get(source, [])
                step.escaped = mapping.escaped.get(source)
                steps.append(step)
            if not outputs[read.flow_id]:
                is_finished = read.outcome not in _UNFINISHED
                declared = used.get((read.job_id, source))
                steps.append(
                    JobStep(read.job_id, source, None, read.last_at, is_finished, read.evidence, used=declared)
                )
        return _best_informed(steps)

    def _into(self, write: Edge, mapping: ColumnMapping, columns: Mapping[int, list[str]]) -> JobStep:
        """What all steps into one output have in common. The caller fills in the source."""
        is_finished = write.outcome not in _UNFINISHED
        step = JobStep(write.job_id, 0, write.dataset_id, write.last_at, is_finished, write_evidence=write.evidence)
        step.first_at = write.first_at
        step.is_retired = write.is_retired
        step.has_run = write.outcome != "declared"
        step.schema_id = write.schema_id
        if not mapping.edges:
            return step
        edges = [edge for group in mapping.edges.values() for edge in group]
        if write.schema_id:
            accounted_for = [*(edge.target_column for edge in edges), *mapping.unknown, *mapping.constant]
            step.unmapped = _unmapped(columns[write.schema_id], accounted_for)
        step.is_mapped = True
        step.unknown = _unknown_columns(mapping, edges, step.unmapped)
        step.is_complete = not mapping.unknown and not any(edge.inferred for edge in edges)
        return step


def _is_nameless(column: str) -> bool:
    return column == WITHHELD or (column.startswith("$") and bool(_POSITION.fullmatch(column)))


def _unknown_columns(
    mapping: ColumnMapping, edges: Sequence[MappedColumn], unmapped: Sequence[str] | None
) -> list[str | None]:
    """Those that the run marked, and those that it only matched by name."""
    unknown: list[str | None] = [name for name in mapping.unknown if name]
    matched = [edge.target_column for edge in edges if edge.inferred]
    unknown += filter(None, matched)
    # A run that matched names and marked nothing, as in release 0.1.0, says nothing of the columns that it left out.
    if matched and not mapping.unknown:
        unknown += [None] if unmapped is None else unmapped
    return [None if name == EVERY_COLUMN else name for name in dict.fromkeys(unknown)]


def _unmapped(columns: Sequence[str], accounted_for: Iterable[str | None]) -> list[str]:
    targets = {name.casefold() for name in accounted_for if name}
    others = [column for column in columns if column.casefold() not in targets]
    if not others:
        return []
    index = ColumnIndex.of_names(list(targets))
    return [column for column in others if not index.overlapping(column)]


def _best_informed(steps: Sequence[JobStep]) -> list[JobStep]:
    """A run that failed, has not ended, or predates the column lineage does not cast doubt on that lineage."""
    finished = {(step.job_id, step.source_id) for step in steps if step.is_finished}
    mapped_at: dict[tuple[int, int, int | None], int] = {}
    for step in sorted(steps, key=lambda step: step.last_at):
        if step.is_mapped or step.escaped is not None:
            mapped_at[step.job_id, step.source_id, step.target_id] = step.last_at

    def adds_nothing(step: JobStep) -> bool:
        if step.target_id is None:
            return not step.is_finished and (step.job_id, step.source_id) in finished
        at = mapped_at.get((step.job_id, step.source_id, step.target_id))
        if step.is_mapped or step.escaped is not None or at is None or (step.is_retired and step.is_finished):
            return False
        return not step.is_finished or step.last_at <= at

    kept = (step for step in steps if not adds_nothing(step))
    return sorted(kept, key=lambda step: (step.source_id, step.job_id, step.target_id or 0, -step.last_at))
