"""How an operator or a function uses each of its operands: in its value, in a test, or to sort."""

from collections.abc import Iterator
from typing import Final

from sqlglot import exp

from contrail.model.flow import Derivation
from contrail.sql.dialect import Dialect
from contrail.sql.query import functions
from contrail.sql.relations import AGGREGATION, CONDITIONAL, IDENTITY, SORT, TRANSFORMATION

_HASH: Final = Derivation("TRANSFORMATION", masking=True)
_COUNT: Final = Derivation("AGGREGATION", masking=True)
TRANSPARENT: Final = (exp.Paren, exp.Alias, exp.Ordered, exp.Distinct, exp.IgnoreNulls, exp.RespectNulls)
_NOT_AGGREGATES: Final = (exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)
_COMBINED: Final = (exp.CombinedAggFunc, exp.CombinedParameterizedAgg, exp.CountIf)

Operand = tuple[exp.Expr, Derivation]


def function_name(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous | exp.AnonymousAggFunc | exp.ParameterizedAgg):
        return node.name.lower()
    return node.sql_name().lower() if isinstance(node, exp.Func) else ""


def operands(node: exp.Expr, dialect: Dialect) -> Iterator[Operand]:
    """Each operand that bears on lineage. `CASE WHEN a THEN b END` tests a, and has b in its value."""
    default = TRANSFORMATION
    roles: dict[str, Derivation | None] = {}  # By sqlglot's name for the operand. None leaves it out.
    if isinstance(node, TRANSPARENT):
        default = IDENTITY
    elif isinstance(node, exp.Case | exp.If):
        roles["this"] = CONDITIONAL
    elif isinstance(node, exp.Collate):
        roles["expression"] = None
    elif isinstance(node, exp.Normalize):
        roles["form"] = None
    elif isinstance(node, exp.Filter):
        default = IDENTITY
        roles["expression"] = CONDITIONAL
    elif isinstance(node, exp.Order | exp.HavingMax):
        default = SORT
        roles["this"] = IDENTITY
    elif isinstance(node, exp.WithinGroup):
        default = IDENTITY
        if function_name(node.this).startswith(functions.ORDERED_SET_AGGREGATES):
            yield from ((key, AGGREGATION) for key in node.expression.expressions)
            roles["expression"] = None
    elif isinstance(node, exp.Kwarg | exp.PropertyEQ) and isinstance(node.this, exp.Var | exp.Identifier):
        roles["this"] = None
    elif isinstance(node, exp.Func):
        yield from _arguments(node, dialect)
        return
    for key, value in node.args.items():
        how = roles.get(key, default)
        if how is not None:
            yield from ((operand, how) for operand in _nodes(value))


def _arguments(node: exp.Expr, dialect: Dialect) -> Iterator[Operand]:
    name = function_name(node)
    how = call_derivation(node)
    arguments = list(node.iter_expressions())
    if isinstance(node, exp.Anonymous):
        arguments = list(node.expressions)
    is_conditional = isinstance(node, _COMBINED) and "if" in functions.split_combinators(name)[1]
    if is_conditional:
        listed = node.args.get("params") or arguments  # `quantileIf(0.9)(x, condition)` has two lists
        arguments = [each for item in listed for each in _without_distinct(item)]
    if name in functions.TAKES_DATE_PART and isinstance(node, exp.Anonymous) and arguments:
        unit = arguments[dialect.date_part_position]
        if isinstance(unit, exp.Column) and unit.name.lower() in functions.DATE_PARTS:
            del arguments[dialect.date_part_position]
    last = len(arguments) - 1
    for position, argument in enumerate(arguments):
        if name in ("decode_case", "decode") and last > 1:
            is_test = position == 0 or (position % 2 == 1 and position < last)
        elif name == "multiif":
            is_test = position % 2 == 0 and position < last
        elif is_conditional:
            is_test = position == last and last > 0  # what `countIf(condition)` counts is the condition
        else:
            is_test = name == "nvl2" and position == 0
        yield argument, CONDITIONAL if is_test else how


def call_derivation(node: exp.Expr) -> Derivation:
    """Whether a function aggregates, and whether its result hides its arguments' values."""
    name = function_name(node)
    if name in functions.COUNTS:
        return _COUNT
    if isinstance(node, exp.AggFunc) and functions.split_combinators(name)[0] in functions.COUNTS:
        return _COUNT
    if _is_aggregate(node) or name in functions.AGGREGATES:
        return _COUNT if name in functions.HASHES else AGGREGATION
    if name in functions.HASHES or node.key in functions.HASHES:
        return _HASH
    return TRANSFORMATION


def _is_aggregate(node: exp.Expr) -> bool:
    if isinstance(node, exp.Max | exp.Min):
        return not node.expressions  # `max(a, b)` picks one of two values.
    return isinstance(node, exp.AggFunc) and not isinstance(node, _NOT_AGGREGATES)


def _without_distinct(node: exp.Expr) -> list[exp.Expr]:
    """sqlglot puts every argument that follows DISTINCT inside it."""
    return node.expressions if isinstance(node, exp.Distinct) else [node]


def _nodes(value: object) -> list[exp.Expr]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, exp.Expr)]
