"""What comes back from a container is untrusted."""

import io
import json
import sys
import tarfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contrail.airflow.task.containers.docker import first_file
from contrail.capture import recorder
from contrail.containers import lines, reading
from tests.support.recording import record

KEY = "key"
ORDERS = ["postgres://db:5432", "shop.public.orders"]
GOOD = {"lineage": {"inputs": [[ORDERS, {}]]}}


def sealed(summary, key=KEY):
    return lines.of_summary(summary if isinstance(summary, bytes) else json.dumps(summary).encode(), key)


def taken(log):
    with record() as seen, recorder.paused():
        reading.take(recorder.current, log, KEY)
    return seen


def test_the_last_summary_counts_among_other_output():
    earlier = sealed({"lineage": {"inputs": [[["s3://old", "x"], {}]]}})
    log = b"".join([lines.BEGUN, *earlier, b"hello\n", lines.BEGUN, b"no break", *sealed(GOOD), b"bye"])
    chunks = [log[start : start + 7] for start in range(0, len(log), 7)]
    assert taken(chunks).flow == "shop.public.orders >"
    assert b"".join(lines.without_ours(chunks)) == b"hello\nno break\nbye"


def test_a_python_that_began_after_it_is_a_gap():
    seen = taken([*sealed(GOOD), lines.BEGUN])
    assert seen.flow == f"shop.public.orders > !{[reading.CUT_SHORT.reason]}"


def test_lines_tell_nothing_without_the_key():
    log = sealed(GOOD)
    signed = lines.base64.b64decode(lines.hear(log).sealed)
    assert zlib.compress(json.dumps(GOOD).encode())[2:12] not in signed
    assert log != sealed(GOOD)


def with_access(**access):
    return {"lineage": {"outputs": [[ORDERS, access]]}}


@pytest.mark.parametrize(
    ("make_log", "fault"),
    [
        (lambda: sealed(GOOD, "another key"), "is damaged"),
        (lambda: [b"#contrail:Eabc\n"], "is damaged"),
        (lambda: sealed(b" " * (lines.MAX_SUMMARY_BYTES + 1)), "is too large"),
        (lambda: [b"#contrail:P" + b"A" * 4000 + b"\n"] * 2000 + [b"#contrail:E\n"], "is too large"),
        (lambda: sealed({"queries": [["SELECT 1", "postgres"]] * 201}), "is too large"),
        (lambda: sealed(b"\xff"), "is not valid"),
        (lambda: sealed(b'{"x":' + b"[" * 100_000), "is not valid"),
        (lambda: sealed([]), "is not valid"),
        (lambda: sealed(with_access(rows="many")), "is not valid"),
        (lambda: sealed(with_access(lifecycle="EXPLODE")), "is not valid"),
        (lambda: sealed({"lineage": {"inputs": [[["file", "a\0b"], {}]]}}), "is not valid"),
        (lambda: sealed({"gaps": [["two\nlines", "fault", None, ["*"]]]}), "is not valid"),
        (lambda: sealed({"decisions": ['-AAAAAAAA "/{value}"']}), "is not valid"),
    ],
)
def test_a_bad_report_gives_a_gap_and_nothing_else(make_log, fault):
    seen = taken(make_log())
    assert seen.flow == f"> !['ran a container whose report {fault}']"
    assert seen.observation.gaps[0].is_open


def test_what_the_task_has_read_may_be_in_the_containers_output(tmp_path):
    (tmp_path / "given.csv").write_text("a\n")
    with record(tmp_path) as seen:
        (tmp_path / "given.csv").read_text()
        with recorder.paused():
            reading.take(recorder.current, sealed(with_access(sources=[], origins={"constant": ["day"]})), KEY)
    output = seen.outputs["shop.public.orders"]
    assert (output.sources, output.origins.unknown) == (None, {"day"})


def test_only_known_facets_are_taken():
    seen = taken(sealed(with_access(facets={"contrail_access": {}, "other": 1})))
    assert seen.outputs["shop.public.orders"].facets == {}


def test_a_reported_path_is_not_opened_here(tmp_path):
    private = tmp_path / "private.csv"
    private.write_text("secret_header\n1\n")
    name = ["file", str(private)]
    opened = []
    sys.addaudithook(lambda event, args: opened.append(args) if event == "open" and args[0] == name[1] else None)
    seen = taken(sealed({"lineage": {"inputs": [[name, {}]], "outputs": [[name, {}]]}, "names": name}))
    assert [(access.size, access.columns) for access in seen.observation.outputs.values()] == [(None, ())]
    assert not opened


def test_an_archive_gives_only_a_plain_file(tmp_path):
    (tmp_path / "private").write_text("secret")
    link = tarfile.TarInfo("report")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private")
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.addfile(link)
    assert first_file([content.getvalue()]) == b""
    assert first_file(iter(lambda: bytes(2**20), None)) == b""


@settings(max_examples=50)
@given(st.lists(st.binary(max_size=30)))
def test_a_log_without_our_lines_stays_as_it_is(chunks):
    assert b"".join(lines.without_ours(chunks)) == b"".join(chunks)
