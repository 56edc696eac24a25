"""What is added to a command that runs dbt-ol. tests/platform runs the real dbt."""

import json

import pytest

from contrail.airflow.programs import dbt
from contrail.airflow.programs.launch import Launch


@pytest.fixture
def equip(tmp_path, task):
    (tmp_path / "build.sh").write_text("#!/bin/sh\ncd project\ndbt-ol build\n")

    def equip(args, shell=False, **variables):
        arguments = {"args": args, "shell": shell, "cwd": tmp_path, "env": {"HOME": tmp_path, **variables}}
        return dbt.equip(Launch.of_popen(arguments), task)

    return equip


@pytest.mark.parametrize(
    "args",
    [
        ["dbt-ol", "run"],
        [b"/opt/dbt/bin/dbt-ol", b"run"],
        ["uv", "run", "dbt-ol", "run"],
        ["bash", "-c", "cd project && dbt deps && dbt-ol build"],
        ["bash", "-c", "./build.sh "],
        ["bash", "build.sh"],
        ["./build.sh"],
    ],
)
def test_it_gets_its_parent_and_transport(equip, task, args):
    environment = equip(args).environment
    assert json.loads(environment["OPENLINEAGE_CONTEXT"]) == {"parent": task.parent()}
    assert environment["OPENLINEAGE_PARENT_ID"] == "prod/sales.load/task-run"
    assert environment["OPENLINEAGE_ROOT_PARENT_ID"] == "prod/sales/dag-run"
    assert environment["OPENLINEAGE__TRANSPORT__LOG_FILE_PATH"] == "/inbox/1.jsonl"


@pytest.mark.parametrize("script", ["dbt run", "ls # dbt-ol run", "echo 'unfinished"])
def test_other_commands_are_left_alone(equip, script):
    assert equip(script, shell=True) is None


@pytest.mark.parametrize(
    ("script", "variables"),
    [
        ("dbt-ol run", {"OPENLINEAGE_URL": "http://marquez:5000"}),
        ("dbt-ol run", {"OPENLINEAGE__TRANSPORT__TYPE": "kafka"}),
        ("OPENLINEAGE_URL=http://marquez:5000 dbt-ol run", {}),
    ],
)
def test_the_users_transport_stays(equip, script, variables):
    launch = equip(script, shell=True, **variables)
    assert {name: value for name, value in launch.environment.items() if "URL" in name or "TRANSP" in name} == variables
    assert (launch.inbox, "OPENLINEAGE_PARENT_ID" in launch.environment) == (None, True)


def test_the_users_parent_and_names_stay(equip):
    own = {"OPENLINEAGE_PARENT_ID": "a/b/c", "OPENLINEAGE_NAMESPACE": "dbt", "OPENLINEAGE_DBT_JOB_NAME": "mine"}
    environment = equip(["dbt-ol"], **own).environment
    assert environment.items() >= own.items()
    assert "OPENLINEAGE_CONTEXT" not in environment
    assert "OPENLINEAGE_CONTEXT" not in equip("export OPENLINEAGE_PARENT_ID=a/b/c; dbt-ol run", shell=True).environment
