"""The table columns behind an expression, and how it uses each."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cache
from typing import Final, Literal

from sqlglot import exp

from contrail.model.flow import Derivation
from contrail.sql.namespace import Variable
from contrail.sql.query import functions, own_functions
from contrail.sql.query.operands import TRANSPARENT, Operand, call_derivation, function_name, operands
from contrail.sql.query.parsing import string_in, variable_name, written_name
from contrail.sql.reading import Reading
from contrail.sql.relations import (
    FILTER,
    IDENTITY,
    NOTHING,
    TRANSFORMATION,
    WINDOW,
    Field,
    Item,
    Lineage,
    Origin,
    Relation,
    derive,
    merge,
)
from contrail.sql.scope import Scope
from contrail.sql.types import Problem

_LEAVES: Final = (exp.Literal, exp.Identifier, exp.DataType, exp.Var, exp.Null, exp.Boolean, exp.JSONPath)
_WITHOUT_OWN_COLUMNS: Final = (*_LEAVES, exp.Query, exp.With, exp.TableAlias)
_OPERATORS: Final = frozenset(
    {exp.And, exp.Or, exp.Not, exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In, exp.Is}
    | {exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Where}
)
_NAMED: Final = (exp.Column, exp.ColumnDef)
_ROW_SETS: Final = (exp.Query, exp.Values)
_KEEP_MEMBERS: Final = (exp.ArrayAgg, exp.AnyValue, exp.Order, exp.Limit, exp.Bracket, exp.Explode, *TRANSPARENT)


@cache
def _role(node_type: type) -> Literal["leaf", "operator", "other"]:
    """Most nodes are constants or plain operators, which need no closer look."""
    if issubclass(node_type, _LEAVES):
        return "leaf"
    return "operator" if node_type in _OPERATORS else "other"


def mentioned_columns(select: exp.Expr) -> set[tuple[str, str]]:
    """The qualifier and the name of each column in a query, in lower case, apart from those in its subqueries."""
    found = set()
    pending = list(select.iter_expressions())
    while pending:
        node = pending.pop()
        if isinstance(node, exp.Column):
            found.add((node.table.lower(), node.name.lower()))
        elif not isinstance(node, _WITHOUT_OWN_COLUMNS):
            pending += node.iter_expressions()
    return found


class ExpressionResolver(ABC):
    def __init__(self, reading: Reading, strings: list[str]) -> None:
        self.reading, self.dialect, self._strings = reading, reading.dialect, strings

    @abstractmethod
    def query(self, node: exp.Expr, scope: Scope) -> Relation: ...

    @abstractmethod
    def expand(self, node: exp.Expr, scope: Scope) -> list[Item] | None:
        """The fields of a star in any of its forms, or None for another expression."""

    def text(self, node: exp.Expr) -> str:
        """The text of a name or of a string."""
        name = node.name
        if "__" not in name:
            return name
        string = string_in(name, self._strings)
        return written_name(name) if string is None else string

    def variable(self, node: exp.Expr) -> Variable | None:
        name = node.name
        return self.reading.variable(variable_name(name) or name)

    def string(self, node: exp.Expr | None) -> str | None:
        """The value of a constant string, or of a variable that holds one."""
        if isinstance(node, exp.Column | exp.Identifier):
            variable = self.variable(node)
            return variable.text if variable else None
        return string_in(node.name, self._strings) if isinstance(node, exp.Literal) else None

    def column_name(self, node: exp.Expr) -> str:
        node = node.this if isinstance(node, _NAMED) else node
        return self.dialect.column(self.text(node), bool(node.args.get("quoted")))

    def alias_name(self, node: exp.Expr) -> str:
        node = node.this if isinstance(node, _NAMED) else node
        return self.dialect.alias(self.text(node), bool(node.args.get("quoted")))

    def field(self, node: exp.Expr, scope: Scope) -> Field:
        """An expression as a column of a result."""
        while isinstance(node, exp.Paren):
            node = node.this
        if isinstance(node, exp.Alias):
            return self.field(node.this, scope)._replace(name=self.alias_name(node.args["alias"]))
        if isinstance(node, exp.Column) and not node.is_star:
            return self._column(node, scope)
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
            return scope.descend(self.field(node.this, scope), [self.column_name(node.expression)])
        if (
            isinstance(node, exp.Anonymous)
            and (variable := self.reading.variable(node.name))
            and variable.value.members
        ):
            return variable.value  # An element of a PL/SQL collection.
        if isinstance(node, exp.Anonymous) and node.name.lower() == "named_struct":
            pairs = zip(node.expressions[::2], node.expressions[1::2], strict=False)
            node = exp.Struct(expressions=[exp.PropertyEQ(this=k.copy(), expression=v.copy()) for k, v in pairs])
        if isinstance(node, exp.Array) and (rows := self._array_of_rows(node, scope)):
            return Field("", derive(rows.lineage(), TRANSFORMATION), rows)
        if isinstance(node, exp.Cast) and _is_row(node.this) and node.to.is_type("struct"):
            value = self.field(node.this, scope)
            names = [self.alias_name(member) for member in node.to.expressions if isinstance(member, exp.ColumnDef)]
            return value._replace(members=self.reading.rename(value.members or Relation(), names))
        if _is_row(node):
            members = Relation([item for part in node.expressions for item in self._members(part, scope)])
            return Field("", derive(members.lineage(), TRANSFORMATION), members)
        if isinstance(node, exp.Subquery | exp.Select):
            relation = self.query(node, scope)
            structured = node.unnest().args.get("kind") == "STRUCT"
            name = relation.fields[0].name if self.dialect.name == "postgres" and relation.fields else ""
            return Field(name, self._subquery(relation), relation if structured else None)
        if members_field := self._with_members(node, scope):
            return members_field
        return Field(self._implicit_name(node), self.lineage(node, scope))

    def lineage(self, root: exp.Expr | None, scope: Scope, outer: Derivation = IDENTITY) -> Lineage:
        if not isinstance(root, exp.Expr):
            return NOTHING
        # A stack and no recursion, since a chain of ten thousand ORs is as deep as it is long.
        origins: set[Origin] = set()
        pending: list[Operand] = [(root, outer)]
        while pending:
            node, how = pending.pop()
            node_type: type = type(node)
            role = _role(node_type)
            if role == "leaf":
                continue
            if role == "operator":
                inner = TRANSFORMATION.then(how)
                pending += [(operand, inner) for operand in node.iter_expressions()]
            elif (found := self._reference(node, scope, how)) is not None:
                origins |= derive(found, how)
            else:
                pending += [(operand, inner.then(how)) for operand, inner in operands(node, self.dialect)]
        return frozenset(origins)

    def lineages(self, nodes: Iterable[exp.Expr | None] | None, scope: Scope, how: Derivation = IDENTITY) -> Lineage:
        return merge(self.lineage(node, scope, how) for node in nodes or ())

    def window(self, node: exp.Expr, scope: Scope) -> Lineage:
        """The columns that partition and order a window."""
        base = node.args.get("alias")
        named = next((s.windows[key] for s in scope.chain() if base and (key := base.name.lower()) in s.windows), None)
        keys = [*(node.args.get("partition_by") or ()), node.args.get("order"), node.args.get("spec")]
        return self.lineages(keys, scope, WINDOW) | (named or NOTHING)

    def _reference(self, node: exp.Expr, scope: Scope, how: Derivation) -> Lineage | None:
        """The lineage of a node that names data. None for one that only combines its operands."""
        if isinstance(node, exp.Column) and not isinstance(node.args["this"], exp.Star):
            value = self._column(node, scope, aggregated=how.subtype == "AGGREGATION")
            if value.members and value.members.stars and not how.masking:
                self.reading.note_star(value.members.stars[0])
            return value.lineage
        if isinstance(node, exp.Exists):
            return self.query(node.this, scope).rows if isinstance(node.this, exp.Query) else None
        if isinstance(node, _ROW_SETS):
            return self._subquery(self.query(node, scope))
        if isinstance(node, exp.Count) and isinstance(node.this, exp.Expr) and node.this.is_star:
            return NOTHING
        if isinstance(node, exp.Star | exp.Column | exp.Columns):
            relation = Relation(self.expand(node, scope) or [])
            if relation.stars:
                self.reading.note_star(relation.stars[0])
            return relation.lineage()
        if isinstance(node, exp.Window):
            return self.lineage(node.this, scope) | self.window(node, scope)
        if isinstance(node, exp.Lambda | exp.Comprehension):
            return self._lambda(node, scope)
        if isinstance(node, exp.Dot):
            return self._dotted(node, scope)
        if isinstance(node, exp.PositionalColumn):
            return (Relation(scope.items).named(f"${node.name}") or Field("")).lineage
        if isinstance(node, exp.Anonymous):
            return self._own_function(node, (), scope)
        if isinstance(node, exp.NextValueFor):
            return NOTHING
        return None

    def _column(self, node: exp.Column, scope: Scope, aggregated: bool = False) -> Field:
        args = node.args
        written = node.parts if args.get("table") else [args["this"]]
        if len(written) == 1 and not written[0].args.get("quoted") and string_in(written[0].name, self._strings):
            return Field("")  # sqlglot parses some strings again, such as the step of a series.
        parts = [self.column_name(part) for part in written]
        if name := variable_name(parts[0]):
            variable = self.reading.variable(name)
            return scope.descend(variable.value, parts[1:]) if variable else Field("")
        return scope.resolve(parts, use_aliases=not aggregated or self._alias_fits_aggregate(parts[0], scope))

    def _alias_fits_aggregate(self, name: str, scope: Scope) -> bool:
        alias = scope.aliases.get(name.lower())
        return not alias or all(origin.how.subtype != "AGGREGATION" for origin in alias.lineage)

    def _subquery(self, relation: Relation) -> Lineage:
        if relation.stars:
            self.reading.note_star(relation.stars[0])
        return relation.lineage() | relation.rows

    def _lambda(self, node: exp.Expr, scope: Scope) -> Lineage:
        inner = scope.child()
        parameters = [*node.expressions, node.args.get("expression"), node.args.get("position")]
        inner.aliases = {item.name.lower(): Field("") for item in parameters if isinstance(item, exp.Expr)}
        parts = (self.lineage(node.this, inner), self.lineage(node.args.get("iterator"), scope))
        return derive(merge(parts), TRANSFORMATION) | self.lineage(node.args.get("condition"), inner, FILTER)

    def _dotted(self, node: exp.Dot, scope: Scope) -> Lineage | None:
        if isinstance(node.expression, exp.Identifier):
            return self.field(node, scope).lineage
        path = list(node.this.flatten()) if isinstance(node.this, exp.Dot) else [node.this]
        if not all(isinstance(part, exp.Identifier) for part in path):
            return None
        # `a.f(x)` calls a function of schema a, or a method of column a.
        call = node.expression
        names = [self.column_name(part) for part in path]
        is_method = self.dialect.name == "tsql" and function_name(call) in functions.TSQL_METHODS
        if self.dialect.name == "duckdb" and names[0] != "main":
            is_method = not isinstance(call, exp.Anonymous) or (call.name.lower(),) not in self.reading.names.routines
        if is_method or (len(names) > 1 and scope.source(names[:1])):
            how = call_derivation(call)
            return derive(scope.resolve(names).lineage, how) | self.lineages(call.iter_expressions(), scope, how)
        if (returned := self._own_function(call, path, scope)) is not None:
            return returned
        return self.lineages(call.iter_expressions(), scope, call_derivation(call))

    def _own_function(self, call: exp.Expr, qualifiers: Iterable[exp.Expr], scope: Scope) -> Lineage | None:
        """The result of a function whose body is known."""
        if (found := own_functions.note_call(call, qualifiers, self.reading)) is None:
            return None
        name, body = found
        arguments = [(argument, self.lineage(argument, scope)) for argument in call.expressions]
        if returned := own_functions.call(name, body, arguments, self.reading):
            return derive(self._subquery(returned), TRANSFORMATION)
        if own_functions.returns_table_data(body):
            self.reading.note(Problem.UNTRACED_VALUE, f"what function {'.'.join(name)} returns is not traced")
        return derive(merge(lineage for _, lineage in arguments), call_derivation(call))

    def _members(self, node: exp.Expr, scope: Scope) -> list[Item]:
        if isinstance(node, exp.PropertyEQ) and not isinstance(node.this, exp.Identifier | exp.Literal | exp.Var):
            return [Field("", self.lineage(node, scope))]  # Its key is computed.
        if isinstance(node, exp.PropertyEQ):
            return [self.field(node.expression, scope)._replace(name=self.alias_name(node.this))]
        return self.expand(node, scope) or [self.field(node, scope)]

    def _array_of_rows(self, node: exp.Array, scope: Scope) -> Relation | None:
        """The members of `[STRUCT(a, b), STRUCT(c, d)]`, which line up by position."""
        if not node.expressions or not all(map(_is_row, node.expressions)):
            return None
        rows = [(self.field(row, scope).members or Relation()).fields for row in node.expressions]
        columns = zip(*rows, strict=False)
        return Relation([Field(column[0].name, merge(item.lineage for item in column)) for column in columns])

    def _with_members(self, node: exp.Expr, scope: Scope) -> Field | None:
        """A struct or a row that went into an array, or came out of one, with its members still apart."""
        inner, how, rest = node, IDENTITY, list[Operand]()
        while True:
            is_collected = isinstance(inner, exp.Array) and len(inner.expressions) == 1
            if not is_collected and not isinstance(inner, _KEEP_MEMBERS):
                break
            operand = inner.expressions[0] if is_collected else inner.this
            if not isinstance(operand, exp.Expr):
                return None
            roles = list(operands(inner, self.dialect))
            rest += [(other, role.then(how)) for other, role in roles if other is not operand]
            how = next((role for other, role in roles if other is operand), IDENTITY).then(how)
            inner = operand
        if inner is node or not isinstance(inner, exp.Struct | exp.Column | exp.Subquery | exp.Select) or inner.is_star:
            return None
        if isinstance(inner, exp.Column):
            value = self._column(inner, scope, aggregated=how.subtype == "AGGREGATION")
        else:
            value = self.field(inner, scope)
        extra = merge(self.lineage(other, scope, role) for other, role in rest)
        members = value.members and Relation(
            [_derived(item, how, extra | value.members.rows) for item in value.members.items]
        )
        return Field(self._implicit_name(node), derive(value.lineage, how) | extra, members)

    def _implicit_name(self, node: exp.Expr) -> str:
        """The name that the database gives to an expression without an alias, where that is predictable."""
        if self.dialect.name in ("spark", "databricks", "hive"):
            if isinstance(node, exp.Cast) and isinstance(node.this, exp.Column):
                return self.column_name(node.this)
            return "col" if function_name(node).startswith("explode") else ""
        if self.dialect.name not in ("postgres", "redshift"):
            return ""
        while isinstance(node, exp.Cast | exp.Window | exp.Filter | exp.Bracket | exp.Paren):
            node = node.this
        if isinstance(node, exp.Column):
            return "" if variable_name(node.name) else self.column_name(node)
        keeps_name = (exp.Anonymous, exp.Count, exp.Sum, exp.Min, exp.Max, exp.Avg, exp.Coalesce, exp.Lower, exp.Upper)
        return function_name(node) if isinstance(node, (*keeps_name, exp.Round, exp.Case, exp.ArrayAgg)) else ""


def _is_row(node: exp.Expr) -> bool:
    return isinstance(node, exp.Struct | exp.Tuple) or function_name(node) in ("row", "named_struct", "arrays_zip")


def _derived(item: Item, how: Derivation, extra: Lineage) -> Item:
    if isinstance(item, Field):
        return item._replace(lineage=derive(item.lineage, how) | extra)
    return item._replace(resolve=lambda name: derive(item.resolve(name), how) | extra)
