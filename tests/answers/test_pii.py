import csv
import io

import pytest

from contrail import answers
from contrail.answers.personal_names import looks_like
from contrail.support.errors import ContrailError
from tests.support.columns import derived
from tests.support.events import ask, change, dag_run, dataset, load, run, schema, task

USERS = dataset(
    "users", schema=schema("id", "email"), tags={"tags": [{"key": "PII", "value": "true", "field": "email"}]}
)


def found(store):
    """All but the tagged column itself."""
    findings = {(each["name"], each["column"]): each["certainty"] for each in ask(store, "pii")["findings"]}
    assert findings.pop(("users", "email")) == "certain"
    return findings


def test_it_is_followed_through_columns_files_and_xcoms(store):
    load(
        store,
        run("dump", 0, [USERS], [derived("u.csv", namespace="s3://lake", mail="users:email", id="users:id")]),
        run(
            "push", 0, [dataset("u.csv", "s3://lake")], [derived("v", namespace="xcom://etl", m="s3://lake/u.csv:mail")]
        ),
        run("pull", 0, [dataset("v", "xcom://etl")], [derived("list", to="xcom://etl/v:m")]),
    )
    assert found(store) == {("u.csv", "mail"): "certain", ("v", "m"): "certain", ("list", "to"): "certain"}
    path = ask(store, "pii")["findings"][0]["path"]
    assert [(step["name"], step["job"] and step["job"]["name"]) for step in path] == [
        ("users", None),
        ("u.csv", "dump"),
        ("v", "push"),
        ("list", "pull"),
    ]


def test_masked_stays_masked_and_a_filter_carries_nothing(store):
    load(
        store,
        run("hash", 0, [USERS], [derived("dim", "filter users:email", key="hash users:email", id="users:id")]),
        run("copy", 0, ["dim"], [derived("copy", key="dim:key", id="dim:id")]),
        run("export", 0, ["copy"], ["file"]),
    )
    assert found(store) == {("dim", "key"): "masked", ("copy", "key"): "masked", ("file", None): "possible"}
    assert [each["masked"] for each in ask(store, "pii")["findings"] if each["name"] == "file"] == [True]


def test_where_paths_meet_the_riskier_one_counts(store):
    load(
        store,
        run("hash", 0, [USERS], [derived("left", v="hash users:email")]),
        run("copy", 0, [USERS], [derived("right", v="users:email")]),
        run("dump", 0, [USERS], ["dump"]),
        run(
            "meet", 0, ["left", "right", "dump"], [derived("end", a="left:v, right:v", b="left:v, dump:x", c="left:v")]
        ),
    )
    assert {key[1]: value for key, value in found(store).items() if key[0] == "end"} == {
        "a": "certain",
        "b": "possible",
        "c": "masked",
    }


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (derived("out", email="guess users:email", id="guess users:id"), {"email": "possible", "id": "possible"}),
        (derived("out", contact="", id="guess users:id"), {"contact": "possible", "id": "possible"}),
        (derived("out", id="guess users:id"), {"id": "possible"}),
        (derived("out", id="users:id", loaded_at=""), {}),
        (derived("out", id="users:id", email=""), {"email": "possible"}),
    ],
)
def test_a_match_by_name_is_never_certain_and_rules_out_no_source(store, output, expected):
    load(store, run("frame", 0, [USERS], [output]))
    assert found(store) == {("out", column): certainty for column, certainty in expected.items()}


def test_cycles_and_self_loops(store):
    load(
        store,
        run("out", 0, [USERS], [derived("crm", email="users:email")]),
        run("merge", 0, ["crm"], [derived("crm", email="crm:email", old="crm:email")]),
        run("back", 0, ["crm"], [derived("users", email="hash crm:old")]),
    )
    assert found(store) == {("crm", "email"): "certain", ("crm", "old"): "certain"}


def test_the_copy_that_a_removed_task_made_is_still_found(store):
    load(store, task("d", "copy", 0, [USERS], [derived("old", email="users:email")]), dag_run("d", 1, ["other"]))
    assert ask(store, "impact", name="users")["datasets"] == []
    assert found(store) == {("old", "email"): "certain"}


def test_a_tag_on_a_whole_dataset_covers_each_column(store):
    load(store, run("copy", 0, ["people"], [derived("out", who="people:name")]))
    change(store, "tag", name="people", tag="Pii")
    assert [(each["name"], each["column"]) for each in ask(store, "pii")["findings"]] == [
        ("out", "who"),
        ("people", None),
    ]
    change(store, "untag", name="people", tag="pii")
    assert ask(store, "pii")["findings"] == []


