"""The ids and the order of tasks, and the choice of files, against what the real Airflow makes of the same folder."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from contrail.code.dags.building import Builder
from contrail.code.dags.files import find_files
from contrail.code.dags.structure import is_id
from contrail.code.project import Project

HEADER = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseOperator, TaskGroup, asset, chain, dag, task, task_group
"""
DAGS = {
    "repeats": """
        @task
        def load(table): ...

        @dag
        def repeats():
            load("a") >> load("b") >> load("c")
            load.override(task_id="load__7")("d")
            load("e")
            for table in ("x", "y"):
                load.override(task_id=f"load_{table.upper()}")(table)
            load.partial().expand(table=["p", "q"])

        repeats()

        @dag
        def never_called():
            load("a")
    """,
    "groups": """
        @task
        def step(value=None): ...

        @task_group
        def stage(value):
            step(step(value))

        with DAG("groups"):
            stage(1) >> stage(2) >> stage.override(group_id="last")(3)
            stage.override(group_id="each").expand(value=[1, 2])
            with TaskGroup("outer") as outer:
                with TaskGroup(group_id="inner"):
                    EmptyOperator(task_id="a") >> EmptyOperator(task_id="b")
                with TaskGroup("flat", prefix_group_id=False):
                    EmptyOperator(task_id="c")
            outer >> EmptyOperator(task_id="end")
            EmptyOperator(task_id="late", task_group=outer)
    """,
    "loops": """
        from dataclasses import dataclass

        @dataclass
        class Source:
            name: str
            is_active: bool = True

        SOURCES = [Source("b"), Source("a"), Source("old", is_active=False)]
        loops = DAG(dag_id="loops")
        earlier = []
        for number, name in enumerate(sorted(each.name for each in SOURCES if each.is_active), start=1):
            earlier.append(EmptyOperator(task_id=f"{number:02d}_{name}", dag=loops))
        for name, parts in {"x": 2, "y": 0}.items():
            if parts == 0:
                continue
            later = [EmptyOperator(task_id="%s_%03d" % (name, part), dag=loops) for part in range(parts)]
        chain(earlier, later)
        later[0] >> EmptyOperator(task_id="adopted")
    """,
    "factories": """
        from pathlib import Path

        import yaml
        from parts.making import Copy, make

        for file in sorted((Path(__file__).parent / "teams").glob("*.yaml")):
            settings = yaml.safe_load(file.read_text())
            globals()[file.stem] = make(f"team_{file.stem}", **settings)

        @dag(dag_id="classes")
        def with_classes(table="orders"):
            Copy(table="orders") >> Copy.partial(task_id="many").expand(table=["a", "b"])

        with_classes()

        @asset(schedule=None, uri="s3://lake/report")
        def report(): ...
    """,
}
OTHER_FILES = {
    "parts/making.py": """
        from airflow.providers.standard.operators.empty import EmptyOperator
        from airflow.sdk import DAG, BaseOperator

        class Copy(BaseOperator):
            def __init__(self, table, **kwargs):
                kwargs.setdefault("task_id", f"copy_{table}")
                super().__init__(**kwargs)

            def execute(self, context): ...

        def make(dag_id, tables, prefix="load"):
            with DAG(dag_id) as made:
                for table in tables:
                    EmptyOperator(task_id="{}_{}".format(prefix, table.replace(".", "_")))
            return made
    """,
    "teams/sales.yaml": "tables: [shop.orders, shop.refunds]",
    "teams/people.yaml": "{tables: [staff], prefix: sync}",
}
IGNORED = {
    ".airflowignore": "# old\r\n*_old.py # why\r\n/top.py\r\nscratch/\r\n!keep_old.py\r\nteam/**/draft*\r\n[\r\n",
    "team/.airflowignore": "local.py\n",
}
CANDIDATES = """top.py team/top.py a_old.py keep_old.py team/b_old.py scratch/a.py team/scratch/a.py scratch.py local.py
    team/local.py team/x/local.py team/x/draft1.py draft1.py .hidden/a.py"""
ASK_AIRFLOW = """
import json, sys
from airflow._shared.module_loading.file_discovery import find_path_from_directory
from airflow.dag_processing.dagbag import DagBag
bag = DagBag(sys.argv[1])
dags = {dag.dag_id: {task.task_id: sorted(task.downstream_task_ids) for task in dag.tasks} for dag in bag.dags.values()}
files = {syntax: list(find_path_from_directory(sys.argv[2], ".airflowignore", syntax)) for syntax in ("glob", "regexp")}
print(json.dumps({"dags": dags, "errors": bag.import_errors, "files": files}))
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return folder


def built(path):
    project = Project()
    builder = Builder(project.module(path), project, path.parent)
    builder.build()
    return builder


@pytest.fixture(scope="module")
def airflows(tmp_path_factory):
    top = tmp_path_factory.mktemp("names")
    files = {f"{name}.py": HEADER + textwrap.dedent(text) for name, text in DAGS.items()}
    dags = write(top / "dags", files | OTHER_FILES)
    ignoring = write(top / "ignoring", IGNORED | dict.fromkeys(CANDIDATES.split(), ""))
    settings = {"AIRFLOW_HOME": str(top), "AIRFLOW__CORE__LOAD_EXAMPLES": "false", "PYTHONPATH": str(dags)}
    command = [sys.executable, "-c", ASK_AIRFLOW, dags, ignoring]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return top, json.loads(done.stdout.splitlines()[-1])


def test_ids_and_order_are_airflows(airflows):
    top, real = airflows
    assert real["errors"] == {}
    builders = [built(top / "dags" / f"{name}.py") for name in DAGS]
    dags = [dag for builder in builders for dag in builder.dags]
    found = {
        dag.dag_id: {task.task_id: sorted(each.task_id for each in task.downstream) for task in dag.tasks}
        for dag in dags
    }
    assert found == real["dags"]
    assert sum(map(len, found.values())) == 32
    assert [each for each in (*builders, *dags) if each.gaps] == []


@pytest.mark.parametrize("syntax", ["glob", "regexp"])
def test_the_files_are_those_that_airflow_does_not_ignore(airflows, syntax):
    top, real = airflows
    found = sorted(map(str, find_files(top / "ignoring", top / "ignoring", syntax)))
    assert found == sorted(real["files"][syntax])
    assert 3 < len(found) < len(CANDIDATES.split())


def test_a_folder_that_links_to_itself_is_read_once(tmp_path):
    write(tmp_path, {"a.py": ""})
    (tmp_path / "again").symlink_to(tmp_path)
    assert list(find_files(tmp_path, tmp_path, "glob")) == [tmp_path / "a.py"]


@pytest.mark.parametrize(
    ("code", "ids"),
    [
        ("if os.getenv('A'):\n        load()\n    else:\n        load()", ["load", "load"]),
        ("for name in os.environ['A'].split():\n        load()", ["load", None]),
        ("load.override(task_id=os.environ['A'])()", [None]),
        ("with TaskGroup(os.getenv('A', 'dev')):\n        load()", [None]),
    ],
)
def test_an_id_that_rests_on_a_setting_is_not_guessed(tmp_path, code, ids):
    write(tmp_path, {"a.py": f"{HEADER}import os\n@task\ndef load(): ...\nwith DAG('a'):\n    {code}"})
    (dag,) = built(tmp_path / "a.py").dags
    assert [task.task_id if is_id(task.task_id) else None for task in dag.tasks] == ids
