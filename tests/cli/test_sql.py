import json
import subprocess
import sys

import pytest

from contrail.cli.commands.sql import describe
from contrail.sql import analyze

SCRIPT = "CREATE TABLE mart.copy AS SELECT * FROM raw.orders"


def run(*arguments, stdin=None):
    command = [sys.executable, "-m", "contrail", "sql", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("name", "text"), [("s.json", '{"raw.orders": ["id", "no"]}'), ("s.yml", "raw.orders: [id, no]")]
)
def test_prints_what_analyze_gives(tmp_path, name, text):
    (tmp_path / "load.sql").write_text(SCRIPT, encoding="utf-8-sig")
    (tmp_path / name).write_text(text)

    done = run(tmp_path / "load.sql", "--dialect", "postgres", "--schema", tmp_path / name, "--json")

    assert json.loads(done.stdout) == analyze(SCRIPT, "postgres", {"raw.orders": ["id", "no"]}).to_dict()
    assert [edge["target"] for edge in json.loads(done.stdout)["columns"]] == ["mart.copy.id", "mart.copy.no"]


def test_says_that_an_unknown_dialect_is_read_as_generic():
    done = run("-", "--dialect", "db2", stdin=SCRIPT)

    assert json.loads(done.stdout)["dialect"] == "generic"
    assert "'db2' is not known" in done.stderr


@pytest.mark.parametrize(
    ("script", "schema", "cause"),
    [
        (None, b"{}", "No such file"),
        (SCRIPT.encode("utf-16-le"), b"{}", "NUL bytes"),
        (SCRIPT.encode(), b"{", "not valid JSON"),
        (SCRIPT.encode(), b'{"raw.orders": "id"}', "list of column names"),
        (SCRIPT.encode(), b"[]", "must map each table"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, script, schema, cause):
    if script:
        (tmp_path / "load.sql").write_bytes(script)
    (tmp_path / "schema.json").write_bytes(schema)

    done = run(tmp_path / "load.sql", "--schema", tmp_path / "schema.json")

    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_the_text_for_a_terminal_escapes_control_characters():
    result = analyze('INSERT INTO t (n) SELECT count(a) FROM "\x1b[2J"; oops', "postgres").to_dict()

    assert describe(result).splitlines() == [
        "Reads:",
        r"  \x1b[2J",
        "Writes:",
        "  t",
        "Columns:",
        r"  t.n <- \x1b[2J.a (aggregation, masked)",
        "Unresolved:",
        "  line 1: the statement does not parse: it does not start as any known statement does",
    ]
