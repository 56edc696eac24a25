import json
import subprocess
import sys

import pytest

from tests.support.lineage_events import Events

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
