"""The order of a DAG's tasks, from what the DAG and its tasks last said."""

from contrail.store.database import ids
from contrail.store.read import jobs, task_order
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
