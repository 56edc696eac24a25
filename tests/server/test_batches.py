import json

from hypothesis import given
from hypothesis import strategies as st

from contrail.server import batches

TEXTS = st.text('[]{}",\\: aé\n', max_size=6)
VALUES = st.recursive(st.none() | TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8)


@given(st.lists(VALUES, max_size=4), st.lists(VALUES, max_size=4), st.sampled_from([None, 2]))
def test_the_neighbours_of_an_element_that_is_not_json_come_out_intact(before, after, indent):
    elements = [*before, float("inf"), *after]
    assert list(map(json.loads, batches.split(json.dumps(elements, indent=indent).encode()))) == elements
