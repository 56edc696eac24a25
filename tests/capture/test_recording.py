"""A recording owns its state, and its reports mean the same from any process."""

import sqlite3
import subprocess
import sys
import zlib
from pathlib import Path
from typing import get_args

import polars as pl
import pytest

from contrail import Table
from contrail.capture import journal, recorder, reports, wire
from contrail.capture.databases.effects import Effect
from contrail.capture.databases.transaction import Transaction
from contrail.capture.frames.results import Result
from contrail.capture.frames.traces import NOTHING
from contrail.capture.ledger.ledger import Ledger
from contrail.capture.recording import Recording
from contrail.capture.reports import Heading
from contrail.model.flow import Derivation
from contrail.model.lineage import Column, ColumnEdge, DatasetId, FileId, Step
from tests.support.recording import record

TABLE, FILE = DatasetId("postgres://db:5432", "shop.raw.orders"), FileId("file", "/data/\udcff\n.csv")


def test_two_recordings_that_are_open_at_once_share_nothing(tmp_path, monkeypatch):
    with record():  # attaches the probes
        first, second = (Recording(Ledger(0, None)) for _ in range(2))
    first.ignore(str(tmp_path / "ignored.csv"))
    with first.budget.spending():
        first.budget._spent = 1e9

    for recording in (first, second):
        monkeypatch.setattr(recorder, "current", recording)
        (tmp_path / "ignored.csv").write_text("")
        sqlite3.connect(tmp_path / "a.db").execute(f"CREATE TABLE t{int(recording is second)} (a)")
        if recording is first:
            (tmp_path / "first.csv").write_text("")
            pl.col("a").name.map(str.lower)
    monkeypatch.setattr(recorder, "current", None)

    seen = [recording.destination.finish() for recording in (first, second)]
    assert [sorted(Path(output.name).name for output in each.outputs) for each in seen] == [
        ["first.csv"],
        ["ignored.csv", "t1"],
    ]
    assert [len(each.gaps) for each in seen] == [1, 0]
    assert (first.lazy_schemas_call_back, second.lazy_schemas_call_back) == (True, False)
    shared = [
        name for name, value in vars(first).items() if value is vars(second)[name] and value not in (None, (), False)
    ]
    assert shared == []


@pytest.mark.parametrize(
    "report",
    [
        reports.Work(
            Step({FILE}, {TABLE}, {ColumnEdge(FILE, "a", TABLE, None, "INDIRECT", "FILTER")}, {TABLE: "DROP"})
        ),
        reports.Wrote(FILE, None, (10**18, 0)),
        reports.FrameRead(FILE, (Column("é", "int"),), 3, True, Heading(("é",), frozenset("é"))),
        reports.Escaped(frozenset({(TABLE, "b", Derivation("AGGREGATION", True))})),
        reports.Steered(),
        reports.Described(TABLE, (), {"facet": {"list": ["list", 1.5]}}),
        reports.Stated("inputs", Table(name="orders", conn_id="warehouse")),
        reports.PythonJoined(),
    ],
    ids=lambda report: type(report).__name__,
)
def test_a_report_arrives_as_it_was_sent(report):
    line = wire.line_of(7, wire.text_of(report))
    assert line.count(b"\n") == 1
    assert repr(wire.read_line(line)) == repr((7, report))


def test_a_change_of_the_reports_takes_a_new_version():
    fields = " ".join(f"{kind.__name__}({','.join(kind._fields)})" for kind in get_args(reports.Report))
    assert (reports.VERSION, zlib.crc32(fields.encode())) == (2, 1923707698)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('[3,0,["Future"]]', "a child process has another version of Contrail"),
        ('[2,0,["Popen","ls"]]', "a child process wrote a report that could not be read"),
        ("not JSON", "a child process wrote a report that could not be read"),
        ('[2,0,["list"]]', "a child process wrote something that is no report"),
    ],
)
def test_a_report_that_cannot_be_read_is_a_gap_and_costs_no_other(line, reason):
    with record() as seen, recorder.paused():
        good = wire.line_of(1, wire.text_of(reports.Work(Step(writes={TABLE}))))
        Path(recorder.current.folder, "1-1").write_bytes(f"{line}\n".encode() + good)
    assert (list(seen.observation.outputs), seen.observation.reasons) == ([TABLE], [reason])


def test_what_a_child_states_is_named_from_its_own_folder(tmp_path):
    program = """
import pathlib, types, contrail
from openlineage.client.event_v2 import Dataset
asset, signal = (types.SimpleNamespace(uri=uri) for uri in ("s3://lake/orders", "only_a_name"))
contrail.track(inputs=[pathlib.Path("in.csv"), asset, signal, Dataset("kafka://k:9092", "topic")])
"""
    with record() as seen:
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    stated = [item for _, item in seen.observation.declared]
    assert stated[:2] == [f"{tmp_path}/in.csv", "s3://lake/orders"]
    assert [(item["namespace"], item["name"]) for item in stated[2:]] == [("kafka://k:9092", "topic")]


def test_queries_that_differ_only_in_their_names_are_one_entry_of_a_transaction():
    transaction = Transaction()
    entries = [transaction.add(Effect("data", result=Result((name,), (NOTHING,), NOTHING))) for name in ("a", "b")]
    assert entries[0] is entries[1]


def test_a_childs_journal_is_bounded_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "MAX_JOURNAL_BYTES", 1_000)
    reader, writer = journal.JournalReader(str(tmp_path)), journal.JournalWriter(str(tmp_path))
    for number in range(100):
        writer.add(reports.Wrote(FileId("file", f"/data/{number}.csv")))
    *written, last = reader.new_reports()
    assert 5 < len(written) < 20 and last == journal.FULL_JOURNAL


def test_only_journals_with_news_are_looked_at_before_the_end(tmp_path):
    reader = journal.JournalReader(str(tmp_path))
    first, second = (reports.Wrote(FileId("file", f"/data/{name}.csv")) for name in "ab")
    journal.JournalWriter(str(tmp_path)).add(first)
    assert (list(reader.announced_reports()), list(reader.announced_reports())) == ([first], [])
    news = (tmp_path / "news").read_bytes()
    journal.JournalWriter(str(tmp_path)).add(second)
    (tmp_path / "news").write_bytes(news)  # as a full disk would leave it
    assert (list(reader.announced_reports()), list(reader.new_reports())) == ([], [second])


def test_a_child_loads_neither_the_watchers_of_sql_nor_the_reader_of_commands():
    with record():
        loaded = subprocess.check_output([sys.executable, "-c", "import sys; print(*sys.modules)"], text=True).split()
    assert "contrail.capture.joining" in loaded
    assert not [name for name in loaded if name.startswith(("contrail.sql", "contrail.shell", "sqlglot"))]
