import gzip
import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from contrail.cli import build_app
from tests.released import airflow_events
from tests.support.events import dataset, run

HOSTILE = '[red]"<b>&\x1b[2J\n:smile:\\'


@pytest.fixture
def contrail(tmp_path, monkeypatch):
    monkeypatch.setenv("CONTRAIL_STORE", f"sqlite:///{tmp_path}/store.db")
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0, typed=None):
        result = CliRunner().invoke(build_app(arguments[0]), list(map(str, arguments)), typed, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    def ingest(events):
        (tmp_path / "given.json").write_text(json.dumps(events))
        invoke("ingest", "given.json")

    invoke.ingest = ingest
    return invoke


def test_real_events_load_once_and_lead_to_their_sources(contrail, tmp_path, store_url):
    (tmp_path / "real.jsonl").write_text("\n".join(map(json.dumps, airflow_events())))
    assert contrail("ingest", "real.jsonl", "--store", store_url) == "9 new events, 0 already stored, 0 refused\n"
    assert contrail("ingest", "real.jsonl", "--store", store_url) == "0 new events, 9 already stored, 0 refused\n"
    answer = json.loads(contrail("lineage", "till.export", "--up", "--json", "--store", store_url))
    assert {each["uri"] for each in answer["datasets"]} == {
        "sqlite:///opt/airflow/till.db/takings",
        "sqlite:///opt/airflow/till.db/sales",
    }


def test_bad_events_are_reported_by_file_and_line_and_the_good_ones_are_kept(contrail, tmp_path):
    start, complete = map(json.dumps, run("j", 0, ["a"], ["b"]))
    (tmp_path / "events.jsonl").write_text(f'{start}\n{{"eventTime": "x"}}\n\n{{"cut\n{complete}\n')
    printed = contrail("ingest", "events.jsonl", "missing.json", status=1).splitlines()
    assert [line.partition(" ")[0] for line in printed[:3]] == ["events.jsonl:2:", "events.jsonl:4:", "missing.json:"]
    assert printed[3:] == ["2 new events, 0 already stored, 3 refused"]


@pytest.mark.parametrize("name", ["out.jsonl", "out.json", "out.jsonl.gz"])
def test_an_export_loads_into_another_store(contrail, tmp_path, name):
    contrail.ingest(events := run("j", 1, ["a"], ["b"]) + run("j", 0))
    contrail("export", name)
    text = (gzip.decompress if name.endswith(".gz") else bytes)((tmp_path / name).read_bytes())
    assert (json.loads(text) if name == "out.json" else list(map(json.loads, text.splitlines()))) == events[
        2:
    ] + events[:2]
    contrail("ingest", name, "--store", "sqlite:///other.db")
    assert contrail("export", "--store", "sqlite:///other.db") == contrail("export")
    assert json.loads(contrail("export", "--since", "2026-05-12", "--json")) == events[:2]


def test_the_real_command_reads_a_pipe_and_lists_the_datasets_that_fit(contrail):
    command = [sys.executable, "-m", "contrail"]
    events = gzip.compress(json.dumps(run("j", 0, ["raw.orders"], ["dim.orders"])).encode())
    subprocess.run([*command, "ingest", "-"], input=events, check=True)
    result = subprocess.run([*command, "lineage", "orders"], capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert result.stderr.splitlines()[1:] == ["  postgres://db:5432/dim.orders", "  postgres://db:5432/raw.orders"]


def test_the_drawing_shows_each_branch_once_with_what_is_wrong(contrail):
    contrail.ingest(
        run("load", 0, [dataset("/in.csv", "file")], ["a"], coverage="partial")
        + run("copy", 0, ["a"], ["b"], end="FAIL")
        + run("join", 0, ["a", "b"], ["c"])
    )
    assert contrail("lineage", "c", "--up").splitlines() == [
        "Upstream",
        "● c  postgres://db:5432",
        "└─◀ join",
        "  ├─● a  postgres://db:5432",
        "  │ └─◀ load  partly seen: a test",
        "  │   └─● /in.csv  file",
        "  └─● b  postgres://db:5432",
        "    └─◀ copy  failed  declared",
        "      └─● a  postgres://db:5432  declared  (see above)",
        "",
        "4 datasets, 3 jobs",
        "",
        "Gaps that could change this answer",
        "  load  a test  may reach anything",
    ]
    assert "Gaps that could change this answer" in contrail("lineage", "c", "--up", "--mermaid")


def test_names_stay_text_in_every_format(contrail):
    contrail.ingest(run(HOSTILE, 0, ["a"], ["b"]))
    assert r'◀ [red]"<b>&\x1b[2J\n:smile:' in contrail("lineage", "b")
    assert '(["#91;red#93;#34;#60;b#62;#38;#92;x1b#91;2J#92;n:smile:#92;"])' in contrail("lineage", "b", "--mermaid")
    assert r'label="[red]\"<b>&amp;\\x1b[2J\\n:smile:\\"]' in contrail("lineage", "b", "--format", "dot")
    assert json.loads(contrail("lineage", "b", "--json"))["jobs"][0]["name"] == HOSTILE


def test_aliases_hiding_and_purging(contrail):
    contrail.ingest(run("j", 0, ["a"], ["b"]) + run("k", 0, ["c"], ["d"]))
    contrail("alias", "c", "b")
    assert contrail("alias") == "postgres://db:5432/c is postgres://db:5432/b\n"
    assert contrail("lineage", "d").endswith("3 datasets, 2 jobs\n")
    assert contrail("hide", "j") == contrail("hide") == "The job etl/j is hidden.\n"
    assert contrail("lineage", "d").endswith("2 datasets, 1 job\n")
    contrail("unhide", "j")
    contrail("purge", "k", typed="n\n", status=1)
    assert contrail("rebuild") == "Rebuilt from 4 events.\n"
    assert contrail("purge", "k", "--yes") == "Erased the job etl/k and 2 events.\n"


def test_retention_also_works_without_a_server(contrail, monkeypatch):
    monkeypatch.setenv("CONTRAIL_RETENTION_DAYS", "30")
    contrail.ingest([each for day in range(-1000, -990) for each in run("j", day, ["a"], ["b"])])
    assert len(contrail("export", "--events-only").splitlines()) == 4
    assert "An export does not hold the totals of pruned runs." in contrail("export")
    assert contrail("lineage", "b").endswith("2 datasets, 1 job\n")
