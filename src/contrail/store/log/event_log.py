"""The event log. Each event is compressed against the first one that said the same about lineage."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import cramjam
import zstandard
from sqlalchemy import and_, func, select, true, tuple_

from contrail.store.database import gap_lists, ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, unindexed
from contrail.store.parse import summaries
from contrail.store.parse.entries import Entry

Position = tuple[int, int]
"""An event's time and digest: its key, and its place in the log's order."""

_DICTIONARY_BYTES = 256 << 10
_READ_EVENTS = 2000
_READ_BYTES = 32 << 20
_DICTIONARIES_OF_SUMMARIES = (
    select(t.pieces.c.id, t.pieces.c.dictionary_id, t.dictionaries.c.body)
    .join_from(t.pieces, t.dictionaries, t.dictionaries.c.id == t.pieces.c.dictionary_id)
    .where(among(t.pieces.c.id))
)
_DICTIONARIES = select(t.dictionaries).where(among(t.dictionaries.c.id))
_AT_POSITIONS = select(t.events).where(among(t.events.c.at), among(unindexed(t.events.c.digest), name="digests"))
_OF_RUNS = select(t.events).where(among(t.events.c.run_id)).order_by(t.events.c.at, t.events.c.digest)
# A dictionary is unpacked for nearly every event, which LZ4 does three times as fast as zstd.
_pack, _unpack = cramjam.lz4.compress_block, cramjam.lz4.decompress_block


def append(db: Db, entries: Sequence[Entry]) -> None:
    dictionaries = _ensure_dictionaries(db, entries)
    rows = []
    for summary_id, group in _group_by_dictionary(entries).items():
        group_dictionary_id, packed = dictionaries[summary_id]
        compress = _compressor(packed)
        for entry in group:
            dictionary_id = group_dictionary_id
            body = compress(entry.body)
            if entry.summary_id != summary_id and len(body) > len(entry.body) // 10:
                # The borrowed dictionary did not fit this event.
                dictionary_id, own = dictionaries[entry.summary_id]
                body = _compressor(own)(entry.body)
            run_id = entry.run and entry.run.run_id
            rows.append((*entry.position, entry.summary.job_id, entry.summary_id, dictionary_id, run_id, body))
    db.insert(t.events, sorted(rows, key=itemgetter(0)))


def _ensure_dictionaries(db: Db, entries: Sequence[Entry]) -> dict[int, tuple[int, bytes]]:
    """The id and the body of each summary's dictionary. A new summary is stored, with one made of its first event."""
    firsts = {entry.summary_id: entry for entry in reversed(entries)}
    known = {summary_id: (key, body) for summary_id, key, body in db.lookup(_DICTIONARIES_OF_SUMMARIES, firsts)}
    new = {}
    for summary_id, entry in firsts.items():
        if summary_id not in known:
            new[summary_id] = _new_dictionary(summary_id, entry.body)
    db.insert(t.dictionaries, new.values())
    add_summaries(db, [(firsts[summary_id], key) for summary_id, (key, _) in new.items()])
    return known | new


def _group_by_dictionary(entries: Sequence[Entry]) -> dict[int, list[Entry]]:
    """By the summary whose dictionary to try.

    Loading a dictionary costs more than using it, so a run's bare START borrows that of its COMPLETE.
    """
    lenders = {}
    for entry in entries:
        if entry.run and entry.mentions.names:
            lenders[entry.run.run_id, entry.summary.job_id] = entry.summary_id
    groups: dict[int, list[Entry]] = defaultdict(list)
    for entry in entries:
        summary_id = entry.summary_id
        if entry.run and not entry.mentions.names:
            summary_id = lenders.get((entry.run.run_id, entry.summary.job_id), summary_id)
        groups[summary_id].append(entry)
    return groups


def traces(row: Row, body: bytes) -> set[int]:
    """The dictionaries that may hold some of this event."""
    return {row.dictionary_id, _new_dictionary(row.piece_id, body)[0]}


