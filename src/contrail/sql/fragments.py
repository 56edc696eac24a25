"""Resolve the queries and expressions inside a statement. sqlglot loads here, when the first one needs it."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Final

from contrail.sql.reading import Reading
from contrail.sql.referenced import read_reference
from contrail.sql.references import Reference
from contrail.sql.relations import NOTHING, Field, Lineage, Relation
from contrail.sql.scope import Scope
from contrail.sql.text.cursor import holds_query
from contrail.sql.text.lexer import VALUE_KINDS, Tokens, keywords
from contrail.sql.types import Unreadable
from contrail.support.garbage_collection import collector_paused

if TYPE_CHECKING:
    from sqlglot.expressions import Expr

    from contrail.sql.query.queries import Resolver

_CONSTANT_KEYS: Final = frozenset({"NULL", "TRUE", "FALSE", "DEFAULT", "CURRENT_TIMESTAMP", "CURRENT_DATE", "-"})


def query(tokens: Tokens, scope: Scope) -> Relation:
    resolver, tree = _parsed(tokens, scope)
    return resolver.query(tree, scope)


def referenced(reference: Reference, label: str, reading: Reading) -> Relation:
    """The rows that a call or an option names."""
    return read_reference(reference, label, reading, lambda tokens, inner: query(tokens, Scope(inner)))


def add_sources(tokens: Tokens, scope: Scope) -> None:
    """Bring the tables of a FROM clause into a scope."""
    resolver, tree = _parsed([*keywords("SELECT * FROM"), *tokens], scope)
    resolver.add_sources(tree, scope)


def values(tokens: Tokens, scope: Scope) -> Relation:
    """A list of expressions, as a select list is."""
    resolver, tree = _parsed([*keywords("SELECT"), *tokens], scope)
    return Relation(resolver.select_list(tree, scope))


def _parsed(tokens: Tokens, scope: Scope) -> tuple["Resolver", "Expr"]:
    _load_sqlglot()
    from contrail.sql.query.parsing import parse
    from contrail.sql.query.queries import Resolver

    tree, strings = parse(tokens, scope.reading)
    return Resolver(scope.reading, strings), tree


@cache
def _load_sqlglot() -> None:
    """Its many classes would set off a full collection, which in Airflow's heap takes as long as the import."""
    with collector_paused():
        import_module("contrail.sql.query.queries")


def value(tokens: Tokens, scope: Scope) -> Field:
    if not tokens:
        raise Unreadable("the statement does not parse: a value is missing")
    if is_constant(tokens) and not any(scope.reading.variable(token.text) for token in tokens):
        return Field("")
    fields = values([*keywords("("), *tokens, *keywords(")")], scope).fields
    return fields[0] if fields else Field("")


def procedural_value(tokens: Tokens, scope: Scope) -> Field:
    """An expression of procedural code. Only one with a query or a variable in it can bear on lineage."""
    reading = scope.reading
    if holds_query(tokens, reading.dialect):
        return value(tokens, scope)
    variables = [variable.value for token in tokens if (variable := reading.variable(token.text))]
    if not any(held.lineage or held.members for held in variables):
        return Field("")
    return value(tokens, scope)


def condition(tokens: Tokens, scope: Scope) -> Lineage:
    if not tokens or [token.key for token in tokens[:2]] == ["CURRENT", "OF"]:
        return NOTHING
    return value(tokens, scope).lineage


def is_constant(tokens: Tokens) -> bool:
    if len(tokens) == 3 and tokens[1].key == "::":
        tokens = tokens[:1]
    return len(tokens) <= 2 and all(token.kind in VALUE_KINDS or token.key in _CONSTANT_KEYS for token in tokens)
