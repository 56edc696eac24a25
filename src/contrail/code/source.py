"""All that is known of one file."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from contrail.code import unknowns
from contrail.code.call_paths import CallPaths, Entry
from contrail.code.dialects import DialectSettings
from contrail.code.module import Function, Module, UnreadableFileError
from contrail.code.places import Place, place_of
from contrail.code.project import Project, is_sql_file
from contrail.code.roles import operator_class
from contrail.code.scripts import Script, analyse
from contrail.code.sql_sites import may_run_sql, scripts_of_call, scripts_of_operator
from contrail.code.tasks import Task, find_tasks
from contrail.code.templates import render
from contrail.code.values import Evaluator
from contrail.sql import Statement


@dataclass(slots=True, eq=False)
class Work:
    """The SQL that one task runs, in order. A function that no task is seen to call, or a lone file, counts as one."""

    label: str
    task_id: str | None
    place: Place
    task: Task | None = None
    function: Function | None = None
    scripts: list[Script] = field(default_factory=list)


@dataclass(slots=True)
class Source:
    path: Path
    module: Module | None = None
    tasks: list[Task] = field(default_factory=list)
    works: list[Work] = field(default_factory=list)
    cut_short: list[Place] = field(default_factory=list)
    """Loops with more rounds than were followed."""

    def scripts(self) -> Iterator[Script]:
        return (script for work in self.works for script in work.scripts)

    def templates(self) -> set[Path]:
        """The SQL files that the tasks run."""
        return {path for script in self.scripts() for path in (script.place.path, *script.included)} - {self.path}

    def statements(self) -> Iterator[tuple[Script, Statement]]:
        return ((script, statement) for script in self.scripts() for statement in script.statements)


def read_source(path: Path, project: Project, settings: DialectSettings) -> Source | None:
    """None where there is no such file. Raises `UnreadableFileError`."""
    source = Source(path)
    try:
        if is_sql_file(path):
            if (text := project.text(path)) is None:
                return None
            text = render(text, {}, lambda name: project.text_if_readable(path.parent / name))
            script = Script(text, settings.dialect, Place(path, 1), keeps_lines=True, is_file=True)
            source.works = [Work("This script", None, Place(path, 1, text), scripts=[script])]
        elif module := project.module(path):
            _read_module(source, module, settings)
        else:
            return None
    except RecursionError:
        raise UnreadableFileError("its code is nested too deeply") from None
    for work in source.works:
        for script, statements in zip(work.scripts, analyse(work.scripts), strict=True):
            script.statements = statements
    return source


def _read_module(source: Source, module: Module, settings: DialectSettings) -> None:
    call_paths = CallPaths(module)
    source.module, source.tasks = module, list(find_tasks(module, call_paths))
    for task in source.tasks:
        if scripts := list(scripts_of_operator(task, settings)):
            source.works.append(Work(task.label, task.task_id, place_of(module, task.node), task, None, scripts))
    tasks = {task.function.node: task for task in source.tasks if task.function}
    works: dict[Entry | None, Work] = {}
    for call in module.nodes(ast.Call):
        if may_run_sql(module, call) and not operator_class(module, call):
            for call_path in call_paths.of(call):
                for script in scripts_of_call(call, Evaluator(module, call_path.bound), settings):
                    entry = call_path.entry
                    if entry not in works:
                        works[entry] = _work_of(module, entry, tasks.get(entry.function) if entry else None)
                    works[entry].scripts.append(script)
    source.works += works.values()
    source.cut_short = [place_of(module, node) for node in call_paths.cut_short]


def _work_of(module: Module, entry: Entry | None, task: Task | None) -> Work:
    if entry is None:
        return Work("This file", None, Place(module.path, 1))
    task_id = entry.task_id if isinstance(entry.task_id, str) else task.task_id if task else None
    label = f"Task {unknowns.shown(task_id)!r}" if task_id else f"Function {entry.function.name!r}"
    return Work(label, task_id, place_of(module, entry.function), task, entry.function)
