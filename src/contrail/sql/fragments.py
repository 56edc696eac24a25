"""Resolve the queries and expressions inside a statement. sqlglot loads here, when the first one needs it."""

from typing import Final

from contrail.sql.relations import NOTHING, Field, Lineage, Relation
from contrail.sql.scope import Scope
from contrail.sql.text.lexer import Kind, Tokens, keywords
from contrail.sql.types import Unreadable

_CONSTANT_KINDS: Final = (Kind.STRING, Kind.NUMBER, Kind.PLACEHOLDER, Kind.TEMPLATE)
_CONSTANT_KEYS: Final = frozenset({"NULL", "TRUE", "FALSE", "DEFAULT", "CURRENT_TIMESTAMP", "CURRENT_DATE", "-"})


def query(tokens: Tokens, scope: Scope) -> Relation:
    from contrail.sql.query.parsing import parse
    from contrail.sql.query.queries import Resolver

    parsed = parse(tokens, scope.reading)
    return Resolver(scope.reading, parsed.strings).query(parsed.tree, scope)


def add_sources(tokens: Tokens, scope: Scope) -> None:
    """Bring the tables of a FROM clause into a scope."""
    from contrail.sql.query.parsing import parse
    from contrail.sql.query.queries import Resolver

    parsed = parse([*keywords("SELECT * FROM"), *tokens], scope.reading)
    Resolver(scope.reading, parsed.strings).add_sources(parsed.tree, scope)


def values(tokens: Tokens, scope: Scope) -> Relation:
    """A list of expressions, as a select list is."""
    from contrail.sql.query.parsing import parse
    from contrail.sql.query.queries import Resolver

    parsed = parse([*keywords("SELECT"), *tokens], scope.reading)
    return Relation(Resolver(scope.reading, parsed.strings).select_list(parsed.tree, scope))


def value(tokens: Tokens, scope: Scope) -> Field:
    if not tokens:
        raise Unreadable("the statement does not parse: a value is missing")
    if is_constant(tokens) and not any(scope.reading.variable(token.text) for token in tokens):
        return Field("")
    fields = values([*keywords("("), *tokens, *keywords(")")], scope).fields
    return fields[0] if fields else Field("")


def condition(tokens: Tokens, scope: Scope) -> Lineage:
    if not tokens or [token.key for token in tokens[:2]] == ["CURRENT", "OF"]:
        return NOTHING
    return value(tokens, scope).lineage


def is_constant(tokens: Tokens) -> bool:
    if len(tokens) == 3 and tokens[1].key == "::":
        tokens = tokens[:1]
    return len(tokens) <= 2 and all(token.kind in _CONSTANT_KINDS or token.key in _CONSTANT_KEYS for token in tokens)
