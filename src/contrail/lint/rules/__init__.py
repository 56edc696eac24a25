"""The rules. Each is a module whose docstring says what it finds, with a function `check(source)`."""

from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Final, NamedTuple

from contrail.code.source import Source
from contrail.lint.findings import Remark, Severity
from contrail.lint.rules import (
    broken_extractor,
    deep_cte,
    dynamic_sql,
    obsolete_api,
    opaque_task,
    spark_without_listener,
    sql_in_python,
    star_join,
    stored_procedure,
    tangled_task,
    unreadable_sql,
)
from contrail.lint.settings import Settings

PARSE_ERROR: Final = "parse-error"


class Rule(NamedTuple):
    severity: Severity
    summary: str
    check: Callable[[Source, Settings], Iterable[Remark]]


def _rule(module: ModuleType, severity: Severity) -> Rule:
    return Rule(severity, (module.__doc__ or "").partition("\n")[0], module.check)


RULES: Final = {
    PARSE_ERROR: Rule("error", "A file that cannot be read or parsed.", lambda source, settings: ()),
    "obsolete-api": _rule(obsolete_api, "error"),
    "broken-extractor": _rule(broken_extractor, "error"),
    "opaque-task": _rule(opaque_task, "warning"),
    "spark-without-listener": _rule(spark_without_listener, "warning"),
    "dynamic-sql": _rule(dynamic_sql, "warning"),
    "tangled-task": _rule(tangled_task, "warning"),
    "unreadable-sql": _rule(unreadable_sql, "warning"),
    "stored-procedure": _rule(stored_procedure, "advice"),
    "sql-in-python": _rule(sql_in_python, "advice"),
    "star-join": _rule(star_join, "advice"),
    "deep-cte": _rule(deep_cte, "advice"),
}
