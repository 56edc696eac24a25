import pytest

from contrail.sql import Problem, analyze

LOOKS_UP = "CREATE FUNCTION f() RETURNS int AS $$ BEGIN SELECT a INTO x FROM s; RETURN x; END $$ LANGUAGE plpgsql;"
HIDE_TABLES = [
    (Problem.SYNTAX, "postgres", "INSERT INTO"),
    (Problem.OVER_LIMIT, "postgres", "SELECT " + "(" * 200 + "1" + ")" * 200),
    (Problem.JINJA_STATEMENT, "postgres", "{% if full %} TRUNCATE t {% endif %}"),
    (Problem.DYNAMIC_SQL, "snowflake", "EXECUTE IMMEDIATE :text"),
    (Problem.DYNAMIC_TABLE, "postgres", "SELECT a FROM {{ table }}"),
    (Problem.DYNAMIC_FILE, "postgres", "COPY t FROM '{{ path }}'"),
    (Problem.UNKNOWN_PROCEDURE, "postgres", "CALL prepared_orders()"),
    (Problem.UNKNOWN_PREPARED, "postgres", "EXECUTE load_orders"),
    (Problem.UNKNOWN_PREPARED, "postgres", "CREATE TABLE t AS EXECUTE load_orders"),
    (Problem.OTHER_LANGUAGE, "postgres", "DO LANGUAGE plperl $$ 1 $$"),
    (Problem.UNKNOWN_TABLES, "postgres", "COPY t FROM PROGRAM 'fetch'"),
    (Problem.UNTRACED_ROWS, "postgres", "CREATE RULE r AS ON INSERT TO t DO INSTEAD NOTHING"),
]
HIDE_COLUMNS = [
    (Problem.UNEXPANDED_STAR, "postgres", "CREATE TABLE t AS SELECT * FROM s"),
    (Problem.UNKNOWN_POSITIONS, "postgres", "INSERT INTO t SELECT a FROM s"),
    (Problem.UNNAMED_COLUMN, "postgres", "CREATE TABLE t AS SELECT a + b FROM s"),
    (Problem.UNTRACED_VALUE, "postgres", LOOKS_UP + "SELECT f()"),
    (Problem.AMBIGUOUS_COLUMN, "postgres", "SELECT a FROM s, u"),
    (Problem.UNKNOWN_COLUMN, "postgres", "SELECT b FROM (SELECT a FROM s) q"),
    (Problem.UNKNOWN_JOIN_KEYS, "postgres", "SELECT s.a FROM s NATURAL JOIN u"),
]


@pytest.mark.parametrize("case", HIDE_TABLES + HIDE_COLUMNS, ids=lambda case: case[0].name)
def test_each_problem_has_its_kind(case):
    kind, dialect, sql = case
    (gap,) = analyze(sql, dialect).unresolved
    assert (gap.kind, gap.columns_only) == (kind, case in HIDE_COLUMNS)


def test_every_kind_has_a_case():
    """But for the one that only a session reports, which test_other_servers.py has."""
    assert {kind for kind, _, _ in HIDE_TABLES + HIDE_COLUMNS} == set(Problem) - {Problem.UNKNOWN_SERVER}


def test_an_unknown_procedure_is_named():
    assert analyze("CALL Etl.Load_Orders(1)", "postgres").unresolved[0].procedure == "etl.load_orders"


@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
@pytest.mark.parametrize("rest", ["{{ query }}", "({{ query }})", "${query}", "no such query"])
def test_a_definition_that_is_no_query_is_unresolved(kind, rest):
    (gap,) = analyze(f"CREATE {kind} t AS {rest}", "postgres").unresolved
    assert not gap.columns_only
