"""Find the column that a user means."""

import difflib

from contrail.answers.hops import EVERY_COLUMN, Hops
from contrail.store import documents, history, labels
from contrail.store.db import Row, storable
from contrail.store.find import NotFoundError

_MOST_LISTED = 12


def column_named(hops: Hops, dataset: Row, text: str) -> str:
    """Its name as the dataset spells it. Where no schema was ever sent, any name may be right."""
    db, text = hops.db, storable(text)
    schema_ids = [use.schema_id for use in reversed(history.schemas(db, dataset.id))]
    schema_ids += [dataset.schema_id] if dataset.schema_id else []
    schemas = documents.schemas(db, schema_ids)
    leaving, reaching = hops.leaving([dataset.id])[dataset.id], hops.reaching([dataset.id])[dataset.id]
    names = [
        *(label.column for label in labels.of_datasets(db, [dataset.id])),
        *(name for hop in leaving for name in (*(edge.source_column for edge in hop.edges), *(hop.used or ()))),
        *(edge.target_column for hop in reaching for edge in hop.edges),
        *(column.name for key in schema_ids for column in schemas.get(key, ())),
    ]
    known = {name.casefold(): name for name in names if name and name != EVERY_COLUMN}
    wanted = text.casefold()
    if wanted in known:
        return known[wanted]
    if text.strip() and (not schema_ids or wanted.partition(".")[0] in known):
        return text
    close = difflib.get_close_matches(wanted[:200], known) or sorted(known)
    listed = ", ".join(repr(known[name]) for name in close[:_MOST_LISTED]) + (", ..." * (len(close) > _MOST_LISTED))
    raise NotFoundError(f"{dataset.name!r} has no column {text[:200]!r}" + (f". It has {listed}" if listed else ""))
