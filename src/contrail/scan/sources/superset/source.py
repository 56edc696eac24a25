"""Scan Superset: its dashboards, and the charts that are on none."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from contrail.scan.facts import Fact, Note
from contrail.scan.scanning import Context, Source
from contrail.scan.sources.bi import readers
from contrail.scan.sources.bi.api import Api, RefusedError, Site
from contrail.scan.sources.bi.connections import Stated
from contrail.scan.sources.bi.placing import some_of
from contrail.scan.sources.bi.readers import Item
from contrail.scan.sources.bi.uses import Rows, UnreadError, Use, merged
from contrail.scan.sources.superset import client
from contrail.scan.sources.superset.client import TOOL, V1, Chart, Dashboard, Page, Result
from contrail.scan.sources.superset.datasets import Dataset, Datasets, json_object
from contrail.scan.sources.superset.form_data import uses_of_chart, uses_of_settings

_PAGES = r"superset/(?:welcome|dashboard|explore|sqllab)|(?:dashboard|chart)/list|explore|sqllab|login|api/v1"
_NO_ADMIN = "This user lacks the role Admin, so Superset may have left out dashboards and charts. Scan as an admin."
_ONLY_PUBLIC = (
    "Superset lets the Public role read its lists. It then ignores a token, and lists only what is public. "
    "Scan with a user and password that its login page accepts."
)
_FILTER_LISTS = ("native_filter_configuration", "chart_customization_config")
_FILTER_SETTINGS = ("adhoc_filters", "granularity_sqla", "sortMetric", "controlValues")


def source(url: str, connections: Sequence[str] = (), provider: str = "db") -> Source:
    site = Site.at(url, _PAGES)
    return Source("superset", site.name, partial(_read, site, Stated(connections), provider))


def _read(site: Site, stated: Stated, provider: str, context: Context) -> Iterator[Fact]:
    with closing(Api(site, TOOL, partial(client.log_in, provider=provider))) as api:
        api.log_in()
        problems = _check_access(api)
        try:
            dashboards = client.listed(api, "dashboard", Page[Dashboard])
        except RefusedError as error:
            raise api.explained(error, "the credentials for a list of dashboards", (401, 403, 422)) from None
        charts = client.listed(api, "chart", Page[Chart])
        content = _Content(api, Datasets(api, stated, _row_rules(api), sees_all=not problems), charts)

        items = []
        for dashboard in dashboards:
            link = f"{site.url}/superset/dashboard/{dashboard.id}/"
            read = partial(content.of_dashboard, dashboard.id)
            items.append(Item("DASHBOARD", dashboard.id, dashboard.dashboard_title, read, link, _owners(dashboard)))
        shown = {dashboard.id for dashboard in dashboards}
        for chart in charts:
            if shown.isdisjoint(dashboard.id for dashboard in chart.dashboards):
                link = f"{site.url}/explore/?slice_id={chart.id}"
                read = partial(content.of_chart, chart.id)
                items.append(Item("CHART", chart.id, chart.slice_name, read, link, _owners(chart), chart.description))
        looked_for = f"the dashboards and charts in Superset at {site.name}"
        yield from readers.facts(context, f"superset://{site.name}", items, stated, looked_for, problems)
        if content.broken:
            yield Note(f"These charts read nothing, since their dataset is gone: {some_of(content.broken)}.")


def _check_access(api: Api) -> list[str]:
    """Why the lists may not be whole. It opens a session where a token is not enough."""
    problems = [] if client.is_admin(api) else [_NO_ADMIN]
    is_public = any(client.is_public(api, kind) for kind in ("dashboard", "chart", "dataset"))
    if is_public and not client.open_session(api):
        problems.append(_ONLY_PUBLIC)
    return problems


def _row_rules(api: Api) -> list[client.RowRule]:
    try:
        return client.listed(api, "rowlevelsecurity", Page[client.RowRule])
    except RefusedError as error:
        if error.status not in (403, 404):
            raise
        return []


def _owners(item: Dashboard | Chart) -> list[str]:
    names = (owner.email or " ".join(filter(None, [owner.first_name, owner.last_name])) for owner in item.owners)
    return [name for name in names if name]


class _Content:
    def __init__(self, api: Api, datasets: Datasets, charts: Sequence[Chart]) -> None:
        self.broken: set[str] = set()
        """The titles of the charts whose dataset is gone."""
        self._api = api
        self._datasets = datasets
        self._charts = {str(chart.id): chart for chart in charts}
        self._on_dashboard: dict[int, list[Chart]] = defaultdict(list)
        for chart in charts:
            for dashboard in chart.dashboards:
                self._on_dashboard[dashboard.id].append(chart)

    def of_dashboard(self, key: int) -> Use:
        reply = self._api.item(f"{V1}/dashboard/{key}", Result[Dashboard])
        if reply is None:
            raise UnreadError("Superset lists it, and then does not find it")
        charts = self._on_dashboard[key]
        if len(charts) < len(reply.result.charts):
            raise UnreadError("Superset's list of charts lacks some of its charts")
        uses = [self.of_chart(chart.id) for chart in charts]
        metadata = json_object(reply.result.json_metadata)
        if metadata is None:
            return merged([*uses, *(dataset.rows.any_column() for dataset in self._datasets_of(charts))])
        for name in _FILTER_LISTS:
            for settings in _objects(metadata.get(name)):
                uses += self._of_filter(settings, charts)
        return merged(uses)

    def of_chart(self, key: int) -> Use:
        """With the charts that it shows as layers."""
        uses: list[Use] = []
        pending, met = [str(key)], set()
        while pending:
            chart = self._charts.get(pending.pop())
            if chart is None or chart.id in met:
                continue
            met.add(chart.id)
            form = json_object(chart.params)
            pending += _layers(form or {})
            dataset = self._dataset_of(chart)
            if chart.datasource_type not in (None, "table"):
                uses.append(Rows.unknown("has a chart whose source is no dataset").use)
            elif dataset is None:
                self.broken.add(chart.slice_name or str(chart.id))
            elif not form:
                uses.append(dataset.rows.any_column())
            else:
                uses += uses_of_chart(form, chart.viz_type, dataset)
        return merged(uses)

    def _of_filter(self, settings: dict[str, Any], charts: Sequence[Chart]) -> Iterator[Use]:
        """A filter lists the values of its own column, and applies to each chart whose dataset has that name."""
        for target in _objects(settings.get("targets")):
            column = target.get("column")
            name = column.get("name") if isinstance(column, dict) else column
            dataset = self._datasets.get(target.get("datasetId"))
            if dataset and name:
                yield dataset.rows.use | dataset.column(str(name))
                yield dataset.expression(dataset.content.fetch_values_predicate or "")
                yield from uses_of_settings({key: settings.get(key) for key in _FILTER_SETTINGS}, dataset)
            for filtered in self._datasets_of(_in_scope(settings, charts)):
                if str(name) in filtered.columns:
                    yield filtered.column(str(name))

    def _datasets_of(self, charts: Sequence[Chart]) -> Iterator[Dataset]:
        return filter(None, map(self._dataset_of, charts))

    def _dataset_of(self, chart: Chart) -> Dataset | None:
        if chart.datasource_type not in (None, "table"):
            return None
        return self._datasets.get(chart.datasource_id)


def _in_scope(settings: dict[str, Any], charts: Sequence[Chart]) -> list[Chart]:
    scope = next(iter(_objects([settings.get("scope")])), {})
    listed = settings.get("chartsInScope")
    # That list is only renewed when the dashboard is saved, so it counts only for a filter of some tabs.
    if isinstance(listed, list) and "ROOT_ID" not in _list(scope.get("rootPath", ["ROOT_ID"])):
        return [chart for chart in charts if chart.id in listed]
    return [chart for chart in charts if chart.id not in _list(scope.get("excluded"))]


def _layers(form: dict[str, Any]) -> list[str]:
    keys = list(_list(form.get("deck_slices")))
    for layer in _objects(form.get("annotation_layers")):
        if layer.get("sourceType") not in (None, "", "NATIVE"):
            keys.append(layer.get("value"))
    keys.append((json_object(form.get("selected_chart")) or {}).get("id"))
    return [str(key) for key in keys]


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in _list(value) if isinstance(each, dict)]
