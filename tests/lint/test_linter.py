import importlib.util
import re
from pathlib import Path

import pytest

from contrail.lint.linter import lint
from contrail.lint.rules import RULES
from contrail.lint.settings import Settings, read_settings
from contrail.support.errors import ContrailError

DOCS = (Path(__file__).parents[2] / "docs" / "lint.md").read_text()
POD = "KubernetesPodOperator(task_id='t')"
JOIN = "SELECT * FROM a JOIN b USING (id)"


def places(found):
    return [(each.file, each.line, each.rule) for each in found]


@pytest.mark.parametrize("rule", RULES)
def test_the_docs_show_a_before_that_fires_and_an_after_that_is_clean(findings, rule):
    section = DOCS.partition(f"### {rule}\n\n")[2].partition("\n### ")[0]
    (language, before), (_, after) = re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL)
    name = "example.py" if language == "python" else "example.sql"
    assert section.lower().startswith(RULES[rule].severity)
    assert {each.rule for each in findings({name: before})} == {rule}
    assert findings({name: after}) == []


def test_the_docs_show_every_setting(tmp_path):
    table = DOCS.partition("```toml\n")[2].partition("```")[0]
    (tmp_path / "pyproject.toml").write_text(table)
    assert read_settings(tmp_path / "pyproject.toml").fail_on == "warning"
    assert set(re.findall(r"^([\w-]+) =", table, re.MULTILINE)) == set(Settings.__struct_encode_fields__)


@pytest.mark.parametrize(
    ("name", "content", "line", "says"),
    [
        ("bad.py", b"x = 1\ndef f(:\n", 2, "not valid Python"),
        ("bad.py", b"x = '\xe9'\n", 1, "utf-8"),
        ("bad.py", "x = 1".encode("utf-16"), 1, "not"),
        ("bad.py", b"x = " + b"(" * 5000, 1, "nested"),
        ("bad.py", b"x = " + b"-" * 100_000 + b"1", 1, "nested"),
        ("bad.sql", "SELECT 1".encode("utf-16-le"), 1, "UTF-16"),
        ("bad.sql", b" " * 20_000_001, 1, "larger than 20 MB"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_is_a_finding_and_the_rest_are_read(findings, name, content, line, says):
    found = findings({name: content, "dag.py": POD})
    assert places(found) == [(name, line, "parse-error"), ("dag.py", 2, "opaque-task")]
    assert says in found[0].loss


@pytest.mark.parametrize("save", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_lines_point_into_strings_and_files(findings, save):
    code = f'Op = 1\nSQLOperator(task_id="t", sql="""\n  SELECT 1;\n  {JOIN}\n""")\nSQLOperator(sql="q.SQL")\n'
    files = {"a.py": save(code).encode(), "q.SQL": save(f"-- é\n\n{JOIN}\n").encode()}
    assert places(findings(files)) == [("a.py", 4, "star-join"), ("q.SQL", 3, "star-join")]


@pytest.mark.parametrize("path", [".", "dags/dag.py", "dags/sql/q.sql"])
def test_a_template_gets_its_dags_parameters_however_it_is_named(findings, path):
    files = {
        "dags/dag.py": "Sql(task_id='t', sql='sql/q.sql', params={'t': 'a'})",
        "dags/sql/q.sql": "TRUNCATE {{ params.t }};\nTRUNCATE {{ params.other }};",
    }
    assert places(findings(files, path=path)) == [("dags/sql/q.sql", 2, "dynamic-sql")]


@pytest.mark.parametrize(
    ("files", "left"),
    [
        (f"{POD}  # contrail: ignore[opaque-task]\n{POD}", [3]),
        (f"# contrail: ignore[star-join, opaque-task] moves nothing\n{POD}\n{POD}", [4]),
        ("KubernetesPodOperator(\n    task_id='t',  # contrail: ignore\n)", []),
        (f"{POD}  # contrail: ignore[star-join]", [2]),
        (f"{POD}\n# contrail: ignore-file[opaque-task]", []),
        ("@task.docker  # contrail: ignore\ndef a(): ...\n@task.docker\ndef b():\n    pass  # contrail: ignore", [5]),
        ({"q.sql": f"-- contrail: ignore[star-join]\n{JOIN};\n{JOIN};\n{JOIN}; -- contrail: ignore\n{JOIN}"}, [3, 5]),
        ({"q.sql": f"/* contrail: ignore-file */\n{JOIN};\n{JOIN};"}, []),
        ({"dag.py": "Sql(task_id='t', sql='q.sql')  # contrail: ignore[star-join]", "q.sql": JOIN}, []),
    ],
)
def test_comments_silence_only_what_they_stand_by(findings, files, left):
    assert [each.line for each in findings(files)] == left


def test_settings_choose_rules_files_and_severities(findings):
    files = {"dag.py": POD, "old/dag.py": POD, "ops/dag.py": POD, "ops/q.sql": JOIN, "call.sql": "CALL x()"}
    settings = {"exclude": ["old/"], "ignore": ["stored-procedure"], "per_file_ignores": {"ops/*": ["opaque-task"]}}
    found = findings(files, severity={"star-join": "error"}, **settings)
    assert [(each.file, each.severity) for each in found] == [("dag.py", "warning"), ("ops/q.sql", "error")]


def test_a_rule_that_does_not_exist_is_refused(findings):
    with pytest.raises(ContrailError, match="no rule 'opaque'"):
        findings(POD, ignore=["opaque"])


def test_environments_and_hidden_folders_are_skipped_and_links_are_followed_once(findings, tmp_path, write):
    write({".git-sync/dag.py": POD, ".hidden/dag.py": POD, "env/pyvenv.cfg": "", "env/lib/dag.py": POD})
    (tmp_path / "current").symlink_to(".git-sync")
    (tmp_path / ".git-sync" / "again").symlink_to(".")
    (tmp_path / "gone.py").symlink_to("nowhere")
    assert places(findings({})) == [("current/dag.py", 2, "opaque-task"), ("gone.py", 1, "parse-error")]


def test_airflows_own_examples_are_clean():
    airflow = Path(importlib.util.find_spec("airflow").submodule_search_locations[0])
    report = lint([airflow / "example_dags", *airflow.glob("providers/**/example_dags")], Settings(), airflow)
    assert report.files > 50
    assert [each for each in report.findings if each.severity != "advice"] == []
