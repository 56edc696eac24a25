"""Dates, times and zones: the standard library's, and without importing them, other libraries'."""

import datetime as dt
import functools
import itertools
import pkgutil
import zoneinfo
from collections.abc import Callable, Iterable
from typing import Any

from contrail.xcom.codecs import Codec, bulk, class_name, simple
from contrail.xcom.codecs.subclasses import warn_once
from contrail.xcom.errors import UnstorableValue

_NAMELESS_ZONE = "its time zone was read from a file and has no name. Use `ZoneInfo(name)`."
_RELATIVE_FIELDS = (
    *("years", "months", "days", "leapdays", "hours", "minutes", "seconds", "microseconds"),
    *("year", "month", "day", "weekday", "hour", "minute", "second", "microsecond"),
)


def _foreign(name: str, split: Callable[[Any], list[Any]], join: Callable[..., Any] | None = None) -> Codec:
    """A codec for the class of that name. `join` is given the class, and by default calls it."""

    @functools.cache
    def load() -> Any:
        return pkgutil.resolve_name(":".join(name.rsplit(".", 1)))

    def build(*parts: Any) -> Any:
        kind = load()
        return join(kind, *parts) if join else kind(*parts)

    return simple(name, lambda kind: class_name(kind) == name, split, build)


def _split_date(value: dt.date) -> list[Any]:
    return [value.year, value.month, value.day]


def _split_time(value: dt.time | dt.datetime) -> list[Any]:
    return [value.hour, value.minute, value.second, value.microsecond, _storable_zone(value), value.fold]


def _storable_zone(value: dt.time | dt.datetime) -> dt.tzinfo | None:
    """Many libraries have a class of time zone of their own, over which the default backend fails no push."""
    zone = value.tzinfo
    kind: type = type(zone)
    offset = None if zone is None or _has_codec(kind) else value.utcoffset()
    if offset is None:
        return zone
    warn_once(kind, "a fixed offset from UTC", "no task could make that time zone again")
    name = value.tzname()
    return dt.timezone(offset, name) if name else dt.timezone(offset)


@functools.cache
def _has_codec(kind: type) -> bool:
    return any(codec.handles(kind) for codec in CODECS)


def _split_datetime(value: dt.datetime) -> list[Any]:
    return _split_date(value) + _split_time(value)


def _with_fold(kind: Any, *parts: Any) -> Any:
    return kind(*parts[:-1], fold=parts[-1])


def _typed_column(kind: type) -> Codec:
    return bulk.simple_column_of(
        kind.__name__, lambda values: [bulk.pack_typed(values)], lambda packed: bulk.unpack_typed(packed, kind)
    )


def _zones_and_folds(values: list[Any]) -> tuple[list[Any] | None, list[int]]:
    """Each value's zone, or None if no value has one, and the positions of the values whose `fold` is set."""
    folds = list(itertools.compress(itertools.count(), bulk.attribute_of_each(values, "fold")))
    zones = bulk.attribute_of_each(values, "tzinfo")
    kinds = set(map(type, zones)) - {type(None)}
    if not kinds:
        return None, folds
    if not all(map(_has_codec, kinds)):
        zones = list(map(_storable_zone, values))
    return zones, folds


def _with_folds(values: list[Any], folds: list[int]) -> list[Any]:
    for position in folds:
        values[position] = values[position].replace(fold=1)
    return values


def _split_datetimes(values: list[dt.datetime]) -> list[Any]:
    zones, folds = _zones_and_folds(values)
    if zones:  # `combine` takes a zone off, or puts one on, several times quicker than `replace`
        values = list(map(dt.datetime.combine, values, map(dt.datetime.time, values)))
    return [bulk.pack_typed(values), zones, folds]


def _join_datetimes(packed: bytes, zones: list[Any] | None, folds: list[int]) -> list[Any]:
    values = bulk.unpack_typed(packed, dt.datetime)
    if zones:
        values = list(map(dt.datetime.combine, values, map(dt.datetime.time, values), zones))
    return _with_folds(values, folds)


def _split_times(values: list[dt.time]) -> list[Any]:
    zones, folds = _zones_and_folds(values)
    if zones:
        values = _in_zones(values, itertools.repeat(None))
    return [bulk.pack_typed(values), zones, folds]


def _join_times(packed: bytes, zones: list[Any] | None, folds: list[int]) -> list[Any]:
    values = bulk.unpack_typed(packed, dt.time)
    if zones:
        values = _in_zones(values, zones)
    return _with_folds(values, folds)


def _in_zones(times: list[dt.time], zones: Iterable[Any]) -> list[dt.time]:
    return list(map(dt.datetime.timetz, map(dt.datetime.combine, itertools.repeat(dt.date.min), times, zones)))


