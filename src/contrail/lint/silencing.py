"""The comments that turn rules off, for a line or for a file."""

import re
from typing import Final

_SILENCER: Final = re.compile(
    r"(?:#|--|/\*)\s*contrail:\s*ignore(?P<whole>-file)?(?![\w-])(?:\s*\[(?P<rules>[^\]\n]*)\]?)?", re.IGNORECASE
)


def silenced_rules(text: str, *, whole_file: bool) -> set[str]:
    """`*` stands for all rules."""
    return {
        rule.strip().lower()
        for comment in _SILENCER.finditer(text)
        if bool(comment["whole"]) == whole_file
        for rule in ("*" if comment["rules"] is None else comment["rules"]).split(",")
    }
