"""Files that are reached through a descriptor or a link, and not by their own path."""

import logging
import mmap
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from contrail.capture.probes.storage import descriptors
from tests.support.recording import record


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("sub")
    for path in ("in.csv", "sub/in.csv"):
        Path(path).write_text("id\n1\n")
        os.utime(path, (0, 0))
    return tmp_path


@pytest.fixture
def sub():
    descriptor = os.open("sub", os.O_RDONLY)
    yield descriptor
    os.close(descriptor)


@pytest.mark.parametrize(
    ("work", "flow"),
    [
        (lambda sub: os.close(os.open("in.csv", os.O_RDONLY, dir_fd=sub)), "sub/in.csv >"),
        (lambda sub: os.close(os.open("new.csv", os.O_CREAT | os.O_WRONLY, dir_fd=sub)), "> sub/new.csv"),
        (lambda sub: os.rename("in.csv", "b.csv", src_dir_fd=sub), "sub/in.csv > b.csv"),
        (lambda sub: os.replace("in.csv", "b.csv", dst_dir_fd=sub), "in.csv > sub/b.csv"),
        (lambda sub: os.link("in.csv", "b.csv", src_dir_fd=sub, dst_dir_fd=sub), "sub/in.csv > sub/b.csv"),
        (lambda sub: os.symlink("in.csv", "b.csv", dir_fd=sub), "sub/in.csv > sub/b.csv"),
        (lambda sub: os.truncate("in.csv", 0), "> in.csv"),
    ],
)
def test_os_calls_name_the_right_file(folder, sub, work, flow):
    with record(folder) as seen:
        work(sub)
    assert seen.flow == flow


def test_os_open_behaves_as_the_built_in():
    with record():
        holder = type("Holder", (), {"open": os.open})()
        os.close(holder.open("in.csv", os.O_RDONLY))
        assert os.open in os.supports_dir_fd
        assert pickle.loads(pickle.dumps(os.open)) is os.open


def test_a_file_behind_a_link_is_listed_under_both_names(folder):
    os.symlink("in.csv", "latest.csv")
    os.symlink("sub", "current")
    with record(folder) as seen:
        pd.read_csv("latest.csv").to_csv("current/out.csv", index=False)
    assert seen.flow == "in.csv latest.csv > current/out.csv sub/out.csv"
    assert "in.csv.id > sub/out.csv.id" in seen.columns


def test_a_link_that_is_gone_again_stands_for_its_target(folder):
    with record(folder) as seen:
        with tempfile.TemporaryDirectory() as scratch:
            os.symlink(folder / "sub", f"{scratch}/used")
            os.symlink(folder / "in.csv", f"{scratch}/unused.csv")
            shutil.copy(f"{scratch}/used/in.csv", f"{scratch}/used/out.csv")
        os.symlink("in.csv", "again.csv")
        os.remove("again.csv")
        Path("again.csv").write_text("")
    assert seen.flow == "sub/in.csv > again.csv sub/out.csv"


def test_a_link_that_is_swapped_in_is_made_from_its_new_target(folder):
    os.symlink("in.csv", "latest.csv")
    with record(folder) as seen:
        os.symlink("sub/in.csv", "next")
        os.replace("next", "latest.csv")
    assert seen.flow == "sub/in.csv > latest.csv"


def test_a_write_through_a_memory_map_counts(folder):
    with record(folder) as seen, open("in.csv", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:2] = b"no"
    assert seen.flow == "in.csv > in.csv"


def test_files_that_were_open_before_count_by_their_use(folder):
    handler = logging.FileHandler("messages.txt")
    with (
        open("in.csv") as read,
        open("sub/in.csv") as perhaps_read,
        open("out.csv", "w") as written,
        open("idle.csv", "a"),
        closing(handler),
        closing(sqlite3.connect("a.db")) as database,
    ):
        database.execute("CREATE TABLE t (n)")
        with record(folder) as seen:
            written.write(read.read())
            written.close()
            os.pread(perhaps_read.fileno(), 1, 0)
            handler.emit(logging.makeLogRecord({}))
    assert seen.flow == "in.csv sub/in.csv > out.csv"
    assert [seen.inputs[name].evidence for name in ("in.csv", "sub/in.csv")] == ["observed", "inferred"]


def test_what_the_host_holds_open_is_not_the_tasks(folder, monkeypatch):
    monkeypatch.setattr(descriptors, "_hosts_files", set())
    with open("scheduler.txt", "w") as output:
        descriptors.leave_to_host()
        with record(folder) as seen:
            print("a task has started", file=output, flush=True)
    assert seen.flow == ">"


@pytest.mark.parametrize(("output", "flow"), [("out.csv", "in.csv > out.csv"), ("messages.txt", "in.csv >")])
def test_standard_streams_that_a_shell_has_redirected(folder, output, flow):
    program = f"""
import sys
from tests.support.recording import record
with record({str(folder)!r}) as seen:
    print(sys.stdin.read(), flush=True)
print(seen.flow, file=sys.stderr)
"""
    root = Path(__file__).parents[3]
    with open("in.csv") as source, open(output, "w") as target:
        done = subprocess.run(
            [sys.executable, "-c", program], stdin=source, stdout=target, stderr=subprocess.PIPE, text=True, cwd=root
        )
    assert done.stderr.strip() == flow
