"""Calls of a user's own functions: pass lineage into their bodies, and out of those that are one query."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, zip_longest

from sqlglot import exp

from contrail.sql import limits
from contrail.sql.namespace import Body, Parts
from contrail.sql.query import functions
from contrail.sql.reading import Reading
from contrail.sql.relations import NOTHING, Field, Lineage, Relation
from contrail.sql.routines import find_routine, in_order, returned_query
from contrail.sql.text.lexer import Tokens
from contrail.sql.types import Problem, Unreadable

CallArgument = tuple[exp.Expr, Lineage]
"""An argument as it is written, and its lineage."""


def note_call(node: exp.Expr, qualifiers: Iterable[exp.Expr], reading: Reading) -> tuple[Parts, Body] | None:
    """Keep the name of a function that may be the user's own, and give it with its body if that is known."""
    written = [(part.name, bool(part.args.get("quoted"))) for part in qualifiers]
    if not isinstance(node, exp.Anonymous) or (not written and _is_built_in(node.name.lower(), reading)):
        return None
    is_quoted = isinstance(node.this, exp.Identifier) and node.this.quoted
    name = reading.fold([*written, (node.name, is_quoted)])
    if name[0].lower() in ("pg_catalog", "sys", "safe"):
        return None
    reading.called_functions.setdefault(name, [])
    body = find_routine(name, reading)
    return (name, body) if body else None


def call(
    name: Parts, body: Body, arguments: Sequence[CallArgument], reading: Reading, resolve: Callable[[Tokens], Relation]
) -> Relation | None:
    """The rows of a function whose body is one query. `resolve` then reads that query, as a view is read."""
    values = _by_parameter(arguments, body.parameters)
    pairs = zip_longest(reading.called_functions[name], values, fillvalue=Field(""))
    reading.called_functions[name] = [Field("", earlier.lineage | value.lineage) for earlier, value in pairs]
    tokens = returned_query(body)
    if not tokens or name in reading.inlined or len(reading.inlined) >= limits.CALL_DEPTH:
        return None
    reading.names.inlined_tokens += len(tokens)
    if reading.names.inlined_tokens > limits.INLINED_TOKENS:
        return None
    reading.inlined.append(name)
    try:
        with reading.names.local_variables(body.parameters, in_order(body, values)):
            return reading.rename(resolve(tokens), body.returned_columns)
    except Unreadable:
        return None  # The body is also read by itself, which reports this.
    finally:
        reading.inlined.pop()


def note_untraced(name: Parts, body: Body, reading: Reading) -> None:
    """For a function that `call` could not read as one query."""
    if _returns_table_data(body):
        reading.note(Problem.UNTRACED_VALUE, f"what function {'.'.join(name)} returns is not traced")


def _returns_table_data(body: Body) -> bool:
    keys = [token.key for token in body.tokens]
    has_value = any(key == "RETURN" and following != ";" for key, following in pairwise(keys))
    return "SELECT" in keys and "FROM" in keys and (has_value or returned_query(body) is not None)


def _is_built_in(function: str, reading: Reading) -> bool:
    if functions.is_built_in(function):
        return True
    names = reading.names  # A live catalog is asked instead.
    return function.startswith(functions.SHARED_PREFIXES) and not names.executed and not names.has_routine(function)


def _by_parameter(arguments: Sequence[CallArgument], parameters: Parts) -> list[Field]:
    """The arguments of `f(a, limit => b)` in the order of the function's parameters."""
    lineages = []
    named = {}
    for node, lineage in arguments:
        if isinstance(node, exp.Kwarg | exp.PropertyEQ):
            named[node.this.name.lower()] = lineage
        else:
            lineages.append(lineage)
    lineages += [named.get(parameter.lower(), NOTHING) for parameter in parameters[len(lineages) :]]
    return [Field("", lineage) for lineage in lineages]
