"""Tell a value that the user's code spells out, which is a constant, from one that may have come from data."""

import ast
import functools
import linecache
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import CodeType, FrameType

from contrail.capture import recorder
from contrail.capture.patching import WRAPPER_SUFFIX
from contrail.capture.weak_map import WeakMap, key_of
from contrail.privacy.user_code import is_library

MAX_CALLERS = 12

_of_code: WeakMap[tuple[frozenset[object], bool]] = WeakMap()
"""The constants of a function, and whether it is the user's."""


def is_literal(value: object, caller: FrameType | None) -> bool:
    """For a number or a text that `caller` has passed on. It may be a library that works for the user's function."""
    for _ in range(MAX_CALLERS):
        if caller is None:
            break
        code = caller.f_code
        if key_of(code) not in _of_code.entries:
            own = () if code.co_filename.endswith(WRAPPER_SUFFIX) else _constants(code.co_consts)
            _of_code[code] = (frozenset(own), not is_library(code.co_filename))
        constants, is_users = _of_code.entries[key_of(code)][1]
        if value in constants:
            return True
        if is_users:
            return is_setting(value, code.co_filename) or (code.co_name[0] == "<" and is_literal(value, caller.f_back))
        caller = caller.f_back
    return False


def is_spelled_flag(caller: FrameType | None) -> bool:
    """For a `True` or a `False`. Most functions have both as constants, so it must be in the very statement."""
    while caller and caller.f_code.co_filename.endswith(WRAPPER_SUFFIX):
        caller = caller.f_back
    return caller is None or _spells_flag(caller.f_code.co_filename, caller.f_lineno)


@functools.lru_cache(maxsize=4_096)
def _spells_flag(file: str, line: int) -> bool:
    if is_library(file):
        return True
    statements = (node for node in ast.walk(syntax_of(file)) if isinstance(node, ast.stmt))
    around = [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]
    return bool(around) and any(type(value) is bool for value in _values_in(around[-1]))


def is_setting(value: object, file: str) -> bool:
    """Whether a file has it as a named constant, a parameter's default or an argument of one of its own functions."""
    return value in _settings_of(file)


@functools.lru_cache(maxsize=64)
def syntax_of(file: str) -> ast.Module:
    """Under a guard, since linecache would swallow the task's time-out. The file may have changed."""
    with recorder.guarded("reading the task's code"), suppress(SyntaxError, ValueError, RecursionError):
        return ast.parse("".join(linecache.getlines(file)))
    return ast.Module([], [])


@functools.lru_cache(maxsize=256)
def _settings_of(file: str) -> frozenset[object]:
    module = syntax_of(file)
    functions = [node for node in ast.walk(module) if isinstance(node, ast.FunctionDef)]
    own_names = {function.name for function in functions}
    places: list[ast.AST] = [node for node in module.body if isinstance(node, ast.Assign | ast.AnnAssign)]
    places += [function.args for function in functions]
    places += [node for node in ast.walk(module) if getattr(getattr(node, "func", None), "id", None) in own_names]
    return frozenset(value for place in places for value in _values_in(place))


def _values_in(place: ast.AST) -> Iterator[object]:
    for node in ast.walk(place):
        if isinstance(node, ast.Constant):
            yield node.value
        elif isinstance(node, ast.UnaryOp) and isinstance(number := getattr(node.operand, "value", None), int | float):
            yield -number


def _constants(values: Iterable[object]) -> Iterator[object]:
    for value in values:
        if isinstance(value, tuple | frozenset):
            yield from _constants(value)
        elif not isinstance(value, CodeType | slice):
            yield value
