"""SQL whose tables are chosen at run time."""

import re
from collections.abc import Iterator
from typing import Final

from contrail.code.scripts import Script
from contrail.code.source import Source, Work
from contrail.code.unknowns import shown, varies
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings
from contrail.sql import Problem, Statement, TableName

_LOSS: Final = "Its lineage can change from run to run, and `contrail check` cannot tell what a change to it breaks."
_REMEDY: Final = "Write the table's name out, or make one task for each table from a list of constants."
_FROM_THE_RUN: Final = re.compile(r"^\{\w+\}$|xcom|Variable|conf\b|params|context|kwargs")
_UNKNOWN_TABLE: Final = (Problem.DYNAMIC_SQL, Problem.DYNAMIC_TABLE)


def check(source: Source, settings: Settings) -> Iterator[Remark]:
    for work in source.works:
        for script in work.scripts:
            if script.is_unseen and _is_handed_in(script, work):
                yield Remark(script.place, f"All of this SQL comes from {shown(script.text.strip())}. {_LOSS}", _REMEDY)
            for statement in script.statements:
                if what := _chosen(script, statement):
                    yield Remark(script.place_of(statement.line), f"{what} {_LOSS}", _REMEDY)


def _is_handed_in(script: Script, work: Work) -> bool:
    """What a task's own code builds may be a fixed query, as from SQLAlchemy, and a helper may be given constants."""
    if not work.task or not varies(script.text):
        return False
    return not work.function or _FROM_THE_RUN.search(shown(script.text)) is not None


def _chosen(script: Script, statement: Statement) -> str | None:
    step = statement.step
    tables = {*step.reads, *step.writes, *step.renames} - step.temporary
    names = sorted(str(table) for table in tables if isinstance(table, TableName))
    varying = [code for name in names for code in script.varying_parts_of(name)]
    if varying and varying[0]:
        return f"A table's name depends on `{varying[0]}`, which is known only at run time."
    if any(gap.kind in _UNKNOWN_TABLE for gap in statement.unresolved):
        return "This statement's tables are known only at run time."
    return None
