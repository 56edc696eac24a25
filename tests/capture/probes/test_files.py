import asyncio
import gzip
import os
import shutil
import socket
import tempfile
import threading
import zipfile
from pathlib import Path

import pytest

from contrail.capture.ledger import datasets, files
from tests.support.recording import record


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("id\n1\n")
    Path("old.csv").write_text("id\n0\n")
    return tmp_path


def write(path, text="x"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def test_open_pathlib_and_os_open(folder):
    with record(folder) as seen:
        with open("in.csv") as source, gzip.open("a.csv.gz", "wt") as target:
            target.write(source.read())
        Path("b.bin").write_bytes(b"123")
        os.close(os.open("c.dat", os.O_WRONLY | os.O_CREAT))
        with zipfile.ZipFile("d.zip", "w") as archive:
            archive.writestr("inner", "x")
    assert seen.flow == "in.csv > a.csv.gz b.bin c.dat d.zip"
    assert (seen.inputs["in.csv"].size, seen.outputs["b.bin"].size) == (5, 3)
    assert {name.namespace for name in seen.observation.outputs} == {"file"}


@pytest.mark.parametrize(
    "copy", [shutil.copy, shutil.copy2, shutil.copyfile, shutil.move, os.rename, os.replace, os.link]
)
def test_copies_and_moves(folder, copy):
    with record(folder) as seen:
        copy("in.csv", "out.csv")
    assert seen.flow == "in.csv > out.csv"


@pytest.mark.parametrize(
    ("path", "mode"),
    [("missing.csv", "r"), ("old.csv", "x"), ("no/such/folder.csv", "w"), (".", "r"), ("missing.csv", "r+")],
)
def test_failed_opens_leave_nothing(folder, path, mode):
    with record(folder) as seen, pytest.raises(OSError):
        open(path, mode)  # noqa: SIM115
    assert seen.flow == ">"


def test_a_file_opened_for_writing_counts_only_if_it_changes(folder):
    with record(folder) as seen, open("in.csv", "r+") as untouched, open("old.csv", "a") as appended:
        appended.write(untouched.read())
    assert seen.flow == "in.csv > old.csv"


def test_scratch_files_are_passed_through(folder):
    with record(folder) as seen:
        with tempfile.TemporaryDirectory() as scratch, tempfile.NamedTemporaryFile() as named:
            shutil.copy("in.csv", f"{scratch}/copy.csv")
            named.write(Path(scratch, "copy.csv").read_bytes())
            write("out.csv.tmp")
            os.replace("out.csv.tmp", "out.csv")
        write("gone.csv")
        os.remove("gone.csv")
    assert seen.flow == "in.csv > out.csv"


def test_a_renamed_folder_takes_its_files_along(folder):
    with record(folder) as seen:
        write("staging/a.csv")
        write("staging/deep/b.csv")
        os.rename("staging", "final")
    assert seen.flow == "> final/a.csv final/deep/b.csv"


def test_an_input_that_is_removed_after_use_stays_an_input(folder):
    with record(folder) as seen:
        Path("in.csv").read_text()
        os.remove("in.csv")
    assert seen.flow == "in.csv >"


def test_reading_back_is_no_input_but_rewriting_is(folder):
    with record(folder) as seen:
        write("new.csv")
        Path("new.csv").read_text()
        write("old.csv", Path("old.csv").read_text() + "2\n")
    assert seen.flow == "old.csv > new.csv old.csv"


def test_ten_thousand_part_files_are_one_dataset(folder):
    for day in range(1, 11):
        Path(f"ev/dt=2026-05-{day:02}").mkdir(parents=True)
    with record(folder) as seen:
        for part in range(10_000):
            Path(f"ev/dt=2026-05-{part % 10 + 1:02}/part-{part}.csv").write_text("x")
    assert seen.flow == "> ev"
    written = seen.outputs["ev"]
    assert (written.files, written.size, len(written.partitions)) == (10_000, 10_000, 10)


def test_past_its_limits_the_ledger_folds_and_then_says_so(folder, monkeypatch):
    monkeypatch.setattr(files, "MAX_SINGLE_FILES", 5)
    monkeypatch.setattr(datasets, "MAX_NODES", 8)
    with record(folder) as seen:
        for part in range(50):
            write(f"ev/part-{part}.csv")
    assert seen.flow == "> ev"
    with record(folder) as seen:
        for name in "abcdefghijkl":
            write(name)
    assert seen.observation.reasons == ["touched more than 8 files and tables"]


def test_threads_and_asyncio_count(folder):
    async def main():
        await asyncio.to_thread(write, "from_loop.csv")

    with record(folder) as seen:
        thread = threading.Thread(target=write, args=["from_thread.csv"])
        thread.start()
        thread.join()
        asyncio.run(main())
    assert seen.flow == "> from_loop.csv from_thread.csv"


@pytest.mark.parametrize(("family", "address"), [(socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, "engine.sock")])
def test_a_connection_that_no_probe_understands_is_a_gap(family, address):
    with socket.create_server(address, family=family) as server, record() as seen, socket.socket(family) as client:
        client.connect(server.getsockname())
    assert seen.observation.reasons == ["used the network through a socket"]
