"""Decide which edges are superseded. The same rule gives the current graph and the graph at an earlier time.

An edge stays until a later run of the same job supersedes it, output by output. That run must:

1. write the same output;
2. have other code (see `versions`);
3. be settled: it succeeded without ever failing. It must also name an input, unless capture watched it.

The inputs that such a run does not use are then retired, but for those that one of its gaps could have reached.
The special cases:

- A declaration is superseded by the next. No gap protects a declared input from a run that declares, and a declared
  output goes once other ones are declared. Other inlets or outlets count as other code, for declared edges alone.
- An input that was inferred from a command, such as `cp`, is not protected by the gap of that same program from a run
  that infers its inputs too.
- The tries and map indexes under one parent run count as one (see `executions`), so they never retire each other's
  edges. For an earlier time, an index that had ended counts at once, even if others were still running.
- A streaming job needs no COMPLETE.
- A job event supersedes the job events before it, and no run.
- What a scan says has a rule of its own, in `giving_way`. Beyond that, it is a job event.
- A job that only reads loses an input to any later run of other code.
- An undated event supersedes nothing, and is as old as the last run of its code.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import select

from contrail.model.gaps import Gap, reasons_of
from contrail.store.database import gap_lists
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive import giving_way
from contrail.store.derive.shapes import WRITE, Outcome
from contrail.store.derive.versions import NEVER_SUPERSEDED, Code, Success, Versions

_ANY_OUTPUT = -1
"""Stands for the output of a flow that only reads, which any later run of other code supersedes."""
_DECLARED_OUTPUT = -2
"""Stands for any output that a run declares."""


class Link(NamedTuple):
    """A row of `LINKS_OF_JOBS`."""

    flow_id: int
    role: str
    name_id: int
    dataset_id: int
    job_id: int
    shape_id: int
    evidence: str
    retired: bool
    is_corrected: bool
    mapping_id: int | None


LINKS_OF_JOBS = select(*(t.links.c[name] for name in Link._fields)).where(among(t.links.c.job_id))


class Verdict(NamedTuple):
    retired: bool
    is_corrected: bool = False
    """It was only declared, and the same code was then declared otherwise. So it never moved any data."""


_CURRENT = Verdict(False)


class ShapeState(NamedTuple):
    """A shape, as far as the rule cares."""

    job_id: int
    outcome: Outcome
    code: Code
    gaps_id: int | None
    stands_in: bool
    first_at: int
    used_at: int
    settled_at: int | None
    """When it was last used in a way that can retire other edges."""
    origin_id: int | None

    @classmethod
    def now(cls, shape: Row) -> "ShapeState":
        outcome = shape.outcome
        used_at = shape.round_at
        settled_at = used_at if may_retire(outcome, shape.code) else None
        code = Code.of_shape(shape)
        times = (shape.first_at, used_at, settled_at)
        return cls(shape.job_id, outcome, code, shape.gaps_id, shape.stands_in, *times, shape.origin_id)


class _Sight(NamedTuple):
    """What decides which inputs a run can retire."""

    gaps_ids: frozenset[int]
    declares: bool
    infers: bool


class _Successor(NamedTuple):
    at: int
    code: Code


class _Supersession(NamedTuple):
    """How the later runs that write one output stand to a shape."""

    by_code: list[_Sight]
    by_declaration: bool


def may_retire(outcome: str, code: int | None) -> bool:
    return outcome == "declared" or (outcome == "settled" and code is not None)


def judge(db: Db, links: Sequence[Link], shapes: Mapping[int, ShapeState], at: int | None = None) -> list[Verdict]:
    """One for each link. A link whose shape is not among `shapes` is current. `at` is for an earlier time."""
    in_use = [link for link in links if link.shape_id in shapes]
    ended = giving_way.ended_flows(db, in_use, shapes, at)
    verdicts = {link: Verdict(True, is_corrected=True) for link in in_use if link.flow_id in ended}
    in_use = [link for link in in_use if link.flow_id not in ended]
    flows = defaultdict(list)
    for link in in_use:
        flows[link.flow_id].append(link)
    succession = _Succession(db, in_use, _with_dates(shapes))
    for flow in flows.values():
        verdicts |= succession.judge(flow)
    return [verdicts.get(link, _CURRENT) for link in links]


class _Succession:
    def __init__(self, db: Db, links: Sequence[Link], shapes: Mapping[int, ShapeState]) -> None:
        self._shapes = shapes
        settled = {key: shape for key, shape in shapes.items() if shape.settled_at is not None}
        runs = {key: shape for key, shape in settled.items() if shape.outcome != "declared"}
        successes = [Success(shape.job_id, shape.first_at, shape.code) for shape in runs.values()]
        self._versions = Versions(db, [shape.code for shape in shapes.values()], successes)

        declaring = {link.shape_id for link in links if link.evidence == "declared"}
        inferring = {link.shape_id for link in links if link.evidence == "inferred" and link.role != WRITE}
        gap_periods = _gap_periods(shapes.values())
        sights = {
            key: _Sight(_gaps_of(shape, gap_periods), key in declaring, key in inferring) for key, shape in runs.items()
        }
        self._gaps = gap_lists.load(db, {shape.gaps_id for shape in shapes.values() if shape.gaps_id})
        self._namespaces: dict[int, str] = {}
        if self._gaps:
            self._namespaces.update(map(tuple, db.lookup(giving_way.NAMESPACES, {link.name_id for link in links})))

        # Both by job and output.
        self._stated_at: dict[tuple[int, int], int] = {}
        self._successors: dict[tuple[int, int], dict[_Sight, list[_Successor]]] = defaultdict(dict)
        outputs = _outputs(links)
        for key, shape in sorted(settled.items(), key=lambda item: item[1].settled_at or 0, reverse=True):
            successor = _Successor(shape.settled_at or 0, shape.code)
            for output in outputs.get(key, ()):
                if key in runs:
                    self._successors[shape.job_id, output].setdefault(sights[key], []).append(successor)
                else:
                    self._stated_at.setdefault((shape.job_id, output), successor.at)

    def judge(self, flow: Sequence[Link]) -> dict[Link, Verdict]:
        """A read lasts as long as anything that was made of it, and a write as long as any read that fed it."""
        shape = self._shapes[flow[0].shape_id]
        reads = [link for link in flow if link.role != WRITE]
        writes = [link for link in flow if link.role == WRITE]
        has_declarations = any(link.evidence == "declared" for link in flow)
        verdicts = {}
        lasting_reads = set()
        corrected_reads: set[Link] = set()
        targets: Sequence[Link | None] = writes or (None,)
        for write in targets:
            output = write.dataset_id if write else _ANY_OUTPUT
            if shape.outcome == "declared" and self._stated_at.get((shape.job_id, output), 0) > shape.used_at:
                if write:
                    verdicts[write] = Verdict(True)
                continue
            if shape.origin_id:
                lasting_reads.update(reads)
                continue

            later = self._supersession(shape, output, has_declarations)
            is_declared = write is not None and write.evidence == "declared" and shape.outcome != "declared"
            if is_declared and not later.by_code and not later.by_declaration:
                # No later declaration repeats this output, so it gives way to any other.
                output = _DECLARED_OUTPUT
                later = self._supersession(shape, output, has_declarations)
            kept = [read for read in reads if not self._retires(later, read)]
            lasting_reads.update(kept)
            if later.by_declaration:
                corrected_reads.update(read for read in reads if read.evidence == "declared")
            if write:
                is_corrected = later.by_declaration and is_declared
                is_superseded = bool(later.by_code) or is_corrected
                if is_superseded and (output == _DECLARED_OUTPUT or not kept):
                    verdicts[write] = Verdict(True, is_corrected and output == _DECLARED_OUTPUT)
        for read in set(reads) - lasting_reads:
            verdicts[read] = Verdict(True, read in corrected_reads)
        return verdicts

    def _supersession(self, shape: ShapeState, output: int, has_declarations: bool) -> _Supersession:
        by_code = []
        by_declaration = False
        for sight, successors in self._successors[shape.job_id, output].items():
            wants_declaration = has_declarations and sight.declares and not by_declaration
            has_other_code = False
            for at, code in successors:
                if at <= shape.used_at or (has_other_code and not wants_declaration):
                    break
                if self._has_other_code(shape, code):
                    has_other_code = True
                elif wants_declaration and self._versions.has_other_declaration(shape.job_id, shape.code, code):
                    by_declaration = True
                    wants_declaration = False
            if has_other_code:
                by_code.append(sight)
        return _Supersession(by_code, by_declaration)

    def _has_other_code(self, shape: ShapeState, later: Code) -> bool:
        if shape.outcome == "declared":
            return (shape.code.source, shape.code.sql) != (later.source, later.sql)
        return self._versions.has_other_code(shape.job_id, shape.code, later)

    def _retires(self, later: _Supersession, read: Link) -> bool:
        if read.evidence == "declared" and (later.by_declaration or any(map(attrgetter("declares"), later.by_code))):
            return True
        return any(not self._could_explain(sight, read) for sight in later.by_code)

    def _could_explain(self, sight: _Sight, read: Link) -> bool:
        gaps: set[Gap] = {gap for key in sight.gaps_ids for gap in self._gaps[key]}
        gaps_then = self._shapes[read.shape_id].gaps_id
        if read.evidence == "inferred" and sight.infers and gaps_then:
            reasons_then = reasons_of(self._gaps[gaps_then])
            gaps = {gap for gap in gaps if gap.reason not in reasons_then}
        return any(gap.could_reach(self._namespaces[read.name_id]) for gap in gaps)


_GapPeriods = dict[tuple[int, int | None], dict[int, tuple[int, int]]]
"""By job and source, when each list of gaps was first and last seen."""


def _gap_periods(shapes: Iterable[ShapeState]) -> _GapPeriods:
    periods: _GapPeriods = defaultdict(dict)
    for shape in shapes:
        if shape.gaps_id and shape.outcome != "undated":
            of_source = periods[shape.job_id, shape.code.source]
            first, last = of_source.get(shape.gaps_id, (shape.first_at, shape.used_at))
            of_source[shape.gaps_id] = (min(first, shape.first_at), max(last, shape.used_at))
    return periods


def _gaps_of(shape: ShapeState, periods: _GapPeriods) -> frozenset[int]:
    """A map index has the gaps of all the indexes that may have run beside it."""
    keys = {shape.gaps_id} if shape.gaps_id else set()
    if shape.stands_in and shape.settled_at is not None:
        of_source = periods[shape.job_id, shape.code.source]
        keys.update(key for key, (first, last) in of_source.items() if first <= shape.settled_at <= last)
    return frozenset(keys)


def _outputs(links: Iterable[Link]) -> dict[int, set[int]]:
    """By shape."""
    outputs: dict[int, set[int]] = defaultdict(lambda: {_ANY_OUTPUT})
    for link in links:
        of_shape = outputs[link.shape_id]
        if link.role == WRITE:
            of_shape.add(link.dataset_id)
            if link.evidence == "declared":
                of_shape.add(_DECLARED_OUTPUT)
    return outputs


def _with_dates(shapes: Mapping[int, ShapeState]) -> Mapping[int, ShapeState]:
    """Code that has only undated events may be the newest, so nothing supersedes it."""
    undated = {key: shape for key, shape in shapes.items() if shape.outcome == "undated"}
    if not undated:
        return shapes
    dated = sorted((shape for shape in shapes.values() if shape.outcome != "undated"), key=attrgetter("used_at"))
    last_use = {(shape.job_id, shape.code.main): shape.used_at for shape in dated}
    for key, shape in undated.items():
        undated[key] = shape._replace(used_at=last_use.get((shape.job_id, shape.code.main), NEVER_SUPERSEDED))
    return {**shapes, **undated}
