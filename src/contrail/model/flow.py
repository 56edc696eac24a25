"""Fold a sequence of steps into one, passing lineage through the nodes that do not last."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final, Generic, NamedTuple

from contrail.model.lineage import ColumnEdge, EdgeSubtype, EdgeType, Lifecycle, Node, Step

_DIRECT_RANK: Final[dict[EdgeSubtype, int]] = {"IDENTITY": 0, "TRANSFORMATION": 1, "AGGREGATION": 2}
_REPLACING: Final = ("CREATE", "OVERWRITE", "TRUNCATE")
_SMALLEST_COMPACTION: Final = 256


class Derivation(NamedTuple):
    """How one column derives from another."""

    subtype: EdgeSubtype = "IDENTITY"
    masking: bool = False
    inferred: bool = False

    @property
    def type(self) -> EdgeType:
        return "DIRECT" if self.subtype in _DIRECT_RANK else "INDIRECT"

    def then(self, later: "Derivation") -> "Derivation":
        """This derivation followed by another. An indirect link makes the whole path indirect."""
        inferred = self.inferred or later.inferred
        if later.subtype not in _DIRECT_RANK:
            return Derivation(later.subtype, later.masking, inferred)
        if self.subtype not in _DIRECT_RANK:
            return Derivation(self.subtype, self.masking, inferred)
        subtype = max(self.subtype, later.subtype, key=_DIRECT_RANK.__getitem__)
        return Derivation(subtype, self.masking or later.masking, inferred)


_UNCHANGED: Final = Derivation()


class _Span(NamedTuple):
    """When a link was used, in steps. A link keeps one span however often it repeats, which bounds memory."""

    first: int
    last: int
    since: int
    """What the source held before this time had been cleared."""
    until: int
    """What the source got from this time on came too late."""


@dataclass(eq=False, slots=True)
class _Life(Generic[Node]):
    """A node from its creation, or from before the flow, until it is dropped or renamed."""

    node: Node
    created: bool = False
    hidden: bool = False
    read: bool = False
    written: bool = False
    lifecycle: Lifecycle | None = None
    cleared: int = 0
    former_columns: frozenset[str] = frozenset()
    renamed_from: "_Life[Node] | None" = None
    links: "dict[str | None, dict[_Link[Node], _Span]]" = field(default_factory=dict)
    """By column. Under None are the nodes that were read, and the columns that decided the rows."""

    def link(self, column: str | None, link: "_Link[Node]", span: _Span) -> None:
        links = self.links.setdefault(column, {})
        known = links.get(link)
        if known:
            span = _Span(
                min(known.first, span.first),
                max(known.last, span.last),
                min(known.since, span.since),
                max(known.until, span.until),
            )
        links[link] = span


_Link = tuple[_Life[Node], str | None, Derivation]


class Flow(Generic[Node]):
    """The net effect of steps that ran in order.

    Temporary nodes are passed through, and so are nodes that the flow created and then dropped or renamed.

    >>> flow = Flow()
    >>> flow.add(Step(reads={"raw"}, writes={"scratch"}, temporary={"scratch"}))
    >>> flow.add(Step(reads={"scratch"}, writes={"mart"}))
    >>> flow.sources("mart")
    {'raw'}
    """

    def __init__(self) -> None:
        self._clock = 0
        self._temporary: dict[Node, _Life[Node]] = {}
        self._created: dict[Node, _Life[Node]] = {}
        self._existing: dict[Node, _Life[Node]] = {}
        self._gone: set[Node] = set()
        """Existing nodes that were dropped or renamed. Whatever takes such a name is new."""
        self._ended_lives = 0
        self._compact_at = _SMALLEST_COMPACTION

    def add(self, step: Step[Node]) -> None:
        self._clock += 1
        if step.renames:
            self._rename(step)
        renamed = {*step.renames, *step.renames.values()}
        columns = [edge for edge in step.columns if edge.target not in renamed]
        reads = (step.reads - renamed) | {edge.source for edge in columns}
        # Sources are found before any write, since a step may replace what it reads.
        sources = {node: self._source(node, step) for node in reads}
        spans = {node: _Span(self._clock, self._clock, life.cleared, self._clock) for node, life in sources.items()}
        targets: dict[Node, _Life[Node]] = {}
        for node in {*step.writes, *step.lifecycle, *(edge.target for edge in columns)} - renamed:
            if step.lifecycle.get(node) == "DROP":
                self._drop(node, node in step.temporary)
                continue
            target = targets[node] = self._target(node, step)
            for name, source in sources.items():
                target.link(None, (source, None, _UNCHANGED), spans[name])
        for edge in columns:
            if edge.target in targets:
                link = (sources[edge.source], edge.source_column, Derivation(edge.subtype, edge.masking, edge.inferred))
                targets[edge.target].link(edge.target_column, link, spans[edge.source])
                targets[edge.target].former_columns -= {edge.target_column}
        if self._ended_lives > self._compact_at:
            self._compact()

    def rename_column(self, node: Node, old: str, new: str | None) -> None:
        """Move what has fed a column so far to its new name. With no new name, the column was dropped."""
        life = self._temporary.get(node) or self._created.get(node) or self._existing.get(node)
        if not life or old not in life.links:
            return
        # The links stay under the old name too, for the steps that have read it.
        life.former_columns |= {old}
        if new:
            for link, span in list(life.links[old].items()):
                life.link(new, link, span)
        life.former_columns -= {new}

    def result(self) -> Step[Node]:
        """The steps so far as one, with lasting nodes only."""
        step: Step[Node] = Step()
        step.reads = {life.node for lives in (self._existing, self._created) for life in lives.values() if life.read}
        for node in {*self._existing, *self._created}:
            life = self._created.get(node) or self._existing[node]
            if not life.written:
                continue
            step.writes.add(node)
            if life.lifecycle:
                step.lifecycle[node] = life.lifecycle
            if life.renamed_from and life.renamed_from.node != node:
                step.renames[life.renamed_from.node] = node
            for column in life.links.keys() - life.former_columns:
                for (source, source_column, how), _ in self._trace(life, column):
                    step.reads.add(source.node)
                    if source_column is not None:
                        step.columns.add(ColumnEdge(source.node, source_column, node, column, how.type, *how))
        return step

    def sources(self, node: Node) -> set[Node]:
        """The lasting nodes that feed a written node."""
        life = self._created.get(node) or self._existing.get(node) or self._temporary.get(node)
        if not life:
            return set()
        return {source.node for (source, _, _), _ in self._trace(life, None)}

    def is_new(self, node: Node) -> bool:
        """Whether a step has made it, so that it may turn out not to last."""
        return node in self._temporary or node in self._created

    def is_filled(self, node: Node, column: str) -> bool:
        """Whether some step has given a column of a written node an edge."""
        life = self._temporary.get(node) or self._created.get(node) or self._existing.get(node)
        return life is not None and column in life.links

    def _current(self, node: Node, temporary: bool) -> _Life[Node]:
        if temporary and node not in self._temporary:
            self._temporary[node] = _Life(node, created=True, hidden=True)
        life = self._temporary.get(node) or self._created.get(node) or self._existing.get(node)
        if life:
            return life
        return self._existing.setdefault(node, _Life(node))

    def _source(self, node: Node, step: Step[Node]) -> _Life[Node]:
        # A new temporary table may be filled from the lasting one whose name it takes.
        shadowed = step.lifecycle.get(node) in ("CREATE", "OVERWRITE")
        life = self._current(node, node in step.temporary and not shadowed)
        life.read = True
        return life

    def _target(self, node: Node, step: Step[Node]) -> _Life[Node]:
        lifecycle = step.lifecycle.get(node)
        is_known = node in step.temporary or node in self._temporary or node in self._created
        if not is_known and (lifecycle == "CREATE" or node in self._gone):
            self._created[node] = _Life(node, created=True)
        life = self._current(node, node in step.temporary)
        life.written = True
        if lifecycle in _REPLACING:
            life.cleared = self._clock
        if lifecycle and life.lifecycle != "CREATE" and (lifecycle != "ALTER" or not life.lifecycle):
            life.lifecycle = lifecycle
        elif life.lifecycle == "TRUNCATE" and not lifecycle:
            life.lifecycle = "OVERWRITE"
        return life

    def _drop(self, node: Node, temporary: bool) -> None:
        life = self._end(node, temporary)
        if not life.created:
            life.written, life.lifecycle = True, "DROP"
        elif life.renamed_from:
            life.renamed_from.written, life.renamed_from.lifecycle = True, "DROP"

    def _end(self, node: Node, temporary: bool) -> _Life[Node]:
        life = self._current(node, temporary)
        if not life.created:
            self._gone.add(node)
            return life
        life.hidden = True
        self._ended_lives += 1
        if self._temporary.pop(node, None) is None:
            del self._created[node]
            # Dropping a name before making it is how scripts clear away their last run's scratch table.
            earlier = self._existing.get(node)
            if earlier and not earlier.links and not earlier.read:
                earlier.written = False
        return life

    def _rename(self, step: Step[Node]) -> None:
        temporary = {old for old in step.renames if old in step.temporary or old in self._temporary}
        ended = {old: self._end(old, old in temporary) for old in step.renames}
        for old, new in step.renames.items():
            before = ended[old]
            life = _Life(new, created=True, hidden=old in temporary or new in step.temporary, written=True)
            if before.created:
                life.renamed_from, life.former_columns = before.renamed_from, before.former_columns
                life.links = {
                    column: {link: span for link, span in links.items() if span.last >= before.cleared}
                    for column, links in before.links.items()
                }
            else:
                life.renamed_from = before
                span = _Span(self._clock, self._clock, 0, self._clock)
                life.link(None, (before, None, _UNCHANGED), span)
                for edge in step.columns:
                    if edge.source == old and edge.target == new:
                        life.link(edge.target_column, (before, edge.source_column, _UNCHANGED), span)
            if life.renamed_from:
                life.lifecycle = "RENAME"
            elif new in self._gone:
                life.lifecycle = "OVERWRITE"
            else:
                life.lifecycle = "CREATE"
            lives = self._temporary if life.hidden else self._created
            if new in lives:
                self._end(new, life.hidden)
            lives[new] = life

    def _trace(self, life: _Life[Node], column: str | None) -> Iterator[tuple[_Link[Node], _Span]]:
        """The links of one column, each followed through hidden lives until it reaches a lasting one."""
        pending = list(life.links.get(column, {}).items())
        followed: dict[_Link[Node], _Span] = {}
        while pending:
            link, span = pending.pop()
            source, source_column, how = link
            if not source.hidden:
                yield link, span
                continue
            known = followed.get(link)
            if known:
                if known.since <= span.since and known.until >= span.until:
                    continue
                span = span._replace(since=min(known.since, span.since), until=max(known.until, span.until))
            followed[link] = span
            if source.renamed_from and source_column is not None:
                yield (source.renamed_from, source_column, how), span
            for (earlier, earlier_column, first_how), earlier_span in source.links.get(source_column, {}).items():
                if earlier_span.first < span.until and earlier_span.last >= span.since:
                    first = max(span.first, earlier_span.first)
                    until = min(span.until, earlier_span.until)
                    onward = _Span(first, span.last, earlier_span.since, until)
                    pending.append(((earlier, earlier_column, first_how.then(how)), onward))

    def _compact(self) -> None:
        """Link past the hidden lives, which frees the ended ones. Waiting in step with the size keeps this linear."""
        lives = [life for group in (self._temporary, self._created, self._existing) for life in group.values()]
        size = len(lives)
        for life in lives:
            for column in life.links:
                traced = list(self._trace(life, column))
                life.links[column] = {}
                for link, span in traced:
                    life.link(column, link, span)
                size += len(life.links[column])
        self._ended_lives = 0
        self._compact_at = max(size, _SMALLEST_COMPACTION)
