"""The comments that turn rules off, for a line or for a file."""

import re
from typing import Final

_SILENCER: Final = re.compile(
    r"(?:#|--|/\*)\s*contrail:\s*ignore(?P<whole>-file)?(?![\w-])(?:\s*\[(?P<rules>[^\]\n]*)\]?)?", re.IGNORECASE
)


def silenced_rules(text: str, *, whole_file: bool) -> set[str]:
    """`*` stands for all rules."""
    rules = set()
    for comment in _SILENCER.finditer(text):
        if bool(comment["whole"]) != whole_file:
            continue
        if comment["rules"] is None:
            rules.add("*")
        else:
            rules.update(rule.strip().lower() for rule in comment["rules"].split(","))
    return rules
