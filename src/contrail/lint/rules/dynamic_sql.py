"""SQL whose tables are chosen at run time."""

import re
from collections.abc import Iterator
from typing import Final

from contrail.code.dbt.project import PROJECT_FILE
from contrail.code.scripts import Script
from contrail.code.source import Source, Work
from contrail.code.unknowns import shown, varies
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings
from contrail.sql import Problem, Statement, TableName

_LOSS: Final = "Its lineage can change from run to run, and `contrail check` cannot tell what a change to it breaks."
_REMEDY: Final = "Write the table's name out, or make one task for each table from a list of constants."
_FROM_THE_RUN: Final = re.compile(r"^\{\w+\}$|xcom|Variable|conf\b|params|context|kwargs")
_OF_ONE_RUN: Final = re.compile(
    r"xcom|dag_run|\b(?:ds|ts)(?:_nodash)?\b|logical_date|execution_date|data_interval|run_id"
)
_AIRFLOWS: Final = re.compile(rf"{_OF_ONE_RUN.pattern}|Variable|\bvar\.(?:value|json)|\bcontext\[")
_UNKNOWN_TABLES: Final = "This statement's tables are known only at run time."
_TEST_FILE: Final = re.compile(r"test_.*\.py|.*_tests?\.py|conftest\.py")
_EXECUTE: Final = re.compile(r"\bexec(?:ute)?\b(?:\s+immediate)?[\s(]*(?:format\s*\(\s*)?(?=(.{0,40}))", re.I | re.S)
_NO_LINEAGE: Final = re.compile(
    r"N?['\"]\s*(?:grant|revoke|analy[sz]e|vacuum|reindex|comment|drop|create\s+(?:unique\s+)?index|set)\b", re.I
)


def check(source: Source, settings: Settings) -> Iterator[Remark]:
    if not source.tasks and (_TEST_FILE.fullmatch(source.path.name) or _is_dbts(source)):
        return
    for work in source.works:
        for script in work.scripts:
            if script.is_unseen and _is_handed_in(script, work):
                yield Remark(script.place, f"All of this SQL comes from {shown(script.text.strip())}. {_LOSS}", _REMEDY)
            for statement in script.statements:
                what = _chosen(script, statement, work) if _has_lineage(statement) else None
                if what:
                    yield Remark(script.place_of(statement.line), f"{what} {_LOSS}", _REMEDY)


def _is_dbts(source: Source) -> bool:
    """dbt settles its Jinja before the SQL runs, and `contrail check` follows that."""
    return source.module is None and any((folder / PROJECT_FILE).is_file() for folder in source.path.parents)


def _has_lineage(statement: Statement) -> bool:
    """Whether it moves or removes rows. Making an empty table, granting and counting do not."""
    step = statement.step
    if any(gap.kind is Problem.DYNAMIC_SQL for gap in statement.unresolved):
        return True
    if step.renames or "TRUNCATE" in step.lifecycle.values():
        return True
    if statement.kind != "data":
        return bool(step.reads and step.writes)
    is_count = statement.result and not any(column.sources for column in statement.result)
    return bool(step.writes or statement.unresolved) or not is_count


def _is_handed_in(script: Script, work: Work) -> bool:
    """What a task's own code builds may be a fixed query, as from SQLAlchemy, and a helper may be given constants."""
    if not work.task or not varies(script.text):
        return False
    return not work.function or _FROM_THE_RUN.search(shown(script.text)) is not None


def _chosen(script: Script, statement: Statement, work: Work) -> str | None:
    step = statement.step
    tables = {*step.reads, *step.writes, *step.renames} - step.temporary
    names = sorted(str(table) for table in tables if isinstance(table, TableName))
    is_a_tasks = bool(work.task or work.task_id)
    for name in names:
        place, _, own = name.rpartition(".")
        # Where no task is seen to run it, its caller may give constants. A schema is mostly one of the deployment's.
        varying = [code for code in script.varying_parts_of(own) if is_a_tasks or _AIRFLOWS.search(code)]
        varying += filter(_OF_ONE_RUN.search, script.varying_parts_of(place))
        if varying and varying[0]:
            return f"A table's name depends on `{varying[0]}`, which is known only at run time."
    problems = {gap.kind for gap in statement.unresolved}
    if Problem.DYNAMIC_SQL in problems and not _only_administers(script.text):
        return _UNKNOWN_TABLES
    if Problem.DYNAMIC_TABLE in problems and is_a_tasks:
        return _UNKNOWN_TABLES
    return None


def _only_administers(sql: str) -> bool:
    """Whether each text that it builds and runs begins as a statement with no lineage does."""
    built = _EXECUTE.findall(sql)
    return bool(built) and all(_NO_LINEAGE.match(start) for start in built)
