import random
import subprocess
import sys

import pytest

from contrail.sql import analyze, limits, mask
from tests.sql.cases import CASES


def direct(sql, dialect="postgres"):
    result = analyze(sql, dialect).to_dict()
    assert result["unresolved"] == []
    return {(edge["source"], edge["target"]) for edge in result["columns"] if edge["type"] == "DIRECT"}


def nested(opening, core, closing, depth):
    return opening * depth + core + closing * depth


@pytest.mark.parametrize(
    "query",
    [
        "WITH c0 AS (SELECT a FROM s)"
        + "".join(f", c{n + 1} AS (SELECT * FROM c{n})" for n in range(2000))
        + " SELECT a FROM c2000",
        " UNION ALL ".join(["SELECT a FROM s"] * 2000),
        "SELECT " + " + ".join(["a"] * 5000) + " FROM s",
        "SELECT a FROM s WHERE b IN (" + ", ".join(["1"] * 20_000) + ")",
        "SELECT " + nested("abs(", "a", ")", 110) + " FROM s",
        nested("SELECT a FROM (", "SELECT a FROM s", ") x", 110),
    ],
    ids=["ctes", "unions", "sums", "list", "calls", "subqueries"],
)
def test_large_queries_are_resolved(query):
    assert direct(f"INSERT INTO t (x) {query}") == {("s.a", "t.x")}


def test_a_subquery_among_many_rows_is_found():
    rows = ", ".join(["(1, 'a')"] * 50_000)
    assert direct(f"INSERT INTO t (x, y) VALUES {rows}, ((SELECT a FROM s), 'b'), (2, 'c')") == {("s.a", "t.x")}


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT " + nested("(", "1", ")", 10_000), "nested more than"),
        ("SELECT " + nested("CASE WHEN a THEN ", "1", " END", 5000), "nested more than"),
        ("SELECT a" + "::int" * 10_000, "nested more than"),
        ("SELECT CAST(a AS " + "ARRAY<" * 10_000, "nested more than"),
        ("SELECT 1 FROM a" + ", b" * 2001, "joins more than"),
        ("SELECT " + "NOT " * 10_000 + "a", "nested more than"),
        ("SELECT 1 FROM a " + "JOIN b " * 5000 + "ON true " * 5000, "nested more than"),
        (
            "WITH c0 AS (SELECT 1)"
            + "".join(f", c{n + 1} AS (SELECT *, * FROM c{n})" for n in range(60))
            + " TABLE c60",
            "columns",
        ),
        (
            "".join(f"CREATE PROCEDURE p{n}() LANGUAGE sql AS 'CALL p{n + 1}()';" for n in range(12)) + "CALL p0()",
            "calls are nested",
        ),
        (" " * limits.SCRIPT_CHARACTERS + "SELECT 1", "longer than"),
    ],
    ids=["brackets", "cases", "casts", "types", "tables", "prefixes", "joins", "doubling", "calls", "script"],
)
def test_past_a_limit_the_answer_is_unresolved(sql, reason):
    assert reason in analyze(sql, "postgres").unresolved[0].reason


def test_damaged_sql_never_raises_or_shows_a_string():
    rng = random.Random(3)
    for case in CASES:
        words = case.sql.split(" ")
        for _ in range(2):
            cut = rng.randrange(len(words))
            damaged = " ".join(words[:cut] + words[cut + rng.randint(1, 3) :])
            sql = f"SELECT 'hunter2';\n{damaged}"
            assert "hunter2" not in str(analyze(sql, case.dialect).to_dict()) + mask(sql, case.dialect)


def test_calls_inside_calls_do_not_multiply_the_work():
    nested = "CREATE FUNCTION g(p int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN p; END $$;"
    fanning = "CREATE FUNCTION f0(p int) RETURNS int LANGUAGE sql AS $$ SELECT p $$;" + "".join(
        f"CREATE FUNCTION f{n + 1}(p int) RETURNS int LANGUAGE sql AS $$ SELECT {' + '.join([f'f{n}(p)'] * 20)} $$;"
        for n in range(7)
    )
    query = f"INSERT INTO t (x, y) SELECT {'g(' * 50}a{')' * 50}, f7(b) FROM s"
    edges = analyze(nested + fanning + query, "postgres").to_dict()["columns"]
    assert {(edge["source"], edge["target"]) for edge in edges} == {("s.a", "t.x"), ("s.b", "t.y")}


@pytest.mark.parametrize("switch", ["enable", "disable"])
def test_loading_the_parser_leaves_the_collector_as_it_was(switch):
    code = f"import gc, contrail.sql; gc.{switch}(); contrail.sql.analyze('SELECT a FROM s'); print(gc.isenabled())"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == str(switch == "enable")
