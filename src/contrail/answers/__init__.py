"""What people ask of the store, and what they tell it, by name: the command line and the server both come through here.

Each entry is a function `(db, *, ...) -> Json` whose arguments are JSON values. Adding one takes a line in a table.
"""

import functools
import inspect
import pkgutil
from collections.abc import Callable, Collection, Mapping
from typing import Any

import msgspec

from contrail.model.facets import Json
from contrail.store import Store
from contrail.support.errors import ContrailError

QUESTIONS = {
    "lineage": "questions.lineage:lineage",
    "impact": "questions.impact:impact",
    "why": "questions.why.answer:why",
    "pii": "questions.pii:pii",
    "pii_report": "questions.pii_report:pii_report",
    "unused": "questions.unused:unused",
    "tables": "questions.tables:tables",
    "readers": "questions.readers:readers",
    "coverage": "questions.coverage:coverage",
    "overview": "pages.overview:overview",
    "search": "pages.search:search",
    "subject": "pages.subjects:subject",
    "airflow_job": "pages.subjects:airflow_job",
    "neighbourhood": "pages.neighbourhood:neighbourhood",
    "dataset": "pages.details:dataset",
    "job": "pages.details:job",
    "aliases": "changes.aliases:list_aliases",
    "hidden": "changes.hiding:list_hidden",
    "event_count": "changes.hiding:count_events",
    "identify": "changes.hiding:identify",
}
CHANGES = {
    "tag": "changes.tags:add_tag",
    "untag": "changes.tags:remove_tag",
    "apply": "changes.catalog:apply",
    "alias": "changes.aliases:add_alias",
    "unalias": "changes.aliases:remove_alias",
    "split": "changes.aliases:split",
    "hide": "changes.hiding:hide",
    "unhide": "changes.hiding:unhide",
    "purge": "changes.hiding:purge",
    "rebuild": "changes.hiding:rebuild_graph",
}


def ask(store: Store, question: str, arguments: Mapping[str, Any], dags: Collection[str] | None = None) -> Json:
    """Answer from one snapshot of the store, for a reader who may be limited to some DAGs."""
    answer = _bind(QUESTIONS, question, arguments)
    with store.read(dags) as db:
        return answer(db)


def change(store: Store, action: str, arguments: Mapping[str, Any]) -> Json:
    """Make a change whole or not at all."""
    act = _bind(CHANGES, action, arguments)
    with store.write() as db:
        result = act(db)
    store.checkpoint()
    return result


def _bind(table: Mapping[str, str], name: str, arguments: Mapping[str, Any]) -> Callable[..., Json]:
    if name not in table:
        raise ContrailError(f"{name!r} is not one of {', '.join(sorted(table))}")
    function = function_of(table[name])
    try:
        checked = msgspec.convert(arguments, parameters(function))
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ContrailError(f"{name}: {error}") from None
    return functools.partial(function, **msgspec.structs.asdict(checked))


def function_of(entry: str) -> Callable[..., Json]:
    """What an entry of one of the tables names. Its module is imported only now."""
    function: Callable[..., Json] = pkgutil.resolve_name(f"{__name__}.{entry}")
    return function


@functools.cache
def parameters(function: Callable[..., Json]) -> type[msgspec.Struct]:
    """The arguments of a question or a change, as a type that checks them."""
    _, *named = inspect.signature(function, eval_str=True).parameters.values()
    fields = [
        (each.name, each.annotation) if each.default is each.empty else (each.name, each.annotation, each.default)
        for each in named
    ]
    return msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
