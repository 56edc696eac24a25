"""Note the jobs and datasets that something has happened to, so that looking for incidents need not visit the rest."""

from collections.abc import Collection

from sqlalchemy import select, true

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among

_JOBS_THAT_USE = select(t.links.c.job_id).where(among(t.links.c.dataset_id)).distinct()
_SUSPECTS = select(t.watched.c.subject_id).where(t.watched.c.is_suspect == true())


def note(db: Db, subject_ids: Collection[int]) -> None:
    db.insert(t.changed, [(key,) for key in subject_ids])


def note_with_jobs(db: Db, subject_ids: Collection[int]) -> None:
    """Most of what can be wrong with a dataset is found in the runs that use it."""
    note(db, {*subject_ids, *(row.job_id for row in db.lookup(_JOBS_THAT_USE, subject_ids))})


def note_suspects(db: Db) -> None:
    """Those that a new tag or a new reader would turn into incidents."""
    note(db, db.values(_SUSPECTS))
