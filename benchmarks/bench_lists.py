"""Lists, search, the map and paths among 100,000 datasets beside the same among 1,000, on SQLite."""

import contextlib
import functools
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.bench_answers import BROWSER_TURNS, SIZES, compare, heading, load_all
from contrail import answers
from contrail.store import Store
from tests.support import shop
from tests.support.columns import derived
from tests.support.events import change, dag_run, task
from tests.support.fixtures.browser import build_web_app, launch_chromium
from tests.support.programs import free_port, running

TABLES_PER_TASK = 10
TASKS_PER_DAG = 10
PAGE = {"limit": 50}

SAME_WORK = {
    "The first page of datasets": ("list_datasets", PAGE),
    "The tenth page": ("list_datasets", PAGE | {"offset": 450}),
    "A page, with totals by system": ("list_datasets", PAGE | {"count_by": "system"}),
    "A page of a database, with totals by schema": ("list_datasets", PAGE | {"database": "db0", "count_by": "schema"}),
    "A page of a schema": ("list_datasets", PAGE | {"database": "db0", "schema": "s1"}),
    "A page of jobs, with totals by kind": ("list_jobs", PAGE | {"count_by": "kind"}),
    "Ten DAGs": ("list_jobs", {"kind": "dag", "limit": 10}),
    "Datasets with a tag": ("list_datasets", PAGE | {"tag": "pii"}),
    "Datasets of an owner": ("list_datasets", PAGE | {"owner": "team"}),
    "Datasets whose writer failed": ("list_datasets", PAGE | {"state": "FAILED"}),
    "Datasets whose writer was unseen": ("list_datasets", PAGE | {"coverage": "none"}),
    "A page for a user of one DAG": ("list_datasets", PAGE, {"dag1"}),
    "The tags and owners": ("list_labels", {}),
    "Search for a rare word": ("search", {"text": "revenue"}),
    "Search for a word in every name": ("search", {"text": "table"}),
    "Search for `table.column`": ("search", {"text": "dim.orders.amount"}),
    "Search for an owner": ("search", {"text": "team"}),
    "The map": ("map", {}),
    "The map around a DAG": ("map", {"dag": "dag1"}),
    "`path`": ("path", {"source": "shop.orders.amount", "target": "daily_revenue.revenue"}),
}
GROWING = {"Datasets whose writer succeeded, which is nearly all": ("list_datasets", PAGE | {"state": "COMPLETED"})}
# The address, what is typed into the search box, and what then appears.
VIEWS = {
    "Browse, in Chromium": ("#/browse", None, "tbody tr"),
    "Search, in Chromium": ("#/impact", "table", "[role=option]"),
    "The map, in Chromium": ("#/map", None, ".map-drawing"),
}


def _company(datasets):
    """Each DAG fills a schema of its own, in one of two databases, from that of the DAG before it."""
    tasks = [f"task{n}" for n in range(TASKS_PER_DAG)]
    for dag in range(datasets // TABLES_PER_TASK // TASKS_PER_DAG):
        yield from dag_run(f"dag{dag}", 1, tasks)
        for name in tasks:
            tables = [f"db{dag // 5 % 2}.s{dag}.table_{name}_{n}" for n in range(TABLES_PER_TASK)]
            inputs = [f"db{(dag - 1) // 5 % 2}.s{dag - 1}.table_{name}_0"] if dag else []
            yield from task(f"dag{dag}", name, 1, inputs, [derived(each, id="") for each in tables], coverage="full")


def _show(page, site, address, typed, selector):
    page.goto("about:blank")
    page.goto(site + address)
    if typed:
        page.get_by_role("combobox", name="Search").fill(typed)
    page.wait_for_function("selector => document.querySelector(selector)", arg=selector, polling="raf")


def _in_browser(stores, folder):
    """From the address to the drawn view."""
    with contextlib.ExitStack() as started:
        sites = []
        for store in stores:
            port = free_port()
            command = [sys.executable, "-m", "contrail", "serve", "--port", str(port), "--store", store.url]
            started.enter_context(running(command, Path(folder, f"{port}.log"), port=port))
            sites.append(f"http://127.0.0.1:{port}/")
        page = started.enter_context(launch_chromium(started.enter_context(sync_playwright()))).new_page()
        for label, view in VIEWS.items():
            compare(label, [functools.partial(_show, page, site, *view) for site in sites], BROWSER_TURNS)


def main():
    build_web_app()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as opened:
        stores = [opened.enter_context(Store(f"sqlite:///{folder}/{size}.db")) for size in SIZES]
        for store, size in zip(stores, SIZES, strict=True):
            shop.fill(store)
            load_all(store, _company(size))
            change(store, "apply", text=shop.CATALOG + "  - {name: etl/dag2, owner: team}")
        heading(SIZES, "datasets")
        for questions, turns in ((SAME_WORK, 31), (GROWING, 5)):
            for label, asked in questions.items():
                compare(label, [functools.partial(answers.ask, store, *asked) for store in stores], turns)
        _in_browser(stores, folder)
