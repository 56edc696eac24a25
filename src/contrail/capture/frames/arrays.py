"""numpy's functions that choose between series. They give a plain array, and tell pandas nothing."""

import functools
from typing import Any

from contrail.capture import patching
from contrail.capture.frames import operations, traces
from contrail.capture.frames.operations import Operation, Rule
from contrail.capture.frames.traces import CONDITIONAL, TRANSFORMATION, Trace, derived, merged
from contrail.capture.probe import Hook


class _Equal(patching.NativeFunction):
    """Equal to the function that it wraps, since other array libraries look numpy's functions up in dicts."""

    __wrapped__: Any

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)


def _give_chosen(op: Operation, conditions: Any, values: Any) -> None:
    if op.result.ndim != 1:
        raise operations.NotFollowed
    given = [traces.of(each) for each in operations.traced_among([conditions, values])]
    rows = merged(*(trace.rows for trace in given if trace))
    chosen = derived(op.origins(conditions) - rows, CONDITIONAL)
    made = derived(op.origins(values) - rows, TRANSFORMATION)
    traces.attach_to_array(op.result, Trace((merged(made, chosen),), rows))


def _where(op: Operation) -> None:
    if len(op.args) != 3:
        raise operations.NotFollowed
    _give_chosen(op, op.args[0], op.args[1:])


def _select(op: Operation) -> None:
    _give_chosen(op, op.get("condlist"), [op.get("choicelist"), op.get("default")])


def _attach(rule: Rule, numpy: Any, name: str) -> None:
    original = getattr(numpy, name)
    wrapper = functools.wraps(original)(_Equal(operations.tracing(rule)(original)))
    setattr(numpy, name, wrapper)
    patching.note_replaced(original, wrapper)


HOOKS = [
    Hook("numpy:where", functools.partial(_attach, _where)),
    Hook("numpy:select", functools.partial(_attach, _select)),
]
