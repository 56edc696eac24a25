"""When a DAG is due, by the timetable in Airflow's events."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from croniter import croniter

from contrail.answers.run_facts import dig
from contrail.answers.wording import span_text
from contrail.model.facets import Json
from contrail.model.times import DAY, HOUR, MINUTE, SECOND

_NO_SCHEDULE = ("", "none", "never, external triggers only", "@once", "@continuous", "asset", "dataset")
_UNITS = {"years": 366 * DAY, "months": 31 * DAY, "weeks": 7 * DAY, "days": DAY}
_UNITS |= {"hours": HOUR, "minutes": MINUTE, "seconds": SECOND}
_MOST_EXPRESSIONS = 50
_LONGEST_EXPRESSION = 1000
_LONGEST_INTERVAL = 3660 * DAY


@dataclass(frozen=True)
class Cron:
    """It is followed on the wall clock, as Airflow does."""

    expressions: tuple[str, ...]
    zone: tzinfo

    def next_after(self, at: int) -> int:
        return min(self._instant(each.get_next(datetime)) for each in self._from(at))

    def delay_of(self, at: int) -> int:
        """How long after it was due a run began that began at this time."""
        return max(at - max(self._instant(each.get_prev(datetime)) for each in self._from(at + SECOND)), 0)

    def __str__(self) -> str:
        return f"on the schedule {' and '.join(self.expressions)} ({self.zone})"

    def _from(self, at: int) -> list[croniter]:
        wall_clock = datetime.fromtimestamp(at // SECOND, self.zone).replace(tzinfo=None)
        return [croniter(expression, wall_clock) for expression in self.expressions]

    def _instant(self, wall_clock: datetime) -> int:
        """Where the clocks change, a time may mean either of two instants. The later one raises no false alarm."""
        return SECOND * max(int(wall_clock.replace(tzinfo=self.zone, fold=fold).timestamp()) for fold in (0, 1))


@dataclass(frozen=True)
class Interval:
    length: int

    def next_after(self, at: int) -> int:
        return at + self.length

    def delay_of(self, at: int) -> int:
        return 0

    def __str__(self) -> str:
        return f"every {span_text(self.length)}"


@dataclass(frozen=True)
class OnAssets:
    count: int
    needs_all: bool


class OnDemand:
    """Nothing says when it runs, however steadily it has."""


Schedule = Cron | Interval | OnAssets | OnDemand


def schedule_in(run_facets: Json) -> Schedule | None:
    """None where the run tells none that Contrail can follow."""
    dag = dig(run_facets, dict, "airflow", "dag") or dig(run_facets, dict, "airflowDagRun", "dag") or {}
    timetable = dig(dag, dict, "timetable")
    # A schedule of both Assets and times holds the latter in a timetable of its own.
    times = dig(timetable, dict, "timetable", "__var") or timetable or {}
    condition = dig(timetable, dict, "asset_condition") or dig(timetable, dict, "dataset_condition")
    summary = dig(dag, str, "timetable_summary") or dig(dag, str, "schedule_interval") or ""

    found = _cron(times.get("expressions") or [times.get("expression")], times.get("timezone")) or _interval(times)
    if found:
        return found
    if times.keys() & {"event_dates", "default_partition_mapper"}:
        return OnDemand()
    if condition:
        kinds = list(_kinds(condition))
        return OnAssets(count=kinds.count("asset"), needs_all="all" in kinds)
    if not timetable and (summary or timetable is not None) and summary.lower() in _NO_SCHEDULE:
        return OnDemand()
    return None if timetable else _cron([summary], "UTC")


def _cron(expressions: Any, zone: Any) -> Cron | None:
    if not isinstance(expressions, list) or not 0 < len(expressions) <= _MOST_EXPRESSIONS:
        return None
    if not all(isinstance(each, str) and 0 < len(each) <= _LONGEST_EXPRESSION for each in expressions):
        return None
    with contextlib.suppress(ValueError, LookupError, TypeError, OSError, OverflowError):
        if isinstance(zone, int):
            cron = Cron(tuple(expressions), timezone(timedelta(seconds=zone)))
        else:
            cron = Cron(tuple(expressions), ZoneInfo(zone or "UTC"))
        cron.next_after(0)  # refuses what is no cron expression, and the 31st of February
        return cron
    return None


def _interval(timetable: Json) -> Interval | None:
    delta = timetable.get("delta")
    amounts = delta if isinstance(delta, dict) else {"seconds": delta}
    numbers = {name: amount for name, amount in amounts.items() if isinstance(amount, int | float)}
    length = sum(numbers.get(name, 0) * unit for name, unit in _UNITS.items())
    return Interval(int(length)) if SECOND <= length <= _LONGEST_INTERVAL else None


def _kinds(condition: Any) -> Iterator[str]:
    """`asset` for each one in a condition, and `all` for each part that waits for several."""
    parts = dig(condition, list, "objects")
    if parts is None:
        yield "asset"
        return
    if len(parts) > 1 and not str(condition.get("__type")).endswith("any"):
        yield "all"
    for part in parts:
        yield from _kinds(part)
