"""What people ask of the store, and what they tell it. The command line and the server both come through here.

A question is a function `(db, *, ...) -> Reply`, and so is a change. Its annotations are its whole contract: arguments
are checked against them, and the OpenAPI document, the MCP tools, the web app's types and the methods of
`contrail.Client` are made from them, the last two by `make types`. A reply is a `TypedDict`, so that it is JSON as it
stands. `db` is the store as the one who asks may see it.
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
from contrail.support.garbage_collection import collector_paused


class Question:
    """An entry of one of the tables. Its module is imported only when it is needed, so that commands start quickly."""

    def __init__(self, location: str, *, is_tool: bool = True) -> None:
        """`is_tool` offers it to AI assistants. Those that only serve one page or one command would distract them."""
        self.location = f"{__name__}.{location}"
        self.is_tool = is_tool

    @functools.cached_property
    def function(self) -> Callable[..., Json]:
        function: Callable[..., Json] = pkgutil.resolve_name(self.location)
        return function

    @functools.cached_property
    def arguments(self) -> type[msgspec.Struct]:
        """A type that checks them."""
        _db, *parameters = inspect.signature(self.function, eval_str=True).parameters.values()
        fields: list[Any] = []
        for each in parameters:
            default = msgspec.NODEFAULT if each.default is each.empty else each.default
            fields.append((each.name, each.annotation, default))
        name = self.function.__name__.title().replace("_", "") + "Arguments"
        return msgspec.defstruct(name, fields, kw_only=True, forbid_unknown_fields=True)

    @property
    def reply(self) -> Any:
        """A `TypedDict`, or a union of them."""
        return inspect.signature(self.function, eval_str=True).return_annotation

    @property
    def description(self) -> str | None:
        return inspect.getdoc(self.function)


QUESTIONS = {
    "lineage": Question("questions.lineage:lineage"),
    "impact": Question("questions.impact:impact"),
    "path": Question("questions.path:path"),
    "why": Question("questions.why.answer:why"),
    "incidents": Question("questions.incidents.answer:incidents"),
    "alerting": Question("questions.alerting:alerting", is_tool=False),
    "pii": Question("questions.pii:pii"),
    "pii_report": Question("questions.pii_report:pii_report", is_tool=False),
    "unused": Question("questions.unused:unused"),
    "tables": Question("questions.tables:tables", is_tool=False),
    "readers": Question("questions.readers:readers", is_tool=False),
    "statements": Question("questions.statements:statements", is_tool=False),
    "coverage": Question("questions.coverage:coverage"),
    "overview": Question("pages.overview:overview", is_tool=False),
    "map": Question("pages.map.answer:pipeline_map", is_tool=False),
    "list_datasets": Question("questions.lists:list_datasets"),
    "list_jobs": Question("questions.lists:list_jobs"),
    "list_labels": Question("questions.lists:list_labels"),
    "search": Question("pages.search:search"),
    "subject": Question("pages.subjects:subject", is_tool=False),
    "airflow_job": Question("pages.subjects:airflow_job", is_tool=False),
    "neighbourhood": Question("pages.neighbourhood:neighbourhood", is_tool=False),
    "neighbours": Question("pages.neighbours:list_neighbours", is_tool=False),
    "nearest_changes": Question("pages.subjects:nearest_changes", is_tool=False),
    "dataset": Question("pages.dataset:dataset"),
    "job": Question("pages.job:job"),
    "aliases": Question("changes.aliases:list_aliases", is_tool=False),
    "hidden": Question("changes.hiding:list_hidden", is_tool=False),
    "event_count": Question("changes.event_log:count_events", is_tool=False),
    "scans": Question("changes.scans:list_scans"),
    "identify": Question("changes.hiding:identify", is_tool=False),
}
CHANGES = {
    "tag": Question("changes.tags:add_tag"),
    "untag": Question("changes.tags:remove_tag"),
    "apply": Question("changes.catalog:apply"),
    "add_scanned": Question("changes.scans:add_scanned"),
    "end_scan": Question("changes.scans:end_scan"),
    "forget_scan": Question("changes.scans:forget_scan"),
    "alias": Question("changes.aliases:add_alias"),
    "unalias": Question("changes.aliases:remove_alias"),
    "split": Question("changes.aliases:split"),
    "hide": Question("changes.hiding:hide"),
    "unhide": Question("changes.hiding:unhide"),
    "mute": Question("changes.mutes:mute"),
    "unmute": Question("changes.mutes:unmute"),
    "purge": Question("changes.event_log:purge"),
    "rebuild": Question("changes.event_log:rebuild_graph"),
}


def ask(store: Store, question: str, arguments: Mapping[str, Any], dags: Collection[str] | None = None) -> Json:
    """Answer from one snapshot of the store, for a reader who may be limited to some DAGs."""
    answer = _bind(QUESTIONS, question, arguments)
    with collector_paused(), store.read(dags) as db:
        return answer(db)


def check(question: str, arguments: Mapping[str, Any]) -> None:
    """Raise what `ask` would raise for an unknown question, or for arguments of the wrong kind."""
    _bind(QUESTIONS, question, arguments)


def change(store: Store, action: str, arguments: Mapping[str, Any]) -> Json:
    """Make a change whole or not at all."""
    act = _bind(CHANGES, action, arguments)
    with store.write() as db:
        result = act(db)
    store.checkpoint()
    return result


def name_of(function: Callable[..., object], table: Mapping[str, Question]) -> str:
    """The name under which a function is in `QUESTIONS` or in `CHANGES`."""
    names = {question.location: name for name, question in table.items()}
    return names[f"{function.__module__}:{function.__name__}"]


def _bind(table: Mapping[str, Question], name: str, arguments: Mapping[str, Any]) -> Callable[..., Json]:
    if name not in table:
        raise ContrailError(f"{name!r} is not one of {', '.join(sorted(table))}")
    question = table[name]
    try:
        checked = msgspec.convert(arguments, question.arguments)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ContrailError(f"{name}: {error}") from None
    return functools.partial(question.function, **msgspec.structs.asdict(checked))
