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


def read_source(
    path: Path, project: Project, settings: DialectSettings, *, with_default_params: bool = False
) -> Source | None:
    """None where there is no such file. Raises `UnreadableFileError`."""
    try:
        if is_sql_file(path):
            source = _read_sql_file(path, project, settings)
        else:
            source = _read_python_file(path, project, settings, with_default_params=with_default_params)
    except RecursionError:
        raise UnreadableFileError("its code is nested too deeply") from None
    if source is None:
        return None
    for work in source.works:
        for script, statements in zip(work.scripts, analyse(work.scripts), strict=True):
            script.statements = statements
    return source


def _read_sql_file(path: Path, project: Project, settings: DialectSettings) -> Source | None:
    text = project.text(path)
    if text is None:
        return None
    text = render(text, {}, lambda name: project.text_if_readable(path.parent / name))
    script = Script(text, settings.dialect, Place(path, 1), keeps_lines=True, is_file=True)
    return Source(path, works=[Work("This script", None, Place(path, 1, text), scripts=[script])])


def _read_python_file(
    path: Path, project: Project, settings: DialectSettings, *, with_default_params: bool
) -> Source | None:
    module = project.module(path)
    if module is None:
        return None
    call_paths = CallPaths(module)
    tasks = list(find_tasks(module, call_paths))
    if with_default_params:
        tasks = [task.with_default_params() for task in tasks]
    works = _works_of_operators(tasks, settings) + _works_of_calls(module, tasks, call_paths, settings)
    cut_short = [place_of(module, node) for node in call_paths.cut_short]
    return Source(path, module, tasks, works, cut_short)


def _works_of_operators(tasks: list[Task], settings: DialectSettings) -> list[Work]:
    works = []
    for task in tasks:
        scripts = list(scripts_of_operator(task, settings))
        if scripts:
            works.append(Work(task.label, task.task_id, place_of(task.module, task.node), task, scripts=scripts))
    return works


def _works_of_calls(module: Module, tasks: list[Task], call_paths: CallPaths, settings: DialectSettings) -> list[Work]:
    """The SQL that is handed to hooks and drivers, by the task that gets there."""
    task_of_function = {task.function.node: task for task in tasks if task.function}
    works: dict[Entry | None, Work] = {}
    for call in module.nodes(ast.Call):
        if not may_run_sql(module, call) or operator_class(module, call):
            continue
        for call_path in call_paths.of(call):
            for script in scripts_of_call(call, Evaluator(module, call_path.bound), settings):
                if call_path.entry not in works:
                    works[call_path.entry] = _empty_work(module, call_path.entry, task_of_function)
                works[call_path.entry].scripts.append(script)
    return list(works.values())


def _empty_work(module: Module, entry: Entry | None, task_of_function: dict[ast.AST, Task]) -> Work:
    if entry is None:
        return Work("This file", None, Place(module.path, 1))
    task = task_of_function.get(entry.function)
    task_id = task.task_id if task else None
    if isinstance(entry.task_id, str):
        task_id = entry.task_id
    label = f"Task {unknowns.shown(task_id)!r}" if task_id else f"Function {entry.function.name!r}"
    return Work(label, task_id, place_of(module, entry.function), task, entry.function)
