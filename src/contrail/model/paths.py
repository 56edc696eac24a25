"""Fold the paths of a dataset's partitions and part files into the dataset's own name."""

import re
from datetime import date
from typing import NamedTuple
from urllib.parse import unquote

from contrail.model.run_marks import UUID, names_a_run, without_marks


class Folded(NamedTuple):
    name: str
    partition: str | None
    """What was folded away, apart from part files and globs. A value other than a date is masked, as in `country=*`."""


_YEAR = r"(?:19|20)\d\d"
_MONTH = r"(?:0[1-9]|1[0-2])"
_HOUR = r"(?:[01]\d|2[0-3])"
_COLON = r"(?:[-:_]|%3A)?"
_TIME = rf"{_HOUR}(?:{_COLON}[0-5]\d){{0,2}}(?:\.\d{{1,9}})?(?:Z|(?:[-+]|%2B)\d\d{_COLON}\d\d)?"
_DATE = re.compile(
    rf"(?<![0-9A-Za-z])(?P<year>{_YEAR})(?P<dash>[-_.]?)(?P<month>\d\d)(?P=dash)(?P<day>\d\d)"
    rf"(?:(?:[-T_ ]|%20)?{_TIME})?(?![0-9A-Za-z])",
    re.ASCII,
)
_YEAR_AND_MONTH = re.compile(rf"{_YEAR}-{_MONTH}", re.ASCII)
_DATE_FOLDERS = re.compile(rf"({_YEAR})/(\d\d?)(?:/(\d\d?)(?:/{_HOUR})?)?(?=/|\Z)", re.ASCII)
_DATE_KEY = re.compile(r"(?:.*_)?(?:dt|ds|ts|date|day|month|time|timestamp|hour)|date_.*|.*date|yyyymmdd", re.I)
_DATE_PARTS = {
    "year": re.compile(_YEAR),
    "quarter": re.compile(r"Q?[1-4]", re.I),
    "month": re.compile(rf"0?[1-9]|1[0-2]|{_YEAR}{_MONTH}"),
    "week": re.compile(r"[0-4]?\d|5[0-3]"),
    "day": re.compile(r"0?[1-9]|[12]\d|3[01]"),
    "hour": re.compile(rf"\d|{_HOUR}"),
    "minute": re.compile(r"[0-5]?\d"),
}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

_EXTENSIONS = r"(?:\.[a-z][a-z0-9]*)*"
_PART_FILE = re.compile(
    rf"""
    \.?part(?:-[mr])?[-._]\d+(?:[-_](?:tid|[0-9a-f]+))*{_EXTENSIONS}  # Spark, Hadoop, pyarrow, dask
    | \d+\.part | \d{{6}}_\d+(?:_copy_\d+)?{_EXTENSIONS}                   # dask's CSV, Hive
    | [0-9a-f]{{32}}(?:-\d+{_EXTENSIONS}|{_EXTENSIONS}\.parquet)           # pyarrow, awswrangler
    | data_(?:{UUID}|\d+_\d+_\d+){_EXTENSIONS} | data_\d+\.parquet        # DuckDB, Snowflake
    | \d{{5}}-\d+-{UUID}(?:-\d+)*{_EXTENSIONS} | \d{{4}}_part_\d\d{_EXTENSIONS}  # Iceberg, Redshift
    | 0000[0-9a-f]{{4,}}\.(?:parquet|csv|ipc|jsonl?|avro){_EXTENSIONS}     # polars, BigQuery
    | \.?_(?:SUCCESS|metadata|common_metadata)(?:\.crc)?
    """,
    re.VERBOSE | re.ASCII,
)
# People give such names to files of their own too, so they count as parts only inside a partition or a named root.
_NUMBERED_FILE = re.compile(rf"(?:data_?)?\d+\.(?:parquet|csv|ipc|arrow|orc|avro){_EXTENSIONS}|data_\d+{_EXTENSIONS}")
_WILDCARD = re.compile(rf"\*+{_EXTENSIONS}(?:\.?\*)?|(?:part[-._]|data_)\*{_EXTENSIONS}")


