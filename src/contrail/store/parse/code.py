"""Hashes that tell whether a job's code has changed: its source, or its SQL apart from literals."""

import re

from contrail import sql
from contrail.model import facet_types as f
from contrail.model.events import Facets
from contrail.store.database import ids
from contrail.store.database.documents import Document
from contrail.store.parse.memo import Memo

_MOST_SQL = 200_000
"""Characters. Beyond them a change goes unnoticed, which retires nothing."""
_RENDERED_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+]+)?|\b(?:19|20)\d{6}(?:T\d{6})?\b")
# What usually differs between two runs of a query: a time or a hexadecimal id, a word that is compared, a number.
_USUAL_LITERAL = re.compile(
    r"""['0-9](?:(?<=')[a-f]*\d[\da-fTZ:.+ -]*'|(?:(?<=[=<>]')|(?<=[=<>] '))[\w@.:+ -]*'|(?<=[\s(,=<>]\d)\d*\b)"""
)

_SOURCE_FACETS = (f.CODE.name, f.SOURCE_CODE.name, f.SOURCE_CODE_LOCATION.name)
_FINGERPRINTS = Memo(lambda query: ids.key(sql.fingerprint(query.decode())), megabytes=48)


def source_hash(job_facets: Facets) -> int | None:
    if job_facets.keys().isdisjoint(_SOURCE_FACETS):
        return None
    code = f.CODE.read(job_facets)
    if code:
        return ids.key(code.hash)
    source = f.SOURCE_CODE.read(job_facets)
    if source:
        # A templated command is sent as it was rendered, and a new date is no new code.
        return ids.key(_RENDERED_TIME.sub("", source.source_code))
    if f.SQL.name in job_facets:
        return None  # the query tells a change better than the version of a whole repository
    location = f.SOURCE_CODE_LOCATION.read(job_facets)
    if location:
        return ids.key(location.version)
    return None


def parts(job_facets: Facets) -> Document | None:
    if f.CODE.name not in job_facets:
        return None
    return _PARTS.get(job_facets[f.CODE.name])


def _parts_of(text: bytes) -> Document | None:
    code = f.CODE.parse(text)
    if code is None or code.parts is None:
        return None
    return Document.of(dict(sorted(code.parts.items())))


def sql_hash(job_facets: Facets) -> int | None:
    if f.SQL.name not in job_facets:
        return None
    code = f.CODE.read(job_facets)
    if code and code.covers_sql:
        return None  # a tool made the SQL of that code, and makes other SQL for a first run
    return _SQL_HASHES.get(job_facets[f.SQL.name])


def _hash_query(facet: f.Sql | None) -> int | None:
    if not facet:
        return None
    # A fingerprint costs several times as much as all the rest of an event, so a new date must not ask for one.
    query = _USUAL_LITERAL.sub("0", facet.query[:_MOST_SQL])
    return _FINGERPRINTS.get(query.encode())


_PARTS = Memo(_parts_of)
_SQL_HASHES = Memo(lambda text: _hash_query(f.SQL.parse(text)))
