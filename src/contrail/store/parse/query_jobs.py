"""Trino and Presto name a job after its query's id. Here all runs of one statement become one job."""

import re

from contrail.model import facet_types as f
from contrail.model.events import Job
from contrail.store.parse import code

_QUERY_ID = re.compile(r"(?<![0-9])[0-9]{8}_[0-9]{6}_[0-9]{5}_[a-z0-9]{5}(?![a-z0-9])")
_FIRST_TABLE = re.compile(r'\b(into|table|view|update|from)\s+(?:if\s+(?:not\s+)?exists\s+)?([\w."]{1,200})')
_COMMENT_OR_TEXT = re.compile(r"--[^\n]*|/\*.*?(?:\*/|\Z)|'[^']*'", re.DOTALL)
_MOST_SQL = 2_000


def lasting_name(job: Job) -> str:
    """A name such as `into hive.mart.trips 5f3a09c1d2` takes the id's place. Literals make no difference to it."""
    query_id = _QUERY_ID.search(job.name)
    if query_id is None:
        return job.name
    statement = f.SQL.read(job.facets)
    fingerprint = code.sql_hash(job.facets or {})
    if statement is None or fingerprint is None:
        return job.name
    words = _COMMENT_OR_TEXT.sub(" ", statement.query[:_MOST_SQL].lower())
    table = _FIRST_TABLE.search(words)
    subject = f"{table[1]} {table[2]}".replace('"', "") if table else "query"
    return job.name.replace(query_id[0], f"{subject} {fingerprint & 0xFFFFFFFFFF:010x}")
