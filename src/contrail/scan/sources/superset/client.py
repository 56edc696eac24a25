"""Superset's API: logging in, its lists, and the parts of its replies that a scan reads."""

from contextlib import suppress
from typing import Any, Generic, TypeVar

from msgspec import Struct

from contrail.scan.sources.bi.api import Api, Headers, RefusedError, token_in
from contrail.scan.sources.bi.uses import UnreadError
from contrail.support.errors import ContrailError

TOOL = "Superset"
V1 = "/api/v1"

_PAGE_SIZE = 100
_LISTING_ATTEMPTS = 3


class Record(Struct):
    id: int


class Owner(Struct):
    first_name: str | None = None
    last_name: str | None = None
    email: str | None = None


class Dashboard(Record):
    dashboard_title: str | None = None
    owners: list[Owner] = []
    json_metadata: str | None = None
    charts: list[str | None] = []
    """Their titles, also of those that the user may not see. These two are not in a list of dashboards."""


class Chart(Record):
    slice_name: str | None = None
    description: str | None = None
    viz_type: str | None = None
    params: str | None = None
    datasource_id: int | None = None
    datasource_type: str | None = None
    dashboards: list[Record] = []
    owners: list[Owner] = []


class Column(Struct):
    column_name: str
    expression: str | None = None
    is_dttm: bool | None = None


class Metric(Struct):
    metric_name: str
    expression: str | None = None


class Database(Record):
    database_name: str = ""
    backend: str | None = None
    sqlalchemy_uri: str | None = None
    """Only in the reply about its connection."""


class Dataset(Struct):
    table_name: str
    database: Database
    catalog: str | None = None
    schema: str | None = None
    sql: str | None = None
    template_params: str | None = None
    columns: list[Column] = []
    metrics: list[Metric] = []
    main_dttm_col: str | None = None
    always_filter_main_dttm: bool | None = None
    currency_code_column: str | None = None
    fetch_values_predicate: str | None = None


class RowRule(Record):
    clause: str | None = None
    tables: list[Record] = []


Content = TypeVar("Content")
Listed = TypeVar("Listed", bound=Record)


class Result(Struct, Generic[Content]):
    result: Content


class Page(Struct, Generic[Listed]):
    count: int
    result: list[Listed]


class _Token(Struct):
    access_token: str


class _Me(Struct):
    roles: dict[str, Any]


def log_in(api: Api, provider: str) -> Headers:
    login = api.site.login(TOOL)
    token = token_in("SUPERSET_TOKEN")
    if login:
        try:
            token = api.send("POST", f"{V1}/security/login", _Token, json=login | {"provider": provider}).access_token
        except RefusedError as error:
            raise api.explained(error, "the user and password", (400, 401, 403)) from None
    if not token:
        raise ContrailError("set SUPERSET_USERNAME and SUPERSET_PASSWORD, or SUPERSET_TOKEN")
    return {"Authorization": f"Bearer {token}"}


def is_admin(api: Api) -> bool:
    try:
        return "Admin" in api.get(f"{V1}/me/roles/", Result[_Me]).result.roles
    except RefusedError:
        # Older releases answer that only to a browser. By default, only admins may list the rules of row security.
        try:
            api.get(f"{V1}/rowlevelsecurity/?q=(page_size:1)", Page[Record])
        except RefusedError:
            return False
        return True


def is_public(api: Api, kind: str) -> bool:
    """Superset ignores a token wherever the Public role may read, and then lists only what the public may see."""
    try:
        api.send("GET", f"{V1}/{kind}/?q=(page_size:1)", Page[Record])
    except UnreadError:
        return False
    return True


def open_session(api: Api) -> bool:
    """Log in as a browser does. Superset heeds that cookie also where it ignores a token."""
    login = api.site.login(TOOL)
    if login is None:
        return False
    try:
        form = login | {"csrf_token": api.get(f"{V1}/security/csrf_token/", Result[str]).result}
        with suppress(UnreadError):  # it answers with a redirect, whether it succeeds or not
            api.send("POST", "/login/", Record, data=form, headers={"Referer": f"{api.site.url}/login/"})
        api.send("GET", f"{V1}/me/", Result[Record])
    except RefusedError:
        return False
    return True


def listed(api: Api, kind: str, page_type: type[Page[Listed]]) -> list[Listed]:
    """Pages are in the order of the last change. So an edit moves items between them, and the list is read again."""
    for _ in range(_LISTING_ATTEMPTS):
        found: dict[int, Listed] = {}
        counts = set()
        number = 0
        while True:
            page = api.get(f"{V1}/{kind}/?q=(page:{number},page_size:{_PAGE_SIZE})", page_type)
            before = len(found)
            found |= {each.id: each for each in page.result}
            counts.add(page.count)
            number += 1
            if len(found) == before or len(found) >= page.count:
                break
        if counts == {len(found)}:
            return [found[key] for key in sorted(found)]
    raise ContrailError(f"the pages of {V1}/{kind}/ do not add up to their count, also when they are read again")
