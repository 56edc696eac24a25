"""What an event says about lineage, without what changes from run to run. Equal pieces are stored once."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec
from msgspec import Struct

from contrail.model.facets import Coverage, Evidence

Value = TypeVar("Value")


class Mention(Struct, array_like=True, gc=False):
    """What a piece says about one dataset that is read or written."""

    evidence: Evidence | None = None
    schema_id: int | None = None
    mapping_id: int | None = None
    sources: list[int] | None = None
    """The names that an output derives from, where the producer said so. Otherwise it derives from every input."""
    is_root: bool = False

    def then(self, later: "Mention") -> "Mention":
        return Mention(
            later.evidence or self.evidence,
            later.schema_id or self.schema_id,
            later.mapping_id or self.mapping_id,
            self.sources if later.sources is None else later.sources,
            later.is_root or self.is_root,
        )


class Piece(Struct, array_like=True, gc=False):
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


encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Piece).decode


def in_order(items: dict[int, Value]) -> dict[int, Value]:
    """Sorted by key, so that equal contents are encoded as equal bytes."""
    return {key: items[key] for key in sorted(items)} if len(items) > 1 else items


def combine(pieces: Sequence[Piece]) -> Piece:
    """One run's pieces, oldest first, as one: datasets add up, and a later facet replaces an earlier one."""
    if len(pieces) == 1 and not pieces[0].implied:
        return pieces[0]
    whole = Piece(pieces[0].job_id, pieces[0].has_run, {}, {})
    for piece in pieces:
        for known, added in ((whole.reads, piece.reads), (whole.writes, piece.writes)):
            for name_id, mention in added.items():
                known[name_id] = known[name_id].then(mention) if name_id in known else mention
        whole.source_hash = piece.source_hash or whole.source_hash
        whole.sql_hash = piece.sql_hash or whole.sql_hash
        whole.coverage = piece.coverage or whole.coverage
        if piece.symlinks:
            whole.symlinks = tuple(sorted({*whole.symlinks, *piece.symlinks}))
        whole.streaming |= piece.streaming
        whole.tasks_id = piece.tasks_id or whole.tasks_id
    for piece in pieces:
        for name_id in piece.implied:
            if name_id not in whole.reads:
                whole.reads[name_id] = Mention()
    whole.reads, whole.writes = in_order(whole.reads), in_order(whole.writes)
    return whole
