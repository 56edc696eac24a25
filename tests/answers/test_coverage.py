"""Which tasks are not fully seen, and the steps that would help."""

from typing import get_args

from contrail.answers.questions.remedies import remedy_for
from contrail.containers.reading import SWITCHED_OFF
from contrail.model.gaps import Gap, GapKind
from tests.support.events import ask, load, task

RESTORE = Gap("ran pg_restore", "program", "pg_restore")


def test_the_step_that_helps_the_most_tasks_comes_first(store):
    load(store, task("d", "seen", 1, coverage="full"), task("d", "unwatched", 1))
    load(store, *(task("d", f"pod{n}", 1, gaps=[SWITCHED_OFF]) for n in range(2)))
    load(store, task("d", "both", 1, gaps=[SWITCHED_OFF, RESTORE]))
    reply = ask(store, "coverage", with_full=False)
    names = {each["id"]: each["name"] for each in reply["tasks"]}
    assert reply["totals"] == {"full": 1, "partial": 3, "none": 1}
    assert len(names) == 4
    assert [
        (step["title"], [names[key] for key in step["tasks"]], step["only_gap_of"], step["closes_gap"])
        for step in reply["steps"]
    ] == [
        ("Switch on the watching of containers", ["d.both", "d.pod0", "d.pod1"], 2, True),
        ("Have Contrail watch these tasks", ["d.unwatched"], 1, True),
        ("State the lineage of the tasks that use pg_restore", ["d.both"], 0, False),
    ]


def test_each_kind_of_gap_has_a_step_of_its_own():
    assert len({remedy_for(Gap("a reason", kind)).title for kind in get_args(GapKind)}) == len(get_args(GapKind))
