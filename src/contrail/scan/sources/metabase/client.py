"""Metabase's API: logging in, its lists, and the parts of its replies that a scan reads."""

from typing import Any, Generic, TypeVar

from msgspec import Struct

from contrail.scan.sources.bi.api import Api, Headers, RefusedError, token_in
from contrail.support.errors import ContrailError

TOOL = "Metabase"

Json = dict[str, Any]


class Record(Struct):
    id: int


class User(Record):
    email: str | None = None
    is_superuser: bool = False


class ValueSource(Struct):
    card_id: int | None = None
    value_field: Any = None


class Parameter(Struct):
    values_source_type: str | None = None
    values_source_config: ValueSource | None = None


class Saved(Record):
    name: str | None = None
    description: str | None = None
    archived: bool | None = None
    creator_id: int | None = None
    creator: User | None = None
    parameters: list[Parameter] | None = None


class Card(Saved):
    """A question, a model or a metric."""

    type: str | None = None
    dataset: bool | None = None
    """How releases before 49 mark a model."""
    dataset_query: Json | None = None


class ParameterMapping(Struct):
    card_id: int | None = None
    target: Any = None


class DashboardCard(Struct):
    card_id: int | None = None
    series: list[Record] | None = None
    parameter_mappings: list[ParameterMapping] | None = None


class Dashboard(Saved):
    dashcards: list[DashboardCard] | None = None
    ordered_cards: list[DashboardCard] | None = None
    """Their name before release 48."""


class Database(Record):
    name: str = ""
    engine: str = ""
    details: Json | None = None
    """Only for an admin. They may hold secrets."""


class Display(Struct):
    human_readable_field_id: int | None = None


class Field(Record):
    name: str
    table_id: int | None = None
    fk_target_field_id: int | None = None
    nfc_path: list[str | int] | None = None
    """For a member of a struct or of JSON, the way to it from its column."""
    dimensions: list[Display] | Display | None = None


class Table(Record):
    name: str
    db_id: int
    schema: str | None = None
    fields: list[Field] = []


class Defined(Struct):
    """A segment, a measure, or a metric from before metrics were cards."""

    definition: Json | None = None


class Snippet(Record):
    name: str = ""
    content: str = ""
    template_tags: Json | list[Json] | None = None


Listed = TypeVar("Listed", bound=Record)


class _Page(Struct, Generic[Listed]):
    data: list[Listed]
    total: int = 0


class _Session(Struct):
    id: str


def log_in(api: Api) -> Headers:
    login = api.site.login(TOOL)
    key = token_in("METABASE_API_KEY")
    if key and not api.site.password:
        return {"X-API-Key": key}
    session = token_in("METABASE_SESSION_TOKEN")
    if login:
        try:
            session = api.send("POST", "/api/session", _Session, json=login).id
        except RefusedError as error:
            raise api.explained(error, "the user and password", (400, 401, 403)) from None
    if not session:
        raise ContrailError("set METABASE_API_KEY, or METABASE_USERNAME and METABASE_PASSWORD")
    return {"X-Metabase-Session": session}


def listed(api: Api, path: str, kind: type[Listed]) -> list[Listed]:
    """`path` has a query. Some lists come whole, and others in pages with their total."""
    found: dict[int, Listed] = {}
    next_page = ""
    while True:
        reply: list[Listed] | _Page[Listed] = api.get(path + next_page, list[kind] | _Page[kind])  # type: ignore[valid-type,arg-type]
        page = reply if isinstance(reply, _Page) else _Page(reply)
        before = len(found)
        found |= {each.id: each for each in page.data}
        if len(found) >= page.total:
            return [found[key] for key in sorted(found)]
        if len(found) == before:
            raise ContrailError(f"the pages of {path} do not add up to their total")
        next_page = f"&limit={len(page.data)}&offset={len(found)}"