def fold_path(path: str, *, root: str | None = None) -> Folded:
    """Split a file's path or an object's key into the dataset that it belongs to, and its partition.

    Dates, date partitions, the marks of a run, part files and wildcards are folded. Other `key=value` segments are
    folded only below `root`, a folder that a reader or writer named. A date or a mark inside a longer name becomes `*`,
    as a glob would spell it.

    >>> fold_path("ev/dt=2026-05-12/part-0.parquet")
    Folded(name='ev', partition='dt=2026-05-12')
    >>> fold_path("/lake/ev/country=DE/orders_2026-05-12.csv", root="/lake/ev")
    Folded(name='/lake/ev/orders_*.csv', partition='country=*/2026-05-12')
    """
    segments = path.rstrip("/").split("/")
    root_depth = _root_depth(segments, root)
    kept: list[str] = []
    partition: list[str] = []
    position = 0
    in_partition = False
    while position < len(segments):
        folders = _date_folders(segments[position : position + 4])
        if folders:
            partition.append(folders)
            position += folders.count("/") + 1
            in_partition = True
            continue
        segment = segments[position]
        below_root = position >= root_depth
        position += 1
        if position == len(segments) and _is_part_file(segment, in_partition or below_root):
            break
        name, folded = _fold_segment(segment, kept[-1] if kept else "", below_root)
        if name is not None:
            kept.append(name)
        partition += folded
        in_partition = name is None or "=" in segment
    return Folded("/".join(kept) or "/", "/".join(partition) or None)


def without_dates(segment: str) -> str:
    """
    >>> without_dates("orders_2026-05-12.csv")
    'orders_*.csv'
    """
    return _DATE.sub(lambda match: "*" if _is_valid(match) else match[0], segment)


def is_part_file(name: str) -> bool:
    """Whether a file's name is one that a library or a job gives to one part of a dataset."""
    is_only_a_mark = _WILDCARD.fullmatch(without_marks(name, "", ("uuid", "time")).segment) and "*" not in name
    return bool(is_only_a_mark) or _is_part_file(name, in_dataset=True)


def _is_part_file(name: str, in_dataset: bool) -> bool:
    if _PART_FILE.fullmatch(name):
        return True
    return in_dataset and bool(_NUMBERED_FILE.fullmatch(name)) and not _DATE.match(name)


def _root_depth(segments: list[str], root: str | None) -> int:
    """How many segments the root takes up; all of them where the path is not below it."""
    if root is None:
        return len(segments)
    above = root.rstrip("/").split("/") if root.strip("/") else []
    if segments[: len(above)] != above:
        return len(segments)
    return len(above)


def _fold_segment(segment: str, folder: str, below_root: bool) -> tuple[str | None, list[str]]:
    """What stays of a segment in the dataset's name, and what it adds to the partition."""
    key, equals, value = segment.partition("=")
    if key and equals:
        if _is_date_partition(key, unquote(value)):
            return None, [segment]
        if "*" in value:
            return None, []
        if below_root or names_a_run(key, value, is_time=bool(_DATE_KEY.fullmatch(key))):
            return None, [f"{key}=*"]
        return segment, []
    if _YEAR_AND_MONTH.fullmatch(segment):
        return None, [segment]
    # A UUID may begin like a date, and a date may look like a counter.
    segment, uuids = without_marks(segment, folder, ("uuid",))
    dates = [match[0] for match in _DATE.finditer(segment) if _is_valid(match)]
    if dates:
        segment = without_dates(segment)
    segment, numbers = without_marks(segment, folder, ("time", "number"))
    folded = [*dates, *uuids, *numbers]
    if _WILDCARD.fullmatch(segment):
        return None, folded
    return segment, folded


def _is_date_partition(key: str, value: str) -> bool:
    part = _DATE_PARTS.get(key.lower().rpartition("_")[2])
    if (part and part.fullmatch(value)) or _YEAR_AND_MONTH.fullmatch(value):
        return True
    match = _DATE.fullmatch(value)
    if match:
        # Eight digits may as well be a customer's number, so the key has to speak of time.
        return _is_valid(match) and bool(match["dash"] or _DATE_KEY.fullmatch(key))
    return value == _NULL_PARTITION and bool(part or _DATE_KEY.fullmatch(key))


def _date_folders(segments: list[str]) -> str | None:
    """The leading segments that spell a date, as in `2026/05/12`, with or without the day or an hour."""
    if len(segments[0]) != 4:
        return None
    match = _DATE_FOLDERS.match("/".join(segments))
    if not match:
        return None
    year, month, day = match[1], match[2], match[3]
    if not _is_date(year, month, day or "1"):
        return None
    if not day and len(month) == 1:
        return None  # `2026/5` may as well be two numbers
    return match[0]


def _is_valid(match: re.Match[str]) -> bool:
    return _is_date(match["year"], match["month"], match["day"])


def _is_date(year: str, month: str, day: str) -> bool:
    try:
        date(int(year), int(month), int(day))
    except ValueError:
        return False
    return True
