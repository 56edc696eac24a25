"""The import against a stand-in for Marquez that fails. `marquez/test_against_marquez.py` has the real one."""

import functools
import json
import random
import re

import httpx
import pytest

from contrail.model.times import parse_time
from contrail.server.marquez import importing
from tests.support.events import WAREHOUSE, run
from tests.support.server import contrail_command

EVENTS = [event for day in range(3) for number in range(5) for event in run(f"job{number}", day, [], ["t"])]


@pytest.fixture
def marquez(monkeypatch):
    """It orders equal times anew for each request, and answers 500 where `fails(request)`."""
    chance = random.Random(0)

    def answer(request):
        query, path = request.url.params, request.url.path
        if answer.fails(request):
            return httpx.Response(500)
        if path.endswith("/events/lineage"):
            later = [each for each in EVENTS if parse_time(each["eventTime"]) >= parse_time(query["after"])]
            ordered = sorted(later, key=lambda each: (each["eventTime"], chance.random()))
            return httpx.Response(200, json={"events": ordered[: int(query["limit"])], "totalCount": len(later)})
        lists = {
            "namespaces": [{"name": "broken"}, {"name": WAREHOUSE}],
            "datasets": [{"name": "unknown", "tags": ["old"]}, {"name": "t", "tags": ["gold"]}],
        }
        return httpx.Response(200, json=lists if query["offset"] == "0" else {})

    answer.fails = lambda request: False
    monkeypatch.setattr(httpx, "Client", functools.partial(httpx.Client, transport=httpx.MockTransport(answer)))
    monkeypatch.setattr(importing, "PAGE", 3)
    monkeypatch.setattr(importing, "_PAUSES", (0.001, None))
    return answer


@pytest.fixture
def run_import(tmp_path):
    return functools.partial(contrail_command, f"sqlite:///{tmp_path}/store.db", "import", "http://localhost", "--json")


def test_a_passing_failure_loses_nothing(marquez, run_import):
    every_other = iter([True, False] * 100)
    marquez.fails = lambda request: next(every_other)
    assert json.loads(run_import("--no-tags")[1]) == {"added": len(EVENTS), "duplicates": 0, "tags": 0, "refused": []}


def test_an_interrupted_import_says_where_to_go_on(marquez, run_import, tmp_path):
    marquez.fails = lambda request: request.url.params["after"] > "2026-05-12"
    exit_code, message = run_import()
    marquez.fails = lambda request: False
    resumed = json.loads(run_import("--no-tags", "--since", re.search(r"--since (\S+)", message)[1])[1])
    assert (exit_code, 0 < resumed["added"] < len(EVENTS)) == (1, True)
    assert len(contrail_command(f"sqlite:///{tmp_path}/store.db", "export")[1].splitlines()) == len(EVENTS)


def test_tags_that_cannot_be_copied_are_named_and_cost_no_others(marquez, run_import):
    marquez.fails = lambda request: "broken" in request.url.path
    exit_code, output = run_import()
    report = json.loads(output)
    assert (exit_code, report["tags"]) == (1, 1)
    assert [each.partition(": ")[0] for each in report["refused"]] == [
        "the tags in broken",
        f"the tag old on {WAREHOUSE}/unknown",
    ]
