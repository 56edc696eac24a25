"""What a retired edge copied stays in its target until that is overwritten, truncated or dropped."""

import pytest

from contrail.store.database import tables as t
from contrail.store.read import copies
from contrail.store.read.graph import READ, WRITE, Graph
from tests.support.events import change, dataset, flows, load, rows, run, when


def changed(how, name="out", *namespace, **access):
    own = {"contrail_access": access} if access else None
    return dataset(name, *namespace, own_facets=own, lifecycleStateChange={"lifecycleStateChange": how})


def sources(store):
    return {source for source, job, _ in flows(store) if job == "j"}


def copied(store):
    """The sources whose data the job's output still holds."""
    names = dict(rows(store, t.datasets, "id", "name"))
    job = [dict(rows(store, t.jobs, "name", "id"))["j"]]
    with store.read() as db:
        graph = Graph(db, with_retired=True)
        writes = graph.of_jobs(WRITE, job)
        kept = {edge.flow_id for edge in writes if not copies.cleared_after(db, edge.dataset_id, edge.last_at)}
        return {names[edge.dataset_id] for edge in graph.of_flows(READ, kept)}


@pytest.mark.parametrize(
    ("later", "is_cleared"),
    [
        (run("k", 2, [], ["out"]), False),
        (run("k", 2, [], [changed("OVERWRITE")]), True),
        (run("k", 2, [], [changed("TRUNCATE")]), True),
        (run("k", 2, [], [changed("DROP")]), True),
        (run("k", 2, [], [changed("CREATE", evidence="observed")]), True),
        (run("k", 2, [], [changed("CREATE")]), False),
        (run("k", 2, [], [changed("ALTER")]), False),
        (run("k", 2, [], [changed("OVERWRITE", partitions=["dt=1"])]), False),
        (run("k", 2, [], [changed("OVERWRITE")], end="FAIL"), False),
        (run("k", 2, ["out"], [changed("OVERWRITE")]), False),
        (run("k", -1, [], [changed("OVERWRITE")]), False),
        ([{"eventTime": when(2), "dataset": changed("DROP")}], True),
    ],
)
def test_a_copy_stays_until_its_target_is_cleared(store, later, is_cleared):
    load(store, later, run("j", 1, ["new"], ["out"], code="2"), run("j", 0, ["old"], ["out"], code="1"))
    assert sources(store) == {"new"}
    assert copied(store) == (set() if is_cleared else {"old", "new"})


def test_a_job_that_overwrites_leaves_no_copy_also_after_a_purge(store):
    load(store, *(run("j", day, [name], [changed("OVERWRITE")], code=name) for day, name in enumerate("ab")))
    load(store, run("j", 2, ["c"], ["out"], code="c"), run("k", 0, ["x"]))
    change(store, "purge", name="x")
    assert copied(store) == {"b", "c"}


@pytest.mark.parametrize("folder", ["ev/dt=2026-05-1{}/part-0.parquet", "ev_2026-05-1{}.csv", "{{value}}.csv"])
def test_a_new_partition_clears_nothing(store, folder):
    for day, name in enumerate("ab"):
        load(store, run("j", day, [name], [changed("OVERWRITE", folder.format(day), "s3://lake")], code=name))
    assert (sources(store), copied(store)) == ({"b"}, {"a", "b"})
