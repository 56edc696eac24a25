"""What changes the hash of a task's code, and what does not."""

import importlib.util
import itertools
import linecache
import subprocess
import sys
import textwrap

import pytest

from contrail.airflow.task import code
from contrail.capture import process
from contrail.capture.source import Fingerprint

DAG = '''
import functools, os, random, subprocess, tempfile, uuid
from datetime import datetime
from airflow.sdk import DAG, Asset, BaseOperator, task
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator
import steps
from package.starred import *

HERE = os.path.dirname(__file__)
STARTED = datetime.now()
FOLDER = "lake"
SOURCE = f"{FOLDER}/orders.csv"
TABLES = {"first": "a"}
TABLES["second"] = "b"
DB_PASSWORD = "hunter2"
URL = "postgres://me:swordfish@db/shop"
data = "unrelated"

class Base:
    limit = 10
class Loader(Base):
    def __call__(self):
        return self.limit
class Copy(BaseOperator):
    def __init__(self, origin, **options):
        super().__init__(**options)
        self.origin = origin
    def execute(self, context):
        return "copied"

def helper():
    """Old words."""
    return SOURCE  # a remark

def make(table):
    return lambda: print(table)

with DAG("d") as dag:
    @task(retries=1)
    def constants():
        data = helper()
        return data, TABLES, STARTED, DB_PASSWORD, URL, dag
    @task
    def modules():
        from package import lazy
        return steps.run(), lazy.run(), starred_name
    @task
    def neighbour():
        return "next door"
    constants(), modules(), neighbour()
    for name in ["north"]:
        PythonOperator(task_id=name, python_callable=lambda name=name: name)
    PythonOperator(task_id="instance", python_callable=Loader())
    PythonOperator(task_id="closure", python_callable=make("invoices"))
    PythonOperator(task_id="partial", python_callable=functools.partial(print, "refunds"))
    Copy(task_id="custom", origin="ledger")
    noise = f"{datetime.now()} {datetime.now():%Y%m%d} {object()} {uuid.uuid4()} {random.random()} {tempfile.mktemp()}"
    BashOperator(
        task_id="shell",
        bash_command=f"{HERE}/load.sh {FOLDER} -p{DB_PASSWORD} {os.environ['GIVEN']} {noise} # why",
        env={**os.environ, "AT": str(STARTED), "DAY": STARTED.day},
        inlets=[Asset("s3://bucket/wrong")],
    )
'''
FILES = {
    "dag.py": DAG,
    "steps.py": "PART = 'one'\ndef run(): return PART\ndef other(): return 'for another task'",
    "package/__init__.py": "",
    "package/lazy.py": "from .deep import DEPTH\ndef run(): return DEPTH",
    "package/deep.py": "DEPTH = 'shallow'",
    "package/starred.py": "starred_name = 'star'",
}
_copies = itertools.count()


@pytest.fixture
def facets(tmp_path, monkeypatch):
    """Each call reads the project from a new folder, at a later time and with another environment."""

    def of_project(old="", new=""):
        folder = tmp_path / f"copy{next(_copies)}"
        for name, text in FILES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text.replace(old, new))
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("GIVEN", f"zq{folder.name}")
        spec = importlib.util.spec_from_file_location("hashed_dag", folder / "dag.py")
        module = sys.modules["hashed_dag"] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
            return {each.task_id: code.describe(each).facet() for each in module.dag.tasks}
        finally:
            for name in ("hashed_dag", "steps", "package", "package.starred"):
                sys.modules.pop(name, None)
            linecache.clearcache()

    return of_project


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("orders.csv", "sales.csv", {"constants"}),
        ('"lake"', '"pond"', {"constants", "shell"}),
        ('= "b"', '= "c"', {"constants"}),
        ("'one'", "'two'", {"modules"}),
        ("shallow", "deeper", {"modules"}),
        ("'star'", "'moon'", {"modules"}),
        ("limit = 10", "limit = 11", {"instance"}),
        ("invoices", "receipts", {"closure"}),
        ("refunds", "returns", {"partial"}),
        ("ledger", "journal", {"custom"}),
        ("copied", "moved", {"custom"}),
        ("load.sh", "fill.sh", {"shell"}),
        ("next door", "far away", {"neighbour"}),
        ("for another task", "for a third", set()),
        ('["north"]', '["south", "north"]', set()),
        ("unrelated", "still so", set()),
        ("retries=1", "retries=2", set()),
        ("Old words", "New words", set()),
        ("# a remark", "\n\n# another", set()),
        ("# why", "# because", set()),
        ("hunter2", "letmein", set()),
        ("swordfish", "marlin", set()),
    ],
)
def test_an_edit_changes_the_hash_of_just_the_tasks_that_rest_on_it(facets, old, new, changed):
    before, after = facets(), facets(old, new)
    assert {name for name in before if before[name]["hash"] != after[name]["hash"]} == changed
    assert {name for name in before if before[name]["parts"] != after[name]["parts"]} == changed


def test_a_temporary_name_is_no_code_even_where_its_pieces_are_words(facets):
    before = facets("{tempfile.mktemp()}", "{tempfile.gettempdir()}/{'tmp' + 'qz' * 4}")
    after = facets("{tempfile.mktemp()}", "{tempfile.gettempdir()}/{'tmp' + '_4' * 4}")
    assert before["shell"]["hash"] == after["shell"]["hash"]


def test_inlets_are_a_part_of_their_own(facets):
    before, after = facets()["shell"], facets("wrong", "right")["shell"]
    assert before["hash"] == after["hash"]
    assert before["parts"]["declared"] != after["parts"]["declared"]


SCRIPTS = {
    "load.sh": "# a remark\nTOKEN=abc\ntrue old_shell -f query.sql\n$PYTHON child.py\necho $$ > made.sh; sh -n made.sh",
    "query.sql": "SELECT * FROM old_table WHERE day = '2026-05-11' -- a remark",
    "child.py": "import importlib; importlib.import_module('plug' + 'in')",
    "plugin.py": "SOURCE = 'old_module'  # a remark",
}


@pytest.mark.parametrize(
    ("old", "changes"), [("old_shell", 1), ("old_table", 1), ("old_module", 1), ("remark", 0), ("abc", 0), ("05-11", 0)]
)
def test_the_scripts_and_modules_that_a_run_used_are_its_parts(tmp_path, old, changes):
    def parts(folder, new):
        folder.mkdir()
        for name, text in SCRIPTS.items():
            (folder / name).write_text(textwrap.dedent(text).replace(old, new).replace("$PYTHON", sys.executable))
        fingerprint = Fingerprint(str(folder / "dag.py"))
        process.start([])
        try:
            subprocess.run(["bash", "-c", f"cd {folder} && bash load.sh"], check=True)
        finally:
            seen = process.stop(30)
        return fingerprint.facet(seen)["parts"]

    before, after = parts(tmp_path / "first", old), parts(tmp_path / "second", "other")
    assert before.keys() == after.keys()
    assert len(before) == len(SCRIPTS)
    assert sum(before[key] != after[key] for key in before) == changes
