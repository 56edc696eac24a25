"""One file under two names, of which one has a `{key}` in place of a data value."""

import pytest

from contrail import answers
from contrail.answers.wording import path_text
from contrail.store.read import counterparts
from tests.support.events import ask, change, dataset, load, task

KEYED, PLAIN = "file:///data/report_{value}.csv", "file:///data/report_Ann.csv"
SAME = [
    (KEYED, PLAIN),
    (KEYED, "file:///data/report_{patient}.csv"),
    ("file:///data/{patient}/report.csv", "file:///data/Ann Lee/report.csv"),
    ("file:///data/{value}", "file:///data/Zoë"),
    ("file:///{first}_{last}.csv", "file:///Ann_Lee.csv"),
    ("file:///customers/{value}/" + "a/" * 30 + "{id}.csv", "file:///customers/Ann/" + "a/" * 30 + "x.csv"),
    ("s3://clinic-{value}/report.csv", "s3://clinic-north/report.csv"),
    ("s3://{value}/" + "deep/" * 30 + "a.csv", "s3://north/" + "deep/" * 30 + "a.csv"),
]
DIFFERENT = [
    (KEYED, "file:///data/report_Ann/old.csv"),
    (KEYED, "file:///data/report_.csv"),
    (KEYED, "file:///data/reportsAnn.csv"),
    (KEYED, "file:///data/Report_Ann.csv"),
    (KEYED, "s3://bucket/data/report_Ann.csv"),
    ("s3://lake/clean/orders_old/a.csv", "s3://lake/clean/orders"),
    ("postgres://db:5432/report_{value}", "postgres://db:5432/report_ann"),
]
on_sqlite = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)


def file(uri):
    scheme, _, rest = uri.partition("://")
    host, _, path = rest.partition("/")
    return dataset(f"/{path}", f"{scheme}://{host}" if host else scheme)


def split(store, written=KEYED, read=PLAIN):
    load(store, task("w", "write", 1, ["patients"], [file(written)]), task("r", "read", 1, [file(read)], ["summary"]))


def certainties(items):
    return {each["name"]: each["certainty"] for each in items}


def unread(store):
    return [each["name"] for each in ask(store, "unused")["datasets"]]


@on_sqlite
@pytest.mark.parametrize(("written", "read"), SAME + [pair[::-1] for pair in SAME])
def test_answers_go_on_across_names_that_fit(store, written, read):
    split(store, written, read)
    assert certainties(ask(store, "impact", name="patients")["jobs"]) == {"w.write": "certain", "r.read": "possible"}
    assert certainties(ask(store, "readers", name=written)["readers"]) == {"r.read": "possible"}
    assert unread(store) == ["summary"]


@pytest.mark.parametrize("folder", ["s3://lake/clean/orders", "s3://lake/clean/orders/dt=2026-05-12/", "s3://lake/"])
def test_a_reader_of_a_folder_may_read_each_file_in_it(store, folder):
    written = "s3://lake/clean/orders/dt=2026-05-12/orders.parquet"
    split(store, written, folder)
    answer = ask(store, "impact", name="patients")
    assert certainties(answer["jobs"]) == {"w.write": "certain", "r.read": "possible"}
    assert "orders.parquet -> (lies in the folder) -> " in path_text(answer["datasets"][-1]["path"])
    assert certainties(ask(store, "readers", name=written)["readers"]) == {"r.read": "possible"}
    assert unread(store) == ["summary"]


@pytest.mark.parametrize(
    ("folder", "read"),
    [("s3://lake/out", "s3://lake/out/a/b.csv"), ("s3://lake/", "s3://lake/b.csv"), ("file:///o_1", "file:///o_1/b")],
)
def test_a_writer_of_a_folder_may_write_each_file_in_it(store, folder, read):
    split(store, folder, read)
    answer = ask(store, "impact", name="patients")
    assert certainties(answer["jobs"]) == {"w.write": "certain", "r.read": "possible"}
    assert " -> (holds the file) -> " in path_text(answer["datasets"][-1]["path"])
    assert unread(store) == ["summary"]


@on_sqlite
@pytest.mark.parametrize(("written", "read"), DIFFERENT + [pair[::-1] for pair in DIFFERENT])
def test_names_that_do_not_fit_stay_apart(store, written, read):
    split(store, written, read)
    assert certainties(ask(store, "impact", name="patients")["jobs"]) == {"w.write": "certain"}
    assert len(unread(store)) == 2


def test_the_signs_of_like_are_text(store):
    split(store, "file:///data/5%!\\_{value}.csv", "file:///data/5%!\\_Ann.csv")
    assert unread(store) == ["summary"]


@pytest.mark.parametrize("most_endings", [0, 2000])
def test_each_answer_says_why(store, monkeypatch, most_endings):
    monkeypatch.setattr(counterparts, "_MOST_ENDINGS", most_endings)
    split(store)
    change(store, "tag", name=KEYED, tag="pii")
    found = {each["name"]: each for each in ask(store, "pii")["findings"]}
    assert found["summary"]["certainty"] == "possible"
    assert path_text(found["/data/report_Ann.csv"]["path"]) == (
        "/data/report_{value}.csv -> (may be the same file) -> /data/report_Ann.csv"
    )
    for question in ("why", "lineage"):
        assert ask(store, question, name="summary")["notes"] == [f"{PLAIN} may be the same file as {KEYED}."]
    assert ask(store, "unused")["notes"][-1].endswith(f"is read under another name: {KEYED}.")


def test_two_files_that_fit_one_name_are_not_each_other(store):
    split(store, PLAIN, KEYED)
    load(store, task("other", "read", 1, [file("file:///data/report_Bo.csv")]))
    assert certainties(ask(store, "impact", name=PLAIN)["jobs"]) == {"r.read": "possible"}


def test_a_job_is_not_idle_while_its_output_is_read_by_another_name(store):
    split(store, KEYED, KEYED)
    load(store, task("mail", "send", 1, [file(PLAIN)]))
    answer = ask(store, "unused")
    assert [job["name"] for job in answer["jobs"] + answer["upstream_jobs"]] == ["r.read"]


def test_what_a_reader_may_not_see_counts_and_is_not_named(store):
    split(store)
    change(store, "tag", name=KEYED, tag="pii")
    assert answers.ask(store, "unused", {}, dags=["w"])["datasets"] == []
    for question, arguments in (("unused", {}), ("impact", {"name": KEYED}), ("lineage", {"name": KEYED}), ("pii", {})):
        assert "Ann" not in str(answers.ask(store, question, arguments, dags=["w"]))
    found = answers.ask(store, "pii", {}, dags=["r"])
    assert certainties(found["findings"]) == {"/data/report_Ann.csv": "possible", "summary": "possible"}
    assert "{value}" not in str(found)
    change(store, "hide", name=PLAIN)
    assert ask(store, "impact", name=KEYED)["datasets"] == []
    assert unread(store) == ["summary"]
