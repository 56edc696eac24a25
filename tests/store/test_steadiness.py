"""Skipping the look at a mapped task's history leaves each link as that look would."""

import random

import pytest

from contrail.model.gaps import Gap
from contrail.store.database import tables as t
from contrail.store.derive import retirement, steadiness
from tests.support.events import flows, load, rows, task

HABITS = {
    "code": ["one", "two", "three"],
    "parts": [None, {"util.py": "a"}, {"util.py": "b"}],
    "gaps": [None, None, [Gap("ran a program")]],
    "inputs": [["a"], ["b"], ["a", "in_{index}"]],
    "outputs": [[], ["shared"], ["own_{index}"], ["new_{day}_{index}"], ["shared", "new_{day}_{index}"]],
    "end": ["COMPLETE"] * 4 + ["FAIL", None],
}


def history(chance):
    """A task that mostly does what it did the day before."""
    usual = {name: values[0] for name, values in HABITS.items()} | {"outputs": chance.choice(HABITS["outputs"])}
    for day in range(7):
        if chance.random() < 0.5:
            name = chance.choice(["code", "code", "parts", "gaps", "inputs", "outputs"])
            usual[name] = chance.choice(HABITS[name])
        for index in range(chance.randint(2, 3)):
            now = dict(usual)
            if chance.random() < 0.15:
                name = chance.choice(list(HABITS))
                now[name] = chance.choice(HABITS[name])
            for side in ("inputs", "outputs"):
                now[side] = [name.format(day=day, index=index) for name in now[side]]
            yield from task("dag", "mapped", day, map_index=index, minute=2 * index, **now)


@pytest.mark.parametrize("seed", range(12))
def test_a_full_look_changes_nothing_after_any_event(store, seed):
    chance = random.Random(seed)
    events = list(history(chance))
    for _ in range(seed % 3):
        events.append(events.pop(chance.randrange(len(events))))
    for event in events:
        load(store, [event])
        before = rows(store, t.links)
        job_ids = rows(store, t.jobs, "id")
        with store.write() as db:
            retirement.refresh(db, job_ids)
        assert rows(store, t.links) == before


def test_only_an_execution_that_repeats_the_one_before_is_steady(store, monkeypatch):
    verdicts = []
    is_steady = steadiness._is_steady
    monkeypatch.setattr(steadiness, "_is_steady", lambda *given: verdicts.append(is_steady(*given)) or verdicts[-1])
    days = [("old", "x"), ("new", "y"), ("new", "z"), ("new", "x")]
    for day, (code, output) in enumerate(days):
        load(store, task("dag", "mapped", day, [f"{code}_input"], [output], map_index=0, code=code))
    assert verdicts == [False, False, True, False]
    assert {source for source, _, _ in flows(store)} == {"new_input"}
