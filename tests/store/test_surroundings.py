"""The walk in SQL gives what a plain walk over `Graph` gives."""

import random

import pytest
from sqlalchemy import text

from contrail.server.marquez import outlines, surroundings
from contrail.server.marquez.plain_sql import Query
from contrail.store import Store, StoreUnavailableError
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.read.graph import READ, WRITE, Graph
from contrail.store.stated import visibility
from tests.support.events import WAREHOUSE, load, rows, run
from tests.support.histories import any_history


def plain_walk(links, jobs, depth):
    for _ in range(min(depth, len(links))):
        datasets = {dataset for job, _, dataset in links if job in jobs}
        jobs = jobs | {job for job, _, dataset in links if dataset in datasets}
    return sorted(link for link in links if link[0] in jobs)


@pytest.mark.parametrize("seed", range(6))
def test_the_walk_finds_the_current_links_within_its_depth(store, seed):
    chance = random.Random(seed)
    load(store, any_history(chance))
    for number in range(30):
        inputs, outputs = (chance.sample("abcdefghijklmnopqrstuvwxyz", chance.randrange(3)) for _ in "io")
        load(store, run(f"j{number % 20}", number, inputs, outputs, code=str(number)))
    with store.write() as db:
        visibility.hide(db, [ids.job_id("etl", "j3"), ids.name_id(WAREHOUSE, "c")])
    jobs, datasets = (
        {key for key, hidden in rows(store, table, "id", "hidden") if not hidden} for table in (t.jobs, t.datasets)
    )
    with store.read() as db:
        links = {(e.job_id, role, e.dataset_id) for role in (READ, WRITE) for e in Graph(db).of_jobs(role, jobs)}
        for depth in (0, 1, 2, 2**31 - 1):
            for key in jobs:
                assert sorted(surroundings.of_job(db, key, depth, 100).links) == plain_walk(links, {key}, depth)
            for key in datasets:
                writers, readers = ({job for job, *use in links if use == [role, key]} for role in (WRITE, READ))
                found = surroundings.of_dataset(db, key, depth, 100)
                assert sorted(found.links) == plain_walk(links, writers or readers, depth)
                assert (found.datasets, found.truncated) == ({key, *(link[2] for link in found.links)}, False)


def test_a_walk_keeps_the_nearest_nodes_for_which_there_is_room(store):
    load(store, run("first", 0, [], ["hub"]), *(run(f"j{each}", 0, ["hub"], [f"t{each}"]) for each in range(6)))
    with store.read() as db:
        walks = [surroundings.of_job(db, ids.job_id("etl", "first"), 9, room) for room in range(1, 16)]
    sizes = [(len(walk.jobs), len(walk.datasets)) for walk in walks]
    assert sizes == [(1, 0), *((jobs, 1) for jobs in range(1, 8)), *((7, count) for count in range(2, 8)), (7, 7)]
    assert [walk.truncated for walk in walks] == [True] * 13 + [False] * 2


def test_a_failure_of_the_driver_is_one_of_the_store(store):
    with pytest.raises(StoreUnavailableError, match="nowhere"), store.read() as db:
        Query("SELECT * FROM nowhere").rows(db, [1])


def test_plans_that_were_made_for_a_tiny_store_read_no_table_as_a_whole(postgres_url):
    """PostgreSQL keeps a plan until its next ANALYZE, which may be long after an import has filled the tables."""

    def rows_read_for_a_graph(db):
        count = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ '^contrail'"
        (before,) = db.values(text(count))
        found = surroundings.of_job(db, ids.job_id("etl", "j0"), 5, 100)
        assert (len(outlines.of_jobs(db, found.jobs)), len(outlines.of_datasets(db, found.datasets))) == (3, 4)
        return db.values(text(count))[0] - before

    with Store(postgres_url) as store:
        load(store, *(run(f"j{each}", 0, [f"t{each}"], [f"t{each + 1}"]) for each in range(3)))
        with store.write() as db:
            db.execute(text("ANALYZE"))
        with store.read() as db:
            *_, while_tiny = (rows_read_for_a_graph(db) for _ in range(15))
        load(store, [event for each in range(300) for event in run(f"k{each}", 0, [f"u{each}"], [f"v{each}"])])
        with store.read() as db:
            assert 0 < rows_read_for_a_graph(db) <= while_tiny
