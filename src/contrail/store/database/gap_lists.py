"""The gaps of a run, stored once as a document, with an index from the entries of their scopes."""

from collections.abc import Collection, Iterable

import msgspec

from contrail.model.gaps import Gap
from contrail.store.database import documents, ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, storable
from contrail.store.database.documents import Document


def document_of(gaps: Iterable[Gap]) -> Document:
    return Document.of(sorted(set(gaps), key=repr))


def add(db: Db, lists: Iterable[Document]) -> None:
    bodies = {each.id: each.body for each in lists}
    entries: set[tuple[str, int]] = set()
    for gaps_id, body in bodies.items():
        for gap in msgspec.json.decode(body, type=list[Gap]):
            entries.update((entry, gaps_id) for entry in gap.systems)
    db.insert(t.documents, bodies.items())
    db.insert(t.scope_entries, {(ids.key(entry), storable(entry)) for entry, _ in entries})
    db.insert(t.gap_scopes, [(ids.key(entry), gaps_id) for entry, gaps_id in entries])


def load(db: Db, keys: Collection[int]) -> dict[int, list[Gap]]:
    return documents.load(db, keys, list[Gap])
