"""SQL that ran where no schema was known, from capture to the store's columns."""

import json

import pytest

from contrail.capture.databases.base import Database
from contrail.capture.databases.watch import Watch
from contrail.capture.run_lineage import RunLineage
from contrail.model.facets import POSITIONS
from contrail.sql import analyze
from contrail.store.database import tables as t
from contrail.store.read import schemas
from tests.support.events import WAREHOUSE, ask, dataset, event, load, rows, run, run_id, schema, when
from tests.support.recording import record

TABLES = {"s": ["a", "b"], "u": ["c", "d"], "one": ["k"], "t": ["x", "y"], "wide": ["x", "y", "z", "w"]}


on_sqlite = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)


def captured(sql, dialect="snowflake"):
    """The event of a run on a database that tells nothing of its tables."""
    with record() as seen:
        Watch(Database(WAREHOUSE, dialect)).executed(sql, None, transactional=False)
    ended = RunLineage(seen.observation).add_to(event("COMPLETE", "load", when(1), run_id(sql)), lambda *_: "")
    return [json.loads(json.dumps(ended))]


def described(tables=TABLES, day=0):
    return run("describe", day, [dataset(name, schema=schema(*columns)) for name, columns in tables.items()])


def stored(store):
    """The column edges, with `~` where one is inferred, and the columns of unknown origin."""
    names = dict(rows(store, t.datasets, "id", "name"))
    targets = {key: names[target] for key, target in rows(store, t.links, "mapping_id", "dataset_id") if key}
    with store.read() as db:
        mappings = schemas.mappings(db, targets)
    edges = {
        f"{names[source]}.{edge.source_column} {'>~'[edge.inferred]} {targets[key]}.{edge.target_column} {edge.subtype}"
        for key, mapping in mappings.items()
        for source, group in mapping.edges.items()
        for edge in group
        if edge.target_column
    }
    return edges, {name for mapping in mappings.values() for name in mapping.unknown}


@on_sqlite
@pytest.mark.parametrize("schema_comes_first", [True, False])
@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("trino", "INSERT INTO t SELECT b AS y, a + 1 FROM s WHERE a > 0"),
        ("trino", "INSERT INTO t SELECT 1, CASE WHEN a > 0 THEN sum(b) END FROM s"),
        ("trino", "INSERT INTO t SELECT * FROM s"),
        ("trino", "INSERT INTO t (y, x) SELECT * FROM s"),
        ("trino", "INSERT INTO wide SELECT 0, s.*, s.a * 2 FROM s"),
        ("trino", "INSERT INTO wide SELECT * FROM u CROSS JOIN s"),
        ("trino", "INSERT INTO t SELECT * FROM s UNION ALL SELECT * FROM u"),
        ("trino", "INSERT INTO t SELECT * FROM s; INSERT INTO t SELECT d, c FROM u"),
        ("trino", "CREATE TABLE made AS WITH q AS (SELECT * FROM s) SELECT *, a AS again FROM q"),
        ("trino", "MERGE INTO t USING s ON t.x = s.a WHEN NOT MATCHED THEN INSERT VALUES (s.b, s.a)"),
        ("bigquery", "CREATE TABLE made AS SELECT * EXCEPT (a) FROM s"),
        ("bigquery", "CREATE TABLE made AS SELECT * REPLACE (b + 1 AS a) FROM s"),
        ("bigquery", "INSERT INTO t SELECT * EXCEPT (y, z) FROM wide"),
        ("hive", "INSERT INTO wide PARTITION (z = 1, w) SELECT b, a, a + b FROM s"),
        ("postgres", "INSERT INTO wide SELECT b, a FROM s"),
        ("postgres", "CREATE TEMP TABLE q AS SELECT a AS m, b AS n FROM s; INSERT INTO t SELECT n, m FROM q"),
        ("postgres", "CREATE TEMP TABLE q AS SELECT a + b AS m, * FROM s; INSERT INTO wide SELECT * FROM q"),
        ("postgres", "CREATE TEMP TABLE q AS SELECT *, a + b AS m FROM s; INSERT INTO wide SELECT * FROM q"),
    ],
)
def test_a_schema_makes_the_edges_those_that_analysis_finds_with_it(store, dialect, sql, schema_comes_first):
    batches = [described(), captured(sql, dialect)]
    load(store, *batches[:: 1 if schema_comes_first else -1])

    exact = analyze(sql, dialect, TABLES).step.columns
    expected = {
        f"{edge.source}.{edge.source_column} > {edge.target}.{edge.target_column} {edge.subtype}"
        for edge in exact
        if edge.target_column
    }
    assert expected
    assert stored(store) == (expected, set())


