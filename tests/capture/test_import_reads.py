"""What a module reads as it is imported is an input of the tasks that may use it."""

import runpy
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from contrail.capture import probes, recorder
from contrail.capture.import_reads import UNWATCHED_IMPORT, ImportReads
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
        with record(tmp_path) as seen, recorder.paused():
            reads.report(recorder.current, [dag[task]], arguments)
    finally:
        reads.stop()
        sys.modules.pop("rates_helper")
    assert seen.flow == flow


def test_what_was_opened_during_the_import_is_still_watched_in_the_task(tmp_path):
    probes.install()
    reads = ImportReads()
    with socket.create_server(("127.0.0.1", 0)) as server:
        reads.listen()
        try:
            client = socket.create_connection(server.getsockname())
            client.sendall(b"1")
            database = sqlite3.connect(tmp_path / "shop.db")
            database.execute("CREATE TABLE orders (id)")
            database.execute("SELECT id FROM orders")
        finally:
            reads.stop()
        with client, closing(database), record(tmp_path) as seen:
            client.sendall(b"2")
            database.execute("SELECT id FROM orders")
    assert list(seen.inputs) == ["orders"]
    assert [gap.kind for gap in seen.observation.gaps] == ["connection"]


@pytest.mark.parametrize(
    ("top_level", "is_marked"),
    [
        ("import polars; ROWS = polars.read_csv('rates.csv')", True),
        ("with open('rates.csv') as file: ROWS = list(file)", True),
        ("with open('query.sql') as file: ROWS = list(file)", False),
        ("def read_orders(): pass\nROWS = [read_orders()]", False),
    ],
)
def test_an_import_that_was_not_watched_marks_the_tasks_that_use_its_data(tmp_path, monkeypatch, top_level, is_marked):
    monkeypatch.chdir(tmp_path)
    source = f"{top_level}\ndef using(): return ROWS\ndef unrelated(): pass"
    for name, text in {"dag.py": source, "rates.csv": "rate\n2", "query.sql": ""}.items():
        Path(name).write_text(text)
    tasks = runpy.run_path(str(tmp_path / "dag.py"))
    for name, expected in (("using", is_marked), ("unrelated", False)):
        with record(tmp_path) as seen:
            ImportReads().report(recorder.current, [tasks[name]], {})
        assert seen.observation.reasons == [UNWATCHED_IMPORT.reason] * expected


def test_a_gap_at_import_is_one_of_the_tasks_that_use_its_value(tmp_path):
    source = "import subprocess\nROWS = subprocess.check_output(['perl', '-e', 'print 1'])\ndef using(): return ROWS"
    (tmp_path / "dag.py").write_text(source)
    probes.install()
    reads = ImportReads()
    reads.listen()
    try:
        tasks = runpy.run_path(str(tmp_path / "dag.py"))
    finally:
        reads.stop()
    with record(tmp_path) as seen:
        reads.report(recorder.current, [tasks["using"]], {})
    assert seen.observation.reasons == ["ran perl"]
