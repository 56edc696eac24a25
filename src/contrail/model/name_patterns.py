"""Files' names in which a `{key}` stands for text that was withheld, as in `/data/report_{patient}.csv`."""

import re

from contrail.model.lineage import DatasetId

_KEY = re.compile(r"\{[^{}/]+\}")


def literals(text: str) -> list[str]:
    """The texts before, between and after the keys.

    >>> literals("/data/report_{patient}.csv")
    ['/data/report_', '.csv']
    """
    return _KEY.split(text)


def has_key(name: DatasetId) -> bool:
    return bool(_KEY.search(name.namespace) or _KEY.search(name.name))


def may_be_same(one: DatasetId, other: DatasetId) -> bool:
    """Whether the namespace of one fits that of the other, and the name too."""
    return all(fits(mine, theirs) or fits(theirs, mine) for mine, theirs in zip(one, other, strict=True))


def fits(text: str, pattern: str) -> bool:
    """Each key stands for one character or more, within one segment.

    >>> fits("/data/report_Ann.csv", "/data/report_{value}.csv"), fits("/data/old/a.csv", "/data/{value}.csv")
    (True, False)
    """
    segments, patterns = text.split("/"), pattern.split("/")
    return len(segments) == len(patterns) and all(map(_fits_segment, segments, patterns))


def _fits_segment(text: str, pattern: str) -> bool:
    # A regular expression would backtrack for very long over a segment with many keys.
    first, *others = literals(pattern)
    if not others:
        return text == pattern
    *middle, last = others
    position = len(first)
    for literal in middle:
        position = text.find(literal, position + 1)
        if position < 0:
            return False
        position += len(literal)
    return text.startswith(first) and text.endswith(last) and position < len(text) - len(last)