def replace_dictionaries(db: Db, dictionary_ids: Collection[int]) -> None:
    """Compress the events that use these against one of themselves, since a dictionary is a copy of an event."""
    new: dict[int, tuple[int, bytes]] = {}
    last = None
    while dictionary_ids and (batch := read_on(db, last, among(t.events.c.dictionary_id, dictionary_ids))):
        rows = []
        for row, body in batch:
            if row.piece_id not in new:
                new[row.piece_id] = _new_dictionary(row.piece_id, body)
            key, packed = new[row.piece_id]
            rows.append((key, _compressor(packed)(body), row.at, row.digest))
        db.update(t.events, ("dictionary_id", "body"), rows)
        last = batch[-1][0]
    db.insert(t.dictionaries, new.values())
    db.update(t.pieces, ("dictionary_id",), [(key, summary_id) for summary_id, (key, _) in new.items()])


def add_summaries(db: Db, firsts: Sequence[tuple[Entry, int]]) -> None:
    """Store each entry's summary with the id of its dictionary, and the documents that it refers to."""
    db.insert(
        t.pieces, [(entry.summary_id, dictionary, summaries.encode(entry.summary)) for entry, dictionary in firsts]
    )
    db.insert(t.documents, {document for entry, _ in firsts for document in entry.mentions.documents.items()})
    db.insert(t.documents, {(entry.parts.id, entry.parts.body) for entry, _ in firsts if entry.parts})
    gap_lists.add(db, [entry.gaps for entry, _ in firsts if entry.gaps])


def erase(db: Db, rows: Sequence[Row]) -> None:
    db.remove(t.events, [(row.at, row.digest) for row in rows])


def between(since: int | None = None, until: int | None = None) -> Any:
    """A condition on events: from `since` up to but not including `until`."""
    conditions = []
    if since is not None:
        conditions.append(t.events.c.at >= since)
    if until is not None:
        conditions.append(t.events.c.at < until)
    return and_(true(), *conditions)


def page(db: Db, after: Position | None, where: Any, limit: int) -> Sequence[Row]:
    """Rows of the log in the order of event time."""
    order = [t.events.c.at, t.events.c.digest]
    query = select(t.events).where(where).order_by(*order).limit(limit)
    if after:
        query = query.where(tuple_(*order) > after)
    return db.rows(query)


def read_on(db: Db, after: Row | None, where: Any) -> list[tuple[Row, bytes]]:
    """The next rows of the log with their JSON texts: as many as are quick to read and fit in memory."""
    rows = page(db, after and (after.at, after.digest), where, _READ_EVENTS)
    fitting = []
    size = 0
    for row in rows:
        if size >= _READ_BYTES:
            break
        fitting.append(row)
        size += zstandard.frame_content_size(row.body)
    return list(each_body(db, fitting))


def count(db: Db, *, since: int | None = None, until: int | None = None) -> int:
    return int(db.values(select(func.count()).select_from(t.events).where(between(since, until)))[0])


def folded_into(db: Db, runs: Iterable[Any]) -> list[Row]:
    """The events of some rows of `tables.runs`, without those that had a wrong time and so are no part of them."""
    by_key = {(run.run_id, run.job_id): run for run in runs}
    found = []
    for row in db.lookup(_OF_RUNS, {run_id for run_id, _ in by_key}):
        run = by_key.get((row.run_id, row.job_id))
        if run and run.first_at <= row.at <= run.last_at:
            found.append(row)
    return found


def at_positions(db: Db, positions: Collection[Position]) -> dict[Position, bytes]:
    rows = db.lookup(_AT_POSITIONS, {at for at, _ in positions}, digests={digest for _, digest in positions})
    return {(row.at, row.digest): body for row, body in each_body(db, rows)}


def each_body(db: Db, rows: Sequence[Row]) -> Iterator[tuple[Row, bytes]]:
    """Each row of the log with its JSON text, unpacked one at a time."""
    samples = {key: _unpack(body) for key, body in db.lookup(_DICTIONARIES, {row.dictionary_id for row in rows})}
    for row in rows:
        yield row, zstandard.ZstdDecompressor(dict_data=_dictionary(samples[row.dictionary_id])).decompress(row.body)


def _new_dictionary(summary_id: int, body: bytes) -> tuple[int, bytes]:
    sample = body[:_DICTIONARY_BYTES]
    return ids.near(summary_id, ids.digest(sample)), bytes(_pack(sample))


def _compressor(packed: bytes) -> Callable[[bytes], bytes]:
    return zstandard.ZstdCompressor(level=1, dict_data=_dictionary(_unpack(packed))).compress


def _dictionary(sample: Any) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(sample, zstandard.DICT_TYPE_RAWCONTENT)
