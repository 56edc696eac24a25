"""The expressions of `query` and `eval`, which are text, and those of `pandas.col`."""

import ast
import re
from typing import Any

from contrail.capture import patching
from contrail.capture.frames import operations, traces
from contrail.capture.frames.operations import NotFollowed, Operation
from contrail.capture.frames.pandas.selecting import give_rows
from contrail.capture.frames.pandas.shapes import give, give_changed, result_of, subject_of
from contrail.capture.frames.traces import NOTHING, TRANSFORMATION, derived, merged
from contrail.capture.patching import Function
from contrail.capture.reports import Origins

WRAPPERS = 2
"""The frames between the caller and `query`: this file's, and that of `operations.tracing`."""

_TOKEN = re.compile(r"""(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|`(?P<label>(?:[^`]|``)*)`|@(?P<variable>\w+)""")


def seeing_callers_variables(function: Function) -> Function:
    """pandas looks for `@name` so many frames up."""

    def call_with_level(*args: Any, **kwargs: Any) -> Any:
        kwargs["level"] = kwargs.get("level", 0) + WRAPPERS
        return function(*args, **kwargs)

    return patching.unseen_by_warnings(call_with_level)


class _Expression:
    def __init__(self, op: Operation) -> None:
        self._op = op
        self._shape = subject_of(op)
        self._labels: dict[str, str] = {}
        self._variables: dict[str, str] = {}
        self.assigned: dict[str, Origins] = {}
        text = op.get("expr")
        if op.kwargs.get("resolvers") or op.kwargs.get("target") is not None:
            raise NotFollowed
        # Values that were put into the text as it was made may be data.
        self._of_text = op.origins(text)
        self.lines = [ast.parse(_TOKEN.sub(self._name_for, line).strip()).body for line in text.splitlines()]

    def _name_for(self, token: re.Match[str]) -> str:
        if token["text"]:
            return token["text"]
        name = f"_name_{len(self._labels) + len(self._variables)}"
        if token["variable"]:
            self._variables[name] = token["variable"]
        else:
            self._labels[name] = token["label"].replace("``", "`")
        return name

    def run(self) -> Origins:
        """The origins of its last value."""
        origins = NOTHING
        for statement in (each for line in self.lines for each in line):
            value = statement.value if isinstance(statement, ast.Assign | ast.Expr) else None
            if value is None:
                raise NotFollowed
            called = {id(node.func) for node in ast.walk(value) if isinstance(node, ast.Call)}
            names = [node.id for node in ast.walk(value) if isinstance(node, ast.Name) and id(node) not in called]
            origins = merged(self._of_text, *map(self._origins_of, names))
            if not isinstance(value, ast.Name):
                origins = derived(origins, TRANSFORMATION)
            for target in getattr(statement, "targets", ()):
                self.assigned[self._labels.get(target.id, target.id)] = origins
        return origins

    def _origins_of(self, name: str) -> Origins:
        if name in self._variables:
            return self._of_variable(self._variables[name])
        label = self._labels.get(name, name)
        if label in self.assigned:
            return self.assigned[label]
        if label in self._shape.labels or label in self._shape.axis.names:
            return self._shape.column(label)
        if label == "index" or label.startswith("ilevel_"):
            return self._shape.index_origins()
        if label in ("inf", "Inf", "Timestamp", "datetime"):
            return NOTHING
        raise NotFollowed

    def _of_variable(self, name: str) -> Origins:
        op = self._op
        caller = op.caller.f_back or op.caller  # past this file's wrapper
        scopes = (op.kwargs.get("local_dict"), caller.f_locals, op.kwargs.get("global_dict"), caller.f_globals)
        value = next((scope[name] for scope in scopes if scope and name in scope), object())
        trace = traces.of(value)
        if trace and len(trace.columns) > 1:  # it is not known which of its columns is used
            traces.escape(trace.everything())
            return traces.UNKNOWN
        return op.origins(value)


def queried(op: Operation) -> None:
    give_rows(op, subject_of(op), _Expression(op).run(), traces.FILTER)


def evaluated(op: Operation) -> None:
    expression = _Expression(op)
    origins = expression.run()
    shape, result = subject_of(op), result_of(op)
    if not expression.assigned:
        give(result, shape.trace.with_columns([origins]))
        return
    columns = shape.by_label() | expression.assigned
    give_changed(result, shape.trace.with_columns(columns[label] for label in result.columns))


def not_followed(op: Operation) -> None:
    """Any frame that the caller holds may have been named."""
    operations.not_followed(op)
    caller = op.caller.f_back or op.caller
    for name in re.findall(r"@(\w+)", str(op.get("expr"))):
        traces.escape_all_of(caller.f_locals.get(name, caller.f_globals.get(name)))


class _Evaluated:
    """Stands for an expression's result, which is not kept alive."""

    def __init__(self, result: Any) -> None:
        self.dtype = str(getattr(result, "dtype", ""))
        traces.attach(self, traces.of(result) or traces.unknown(1))


def traced_as_it_runs(evaluate: Function) -> Function:
    """For an expression of `pandas.col`. It runs the frame's own operations."""

    def evaluate_traced(expression: Any, frame: Any) -> Any:
        if not operations.inside.get():
            return evaluate(expression, frame)
        result = operations.call_outside(evaluate, expression, frame)
        traces.escape_all_of(result)
        operations.latest_results[expression] = [_Evaluated(result)]
        return result

    return patching.unseen_by_warnings(evaluate_traced)
