"""A chain of five or more CTEs, which other lineage tools may misread."""

from collections.abc import Iterator
from typing import Final

from contrail.code.source import Source
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings

_DEEP: Final = 5


def check(source: Source, settings: Settings) -> Iterator[Remark]:
    for script, statement in source.statements():
        if statement.cte_depth >= _DEEP:
            loss = f"A chain of {statement.cte_depth} CTEs: Contrail follows it, but other tools may lose its columns."
            yield Remark(script.place_of(statement.line), loss, "Store a step in the middle as a table or a view.")
