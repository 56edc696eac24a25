"""Scan a database: its tables and views, and then who uses them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import partial

from contrail.answers.changes.scans import list_scans
from contrail.answers.questions.statements import statements
from contrail.client.typed import ask
from contrail.model.names import uri
from contrail.scan.facts import Definition, Fact, Note, Problem
from contrail.scan.scanning import Context, Source
from contrail.scan.sources.database.listing import Listing
from contrail.scan.sources.database.outsiders import Outsiders
from contrail.scan.sources.database.server import MOST_STATEMENTS, Name, NoHistoryError, Relation, Server, is_among
from contrail.scan.sources.database.tables import Tables
from contrail.scan.sources.database.target import Target
from contrail.sql.types import TableName
from contrail.store.migrations import VERSION_TABLE
from contrail.support.errors import ContrailError
from contrail.support.garbage_collection import collector_paused

_KIND = "database"
_MOST_NAMED = 5


@dataclass(frozen=True)
class Options:
    schemas: Sequence[str] = ()
    history_days: float = 90
    """With 0, the query history is not read."""
    skipped_users: Sequence[str] = ()


@contextmanager
def source(target: Target, options: Options) -> Iterator[Source]:
    """It stays connected within the block, since only the connection knows the database's name."""
    with target.opened() as server:
        yield Source(_KIND, _name(server, options), partial(_read, target, server, options))


def _name(server: Server, options: Options) -> str:
    """Scans of different schemas are different sources, so that neither withdraws the other's tables."""
    namespace = server.naming.namespace
    name = uri(namespace, server.scope) if server.scope else namespace
    return f"{name}?schema={_schemas(options)}" if options.schemas else name


def _schemas(options: Options) -> str:
    return ",".join(sorted({schema.casefold() for schema in options.schemas}))


def _read(target: Target, server: Server, options: Options, context: Context) -> Iterator[Fact]:
    with target.explaining("cannot read the catalog of"), collector_paused():
        relations = _without_contrails(server.relations(options.schemas, context.track))
        listing = Listing(server, (relation.table for relation in relations))
    wanted = _wanted(relations, server, options.schemas)
    if not wanted and server.hides_tables:
        yield Problem("The database shows this user no table. If they are all gone, use `contrail scan forget`.")

    tables = Tables(listing, names_columns_by_expression=server.names_columns_by_expression)
    unfollowed = []
    readable = [relation for relation in wanted if relation.table.parts not in server.unread]
    for relation in context.track(readable, "Reading tables and views"):
        dataset = listing.dataset(TableName(relation.table.parts))
        for fact in tables.facts(relation, dataset) if dataset else ():
            if isinstance(fact, Definition) and fact.gaps:
                unfollowed.append(fact.dataset.name)
            yield fact
    if unfollowed:
        more = f" and {len(unfollowed) - _MOST_NAMED:,} more" if len(unfollowed) > _MOST_NAMED else ""
        names = ", ".join(unfollowed[:_MOST_NAMED]) + more
        yield Note(f"These views have gaps, since their text may not be read or could not be followed: {names}.")
    for name, reason in sorted(server.unread.items()):
        yield Problem(f"{'.'.join(name)} could not be read: {reason.removesuffix('.')}.")
    if options.history_days:
        yield from _outsiders(target, server, listing, [each.table.parts for each in wanted], options, context)


def _without_contrails(relations: list[Relation]) -> list[Relation]:
    """The store may share the database."""
    stores = {each.table.parts[:-1] for each in relations if each.table.parts[-1] == VERSION_TABLE}
    names = (each.table.parts for each in relations)
    own = {name for name in names if name[:-1] in stores and name[-1].startswith("contrail_")}
    return [each for each in relations if each.table.parts not in own]


def _wanted(relations: list[Relation], server: Server, schemas: Sequence[str]) -> list[Relation]:
    def schema_of(relation: Relation) -> str:
        return "".join(relation.table.parts[-2:-1])

    in_scope = [each for each in relations if server.is_in_scope(each.table.parts)]
    found = {schema_of(each) for each in in_scope}
    for schema in schemas:
        if not found or not is_among(schema, found):
            raise ContrailError(f"the schema {schema!r} does not exist, or has no table that this user may see")
    return sorted((each for each in in_scope if is_among(schema_of(each), schemas)), key=lambda each: each.table.parts)


def _outsiders(
    target: Target, server: Server, listing: Listing, wanted: list[Name], options: Options, context: Context
) -> Iterator[Fact]:
    try:
        history = server.history(datetime.now(timezone.utc) - timedelta(days=options.history_days))
    except Exception as error:
        cause = str(error) if isinstance(error, NoHistoryError) else target.cause(error)
        message = f"The query history was not read: {cause.removesuffix('.')}."
        if _has_read_history(server, options, context):
            yield Problem(f"{message} To withdraw the users that it showed before, pass --history-days 0.")
        else:
            yield Note(message)
        return
    if history is None:
        return
    if len(history.statements) >= MOST_STATEMENTS:
        history.is_whole = False
        yield Note(f"Only the last {MOST_STATEMENTS:,} different statements of the query history were read.")

    scope = server.scope or server.naming.namespace.rpartition("/")[2]
    if options.schemas:
        scope = f"{scope} ({_schemas(options)})"
    known = ask(context.backend, statements, namespace=listing.namespace)
    outsiders = Outsiders(listing, history, scope, set(wanted), server.login)
    yield from outsiders.facts(known, options.skipped_users, context.track)


def _has_read_history(server: Server, options: Options, context: Context) -> bool:
    origin = f"{_KIND}:{_name(server, options)}"
    listed = ask(context.backend, list_scans)["scans"]
    return any(each["looked_for"] for each in listed if each["origin"] == origin)
