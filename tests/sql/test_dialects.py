import ast
import dataclasses
import inspect
from pathlib import Path

import pytest

import contrail.sql
from contrail.sql import analyze, fingerprint, mask
from contrail.sql.dialects import DIALECTS, GENERIC, Dialect, find_dialect

SQL = Path(contrail.sql.__file__).parent
NAMES = {*DIALECTS, GENERIC.name}
FIELDS = [field.name for field in dataclasses.fields(Dialect)]


def trees_outside_dialects():
    for path in sorted(SQL.rglob("*.py")):
        if path.parent.name != "dialects":
            yield path.name, ast.parse(path.read_text(encoding="utf-8"))


def mentions_of_a_dialect(tree):
    """A string that is only dialects' names, or a dialect's `name` anywhere but in a message."""
    in_messages = {node.value for node in ast.walk(tree) if isinstance(node, ast.FormattedValue)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if node.value.strip() and set(node.value.split()) <= NAMES:
                yield node.lineno
        elif isinstance(node, ast.Attribute) and node not in in_messages and ast.unparse(node).endswith("dialect.name"):
            yield node.lineno


def test_no_code_outside_the_dialects_asks_which_one_it_has():
    found = [f"{name}:{line}" for name, tree in trees_outside_dialects() for line in mentions_of_a_dialect(tree)]
    assert found == []


@pytest.mark.parametrize("code", ["d == 'tsql'", "{'hive spark': 1}[d]", "self.dialect.name in KNOWN"])
def test_such_code_would_be_found(code):
    assert list(mentions_of_a_dialect(ast.parse(code))) == [1]


def test_each_file_is_a_dialect_of_its_name():
    files = {path.stem for path in (SQL / "dialects").glob("*.py")} - {"__init__", "common"}
    assert {find_dialect(name).name for name in files} == files


def test_each_field_is_explained_and_used():
    body = ast.parse(inspect.getsource(Dialect)).body[0].body
    explained = {body[index - 1].target.id for index, node in enumerate(body) if index and isinstance(node, ast.Expr)}
    nodes = [node for _, tree in trees_outside_dialects() for node in ast.walk(tree)]
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    assert [name for name in FIELDS if name not in explained or name not in used] == []


@pytest.mark.parametrize("dialect", sorted(NAMES))
def test_each_dialect_reads_and_masks_plain_sql(dialect):
    sql = "INSERT INTO t (a) SELECT b FROM s WHERE c = 'Oslo'\n-- COMMAND ----------\n"

    result = analyze(sql, dialect).to_dict()

    assert [edge["source"].lower() for edge in result["columns"]] == ["s.c", "s.b"]
    assert mask(sql, dialect) == "INSERT INTO t (a) SELECT b FROM s WHERE c = '?'\n;"
    assert fingerprint(sql, dialect) == fingerprint(sql.replace("Oslo", "Lima"), dialect)


@pytest.mark.parametrize(
    ("name", "family"), [("MariaDB", "mysql"), ("duckdb, version=1.2", "duckdb"), ("x", "generic")]
)
def test_other_names(name, family):
    assert find_dialect(name).name == family
