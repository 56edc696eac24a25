import pytest

from contrail.answers.questions.why.row_counts import is_sudden
from tests.support.events import load, run, when
from tests.support.why import causes, evidence, table


@pytest.mark.parametrize(
    ("earlier", "rows", "expected"),
    [
        ([1000, 1010, 990], 600, True),
        ([1000, 1010, 990], 2000, True),
        ([1000, 1010, 990], 1100, False),
        ([100, 200, 300, 400, 500], 600, False),
        ([1000, 1000, 1000, 1000, 1000, 200, 210], 205, False),
        ([1000, 1000, 1000, 1000, 5], 1000, False),
        ([27_000, 56_000], 80_000, False),
        ([100, 200, 400, 800], 1600, False),
        ([100, 200, 300, 400, 500], 500, False),
        ([100, 200, 300, 400, 500], 300, True),
        ([100, 200, 300, 400, 500], 1000, True),
        ([1000, 1010, 1020], 2040, True),
        ([3, 4, 3], 6, False),
        ([3, 4, 3], 0, True),
        ([0, 4, 0], 0, False),
    ],
)
def test_what_counts_as_sudden(earlier, rows, expected):
    assert is_sudden(rows, earlier) is expected


def test_a_table_that_has_grown_from_its_first_day_has_no_cause_until_it_shrinks(store):
    for day, rows in enumerate([27_000, 56_000, 80_000, 110_000]):
        load(store, run("load", day, [], [table("mart", rows)]))
    assert causes(store) == causes(store, since=when(0, 5)) == []
    load(store, run("load", 4, [], [table("mart", 60_000)]))
    assert evidence(store) == [
        "The row count of mart fell to 60,000 at 2026-05-15 00:01:00 UTC. It was 110,000 before."
    ]
