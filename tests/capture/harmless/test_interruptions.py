"""Signals, forks and a full temporary folder, at the moments that a whole program seldom hits."""

import itertools
import multiprocessing
import resource
import signal
import sqlite3
import string
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from contrail.capture import busy, recorder, signals
from contrail.capture.journal import UNHEARD_CHILD
from tests.support.recording import record

WHILE_FULL = """
import contextlib, os, string
with contextlib.suppress(OSError), open("small/filler", "wb", buffering=0) as filler:
    while True:
        filler.write(bytes(4096))
for letter in string.ascii_lowercase:
    open(f"{letter}.csv", "w").close()
os.remove("small/filler")
"""


@pytest.fixture
def on_signal():
    before = signal.getsignal(signal.SIGUSR1)
    yield lambda handler: signal.signal(signal.SIGUSR1, lambda number, frame: handler())
    signal.signal(signal.SIGUSR1, before)


def time_out():
    raise TimeoutError


def signal_at_step(step):
    """A profiler that sends a signal at one call or return in Contrail's code."""
    steps = itertools.count()

    def profile(frame, event, argument):
        if "/src/contrail/" in frame.f_code.co_filename and event != "c_return" and next(steps) == step:
            profile.has_sent = True
            signal.raise_signal(signal.SIGUSR1)

    profile.has_sent = False
    return profile


def test_a_time_out_reaches_the_program_from_every_step_of_ours(tmp_path, on_signal):
    def work():
        (tmp_path / "out.csv").write_text("")
        db.execute(f"INSERT INTO t VALUES ({next(numbers)})")
        db.commit()

    numbers = itertools.count()
    on_signal(time_out)
    with record(tmp_path):
        db = sqlite3.connect(":memory:")
        db.execute("CREATE TABLE t(a)")
        work()
        for step in itertools.count():
            profile, fired = signal_at_step(step), False
            try:
                sys.setprofile(profile)
                work()
            except TimeoutError:
                fired = True
            finally:
                sys.setprofile(None)
            assert (fired, busy.depth(), recorder.is_paused()) == (profile.has_sent, 0, False), step
            if not profile.has_sent:
                break
    assert step > 100


def test_what_a_handler_writes_is_recorded(tmp_path, on_signal):
    with record(tmp_path) as seen:
        on_signal(lambda: (tmp_path / "checkpoint.csv").write_text(""))
        with recorder.guarded("a test"):
            signal.raise_signal(signal.SIGUSR1)
    assert seen.flow == "> checkpoint.csv"


def test_long_work_of_ours_ends_early_and_marks_the_run(on_signal):
    steps = []
    with record() as seen, pytest.raises(TimeoutError):
        on_signal(time_out)
        with recorder.guarded("a test"), signals.interruptible():
            try:
                signal.raise_signal(signal.SIGUSR1)
            except Exception:
                steps.append("swallowed")
            steps.append("went on")
    assert (steps, seen.observation.reasons) == ([], [signals.INTERRUPTED])


def test_a_child_that_could_not_wait_for_our_work_runs_unwatched_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(busy, "FORK_WAIT_SECONDS", 0.01)
    is_busy, may_end = threading.Event(), threading.Event()

    def stay_busy():
        with recorder.guarded("a test"):
            is_busy.set()
            may_end.wait()

    with record(tmp_path) as seen:
        threading.Thread(target=stay_busy).start()
        is_busy.wait()
        in_a_fork(lambda: (tmp_path / "out.csv").write_text(""))
        may_end.set()
    assert (tmp_path / "out.csv").exists()
    assert seen.observation.reasons == ["forked while another thread's work was being recorded"]


def in_a_fork(work):
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join()
    assert process.exitcode == 0


@pytest.mark.parametrize("room", [0, 100], ids=["no room", "room for part of a report"])
@pytest.mark.parametrize("recovers", [True, False])
def test_a_childs_reports_wait_for_room_or_mark_the_run(tmp_path, room, recovers):
    def work():
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
        (tmp_path / "during.csv").write_text("")
        if recovers:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
            (tmp_path / "later.csv").write_text("")

    with record(tmp_path) as seen:
        in_a_fork(work)
    assert seen.flow == ("> during.csv later.csv" if recovers else f"> !{[UNHEARD_CHILD]}")


def test_a_really_full_temporary_folder_loses_nothing(tmp_path, monkeypatch):
    small = tmp_path / "small"
    small.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16k", "tmpfs", small], capture_output=True).returncode:
        pytest.skip("this user may not mount a small file system")
    try:
        monkeypatch.setattr(tempfile, "tempdir", str(small))
        with record(tmp_path) as seen:
            subprocess.run([sys.executable, "-c", WHILE_FULL], cwd=tmp_path, check=True)
    finally:
        subprocess.run(["umount", small], check=True)
    assert seen.flow == f"> {' '.join(f'{letter}.csv' for letter in string.ascii_lowercase)}"


def test_without_a_temporary_folder_the_process_itself_is_still_recorded(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/dev/null/absent")
    with record(tmp_path) as alone:
        Path(tmp_path, "own.csv").write_text("")
    with record(tmp_path) as with_a_child:
        in_a_fork(lambda: Path(tmp_path, "childs.csv").write_text(""))
    assert alone.flow == "> own.csv"
    assert with_a_child.observation.reasons == [UNHEARD_CHILD]
