"""Find the SQL in operators' arguments and in calls to hooks and drivers."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final

from contrail.code import unknowns
from contrail.code.dialects import DialectSettings, dialect_of, names_a_database_library
from contrail.code.module import Definition, Function, Module, last_name
from contrail.code.places import Place, place_of
from contrail.code.project import SQL_SUFFIXES
from contrail.code.scripts import Script
from contrail.code.tasks import Task
from contrail.code.templates import render, sole_include
from contrail.code.values import Evaluator

_SQL_ARGUMENTS: Final = ("sql", "hql", "sql_query", "select_query")
_MAYBE_SQL_ARGUMENTS: Final = (
    "preoperator",
    "query",
    "statement",
    "statements",
    "query_string",
    "postoperator",
)
_RUNS_SQL: Final = re.compile(
    r"(?:^|_)(?:exec\w*|run|query|sql|fetch\w*|records|first|df|copy|database|gbq|command|raw)(?:_|$)"
)
_SURELY_RUNS_SQL: Final = (
    "execute",
    "executemany",
    "executescript",
    "run",
    "get_records",
    "get_first",
    "get_pandas_df",
)
_STARTS_AS_SQL: Final = re.compile(
    r"""(?:\s|\(|--[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/|\{%[^%]*%\}|\{\#[^#]*\#\})*
    (?: select\s | with\s+(?:recursive\s+)?\S+\s*(?:\([^()]*\)\s*)?as\s*[(mn]
      | (?:insert|merge|replace)\s+(?:\w+\s+){0,2}?(?:into|overwrite)\s | merge\s.{1,300}?\susing\s
      | update\s.{1,300}?\sset\s | delete\s+from\s | truncate\s+[^-\s] | copy\s.{1,2000}?\s(?:from|to)\s
      | (?:create|drop|alter|rename|refresh)\s+(?:\w+\s+){0,4}?(?:table|view|schema|procedure|function)\s
      | call\s+\S+\s*\( | exec(?:ute)?\s+\S | begin\b | declare\s | do\s+\$ | use\s+\S+ | set\s.{1,200}?;
      | load\s+data\s | unload\s*\( )""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_MOST_LINKS: Final = 12


def looks_like_sql(text: str) -> bool:
    return _STARTS_AS_SQL.match(text) is not None


def scripts_of_operator(task: Task, settings: DialectSettings) -> Iterator[Script]:
    dialect = dialect_of([*task.kinds, *task.ancestry.foreign], task.connections, settings)
    included: set[Path] = set()

    def include(name: str) -> str | None:
        path, text = task.template(name) or (None, None)
        included.update([path] if path else [])
        return text

    for name, text, prefix in _sql_arguments(task):
        node = task.argument_node(name)
        place = Place(task.module.path, node.lineno, place_of(task.module, task.node).around)  # type: ignore[attr-defined]
        path = task.evaluator.files.get(text)
        names = _template_names(task)
        text = sole_include(text, names) or text
        if text.strip().lower().endswith(SQL_SUFFIXES) and not looks_like_sql(text):
            found = None if unknowns.has_unknown(text) else task.template(text.strip())
            path, text = found or (None, unknowns.unknown(unknowns.shown(text), per_run=False))
        if not unknowns.is_unknown(text):
            text = prefix + render(text, names, include)
        place = Place(path, 1, place.around) if path else place
        yield Script(text, dialect, place, bool(path) or _keeps_lines(node, text), bool(path), included)


def _sql_arguments(task: Task) -> Iterator[tuple[str, str, str]]:
    """Each argument's name, its text, and what the operator's other arguments put before that."""
    for name in (*_MAYBE_SQL_ARGUMENTS, *_SQL_ARGUMENTS):
        given = task.arguments.get(name)
        for text in given if isinstance(given, list) else [given]:
            if isinstance(text, str) and (
                name in _SQL_ARGUMENTS or looks_like_sql(text) or text.endswith(SQL_SUFFIXES)
            ):
                yield name, text, ""
    configuration = task.arguments.get("configuration")
    job = configuration.get("query") if isinstance(configuration, dict) else None
    if isinstance(job, dict) and isinstance(job.get("query"), str):
        table = job.get("destinationTable")
        parts = [table.get(key) for key in ("projectId", "datasetId", "tableId")] if isinstance(table, dict) else []
        target = render(".".join(str(part) for part in parts if part), _template_names(task), lambda _: None)
        yield "configuration", job["query"], f"CREATE OR REPLACE TABLE `{target}` AS " if target else ""
    if isinstance(procedure := task.arguments.get("procedure"), str):
        yield "procedure", f"CALL {procedure}()", ""


def _template_names(task: Task) -> dict[str, Any]:
    """A task's own `params` count as constants. The DAG's are there to be set when it is triggered."""
    macros, own, of_dag = task.dag.get("user_defined_macros"), task.arguments.get("params"), task.dag.get("params")
    if isinstance(own, dict) and isinstance(of_dag, dict):
        own = {key: value for key, value in own.items() if key not in of_dag}
    return (macros if isinstance(macros, dict) else {}) | {"params": own or {}}


def may_run_sql(module: Module, call: ast.Call) -> bool:
    name = last_name(call.func)
    if not (name == "callproc" or _RUNS_SQL.search(name)) or not (call.args or call.keywords):
        return False
    callee = module.resolve(call.func)
    if isinstance(callee, Definition):  # The file's own helpers are read with the arguments of each call.
        return not (callee.module is module and isinstance(callee.node, Function))
    return not (callee or "").startswith(("subprocess.", "os.", "shutil.", "copy.", "re."))


def scripts_of_call(call: ast.Call, evaluator: Evaluator, settings: DialectSettings) -> Iterator[Script]:
    module, name = evaluator.module, last_name(call.func)
    makers = origins(module, call.func)
    names = [module.dotted(call.func), *(module.dotted(maker.func) for maker in makers)]
    is_sure = name in _SURELY_RUNS_SQL and any(map(names_a_database_library, names))
    named = [keyword.value for keyword in call.keywords if keyword.arg in (*_SQL_ARGUMENTS, *_MAYBE_SQL_ARGUMENTS)]
    for position, node in enumerate(named or call.args[:2]):
        given = evaluator.value(node)
        for text in given if isinstance(given, list) else [given]:
            if not isinstance(text, str):
                continue
            if name == "callproc" and not position:
                text = f"CALL {text}()"
            if looks_like_sql(text) or (is_sure and not position):
                connections = [each for maker in makers for each in _connections(maker, evaluator)]
                dialect, around = dialect_of(names, connections, settings), place_of(module, call).around
                path = evaluator.files.get(text)
                place = Place(path, 1, around) if path else Place(module.path, node.lineno, around)
                yield Script(
                    render(text, {}, lambda _: None), dialect, place, bool(path) or _keeps_lines(node, text), bool(path)
                )
        if isinstance(given, str) and looks_like_sql(given):
            return


def origins(module: Module, node: ast.AST | None) -> list[ast.Call]:
    """The calls that made an object, as `cursor()`, `get_conn()` and `PostgresHook(...)` make a cursor."""
    calls = []
    for _ in range(_MOST_LINKS):
        if isinstance(node, ast.Call):
            calls.append(node)
            node = node.args[0] if last_name(node.func) == "closing" and node.args else node.func
        elif isinstance(node, ast.Attribute | ast.Await):
            node = node.value
        elif isinstance(node, ast.Name) and (binding := module.binding(node)):
            node = module.assigned(binding)
    return calls


def _connections(maker: ast.Call, evaluator: Evaluator) -> list[Any]:
    named = [keyword.value for keyword in maker.keywords if (keyword.arg or "").endswith("conn_id")]
    return evaluator.sequence(named or maker.args[:1])


def _keeps_lines(node: Any, text: str) -> bool:
    return isinstance(node, ast.Constant | ast.JoinedStr) and text.count("\n") == (node.end_lineno or 0) - node.lineno
