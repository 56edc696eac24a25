"""The order of a DAG's tasks, from what the DAG and its tasks last said."""

from contrail.store.database import ids
from contrail.store.read import jobs, task_order
from contrail.store.read.dag_links import DagLinks
from tests.support.events import change, dag_run, load, task


def order_of(store, name):
    key = ids.job_id("etl", name)
    with store.read() as db:
        return task_order.of_tasks(db, jobs.by_id(db, [key]).values())[key]


def names(tasks):
    return "".join(each.task_id for each in tasks)


def test_a_dag_gives_the_tasks_that_never_reported(store):
    load(store, dag_run("d", 0, "abcz", a=["b"], b=["c"]), task("d", "a", 0))
    order = order_of(store, "d.a")
    assert [(each.task_id, each.has_reported) for each in order.downstream("a")] == [("b", False)]
    assert names(order.downstream("a", all_the_way=True)) == "bc"
    assert [(each.job_id, each.has_reported) for each in order.upstream("b")] == [(ids.job_id("etl", "d.a"), True)]
    assert "".join(order.tasks) == "abcz"


def test_tasks_give_their_neighbours_where_the_dag_sent_nothing(store):
    load(store, task("d", "b", 0, upstream=["a"], downstream=["c"]))
    order = order_of(store, "d.b")
    assert (names(order.upstream("c", all_the_way=True)), names(order.downstream("a"))) == ("ab", "b")


def test_the_later_statement_counts(store):
    load(store, task("d", "c", 0, upstream=["a"]), dag_run("d", 1, "abc", b=["c"]))
    assert names(order_of(store, "d.c").upstream("c")) == "b"
    load(store, task("d", "c", 2, upstream=["a"]))
    assert names(order_of(store, "d.c").downstream("b")) == ""


def test_a_hidden_task_is_passed_through(store):
    load(store, dag_run("d", 0, "abc", a=["b"], b=["c"]), *(task("d", name, 0) for name in "abc"))
    change(store, "hide", name="d.b")
    assert names(order_of(store, "d.a").downstream("a")) == "c"


def links_of(store, name, dags=None):
    with store.read(dags) as db:
        [job] = jobs.by_id(db, [ids.job_id("etl", name)]).values()
        links = DagLinks(db, [job])
    return [[f"{how} {each.dag_id}.{each.task_id}" for how, each in side(job)] for side in (links.before, links.after)]


def test_a_trigger_comes_before_every_task_of_its_dag_until_it_names_another(store):
    load(store, task("d", "t", 0, fields={"trigger_dag_id": "e"}), dag_run("e", 0, "ab"), task("e", "a", 0))
    assert links_of(store, "d.t") == [[], ["trigger e.a", "trigger e.b"]]
    assert links_of(store, "e.a") == [["trigger d.t"], []]
    assert links_of(store, "d.t", dags=["d"]) == links_of(store, "e.a", dags=["e"]) == [[], []]
    load(store, task("d", "t", 1, fields={"trigger_dag_id": "f"}))
    assert links_of(store, "e.a") == [[], []]


def test_a_sensor_comes_after_the_tasks_that_it_names_and_a_marker_before(store):
    load(store, *(task("e", name, 0) for name in ("a", "b", "g.c")))
    waits = {"ids": {"external_task_ids": "['a']"}, "group": {"external_task_group_id": "g"}, "all": {}}
    waits["marker"] = {"external_task_id": "a", "operator_class": "ExternalTaskMarker"}
    load(store, *(task("d", name, 0, fields={"external_dag_id": "e"} | fields) for name, fields in waits.items()))
    assert links_of(store, "d.ids") == [["sensor e.a"], []]
    assert links_of(store, "d.group") == [["sensor e.g.c"], []]
    assert links_of(store, "d.marker") == [[], ["sensor e.a"]]
    assert links_of(store, "e.a") == [["sensor d.marker"], ["sensor d.all", "sensor d.ids"]]


def test_an_outlet_comes_before_the_dags_that_it_sets_off(store):
    condition = {"__type": "asset_any", "objects": [{"uri": "s3://b/x", "name": "x"}, {"name": "other"}]}
    load(store, task("d", "t", 0, fields={"outlets": "[{'uri': 's3://b/x', 'extra': {}}]"}), dag_run("e", 0, "ab"))
    load(store, task("e", "a", 0, upstream=[], timetable={"asset_condition": condition}))
    assert links_of(store, "d.t") == [[], ["asset e.a", "asset e.b"]]
    assert links_of(store, "e.a") == [["asset d.t"], []]
