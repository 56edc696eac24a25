"""Calls and attributes: of the project's functions and classes, of lists and mappings, and of libraries."""

import ast
from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace
from typing import Any, Final

from contrail.code import builtins
from contrail.code.unknowns import is_unknown, texts, unknown
from contrail.code.walk import pure
from contrail.code.walk.expressions import Expressions, derived
from contrail.code.walk.frames import Jump, TooMuchCode
from contrail.code.walk.objects import LOST, Class, Closure, Foreign, Instance, Scope, Super, either, options_of

MOST_CALL_DEPTH: Final = 25
_MOST_RECURSION: Final = 3
_REORDER: Final = ("pop", "remove", "discard", "clear", "sort", "reverse", "insert")
_RECORD_BASES: Final = ("NamedTuple", "BaseModel", "Struct")


class Calls(Expressions):
    _running: tuple[tuple[ast.AST, object], ...] = ()
    """Each function that is being walked, with what is known of its arguments."""

    @abstractmethod
    def run(self, body: list[ast.stmt]) -> None: ...

    @abstractmethod
    def module_named(self, dotted: str) -> Any: ...

    @abstractmethod
    def library_call(self, call: Foreign) -> Any:
        """The result of a call that the project's code does not define. The call itself serves as one."""

    def call(self, callee: Any, args: list[Any], kwargs: dict[Any, Any]) -> Any:
        match callee:
            case Closure():
                return self._call_function(callee, [*callee.args, *args], callee.kwargs | kwargs)
            case Class():
                return self.instantiate(callee, args, kwargs)
            case Instance():
                return self.call(self.attribute(callee, "__call__"), args, kwargs)
            case Foreign():
                return self._call_foreign(Foreign(f"{callee.name}()", callee, args, kwargs))
        return self.library_call(Foreign(f"{LOST}()", Foreign(LOST), args, kwargs))

    def _read_call(self, node: ast.Call) -> Any:
        callee = self.value(node.func)
        args, kwargs = self.sequence(node.args), self.keywords(node)
        return self.for_each_option(callee, lambda each: self.call(each, args, kwargs))

    def _read_lambda(self, node: Any) -> Closure:
        signature: ast.arguments = node.args
        positional = [*signature.posonlyargs, *signature.args]
        pairs = [
            *zip(reversed(positional), reversed(signature.defaults), strict=False),
            *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
        ]
        return Closure(node, self.scope, {each.arg: self.value(default) for each, default in pairs if default})

    def _call_function(self, function: Closure, args: list[Any], kwargs: dict[Any, Any]) -> Any:
        running = (function.node, [*map(_known_part, args), *map(_known_part, kwargs.values())])
        if running in self._running:  # It can do nothing that the outer call does not.
            return derived(None, "[]")
        if sum(node is function.node for node, _ in self._running) >= _MOST_RECURSION:
            return self.library_call(Foreign(f"{LOST}()", Foreign(LOST)))
        if len(self._running) >= MOST_CALL_DEPTH:
            raise TooMuchCode
        scope = Scope(function.scope.module, function.scope, _bound(function, args, kwargs))
        if function.owner and args:
            scope.method_of = (function.owner, args[0])
        outer, self._running = self._running, (*self._running, running)
        try:
            with self.inside(scope):
                self._run_function(function.node)
        finally:
            self._running = outer
        if scope.yielded is None:
            return either(scope.results)
        return either(scope.yielded) if function.kind.endswith("contextmanager") else scope.yielded

    def _run_function(self, node: Any) -> None:
        if isinstance(node, ast.Lambda):
            self.scope.results.append(self.value(node.body))
            return
        try:
            self.run(node.body)
            self.scope.results.append(None)
        except Jump as jump:
            if jump.kind is ast.Raise and not self.scope.results:
                raise

    def instantiate(self, kind: Class, args: list[Any], kwargs: dict[Any, Any]) -> Any:
        instance = Instance(kind)
        has_constructor = any("__init__" in each.attributes for each in kind.lineage() if isinstance(each, Class))
        is_record = all(base.last_name in _RECORD_BASES for base in kind.foreign_bases())
        if has_constructor or not is_record:
            self.call(self.attribute(instance, "__init__"), args, kwargs)
            return instance
        spread = next(filter(is_unknown, kwargs), None)
        instance.attributes = dict.fromkeys(kind.fields, spread) if spread else {}
        instance.attributes |= dict(zip(kind.fields, args, strict=False)) | kwargs
        if "__post_init__" in kind.attributes:
            self.call(self.attribute(instance, "__post_init__"), [], {})
        return instance

    def _call_foreign(self, call: Foreign) -> Any:
        owner, method = call.owner.owner, call.owner.last_name
        if isinstance(owner, Instance) and method == "__init__":
            return self._construct_base(owner, call)
        if isinstance(owner, list | dict):
            with suppress(*pure.FAILURES):
                return self._change(owner, method, call)
        is_unsettled = any(map(self.is_unsettled, (owner, *call.args)))
        if is_unsettled and call.name in ("len()", "bool()"):
            return derived(None, "[]")
        with suppress(*pure.FAILURES):
            result = pure.result_of(call)
            if is_unsettled:
                self.unsettle(result)
            self.spend(len(result) // 100 if isinstance(result, str | list) else 0)
            return result
        match call.name, call.args:
            case "super()", _ if self.scope.method_of:
                return Super(*self.scope.method_of)
            case "functools.partial()", [Closure() as function, *given]:
                return replace(function, args=[*function.args, *given], kwargs=function.kwargs | call.kwargs)
            case "functools.partial()", [function, *given]:
                return Foreign("functools.partial()", None, [function, *given], call.kwargs)
            case "functools.partial()()", _:
                function, *given = call.owner.args
                return self.call(function, [*given, *call.args], call.owner.kwargs | call.kwargs)
            case "getattr()", [found, str() as name, *_] if not is_unknown(name):
                return self.for_each_option(found, lambda each: self.attribute(each, name))
            case "getattr()", _:
                return Foreign(LOST)
            case "setattr()", [found, str() as name, value]:
                self.set_attribute(found, name, value)
                return None
            case "next()" | "iter()", [list() as items, *default] if items:
                return items if call.name == "iter()" else either([*items, *default])
            case "globals()", _:
                return list(self.scope.outward())[-1].names
        for given in (*call.args, *call.kwargs.values()):  # A library may change what it is given.
            if not given or call.package in ("random", "heapq", "bisect"):
                self.unsettle(given)
        return self.library_call(call)

    def _construct_base(self, instance: Instance, call: Foreign) -> None:
        for base in instance.kind.foreign_bases()[:1]:
            constructor = Foreign(base.name, instance)
            instance.base = self.library_call(Foreign(f"{base.name}()", constructor, call.args, call.kwargs))

    def _change(self, owner: Any, method: str, call: Foreign) -> Any:
        """The methods of a list or a mapping that change it, or that take a key."""
        if isinstance(owner, list):
            if method in _REORDER or self.branch_depth:
                self.unsettle(owner)
            if method == "pop":
                return self.item(owner, -1)
            if method not in ("append", "add", "extend", "insert", "update"):
                raise LookupError
            added = builtins.as_list(call.args[-1]) if method in ("extend", "update") else [call.args[-1]]
            self.spend(len(added))
            owner += [*added, unknown("more", per_run=False)] if self.open_loops else added
            return None
        if method == "update":
            for given in (*call.args, call.kwargs):
                for key, value in (given if isinstance(given, dict) else {given: None}).items():
                    self.store(owner, key, value)
            return None
        if method not in ("get", "pop", "setdefault"):
            raise LookupError
        key = call.args[0]
        value = self.item(owner, key, call.argument(1, "default"))
        if method == "setdefault":
            self.store(owner, key, value)
        elif method == "pop" and self.branch_depth:
            self.unsettle(owner)
        elif method == "pop":
            owner.pop(key, None)
        return value

    def attribute(self, owner: Any, name: str) -> Any:
        match owner:
            case Scope() if name in owner.names:
                return owner.names[name]
            case Scope():
                return self.module_named(f"{owner.names['__name__']}.{name}")
            case Closure() if name == "__name__":
                return owner.name
            case Instance() if name in owner.attributes:
                return owner.attributes[name]
            case Instance():
                return self._member(owner.kind.lineage(), owner, name)
            case Class():
                return self._member(owner.lineage(), owner, name)
            case Super():
                lineage = getattr(owner.instance, "kind", owner.after)
                lineage = lineage.lineage() if isinstance(lineage, Class) else owner.after.lineage()
                start = lineage.index(owner.after) + 1 if owner.after in lineage else len(lineage)
                return self._member(lineage[start:], owner.instance, name)
            case Foreign() if owner.owner is None and owner.name.replace(".", "_").isidentifier() and owner.package:
                return self.module_named(f"{owner.name}.{name}")
        with suppress(*pure.FAILURES):
            return pure.attribute_of(owner, name)
        return derived(owner, f".{name}")

    def _member(self, lineage: list[Any], owner: Any, name: str) -> Any:
        for kind in lineage:
            if isinstance(kind, Class) and name in kind.attributes:
                return self._as_method(kind.attributes[name], owner)
        kind = owner.kind if isinstance(owner, Instance) else owner
        bases = kind.foreign_bases() if isinstance(kind, Class) else []
        if name == "__init__" or (bases and not isinstance(owner, Instance)):
            return Foreign(f"{bases[0].name if bases else 'object'}.{name}", owner)
        if bases and owner.base is None:
            return Foreign(
                f"{bases[0].name}().{name}", Foreign(f"{bases[0].name}()", bases[0], [], {Foreign(LOST): None})
            )
        return self.attribute(owner.base, name) if bases else Foreign(f"{LOST}.{name}", owner)

    def _as_method(self, member: Any, owner: Any) -> Any:
        if not isinstance(member, Closure) or member.kind == "staticmethod":
            return member
        if member.kind == "classmethod":
            return replace(member, args=[owner.kind if isinstance(owner, Instance) else owner])
        if not isinstance(owner, Instance):
            return member
        if member.kind.endswith("property"):
            return self.call(member, [owner], {})
        return replace(member, args=[owner])


def _known_part(value: Any) -> set[str]:
    """The texts that may name data, and the project's own objects."""
    found = texts(options_of(value))
    return {each for each in found if isinstance(each, Closure | Class | Instance) or not is_unknown(each)}


def _bound(function: Closure, args: list[Any], kwargs: dict[Any, Any]) -> dict[str, Any]:
    signature = function.node.args
    positional = [each.arg for each in (*signature.posonlyargs, *signature.args)]
    names = [each.arg for each in function.parameters]
    # `**unknown` may set any of them.
    spread = next(filter(is_unknown, kwargs), None)
    defaults = {} if spread else function.defaults
    # Without that, a decorator has given it, and it may be anything.
    bound = {name: defaults.get(name, derived(None, "[]") if spread else Foreign(LOST, name)) for name in names}
    bound |= {name: value for name, value in kwargs.items() if name in names}
    bound |= zip(positional, args, strict=False)
    if signature.vararg:
        bound[signature.vararg.arg] = args[len(positional) :]
    if signature.kwarg:
        bound[signature.kwarg.arg] = {name: value for name, value in kwargs.items() if name not in names}
    return bound
