"""The index behind `unused` misses nothing, and leaves out what is plainly in use."""

import random

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from contrail.model.times import DAY, parse_time
from contrail.store.database import tables as t
from contrail.store.derive import readership
from contrail.store.stated import visibility
from tests.support.events import WAREHOUSE, ask, change, dataset, event, load, rows, run, task, when
from tests.support.fixtures.store import empty
from tests.support.histories import state

LARGE_XCOM = dataset("x", "xcom://etl", own_facets={"contrail_xcom": {"size": 5000}})


def suspects(store, days, today):
    until, names = parse_time(when(today)), dict(rows(store, t.datasets, "id", "name"))
    with store.read() as db:
        return {names[key] for key in readership.suspects(db, until - int(days * DAY), until)}


def any_use(chance):
    def some():
        facets = [{}] * 8 + [{"lifecycleStateChange": {"lifecycleStateChange": kind}} for kind in ("DROP", "CREATE")]
        facets.append({"symlinks": {"identifiers": [{"namespace": WAREHOUSE, "name": "link"}]}})
        tables = [dataset(name, **chance.choice(facets)) for name in ("a", "b", "c", "link")]
        return chance.sample([*tables, chance.choice([LARGE_XCOM, dataset("x", "xcom://etl")])], chance.randrange(4))

    day, job = chance.randrange(25), chance.choice(["j", "k", "d.t"])
    how = {"code": chance.choice("12"), "end": chance.choice(["COMPLETE"] * 4 + ["FAIL", "RUNNING"])}
    if chance.random() < 0.15:
        return [event(None, chance.choice([job, "board"]), when(day), None, some())]
    if chance.random() < 0.1:  # a run that ends weeks after it began, and then turns out to have failed
        return [event(kind, job, when(day + later), "long", some()) for kind, later in (("COMPLETE", 0), ("FAIL", 9))]
    if chance.random() < 0.5:
        return run(job, day, some(), some(), **how)
    return task(chance.choice("de"), chance.choice("tu"), day, some(), some(), **how)


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(seed=st.integers(0, 1 << 32))
def test_it_is_what_a_rebuild_gives_and_what_a_look_at_every_dataset_finds(store, monkeypatch, seed):
    chance = random.Random(seed)
    empty(store)
    events = [each for _ in range(chance.randint(4, 14)) for each in any_use(chance)]
    for sent in chance.sample(events, len(events)):
        load(store, [sent])
        if chance.random() < 0.15:
            subjects = sorted(rows(store, t.jobs, "id") | rows(store, t.datasets, "id"))
            with store.write() as db:
                chance.choice([visibility.hide, visibility.unhide])(db, [chance.choice(subjects)])
    if chance.random() < 0.3 and {"a", "b"} <= {
        name for name, hidden in rows(store, t.datasets, "name", "hidden") if not hidden
    }:
        change(store, "alias", alias=f"{WAREHOUSE}/a", dataset=f"{WAREHOUSE}/b")
    periods = (0.5, 3, 8, 20)
    answers = [ask(store, "unused", days=days) for days in periods]
    with store.read() as db:
        usable = {row.id for row in db.rows(t.datasets.select()) if not row.hidden and row.lifecycle != "DROP"}
    with monkeypatch.context() as patch:
        patch.setattr(readership, "suspects", lambda *_: usable)
        assert [ask(store, "unused", days=days) for days in periods] == answers
    expected = state(store)
    change(store, "rebuild")
    assert state(store) == expected


def test_what_is_in_use_is_no_suspect_for_any_period(store):
    handed, small = LARGE_XCOM, dataset("small", "xcom://etl")
    for day in range(0, 41, 2):
        load(
            store,
            run(
                "make", day, ["source"], ["shared", "abandoned", "shown", "single", handed, small], code=str(day // 10)
            ),
            run("one", day, ["shared", "abandoned", "single", handed], code=str(day // 10)),
            run("two", day, ["shared"]),
        )
    load(store, run("stopped", 38, ["abandoned"]), run("long gone", 1, ["shared"]))
    load(store, [event(None, "board", when(0), None, ["shown"])])
    assert suspects(store, 30, today=40) == suspects(store, 3, today=40) == {"single"}
    assert suspects(store, 1, today=40) >= {"single", "abandoned"}
    assert suspects(store, 1, today=40).isdisjoint({"source", "shown"})
