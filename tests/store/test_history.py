from contrail.model.times import parse_time
from contrail.store.database import documents
from contrail.store.read import find, history, runs, schemas, usage
from contrail.store.read.graph import READ
from tests.support.events import dataset, load, run, run_id, schema, when


def test_an_old_version_leads_to_the_runs_that_made_it(store):
    for day, source in enumerate(["old", "old", "new"]):
        load(store, run("stage", day, [source], ["mid"], code=source), run("report", day, ["mid"], ["out"], minute=10))
    load(store, run("stage", 1, ["old"], ["mid"], minute=5, end="FAIL"))
    with store.read() as db:
        out, mid, old = (find.dataset(db, name).id for name in ("out", "mid", "old"))
        stages = runs.versions(db, mid, limit=9)
        assert [each.run_id for each in stages] == [run_id("stage", day, 0) for day in (2, 1, 0)]
        (_, report), stage = runs.versions(db, out, limit=2), stages[1]
        assert (report.run_id, stage.run_id) == (run_id("report", 1, 10), run_id("stage", 1, 0))
        assert [list(detail.inputs) for detail in history.run_details(db, [report, stage])] == [[mid], [old]]


def test_a_run_keeps_its_statistics_assertions_and_custom_facets(store):
    assertions = {"dataQualityAssertions": {"assertions": [{"assertion": "unique", "success": False}]}}
    statistics = {"outputStatistics": {"rowCount": 7}}
    start, complete = run("j", 0, [dataset("a", own_facets=assertions)], [dataset("b", own_facets=statistics)])
    start["run"]["facets"], complete["run"]["facets"] = {"mine": {"n": 1}, "early": {}}, {"mine": {"n": 2}}
    load(store, [complete], [start])
    with store.read() as db:
        (detail,) = history.run_details(db, runs.of_job(db, find.job(db, "j")))
    assert detail.facets == {"mine": {"n": 2}, "early": {}}
    assert [each.own_facets for each in (*detail.inputs.values(), *detail.outputs.values())] == [assertions, statistics]


def test_schemas_have_a_history_whoever_reported_them(store):
    load(store, [{"eventTime": when(0), "dataset": dataset("t", schema=schema("a"))}])
    load(store, *(run("j", day, [], [dataset("t", schema=schema("a", "b"))]) for day in (1, 2)))
    with store.read() as db:
        uses = schemas.reported(db, find.dataset(db, "t"))
        columns = documents.schemas(db, [use.schema_id for use in uses])
    assert [(len(columns[use.schema_id]), use.first_at, use.last_at) for use in uses] == [
        (2, parse_time(when(1)), parse_time(when(2, 1))),
        (1, parse_time(when(0)), parse_time(when(0))),
    ]


def test_usage_counts_every_run_once(store):
    load(store, run("j", 0, ["a"], code="1"), run("j", 1, ["a"], code="2"), run("j", 2, ["a"], end="FAIL"))
    with store.read() as db:
        (total,) = usage.of_datasets(db, [find.dataset(db, "a").id], READ)
    assert total[2:] == (3, 180_000, parse_time(when(2, 1)))
