"""All that one task would do: its operator's work, its function's, its XComs, and its inlets and outlets."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import Any, Final

from contrail.code import checkout, templates
from contrail.code.builtins import as_list
from contrail.code.dags import databases, operators, rendering
from contrail.code.dags.building import Builder, Maker
from contrail.code.dags.libraries import LibraryWalker
from contrail.code.dags.operations import (
    OPEN_SCOPE,
    Asset,
    ConnectionFields,
    Declared,
    File,
    Load,
    Named,
    NextInstance,
    Operation,
    Place,
    Server,
    Table,
    Unseen,
    XCom,
    gap,
)
from contrail.code.dags.operators import Arguments
from contrail.code.dags.structure import OUTPUT_MARK, SPREAD, Dag, Task, is_id
from contrail.code.unknowns import UNKNOWN_PART, has_unknown, is_unknown, texts
from contrail.code.walk.expressions import derived
from contrail.code.walk.frames import Jump, TooMuchCode
from contrail.code.walk.objects import (
    DATA,
    LOST,
    MOST_OPTIONS,
    SOME_TIME,
    Closure,
    Either,
    Foreign,
    Moment,
    Opaque,
    either,
    options_of,
)
from contrail.model.lineage import Side

_CALLS_A_FUNCTION: Final = re.compile(
    r"@task\.(?:python|branch|short_circuit|sensor|bash|virtualenv|external_python|pyspark|branch_\w+)"
    r"|(?:Branch)?(?:Python|PythonVirtualenv|ExternalPython)Operator|ShortCircuitOperator|PythonSensor"
)
_CLASS_METHODS: Final = ("pre_execute", "execute", "poke", "choose_branch", "execute_complete", "post_execute")
_OPERATORS_PLAIN_ATTRIBUTES: Final = ("log", "dag_id", "dag", "inlets", "outlets")
_RETURN_VALUE: Final = "return_value"
_MOST_PRODUCERS: Final = 5
_OTHER_CONTEXT: Final = (
    *("dag_run", "run_id", "var", "conn", "conf", "macros", "map_index_template", "inlets", "outlets", "inlet_events"),
    *("outlet_events", "triggering_asset_events", "triggering_dataset_events", "prev_data_interval_end_success"),
    *("prev_data_interval_start_success", "prev_start_date_success", "prev_end_date_success", "test_mode"),
)


class Works:
    """Those of the tasks of one file. A task is walked once, and before any that needs what it returns."""

    def __init__(self, builder: Builder, connections: ConnectionFields) -> None:
        self.builder = builder
        self.connections = connections
        self._walked: dict[Task, TaskWalker] = {}
        self._by_id = {
            (dag.dag_id, task.task_id): task for dag in builder.dags for task in dag.tasks if _is_named(task)
        }
        self._depth = 0

    def operations_of(self, task: Task) -> list[Operation]:
        return self._walker_of(task).operations

    def value_of(self, xcom: XCom) -> Any:
        """Only a text is taken for known, as a path or the name of a table may be."""
        task = self._by_id.get((xcom.dag_id, xcom.task_id))
        if task is None or task.is_mapped or self._depth > _MOST_PRODUCERS:
            return derived(None, "[]")
        pushed = self._walker_of(task).pushed
        value = pushed.get(xcom.key)
        if value is None and isinstance(pushed.get(_RETURN_VALUE), dict):
            value = pushed[_RETURN_VALUE].get(xcom.key)
        return _as_data(value)

    def pushes(self, task: Task, key: Any) -> bool:
        return self._depth <= _MOST_PRODUCERS and isinstance(key, str) and key in self._walker_of(task).pushed

    def _walker_of(self, task: Task) -> "TaskWalker":
        if task not in self._walked:
            self._walked[task] = TaskWalker(task, self)
            self._depth += 1
            try:
                self._walked[task].walk()
            finally:
                self._depth -= 1
        return self._walked[task]


class TaskWalker(LibraryWalker):
    def __init__(self, task: Task, works: Works) -> None:
        builder = works.builder
        super().__init__(builder.file, builder.project, dict(builder.modules), works.connections)
        assert task.dag is not None
        self.pushed: dict[Any, Any] = {}
        self.unsettled = builder.unsettled
        self._task = task
        self._dag: Dag = task.dag
        self._works = works
        self._given = task.attributes
        self._pulled_arguments: list[Operation] = []
        self._task_instance = Foreign("airflow.TaskInstance()", Foreign(DATA))

    def walk(self) -> None:
        try:
            for given in self._instances():
                self._given = given
                self.add([NextInstance(), *self._pulled_arguments])
                # What a task changes of its module is gone when its process ends.
                with self.undone():
                    self._walk_or_raise()
                self.finish_files()
        except (TooMuchCode, RecursionError):
            self.operations.append(gap("has more code than a scan follows", "limit"))

    def _walk_or_raise(self) -> None:
        try:
            self._walk_instance()
        except Jump:
            self.has_raised = True
        if self.has_raised:
            self.add([gap("always raises an error, as far as a scan can tell", "limit")])

    def _instances(self) -> Iterator[dict[Any, Any]]:
        """The arguments of each mapped instance."""
        given = {key: self._with_xcoms(value) for key, value in self._task.attributes.items()}
        self._pulled_arguments = list(self.operations)
        for chosen in self._choices(given):
            keywords = chosen.get("op_kwargs")
            if not isinstance(keywords, dict):
                yield chosen
                continue
            for chosen_keywords in self._choices(keywords):
                yield chosen | {"op_kwargs": chosen_keywords}

    def _choices(self, given: dict[Any, Any]) -> Iterator[dict[Any, Any]]:
        """One value may stand for several arguments, and then is the same in all."""
        choices = list(dict.fromkeys(value for value in given.values() if isinstance(value, Either)))
        combinations = list(islice(product(*map(options_of, choices)), MOST_OPTIONS + 1))
        if len(combinations) > MOST_OPTIONS:
            self.add([gap(f"has more than {MOST_OPTIONS:,} mapped instances", "limit")])
        for combination in combinations:
            options = dict(zip(choices, combination, strict=True))
            chosen = {key: options[value] if isinstance(value, Either) else value for key, value in given.items()}
            spread = chosen.pop(SPREAD, {})
            yield chosen | (spread if isinstance(spread, dict) else {Foreign(LOST): spread})

    def _walk_instance(self) -> None:
        for side, name in (("inputs", "inlets"), ("outputs", "outlets")):
            self._declare(side, self._given.get(name))
        for name in ("pre_execute", "post_execute"):
            if self._given.get(name):
                self.call(self._given[name], [self._context()], {})
        instance = self._task.instance
        if instance is None:
            self._operators_own_work()
            return
        for name in as_list(self.attribute(instance.kind, "template_fields")):
            if isinstance(name, str) and name in instance.attributes:
                extensions = as_list(self.attribute(instance.kind, "template_ext"))
                self.store(
                    instance.attributes, name, self._rendered(self._with_xcoms(instance.attributes[name]), extensions)
                )
        methods = {name: self.attribute(instance, name) for name in _CLASS_METHODS}
        own = {name: method for name, method in methods.items() if isinstance(method, Closure)}
        for method in own.values():
            self.pushed[_RETURN_VALUE] = self.call(method, [self._context()], {})
        if own.keys().isdisjoint({"execute", "poke", "choose_branch"}):
            self._operators_own_work()

    def _operators_own_work(self) -> None:
        name = self._task.class_name
        instance = self._task.instance
        arguments = Arguments(self._given | (instance.attributes if instance else {}), self._rendered)
        is_airflows = self._task.kind.startswith(("airflow.", "@", "astronomer.")) or name == self._task.kind
        if is_airflows and _CALLS_A_FUNCTION.fullmatch(name):
            self._run_callable(arguments)
        elif name in ("BashOperator", "BashSensor"):
            self._run_bash(arguments.needed("bash_command", files=(".sh", ".bash")), arguments)
        elif name != "SparkSubmitOperator" or not self._run_spark(arguments):
            found = operators.operations_of(name, arguments, self.url_of) if is_airflows else None
            self.add([self._unknown_operator(arguments)] if found is None else found)

    def _unknown_operator(self, arguments: Arguments) -> Operation:
        name = self._task.class_name
        servers = [Server(conn_id=arguments(key)) for key in arguments.given if str(key).endswith("conn_id")]
        servers = [server for server in servers if self.fields_of(server.conn_id)]
        scope = [*OPEN_SCOPE, *operators.systems_named_by(name, arguments)]
        return Unseen(gap(f"uses {name}, whose work a scan cannot read", "elsewhere", name, scope), servers)

    def _run_bash(self, command: Any, arguments: Arguments) -> None:
        if command is not None:
            self.run_command(command, arguments("cwd"), arguments("env"))

    def _run_spark(self, arguments: Arguments) -> bool:
        return self.run_script(arguments("application"), as_list(arguments("application_args", default=[])))

    def _run_callable(self, arguments: Arguments) -> None:
        function = arguments.given.get("python_callable")
        while isinstance(function, Maker):
            function = function.function
        args = as_list(arguments("op_args", default=[]))
        keywords = arguments("op_kwargs", default={})
        kwargs = dict(keywords) if isinstance(keywords, dict) else {Foreign(LOST): None}
        if isinstance(function, Closure):
            context = self._context() | {
                "templates_dict": arguments("templates_dict", files=as_list(arguments("templates_exts", default=[])))
            }
            kwargs = _with_context(function.original, args, kwargs, context)
        result = self.for_each_option(function, lambda each: self.call(each, args, kwargs))
        if self._task.class_name == "@task.bash":
            self._run_bash(self._rendered(result, (".sh", ".bash")), arguments)
        else:
            self.pushed[_RETURN_VALUE] = either([self.pushed.get(_RETURN_VALUE, result), result])

    def _context(self) -> dict[Any, Any]:
        known = {"params": self._params(), "ti": self._task_instance, "task_instance": self._task_instance}
        if self._task.class_name == "@task.pyspark":
            known |= dict.fromkeys(("spark", "sc"), Foreign("pyspark.SparkSession()", Foreign("pyspark.SparkSession")))
        return {**rendering.MOMENTS, **known, "dag": self._dag, "task": self._task, Foreign(DATA): None}

    def _params(self) -> dict[Any, Any]:
        """With their defaults, as a scheduled run has them."""
        found: dict[Any, Any] = {}
        for params in (self._dag.attributes.get("params"), self._given.get("params")):
            found |= params if isinstance(params, dict) else {params: None} if params else {}
        for name, value in found.items():
            if isinstance(value, Foreign) and value.last_name == "Param()":
                found[name] = value.argument(0, "default") or derived(None, "[]")
        return found

    def call(self, callee: Any, args: list[Any], kwargs: dict[Any, Any]) -> Any:
        while isinstance(callee, Maker) and callee.function is not None:
            callee = callee.function
        return super().call(callee, args, kwargs)

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Maker) and name == "function":
            return owner.function
        if owner is self._task and name in self._given:
            return self._rendered(self._given[name], (".sql",))
        if owner is self._task and name not in _OPERATORS_PLAIN_ATTRIBUTES:
            return Foreign(f"{LOST}.{name}", owner)  # such as a hook
        if isinstance(owner, Dag) and name in owner.attributes:
            return owner.attributes[name]
        return super().attribute(owner, name)

    def task_call(self, call: Foreign) -> Any:
        owner, name = call.owner.owner, call.last_name.removesuffix("()")
        is_operator = owner is self._task
        if name == "get_current_context":
            return self._context()
        if name == "xcom_pull":
            first = int(is_operator)  # An operator's method takes the context first.
            return self._pull(call.argument(first, "task_ids"), call.kwargs.get("dag_id"), call.kwargs.get("key"))
        if name == "xcom_push":
            key, value = call.argument(int(is_operator), "key"), call.argument(int(is_operator) + 1, "value")
            if isinstance(key, str):
                self.pushed[key] = either([self.pushed.get(key, value), value])
            return None
        if is_operator and name in ("execute", "poke"):
            self._operators_own_work()
            return derived(None, "[]")
        if (is_operator and name in _CLASS_METHODS) or call.name.startswith(self._task_instance.name):
            return derived(None, "[]")
        if call.name == "contrail.track()":
            self._declare("inputs", call.kwargs.get("inputs"))
            self._declare("outputs", call.kwargs.get("outputs"))
        return call if call.package == "contrail" else NotImplemented

    def _pull(self, task_ids: Any = None, dag_id: Any = None, key: Any = None, **_: Any) -> Any:
        key = key or _RETURN_VALUE
        if task_ids is None and key != _RETURN_VALUE:
            earlier = (task for task in self._dag.tasks if self._task in task.downstream and _is_named(task))
            task_ids = [each.task_id for each in earlier if self._works.pushes(each, key)] or None
            task_ids = task_ids[0] if task_ids and len(task_ids) == 1 else task_ids
        values = []
        for task_id in as_list(task_ids):
            xcom = XCom(dag_id or self._dag.dag_id, task_id, key)
            if not is_id(xcom.dag_id) or not is_id(task_id) or not isinstance(key, str) or has_unknown(key):
                self.add([gap("pulls an XCom that only a run can name", scope=["xcom://"])])
                return derived(None, "[]")
            self.add([Load(xcom)])
            values.append(self._works.value_of(xcom))
        return values if isinstance(task_ids, list) else values[0]

    def _with_xcoms(self, value: Any, depth: int = 0) -> Any:
        """Airflow pulls each XCom among the arguments."""
        if not any("xcom " in text or isinstance(text, Either) for text in texts(value)) or depth > 10:
            return value
        if isinstance(value, Either):
            options = [self._with_xcoms(option, depth + 1) for option in value.options]
            return value if options == value.options else either(options)
        if isinstance(value, list):
            return [self._with_xcoms(item, depth + 1) for item in value]
        if isinstance(value, dict):
            return {key: self._with_xcoms(item, depth + 1) for key, item in value.items()}

        def pulled(part: re.Match[str]) -> Any:
            number = OUTPUT_MARK.fullmatch(part["source"])
            if number is None:
                return part[0]
            output = self._works.builder.outputs[int(number[1])]
            found = self._pull(output.task.task_id, None, output.key)
            if output.part == "item" and isinstance(found, list) and found:
                return either(found)
            return found if output.part == "whole" else derived(None, "[]")

        whole = UNKNOWN_PART.fullmatch(value)
        return pulled(whole) if whole else UNKNOWN_PART.sub(lambda part: str(pulled(part)), value)

    def _rendered(self, value: Any, files: Sequence[Any] = (), depth: int = 0) -> Any:
        if isinstance(value, Either):
            return either(self._rendered(option, files, depth) for option in value.options)
        self.spend()
        if isinstance(value, list) and depth < 10:
            return [self._rendered(item, files, depth + 1) for item in value]
        if isinstance(value, dict) and depth < 10:
            return {key: self._rendered(item, files, depth + 1) for key, item in value.items()}
        if not isinstance(value, str) or isinstance(value, Opaque):
            return value
        if value.endswith(tuple(map(str, files))):
            text = self._template(value)
            if text is None:
                return Foreign("template")
            value = text
        self.spend(len(value) // 100)
        try:
            return rendering.render(value, self._template_names(), self._template)
        except rendering.NotRendered:
            # This fills in what it can, and leaves the conditions and loops.
            filled = templates.render(value, {"params": self._params()}, self._template)
            if "{%" in filled:
                self.add([gap("has a template whose conditions or loops only a run can decide", "statement")])
            return filled

    def _template(self, name: str) -> str | None:
        if has_unknown(name) or "\0" in name or "\n" in name:
            return None
        found = checkout.template(self._dag.file, self._dag.attributes.get("template_searchpath"), name)
        return found[1] if found else None

    def _template_names(self) -> dict[str, Any]:
        macros = self._dag.attributes.get("user_defined_macros")
        macros = macros if isinstance(macros, dict) else {}
        task_instance = {"xcom_pull": self._pull_for_template}
        return {
            **{name: self._macro(each) if isinstance(each, Closure) else each for name, each in macros.items()},
            "params": self._params(),
            "conn": rendering.Lookup(lambda conn_id: self.fields_of(conn_id) or rendering.Unknown()),
            "dag": {"dag_id": self._dag.dag_id},
            "task": {"task_id": self._task.task_id},
            **dict.fromkeys(("ti", "task_instance"), task_instance),
        }

    def _macro(self, function: Closure) -> Callable[..., Any]:
        """A plain function, since a template could follow the attributes of a `partial` out of its sandbox."""

        def macro(*args: Any, **kwargs: Any) -> Any:
            given = [str(each) if isinstance(each, rendering.Unknown) else each for each in args]
            return rendering.for_jinja(self.call(function, given, kwargs))

        return macro

    def _pull_for_template(self, *args: Any, **kwargs: Any) -> Any:
        return rendering.for_jinja(self._pull(*args, **kwargs))

    def _declare(self, side: Side | str, items: Any) -> None:
        for item in (option for each in as_list(items) for option in options_of(each)):
            if isinstance(item, list):
                self._declare(side, item)
            elif (place := self._place_of(item)) is not None:
                self.add([Declared("inputs" if side == "inputs" else "outputs", place)])

    def _place_of(self, item: Any) -> Place | None:
        """A task's id among the inlets stands for no data."""
        if not isinstance(item, Foreign):
            return Asset(item) if isinstance(item, str) and (is_unknown(item) or "/" in item) else None
        given = {name: self._rendered(value) for name, value in item.kwargs.items()}
        match item.last_name:
            case "Asset()" | "Dataset()" if "namespace" not in given and item.package != "openlineage":
                return Asset(self._rendered(item.argument(1, "uri") or item.argument(0, "name")))
            case "Dataset()":
                return Named(item.argument(0, "namespace"), item.argument(1, "name"))
            case "File()":
                return File(self._rendered(item.argument(0, "url")))
            case "Table()" if given.get("conn_id"):
                server = Server("", given["conn_id"], None, given.get("database"))
                return Table(server, databases.qualified(given.get("schema"), given.get("name")), is_exact=True)
            case "Table()":
                name = ".".join(str(given[part]) for part in ("database", "schema", "name") if given.get(part))
                return Named(given.get("namespace") or given.get("cluster"), name)
        return Asset(item)


