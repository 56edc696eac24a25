"""The extractors that are registered, by a setting or by an entry point."""

import inspect
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Any

from contrail.doctor.results import Result, cause

_NAMES_REMEDY = 'Make get_operator_classnames a classmethod that returns bare class names, such as ["MyOperator"].'


def extractors() -> Iterator[Result]:
    from airflow.providers.openlineage import conf

    from contrail.airflow.task.extraction import ENTRY_POINT_GROUP, registered_extractors

    by_operator, errors = registered_extractors()
    for name, error in errors.items():
        remedy = f"Mend or remove that entry point of the group {ENTRY_POINT_GROUP}."
        yield Result("problem", f"The extractor {name} does not load ({cause(error)}).", remedy)
    classes = list(dict.fromkeys(by_operator.values()))
    for path in sorted(conf.custom_extractors()):
        try:
            classes.append(resolve_name(":".join(path.rsplit(".", 1))))
        except Exception as error:
            remedy = "In [openlineage] extractors, put semicolons between dotted paths that every task can import."
            yield Result("problem", f"The extractor {path} does not load ({cause(error)}).", remedy)
    users: dict[str, Any] = {}
    for extractor in dict.fromkeys(classes):
        yield from _examine(extractor, users)
    if not (errors or classes or conf.custom_extractors()):
        yield Result("ok", "No custom extractor is registered.")


def _examine(extractor: Any, users: dict[str, Any]) -> Iterator[Result]:
    from contrail.airflow.task.extraction import defines_only_extract

    name = f"{extractor.__module__}.{extractor.__name__}"
    try:
        operators = extractor.get_operator_classnames()
    except Exception as error:
        yield Result("problem", f"The extractor {name} does not name its operators ({cause(error)}).", _NAMES_REMEDY)
        return
    if not operators or isinstance(operators, str) or not all(str(each).isidentifier() for each in operators):
        yield Result("problem", f"The extractor {name} is never used: no task's class is {operators!r}.", _NAMES_REMEDY)
        return
    missing = sorted(extractor.__abstractmethods__) if inspect.isabstract(extractor) else []
    if defines_only_extract(extractor):
        message = f"The extractor {name} defines only extract(). Contrail runs it, but the provider alone cannot."
        yield Result("warning", message, "Rename extract() to _execute_extraction().")
    elif missing:
        yield Result("problem", f"The extractor {name} cannot be created.", f"Give it {', '.join(missing)}.")
    else:
        yield Result("ok", f"The extractor {name} serves {', '.join(operators)}.")
    for operator in operators:
        if (other := users.setdefault(operator, name)) != name:
            yield Result(
                "warning", f"{operator} has two extractors, {other} and {name}.", "Only one is used: remove the other."
            )
