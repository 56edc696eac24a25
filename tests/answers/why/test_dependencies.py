from contrail import answers
from tests.support.events import dag_run, event, load, run, run_id, task, when
from tests.support.why import causes


def test_the_task_that_starts_the_producer(store):
    parent = {"parent": {"run": {"runId": run_id("d.submit", 0, 0)}, "job": {"namespace": "etl", "name": "d.submit"}}}
    load(store, task("d", "submit", 0), run("spark", 0, [], ["mart"], run_facets=parent))
    assert causes(store) == []
    load(store, task("d", "submit", 1, end="FAIL"))
    assert causes(store) == [("failed_run", "d.submit")]


def test_a_failed_sensor_explains_a_task_that_did_not_run(store):
    tasks = {"wait": {"downstream_task_ids": ["load"]}, "load": {}, "aside": {}}
    for day in range(4):
        end = "FAIL" if day == 3 else "COMPLETE"
        load(store, run("d", day, minute=-1, job_facets={"airflow": {"tasks": tasks}}))
        load(store, task("d", "wait", day, end=end), task("d", "aside", day, end=end))
        load(store, task("d", "load", day, [], ["mart"], minute=5) * (day < 3))
    assert causes(store)[0] == ("failed_run", "d.wait") and ("failed_run", "d.aside") not in causes(store)


def test_the_task_whose_asset_triggers_the_dag(store):
    trigger = {"jobDependencies": {"upstream": [{"job": {"namespace": "etl", "name": "up.signal"}}]}}
    load(
        store,
        task("up", "signal", 0, minute=-9),
        dag_run("down", 0, ["build"]),
        [event("START", "down", when(0, -1), run_id("down", 0, -1), run_facets=trigger)],
        task("down", "build", 0, [], ["mart"]),
        task("up", "signal", 1, end="FAIL"),
    )
    assert causes(store) == [("failed_run", "up.signal")]
    assert "signal" not in str(answers.ask(store, "why", {"name": "mart"}, dags={"down"}))