@on_sqlite
@pytest.mark.parametrize(
    ("sql", "tables", "edges"),
    [
        ("INSERT INTO t SELECT a, upper(b) FROM s", {}, {"s.a ~ t.a IDENTITY"}),
        ("INSERT INTO wide SELECT a, b FROM s", TABLES, {"s.a ~ wide.a IDENTITY", "s.b ~ wide.b IDENTITY"}),
        ("INSERT INTO t SELECT a, 1 FROM s", {"t": ["x", "***"]}, {"s.a ~ t.a IDENTITY"}),
        ("INSERT INTO t SELECT * FROM s", {"t": ["x", "y"]}, {"s.* ~ t.* IDENTITY"}),
        ("CREATE TABLE made AS SELECT * FROM s", {}, {"s.* > made.* IDENTITY"}),
        ("CREATE TABLE made AS SELECT * FROM s UNION ALL SELECT * FROM u", TABLES, None),
    ],
)
def test_without_a_schema_that_fits_any_column_may_be_affected(store, sql, tables, edges):
    load(store, described(tables), captured(sql, "trino"))

    found, unknown = stored(store)
    assert unknown == {"*"}
    assert found == (edges or {"s.* > made.* IDENTITY", "u.* > made.* IDENTITY"})


@on_sqlite
@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO t SELECT * REPLACE (b AS a) FROM s",
        "INSERT INTO t SELECT COLUMNS('b|a') FROM s",
        "INSERT INTO t SELECT * FROM s JOIN one USING (b)",
        "INSERT INTO t SELECT * FROM s UNION ALL SELECT c, d FROM u",
        "CREATE TEMP TABLE q AS SELECT * FROM s; UPDATE q SET a = b; INSERT INTO t SELECT * FROM q",
    ],
)
def test_a_star_that_is_not_just_its_table_gives_no_exact_edge(store, sql):
    load(store, described(), captured(sql, "duckdb"))

    assert [edge for edge in stored(store)[0] if " > " in edge] == []


def test_a_value_that_was_not_traced_stays_of_unknown_origin(store):
    load(store, described(), captured("INSERT INTO t SELECT s.a, k FROM s, one", "trino"))

    assert stored(store) == ({"s.a > t.x IDENTITY"}, {"y"})


def test_the_fields_of_a_struct_take_no_position(store):
    nested = {"fields": [{"name": "x", "fields": [{"name": "city"}]}, {"name": "y"}]}
    load(
        store, run("describe", 0, [dataset("t", schema=nested)]), captured("INSERT INTO t SELECT a, b FROM s", "trino")
    )

    assert stored(store) == ({"s.a > t.x IDENTITY", "s.b > t.y IDENTITY"}, set())


def test_impact_is_possible_by_name_and_then_certain_by_position(store):
    def reached():
        return {(each["column"], each["certainty"]) for each in ask(store, "impact", name="s", column="a")["columns"]}

    load(store, captured("INSERT INTO t SELECT b, a FROM s", "trino"))
    assert ("a", "possible") in reached()
    assert all(certainty == "possible" for _, certainty in reached())

    load(store, described(day=2))
    assert reached() == {("y", "certain")}


def test_other_consumers_get_the_guesses_and_no_made_up_column():
    (sent,) = captured("INSERT INTO t SELECT a, b + 1, * FROM s", "trino")

    lineage = sent["outputs"][0]["facets"]["columnLineage"]
    assert list(lineage["fields"]) == ["a"]
    assert lineage["fields"]["a"]["inputFields"][0]["transformations"][0]["description"] == "inferred: matched by name"
    (select_list,) = lineage[POSITIONS]
    assert (select_list["width"], select_list["stars"]) == (3, [3])
    items = [(item["position"], item["inputFields"][0]["field"]) for item in select_list["items"]]
    assert items == [(1, "a"), (2, "b"), (3, "*")]
    assert "\\u0000" not in json.dumps(sent)


@on_sqlite
@pytest.mark.parametrize("change", [{"width": 0}, {"width": 1}, {"stars": [9]}, {"byName": True}, {"items": 7}])
def test_positions_that_make_no_sense_give_no_exact_edge(store, change):
    events = captured("INSERT INTO t SELECT a, b FROM s", "trino")
    events[0]["outputs"][0]["facets"]["columnLineage"][POSITIONS][0].update(change)
    load(store, described(), events)

    assert [edge for edge in stored(store)[0] if " > " in edge] == []
