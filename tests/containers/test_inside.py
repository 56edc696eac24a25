"""The container's half, in plain processes. tests/platform has real containers."""

import os
import subprocess
import sys

import pytest

from contrail.capture import recorder
from contrail.capture.run_lineage import RunLineage
from contrail.capture.source import Fingerprint
from contrail.containers import bundle, lines, reading
from contrail.containers.terms import Mount, Terms
from contrail.delivery.scrub import Scrubber
from contrail.model.lineage import DatasetId
from contrail.privacy.decisions import Decisions
from tests.support.programs import free_port, running
from tests.support.recording import record

BARE_PYTHON = os.path.realpath(sys.executable)  # outside the virtual environment, it has neither Contrail nor sqlglot


@pytest.fixture
def run(tmp_path):
    def run(script, *, python=BARE_PYTHON, **files):
        for folder in ("given", "given-work", "data", "app"):
            (tmp_path / folder).mkdir()
        for name, text in files.items():
            (tmp_path / "app" / f"{name}.py").write_text(text)
        command = ["sh", "-c", script.replace("python", python)]
        mounts = [Mount(str(tmp_path / "data"), "file", "/srv/shop")]
        terms = Terms("key", False, command, str(tmp_path / "app"), mounts, ["GIVEN"], [], "")
        for name, content in bundle.libraries().items():
            (tmp_path / "given" / name).write_bytes(content)
        for name, text in bundle.start_files(terms).items():
            (tmp_path / "given" / name).write_text(text)
        environment = {"PYTHONPATH": str(tmp_path / "given"), "PATH": os.environ["PATH"], "GIVEN": "Zebulon"}
        done = subprocess.run(command, cwd=tmp_path / "app", env=environment, capture_output=True, text=True)
        report = (tmp_path / "given-work/report").read_bytes()
        with record() as seen, recorder.paused():
            reading.take(recorder.current, [report], "key")
        seen.output = done.stdout + done.stderr
        seen.summary = lines.unseal(lines.hear([report]).sealed, "key").decode()
        return seen

    return run


FIRST = """
import os, sqlite3
db = sqlite3.connect("../data/shop.db")
db.executescript("CREATE TABLE orders (amount, buyer); INSERT INTO orders VALUES (1, 'LEAK')")
db.execute("ATTACH 'scratch.db' AS scratch")
db.execute("CREATE TABLE scratch.big AS SELECT amount FROM orders WHERE buyer <> 'LEAK_LITERAL'")
db.commit()
print(os.environ.get("PYTHONPATH"))
"""
SECOND = """
import os, sqlite3
db = sqlite3.connect("../data/shop.db")
db.execute("ATTACH 'scratch.db' AS scratch")
db.execute("CREATE TABLE revenue AS SELECT sum(amount) AS total FROM scratch.big")
db.commit()
open("../data/quokka_" + os.environ["GIVEN"] + ".txt", "w").close()
open("notes.csv", "w").close()
"""


def test_two_pythons_make_one_story(run):
    seen = run("python first.py && python second.py", first=FIRST, second=SECOND)
    assert seen.output == "None\n"
    assert seen.flow == "orders > orders revenue srv/shop/quokka_Zebulon.txt"
    assert seen.columns == {"orders.amount > revenue.total"}
    assert DatasetId("sqlite:///srv/shop/shop.db", "revenue") in seen.observation.outputs
    assert "LEAK" not in seen.summary
    vouched = " ".join(seen.observation.code.given_names())
    assert "quokka" in vouched
    assert "Zebulon" not in vouched
    assert len(Fingerprint(None).facet(seen.observation)["parts"]) == 2


def test_another_program_and_a_killed_python_are_gaps(run):
    seen = run("python -c 1; awk 'BEGIN { system(\"true\") }'; python die.py", die="import os; os.kill(os.getpid(), 9)")
    assert {reading.CUT_SHORT.reason, "in its container: ran awk"} <= set(seen.observation.reasons)


PIVOT = """
import csv
rows = list(csv.DictReader(open("../data/visits.csv")))
with open("../data/wide.csv", "w") as file:
    csv.writer(file).writerows([[row["patient"] for row in rows], [row["cost"] for row in rows]])
"""


def test_later_tasks_learn_that_a_header_was_made_of_cells(run, tmp_path):
    make = "open('../data/visits.csv', 'w').write('patient,cost\\nAnn Lee,1\\nBo Li,2\\n')"
    (tmp_path / "make.py").write_text(make)
    seen = run("python -E ../make.py; python pivot.py", pivot=PIVOT)
    assert "Ann" not in seen.summary
    assert Decisions().may_hold_cells("file//srv/shop/wide.csv")


FETCH = """
import urllib.request
name = urllib.request.urlopen("%s/wombats.txt").read().decode()
urllib.request.urlopen("%s/" + name)
"""


def test_the_containers_code_vouches_for_the_names_in_the_event(run, tmp_path):
    (tmp_path / "wombats.txt").write_text("Zephyrine")
    (tmp_path / "Zephyrine").write_text("hello")
    port = free_port()
    serve = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)]
    with running(serve, tmp_path / "log", port=port, cwd=tmp_path):
        seen = run("python fetch.py", fetch=FETCH.replace("%s", f"http://127.0.0.1:{port}")).observation
    scrubber = Scrubber(code=seen.code, decisions=seen.decisions)
    event = scrubber.event(RunLineage(seen).add_to({"run": {}, "job": {}}, scrubber.sql))
    assert {dataset["name"] for dataset in event["inputs"]} == {"/wombats.txt", "/*"}
