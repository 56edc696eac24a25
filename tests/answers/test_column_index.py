from hypothesis import given
from hypothesis import strategies as st

from contrail.answers.column_index import ColumnIndex

NAMES = st.text("aAb.*-/", max_size=4)


def overlap_by_definition(one, other):
    one, other = one.casefold(), other.casefold()
    return one == other or "*" in (one, other) or one.startswith(f"{other}.") or other.startswith(f"{one}.")


@given(st.lists(NAMES), NAMES)
def test_the_index_finds_what_comparing_each_name_would(names, column):
    expected = [name for name in names if overlap_by_definition(name, column)]
    assert list(ColumnIndex.of_names(names).overlapping(column)) == expected
