import doctest
import subprocess
import sys

import pytest

from contrail.model import flow
from contrail.sql import analysis, analyze, masking, session
from contrail.support.errors import ContrailError

SCHEMA = {"s": ["a", "b", "c"], "u": ["k", "v"]}


def edges(select, dialect="postgres"):
    columns = analyze(f"CREATE TABLE t AS {select}", dialect, SCHEMA).to_dict()["columns"]
    return {f"{e['source']} {e['target']} {e['subtype']}{' masked' * e['masking']}".lower() for e in columns}


def test_the_documented_shape():
    result = analyze("CREATE TABLE mart.totals AS SELECT sum(amount) AS total FROM raw.orders", "postgres")

    edge = {"source": "raw.orders.amount", "target": "mart.totals.total", "type": "DIRECT", "subtype": "AGGREGATION"}
    assert result.to_dict() == {
        "inputs": ["raw.orders"],
        "outputs": ["mart.totals"],
        "unresolved": [],
        "columns": [{**edge, "masking": False}],
    }


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ("SELECT (a) AS x FROM s", {"s.a t.x identity"}),
        ("SELECT a::text AS x FROM s", {"s.a t.x transformation"}),
        ("SELECT upper(x) AS x FROM (SELECT max(a) AS x FROM s) m", {"s.a t.x aggregation"}),
        ("SELECT md5(a) || b AS x FROM s", {"s.a t.x transformation masked", "s.b t.x transformation"}),
        ("SELECT count(DISTINCT a) AS x, count(*) AS n FROM s", {"s.a t.x aggregation masked"}),
        ("SELECT CASE WHEN a THEN b END AS x FROM s", {"s.a t.x conditional", "s.b t.x transformation"}),
        ("SELECT sum(a) FILTER (WHERE b) AS x FROM s", {"s.a t.x aggregation", "s.b t.x conditional"}),
        ("SELECT lag(a) OVER (PARTITION BY b) AS x FROM s", {"s.a t.x transformation", "s.b t.x window"}),
        ("SELECT 1 AS x FROM s JOIN u ON a = k WHERE b", {"s.a t join", "u.k t join", "s.b t filter"}),
        ("SELECT a AS x FROM s GROUP BY 1 HAVING max(b) > 0", {"s.a t.x identity", "s.a t group_by", "s.b t filter"}),
        ("SELECT a AS b FROM s ORDER BY b, c", {"s.a t.b identity", "s.a t sort", "s.c t sort"}),
        ("SELECT (SELECT v FROM u WHERE k = a) AS x FROM s", {"u.v t.x identity", "u.k t.x filter", "s.a t.x filter"}),
        ("SELECT 1 AS x FROM s WHERE EXISTS (SELECT v FROM u WHERE k = 1)", {"u.k t filter"}),
        ("WITH unused AS (SELECT 1 FROM u WHERE k) SELECT a FROM s", {"s.a t.a identity"}),
    ],
)
def test_subtypes_and_masking(select, expected):
    assert edges(select) == expected


@pytest.mark.parametrize(
    ("call", "masked"),
    [
        ("countIf(DISTINCT a, b)", True),
        ("countIf(a, b)", True),
        ("countDistinctIf(a, b)", True),
        ("uniqExactIfState(a, b)", True),
        ("sumIf(DISTINCT a, b)", False),
        ("sumIfOrNull(a, b)", False),
        ("quantileIf(0.9)(a, b)", False),
    ],
)
def test_the_last_argument_of_clickhouses_if_combinator_is_a_condition(call, masked):
    expected = {f"s.a t.x aggregation{' masked' * masked}", "s.b t.x conditional"}
    assert edges(f"SELECT {call} AS x FROM s", "clickhouse") == expected


@pytest.mark.parametrize("call", ["countIf(a)", "countDistinct(a)", "uniqMerge(a)", "uniqCombined64(a)"])
def test_a_count_masks_whatever_its_combinators(call):
    assert edges(f"SELECT {call} AS x FROM s", "clickhouse") == {"s.a t.x aggregation masked"}


@pytest.mark.parametrize(
    ("dialect", "sql", "source"),
    [
        ("postgres", 'SELECT Ab AS x FROM Raw."Orders"', "raw.Orders.ab"),
        ("redshift", 'SELECT "Ab" AS x FROM Raw."Orders"', "raw.orders.ab"),
        ("snowflake", 'SELECT Ab AS x FROM Raw."Orders"', "RAW.Orders.AB"),
        ("oracle", 'SELECT "Ab" AS x FROM Raw.Orders', "RAW.ORDERS.Ab"),
        ("bigquery", "SELECT Ab AS x FROM `Raw.Orders`", "Raw.Orders.ab"),
        ("mysql", "SELECT Ab AS x FROM Raw.`Orders`", "Raw.Orders.ab"),
        ("tsql", "SELECT [Ab] AS x FROM Raw.[Orders]", "raw.orders.ab"),
        ("clickhouse", "SELECT Ab AS x FROM Raw.Orders", "Raw.Orders.Ab"),
        ("spark", "SELECT Ab AS x FROM Raw.`Orders`", "raw.orders.ab"),
        ("duckdb", 'SELECT Ab AS x FROM Raw."Größe"', "raw.größe.ab"),
    ],
)
def test_names_fold_as_the_dialect_folds_them(dialect, sql, source):
    assert [edge["source"] for edge in analyze(f"CREATE TABLE t AS {sql}", dialect).to_dict()["columns"]] == [source]


