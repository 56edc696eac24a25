import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from contrail.cli import build_app
from contrail.support.errors import ContrailError

POD = "KubernetesPodOperator(task_id='t')"


def run(*arguments):
    return CliRunner().invoke(build_app("lint"), ["lint", *arguments], catch_exceptions=False)


def test_every_severity_is_printed_and_only_errors_fail(write):
    write({"dag.py": POD, "q.sql": "CALL x()", "old.py": "import openlineage.airflow"})
    result = run("dag.py", "q.sql")
    assert result.exit_code == 0
    assert "dag.py:2: warning opaque-task" in result.stdout and "q.sql:1: advice stored-procedure" in result.stdout
    assert result.stdout.endswith("0 errors, 1 warning and 1 advice in 2 files.\n")
    assert run(".").exit_code == run("dag.py", "--fail-on", "warning").exit_code == 1
    assert run(".", "--fail-on", "never").exit_code == run(".", "--ignore", "obsolete-api").exit_code == 0


def test_json(write):
    write({"dag.py": POD})
    (finding,) = json.loads(run(".", "--json").stdout)["findings"]
    assert finding.pop("message").startswith("Task 't' runs in a pod")
    assert finding == {"rule": "opaque-task", "severity": "warning", "file": "dag.py", "line": 2}


def test_sarif(write):
    write({"my sql/q.sql": "-- nightly\nCALL x()"})
    report = json.loads(run(".", "--format", "sarif").stdout)
    (result,) = report["runs"][0]["results"]
    assert (report["version"], result["level"]) == ("2.1.0", "note")
    assert report["runs"][0]["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
    place = {"artifactLocation": {"uri": "my%20sql/q.sql"}, "region": {"startLine": 2}}
    assert result["locations"] == [{"physicalLocation": place}]


def test_a_sarif_message_holds_no_placeholder_and_no_link(write):
    write({"dag.py": "KubernetesPodOperator(task_id='{0} [here](1)')"})
    (result,) = json.loads(run(".", "--format", "sarif").stdout)["runs"][0]["results"]
    assert result["message"]["text"].startswith("Task '{{0}} [here] (1)' runs")
    assert "inlets=[...]" in result["message"]["text"]


def test_names_are_printed_as_text(write):
    write({"[red]\x1b[2J_dag.py": "KubernetesPodOperator(task_id='[bold]x')"})
    output = run(".").stdout
    assert "\x1b" not in output and "[red]\\x1b[2J_dag.py" in output and "[bold]x" in output


def test_the_nearest_settings_hold(write):
    table = b'\xef\xbb\xbf[tool.contrail.lint]\r\nfail-on = "warning"\r\n'
    write({"pyproject.toml": table, "a/pyproject.toml": "[project]", "a/dag.py": POD, "other.toml": ""})
    assert run("a/dag.py").exit_code == 1
    assert run("a/dag.py", "--config", "other.toml").exit_code == 0


@pytest.mark.parametrize(
    ("table", "path", "says"),
    [
        ("ignores = []", ".", "unknown field `ignores`"),
        ("ignore = 'star-join'", ".", "Expected `array`"),
        ("dialect = 'postgress'", ".", "'postgress' is not a SQL dialect"),
        ("ignore = [", ".", "not valid TOML"),
        ("", "missing", "missing does not exist"),
        ("", "pyproject.toml", "neither a folder nor"),
    ],
)
def test_bad_input_is_named(write, table, path, says):
    write({"pyproject.toml": f"[tool.contrail.lint]\n{table}"})
    with pytest.raises(ContrailError, match=says):
        run(path)


def test_the_hook_runs_no_dag_and_imports_no_airflow(write, tmp_path):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    write({"dag.py": f"open('ran', 'w')\n{POD}", "Q.SQL": "SELECT 1", "notes.md": ""})
    chosen = sorted(path.name for path in tmp_path.iterdir() if re.search(hook["files"], path.name))
    command = [sys.executable, "-X", "importtime", "-m", *hook["entry"].split(), *chosen]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "1 warning and 0 advice in 2 files" in result.stdout
    assert not re.search(r"\| +airflow", result.stderr) and not (tmp_path / "ran").exists()
