"""Read a user's YAML."""

from typing import Any

import yaml

from contrail.support.errors import ContrailError

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MOST_DEPTH = 100
"""The loader in C crashes on nesting that is deep enough."""


def load_yaml(text: str, name: str) -> Any:
    """No message quotes the text, which may hold a password."""
    try:
        depth = 0
        for event in yaml.parse(text, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MOST_DEPTH:
                raise ContrailError(f"{name} is nested more than {_MOST_DEPTH} levels deep")
        return yaml.load(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ContrailError(f"{name} is not valid YAML at line {line}") from None
    except (yaml.YAMLError, ValueError):
        raise ContrailError(f"{name} is not valid YAML") from None
