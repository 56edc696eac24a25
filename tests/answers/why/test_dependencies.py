from contrail import answers
from tests.support.events import ask, dag_run, event, load, run, run_id, task, when
from tests.support.why import causes, evidence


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


def lasting(events, minutes, day, minute=0):
    start, end = events
    return [start, end | {"eventTime": when(day, minute + minutes)}]


def test_what_kept_a_dag_from_being_triggered(store):
    for day in (0, 1):
        load(store, dag_run("parent", day, ["gate", "start", "aside"], gate=["start"]))
        load(store, *(task("parent", name, day, end="FAIL" if day else "COMPLETE") for name in ("gate", "aside")))
    load(store, task("parent", "start", 0, minute=2, fields={"trigger_dag_id": "child"}))
    load(store, task("child", "copy", 0, [], ["mart"], minute=4))
    (cause,) = ask(store, "why", name="mart")["causes"]
    assert [step["name"] for step in cause["path"]] == ["parent.gate", "parent.start", "child.copy", "mart"]
    assert "parent" not in str(answers.ask(store, "why", {"name": "mart"}, dags={"child"}))


def test_of_several_triggers_the_one_that_started_the_run_counts(store):
    for dag in ("usual", "other"):
        end = "FAIL" if dag == "other" else "COMPLETE"
        load(store, task(dag, "start", 0, minute=-9, end=end, fields={"trigger_dag_id": "child"}))
    parent = {"run": {"runId": run_id("usual.start", 0, -9)}, "job": {"namespace": "etl", "name": "usual.start"}}
    load(store, run("child", 0, minute=-1, run_facets={"parent": parent}), task("child", "copy", 0, [], ["mart"]))
    assert causes(store) == []


def test_a_trigger_that_waits_fails_for_a_task_of_the_other_dag(store):
    for day, end in enumerate(["COMPLETE", "FAIL"]):
        trigger = task("parent", "start", day, end=end, downstream=["load"], fields={"trigger_dag_id": "child"})
        load(store, lasting(trigger, 4, day), task("child", "prepare", day, minute=1, end=end))
    load(store, task("parent", "load", 0, [], ["mart"], minute=5))
    assert causes(store) == [("failed_run", "child.prepare"), ("failed_run", "parent.start")]


def sensing_day(store, day, *, waited=1, sensor_end="COMPLETE"):
    fields = {"external_dag_id": "up", "external_task_id": "done"}
    sensor = task("d", "wait", day, end=sensor_end, downstream=["load"], fields=fields)
    load(store, lasting(sensor, waited, day))
    if sensor_end == "COMPLETE":
        load(store, task("d", "load", day, [], ["mart"], minute=waited + 1))


def upstream_day(store, day, *, took=1, end="COMPLETE"):
    load(store, lasting(task("up", "work", day, minute=-5, end=end, downstream=["done"]), took, day, -5))
    if end == "COMPLETE":
        load(store, task("up", "done", day, minute=took - 4))


def test_a_sensor_fails_for_what_failed_before_the_task_that_it_senses(store):
    upstream_day(store, 0), sensing_day(store, 0)
    upstream_day(store, 1, end="FAIL"), sensing_day(store, 1, waited=60, sensor_end="FAIL")
    assert causes(store) == [("failed_run", "up.work"), ("failed_run", "d.wait")]


def test_the_sensor_that_waited_three_hours_and_what_it_waited_for(store):
    for day in range(4):
        upstream_day(store, day), sensing_day(store, day)
    assert causes(store) == []
    upstream_day(store, 4, took=180), sensing_day(store, 4, waited=180)
    assert causes(store) == [("late_run", "up.work"), ("late_run", "d.wait"), ("late_run", "d.load")]
    assert evidence(store)[1] == "d.wait took 3 hours, where it usually takes 60 seconds."
