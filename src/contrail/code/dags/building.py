"""Walk a DAG file as Airflow would import it."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Final

from contrail.code.dags import code_files
from contrail.code.dags.operations import gap
from contrail.code.dags.structure import SPREAD, Dag, Group, Output, Part, Task, ends_of, is_id, without_suffix
from contrail.code.module import Module
from contrail.code.project import Project
from contrail.code.roles import OPERATOR_ENDINGS
from contrail.code.unknowns import has_unknown, is_unknown, texts
from contrail.code.walk.expressions import derived
from contrail.code.walk.objects import DATA, LOST, Class, Closure, Either, Foreign, Instance, Opaque, Scope, either
from contrail.code.walk.statements import Walker
from contrail.model.gaps import Gap
from contrail.support.errors import ContrailError

MOST_STEPS: Final = 3_000_000
"""For one DAG file with all that it imports. A task takes about 50."""

_MAKE_NO_TASK: Final = sys.stdlib_module_names | {
    *("airflow", "contrail", "openlineage", "pendulum", "dateutil", "pytz", "yaml", "pandas", "numpy", "jinja2"),
    *("kubernetes", "docker", "boto3", "google", "requests", "sqlalchemy", "dotenv", "structlog", DATA),
}
_RUN_CODE: Final = ("exec()", "eval()", "importlib.import_module()", "__import__()", "runpy.run_path()")
_STRICT_PARSERS: Final = ("json.load()", "json.loads()", "yaml.safe_load()")
_DECORATORS: Final = ("dag", "task_group", "asset", "task")
_KEEP_THE_TASK: Final = ("as_setup", "as_teardown", "set_upstream", "set_downstream")
_NOT_FROM_DEFAULTS: Final = ("task_id", "dag", "task_group", "params")


@dataclass(eq=False, repr=False)
class Maker(Opaque):
    """A decorator of Airflow's, a function that it has decorated, or an operator's `partial`."""

    makes: str
    """One of `_DECORATORS`, or `operator`."""
    flavour: str = "python"
    options: dict[Any, Any] = field(default_factory=dict)
    function: Any = None
    fixed: dict[Any, Any] = field(default_factory=dict)


class Builder(Walker):
    def __init__(self, file: Module, project: Project, top: Path) -> None:
        """`top` is the folder whose listings may be trusted."""
        super().__init__(Scope(file), project, {}, MOST_STEPS)
        self.file = file
        self.dags: list[Dag] = []
        self.gaps: list[Gap] = []
        """Of code outside any DAG, which may make some."""
        self.outputs: list[Output] = []
        self._top = top
        self._open: list[Dag | Group] = []

    def build(self) -> None:
        self.run_module(self.file, self.file.path.stem)
        if self.has_raised:
            self.gaps.append(gap("raises an error when it is imported, as far as a scan can tell", "limit"))

    def library_call(self, call: Foreign) -> Any:
        owner, name = call.owner.owner, call.last_name.removesuffix("()")
        if isinstance(owner, Dag | Group | Task | Output | Maker):
            return self._method(owner, name, call)
        kind = owner or Foreign(call.name.rpartition(".")[0])
        if name == "partial" and _is_operator(kind, call):
            return Maker("operator", function=kind, fixed=call.kwargs)
        if _is_airflows(call):
            made = self._airflow_call(name, call)
            if made is not None:
                return made
        if _is_operator(call.owner, call):
            return self._add_task(call.owner.name, call.kwargs, owner if isinstance(owner, Instance) else None)
        text = call.argument(0)
        if call.name in _STRICT_PARSERS and type(text) is str and not has_unknown(text):  # or it would have a value
            raise ContrailError(f"it loads settings that are not valid {call.package.upper()}")
        path = code_files.path_being_read(call)
        if path is not None:
            return code_files.content_for(self, self.file, call, path)
        listing = code_files.listing_for(self.file, call, self._top)
        if listing is not None:
            return listing
        return self._unknown_call(name, call)

    def _airflow_call(self, name: str, call: Foreign) -> Any:
        if name == "DAG":
            return self._add_dag(call.kwargs | {"dag_id": call.argument(0, "dag_id")})
        if name == "TaskGroup":
            return self._add_group(call.kwargs | {"group_id": call.argument(0, "group_id")})
        if name in ("chain", "chain_linear", "cross_downstream"):
            for earlier, later in pairwise([*call.args, *call.kwargs.values()]):
                is_pairwise = name == "chain" and isinstance(earlier, list) and isinstance(later, list)
                for pair in zip(earlier, later, strict=False) if is_pairwise else [(earlier, later)]:
                    self._link(*pair)
        if name == "XComArg":
            return self._output(call.argument(0, "operator"), call.argument(1, "key", default="return_value"))
        if name in ("setup", "teardown") and call.args:
            return self.decorate(call.owner, call.args[0])
        maker = _maker_named(call.owner)
        return None if maker is None else self.call(maker, call.args, call.kwargs)

    def _unknown_call(self, name: str, call: Foreign) -> Any:
        """A library that is not at hand may make DAGs and tasks, as Cosmos does."""
        is_builtin = "." not in call.name and call.package in vars(sys.modules["builtins"])
        is_cosmos_setting = call.package == "cosmos" and not name.startswith("Dbt")
        if (call.package in _MAKE_NO_TASK or is_builtin or is_cosmos_setting) and call.name not in _RUN_CODE:
            return call
        subject = "code that is chosen at run time" if call.package == LOST else call.name.partition("(")[0]
        found = gap(f"calls {subject}, which may make tasks that were not read", subject=call.package)
        given = [each for each in (*call.args, *call.kwargs.values()) if isinstance(each, Dag)]
        dag = given[0] if given else self._current(Dag)
        is_a_dag = "dag_id" in call.kwargs and dag is None
        if is_a_dag:
            dag = self._add_dag(call.kwargs)
        if dag is not None:
            dag.gaps.append(found)
            dag.conn_ids.update(_conn_ids_in(call))
        elif "dag" in call.name.lower() or call.name in _RUN_CODE[:2] or self._gets_globals(call):
            self.gaps.append(found)
        return dag if is_a_dag else call

    def _gets_globals(self, call: Foreign) -> bool:
        names = list(self.scope.outward())[-1].names
        return any(each is names for each in (*call.args, *call.kwargs.values()))

    def _method(self, owner: Any, name: str, call: Foreign) -> Any:
        if isinstance(owner, Maker):
            return self._maker_method(owner, name, call)
        if name in ("set_upstream", "as_teardown"):
            self._link(call.argument(0, "setups", "task_or_task_list", default=[]), owner)
        elif name == "set_downstream":
            self._link(owner, call.argument(0))
        elif name in ("add_task", "add_tasks") and isinstance(owner, Dag):
            for task in ends_of(call.argument(0), first=True) or ():
                self._put_into(task, owner)
        elif name in ("add_inlets", "add_outlets") and isinstance(owner, Task):
            side = name.removeprefix("add_")
            owner.attributes[side] = [owner.attributes.get(side), call.argument(0)]
        elif isinstance(owner, Dag) and (maker := _maker_named(Foreign(f"airflow.{name}"))) is not None:
            return self.call(replace(maker, options={"dag": owner}), call.args, call.kwargs)
        if isinstance(owner, Output) and name in ("map", "zip", "concat"):
            return self._output(owner, owner.key, "changed")
        return owner if name in _KEEP_THE_TASK else derived(None, "[]")

    def _maker_method(self, maker: Maker, name: str, call: Foreign) -> Any:
        if name == "override":
            return replace(maker, options=maker.options | call.kwargs)
        if name == "partial":
            return replace(maker, fixed=maker.fixed | call.kwargs)
        if name == "expand":
            return self._expand(maker, call.kwargs)
        if name == "expand_kwargs":
            return self._expand(maker, {SPREAD: call.argument(0, "kwargs")})
        return maker if name in _KEEP_THE_TASK else call

    def _expand(self, maker: Maker, mapped: dict[Any, Any]) -> Any:
        made = self.call(maker, [], {key: self._any_item(values) for key, values in mapped.items()})
        for task in made.tasks if isinstance(made, Group) else ends_of(made, first=True) or ():
            task.is_mapped = True
        return made

    def _any_item(self, values: Any) -> Any:
        if isinstance(values, Output):
            return self._output(values.task, values.key, "item" if values.part == "whole" else "changed")
        if isinstance(values, Either):
            return either(map(self._any_item, values.options))
        return either(values) if isinstance(values, list) and values else derived(None, "[]")

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Task) and name == "output":
            return self._output(owner, "return_value")
        if isinstance(owner, Output) and name == "operator":
            return owner.task
        if isinstance(owner, Maker) and name in ("function", "__wrapped__"):
            return owner.function
        if isinstance(owner, Dag | Group | Task) and name in owner.attributes:
            return owner.attributes[name]
        if isinstance(owner, Task | Group) and name == "dag":
            return owner.dag
        return super().attribute(owner, name)

    def item(self, owner: Any, key: Any, default: Any = None) -> Any:
        if isinstance(owner, Output):
            return self._output(owner, key)
        return super().item(owner, key, default)

    def _output(self, of: Any, key: Any, part: Part = "whole") -> Any:
        tasks = ends_of(of, first=True)
        if not tasks:
            return derived(None, "[]")
        self.outputs.append(Output(len(self.outputs), tasks[0], key, part))
        return self.outputs[-1]

    def _combine(self, node: ast.BinOp | ast.AugAssign, left: Any, right: Any) -> Any:
        if not isinstance(node.op, ast.RShift | ast.LShift):
            return super()._combine(node, left, right)
        if isinstance(right, Foreign) and right.last_name == "Label()":
            return left
        if isinstance(node.op, ast.RShift):
            self._link(left, right)
        else:
            self._link(right, left)
        return right

    def _link(self, earlier: Any, later: Any) -> None:
        before, after = ends_of(earlier, first=False), ends_of(later, first=True)
        tasks = [*(before or ()), *(after or ())]
        dags = [task.dag for task in tasks if task.dag is not None]
        for task in tasks if dags else ():
            self._put_into(task, dags[0])
        if before is None or after is None:
            for dag in filter(None, [*dags, self._current(Dag)]):
                dag.is_order_known = False
            return
        self.spend(len(before) * len(after) // 10)
        for task in before:
            task.downstream.update(after)

    def decorate(self, decorator: Any, function: Any) -> Any:
        if isinstance(decorator, Foreign) and _is_airflows(decorator):
            is_setup = decorator.last_name.removesuffix("()") in ("setup", "teardown")
            if is_setup and isinstance(function, Closure):
                return Maker("task", function=function)
            decorator = _maker_named(decorator) or decorator
        elif isinstance(decorator, Foreign) and isinstance(decorator.owner, Dag) and decorator.last_name == "task":
            decorator = Maker("task", options={"dag": decorator.owner})
        elif isinstance(decorator, Foreign) and _may_make_tasks(decorator):
            decorator = Maker("task", decorator.package, decorator.kwargs)
        return super().decorate(decorator, function)

    def call(self, callee: Any, args: list[Any], kwargs: dict[Any, Any]) -> Any:
        if not isinstance(callee, Maker):
            return super().call(callee, args, kwargs)
        if callee.function is None:
            return self._with_function(callee, args, kwargs)
        kwargs = callee.fixed | kwargs
        name = getattr(callee.function, "name", Foreign(LOST))
        if callee.makes == "operator":
            return self.call(callee.function, [], kwargs)
        if callee.makes == "task":
            given = {"task_id": name, **callee.options, "python_callable": callee.function}
            task = self._add_task(f"@task.{callee.flavour}", given | {"op_args": args, "op_kwargs": kwargs})
            return self._output(task, "return_value")
        if callee.makes == "dag":
            block: Dag | Group = self._add_dag(callee.options | {"dag_id": callee.options.get("dag_id") or name})
        else:
            block = self._add_group({"group_id": name, "add_suffix_on_collision": True, **callee.options})
        if SPREAD in kwargs:
            kwargs[Foreign(LOST)] = kwargs.pop(SPREAD)
        self.enter(block)
        try:
            result = self.call(callee.function, args, kwargs)
        finally:
            self.leave(block)
        return block if result is None or callee.makes == "dag" else result

    def _with_function(self, maker: Maker, args: list[Any], kwargs: dict[Any, Any]) -> Any:
        """A decorator gets its options, its function, or both."""
        options = maker.options | kwargs
        function = options.pop("python_callable", None)
        if args and isinstance(args[0], Closure | Maker | Foreign) and not (maker.makes == "dag" and kwargs):
            function = args[0]
        elif args:
            options["dag_id" if maker.makes == "dag" else "group_id"] = args[0]
        maker = replace(maker, options=options, function=function)
        return self._add_asset(maker) if maker.makes == "asset" and function is not None else maker

    def _add_asset(self, maker: Maker) -> Any:
        """`@asset` makes a DAG of one task."""
        options, function = maker.options, maker.function
        if isinstance(function, Closure):
            function = Maker("task", function=function)
        name = options.get("name") or getattr(function.function, "name", None)
        asset = Foreign("airflow.Asset()", None, [], {"uri": options.get("uri") or name})
        dag = self._add_dag({"dag_id": options.get("dag_id") or name})
        given = {"dag": dag, "outlets": options.get("outlets") or [asset]}
        self.call(replace(function, options=function.options | given), [], {})
        return asset

    def instantiate(self, kind: Class, args: list[Any], kwargs: dict[Any, Any]) -> Any:
        """Airflow fills the parameters of an operator's constructor from `default_args`."""
        if any(base.name.endswith(OPERATOR_ENDINGS) for base in kind.foreign_bases()):
            constructors = [each.attributes.get("__init__") for each in kind.lineage() if isinstance(each, Class)]
            names = {each.arg for found in constructors if isinstance(found, Closure) for each in found.parameters}
            defaults = self._defaults(kwargs)
            kwargs = {name: defaults[name] for name in defaults if name in names} | kwargs
        instance = super().instantiate(kind, args, kwargs)
        if isinstance(instance.base, Task):
            self._link_to_outputs(kwargs, instance.base)
        return instance

    def _link_to_outputs(self, arguments: dict[Any, Any], task: Task) -> None:
        for text in texts(list(arguments.values())):
            if isinstance(text, Output):
                self._link(text, task)

    def enter(self, manager: Any) -> Any:
        block = manager.base if isinstance(manager, Instance) else manager
        if isinstance(block, Dag | Group):
            self._open.append(block)
            return manager
        if isinstance(block, Task | Output | list) and self._current(Dag):  # setups and teardowns
            self._current(Dag).is_order_known = False
        if isinstance(manager, Foreign) and self.dags and manager.package in (DATA, LOST):
            self.dags[-1].gaps.append(gap("may have tasks in a DAG or a group that could not be told"))
        return super().enter(manager)

    def leave(self, manager: Any) -> None:
        block = manager.base if isinstance(manager, Instance) else manager
        if isinstance(block, Dag | Group):
            self._open.pop()
        else:
            super().leave(manager)

    def _current(self, kind: type) -> Any:
        for block in reversed(self._open):
            if isinstance(block, kind):
                return block
            if isinstance(block, Dag):
                return None
        return None

    def _block(self, kind: type, given: Any) -> Any:
        given = given.base if isinstance(given, Instance) else given
        return given if isinstance(given, kind) else self._current(kind)

    def _add_dag(self, arguments: dict[Any, Any]) -> Dag:
        self.dags.append(Dag(arguments, self.scope.module))
        return self.dags[-1]

    def _add_group(self, arguments: dict[Any, Any]) -> Group:
        parent = self._block(Group, arguments.get("parent_group"))
        dag = self._block(Dag, arguments.get("dag")) or (parent and parent.dag)
        name = arguments["group_id"]
        if parent:
            name = parent.child_id(name)
            inherited = _mapping(parent.attributes.get("default_args"))
            arguments = arguments | {"default_args": inherited | _mapping(arguments.get("default_args"))}
        if dag:
            name = self._take_id(dag, name, may_change=bool(arguments.get("add_suffix_on_collision")))
        return Group(arguments | {"group_id": name}, dag, parent)

    def _defaults(self, arguments: dict[Any, Any]) -> dict[Any, Any]:
        group = self._block(Group, arguments.get("task_group"))
        dag = self._block(Dag, arguments.get("dag")) or (group and group.dag)
        found: dict[Any, Any] = {}
        for owner in (dag and dag.attributes, group and group.attributes, arguments):
            found |= _mapping((owner or {}).get("default_args"))
        return found

    def _add_task(self, kind: str, arguments: dict[Any, Any], instance: Instance | None = None) -> Task:
        group = self._block(Group, arguments.get("task_group"))
        dag = self._block(Dag, arguments.get("dag")) or (group and group.dag)
        defaults = self._defaults(arguments)
        given = {key: value for key, value in defaults.items() if key not in _NOT_FROM_DEFAULTS} | arguments
        given["params"] = _mapping(defaults.get("params")) | _mapping(arguments.get("params"))
        name = arguments.get("task_id", Foreign(LOST))
        if group:
            name = group.child_id(name)
        if dag:
            name = self._take_id(dag, name, may_change=kind.startswith("@"))
        task = Task(kind, given | {"task_id": name}, instance)
        if dag:
            self._put_into(task, dag)
        elif is_unknown(arguments.get("dag")):
            self.gaps.append(gap("makes a task whose DAG could not be told"))
        while group:
            group.tasks.append(task)
            group = group.parent
        self._link_to_outputs(arguments, task)
        return task

    def _put_into(self, task: Task, dag: Dag) -> None:
        if task.dag is None:
            task.dag = dag
            dag.tasks.append(task)

    def _take_id(self, dag: Dag, name: Any, *, may_change: bool) -> Any:
        """A decorated function that is called again gets `__1`, and then `__2`."""
        if not is_id(name):
            return name
        core, suffix = without_suffix(name)
        last = dag.last_suffixes.get(core, 0)
        if may_change and name in dag.taken_ids:
            if self.open_loops or not isinstance(last, int) or not dag.taken_ids[name]:
                return Foreign(LOST)
            suffix = last + 1
            name = f"{core}__{suffix}"
        self.store(dag.taken_ids, name, True)
        if suffix and isinstance(last, int):
            self.store(dag.last_suffixes, core, max(last, suffix))
        return name


