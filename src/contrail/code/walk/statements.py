"""What each kind of statement does."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Final

from contrail.code.module import Function, Module
from contrail.code.project import Project
from contrail.code.walk.calls import Calls
from contrail.code.walk.frames import Jump
from contrail.code.walk.objects import Class, Closure, Foreign, Instance, Scope

_CHANGE_THE_CALL: Final = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "contextmanager", "asynccontextmanager"}
)
_INSTALLED: Final = frozenset(
    """boto3 cosmos dagfactory dbt duckdb google httpx numpy pandas pendulum polars psycopg psycopg2 pyarrow pymysql
    pyspark requests snowflake sqlalchemy yaml""".split()  # noqa: SIM905
)
"""Airflow looks among the DAGs last, so a DAG file that is named after one of these does not hide it."""


class Walker(Calls):
    """Has a method `_run_<kind>` for each kind of statement that matters."""

    def __init__(self, scope: Scope, project: Project, modules: dict[Module, Scope], most_steps: int) -> None:
        """`modules` are those that have been imported, and gets further ones."""
        super().__init__(scope, most_steps)
        self.project = project
        self.modules = modules
        self.has_raised = False
        """Whether some code was left unread after a `raise` that nothing caught."""

    def run(self, body: list[ast.stmt]) -> None:
        for statement in body:
            self.spend()
            run: Callable[[Any], None] | None = getattr(self, f"_run_{type(statement).__name__.lower()}", None)
            if run:
                run(statement)

    def run_module(self, module: Module, name: str) -> Scope:
        if module not in self.modules:
            scope = self.modules[module] = Scope(module, None, {"__file__": str(module.path), "__name__": name})
            # Its variables last, even if a branch has imported it.
            branches, self._earlier = self._earlier, []
            try:
                with self.inside(scope):
                    self.run(module.tree.body)
            except Jump:
                self.has_raised = True
            finally:
                self._earlier = branches
        return self.modules[module]

    def module_named(self, dotted: str) -> Any:
        importer = self.scope.module
        if dotted.partition(".")[0] not in _INSTALLED:
            module = self.project.imported(dotted, importer.path)
            if module and module.path != importer.path:
                return self.run_module(module, dotted)
        return Foreign(dotted)

    def _run_import(self, node: ast.Import) -> None:
        for alias in node.names:
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            self.assign_name(alias.asname or name, self.module_named(name))

    def _run_importfrom(self, node: ast.ImportFrom) -> None:
        dots = "." * node.level
        package = self.module_named(dots + (node.module or ""))
        names = package.names if isinstance(package, Scope) else {}
        for alias in node.names:
            if alias.name == "*":
                for name in [name for name in names if not name.startswith("_")]:
                    self.assign_name(name, names[name])
            elif alias.name in names:
                self.assign_name(alias.asname or alias.name, names[alias.name])
            else:
                found = self.module_named(self.scope.module.imported_name(alias))
                if isinstance(found, Foreign):
                    found = Foreign(found.name.lstrip("."))
                self.assign_name(alias.asname or alias.name, found)

    def _run_expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def _run_delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                self.unsettle(self.value(target.value))

    def _run_assert(self, node: ast.Assert) -> None:
        self.value(node.test)

    def _run_assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _run_annassign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.value(node.value))

    def _run_augassign(self, node: ast.AugAssign) -> None:
        self.assign(node.target, self.value(node))

    def _run_global(self, node: ast.Global) -> None:
        self.scope.shared |= dict.fromkeys(node.names, list(self.scope.outward())[-1])

    def _run_nonlocal(self, node: ast.Nonlocal) -> None:
        for name in node.names:
            outer = (scope for scope in self.scope.outward() if scope is not self.scope and name in scope.names)
            self.scope.shared[name] = next(outer, self.scope)

    def _run_return(self, node: ast.Return) -> None:
        result = self.value(node.value) if node.value else None
        self.scope.results.append(result)
        raise Jump(ast.Return)

    def _run_raise(self, node: ast.stmt) -> None:
        raise Jump(type(node))

    _run_break = _run_continue = _run_raise

    def _run_if(self, node: ast.If) -> None:
        self.choose(self.value(node.test), partial(self.run, node.body), partial(self.run, node.orelse))

    def _run_match(self, node: ast.Match) -> None:
        subject = self.value(node.subject)
        ways: list[Callable[[], Any]] = []
        for case in node.cases:
            is_match = None
            if isinstance(case.pattern, ast.MatchValue):
                is_match = self.truth_of(
                    self.value(ast.Compare(ast.Constant(subject), [ast.Eq()], [case.pattern.value]))
                )
            elif isinstance(case.pattern, ast.MatchAs) and case.pattern.pattern is None:
                is_match = True
            if is_match is not False:
                ways.append(partial(self.run, case.body))
            if is_match and not case.guard:
                break
        else:
            ways.append(lambda: None)
        self.branches(ways)

    def _run_for(self, node: ast.For) -> None:
        self.loop(self.value(node.iter), node.target, partial(self.run, node.body))
        if node.orelse:
            self.maybe(partial(self.run, node.orelse))

    _run_asyncfor = _run_for

    def _run_while(self, node: ast.While) -> None:
        if self.truth_of(self.value(node.test)) is not False:
            self.repeat(partial(self._round, None, None, partial(self.run, node.body)))
        self.run(node.orelse)

    def _run_try(self, node: ast.Try) -> None:
        # The import that is tried first is the one that is meant.
        only_imports = all(isinstance(each, ast.Import | ast.ImportFrom) for each in node.body)
        handlers = [partial(self.run, handler.body) for handler in node.handlers if not only_imports]
        for handler in node.handlers:
            if handler.name:
                self.assign_name(handler.name, self.unknown(handler))
        try:
            self.run([*node.body, *node.orelse])
        except Jump as jump:
            self.branches([partial(_repeat_jump, jump), *handlers])
        else:
            if handlers:
                self.branches([lambda: None, *handlers])
        finally:
            if self.steps_left > 0:
                self.run(node.finalbody)

    _run_trystar = _run_try

    def _run_with(self, node: ast.With) -> None:
        entered = []
        try:
            for item in node.items:
                manager = self.value(item.context_expr)
                given = self.enter(manager)
                entered.append(manager)
                if item.optional_vars:
                    self.assign(item.optional_vars, given)
            self.run(node.body)
        finally:
            for manager in reversed(entered):
                self.leave(manager)

    _run_asyncwith = _run_with

    def enter(self, manager: Any) -> Any:
        if isinstance(manager, Instance):
            method = self.attribute(manager, "__enter__")
            if isinstance(method, Closure):
                return self.call(method, [], {})
        return manager

    def leave(self, manager: Any) -> None:
        if isinstance(manager, Instance) and self.steps_left > 0:
            method = self.attribute(manager, "__exit__")
            if isinstance(method, Closure):
                self.call(method, [None, None, None], {})

    def _run_functiondef(self, node: Function) -> None:
        function: Any = self._read_lambda(node)
        for decorator in reversed(self.sequence(node.decorator_list)):
            function = self.decorate(decorator, function)
        self.assign_name(node.name, function)

    _run_asyncfunctiondef = _run_functiondef

    def decorate(self, decorator: Any, function: Any) -> Any:
        """A library's decorator is taken to call the function as it is."""
        if type(decorator) is not Foreign:
            return self.for_each_option(decorator, lambda each: self.call(each, [function], {}))
        if isinstance(function, Closure) and decorator.last_name in _CHANGE_THE_CALL:
            return replace(function, kind=decorator.last_name)
        if isinstance(function, Closure) and decorator.name == "functools.wraps()":
            return replace(function, wrapped=decorator.argument(0))
        return function

    def _run_classdef(self, node: ast.ClassDef) -> None:
        bases = [self.value(base.value if isinstance(base, ast.Subscript) else base) for base in node.bases]
        bases = [base if isinstance(base, Class | Foreign) else Foreign("?") for base in bases]
        body = Scope(self.scope.module, self.scope, is_class_body=True)
        with self.inside(body):
            self.run(node.body)
        inherited = [name for base in bases if isinstance(base, Class) for name in base.fields]
        own = [ast.unparse(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]
        kind = Class(node.name, bases, body.names, list(dict.fromkeys([*inherited, *own])))
        for member in body.names.values():
            if isinstance(member, Closure) and member.owner is None:
                member.owner = kind
        if [base.name for base in bases] == ["enum.Enum"]:
            for name, value in body.names.items():
                if not isinstance(value, Closure):
                    body.names[name] = Instance(kind, {"name": name, "value": value})
        self.assign_name(node.name, kind)


def _repeat_jump(jump: Jump) -> None:
    raise jump