def test_a_tag_is_removed_where_it_came_from(store):
    load(store, run("load", 0, [], [USERS]))
    with pytest.raises(ContrailError, match="comes from its producer's tags facet"):
        change(store, "untag", name="users", tag="pii", column="email")
    with pytest.raises(ContrailError, match="has no column 'emial'"):
        change(store, "tag", name="users", tag="pii", column="emial")


def test_suggestions_leave_out_what_is_settled(store):
    output = derived("out", email="users:email", phoneNumber="", dob="", email_count="", date_of_birth="", e_mail="")
    load(store, run("copy", 0, [USERS], [output]))
    change(store, "tag", name="out", tag="not-pii", column="dob")
    assert [each["column"] for each in ask(store, "pii")["suggestions"]] == ["date_of_birth", "e_mail", "phoneNumber"]


@pytest.mark.parametrize(
    "name", ["EMAIL", "billing_address", "firstname", "SSN", "client_ip", "user.lastName", "phone2"]
)
def test_names_that_look_personal(name):
    assert looks_like(name)


@pytest.mark.parametrize("name", ["product_name", "has_phone", "email_sent_at", "zip_size", "shipping", "address_id"])
def test_names_that_do_not(name):
    assert looks_like(name) is None


def test_a_limited_reader_learns_of_the_data_but_not_of_the_other_dag(store):
    load(
        store,
        task("theirs", "copy", 0, [USERS], [derived("shared", email="users:email")]),
        task("mine", "copy", 0, ["shared"], [derived("own", email="shared:email")]),
    )
    answer = answers.ask(store, "pii", {}, dags={"mine"})
    assert [each["name"] for each in answer["findings"]] == ["own", "shared"]
    assert "theirs" not in str(answer) and "users" not in str(answer)


def test_names_stay_text_in_reports(store):
    name = '=HYPERLINK("x")<script>alert(1)</script>'
    load(store, run("@job", 0, [USERS], [derived(name, **{"+1": "users:email"})]))
    change(store, "apply", text="consumers: [{name: '-Board', reads: {dataset: users, columns: email}}]")
    rows = list(csv.DictReader(io.StringIO(ask(store, "pii_report", format="csv")["text"])))
    assert [(row["kind"], row["name"], row["column"]) for row in rows] == [
        ("dataset", f"'{name}", "'+1"),
        ("dataset", "users", "email"),
        ("dashboard", "'-Board", ""),
    ]
    page = ask(store, "pii_report", format="html")["text"]
    assert "<script>" not in page and "&lt;script&gt;" in page


def test_a_tag_with_an_empty_field_is_on_the_whole_dataset(store):
    people = dataset("people", tags={"tags": [{"key": "pii", "value": "true", "field": ""}]})
    load(store, run("copy", 0, [people], [derived("copy", mail="people:email")]))
    findings = {(each["name"], each["column"]) for each in ask(store, "pii")["findings"]}
    assert findings == {("people", None), ("copy", "mail")}


def test_a_field_that_is_read_by_position_may_be_any_column(store):
    load(
        store,
        run("export", 0, [USERS], [derived("file", mail="users:email")]),
        run("copy", 0, ["file"], [derived("loaded", contact="file:$2")]),
    )
    assert found(store) == {("file", "mail"): "certain", ("loaded", "contact"): "possible"}
    columns = ask(store, "impact", name="users", column="email")["columns"]
    assert {(each["name"], each["column"]): each["certainty"] for each in columns} == found(store)


def test_a_withheld_column_may_be_any_that_is_not_named(store):
    load(
        store,
        run("load", 0, [USERS], [derived("wide", id="users:id", **{"***": "users:***"})]),
        run("pick", 0, ["wide"], [derived("picked", to="wide:***")]),
        run("name", 0, ["wide"], [derived("named", to="wide:mail")]),
    )
    reached = {("wide", "***"), ("picked", "to"), ("named", "to")}
    assert found(store) == dict.fromkeys(reached, "possible")
    columns = ask(store, "impact", name="users", column="email")["columns"]
    assert {(each["name"], each["column"]): each["certainty"] for each in columns} == found(store)
    reached_by_id = ask(store, "impact", name="users", column="id")["columns"]
    assert "***" not in [each["column"] for each in reached_by_id]
