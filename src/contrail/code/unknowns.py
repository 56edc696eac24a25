"""The parts of a value that cannot be worked out.

An unknown part is text, so that it can sit inside a longer string: the code that it stands for, between two marks.
"""

import re
from collections.abc import Iterator
from typing import Final

_PER_RUN: Final = "\ufdd0"
_FIXED: Final = "\ufdd1"
_END: Final = "\ufdd2"
"""Unicode sets these three aside for use inside programs."""

UNKNOWN_PART: Final = re.compile(f"(?:(?P<per_run>{_PER_RUN})|{_FIXED})(?P<source>[^{_PER_RUN}{_FIXED}{_END}]*){_END}")
_LONGEST_SOURCE: Final = 60
_SYNTAX: Final = re.compile(f"[{{}}%{_PER_RUN}{_FIXED}{_END}]")


def unknown(source: str, *, per_run: bool) -> str:
    """`per_run` is false for what is settled before any run, such as an environment variable or an imported name."""
    source = " ".join(_SYNTAX.sub("", source).split())
    if len(source) > _LONGEST_SOURCE:
        source = source[:_LONGEST_SOURCE] + "..."
    start = _PER_RUN if per_run else _FIXED
    return f"{start}{source}{_END}"


def is_unknown(value: object) -> bool:
    return isinstance(value, str) and UNKNOWN_PART.fullmatch(value) is not None


def has_unknown(value: object) -> bool:
    return any(_END in text for text in texts(value))


def varies(value: object) -> bool:
    """Whether any part may differ from one run to the next."""
    return any(_PER_RUN in text for text in texts(value))


def shown(text: str) -> str:
    return UNKNOWN_PART.sub(r"{\g<source>}", text)


def texts(value: object) -> Iterator[str]:
    """Every string in a value, with the keys of its mappings."""
    waiting, seen = [value], set()
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list) and id(item) not in seen:
            seen.add(id(item))
            if isinstance(item, dict):
                item = [part for pair in item.items() for part in pair]
            waiting += reversed(item)
