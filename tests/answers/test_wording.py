import pytest

from contrail.answers.wording import scope_text


@pytest.mark.parametrize(
    ("systems", "text"),
    [
        (["file", "s3://lake"], "may reach local files, s3://lake"),
        (["*", "file"], "may reach anything, such as local files"),
        (["*"], "may reach anything"),
        ([], ""),
    ],
)
def test_an_open_gap_does_not_look_limited_to_the_systems_that_it_names(systems, text):
    assert scope_text({"systems": systems}) == text
