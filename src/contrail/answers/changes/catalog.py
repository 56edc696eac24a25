"""Make the store agree with the catalog file: add what it states, and withdraw what it no longer does."""

from functools import partial
from typing import TypedDict

from contrail.answers.changes.aliases import exact_name
from contrail.answers.job_steps import JobSteps
from contrail.answers.lookup import column_named
from contrail.answers.nodes import Nodes
from contrail.catalog.file import CatalogFile, Mistakes
from contrail.catalog.resolving import Resolver
from contrail.store.database import origins
from contrail.store.database.db import Db
from contrail.store.read.graph import Graph
from contrail.store.stated import declarations


class ApplyReply(TypedDict):
    """How many of each the file states, and the consumers that it no longer does."""

    consumers: int
    datasets: int
    jobs: int
    aliases: int
    tags: int
    receivers: int
    withdrawn: list[str]
    warnings: list[str]
    applied: bool


def apply(db: Db, *, text: str, source: str = "the catalog file", dry_run: bool = False) -> ApplyReply:
    """Load a catalog file's text, whole or not at all. With `dry_run`, only check it."""
    mistakes = Mistakes(source)
    catalog = CatalogFile(text, mistakes)
    steps = JobSteps(Graph(db), Nodes(db))
    resolver = Resolver(db, mistakes, find_name=partial(exact_name, db), find_column=partial(column_named, steps))
    with db.connection.begin_nested() as attempt:
        declaration = resolver.declaration(catalog)
        mistakes.refuse()
        withdrawn = declarations.replace(db, origins.CATALOG, declaration)
        if dry_run:
            attempt.rollback()
    return {
        "consumers": len(declaration.consumers),
        "datasets": len(catalog.datasets),
        "jobs": len(catalog.jobs),
        "aliases": len(declaration.aliases),
        "tags": sum(label.kind == "tag" for label in declaration.labels),
        "receivers": len({receiver.id for receiver in declaration.receivers}),
        "withdrawn": withdrawn,
        "warnings": resolver.warnings.lines(),
        "applied": not dry_run,
    }
