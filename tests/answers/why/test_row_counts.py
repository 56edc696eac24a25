import pytest

from contrail.answers.questions.why.row_counts import is_sudden


@pytest.mark.parametrize(
    ("earlier", "rows", "expected"),
    [
        ([1000, 1010, 990], 600, True),
        ([1000, 1010, 990], 2000, True),
        ([1000, 1010, 990], 1100, False),
        ([100, 200, 300, 400, 500], 600, False),
        ([1000, 1000, 1000, 1000, 1000, 200, 210], 205, False),
        ([1000, 1000, 1000, 1000, 5], 1000, False),
        ([3, 4, 3], 6, False),
        ([3, 4, 3], 0, True),
        ([0, 4, 0], 0, False),
    ],
)
def test_what_counts_as_sudden(earlier, rows, expected):
    assert is_sudden(rows, earlier) is expected
