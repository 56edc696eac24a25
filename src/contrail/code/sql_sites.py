"""Find the SQL in operators' arguments and in calls to hooks and drivers."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final

from contrail.code import unknowns
from contrail.code.builtins import as_list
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
        template = task.template(name)
        if template is None:
            return None
        included.add(template[0])
        return template[1]

    for argument, given, prefix in _sql_arguments(task):
        names = _template_names(task)
        path, text = _file_and_text(task, given, names)
        if not unknowns.is_unknown(text):
            text = prefix + render(text, names, include)
        node: Any = task.argument_node(argument)
        around = place_of(task.module, task.node).around
        script = _script(text, dialect, Place(task.module.path, node.lineno, around), node, path)
        script.included = included
        yield script


def _file_and_text(task: Task, given: str, names: dict[str, Any]) -> tuple[Path | None, str]:
    """An argument holds SQL or the name of a template. The path is that of the file that the SQL comes from."""
    text = sole_include(given, names) or given
    if not text.strip().lower().endswith(SQL_SUFFIXES) or looks_like_sql(text):
        return task.evaluator.files.get(given), text
    template = None if unknowns.has_unknown(text) else task.template(text.strip())
    return template or (None, unknowns.unknown(unknowns.shown(text), per_run=False))


def _script(text: str, dialect: str | None, place: Place, node: ast.AST, file: Path | None) -> Script:
    """SQL that comes from a file is placed in that file."""
    if file:
        return Script(text, dialect, Place(file, 1, place.around), keeps_lines=True, is_file=True)
    return Script(text, dialect, place, keeps_lines=_keeps_lines(node, text))


def _sql_arguments(task: Task) -> Iterator[tuple[str, str, str]]:
    """Each argument's name, its text, and what the operator's other arguments put before that."""
    for name in (*_MAYBE_SQL_ARGUMENTS, *_SQL_ARGUMENTS):
        for text in _strings(task.arguments.get(name)):
            if name in _SQL_ARGUMENTS or looks_like_sql(text) or text.endswith(SQL_SUFFIXES):
                yield name, text, ""
    bigquery_job = _mapping(_mapping(task.arguments.get("configuration")).get("query"))
    if isinstance(bigquery_job.get("query"), str):
        yield "configuration", bigquery_job["query"], _into_destination(task, bigquery_job)
    procedure = task.arguments.get("procedure")
    if isinstance(procedure, str):
        yield "procedure", f"CALL {procedure}()", ""


def _into_destination(task: Task, bigquery_job: dict[Any, Any]) -> str:
    table = _mapping(bigquery_job.get("destinationTable"))
    parts = [str(table[key]) for key in ("projectId", "datasetId", "tableId") if table.get(key)]
    target = render(".".join(parts), _template_names(task), lambda _: None)
    return f"CREATE OR REPLACE TABLE `{target}` AS " if target else ""


def _template_names(task: Task) -> dict[str, Any]:
    """A task's own `params` count as constants. The DAG's are there to be set when it is triggered."""
    params = task.arguments.get("params") or {}
    if isinstance(params, dict):
        of_dag = _mapping(task.dag.get("params"))
        params = {key: value for key, value in params.items() if key not in of_dag}
    return _mapping(task.dag.get("user_defined_macros")) | {"params": params}


def _mapping(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _strings(value: Any) -> list[str]:
    return [item for item in as_list(value) if isinstance(item, str)]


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
        is_first = position == 0
        for text in _strings(given):
            if name == "callproc" and is_first:
                text = f"CALL {text}()"
            if not looks_like_sql(text) and not (is_sure and is_first):
                continue
            connections = [each for maker in makers for each in _connections(maker, evaluator)]
            dialect = dialect_of(names, connections, settings)
            place = Place(module.path, node.lineno, place_of(module, call).around)
            rendered = render(text, {}, lambda _: None)
            yield _script(rendered, dialect, place, node, evaluator.files.get(text))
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
        elif isinstance(node, ast.Name):
            binding = module.binding(node)
            node = module.assigned(binding) if binding else None
    return calls


def _connections(maker: ast.Call, evaluator: Evaluator) -> list[Any]:
    named = [keyword.value for keyword in maker.keywords if (keyword.arg or "").endswith("conn_id")]
    return evaluator.sequence(named or maker.args[:1])


def _keeps_lines(node: Any, text: str) -> bool:
    return isinstance(node, ast.Constant | ast.JoinedStr) and text.count("\n") == (node.end_lineno or 0) - node.lineno
