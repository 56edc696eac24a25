"""The SQL by which a scan tells known jobs from the other users of a database."""

from typing import TypedDict

from contrail.store.database.db import Db
from contrail.store.read import statements as stored
from contrail.store.read.graph import READ, WRITE


class KnownScript(TypedDict):
    sql: str
    has_run: bool


class TablesOfJob(TypedDict):
    reads: list[str]
    writes: list[str]


class StatementsReply(TypedDict):
    scripts: list[KnownScript]
    jobs: list[TablesOfJob]


def statements(db: Db, *, namespace: str) -> StatementsReply:
    """The masked SQL and the tables of the jobs that use one database, such as `postgres://db:5432`."""
    db.require_every_dag()
    return {
        "scripts": [{"sql": sql, "has_run": has_run} for sql, has_run in stored.of_jobs_in(db, namespace)],
        "jobs": [{"reads": job[READ], "writes": job[WRITE]} for job in stored.tables_of_jobs_in(db, namespace)],
    }
