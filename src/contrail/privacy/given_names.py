"""Find the values in names that data came with from outside, where no writer has told what they were made of."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from contrail.privacy.vocabulary import HEADER_WORDS
from contrail.privacy.words import words_of
from contrail.support.text_files import decode_in_task

BYTES_LOOKED_AT = 8_192

_ID = re.compile(r"\d{5}")
_BETWEEN_WORDS = re.compile(r"(?:%20|[\W_])+")
_ROWS_OF_TEXT = (".csv", ".tsv", ".psv", ".txt", ".dat", ".json", ".jsonl", ".ndjson")


def looks_like_value(path: str, start: int, end: int) -> bool:
    """Whether a part of a path is an id, or a proper name after a word in lower case.

    >>> looks_like_value("report_Ann.csv", 7, 10), looks_like_value("sales_north.csv", 6, 11)
    (True, False)
    """
    part = path[start:end]
    before = path[:start].rpartition("/")[2]
    return bool(_ID.search(part)) or (before.islower() and _is_proper_name(part))


def is_cell_of(file: str, part: str) -> bool:
    """Whether a part of a local file's name is a cell below its first line, as when rows were split by that cell."""
    if not file.lower().endswith(_ROWS_OF_TEXT) or not os.path.isfile(file):  # a pipe's content is the task's
        return False
    words = r"[ _.-]?".join(map(re.escape, _BETWEEN_WORDS.split(part)))
    cell = re.compile(rf"""(?im)(?:^|[,;|\t:])\ ?"?{words}"?(?:[,;|\t}}]|\r?$)""")
    with suppress(OSError), open(file, "rb", buffering=0) as opened:
        rows = decode_in_task(opened.read(BYTES_LOOKED_AT)).partition("\n")[2]
        return bool(cell.search(rows))
    return False


def pivoted_labels(labels: Sequence[str]) -> set[str]:
    """A pivot keeps the names of its keys, and puts cells after them.

    >>> sorted(pivoted_labels(["day", "Ann", "Bo Lee"])), pivoted_labels(["id", "Amount", "Vat"])
    (['Ann', 'Bo Lee'], set())
    """
    keys = [label for label in labels if label.islower()]
    others = [label for label in labels if not label.islower()]
    if keys and len(others) > 1 and labels[0] in keys and all(map(_is_proper_name, others)):
        return set(others)
    return set()


def _is_proper_name(text: str) -> bool:
    parts = _BETWEEN_WORDS.split(text.strip())
    is_capitalised = all(part.isalpha() and part.istitle() for part in (parts[0], parts[-1]))
    return is_capitalised and not any({word, word.removesuffix("s")} & HEADER_WORDS for word in words_of(text))
