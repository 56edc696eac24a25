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
_UNITS = {"second": SECOND, "minute": MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY}
_SPELLINGS = {"sec": SECOND, "min": MINUTE, "hr": HOUR, **_UNITS}
_AMOUNT = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]+) ?")
_LONGEST_SPAN = 3660 * DAY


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


def parse_span(text: str) -> int:
    """A length of time.

    >>> parse_span("1d 2h") == parse_span("26 hours") == 26 * HOUR
    True
    """
    units = _SPELLINGS | {f"{name}s": unit for name, unit in _SPELLINGS.items()}
    units |= {name[0]: unit for name, unit in _UNITS.items()}
    plain = " ".join(text[:100].lower().split())
    amounts = _AMOUNT.findall(plain)
    if _AMOUNT.sub("", plain) or not amounts or any(name not in units for _, name in amounts):
        raise ContrailError(f"{text[:60]!r} is not a length of time, such as 90m, 26h, 3d or 2w")
    span = round(sum(float(number) * units[name] for number, name in amounts))
    if not SECOND <= span <= _LONGEST_SPAN:
        raise ContrailError(f"{text[:60]!r} is not between a second and ten years")
    return span


def now() -> int:
    return time.time_ns() // 1000


def _long_form(text: str) -> str:
    short = _SHORT_FORM.fullmatch(text.strip())
    return f"{short[1]}T{short[2] or '00:00'}{short[3] or ':00'}{short[4] or ''}" if short else text
