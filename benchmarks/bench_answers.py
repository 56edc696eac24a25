"""Each answer on a store of 100,000 datasets beside the same answer on one of 1,000; and a hub beside a plain node."""

import contextlib
import functools
import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from contrail.store import Store
from tests.support import shop
from tests.support.columns import derived
from tests.support.events import ask, event, load, run_id, when
from tests.support.fixtures.browser import build_web_app, launch_chromium
from tests.support.programs import free_port, running

SIZES = (1_000, 100_000)
NEIGHBOURS = (50, 5_000)
TURNS = 31
BROWSER_TURNS = 9


def _completed(job, inputs, outputs):
    return event("COMPLETE", job, when(shop.DAYS - 1), run_id(job), inputs, outputs)


def _hub(neighbours):
    yield _completed(f"make_{neighbours}", [], [derived(f"hub_{neighbours}", id="", value="")])
    for job in range(neighbours):
        yield _completed(f"use_{neighbours}_{job}", [f"hub_{neighbours}"], [f"made_{neighbours}_{job}"])


def load_all(store, events):
    events = iter(events)
    load(store, *iter(lambda: list(itertools.islice(events, 500)), []))


def _id(store, name):
    return ask(store, "search", text=f"postgres://db:5432/{name}")["datasets"][0]["id"]


def heading(sides, noun):
    print(f"| Milliseconds | {sides[0]:,} {noun} | {sides[1]:,} {noun} | Ratio |\n|---|---|---|---|")


def compare(label, sides, turns=TURNS):
    """Medians. The sides take turns at going first, so that both meet the same machine. One more turn warms up."""
    taken = {side: [] for side in sides}
    for turn in range(turns + 1):
        for side in sides[:: (-1) ** turn]:
            began = time.perf_counter()
            side()
            taken[side].append(1000 * (time.perf_counter() - began))
    small, large = (statistics.median(times[1:]) for times in taken.values())
    print(f"| {label} | {small:,.1f} | {large:,.1f} | {large / small:.2f} |", flush=True)


def _by_store_size(stores):
    orders = _id(stores[0], "dim.orders")
    questions = {
        "`lineage`": ("lineage", {"name": "dim.orders"}),
        "`impact`": ("impact", {"name": "dim.orders", "column": "amount"}),
        "`why`": ("why", {"name": "daily_revenue"}),
        "`pii`": ("pii", {}),
        "`unused`": ("unused", {}),
        "Search": ("search", {"text": "revenue"}),
        "A node's graph": ("neighbourhood", {"id": orders, "column": "amount"}),
        "A dataset's page": ("dataset", {"id": orders}),
        "The home page": ("overview", {}),
    }
    heading(SIZES, "datasets")
    for label, (question, given) in questions.items():
        compare(label, [functools.partial(ask, store, question, **given) for store in stores])


def _by_neighbours(store, log):
    load_all(store, itertools.chain(*map(_hub, NEIGHBOURS)))
    hubs = [_id(store, f"hub_{neighbours}") for neighbours in NEIGHBOURS]
    heading(NEIGHBOURS, "neighbours")
    for label, question in {"A node's graph": "neighbourhood", "A dataset's page": "dataset"}.items():
        compare(label, [functools.partial(ask, store, question, id=hub) for hub in hubs])
    _in_browser(store, hubs, log)


def _in_browser(store, hubs, log):
    port = free_port()
    command = [sys.executable, "-m", "contrail", "serve", "--port", str(port), "--store", store.url]
    with running(command, log, port=port), sync_playwright() as playwright, launch_chromium(playwright) as browser:
        page = browser.new_page()

        def show(hub):
            page.goto("about:blank")
            page.goto(f"http://127.0.0.1:{port}/#/dataset/{hub}")
            page.wait_for_function("() => document.querySelector('.box.root')", polling="raf")

        compare(
            "From the address to the drawn graph, in Chromium",
            [functools.partial(show, hub) for hub in hubs],
            BROWSER_TURNS,
        )


def main():
    build_web_app()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as opened:
        stores = [opened.enter_context(Store(f"sqlite:///{folder}/{size}.db")) for size in SIZES]
        for store, size in zip(stores, SIZES, strict=True):
            shop.fill(store)
            load_all(store, shop.crowd(size))
        _by_store_size(stores)
        print()
        _by_neighbours(stores[-1], Path(folder, "serve.log"))
