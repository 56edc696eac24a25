"""DAGs, task groups and tasks, with the rules by which Airflow names and orders them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Final, Literal

from contrail.code.module import Module
from contrail.code.unknowns import has_unknown
from contrail.code.walk.objects import Either, Instance, Opaque
from contrail.model.gaps import Gap

OUTPUT_MARK: Final = re.compile(r"xcom (\d+)")
SPREAD: Final = "**"
"""Among a task's arguments, the key of those that `expand_kwargs` gives."""

Part = Literal["whole", "item", "changed"]
"""What a task gets of an XCom: all, one item as a mapped task does, or what a function such as `map` makes of it."""

_VALID_ID: Final = re.compile(r"[\w.-]{1,250}")
_SUFFIX: Final = re.compile(r"__\d+$")


def is_id(value: Any) -> bool:
    return isinstance(value, str) and not has_unknown(value) and _VALID_ID.fullmatch(value) is not None


@dataclass(eq=False, repr=False)
class Dag(Opaque):
    attributes: dict[Any, Any]
    """Its arguments."""
    file: Module
    """The one whose code made it."""
    tasks: "list[Task]" = field(default_factory=list)
    """Several have one id where the ways of a branch each make that task."""
    taken_ids: dict[str, bool] = field(default_factory=dict)
    last_suffixes: dict[str, Any] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    conn_ids: set[str] = field(default_factory=set)
    """Those that were given to the code behind its gaps."""
    is_order_known: bool = True

    @property
    def dag_id(self) -> Any:
        return self.attributes.get("dag_id")


@dataclass(eq=False, repr=False)
class Group(Opaque):
    attributes: dict[Any, Any]
    """Its arguments, with its whole `group_id`, and with the `default_args` of the groups around it."""
    dag: Dag | None
    parent: "Group | None"
    tasks: "list[Task]" = field(default_factory=list)
    """With those of the groups inside it."""

    def child_id(self, name: Any) -> Any:
        if self.attributes.get("prefix_group_id", True) is False:
            return name
        return f"{self.attributes['group_id']}.{name}"


@dataclass(eq=False, repr=False)
class Task(Opaque):
    kind: str
    """The dotted name of its library's class, or its decorator, as in `@task.bash`."""
    attributes: dict[Any, Any]
    """Its arguments, with its whole `task_id`. A decorated function is a `python_callable` with `op_kwargs`."""
    instance: Instance | None = None
    """Where its class is the project's own."""
    dag: Dag | None = None
    is_mapped: bool = False
    downstream: "set[Task]" = field(default_factory=set)

    @property
    def task_id(self) -> Any:
        return self.attributes.get("task_id")

    @property
    def class_name(self) -> str:
        return self.kind if self.kind.startswith("@") else self.kind.rpartition(".")[2]


@dataclass(eq=False, repr=False)
class Output(Opaque):
    """An XCom. Its text holds its number, by which it is found again inside a longer one."""

    number: int
    task: Task
    key: Any = "return_value"
    part: Part = "whole"

    @classmethod
    def source_of(cls, *args: Any) -> str:
        return f"xcom {args[0]}"


def without_suffix(name: str) -> tuple[str, int]:
    """
    >>> without_suffix("load__2")
    ('load', 2)
    """
    core = _SUFFIX.sub("", name)
    return core, int(name[len(core) + 2 :] or 0)


def ends_of(value: Any, *, first: bool) -> list[Task] | None:
    """The tasks that a dependency on a value concerns. None where that is not known."""
    if isinstance(value, Instance):
        return ends_of(value.base, first=first)
    if isinstance(value, Output | Task):
        return [value.task if isinstance(value, Output) else value]
    if isinstance(value, Group):
        members = set(value.tasks)
        later = {each for task in members for each in task.downstream}
        if first:
            return [task for task in value.tasks if task not in later]
        return [task for task in value.tasks if members.isdisjoint(task.downstream)]
    if isinstance(value, list | Either):
        items: Iterable[Any] = value if isinstance(value, list) else filter(None, value.options)
        ends = [ends_of(item, first=first) for item in items]
        return None if None in ends else [task for tasks in ends for task in tasks or ()]
    return None
