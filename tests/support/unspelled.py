"""Words that no test's code spells out, as it would not spell out the cells and headers of real data."""

import re
from string import ascii_lowercase

_VALUE = re.compile(r"(?i)qz([a-z])\1\1")


def value(number):
    return "Qz" + ascii_lowercase[number] * 3


def name(number):
    return "jx" + ascii_lowercase[number] * 3


def leaked(text):
    return [found[0] for found in _VALUE.finditer(text)]
