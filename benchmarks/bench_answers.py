"""Each answer on a store of 100,000 datasets beside the same answer on one of 1,000; and a hub beside a plain node.

`python -m benchmarks.bench_answers api` leaves out the browser.
"""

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
OUTPUTS = 10
REPEATS = 9


def _completed(job, inputs, outputs):
    return event("COMPLETE", job, when(shop.DAYS - 1), run_id(job), inputs, outputs)


def _others(datasets):
    """A ring of jobs beside the shop. Two read each table, so that none adds to any answer."""
    jobs = datasets // OUTPUTS
    for job in range(jobs):
        first, second = ([f"other.t{(job - back) % jobs}_{n}" for n in range(OUTPUTS)] for back in (1, 2))
        outputs = [
            derived(f"other.t{job}_{n}", id=f"{first[n]}:id", value=f"sum {second[n]}:value") for n in range(OUTPUTS)
        ]
        yield _completed(f"other_{job}", first + second, outputs)


def _hub(neighbours):
    yield _completed(f"make_{neighbours}", [], [derived(f"hub_{neighbours}", id="", value="")])
    for job in range(neighbours):
        yield _completed(f"use_{neighbours}_{job}", [f"hub_{neighbours}"], [f"made_{neighbours}_{job}"])


def _load(store, events):
    events = iter(events)
    load(store, *iter(lambda: list(itertools.islice(events, 500)), []))


def _id(store, name):
    return ask(store, "search", text=f"postgres://db:5432/{name}")["datasets"][0]["id"]


def _compare(label, *sides):
    """The sides take turns, so that other work on the machine slows both. The first turn warms up."""
    taken = [[] for _ in sides]
    for _ in range(REPEATS + 1):
        for times, side in zip(taken, sides, strict=True):
            began = time.perf_counter()
            side()
            times.append(1000 * (time.perf_counter() - began))
    small, large = (statistics.median(times[1:]) for times in taken)
    print(f"| {label} | {small:,.1f} | {large:,.1f} | {large / small:.2f} |", flush=True)


def _questions(stores):
    orders = _id(stores[0], "dim.orders")
    questions = {
        "impact": {"name": "dim.orders", "column": "amount"},
        "why": {"name": "daily_revenue"},
        "pii": {},
        "unused": {},
        "search": {"text": "revenue"},
        "neighbourhood": {"id": orders, "column": "amount"},
        "dataset": {"id": orders},
        "overview": {},
    }
    print(f"| Median ms | {SIZES[0]:,} datasets | {SIZES[1]:,} datasets | Ratio |\n|---|---|---|---|")
    for question, given in questions.items():
        _compare(question, *(functools.partial(ask, store, question, **given) for store in stores))


def _in_browser(store, hubs, log):
    build_web_app()
    port = free_port()
    command = [sys.executable, "-m", "contrail", "serve", "--port", str(port), "--store", store.url]
    with running(command, log, port=port), sync_playwright() as playwright, launch_chromium(playwright) as browser:
        page = browser.new_page()

        def show(hub):
            page.goto("about:blank")
            page.goto(f"http://127.0.0.1:{port}/#/dataset/{hub}")
            page.wait_for_function("() => document.querySelector('.box.root')", polling="raf")

        _compare("the page, until Chromium has drawn the graph", *(functools.partial(show, hub) for hub in hubs))


def main(*, with_browser=True):
    with tempfile.TemporaryDirectory() as folder:
        stores = [Store(f"sqlite:///{folder}/{size}.db") for size in SIZES]
        for store, size in zip(stores, SIZES, strict=True):
            shop.fill(store)
            _load(store, _others(size))
        _questions(stores)

        store = stores[-1]
        _load(store, itertools.chain(*map(_hub, NEIGHBOURS)))
        hubs = [_id(store, f"hub_{neighbours}") for neighbours in NEIGHBOURS]
        print(
            f"\n| Median ms | {NEIGHBOURS[0]:,} neighbours | {NEIGHBOURS[1]:,} neighbours | Ratio |\n|---|---|---|---|"
        )
        for question in ("subject", "neighbourhood", "dataset"):
            _compare(question, *(functools.partial(ask, store, question, id=hub) for hub in hubs))
        if with_browser:
            _in_browser(store, hubs, Path(folder, "serve.log"))
        for store in stores:
            store.close()


if __name__ == "__main__":
    main(with_browser="api" not in sys.argv)
