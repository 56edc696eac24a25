"""dbt's YAML files, whose values may hold Jinja."""

from typing import Any, Final

import yaml

from contrail.code.dbt.sandbox import Sandbox, Unrenderable
from contrail.support.errors import ContrailError

_LOADER: Final = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MOST_DEPTH: Final = 100


def parse_yaml(text: str, name: str) -> dict[str, Any]:
    """No message quotes the text, which may hold a password."""
    try:
        depth = 0
        for event in yaml.parse(text, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MOST_DEPTH:
                raise ContrailError(f"{name} is nested more than {_MOST_DEPTH} levels deep")
        content = yaml.load(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ContrailError(f"{name} is not valid YAML at line {line}") from None
    except (yaml.YAMLError, ValueError):
        raise ContrailError(f"{name} is not valid YAML") from None
    if content is not None and not isinstance(content, dict):
        raise ContrailError(f"{name} must hold keys and values")
    return content or {}


def filled(value: Any, environment: Any, name: str) -> Any:
    """A setting with its Jinja run. `environment` is a mapping of the variables that `env_var` finds."""

    def env_var(variable: str, default: object = None) -> object:
        if variable not in environment and default is None:
            raise Unrenderable(f"needs the environment variable {variable}")
        return environment.get(variable, default)

    def var(variable: str, default: object = None) -> object:
        if default is None:
            raise Unrenderable(f"needs the variable {variable}")
        return default

    if not isinstance(value, str) or "{" not in value:
        return value
    try:
        return Sandbox().run(value, {"env_var": env_var, "var": var})
    except Unrenderable as error:
        raise ContrailError(f"{name} {error}") from None
