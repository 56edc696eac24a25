import datetime as dt
from zoneinfo import ZoneInfo

import isodate
import pendulum
import pytest
import pytz
from dateutil import relativedelta, tz

from tests.xcom.support import assert_same

TWICE = dt.datetime(2024, 10, 27, 2, 30, 0, 1)  # Berlin's clocks show this twice
VALUES = [
    *(dt.date.min, dt.datetime.max, dt.timedelta.min, dt.time(1, 2, 3, 4, dt.timezone.utc)),
    TWICE.replace(tzinfo=ZoneInfo("Europe/Berlin"), fold=1),
    TWICE.replace(tzinfo=dt.timezone(dt.timedelta(hours=-3, seconds=1), "odd")),
    TWICE.replace(tzinfo=pendulum.timezone("Europe/Berlin")),
    *(pytz.timezone("Europe/Berlin").localize(TWICE, is_dst=summer) for summer in (True, False)),
    *(TWICE.replace(tzinfo=zone) for zone in (pytz.utc, pytz.FixedOffset(90), pytz.timezone("Etc/GMT+5"))),
    *(TWICE.replace(tzinfo=zone) for zone in (tz.tzutc(), tz.tzlocal(), tz.tzoffset("x", 60), tz.gettz("Asia/Tokyo"))),
    *(pendulum.datetime(2024, 10, 27, 2, 30, tz="Europe/Berlin", fold=fold) for fold in (0, 1)),
    *(pendulum.parse("2024-01-01T00:00:00+05:30"), pendulum.datetime(2024, 1, 1), pendulum.naive(2024, 1, 1)),
    *(pendulum.date(2024, 2, 29), pendulum.time(1, 2), pendulum.timezone("Asia/Tokyo"), ZoneInfo("UTC")),
    *(pendulum.duration(years=1, months=2, days=3, microseconds=4), pendulum.duration(days=-1, hours=1)),
    pendulum.datetime(2024, 3, 1) - pendulum.datetime(2023, 1, 31),
    *(TWICE.isocalendar(), pendulum.SUNDAY),
    relativedelta.relativedelta(months=1, day=31, weekday=relativedelta.FR(-1)),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_value_comes_back_with_its_zone(round_trip, value):
    assert_same(round_trip(value), value)
    assert repr(round_trip(value)) == repr(value)


def test_a_librarys_own_time_zone_comes_back_as_its_offset(round_trip):
    value = dt.datetime(2026, 5, 12, 8, tzinfo=isodate.FixedOffset(2, 0, "CEST"))
    back = round_trip(value)
    assert (back, back.isoformat(), back.tzname()) == (value, "2026-05-12T08:00:00+02:00", "CEST")
