"""`pii` remembers a copy until it is overwritten or dropped."""

import pytest

from tests.answers.test_pii import USERS, found
from tests.support.columns import derived
from tests.support.events import dag_run, dataset, load, run, schema, task

COPIED = run("job", 1, [USERS], [derived("archive", id="users:id", contact="users:email")], code="1")
STOPPED = run("job", 3, [USERS], [derived("archive", id="users:id", contact="")], code="2")
STILL_THERE = {("archive", "contact"): "certain"}


def changed(how, output):
    output = dataset(output) if isinstance(output, str) else output
    return output | {"facets": output["facets"] | {"lifecycleStateChange": {"lifecycleStateChange": how}}}


def altered(*columns):
    return run("alter", 5, [], [changed("ALTER", dataset("archive", schema=schema(*columns)))])


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (run("other", 5, [], ["archive"]), STILL_THERE),
        (run("other", 5, [], [changed("DROP", "users")]), STILL_THERE),
        (run("other", 5, [], [changed("OVERWRITE", "archive")], end="FAIL"), STILL_THERE),
        (run("other", 5, [], [changed("OVERWRITE", "archive")]), {}),
        (run("other", 5, [], [changed("TRUNCATE", "archive")]), {}),
        (run("other", 5, [], [changed("DROP", "archive")]), {}),
        (altered("id"), {}),
        (altered("id", "mail"), {("archive", "mail"): "possible"}),
        (run("on", 5, ["archive"], [derived("list", to="archive:contact")]), STILL_THERE | {("list", "to"): "certain"}),
    ],
)
def test_a_copy_stays_until_it_is_cleared(store, later, expected):
    load(store, COPIED, STOPPED, later)
    assert found(store) == expected


@pytest.mark.parametrize(
    ("days", "how", "expected"),
    [((2, 6), "ALTER", {("list", "to"): "possible"}), ((2, 6), "OVERWRITE", {}), ((6, 7), "ALTER", {})],
)
def test_what_a_cleared_table_passed_on_in_time_is_remembered(store, days, how, expected):
    load(store, COPIED, STOPPED, run("clear", 4, [], [changed("TRUNCATE", "archive")]))
    load(store, *(run("on", day, ["archive"], [changed(how, derived("list", to="archive:contact"))]) for day in days))
    assert found(store) == expected


def test_a_removed_tasks_copy_ends_when_it_is_overwritten(store):
    load(store, task("d", "copy", 0, [USERS], [derived("archive", contact="users:email")]), dag_run("d", 1, ["other"]))
    assert found(store) == STILL_THERE
    load(store, run("other", 5, [], [changed("OVERWRITE", "archive")]))
    assert found(store) == {}


def test_older_files_of_a_folder_keep_a_column_that_newer_ones_lack(store):
    for day, columns in enumerate([{"contact": "users:email"}, {"id": "users:id"}]):
        part = derived(f"ev/dt=2026-05-1{day}/part-0.parquet", namespace="s3://lake", **columns)
        load(store, run("job", day, [USERS], [changed("OVERWRITE", part)], code=str(day)))
    assert found(store) == {("ev", "contact"): "certain"}


def test_earlier_code_without_column_lineage_may_have_copied_anything(store):
    load(store, run("job", 1, [USERS], ["archive"], code="1"), STOPPED)
    assert found(store) == {("archive", None): "possible"}
