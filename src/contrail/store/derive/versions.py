"""Tell whether two runs of a job had other code.

A run's code is its source, its SQL, and its parts: the files that it turned out to use. Runs of one code take
different paths, so only a part that both used can tell them apart.

Hashes with parts and hashes without are made in different ways, and say nothing about each other. Otherwise the first
run after an upgrade from 0.1.0 would retire all that only rarer runs read. A run without parts is taken to have had
the code of the job's first run with them, so the next real change supersedes it.
"""

from collections.abc import Iterable
from typing import NamedTuple

from contrail.model.facets import DECLARED_PART
from contrail.store.database import documents
from contrail.store.database.db import Db, Row

NEVER_SUPERSEDED = 1 << 62


class Code(NamedTuple):
    source: int | None
    sql: int | None
    parts_id: int | None

    @classmethod
    def of_shape(cls, shape: Row) -> "Code":
        return cls(shape.source, shape.sql_hash, shape.parts_id)

    @property
    def main(self) -> int | None:
        """What every run of it has, whichever path it takes."""
        return self.source or self.sql


class Success(NamedTuple):
    job_id: int
    first_at: int
    code: Code


class Versions:
    """The codes of some jobs."""

    def __init__(self, db: Db, codes: Iterable[Code], successes: Iterable[Success]) -> None:
        self._parts: dict[int, dict[str, str]] = documents.load(
            db, {code.parts_id for code in codes if code.parts_id}, dict[str, str]
        )
        with_parts = [each for each in successes if each.code.parts_id]
        with_parts.sort(key=lambda each: (each.first_at, each.code.source, each.code.parts_id), reverse=True)
        self._first_with_parts = {each.job_id: each.code for each in with_parts}

    def has_other_code(self, job_id: int, earlier: Code, later: Code) -> bool:
        return earlier.sql != later.sql or self._has_other_source(job_id, earlier, later)

    def has_other_program(self, job_id: int, earlier: Code, later: Code) -> bool:
        """Where the source is known it alone counts, since the same source runs less SQL on a quiet day."""
        if earlier.source is None and later.source is None:
            return earlier.sql != later.sql
        return self._has_other_source(job_id, earlier, later)

    def has_other_declaration(self, job_id: int, earlier: Code, later: Code) -> bool:
        return DECLARED_PART in self._changed_parts(self._comparable(job_id, earlier, later), later)

    def _has_other_source(self, job_id: int, earlier: Code, later: Code) -> bool:
        if earlier.parts_id and not later.parts_id:
            return False
        earlier = self._comparable(job_id, earlier, later)
        return earlier.source != later.source or bool(self._changed_parts(earlier, later) - {DECLARED_PART})

    def _comparable(self, job_id: int, earlier: Code, later: Code) -> Code:
        if later.parts_id and not earlier.parts_id:
            return self._first_with_parts.get(job_id, later)
        return earlier

    def _changed_parts(self, earlier: Code, later: Code) -> set[str]:
        if not earlier.parts_id or not later.parts_id or earlier.parts_id == later.parts_id:
            return set()
        before, after = self._parts[earlier.parts_id], self._parts[later.parts_id]
        return {name for name in before.keys() & after.keys() if before[name] != after[name]}
