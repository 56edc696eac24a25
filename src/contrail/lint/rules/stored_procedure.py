"""A call to a procedure whose body cannot be seen from here."""

import re
from collections.abc import Iterator
from typing import Final

from contrail.code.scripts import readable
from contrail.code.source import Source
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings
from contrail.sql import Problem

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
            gaps = [gap for statement in script.statements for gap in statement.unresolved]
            for gap in gaps:
                if gap.kind is Problem.UNKNOWN_PROCEDURE and _bare(gap.procedure) not in defined:
                    name = readable(gap.procedure)
                    loss = (
                        f"The body of {name} is not here, so `contrail check` cannot see its tables. "
                        "A run records them only on PostgreSQL."
                    )
                    yield Remark(script.place_of(gap.line), loss, _REMEDY)


def _bare(name: str) -> str:
    return name.rpartition(".")[2].strip('"`[]').lower()