def _mapping(value: Any) -> dict[Any, Any]:
    """One that is not known has an unknown key."""
    if isinstance(value, dict):
        return value
    return {value: None} if is_unknown(value) else {}


def _conn_ids_in(value: Any, depth: int = 0) -> Iterator[str]:
    given = value.kwargs if isinstance(value, Foreign) else value
    for name, each in given.items() if isinstance(given, dict) and depth < 4 else ():
        if str(name).endswith("conn_id") and is_id(each):
            yield each
        yield from _conn_ids_in(each, depth + 1)


def _is_airflows(named: Foreign) -> bool:
    """A bare name has come from a star import."""
    return named.package == "airflow" or "." not in named.name


def _is_operator(named: Any, call: Foreign) -> bool:
    if isinstance(named, Class):
        return any(_is_operator(base, call) for base in named.foreign_bases())
    if not isinstance(named, Foreign):
        return False
    return named.name.endswith(OPERATOR_ENDINGS) or ("task_id" in call.kwargs and named.last_name[:1].isupper())


def _maker_named(named: Foreign) -> Maker | None:
    *_, before, last = ["", *named.name.split(".")]
    if last in _DECORATORS:
        return Maker(last)
    if (before, last) == ("asset", "multi"):
        return Maker("asset")
    if before == "task" and last.isidentifier() and last not in ("run_if", "skip_if"):
        return Maker("task", last)
    return None


def _may_make_tasks(decorator: Foreign) -> bool:
    """As the decorators of the Astro SDK do, whose work is then not known."""
    return decorator.package == "astro" or "task_id" in decorator.kwargs
