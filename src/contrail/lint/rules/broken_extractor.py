"""An extractor that would silence its task or never be used."""

import ast
from collections.abc import Iterator
from typing import Final

from contrail.code.module import Ancestry, Definition, Function, Module, last_name
from contrail.code.places import place_of
from contrail.code.source import Source
from contrail.code.unknowns import has_unknown
from contrail.code.usage import returned
from contrail.code.values import Evaluator
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings

_PACKAGES: Final = ("airflow.providers.openlineage.", "openlineage.airflow.")
_HARMLESS_BASES: Final = ("ABC", "Generic", "LoggingMixin", "object")
_NAMES, _EXTRACTION = "get_operator_classnames", "_execute_extraction"
_ARGUMENTS: Final = {
    "__init__": ["operator"],
    _EXTRACTION: [],
    "extract": [],
    "extract_on_complete": ["task_instance"],
    "extract_on_failure": ["task_instance"],
}
_NAMES_REMEDY: Final = f'Write a classmethod {_NAMES} that returns bare class names, such as ["MyOperator"].'

Fault = tuple[ast.AST, str, str]


def check(source: Source, settings: Settings) -> Iterator[Remark]:
    module = source.module
    if module is None:
        return
    for node in module.nodes(ast.ClassDef):
        ancestry = module.ancestry(node)
        if not any(map(_is_providers, ancestry.foreign)):
            continue
        faults = [*_missing_methods(module, node, ancestry), *_wrong_names(module, node), *_wrong_methods(module, node)]
        for where, loss, remedy in faults:
            yield Remark(place_of(module, where), f"{node.name} {loss}", remedy)


def _is_providers(dotted: str) -> bool:
    return dotted == "BaseExtractor" or (dotted.startswith(_PACKAGES) and dotted.endswith("Extractor"))


def _missing_methods(module: Module, node: ast.ClassDef, ancestry: Ancestry) -> Iterator[Fault]:
    bases = {name.rpartition(".")[2] for name in ancestry.foreign}.difference(_HARMLESS_BASES)
    missing = {name for name in (_NAMES, _EXTRACTION) if not any(home.member(name, own) for home, own in ancestry.own)}
    if not missing or not bases <= {"BaseExtractor", "DefaultExtractor"} or _is_a_base(module, node, missing):
        return
    if _NAMES in missing:
        yield node, f"has no {_NAMES}, so no task ever uses it.", _NAMES_REMEDY
    if _EXTRACTION in missing and "DefaultExtractor" not in bases:
        loss = f"has no {_EXTRACTION}, so the provider cannot create it, and without Contrail its tasks send no events."
        action = f"Add {_EXTRACTION}(self)"
        if module.member("extract", node):
            action = f"Rename extract() to {_EXTRACTION}()"
        yield node, loss, f"{action}, and return an OperatorLineage."


def _is_a_base(module: Module, node: ast.ClassDef, missing: set[str]) -> bool:
    decorators = (each for method in node.body for each in getattr(method, "decorator_list", ()))
    if "abstractmethod" in map(last_name, decorators) or "ABC" in map(last_name, node.bases):
        return True
    if _NAMES in missing and any(word in node.name for word in ("Base", "Abstract", "Mixin")):
        return True
    bases = (base for other in module.nodes(ast.ClassDef) for base in other.bases if last_name(base) == node.name)
    return any(module.resolve(base) == (module, node) for base in bases)


def _wrong_names(module: Module, node: ast.ClassDef) -> Iterator[Fault]:
    method = _method(module, node, _NAMES)
    if method is None:
        return
    decorators = set(map(last_name, method.decorator_list))
    if "abstractmethod" in decorators:
        return
    if decorators.isdisjoint({"classmethod", "staticmethod"}):
        yield method, f"does not make {_NAMES} a classmethod, so loading it fails.", "Add @classmethod."
    results = returned(module, method)
    if len(results) > 1 or (not results and any(isinstance(each, ast.Raise | ast.Yield) for each in ast.walk(method))):
        return
    names = Evaluator(module, {}).value(results[0]) if results else []
    if not names and not _is_a_base(module, node, {_NAMES}):
        yield method, "names no operator, so no task ever uses it.", _NAMES_REMEDY
    elif isinstance(names, str) and not has_unknown(names):
        yield method, "gives one string for its operators, which is read letter by letter.", f"Return [{names!r}]."
    elif isinstance(names, list) and results:
        for name in names:
            if isinstance(name, str) and "." in name and not has_unknown(name):
                loss = f"names {name!r}, but tasks are matched by their bare class name, so no task ever uses it."
                yield method, loss, f"Return {name.rpartition('.')[2]!r}."
        for item in getattr(results[0], "elts", ()):
            if last_name(item).endswith(("Operator", "Sensor")):
                loss = f"gives the class {last_name(item)} and not its name, so no task ever uses it."
                yield method, loss, f"Return {last_name(item)}.__name__."


def _wrong_methods(module: Module, node: ast.ClassDef) -> Iterator[Fault]:
    for name, arguments in _ARGUMENTS.items():
        method = _method(module, node, name)
        if method is None or method.decorator_list:
            continue
        if not _accepts(method.args, 1 + len(arguments)):
            signature = f"{name}({', '.join(['self', *arguments])})"
            yield method, f"cannot be called as {signature}, so its lineage is lost.", "Give it that signature."
        if name == "__init__":
            continue
        for result in returned(module, method):
            if isinstance(result, ast.Dict | ast.List | ast.Tuple):
                loss = f"returns a plain {type(result).__name__.lower()} from {name}, so its lineage is lost."
                yield result, loss, "Return OperatorLineage(inputs=..., outputs=...)."


def _method(module: Module, node: ast.ClassDef, name: str) -> Function | None:
    found = module.member(name, node)
    if isinstance(found, Definition) and isinstance(found.node, Function) and found.module is module:
        return found.node
    return None


def _accepts(spec: ast.arguments, count: int) -> bool:
    positional = len(spec.posonlyargs) + len(spec.args)
    has_room = positional >= count or spec.vararg is not None
    return has_room and positional - len(spec.defaults) <= count and None not in spec.kw_defaults