def _split_timezone(zone: dt.timezone) -> list[Any]:
    offset, *name = zone.__getinitargs__()  # type: ignore[attr-defined]
    return [offset // dt.timedelta(microseconds=1), *name]


def _zone_key(zone: zoneinfo.ZoneInfo) -> list[Any]:
    if zone.key is None:
        raise UnstorableValue(_NAMELESS_ZONE)
    return [zone.key]


def _split_duration(value: Any) -> list[Any]:
    # pendulum counts a year as 365 days and a month as 30 in the timedelta that it extends.
    days, seconds, microseconds = (
        getattr(dt.timedelta, name).__get__(value) for name in ("days", "seconds", "microseconds")
    )
    return [days - 365 * value.years - 30 * value.months, seconds, microseconds, value.years, value.months]


def _join_duration(kind: Any, days: int, seconds: int, microseconds: int, years: int, months: int) -> Any:
    return kind(days, seconds, microseconds, years=years, months=months)


def _split_pytz(zone: Any) -> list[Any]:
    # Its reduction is a function, then the zone's name and which of the zone's offsets this instance stands for.
    return [zone.zone] if zone.zone == "UTC" else list(zone.__reduce__()[1])


def _join_pytz(name: str, *offset: Any) -> Any:
    return pkgutil.resolve_name("pytz.tzinfo:unpickler")(name, *offset)


def _is_pytz_zone(kind: type) -> bool:
    return kind.__module__.startswith("pytz") and bool(getattr(kind, "zone", None))


def _split_tzfile(zone: Any) -> list[Any]:
    name = str(zone._filename).rpartition("zoneinfo/")[2]
    if pkgutil.resolve_name("dateutil.tz:gettz")(name) != zone:
        raise UnstorableValue(_NAMELESS_ZONE)
    return [name]


def _join_tzfile(_: Any, name: str) -> Any:
    zone = pkgutil.resolve_name("dateutil.tz:gettz")(name)
    if zone is None:
        raise LookupError(f"this machine does not know the time zone {name!r}")
    return zone


def _join_pydantic_zone(kind: Any, offset: dt.timedelta) -> Any:
    return kind(int(offset.total_seconds()))


CODECS = [
    simple("date", dt.date, _split_date, dt.date),
    simple("time", dt.time, _split_time, lambda *parts: _with_fold(dt.time, *parts)),
    simple("datetime", dt.datetime, _split_datetime, lambda *parts: _with_fold(dt.datetime, *parts)),
    simple("timedelta", dt.timedelta, lambda value: [value.days, value.seconds, value.microseconds], dt.timedelta),
    _typed_column(dt.date),
    _typed_column(dt.timedelta),
    bulk.simple_column_of("time", _split_times, _join_times),
    bulk.simple_column_of("datetime", _split_datetimes, _join_datetimes),
    simple(
        "timezone",
        dt.timezone,
        _split_timezone,
        lambda offset, *name: dt.timezone(dt.timedelta(microseconds=offset), *name),
    ),
    simple("ZoneInfo", zoneinfo.ZoneInfo, _zone_key, zoneinfo.ZoneInfo),
    simple(
        "IsoCalendarDate",
        type(dt.date.min.isocalendar()),
        list,
        lambda *parts: dt.date.fromisocalendar(*parts).isocalendar(),
    ),
    _foreign("pydantic_core._pydantic_core.TzInfo", lambda zone: [zone.utcoffset(None)], _join_pydantic_zone),
    _foreign("pendulum.day.WeekDay", lambda day: [day.value]),
    _foreign("pendulum.date.Date", _split_date),
    _foreign("pendulum.time.Time", _split_time, _with_fold),
    _foreign("pendulum.datetime.DateTime", _split_datetime, _with_fold),
    _foreign("pendulum.duration.Duration", _split_duration, _join_duration),
    _foreign("pendulum.interval.Interval", lambda value: list(value.__reduce__()[1])),
    _foreign("pendulum.tz.timezone.Timezone", lambda zone: [zone.name]),
    _foreign("pendulum.tz.timezone.FixedTimezone", lambda zone: [zone.offset, zone.name]),
    simple("pytz", _is_pytz_zone, _split_pytz, _join_pytz),
    _foreign(
        "pytz._FixedOffset",
        lambda zone: [zone.utcoffset(None) // dt.timedelta(minutes=1)],
        lambda _, minutes: pkgutil.resolve_name("pytz:FixedOffset")(minutes),
    ),
    _foreign("dateutil.tz.tz.tzutc", lambda _: []),
    _foreign("dateutil.tz.tz.tzlocal", lambda _: []),
    _foreign("dateutil.tz.tz.tzoffset", lambda zone: [zone.tzname(None), zone.utcoffset(None)]),
    _foreign("dateutil.tz.tz.tzfile", _split_tzfile, _join_tzfile),
    _foreign("dateutil.zoneinfo.tzfile", _split_tzfile, _join_tzfile),
    _foreign("dateutil._common.weekday", lambda day: [day.weekday, day.n]),
    _foreign(
        "dateutil.relativedelta.relativedelta",
        lambda delta: [{name: getattr(delta, name) for name in _RELATIVE_FIELDS}],
        lambda kind, fields: kind(**fields),
    ),
]
