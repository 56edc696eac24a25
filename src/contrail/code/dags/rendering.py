"""Render a task's templates in Jinja's sandbox. What only a run knows comes out as an unknown part."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, Final, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from contrail.code.builtins import LONGEST_TEXT
from contrail.code.unknowns import has_unknown, is_unknown, unknown
from contrail.code.walk.objects import SOME_TIME, Moment, Opaque

_MOST_CALLS: Final = 100_000
_DAYS: Final = ("ds", "prev_ds", "next_ds", "yesterday_ds", "tomorrow_ds")
_TIMES: Final = ("logical_date", "execution_date", "data_interval_start", "data_interval_end", "next_execution_date")
_FORMS: Final = {"ds": "%Y-%m-%d", "ds_nodash": "%Y%m%d", "ts": "%Y-%m-%dT%H:%M:%S+00:00", "ts_nodash": "%Y%m%dT%H%M%S"}

MOMENTS: Final = {
    **{name: Moment(SOME_TIME) for name in _TIMES},
    **{name: Moment(SOME_TIME.strftime(form)) for name, form in _FORMS.items()},
    **{name: Moment(SOME_TIME.strftime(_FORMS["ds"])) for name in _DAYS},
    **{f"{name}_nodash": Moment(SOME_TIME.strftime(_FORMS["ds_nodash"])) for name in _DAYS},
}
"""The dates and times in a run's context."""


class NotRendered(Exception):
    """A condition or a loop rests on what is not known, or the template is faulty or too large."""


class Unknown(jinja2.Undefined):
    """Whatever is made from it is unknown too, and nothing can be decided by it."""

    __slots__ = ()

    def __str__(self) -> str:
        return unknown("template", per_run=True)

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "jinja_")) or name in ("unsafe_callable", "alters_data"):
            raise AttributeError(name)
        return self

    def _same(self, *_: Any, **__: Any) -> "Unknown":
        return self

    def _refuse(self, *_: Any) -> NoReturn:
        raise NotRendered

    __call__ = __getitem__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = _same  # type: ignore[assignment]
    __bool__ = __iter__ = __len__ = __eq__ = __ne__ = __contains__ = _refuse
    __hash__ = jinja2.Undefined.__hash__


class Lookup:
    """Gives a function's result for each attribute or key, as `conn.shop` needs."""

    def __init__(self, find: Callable[[str], Any]) -> None:
        self._find = find

    def __getitem__(self, name: str) -> Any:
        return self._find(name)

    def get(self, name: str, *_: Any) -> Any:
        return self._find(name)


class _Time(Unknown):
    __slots__ = ("moment",)

    def __init__(self, moment: Moment) -> None:
        super().__init__()
        self.moment = moment

    def __str__(self) -> str:
        return str.__str__(self.moment)

    def __getitem__(self, key: Any) -> Any:
        return _Time(Moment(self.moment.sample[key])) if isinstance(self.moment.sample, str) else Unknown()

    def __getattr__(self, name: str) -> Any:
        sample = self.moment.sample
        if name in ("year", "month", "day", "hour") and hasattr(sample, name):
            return _Time(Moment(getattr(sample, name)))
        if name in ("strftime", "isoformat", "date", "replace") and hasattr(sample, name):
            return lambda *args, **_: _Time(Moment(getattr(sample, name)(*args)))
        if name in ("add", "subtract", "in_timezone", "in_tz", "start_of"):
            return self._same
        return Unknown().__getattr__(name)


def _in_form(form: str) -> Callable[..., Any]:
    return lambda value: _Time(Moment(SOME_TIME.strftime(form))) if isinstance(value, _Time) else Unknown()


def _passing_unknowns(function: Any) -> Any:
    """A filter that gets an unknown value, such as `default`, gives one."""

    @jinja2.pass_context
    def apply(context: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(value, _Time) and function is jinja2.filters.do_replace:
            return value.replace(*args)
        if isinstance(value, Unknown):
            return Unknown()
        return context.call(function, value, *args, **kwargs)

    return apply


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})
    calls_left = _MOST_CALLS

    def call(self, context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self.spend(1)
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        is_small = all(isinstance(each, int | float) and abs(each) < 10**9 for each in (left, right))
        return left * right if operator == "*" and is_small else Unknown()

    def spend(self, calls: int) -> None:
        self.calls_left -= calls
        if self.calls_left < 0:
            raise NotRendered

    def numbers(self, *bounds: int) -> range:
        numbers = range(*bounds)
        self.spend(len(numbers))
        return numbers


def render(text: str, names: Mapping[str, Any], find: Callable[[str], str | None]) -> str:
    """`find` gives the text of a template that is included. Raises `NotRendered`."""
    if "{" not in text:
        return text
    sandbox = _Sandbox(undefined=Unknown, loader=jinja2.FunctionLoader(find), extensions=["jinja2.ext.do"])
    sandbox.filters = {name: _passing_unknowns(function) for name, function in sandbox.filters.items()}
    sandbox.filters |= {name: _in_form(form) for name, form in _FORMS.items()}
    sandbox.tests |= _tests(sandbox.tests)
    macros = {
        "ds_add": lambda day, _: day if isinstance(day, _Time) else Unknown(),
        "ds_format": lambda day, _, form: _in_form(form)(day),
        "timedelta": timedelta,
    }
    sandbox.globals |= {"range": sandbox.numbers, "macros": macros}
    known = {name: for_jinja(value) for name, value in {**MOMENTS, **names}.items()}
    pieces, size = [], 0
    try:
        for piece in sandbox.from_string(text).generate(known):
            pieces.append(piece)
            size += len(piece) + 10
            if size > LONGEST_TEXT:
                raise NotRendered
    except Exception:  # the template is the user's, and may raise anything
        raise NotRendered from None
    return "".join(pieces)


def _tests(tests: Mapping[str, Any]) -> dict[str, Any]:
    def decided(test: Any) -> Any:
        return lambda value: value if isinstance(value, Unknown) else test(value)

    return {name: decided(tests[name]) for name in ("defined", "undefined", "none")}


def for_jinja(value: Any, depth: int = 0) -> Any:
    if isinstance(value, Moment):
        return _Time(value)
    if isinstance(value, Opaque) or is_unknown(value) or depth > 8:
        return Unknown()
    if isinstance(value, list):
        return [for_jinja(item, depth + 1) for item in value]
    if isinstance(value, dict):
        known = {key: for_jinja(item, depth + 1) for key, item in value.items() if not has_unknown(key)}
        return known if len(known) == len(value) else Lookup(lambda key: known.get(key, Unknown()))
    return value
