from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import polars as pl
import pytest

from contrail.privacy import decisions
from contrail.privacy.decisions import Decisions
from tests.privacy.test_paths import CODE, TABLE, Y, other_table, places, read_by_listing
from tests.support.recording import record
from tests.support.unspelled import leaked, name, value

A, X = value(0), name(1)


class Shared:
    def __init__(self):
        self.text, self.requests, self.is_down = "", [], False

    def read(self):
        return self._request("read")

    def add(self, text):
        self.text = decisions.merged(self._request("add"), text)

    def _request(self, kind):
        self.requests.append(kind)
        if self.is_down:
            raise ConnectionError
        return self.text


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "one"))
    return lambda home: monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / home))


@pytest.fixture
def shared(machine, monkeypatch):
    monkeypatch.setattr(decisions, "shared", Shared())
    return decisions.shared


def test_a_reader_on_another_machine_withholds_what_the_writer_did(machine, shared):
    places(CODE, [TABLE], [f"s3://lake report_{A}.csv"])
    machine("two")
    assert read_by_listing(f"report_{A}.csv", f"{X}.csv") == ["report_{value}.csv", f"{X}.csv"]
    assert not leaked(shared.text)


def test_a_task_asks_once_and_writes_only_what_is_new(shared):
    with record():
        pass
    assert shared.requests == []
    for expected in (["read", "add"], ["read"]):
        shared.requests.clear()
        with record():
            pd.DataFrame({"id": [1], A: [2]}).to_csv("wide.csv")
        assert shared.requests == expected


def test_a_task_that_withholds_nothing_shares_nothing(tmp_path, shared):
    (tmp_path / "in.csv").write_text(f"id,{X}\n1,2\n")
    with record():
        pd.read_csv("in.csv").to_csv("out.csv")
    places(CODE, [], [f"s3://lake report_{X}.csv"])
    assert "add" not in shared.requests


def test_what_is_shared_is_the_same_whatever_was_withheld(machine, shared):
    texts = set()
    for who in map(value, range(2)):
        machine(who)
        shared.text = ""
        with record():
            pd.DataFrame({"id": [1], who: [2]}).to_csv("wide.csv")
        texts.add(shared.text)
    assert len(texts) == 1


def test_a_name_that_fits_a_withheld_one_is_kept_on_another_machine_if_its_writer_sent_it(machine, shared):
    places(CODE, [other_table()], [f"s3://lake report_{Y}.csv", f"s3://lake report_{A}.csv"])
    machine("two")
    assert read_by_listing(f"report_{Y}.csv", f"report_{A}.csv") == [f"report_{Y}.csv", "report_{value}.csv"]


@pytest.mark.parametrize(
    ("read", "is_withheld"),
    [
        ("lake/wide/*.parquet", True),
        ("lake/**/*.parquet", True),
        ("lake/wide", True),
        ("lake/*.parquet", False),
        ("lake/wide/b.parquet", False),
    ],
)
def test_a_glob_or_a_folder_is_withheld_as_the_files_in_it_are(tmp_path, machine, shared, read, is_withheld):
    (tmp_path / "lake" / "wide").mkdir(parents=True)
    for other in ("lake/b.parquet", "lake/wide/b.parquet"):
        pl.DataFrame({"id": [1], X: [2]}).write_parquet(other)
    with record():
        pl.DataFrame({"id": [1], X: [2]}).write_parquet("lake/wide/a.parquet")
    machine("two")
    with record(tmp_path) as seen:
        pl.read_parquet(read).write_csv("out.csv")
    assert [column.name for column in seen.outputs["out.csv"].columns] == ["id", "***" if is_withheld else X]


def test_without_word_a_reader_sends_only_what_its_code_or_common_words_give(tmp_path, shared):
    (tmp_path / "in.csv").write_text(f"id,{X}\n1,2\n")
    shared.is_down = True
    with record(tmp_path) as seen:
        pd.read_csv("in.csv")
    assert [column.name for column in seen.inputs["in.csv"].columns] == ["id", "***"]
    assert read_by_listing(f"report_{X}.csv") == ["report_{value}.csv"]
    assert "add" not in shared.requests


def test_what_could_not_be_shared_is_shared_by_the_next_task(machine, shared):
    shared.is_down = True
    places(CODE, [TABLE], [f"s3://lake report_{A}.csv"])
    shared.is_down = False
    read_by_listing(f"{X}.csv")
    machine("two")
    assert read_by_listing(f"report_{A}.csv") == ["report_{value}.csv"]


def test_writers_at_the_same_time_lose_nothing(machine):
    def write(number):
        own = Decisions()
        own.note_cells(str(number))
        own.save()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(40)))
    assert all(map(Decisions().may_hold_cells, map(str, range(40))))


def test_names_that_were_sent_never_push_out_what_was_withheld(shared, monkeypatch):
    monkeypatch.setattr(decisions, "MAX_BYTES", {"-": 500, "+": 500, "=": 500})
    writer = Decisions()
    writer.note_cells("wide")
    writer.share("sent label", map(str, range(200)))
    writer.save()
    reader = Decisions()
    assert len(shared.text) < 1_000 and reader.may_hold_cells("wide")
    assert (reader.knows("sent label", "0"), reader.knows("sent label", "199")) == (False, True)
