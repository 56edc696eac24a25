import pytest

from contrail.model.times import format_time, parse_time
from contrail.support.errors import ContrailError


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("2026-05-12T09:30:00.5+02:00", "2026-05-12T07:30:00.500000Z"),
        ("2026-05-12T07:30:00.123456111Z", "2026-05-12T07:30:00.123456Z"),
        ("2026-05-12T09:30+02:00[Europe/Berlin]", "2026-05-12T07:30:00Z"),
        ("2026-05-12 07:30:00", "2026-05-12T07:30:00Z"),
        ("2026-05-12", "2026-05-12T00:00:00Z"),
        ("1969-12-31T23:59:59Z", "1969-12-31T23:59:59Z"),
    ],
)
def test_times_are_read_as_producers_and_people_write_them(text, wanted):
    assert format_time(parse_time(text)) == wanted


@pytest.mark.parametrize("text", ["", "yesterday", "01/02/2026", "2026-02-30", "9999-12-31T23:59:59-01:00", "\ud800"])
def test_anything_else_is_refused(text):
    with pytest.raises(ContrailError, match="ISO 8601"):
        parse_time(text)
