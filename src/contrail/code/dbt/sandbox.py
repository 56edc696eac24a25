"""Run dbt's Jinja within limits, with no access to files, to the network or to Python's own objects."""

import functools
import re
from collections.abc import Mapping, Sized
from typing import Any, Final

from jinja2 import Template, TemplateSyntaxError
from jinja2.environment import TemplateModule
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment, safe_range

from contrail.sql.limits import SCRIPT_CHARACTERS

MOST_STEPS: Final = 1_000_000
"""Calls, and numbers from `range`, for one text."""
_LARGEST_POWER: Final = 1000
_CACHED_TEMPLATES: Final = 2000

_TEST_START: Final = re.compile(r"(\{%[-+]?\s*)(?:data_)?test\s+(?=\w+\s*\()")
_TEST_END: Final = re.compile(r"(\{%[-+]?\s*)end(?:data_)?test\b")
_SNAPSHOT_TAG: Final = re.compile(r"\{%[-+]?\s*(?:snapshot\s+\w+|endsnapshot)\s*[-+]?%\}")


class Unrenderable(Exception):
    """Its message goes on from the name of what was to be run, and holds no value."""


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "+"})

    def __init__(self) -> None:
        super().__init__(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"], optimized=False)
        self.filters |= dict.fromkeys(("as_text", "as_bool", "as_number", "as_native"), lambda value: value)
        self.globals["range"] = self._range
        self._steps = 0
        self._template = functools.lru_cache(_CACHED_TEMPLATES)(self._prepare)

    def run(self, text: str, names: Mapping[str, Any]) -> str:
        self._steps = 0
        try:
            return str(self.module(text, names))
        except Unrenderable:
            raise
        except TemplateSyntaxError as error:
            raise Unrenderable(f"has Jinja that does not parse, at line {error.lineno}") from None
        except RecursionError:
            raise Unrenderable("has Jinja that is nested too deeply") from None
        except Exception as error:  # A template can raise anything, and the message may quote a value.
            raise Unrenderable(f"has Jinja that fails without dbt ({type(error).__name__})") from None

    def module(self, text: str, names: Mapping[str, Any]) -> TemplateModule:
        """Its attributes are the macros that the text defines. `names` is asked only for what the text uses."""
        return self._template(text).make_module(names, shared=True)  # type: ignore[arg-type]

    def _prepare(self, text: str) -> Template:
        text = _TEST_END.sub(r"\1endmacro", _TEST_START.sub(r"\1macro test_", text))
        return self.from_string(_SNAPSHOT_TAG.sub("", text))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._count(1)
        return _within_size(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" and max(abs(left), abs(right)) > _LARGEST_POWER:
            raise Unrenderable("has Jinja that makes too large a number")
        for repeated, times in ((left, right), (right, left)):
            if operator == "*" and isinstance(repeated, Sized) and isinstance(times, int):
                self._count(len(repeated) * max(times, 0))
        return _within_size(super().call_binop(context, operator, left, right))

    def _range(self, *arguments: int) -> range:
        numbers = safe_range(*arguments)
        self._count(len(numbers))
        return numbers

    def _count(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise Unrenderable(f"has Jinja that takes more than {MOST_STEPS:,} steps")


def _within_size(value: Any) -> Any:
    if isinstance(value, str | list) and len(value) > SCRIPT_CHARACTERS:
        raise Unrenderable(f"has Jinja that gives more than {SCRIPT_CHARACTERS:,} characters")
    return value