def _is_named(task: Task) -> bool:
    return task.dag is not None and is_id(task.dag.dag_id) and is_id(task.task_id)


def _as_data(value: Any, depth: int = 0) -> Any:
    """What is left of a value after it was stored as an XCom."""
    if isinstance(value, Either):
        return either(_as_data(option, depth) for option in value.options)
    if isinstance(value, list) and depth < 3:
        return [_as_data(item, depth + 1) for item in value]
    if isinstance(value, dict) and depth < 3:
        return {key: _as_data(item, depth + 1) for key, item in value.items()}
    if isinstance(value, Moment) or type(value) is str:
        return value
    return derived(None, "[]")


def _with_context(
    function: Closure, args: list[Any], kwargs: dict[Any, Any], context: dict[Any, Any]
) -> dict[Any, Any]:
    """Airflow gives a function what it asks for of the run's context. A parameter that is a date is one of the run."""
    parameters = function.parameters
    names = [each.arg for each in parameters]
    taken = names[: len(function.args) + len(args)]
    wanted = {key: value for key, value in context.items() if key in names and key not in taken}
    if function.node.args.kwarg:
        others = {key: value for key, value in context.items() if key not in names and not is_unknown(key)}
        wanted |= others | {name: derived(None, "[]") for name in _OTHER_CONTEXT if name not in names}
    wanted |= {name: derived(None, "[]") for name in _OTHER_CONTEXT if name in names and name not in taken}
    found = wanted | kwargs
    for parameter in parameters:
        kind = ast.unparse(parameter.annotation).rpartition(".")[2] if parameter.annotation else ""
        if kind in ("date", "datetime") and is_unknown(kwargs.get(parameter.arg)):
            found[parameter.arg] = Moment(SOME_TIME.date() if kind == "date" else SOME_TIME)
    return found
