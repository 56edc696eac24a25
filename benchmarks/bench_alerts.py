"""A round of alerts with nothing wrong, on a store of 100,000 datasets beside one of 1,000."""

import contextlib
import functools
import itertools
import tempfile
import time
from datetime import datetime, timedelta, timezone

from benchmarks.bench_answers import SIZES, compare, heading, load_all
from contrail.alerts.rounds import make_round
from contrail.store import Store
from tests.support.events import WAREHOUSE, ask, change, load
from tests.support.scheduled import DagRun, counted

TASKS_PER_DAG = 10
OUTPUTS_PER_TASK = 5
EVERY_DAY = {"delta": 86400.0}
NOW = datetime.now(timezone.utc)


def _dag_run(dag, at):
    run = DagRun(f"dag_{dag}", at, EVERY_DAY)
    for task in range(TASKS_PER_DAG):
        outputs = [counted(f"t_{dag}_{task}_{output}", 1000) for output in range(OUTPUTS_PER_TASK)]
        run.task(f"task_{task}", [f"t_{dag}_{task - 1}_0"] * bool(task), outputs)
    return run.end()


def _fill(store, datasets):
    """Every DAG has a schedule, and one dataset in ten a limit."""
    dags = range(datasets // (TASKS_PER_DAG * OUTPUTS_PER_TASK))
    load_all(store, (event for dag in dags for event in _dag_run(dag, NOW - timedelta(hours=12))))
    limited = (f"{WAREHOUSE}/t_{dag}_{task}_0" for dag in dags for task in range(0, TASKS_PER_DAG, 2))
    entries = "".join(f"- {{name: '{name}', fresh_within: 26h}}\n" for name in limited)
    change(store, "apply", text=f"alerts: [$UNUSED]\ndatasets:\n{entries}")


def _quiet_round(store):
    assert make_round(store) == {"open": 0, "receivers": 1, "sent": 0, "failures": []}


def _busy_round(store, turns):
    turn = next(turns)
    load(store, _dag_run(turn % 20, NOW - timedelta(hours=6) + timedelta(minutes=turn)))
    _quiet_round(store)


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as opened:
        stores = [opened.enter_context(Store(f"sqlite:///{folder}/{size}.db")) for size in SIZES]
        first_rounds = []
        for store, size in zip(stores, SIZES, strict=True):
            _fill(store, size)
            began = time.perf_counter()
            _quiet_round(store)
            first_rounds.append(time.perf_counter() - began)
        heading(SIZES, "datasets")
        compare("A round, with no new event", [functools.partial(_quiet_round, store) for store in stores])
        busy = [functools.partial(_busy_round, store, itertools.count()) for store in stores]
        compare("Storing a DAG run of 10 tasks, and a round", busy)
        compare("`incidents`", [functools.partial(ask, store, "incidents") for store in stores])
        print(f"\nThe first round, which examines every job: {first_rounds[0]:.1f} s and {first_rounds[1]:.1f} s.")
