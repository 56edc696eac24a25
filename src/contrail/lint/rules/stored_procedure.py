"""A call to a procedure whose body cannot be seen from here."""

import re
from collections.abc import Iterator
from typing import Final

from contrail.code.scripts import readable
from contrail.code.source import Source
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings

_UNSEEN: Final = re.compile(r"what procedure (.+) does is not known")
_DEFINITION: Final = re.compile(
    r"\b(?:create|alter|replace)\s+proc(?:edure)?\s+(?:if\s+not\s+exists\s+)?([^\s(]+)", re.I
)
_REMEDY: Final = "Run its statements as the task's SQL, or name its tables with inlets and outlets."


def check(source: Source, settings: Settings) -> Iterator[Remark]:
    defined = {_bare(name) for script in source.scripts() for name in _DEFINITION.findall(script.sql)}
    for work in source.works:
        if work.task and work.task.has_inlets_or_outlets:
            continue
        for script in work.scripts:
            for line, reason, _ in (item for statement in script.statements for item in statement.unresolved):
                if (call := _UNSEEN.fullmatch(reason)) and _bare(call[1]) not in defined:
                    loss = (
                        f"The body of {readable(call[1])} is not here, so `contrail check` cannot see its tables. "
                        "A run records them only on PostgreSQL."
                    )
                    yield Remark(script.place_of(line), loss, _REMEDY)


def _bare(name: str) -> str:
    return name.rpartition(".")[2].strip('"`[]').lower()
