"""Scan Metabase: its dashboards, and the questions, models and metrics that are on none."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial

from contrail.scan.facts import Fact
from contrail.scan.scanning import Context, Source
from contrail.scan.sources.bi import readers
from contrail.scan.sources.bi.api import Api, RefusedError, Site
from contrail.scan.sources.bi.connections import Stated
from contrail.scan.sources.bi.readers import Item
from contrail.scan.sources.bi.uses import UnreadError, Use, merged
from contrail.scan.sources.metabase import client
from contrail.scan.sources.metabase.cards import Cards
from contrail.scan.sources.metabase.client import TOOL, Card, Dashboard, DashboardCard, Saved, User
from contrail.scan.sources.metabase.tables import Tables

_PAGES = r"(?:dashboard|question|model|metric|collection)/(?:\d|root)[^/]*|auth/login|api"
_NO_ADMIN = "This user is no admin, so Metabase may have left out dashboards and questions. Scan as an admin."


def source(url: str, connections: Sequence[str] = ()) -> Source:
    site = Site.at(url, _PAGES)
    return Source("metabase", site.name, partial(_read, site, Stated(connections)))


def _read(site: Site, stated: Stated, context: Context) -> Iterator[Fact]:
    with closing(Api(site, TOOL, client.log_in)) as api:
        api.log_in()
        try:
            is_admin = api.get("/api/user/current", User).is_superuser
        except RefusedError as error:
            raise api.explained(error, "the credentials", (401, 403)) from None
        dashboards = [each for each in client.listed(api, "/api/dashboard?f=all", Dashboard) if not each.archived]
        listed = client.listed(api, "/api/card?f=all", Card)
        cards = Cards(api, Tables(api, stated), listed)
        emails = _emails(api) if is_admin else {}

        def item(kind: str, saved: Saved, read: partial[Use]) -> Item:
            owner = (saved.creator and saved.creator.email) or emails.get(saved.creator_id)
            link = f"{site.url}/{kind}/{saved.id}"
            return Item(kind.upper(), saved.id, saved.name, read, link, [owner] if owner else [], saved.description)

        items = []
        on_dashboards: set[int] = set()
        for dashboard in context.track(dashboards, "Fetching dashboards"):
            items.append(item("dashboard", dashboard, partial(_of_dashboard, api, cards, dashboard.id)))
            with suppress(UnreadError):  # it is raised again when the dashboard is read
                on_dashboards.update(key for tile in _tiles(_fetch(api, dashboard.id)) for key in _cards_of(tile))
        for card in listed:
            if not card.archived and card.id not in on_dashboards:
                items.append(item(_kind(card), card, partial(cards.shown, card.id)))
        looked_for = f"the dashboards, questions, models and metrics in Metabase at {site.name}"
        problems = [] if is_admin else [_NO_ADMIN]
        yield from readers.facts(context, f"metabase://{site.name}", items, stated, looked_for, problems)


def _emails(api: Api) -> dict[int | None, str | None]:
    """A list of dashboards may name their creators only by id."""
    try:
        return {user.id: user.email for user in client.listed(api, "/api/user?status=all", User)}
    except RefusedError:
        return {}


def _kind(card: Card) -> str:
    if card.type in ("model", "metric"):
        return card.type
    return "model" if card.dataset else "question"


def _fetch(api: Api, key: int) -> Dashboard:
    dashboard = api.item(f"/api/dashboard/{key}", Dashboard)
    if dashboard is None:
        raise UnreadError("Metabase lists it, and then does not find it")
    if dashboard.dashcards is None and dashboard.ordered_cards is None:
        raise UnreadError("Metabase's reply has no list of its cards")
    return dashboard


def _tiles(dashboard: Dashboard) -> list[DashboardCard]:
    return dashboard.dashcards or dashboard.ordered_cards or []


def _cards_of(tile: DashboardCard) -> list[int]:
    """A text or a link has none, and a chart may have several."""
    return list(filter(None, [tile.card_id, *(card.id for card in tile.series or ())]))


def _of_dashboard(api: Api, cards: Cards, key: int) -> Use:
    dashboard = _fetch(api, key)
    uses = [cards.of_parameters(dashboard.parameters)]
    for tile in _tiles(dashboard):
        for card_id in _cards_of(tile):
            card = cards.card(card_id)
            if card and card.archived:
                continue
            uses.append(cards.shown(card_id))
            mappings = (each for each in tile.parameter_mappings or () if each.card_id in (card_id, None))
            uses += (cards.of_filter(card_id, mapping.target) for mapping in mappings)
    return merged(uses)
