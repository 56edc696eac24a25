import asyncio
import threading

import pytest

from contrail.server import writer as writing
from contrail.server.metrics import Metrics
from contrail.server.writer import Writer
from contrail.store import StoreUnavailableError
from tests.support.events import flows, run


@pytest.fixture
def writer(store):
    with Writer(store, Metrics(lambda: 0)) as writer:
        yield writer


@pytest.fixture
def commits(store, monkeypatch):
    """The size of each commit, which fails if it holds the job `poison`."""
    sizes, append = [], store.append

    def watched(entries):
        if any(entry.job.name == "poison" for entry in entries):
            raise ValueError("a fault in the store")
        sizes.append(len(entries))
        return append(entries)

    monkeypatch.setattr(store, "append", watched)
    return sizes


def commit_together(store, writer, senders, **options):
    """Each sender commits a run of each of its jobs, while the store is still busy with an earlier write."""

    async def together():
        orders = [[store.check(run(job, 0, ["a"], ["b"])[1]) for job in jobs] for jobs in senders]
        with store.write():
            waiting = [asyncio.ensure_future(writer.commit(entries, **options)) for entries in orders]
            await asyncio.sleep(0.05)
            assert not any(each.done() for each in waiting)
        return await asyncio.gather(*waiting)

    return asyncio.run(together())


def test_senders_that_wait_share_a_commit(store, writer, commits):
    commit_together(store, writer, [[f"job{number}"] for number in range(20)])
    assert (sum(commits), len(commits) <= 2) == (20, True)


def test_a_sender_that_commits_alone_learns_how_many_were_new(store, writer):
    outcomes = commit_together(store, writer, [["x"], ["x", "y", "z"], ["y"]], alone=True)
    assert [each.added for each in outcomes] == [1, 2, 0]


def test_an_event_that_breaks_the_store_fails_by_itself(store, writer, commits):
    outcomes = commit_together(store, writer, [["v"], ["w"], ["x", "poison", "y"], ["z"]])
    assert [each.failed for each in outcomes] == [[], [], [1], []]
    assert {job for _, job, _ in flows(store)} == set("vwxyz")


def test_a_sender_is_not_kept_waiting_by_a_store_that_hangs(store, writer, monkeypatch):
    freed, append = threading.Event(), store.append
    monkeypatch.setattr(store, "append", lambda entries: freed.wait() and append(entries))
    entries = [store.check(event) for event in run("load", 0, ["a"], ["b"])]
    with monkeypatch.context() as patch, pytest.raises(StoreUnavailableError):
        patch.setattr(writing, "WAIT_SECONDS", 0.05)
        asyncio.run(writer.commit(entries))
    freed.set()
    asyncio.run(writer.commit(entries))
    assert flows(store) == {("a", "load", "b")}
