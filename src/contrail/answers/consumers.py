"""A dashboard or another reader that sends no lineage, kept as a job that was declared and never runs."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from contrail.model.facets import Json
from contrail.store import history
from contrail.store.db import Db, Row

NAMESPACE = "catalog"
FACET = "contrail_consumer"


class Use(Struct):
    namespace: str
    name: str
    columns: list[str] = []


class Declaration(Struct):
    """The content of the job facet."""

    type: str
    reads: list[Use]
    url: str | None = None


def declarations(db: Db, jobs: Sequence[Row]) -> dict[int, Declaration]:
    found = {key: _read(facets) for key, facets in history.job_facets(db, jobs).items()} if jobs else {}
    return {key: declaration for key, declaration in found.items() if declaration}


def _read(facets: Json) -> Declaration | None:
    try:
        return msgspec.convert(facets.get(FACET), Declaration)
    except msgspec.ValidationError:
        return None
