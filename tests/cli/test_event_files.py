import gzip
import io
import json

import pytest

from contrail.cli import event_files

EVENTS = [{"n": number, "text": "é\u2028}\n{", "inner": [{"a": {}}]} for number in range(3)]
LINES = [json.dumps(event, ensure_ascii=False) for event in EVENTS]
JSON_LINES = "\n".join(LINES) + "\n"


@pytest.fixture(params=["whole", "in parts"], autouse=True)
def lookahead(request, monkeypatch):
    if request.param == "in parts":
        monkeypatch.setattr(event_files, "_LOOKAHEAD", 150)


def read(content):
    found = event_files.read_events(io.BufferedReader(io.BytesIO(content)))
    return [(each.line, each.problem or json.loads(each.event)) for each in found]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (JSON_LINES.encode(), [1, 2, 3]),
        (JSON_LINES.strip().encode("utf-8-sig"), [1, 2, 3]),
        (JSON_LINES.encode("utf-16"), [1, 2, 3]),
        (("\r\n" + " \r\n\r\n".join(LINES)).encode(), [2, 4, 6]),
        ("".join(LINES).encode(), [1, 1, 1]),
        (("".join(LINES) + "\n").encode(), [1, 1, 1]),
        (json.dumps(EVENTS).encode(), [1, 1, 1]),
        (json.dumps(EVENTS, indent=2).encode(), [2, 11, 20]),
        ("\n".join(json.dumps(event, indent=1) for event in EVENTS).encode(), [1, 10, 19]),
    ],
    ids=range(9),
)
def test_every_layout_gives_the_same_events(content, lines, pack):
    assert read(pack(content)) == list(zip(lines, EVENTS, strict=True))


@pytest.mark.parametrize(
    "broken",
    ['{"n": ', '{"n": "cut', "2026-05-12 07:30 WARNING", "[2026-05-12] x", "[INFO] something", '{"n": ' + "[" * 5000],
    ids=range(6),
)
def test_a_broken_line_costs_only_itself(broken):
    first, (line, problem), last = read(f"{LINES[0]}\n{broken}\n{LINES[1]}\n".encode())
    assert (first, line, last) == ((1, EVENTS[0]), 2, (3, EVENTS[1]))
    assert "JSON" in problem or "nested" in problem


def test_broken_json_in_an_array_ends_the_file_and_says_so():
    found = read(json.dumps(EVENTS, indent=2).replace('"n": 1', '"n": oops').encode())
    assert found == [(2, EVENTS[0]), (11, "not valid JSON: expecting value. The rest of the file was not read")]


def test_a_file_that_is_cut_short_gives_what_it_has_and_says_so():
    assert read(json.dumps(EVENTS)[:-1].encode())[2:] == [(1, EVENTS[2]), (1, "the file ends before its array does")]
    *events, (_, problem) = read(gzip.compress(JSON_LINES.encode())[:-8])
    assert ([event for _, event in events], "cannot be read" in problem) == (EVENTS, True)
