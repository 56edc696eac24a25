import pytest

from contrail.store.database import tables as t
from contrail.support.errors import ContrailError
from tests.support.events import ask, change, dataset, flows, load, rows, run, schema

FILE = """\
version: 1
consumers:
  - name: Board
    owners: [finance]
    url: https://bi.example.com/board
    reads:
      - dataset: mart
        columns: [total]
datasets:
  - name: users
    description: One row for each user.
    tags: [no]
    aliases: [s3://lake/people]
    columns:
      EMAIL: {tags: pii}
jobs:
  - name: build
    owner: data
"""
LABELS = {
    ("owner", "finance", None),
    ("owner", "data", None),
    ("description", "One row for each user.", None),
    ("tag", "no", None),
    ("tag", "pii", "email"),
}


@pytest.fixture
def store(store):
    users = dataset("users", schema=schema("id", "email"))
    load(store, run("build", 0, [users], ["mart"]), run("dump", 0, [], [dataset("people", "s3://lake")]))
    return store


def labels(store):
    return rows(store, t.labels, "kind", "value", "column_name")


@pytest.mark.parametrize(
    "text",
    [FILE, "\ufeff" + FILE.replace("\n", "\r\n"), FILE.replace("\n", "  \n\n"), FILE.replace("name:", "Name:")],
    ids=["clean", "windows", "blank lines", "letter case"],
)
def test_all_that_it_states_is_loaded(store, text):
    assert change(store, "apply", text=text)["warnings"] == []
    assert labels(store) == LABELS
    assert flows(store) == {("users", "build", "mart"), (None, "dump", "users"), ("mart", "Board", None)}


def test_applying_again_changes_nothing_and_a_rebuild_keeps_it(store):
    change(store, "apply", text=FILE)
    before = (ask(store, "event_count"), flows(store))
    change(store, "apply", text=FILE)
    change(store, "rebuild")
    assert (ask(store, "event_count"), flows(store), labels(store)) == (*before, LABELS)


def test_what_it_no_longer_lists_is_withdrawn_and_can_return(store):
    before = flows(store)
    change(store, "tag", name="mart", tag="mine")
    change(store, "apply", text=FILE)
    assert change(store, "apply", text="version: 1")["withdrawn"] == ["Board"]
    assert (flows(store), labels(store)) == (before, {("tag", "mine", None)})
    change(store, "apply", text="consumers: {Board: {reads: users}}")
    assert flows(store) == before | {("users", "Board", None)}


def test_a_dry_run_changes_nothing(store):
    before = flows(store)
    assert change(store, "apply", text=FILE, dry_run=True)["consumers"] == 1
    assert (flows(store), labels(store)) == (before, set())


def test_every_mistake_is_reported_by_line_and_nothing_is_applied(store):
    change(store, "apply", text=FILE)
    text = FILE.replace("owners:", "onwers:").replace("dataset: mart", "dataset: mrat").replace("https:", "javascript:")
    with pytest.raises(ContrailError) as error:
        change(store, "apply", text=text + "    owners: [x]\n  - owner: y\n", source="c.yaml")
    assert str(error.value).splitlines() == [
        "nothing was applied.",
        "c.yaml, line 4: unknown key 'onwers'. Did you mean `owners`?",
        "c.yaml, line 5: a `url` begins with https:// or http://",
        "c.yaml, line 7: no dataset has a name that ends in 'mrat'",
        "c.yaml, line 19: `owners` is given twice",
        "c.yaml, line 20: this entry needs a `name`",
    ]
    assert labels(store) == LABELS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: the file is empty"),
        ("version: 2", "line 1: this release reads version 1"),
        ("- a", "line 1: expected `key: value` pairs"),
        ("jobs:\n\t- a", "line 2: not valid YAML: indent with spaces"),
        ("jobs: []\n---\njobs: []", "line 2: not valid YAML: expected a single document"),
        ("jobs:\n- name: a\x00", "line 2: not valid YAML: it holds a control character"),
        ("jobs: " + "[" * 100, "line 1: it is nested more than 32"),
        ("jobs:\n- &a {<<: *a}", "more than 2,000,000 values"),
        ("consumers: [{name: A}]", "a consumer needs `reads`"),
        (
            "consumers:\n- {name: A B, reads: mart}\n- {name: A\xa0B, reads: mart}",
            "line 3: there are two consumers named",
        ),
        ("datasets:\n- name: mart\n- name: postgres://db/mart", "line 3: this dataset is on line 2 already"),
        ("datasets:\n- name: mart\n  description: {a: b}", "line 3: expected text here"),
        ("datasets:\n- name: mart\n  aliases: [mart]", "line 3: the two names are one already"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_mistakes(store, text, message):
    with pytest.raises(ContrailError, match=message):
        change(store, "apply", text=text)


def test_anchors_share_fields(store):
    change(store, "apply", text="datasets:\n- &gold {name: mart, tags: gold}\n- {<<: *gold, name: users}")
    assert len(rows(store, t.labels)) == 2


def test_a_full_name_may_come_before_its_first_event(store):
    text = "datasets:\n- {name: 'postgresql://db/later', tags: pii}\n- {name: users, columns: {phone: {tags: x}}}"
    assert change(store, "apply", text=text, source="c.yaml")["warnings"] == [
        "c.yaml, line 2: no event has named 'postgresql://db/later' yet",
        "c.yaml, line 3: 'users' has no column 'phone'. It has 'email', 'id'",
    ]
    load(store, run("late", 1, [], ["later"]))
    assert [each["name"] for each in ask(store, "pii")["findings"]] == ["later"]
