"""Times are whole microseconds since the epoch, which order and compare alike in every database."""

import re
import time
from datetime import datetime, timedelta, timezone
from typing import overload

import msgspec

from contrail.support.errors import ContrailError

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)
# Java leaves out seconds that are zero and may add a zone's name. People leave out the whole time of day.
_SHORT_FORM = re.compile(r"(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(:[\d.]+)?)?([Zz]|[-+][\d:]+)?(?:\[.*\])?")


def parse_time(text: str) -> int:
    """An ISO 8601 date or time. Without an offset it is in UTC."""
    try:
        try:
            moment = msgspec.convert(text, datetime)
        except msgspec.ValidationError:
            moment = msgspec.convert(_long_form(text), datetime)
        moment = moment.astimezone(timezone.utc) if moment.tzinfo else moment.replace(tzinfo=timezone.utc)
    except (msgspec.ValidationError, OverflowError, UnicodeError):
        raise ContrailError(f"{text[:60]!r} is not an ISO 8601 time, such as 2026-05-12T07:30:00Z") from None
    return (moment - _EPOCH) // _MICROSECOND


@overload
def format_time(at: int) -> str: ...
@overload
def format_time(at: int | None) -> str | None: ...
def format_time(at: int | None) -> str | None:
    return None if at is None else (_EPOCH + at * _MICROSECOND).isoformat().replace("+00:00", "Z")


def now() -> int:
    return time.time_ns() // 1000


def _long_form(text: str) -> str:
    short = _SHORT_FORM.fullmatch(text.strip())
    return f"{short[1]}T{short[2] or '00:00'}{short[3] or ':00'}{short[4] or ''}" if short else text
