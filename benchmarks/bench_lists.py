"""Lists, search and paths among 100,000 datasets beside the same among 1,000, on SQLite."""

import contextlib
import functools
import tempfile

from benchmarks.bench_answers import SIZES, compare, heading, load_all
from contrail import answers
from contrail.store import Store
from tests.support import shop
from tests.support.columns import derived
from tests.support.events import change, dag_run, task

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
    "`path`": ("path", {"source": "shop.orders.amount", "target": "daily_revenue.revenue"}),
}
GROWING = {"Datasets whose writer succeeded, which is nearly all": ("list_datasets", PAGE | {"state": "COMPLETED"})}


def _company(datasets):
    """Each DAG fills a schema of its own, in one of two databases."""
    tasks = [f"task{n}" for n in range(TASKS_PER_DAG)]
    for dag in range(datasets // TABLES_PER_TASK // TASKS_PER_DAG):
        yield from dag_run(f"dag{dag}", 1, tasks)
        for name in tasks:
            tables = [f"db{dag // 5 % 2}.s{dag}.table_{name}_{n}" for n in range(TABLES_PER_TASK)]
            yield from task(f"dag{dag}", name, 1, [], [derived(each, id="") for each in tables], coverage="full")


def main():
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
