"""A Python task that only runs SQL, where a SQL operator would do."""

import ast
from collections.abc import Iterator
from typing import Final

from contrail.code.module import Module, last_name
from contrail.code.source import Source, Work
from contrail.code.sql_sites import origins
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings

_PLAIN_TASKS: Final = frozenset({"@task.python", "PythonOperator"})
_RUNS: Final = frozenset({"execute", "executescript", "exec_driver_sql", "run"})
_AROUND_SQL: Final = frozenset(
    {"begin", "close", "closing", "commit", "connect", "create_engine", "cursor", "dedent", "format", "get_conn"}
    | {"get_cursor", "get_hook", "get_sqlalchemy_engine", "strip", "text"}
    | {"debug", "getLogger", "info", "print"}
)
_SIMPLE: Final = (
    ast.AnnAssign,
    ast.Assign,
    ast.Expr,
    ast.Import,
    ast.ImportFrom,
    ast.Pass,
    ast.Return,
    ast.Try,
    ast.With,
)
_IN_PROCESS: Final = ("duckdb", "spark")
"""These read the task's own data frames, which an operator cannot."""


def check(source: Source, settings: Settings) -> Iterator[Remark]:
    for work in source.works:
        if source.module and _only_runs_sql(source.module, work):
            loss = f"{work.label} only runs SQL. In a function, tools that read operators do not find that SQL."
            yield Remark(work.place, loss, "Use SQLExecuteQueryOperator(conn_id=..., sql=...).")


def _only_runs_sql(module: Module, work: Work) -> bool:
    if not (work.function and work.task and work.task.kinds & _PLAIN_TASKS):
        return False
    if any(script.dialect in _IN_PROCESS or script.is_unseen for script in work.scripts):
        return False
    nodes = [node for statement in work.function.body for node in ast.walk(statement)]
    if not all(isinstance(node, _SIMPLE) for node in nodes if isinstance(node, ast.stmt | ast.ExceptHandler)):
        return False
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    runs = [call for call in calls if _runs_sql(module, call)]
    others = [last_name(call.func) for call in calls if call not in runs]
    if not runs or not all(name in _AROUND_SQL or name.endswith("Hook") for name in others):
        return False
    connections = set()
    for call in runs:
        connections.update(origins(module, call.func)[-1:])
    return len(connections) <= 1


def _runs_sql(module: Module, call: ast.Call) -> bool:
    """A call whose result is used further does more than an operator could."""
    return last_name(call.func) in _RUNS and isinstance(module.parents[call], ast.Expr | ast.Return)
