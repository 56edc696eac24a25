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
    counted = {work.task for work in source.works}
    others = [
        Work(each.label, None, place_of(each.module, each.node), each) for each in source.tasks if each not in counted
    ]
    for work in (*source.works, *others):
        step = net_effect(statement for script in work.scripts for statement in script.statements)
        # A table that is only made, emptied or dropped takes nothing from the sources.
        fed = {
            node
            for script in work.scripts
            for each in script.statements
            if each.step.reads
            for node in each.step.writes
        }
        counts = [(len(step.reads - step.writes), len(step.writes & fed))]
        if work.task:
            files = _files(work.task)
            counts = [(counts[0][0] + files[0], counts[0][1] + files[1]), _declared(work.task)]
        sources, targets = map(max, zip(*counts, strict=True))
        if sources >= settings.many_sources and targets >= settings.several_targets:
            loss = (
                f"{work.label} reads {sources} sources and writes {targets} targets. Where column lineage is missing, "
                "each target seems to depend on every source, and one failure holds up them all."
            )
            yield Remark(work.place, loss, _REMEDY)


def _declared(task: Task) -> tuple[int, int]:
    inlets, outlets = (task.arguments.get(name) for name in ("inlets", "outlets"))
    return len(inlets) if isinstance(inlets, list) else 0, len(outlets) if isinstance(outlets, list) else 0


def _files(task: Task) -> tuple[int, int]:
    """How many different things a Python task hands to the readers and writers of data frames."""
    if not task.function or not isinstance(task.function.node, Function):
        return 0, 0
    calls = [node for node in ast.walk(task.function.node) if isinstance(node, ast.Call) and node.args]
    read, written = (
        {ast.unparse(call.args[0]) for call in calls if pattern.fullmatch(last_name(call.func))}
        for pattern in (_READS, _WRITES)
    )
    return len(read - written), len(written)
