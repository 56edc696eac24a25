"""Find the syntax of a user's function in its file."""

import ast
import functools
from types import CodeType

from contrail.capture.frames.literals import syntax_of
from contrail.capture.weak_map import WeakMap

Definition = ast.Lambda | ast.FunctionDef

_found: WeakMap[tuple[Definition | None]] = WeakMap()


def definition_of(code: CodeType) -> Definition | None:
    """None where the file is gone, has changed, or has two functions on that line which cannot be told apart."""
    known = _found.get(code)
    if known is None:
        on_line = _by_line(code.co_filename).get(code.co_firstlineno, [])
        fitting = {ast.dump(node): node for node in on_line if _fits(node, code, is_alone=len(on_line) == 1)}
        known = _found[code] = (fitting.popitem()[1] if len(fitting) == 1 else None,)
    return known[0]


@functools.lru_cache(maxsize=64)
def _by_line(file: str) -> dict[int, list[Definition]]:
    found: dict[int, list[Definition]] = {}
    for node in ast.walk(syntax_of(file)):
        if isinstance(node, Definition):
            first_line = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            found.setdefault(first_line, []).append(node)
    return found


def _fits(node: Definition, code: CodeType, *, is_alone: bool) -> bool:
    parameters = tuple(each.arg for each in (*node.args.posonlyargs, *node.args.args))
    if getattr(node, "name", "<lambda>") != code.co_name or parameters != code.co_varnames[: code.co_argcount]:
        return False
    if is_alone or isinstance(node, ast.FunctionDef):
        return True
    module = compile(ast.Expression(node), code.co_filename, "eval", dont_inherit=True)
    own = [constant for constant in module.co_consts if isinstance(constant, CodeType)][-1]
    # What the function takes from the one around it is a global here.
    names = tuple(name for name in own.co_names if name in code.co_names or name not in code.co_freevars)
    return names == code.co_names and _plain_constants(own) == _plain_constants(code)


def _plain_constants(code: CodeType) -> list[object]:
    return [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
