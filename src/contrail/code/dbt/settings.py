"""dbt's YAML files, whose values may hold Jinja."""

from collections.abc import Mapping
from typing import Any

from contrail.code.dbt.sandbox import Sandbox, Unrenderable
from contrail.support.errors import ContrailError
from contrail.support.yaml_text import load_yaml


def parse_yaml(text: str, name: str) -> dict[str, Any]:
    content = load_yaml(text, name)
    if content is not None and not isinstance(content, dict):
        raise ContrailError(f"{name} must hold keys and values")
    return content or {}


def filled(value: Any, environment: Mapping[str, str], name: str) -> Any:
    """A setting with its Jinja run. `environment` has the variables that `env_var` finds."""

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
