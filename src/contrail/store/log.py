"""The event log. Each event is compressed against the first one that said the same about lineage."""

from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate
from typing import Any

import zstandard
from sqlalchemy import func, select, tuple_, union_all

from contrail.store import ids, pieces
from contrail.store import tables as t
from contrail.store.db import Db, Row, among, unindexed
from contrail.store.entries import Entry

Position = tuple[int, int]
"""An event's time and digest: its key, and its place in the log's order."""

_DICTIONARY_BYTES = 256 << 10
_READ_EVENTS = 2000
_READ_BYTES = 32 << 20
_AT = union_all(*(select(each.c.at, each.c.digest).where(among(each.c.at)) for each in (t.events, t.pruned_events)))
_PIECES = select(t.pieces.c.id, t.pieces.c.dictionary_id).where(among(t.pieces.c.id))
_DICTIONARIES = select(t.dictionaries).where(among(t.dictionaries.c.id))
_OF_RUNS = select(t.events).where(among(t.events.c.run_id)).order_by(t.events.c.at, t.events.c.digest)


def unseen(db: Db, entries: Iterable[Entry]) -> list[Entry]:
    by_position = {(entry.at, entry.stamp[2]): entry for entry in entries}
    for at, digest in db.lookup(_AT, {at for at, _ in by_position}):
        by_position.pop((at, digest), None)
    return list(by_position.values())


def append(db: Db, entries: Sequence[Entry]) -> None:
    dictionary_of: dict[int, int] = dict(map(tuple, db.lookup(_PIECES, {entry.piece_id for entry in entries})))
    samples = _samples(db, set(dictionary_of.values()))
    firsts = {entry.piece_id: entry for entry in reversed(entries) if entry.piece_id not in dictionary_of}
    added = {}
    for piece_id, entry in firsts.items():
        sample = entry.body[:_DICTIONARY_BYTES]
        dictionary_of[piece_id] = dictionary_id = ids.digest(sample)
        added[dictionary_id] = sample
    compress = zstandard.ZstdCompressor().compress
    db.insert(t.dictionaries, [(dictionary_id, compress(sample)) for dictionary_id, sample in added.items()])
    add_pieces(db, [(entry, dictionary_of[piece_id]) for piece_id, entry in firsts.items()])
    samples |= added

    alike: dict[int, list[Entry]] = {}
    for entry in entries:
        alike.setdefault(dictionary_of[entry.piece_id], []).append(entry)
    rows = []
    for dictionary_id, group in alike.items():
        compress = zstandard.ZstdCompressor(level=1, dict_data=_dictionary(samples[dictionary_id])).compress
        for entry in group:
            job_id, run_id = entry.piece.job_id, entry.run and entry.run.run_id
            rows.append((entry.at, entry.stamp[2], job_id, entry.piece_id, dictionary_id, run_id, compress(entry.body)))
    db.insert(t.events, sorted(rows))


def add_pieces(db: Db, firsts: Sequence[tuple[Entry, int]]) -> None:
    """Store each entry's piece with the id of its dictionary, and the documents that it refers to."""
    db.insert(t.pieces, [(entry.piece_id, dictionary, pieces.encode(entry.piece)) for entry, dictionary in firsts])
    db.insert(t.documents, {document for entry, _ in firsts for document in entry.mentions.documents.items()})


def erase(db: Db, rows: Sequence[Row]) -> None:
    if rows:
        db.execute(t.events.delete().where(_at_any([(row.at, row.digest) for row in rows])))


def page(
    db: Db,
    *,
    since: int | None = None,
    until: int | None = None,
    after: Position | None = None,
    newest_first: bool = False,
    offset: int = 0,
    limit: int = 500,
) -> Sequence[Row]:
    """Rows of the log in the order of event time, from `since` up to but not including `until`."""
    order = [t.events.c.at, t.events.c.digest]
    query = _between(select(t.events), since, until).offset(offset).limit(limit)
    if after:
        query = query.where(tuple_(*order) < after if newest_first else tuple_(*order) > after)
    return db.rows(query.order_by(*(column.desc() if newest_first else column for column in order)))


def read_on(db: Db, after: Row | None, since: int | None = None, until: int | None = None) -> list[tuple[Row, bytes]]:
    """The next rows of the log with their JSON texts: as many as are quick to read and fit in memory."""
    rows = page(db, since=since, until=until, after=after and (after.at, after.digest), limit=_READ_EVENTS)
    sizes = accumulate((zstandard.frame_content_size(row.body) for row in rows), initial=0)
    rows = [row for row, size_before in zip(rows, sizes, strict=False) if size_before < _READ_BYTES]
    return list(zip(rows, bodies(db, rows), strict=True))


def count(db: Db, *, since: int | None = None, until: int | None = None) -> int:
    return int(db.values(_between(select(func.count()).select_from(t.events), since, until))[0])


def of_runs(db: Db, run_ids: Collection[str]) -> Sequence[Row]:
    return db.lookup(_OF_RUNS, run_ids)


def at_positions(db: Db, positions: Collection[Position]) -> dict[Position, bytes]:
    rows = db.rows(select(t.events).where(_at_any(positions)))
    return {(row.at, row.digest): body for row, body in zip(rows, bodies(db, rows), strict=True)}


def bodies(db: Db, rows: Sequence[Row]) -> list[bytes]:
    """The JSON text of each row of the log."""
    samples = _samples(db, {row.dictionary_id for row in rows})
    return [
        zstandard.ZstdDecompressor(dict_data=_dictionary(samples[row.dictionary_id])).decompress(row.body)
        for row in rows
    ]


def _at_any(positions: Collection[Position]) -> Any:
    times, digests = map(set, zip(*positions, strict=True))
    return among(t.events.c.at, times) & among(unindexed(t.events.c.digest), digests)


def _between(query: Any, since: int | None, until: int | None) -> Any:
    query = query if since is None else query.where(t.events.c.at >= since)
    return query if until is None else query.where(t.events.c.at < until)


def _samples(db: Db, dictionary_ids: Collection[int]) -> dict[int, bytes]:
    decompress = zstandard.ZstdDecompressor().decompress
    return {dictionary_id: decompress(body) for dictionary_id, body in db.lookup(_DICTIONARIES, dictionary_ids)}


def _dictionary(sample: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(sample, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
