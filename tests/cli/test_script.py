import itertools
import json
import os
import subprocess
import sys

import pytest

from tests.support.lineage_events import Events
from tests.support.programs import free_port
from tests.support.server import contrail_command

SCRIPT = """
import sqlite3, sys
import contrail

contrail.track(inputs=["s3://lake/raw/dt=2026-05-12/part-0.csv", "postgres://ann:pw@db/wh/raw/users"])
contrail.track(inputs={"namespace": "kafka://broker:9092", "name": "clicks"})
with sqlite3.connect("shop.db") as db:
    db.execute("CREATE TABLE made AS SELECT 'SECRET_LITERAL' AS note")
print(sys.argv[1:], __name__)
sys.exit(int(sys.argv[1]))
"""


def contrail(folder, *arguments):
    return subprocess.run([sys.executable, "-m", "contrail", *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(("status", "state"), [(0, "COMPLETE"), (3, "FAIL")])
def test_a_plain_program_is_recorded(tmp_path, status, state):
    (tmp_path / "load.py").write_text(SCRIPT)
    store = ["--store", f"sqlite:///{tmp_path}/lineage.db"]
    result = contrail(tmp_path, "run", *store, "load.py", str(status), "--own-option")
    assert (result.returncode, result.stdout, result.stderr) == (status, f"['{status}', '--own-option'] __main__\n", "")

    events = Events(contrail(tmp_path, "export", *store).stdout)
    assert (events.states("load"), events.flow("load")) == ([["START", state]], "clicks raw wh.raw.users > made")
    assert events.datasets("load", "inputs")["wh.raw.users"]["namespace"] == "postgres://db:5432"
    assert "SECRET" not in events.text
    assert json.loads(contrail(tmp_path, "lineage", "made", "--json", *store).stdout)["jobs"][0]["name"] == "load"


def test_track_does_nothing_outside_a_recording(tmp_path):
    (tmp_path / "load.py").write_text(SCRIPT)
    assert subprocess.run([sys.executable, "load.py", "0"], cwd=tmp_path, capture_output=True).returncode == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["load.py", "shop.db"]


PROGRAM = "import sys; open('out.csv', 'w').close(); print('work done'); sys.exit(int(sys.argv[1]))"
LOST, WAITING = "lineage was lost", "waits in the spool"


def run_with_fault(folder, fault, status, **options):
    """`fault` is Python that runs in the process of `contrail run`, before it."""
    (folder / "job.py").write_text(PROGRAM)
    (folder / "home").mkdir(exist_ok=True)
    program = f"import os, tempfile\nfrom contrail.cli import main, script\n{fault}\nmain()"
    command = [sys.executable, "-c", program, "run", "job.py", str(status)]
    environment = os.environ | {"AIRFLOW_HOME": str(folder / "home")}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(command, cwd=folder, env=environment, text=True, **options)


UNWRITABLE_HOME = "os.environ['AIRFLOW_HOME'] = '/dev/null/home'"
FAULTS = {
    "unwritable home": (UNWRITABLE_HOME, LOST),
    "broken airflow.cfg": ("open('home/airflow.cfg', 'w').write('no section')", LOST),
    "bad setting": ("os.environ['CONTRAIL_RETENTION_DAYS'] = 'soon'", WAITING),
    "full disk": (
        "import resource\nrun = script._run_program\n"
        "script._run_program = lambda command: (run(command), resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))[0]",
        LOST,
    ),
    "server down": (f"os.environ['CONTRAIL_STORE'] = 'http://127.0.0.1:{free_port()}'", WAITING),
    "server hangs": (
        "import socket\nserver = socket.create_server(('127.0.0.1', 0))\nscript.STORE_SECONDS = 1\n"
        "os.environ['CONTRAIL_STORE'] = 'http://127.0.0.1:%d' % server.getsockname()[1]",
        WAITING,
    ),
    "corrupt store": ("os.mkdir('home/contrail'); open('home/contrail/contrail.db', 'w').write('x' * 9999)", WAITING),
    "locked store": (
        "import sqlite3\nfrom contrail.store.database import engines\nengines.LOCK_WAIT_SECONDS = 0.1\n"
        "os.mkdir('home/contrail'); db = sqlite3.connect('home/contrail/contrail.db'); db.execute('BEGIN EXCLUSIVE')",
        WAITING,
    ),
    "bug in scrubbing": ("script.scrub.Scrubber.event = lambda *_: {}['SECRET']", LOST),
}


@pytest.mark.parametrize(("fault", "status"), list(zip(FAULTS, itertools.cycle([0, 3]))))
def test_it_exits_as_its_program_does_whatever_fails_in_contrail(tmp_path, fault, status):
    code, warning = FAULTS[fault]
    result = run_with_fault(tmp_path, code, status)
    assert (result.returncode, result.stdout) == (status, "work done\n")
    assert warning in result.stderr
    assert "Traceback" not in result.stderr and "SECRET" not in result.stderr
    if warning == WAITING:
        assert len(list(tmp_path.glob("home/contrail/spool/*.jsonl"))) == 2


@pytest.mark.parametrize(
    "fault",
    ["tempfile.mkdtemp = lambda *_, **__: os.mkdir('/dev/null/x')", "script.process.stop = lambda *a: a and 1 / 0"],
    ids=["no temporary folder", "bug in summing up"],
)
def test_a_run_that_was_not_watched_is_recorded_as_unseen(tmp_path, fault):
    result = run_with_fault(tmp_path, fault, 0)
    assert (result.returncode, result.stdout, LOST in result.stderr) == (0, "work done\n", True)
    events = Events(contrail_command(f"sqlite:///{tmp_path}/home/contrail/contrail.db", "export")[1])
    assert events.states("job") == [["START", "COMPLETE"]]
    assert events.run_facet("job", "contrail_observation")["coverage"] == "none"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_warning_that_cannot_be_written_does_not_change_the_status(tmp_path):
    with open("/dev/full", "w") as full:
        assert run_with_fault(tmp_path, UNWRITABLE_HOME, 0, stderr=full).returncode == 0