@pytest.mark.parametrize(
    ("known", "written", "found"),
    [("db.raw.s", "raw.s", True), ("raw.s", "db.raw.s", True), ("RAW.S", "raw.s", True), ("other.s", "raw.s", False)],
)
def test_a_schema_may_be_qualified_further_or_less_far(known, written, found):
    result = analyze(f"CREATE TABLE t AS SELECT * FROM {written}", "postgres", {known: ["a"]}).to_dict()

    assert [edge["source"] for edge in result["columns"]] == [f"{written}.a"] * found
    assert len(result["unresolved"]) == (not found)


def test_unresolved_gives_the_line_and_never_a_literal():
    sql = "SELECT 1;\n\nINSERT INTO t 'hunter2' x;\nDO $$\nBEGIN\n  EXECUTE 'hunter2' || x;\nEND $$;\nSELECT 'hunter2"

    unresolved = analyze(sql, "postgres").to_dict()["unresolved"]

    assert [item["line"] for item in unresolved] == [3, 6, 8]
    assert "hunter2" not in str(unresolved)


@pytest.mark.parametrize("dialect", [None, "db2"])
def test_generic_sql_says_so(dialect):
    assert analyze("SELECT a FROM s", dialect).to_dict()["dialect"] == "generic"


def test_sqlglot_loads_only_for_a_query():
    program = """if True:
        import sys, contrail.sql
        session = contrail.sql.Session("postgres")
        session.read("BEGIN; INSERT INTO t (a) VALUES (%s); COPY t FROM STDIN; TRUNCATE t; COMMIT")
        assert "sqlglot" not in sys.modules
        session.read("SELECT a FROM t")
        assert "sqlglot.dialects.postgres" in sys.modules and "sqlglot.dialects.snowflake" not in sys.modules
    """
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize("module", [analysis, masking, session, flow])
def test_the_examples_in_docstrings_hold(module):
    result = doctest.testmod(module)
    assert (result.failed, result.attempted > 0) == (0, True)


@pytest.mark.parametrize(
    ("dialect", "opening"),
    [
        ("snowflake", "USE SCHEMA IDENTIFIER($unset)"),
        ("postgres", "SET search_path TO ${schema}, public"),
        ("postgres", "SELECT set_config('search_path', '{{ schema }}', false)"),
        ("mysql", "USE shop_{{ env }}"),
        ("oracle", "ALTER SESSION SET CURRENT_SCHEMA = &owner"),
        ("bigquery", "SET @@dataset_id = '{{ dataset }}'"),
    ],
)
def test_a_bare_name_is_unknown_after_a_templated_choice_of_schema(dialect, opening):
    result = analyze(f"{opening}; CREATE TABLE t AS SELECT a FROM x.y.s; DROP TABLE u", dialect).to_dict()
    assert (str(result["inputs"]).lower(), result["outputs"], result["columns"]) == ("['x.y.s']", [], [])
    assert "only known when the SQL runs" in result["unresolved"][0]["reason"]


def test_a_templated_column_is_a_gap_and_no_name():
    result = analyze("CREATE TABLE t AS SELECT a AS {{ x }}, s.{{ y }} AS b, c FROM s", "snowflake").to_dict()
    assert [(edge["source"], edge["target"]) for edge in result["columns"]] == [("S.C", "T.C")]
    assert [gap["reason"] for gap in result["unresolved"]] == ["a column's name is only known when the SQL runs"]


@pytest.mark.parametrize(
    ("dialect", "source"),
    [
        ("bigquery", "s, UNNEST(s.tags) tag"),
        ("postgres", "s CROSS JOIN LATERAL jsonb_each(s.tags) tag"),
        ("snowflake", "s, LATERAL FLATTEN(s.tags) tag"),
        ("spark", "s LATERAL VIEW explode(s.tags) x AS tag"),
        ("clickhouse", "s ARRAY JOIN s.tags AS tag"),
    ],
)
def test_an_unnested_array_decides_the_rows_and_is_no_join(dialect, source):
    edges = analyze(f"CREATE TABLE t AS SELECT s.id FROM {source}", dialect).to_dict()["columns"]
    assert {(edge["source"].lower(), edge["subtype"]) for edge in edges} == {("s.id", "IDENTITY"), ("s.tags", "FILTER")}


@pytest.mark.parametrize(
    "schema",
    [{"raw.s": {"a": "int"}}, {"raw\u00a0": {"s": ["a"]}}, {"raw": {"s": {"a": "int"}}}, {"db": {"raw": {"s": ["a"]}}}],
)
def test_a_schema_may_be_nested(schema):
    (edge,) = analyze("CREATE TABLE t AS SELECT * FROM raw.s", "postgres", schema).to_dict()["columns"]
    assert edge["source"] == "raw.s.a"


@pytest.mark.parametrize("table", [{"columns": ["a"]}, {"a": {"type": "int"}}, {"a": {"b": {"c": {"d": ["e"]}}}}])
def test_a_nested_schema_of_another_form_is_refused(table):
    with pytest.raises(ContrailError, match="must map each table to its columns"):
        analyze("SELECT 1", "postgres", {"s": table})


def test_an_entry_that_yaml_did_not_split_is_refused():
    with pytest.raises(ContrailError, match="plain space after its colon"):
        analyze("SELECT 1", "postgres", {"raw": {"s": "a:\u00a0int"}})


@pytest.mark.parametrize("dialect", [None, "postgres"])
@pytest.mark.parametrize("call", ["datediff(day, a, b)", "date_diff('day', a, b)", "date_diff(a, b, day)"])
def test_a_unit_of_time_may_come_first_or_last(dialect, call):
    found = analyze(f"CREATE TABLE t AS SELECT {call} AS x FROM s", dialect)
    assert {edge.source_column for edge in found.step.columns} == {"a", "b"}
