"""An event's summary: what it says about lineage, without what changes from run to run.

Equal summaries are stored once, in `tables.pieces`.
"""

from collections.abc import Sequence
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from contrail.model.facets import Coverage, Evidence
from contrail.store.database import ids

Value = TypeVar("Value")


class Mention(Struct, array_like=True, gc=False):
    """What a summary says about one dataset that is read or written."""

    evidence: Evidence | None = None
    schema_id: int | None = None
    mapping_id: int | None = None
    sources: list[int] | None = None
    """The names that an output derives from, where the producer said so. Otherwise it derives from every input."""
    is_root: bool = False
    is_offloaded: bool = False
    replaces: bool = False
    """Whether the write leaves nothing of what the dataset held."""

    def then(self, later: "Mention") -> "Mention":
        return Mention(
            later.evidence or self.evidence,
            later.schema_id or self.schema_id,
            later.mapping_id or self.mapping_id,
            self.sources if later.sources is None else later.sources,
            later.is_root or self.is_root,
            later.is_offloaded or self.is_offloaded,
            later.replaces or self.replaces,
        )


class Summary(Struct, array_like=True, gc=False):
    job_id: int
    has_run: bool
    reads: dict[int, Mention]
    writes: dict[int, Mention]
    implied: tuple[int, ...] = ()
    """Names that only a facet gave as a source."""
    source_hash: int | None = None
    sql_hash: int | None = None
    coverage: Coverage | None = None
    streaming: bool = False
    tasks_id: int | None = None
    symlinks: tuple[int, ...] = ()
    digest: int = 0
    """`digest_of` its datasets, which spares a later run a walk over them."""
    gaps_id: int | None = None
    parts_id: int | None = None
    origin_id: int | None = None
    """Only for an event that a scan stands for."""

    @property
    def id(self) -> int:
        code = (self.source_hash, self.sql_hash, self.parts_id)
        seen = (self.coverage, self.gaps_id)
        own = ids.key(self.job_id, self.has_run, self.digest, code, seen, self.streaming, self.tasks_id)
        if self.origin_id:
            own = ids.key(own, self.origin_id)
        return ids.near(self.job_id, own)


encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Summary).decode


def digest_of(
    reads: dict[int, Mention], writes: dict[int, Mention], implied: tuple[int, ...], symlinks: tuple[int, ...]
) -> int:
    return ids.key(reads, writes, implied, symlinks)


def in_order(items: dict[int, Value]) -> dict[int, Value]:
    """Sorted by key, so that equal contents are encoded as equal bytes."""
    if len(items) < 2:
        return items
    return {key: items[key] for key in sorted(items)}


def combine(summaries: Sequence[Summary]) -> Summary:
    """One run's summaries, oldest first, as one: datasets add up, and a later facet replaces an earlier one."""
    if len(summaries) == 1 and not summaries[0].implied:
        return summaries[0]
    with_datasets = [summary for summary in summaries if summary.reads or summary.writes] or summaries[:1]
    if len(with_datasets) == 1 and not with_datasets[0].implied:
        whole = replace(with_datasets[0])  # a copy, since summaries are shared
    else:
        whole = _add_up_datasets(with_datasets)
    for summary in summaries:
        if summary.source_hash:
            whole.source_hash = summary.source_hash
            whole.parts_id = summary.parts_id
        whole.sql_hash = summary.sql_hash or whole.sql_hash
        if summary.coverage:
            whole.coverage = summary.coverage
            whole.gaps_id = summary.gaps_id
        whole.origin_id = summary.origin_id
        whole.streaming |= summary.streaming
        whole.tasks_id = summary.tasks_id or whole.tasks_id
    return whole


def _add_up_datasets(summaries: Sequence[Summary]) -> Summary:
    reads: dict[int, Mention] = {}
    writes: dict[int, Mention] = {}
    for summary in summaries:
        for known, added in ((reads, summary.reads), (writes, summary.writes)):
            for name_id, mention in added.items():
                if name_id in known:
                    known[name_id] = known[name_id].then(mention)
                else:
                    known[name_id] = mention
    implied = {name_id: Mention() for summary in summaries for name_id in summary.implied}
    reads, writes = in_order(implied | reads), in_order(writes)
    symlinks = tuple(sorted({name_id for summary in summaries for name_id in summary.symlinks}))
    digest = digest_of(reads, writes, (), symlinks)
    return Summary(summaries[0].job_id, summaries[0].has_run, reads, writes, symlinks=symlinks, digest=digest)
