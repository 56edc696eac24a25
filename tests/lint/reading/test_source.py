import pytest

from contrail.code.project import Project
from contrail.code.source import read_source
from contrail.code.unknowns import shown
from contrail.lint.settings import Settings

FIELDS = "\n    name: str\n    schema: str = 'raw'"
DATACLASS = f"import dataclasses\n@dataclasses.dataclass(frozen=False)\nclass Feed:{FIELDS}"
NAMED_TUPLE = f"from typing import NamedTuple\nclass Feed(NamedTuple):{FIELDS}"


@pytest.fixture
def scripts(tmp_path, write):
    def scripts(code, files=None, **settings):
        write({"dags/dag.py": code, **(files or {})})
        return list(read_source(tmp_path / "dags/dag.py", Project(), Settings(**settings)).scripts())

    return scripts


@pytest.mark.parametrize(
    ("setup", "expression", "texts"),
    [
        ("A = 'a'; B = A + '.b'", "f'DROP {B}'", ["DROP a.b"]),
        ("T = {'x': ('a', 'b')}", "'DROP %s, %s' % T['x']", ["DROP a, b"]),
        ("", "'DROP %(t)s' % dict(t='a')", ["DROP a"]),
        ("T = {'t': 'a'}", "'DROP {t}, {0} {{x}}'.format('b', **T)", ["DROP a, b {x}"]),
        ("C = ['a', 'b']", "'DROP ' + ', '.join(c.upper() for c in C)", ["DROP A, B"]),
        ("q = 'DROP a'\nq += ', b'\nq = q + ', c'", "q", ["DROP a, b, c"]),
        ("class Tables:\n    A = 'a'", "f'DROP {Tables.A}'", ["DROP a"]),
        ("def q(t, s='raw'):\n    return f'DROP {s}.{t}'", "[q('a'), q('b', s='x')]", ["DROP raw.a", "DROP x.b"]),
        (f"{DATACLASS}\nF = Feed('a')", "f'DROP {F.schema}.{F.name}'", ["DROP raw.a"]),
        (f"{DATACLASS}\nF = Feed('a')\nF.name = X", "f'DROP {F.name}'", ["DROP {F.name}"]),
        (f"{DATACLASS}\nF = Feed('a', **X)", "f'DROP {F.schema}'", ["DROP {F.schema}"]),
        (f"{DATACLASS}\n    def __post_init__(self): ...\nF = Feed('a')", "f'DROP {F.name}'", ["DROP {F.name}"]),
        (NAMED_TUPLE, "[f'DROP {s}.{n}' for n, s in [Feed(schema='x', name='a')]]", ["DROP x.a"]),
        ("a, b = 'x', 'y'", "f'DROP {b}'", ["DROP y"]),
        ("if X:\n    t = 'a'\nelse:\n    t = 'b'", "f'DROP {t}'", ["DROP {t}"]),
        ("S = os.getenv('S', 'dev')", "f'DROP {S}.a'.replace('S', 'x')", ["DROP {os.getenv('S', 'dev')}.a"]),
        ("from lib.tables import A as T", "f'DROP {T}'", ["DROP raw.a"]),
        ("from lib import tables", "f'DROP {tables.A}'", ["DROP raw.a"]),
        ("from lib import A", "f'DROP {A}'", ["DROP raw.a"]),
        ("from lib.tables import *", "f'DROP {A}'", ["DROP raw.a"]),
        ("from lib.loop import A", "f'DROP {A}'", ["DROP {A}"]),
        ("", "'sql/q.sql'", ["DROP q"]),
        ("", "\"{% include 'sql/q.sql' %}\"", ["DROP q"]),
        ("", "\"BEGIN; {% include 'sql/q.sql' %};\"", ["BEGIN; DROP q;"]),
        ("", "(Path(__file__).resolve().parent / 'sql' / 'q.sql').read_text()", ["DROP q"]),
        ("f = open(os.path.join(os.path.dirname(__file__), 'sql/q.sql'))", "f.read()", ["DROP q"]),
        ("DAG('d', template_searchpath='/opt/airflow/include')", "'far.sql'", ["DROP far"]),
        ("DAG('d', template_searchpath=[Path(__file__).parents[1] / 'include'])", "'far.sql'", ["DROP far"]),
        ("", "'missing.sql'", ["{missing.sql}"]),
        ("", "\"{% set t = 'a' %}DROP {{ t }}\"", ["{% set t = 'a' %}DROP a"]),
    ],
)
def test_sql_is_worked_out(scripts, setup, expression, texts):
    files = {
        "dags/lib/__init__.py": "from .tables import A",
        "dags/lib/tables.py": "SCHEMA = 'raw'\nA = f'{SCHEMA}.a'",
        "dags/lib/loop.py": "from lib.loop import A",
        "dags/sql/q.sql": "DROP q",
        "include/far.sql": "DROP far",
    }
    assert [shown(each.text) for each in scripts(f"{setup}\nSql(task_id='t', sql={expression})", files)] == texts


def test_the_rounds_of_a_loop_keep_their_pairs(scripts):
    code = """
        def make(source, target):
            return Sql(task_id=target, sql=f"INSERT INTO {target} TABLE {source}")
        tasks = [make(key, value) for key, value in {"a": "x", "b": "y"}.items()]
    """
    assert [each.text for each in scripts(code)] == ["INSERT INTO x TABLE a", "INSERT INTO y TABLE b"]


@pytest.mark.parametrize(
    ("code", "dialect"),
    [
        ("Sql(task_id='t', sql='SELECT 1', conn_id='my_snowflake')", "snowflake"),
        ("Sql(task_id='t', sql='SELECT 1', conn_id='dwh')", "redshift"),
        ("Sql(task_id='t', sql='SELECT 1', conn_id='archive')", "trino"),
        ("PostgresHook('dwh').run('SELECT 1')", "redshift"),
        ("with PostgresHook().get_conn() as db:\n    db.cursor().execute('SELECT 1')", "postgres"),
        ("from airflow.providers.x import MySqlToHiveOperator as T\nT(task_id='t', sql='SELECT 1')", "mysql"),
    ],
)
def test_the_dialect(scripts, code, dialect):
    assert [each.dialect for each in scripts(code, dialect="trino", dialects={"dwh": "redshift"})] == [dialect]


def test_a_bigquery_job_writes_its_destination(scripts):
    job = {"query": {"query": "SELECT x FROM d.a", "destinationTable": {"datasetId": "d", "tableId": "b"}}}
    code = f"from airflow.providers.x import BigQueryInsertJobOperator as B\nB(task_id='t', configuration={job})"
    ((statement,),) = [each.statements for each in scripts(code)]
    assert [str(table) for table in statement.step.writes] == ["d.b"]


@pytest.mark.parametrize(
    "code",
    [
        "a = 'x' \n" + "a = a + a\n" * 200,
        "a = ['x']\n" + "a = [a, a]\n" * 200,
        "a = ['x']\n" + "a = [*a, *a]\n" * 60,
        "a = 'x'\n" + "a = a.strip()\n" * 3000,
        "def f(n):\n    return f(n) + f(n)\na = f(1)",
        "a = [[[str(x) for x in range(999)] for y in range(999)] for z in range(999)]",
        "a = '{:999999999999}'.format(1) + '%999999999999s' % 1",
        "class A(B): pass\nclass B(A): pass\na = B(task_id='x')",
    ],
)
def test_code_that_would_run_away_ends(scripts, code):
    assert scripts(f"{code}\nSql(task_id='t', sql=['SELECT 1', a])")[0].text == "SELECT 1"
