"""Note a statement's values, so that no error's text repeats them."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from contrail.capture import reports
from contrail.capture.recording import Recording

_STRING_LITERAL = re.compile(r"'([^']{4,200})'")


def conceal(sql: object, parameters: object, recording: Recording) -> None:
    """An error's text may quote a statement's values."""
    values = list(islice(_texts(parameters, depth=3), 500))
    if isinstance(sql, str):
        values += [literal[1] for literal in islice(_STRING_LITERAL.finditer(sql), 200)]
    recording.add(reports.Concealed(values))


def _texts(value: object, depth: int) -> Iterator[str]:
    if isinstance(value, str | int | float):
        yield str(value)[:200]
    elif isinstance(value, list | tuple | Mapping) and depth:
        for item in islice(value.values() if isinstance(value, Mapping) else value, 500):
            yield from _texts(item, depth - 1)
