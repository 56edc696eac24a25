"""Find the UUIDs, epoch times and counters that tell one run's file from the next one's.

The same kinds of text also tell customers or tables apart, so the word before each decides.
"""

import re
from typing import NamedTuple

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"

_MARK = re.compile(
    rf"""
    (?<![0-9a-z])
    (?: (?P<uuid>{UUID}|[0-9a-f]{{32}})
      | (?P<time>1[4-9]\d{{8}}(?:(?:\d{{3}}){{1,3}}|\.\d{{1,9}})?)  # from 2014 to 2033, down to nanoseconds
      | (?P<number>\d{{6,}})
    )
    (?![0-9a-z])
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_SUFFIX = re.compile(r"\.[a-z][a-z0-9]{0,7}\Z", re.IGNORECASE | re.ASCII)
_LAST_WORD = re.compile(r"([A-Z]?[a-z]+|[A-Z]+)(?:[-_]?(?:I[dD])|[-_](?i:uuid|id|no|nr|number))?[-_. =]*\Z")
_WORD_ROOM = 40

_RUN_WORDS = "runs?|batch(?:es)?|executions?|invocations?"
_RUN = re.compile(_RUN_WORDS)
_STEP = re.compile(
    f"{_RUN_WORDS}|attempt|backup|chunk|dump|export|extract|increment|load|offset|output|seq|sequence|snapshot"
)
_PARTY = re.compile(
    "account|acct|campaign|client|company|cust|customer|dataset|device|employee|id|member|merchant|org|organi[sz]ation"
    "|partner|patient|person|product|project|sensor|shop|site|sku|station|store|supplier|table|tenant|user|vendor"
    "|workspace|zip"
)
"""One of these has data of its own, and keeps its number from run to run."""


class Unmarked(NamedTuple):
    segment: str
    marks: list[str]
    """Each says only its kind, as `uuid=*` does, since the text may have come from data."""


def without_marks(segment: str, folder: str, kinds: tuple[str, ...]) -> Unmarked:
    """A segment of a path with `*` for each mark of these kinds. `folder` is the segment before it.

    >>> without_marks("orders_1780000000.csv", "out", ("time",))
    Unmarked(segment='orders_*.csv', marks=['time=*'])
    >>> without_marks("customer_1780000000.csv", "out", ("time",)).segment
    'customer_1780000000.csv'
    """
    marks = []

    def replacement(match: re.Match[str]) -> str:
        if match.lastgroup not in kinds or not _changes_with_runs(match, folder):
            return match[0]
        marks.append(f"{match.lastgroup}=*")
        return "*"

    return Unmarked(_MARK.sub(replacement, segment), marks)


def names_a_run(key: str, value: str, *, is_time: bool) -> bool:
    """For a folder such as `run_id=000123`. `is_time` says that the key speaks of time."""
    match = _MARK.fullmatch(value)
    if not match:
        return False
    return bool(_STEP.fullmatch(_last_word(key))) or (is_time and match.lastgroup == "time")


def _changes_with_runs(match: re.Match[str], folder: str) -> bool:
    word = _last_word(match.string[max(match.start() - _WORD_ROOM, 0) : match.start()])
    above = _last_word(folder) if match.start() == 0 else ""
    if _STEP.fullmatch(word) or _RUN.fullmatch(above):
        return True
    if _PARTY.fullmatch(word):
        return False
    is_file = bool(_SUFFIX.search(match.string[-_WORD_ROOM:]))
    if match.lastgroup == "uuid":
        return is_file  # catalogs give each table a folder with a UUID
    if match.lastgroup == "time":
        return not _PARTY.fullmatch(above.removesuffix("s"))
    return is_file and bool(word) and match[0].startswith("0")


def _last_word(text: str) -> str:
    match = _LAST_WORD.search(text[-_WORD_ROOM:])
    return match[1].lower() if match else ""
