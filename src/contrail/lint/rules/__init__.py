"""The rules. To add one called `my-rule`:

1. Write `my_rule.py` in this folder. The first line of its docstring says what it finds, and its function
   `check(source, settings)` yields a `Remark` for each case. `deep_cte.py` is a short one to start from, and
   `star_join.py` reads SQL tokens.
2. Add one line to `_SEVERITIES` below.

Its test is its section in docs/lint.md: the first example there must make it fire, and the second must pass.
Run it with `pytest tests/lint/test_linter.py -k my-rule`.
"""

import importlib
from collections.abc import Callable, Iterable
from typing import Final, NamedTuple

from contrail.code.source import Source
from contrail.lint.findings import Remark, Severity
from contrail.lint.settings import Settings

_SEVERITIES: Final[dict[str, Severity]] = {
    "obsolete-api": "error",
    "broken-extractor": "error",
    "opaque-task": "warning",
    "spark-without-listener": "warning",
    "dynamic-sql": "warning",
    "tangled-task": "warning",
    "unreadable-sql": "warning",
    "stored-procedure": "advice",
    "sql-in-python": "advice",
    "star-join": "advice",
    "deep-cte": "advice",
}

PARSE_ERROR: Final = "parse-error"
"""The linter reports this one itself, since a file that cannot be read reaches no rule."""


class Rule(NamedTuple):
    severity: Severity
    summary: str
    check: Callable[[Source, Settings], Iterable[Remark]]


def _load(name: str, severity: Severity) -> Rule:
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    summary = (module.__doc__ or "").partition("\n")[0]
    return Rule(severity, summary, module.check)


RULES: Final = {
    PARSE_ERROR: Rule("error", "A file that cannot be read or parsed.", lambda source, settings: ()),
    **{name: _load(name, severity) for name, severity in _SEVERITIES.items()},
}
