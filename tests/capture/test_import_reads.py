"""What a module reads as it is imported is an input of the tasks that may use it."""

import runpy
import sys
from pathlib import Path

import pytest

from contrail.capture import probes, recorder
from contrail.capture.import_reads import ImportReads
from tests.support.recording import record

DAG_FILE = """
import logging, pathlib
import rates_helper

OUT = pathlib.Path("out")
NAME = "orders"
log = logging.getLogger()
LIMIT = len(open("query.sql").read())

def by_module(): return rates_helper.RATES
def by_number(): return [LIMIT for _ in "a"]
def by_helper(): return rates_helper.rate()
class ByMethod:
    def execute(self): return by_helper()
def enclosing(rows):
    return lambda: rows
by_closure = enclosing(rates_helper.RATES)
def unrelated(): log.info(OUT / NAME)
"""
HELPER = """
import polars
RATES = polars.read_csv("rates.csv")
def rate(): return RATES[0, 0]
"""


@pytest.mark.parametrize(
    ("task", "arguments", "flow"),
    [
        *((task, {}, "rates.csv >") for task in ("by_module", "by_number", "by_helper", "ByMethod", "by_closure")),
        ("unrelated", {"op_args": ["a", 1]}, ">"),
        ("unrelated", {"op_args": [{"loaded"}]}, "rates.csv >"),
    ],
)
def test_only_a_task_that_names_a_loaded_value_has_the_input(tmp_path, monkeypatch, task, arguments, flow):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    files = {"dag.py": DAG_FILE, "rates_helper.py": HELPER, "rates.csv": "rate\n2", "query.sql": "", "other.csv": ""}
    for name, text in files.items():
        Path(name).write_text(text)
    probes.install()
    reads = ImportReads()
    reads.listen()
    try:
        Path("other.csv").read_text()  # as Airflow reads its own files, outside any import
        dag = runpy.run_path(str(tmp_path / "dag.py"))
        reads.stop()
        with record(tmp_path) as seen:
            reads.report(recorder.current, [dag[task]], arguments)
    finally:
        reads.stop()
        sys.modules.pop("rates_helper")
    assert seen.flow == flow
