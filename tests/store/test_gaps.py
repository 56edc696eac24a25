"""A gap stays while the code of its run is current, and is found by the systems that it names."""

import pytest

from contrail.model.gaps import Gap
from contrail.model.times import parse_time
from contrail.store.database import ids
from contrail.store.read import gaps
from tests.support.events import WAREHOUSE, change, load, run, task, when

PSQL = Gap("ran psql", "program", "psql", (WAREHOUSE,))
CHAT = Gap("used the network", "connection", None, ("//chat:443",))


def gaps_of(store, job="j", at=None, dags=None):
    key = ids.job_id("etl", job)
    with store.read(dags) as db:
        return gaps.of_jobs(db, [key], at and parse_time(at)).get(key, [])


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ({"code": "1", "coverage": "full"}, [PSQL]),
        ({"code": "1", "coverage": "full", "sql": "SELECT count(*) FROM inbox"}, [PSQL]),
        ({"code": "1", "gaps": [CHAT]}, [PSQL, CHAT]),
        ({"code": "2", "coverage": "full", "end": "FAIL"}, [PSQL]),
        ({"code": "2", "end": None}, [PSQL]),
        ({}, [PSQL]),
        ({"code": "2", "coverage": "full"}, []),
        ({"code": "2", "gaps": [CHAT]}, [CHAT]),
    ],
    ids=str,
)
def test_only_a_success_of_other_code_ends_a_gap(store, later, expected):
    load(store, run("j", 0, code="1", gaps=[PSQL]), run("j", 1, **later))
    assert gaps_of(store) == expected
    assert gaps_of(store, at=when(0, 30)) == [PSQL]
    assert gaps_of(store, at=when(-1)) == []
    with store.read() as db:
        assert bool(gaps.naming(db, [WAREHOUSE])) == (PSQL in expected)


def test_a_clean_map_index_does_not_end_the_gap_of_another(store):
    load(store, task("d", "t", 0, code="1", map_index=0, gaps=[PSQL]))
    load(store, task("d", "t", 0, code="2", map_index=1, minute=5, coverage="full"))
    assert gaps_of(store, "d.t") == gaps_of(store, "d.t", dags=["d"]) == [PSQL]
    assert gaps_of(store, "d.t", dags=["other"]) == []
    change(store, "hide", name="d.t")
    assert gaps_of(store, "d.t") == []


@pytest.mark.parametrize(
    "facets",
    [
        {"contrail_observation": {"coverage": "partial", "reasons": ["ran psql"]}},
        {"contrail_observation": {"coverage": "none"}},
        {"contrail_observation": {"coverage": "none", "gaps": [{"reason": "ran psql", "systems": 5}]}},
        {"contrail_observation": {"coverage": "none", "gaps": "many"}},
        {"extractionError": {"totalTasks": 2, "failedTasks": 1}},
    ],
    ids=str,
)
def test_a_gap_without_a_scope_is_open(store, facets):
    load(store, run("j", 0, run_facets=facets))
    assert [gap.systems for gap in gaps_of(store)] == [("*",)]
    with store.read() as db:
        assert list(gaps.open_gaps(db)) == [ids.job_id("etl", "j")]
        assert gaps.naming(db, [WAREHOUSE]) == {}


def test_jobs_are_found_by_every_kind_of_entry_that_names_a_namespace(store):
    naming = [WAREHOUSE, "postgresql://me@DB", "postgres://", "postgresql://", "//DB:5432", "//*:5432"]
    others = ["postgres://other:5432", "mysql://", "//db:80", "//other:5432", "file"]
    load(store, *(run(entry, 0, gaps=[Gap("unseen", systems=(entry,))]) for entry in naming + others))
    with store.read() as db:
        assert gaps.naming(db, [WAREHOUSE]).keys() == {ids.job_id("etl", entry) for entry in naming}
        assert gaps.naming(db, ["file"]).keys() == {ids.job_id("etl", "file")}


def test_a_gap_outlasts_a_new_way_to_hash_and_ends_with_a_part_that_its_run_used(store):
    load(store, run("j", 0, code="released", gaps=[PSQL]), run("j", 1, code="1", parts={"script": "1"}, gaps=[CHAT]))
    load(store, run("j", 2, code="1", parts={}, coverage="full"))
    assert gaps_of(store) == [PSQL, CHAT]
    load(store, run("j", 3, code="1", parts={"script": "2"}, coverage="full"))
    assert gaps_of(store) == []
