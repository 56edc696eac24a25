"""One task with many sources and several targets."""

import ast
import re
from collections.abc import Iterator
from typing import Final

from contrail.code.module import Function, last_name
from contrail.code.places import place_of
from contrail.code.scripts import net_effect
from contrail.code.source import Source, Work
from contrail.code.tasks import Task
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings

_FORMATS: Final = "avro|csv|delta|excel|feather|ipc|json|ndjson|orc|parquet|sql_table|table"
_READS: Final = re.compile(f"(?:read|scan)_(?:{_FORMATS})")
_WRITES: Final = re.compile(f"(?:to|write|sink)_(?:{_FORMATS}|sql|database)|saveAsTable")
_REMEDY: Final = "Split it into one task for each target."


def check(source: Source, settings: Settings) -> Iterator[Remark]:
    works = list(source.works)
    with_sql = {work.task for work in works}
    for task in source.tasks:
        if task not in with_sql:
            works.append(Work(task.label, None, place_of(task.module, task.node), task))
    for work in works:
        sources, targets = _sources_and_targets(work)
        if sources >= settings.many_sources and targets >= settings.several_targets:
            loss = (
                f"{work.label} reads {sources} sources and writes {targets} targets. Where column lineage is missing, "
                "each target seems to depend on every source, and one failure holds up them all."
            )
            yield Remark(work.place, loss, _REMEDY)


def _sources_and_targets(work: Work) -> tuple[int, int]:
    sources, targets = _tables(work)
    if work.task is None:
        return sources, targets
    files_read, files_written = _files(work.task)
    # Inlets and outlets may name the same data again, so they are not added.
    sources = max(sources + files_read, _declared(work.task, "inlets"))
    targets = max(targets + files_written, _declared(work.task, "outlets"))
    return sources, targets


def _tables(work: Work) -> tuple[int, int]:
    statements = [statement for script in work.scripts for statement in script.statements]
    step = net_effect(statements)
    # A table that is only made, emptied or dropped takes nothing from the sources.
    filled = {table for statement in statements if statement.step.reads for table in statement.step.writes}
    return len(step.reads - step.writes), len(step.writes & filled)


def _declared(task: Task, argument: str) -> int:
    datasets = task.arguments.get(argument)
    return len(datasets) if isinstance(datasets, list) else 0


def _files(task: Task) -> tuple[int, int]:
    """How many different things a Python task hands to the readers and writers of data frames."""
    if not task.function or not isinstance(task.function.node, Function):
        return 0, 0
    calls = [node for node in ast.walk(task.function.node) if isinstance(node, ast.Call) and node.args]
    read = {ast.unparse(call.args[0]) for call in calls if _READS.fullmatch(last_name(call.func))}
    written = {ast.unparse(call.args[0]) for call in calls if _WRITES.fullmatch(last_name(call.func))}
    return len(read - written), len(written)
