import asyncio
import copy
import pickle

import duckdb
import polars as pl
import pytest

from tests.support.recording import record


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b", "unused"):
        pl.DataFrame({"id": [1, 2]}).write_csv(name)
    return tmp_path


def created_in_sql(a, b):
    context = pl.SQLContext(a=a, b=b, eager=True)
    context.execute("CREATE TABLE made AS SELECT * FROM a")
    return context.execute("SELECT * FROM made")


async def collect_later(frame):
    return await frame.collect_async()


QUERIES = {
    "methods": ("a", lambda a, b: a.filter(pl.col("id") > 0).sort("id").reverse()[:1].max().collect()),
    "groups": ("a", lambda a, b: a.group_by("id").len().group_by("id").head(1).collect()),
    "join": ("a b", lambda a, b: a.join(other=b, on="id").collect()),
    "update": ("a b", lambda a, b: a.update(b).collect()),
    "concat": ("a b", lambda a, b: pl.concat(frame for frame in (a, b)).collect()),
    "concat aligned": ("a b", lambda a, b: pl.concat([a, b], how="align").collect()),
    "pipe": ("b", lambda a, b: a.pipe(lambda first, second: second.head(), b).collect()),
    "copies": ("a", lambda a, b: copy.deepcopy(a.clone().lazy()).collect()),
    "describe": ("a", lambda a, b: a.describe()),
    "all": ("a b", lambda a, b: pl.collect_all(frame.head() for frame in (a, b))),
    "async": ("a", lambda a, b: asyncio.run(collect_later(a))),
    "sql method": ("a", lambda a, b: a.sql("SELECT id FROM self").collect()),
    "sql variables": ("b", lambda a, b: pl.sql("SELECT id FROM b").collect()),
    "sql context": ("a", lambda a, b: pl.SQLContext(a=a, b=b).execute("SELECT 'b' FROM a", eager=True)),
    "sql table": ("a", created_in_sql),
    "duckdb": ("a", lambda a, b: duckdb.execute("SELECT id FROM a").fetchall()),
    "only planned": ("", lambda a, b: (a.explain(), b.collect_schema(), pl.sql("SELECT * FROM read_csv('a')"))),
}


@pytest.mark.parametrize("query", QUERIES)
def test_only_the_scans_of_a_query_that_ran_are_inputs(folder, query):
    inputs, run = QUERIES[query]
    with record(folder) as seen:
        unused = pl.scan_csv("unused").head()
        run(pl.scan_csv("a"), pl.scan_csv("b"))
        assert isinstance(unused, pl.LazyFrame)
    assert seen.flow == f"{inputs} >".strip()


def test_a_failed_query_costs_no_other_its_scan(folder):
    with record(folder) as seen:
        good = pl.scan_csv("a")
        with pytest.raises(FileNotFoundError):
            pl.scan_csv("missing").collect()
        with pytest.raises(pl.exceptions.ColumnNotFoundError):
            pl.scan_csv("b").select("nothing").collect()
        good.sink_csv("out")
    assert (seen.flow, seen.columns) == ("a > out", {"a.id > out.id"})


def test_a_lazy_sink_counts_once_it_has_run(folder):
    with record(folder) as seen:
        sinks = [pl.scan_csv(name).sink_parquet(f"{name}.out", lazy=True) for name in ("a", "b", "unused")]
        pl.collect_all(sinks[:2])
    assert (seen.flow, seen.columns) == ("a b > a.out b.out", {"a.id > a.out.id", "b.id > b.out.id"})


def test_a_frame_that_lost_its_scans_in_a_pickle_is_a_gap(folder):
    with record(folder) as seen:
        assert pickle.loads(pickle.dumps(pl.scan_csv("a"))).collect().height == 2
    assert seen.observation.reasons == ["loaded a serialised polars query, which does not tell its files"]


@pytest.mark.parametrize(
    "build",
    [
        lambda note: pl.scan_csv("a", with_column_names=note),
        lambda note: pl.scan_csv("a").rename(note),
        lambda note: pl.scan_csv("a").select(pl.all().name.map(note)),
        lambda note: pl.scan_csv("a").select(id=pl.struct("id").name.map_fields(note)),
        lambda note: pl.scan_csv("a").select(pl.col("id").map_batches(note)),
        lambda note: pl.scan_csv("a").map_batches(note),
        lambda note: pl.scan_csv("a").pipe_with_schema(lambda frame, schema: note(frame)),
        lambda note: pl.defer(lambda: pl.read_csv("a"), schema=lambda: note(pl.Schema({"id": pl.Int64}))),
    ],
)
def test_a_users_function_is_called_no_more_often(folder, build):
    def count_calls():
        calls = []
        build(lambda value: (calls.append(None), value)[1]).sink_parquet("out")
        return len(calls)

    unwatched = count_calls()
    with record(folder) as seen:
        assert count_calls() == unwatched
    assert (list(seen.inputs), [column.name for column in seen.outputs["out"].columns]) == (["a"], ["id"])
