"""The table columns behind an expression, and how it uses each."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cache
from typing import Final, Literal

from sqlglot import exp

from contrail.model.flow import Derivation
from contrail.sql.query import functions, own_functions
from contrail.sql.query.operands import TRANSPARENT, Operand, call_derivation, function_name, operands
from contrail.sql.query.parsing import string_in, variable_name, written_name
from contrail.sql.reading import Reading
from contrail.sql.referenced import read_reference, reference_at
from contrail.sql.relations import (
    FILTER,
    IDENTITY,
    JOIN,
    NOTHING,
    TRANSFORMATION,
    WINDOW,
    Field,
    ImpliedName,
    Item,
    Lineage,
    Origin,
    Relation,
    derive,
    merge,
)
from contrail.sql.scope import Scope
from contrail.sql.text.cursor import Cursor
from contrail.sql.text.lexer import Tokens, tokenize
from contrail.sql.text.rewrites import NAMING_CALL
from contrail.sql.types import Problem

_LEAVES: Final = (exp.Literal, exp.Identifier, exp.DataType, exp.Var, exp.Null, exp.Boolean, exp.JSONPath)
_WITHOUT_OWN_COLUMNS: Final = (*_LEAVES, exp.Query, exp.With, exp.TableAlias)
_OPERATORS: Final = frozenset(
    {exp.And, exp.Or, exp.Not, exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In, exp.Is}
    | {exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Where}
)
_NAMED: Final = (exp.Column, exp.ColumnDef)
_ROW_SETS: Final = (exp.Query, exp.Values)
_KEEP_COLUMN_NAME: Final = (exp.Cast, exp.Window, exp.Filter, exp.Bracket, exp.Paren)
_NAMED_AFTER_FUNCTION: Final = (
    *(exp.Anonymous, exp.Count, exp.Sum, exp.Min, exp.Max, exp.Avg, exp.ArrayAgg),
    *(exp.Coalesce, exp.Lower, exp.Upper, exp.Round, exp.Case),
)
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
        self.reading = reading
        self.dialect = reading.dialect
        self._strings = strings

    @abstractmethod
    def query(self, node: exp.Expr, scope: Scope) -> Relation: ...

    @abstractmethod
    def separate_query(self, tokens: Tokens, reading: Reading | None = None) -> Relation:
        """A query from outside this tree that sees none of its names, such as the body of a function."""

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

    def string(self, node: exp.Expr | None) -> str | None:
        """The value of a constant string, or of a variable that holds one."""
        if isinstance(node, exp.Column | exp.Identifier):
            return self.reading.text_of(variable_name(node.name) or node.name)
        if isinstance(node, exp.Literal):
            return string_in(node.name, self._strings)
        if isinstance(node, exp.DPipe | exp.Concat):
            pieces = [self.string(piece) for piece in node.expressions or node.flatten()]
            return None if None in pieces else "".join(filter(None, pieces))
        return None

    def column_name(self, node: exp.Expr) -> str:
        if isinstance(node, _NAMED):
            node = node.this
        return self.dialect.column(self.text(node), bool(node.args.get("quoted")))

    def alias_name(self, node: exp.Expr) -> str:
        if isinstance(node, _NAMED):
            node = node.this
        return self.dialect.alias(self.text(node), bool(node.args.get("quoted")))

    def field(self, node: exp.Expr, scope: Scope) -> Field:
        """An expression as a column of a result: with its name, and with its members if it is a struct."""
        while isinstance(node, exp.Paren):
            node = node.this
        if isinstance(node, exp.Alias):
            return self.field(node.this, scope)._replace(name=self.alias_name(node.args["alias"]))
        if isinstance(node, exp.Column) and not node.is_star:
            return self._column(node, scope)
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
            return scope.descend(self.field(node.this, scope), [self.column_name(node.expression)])
        if isinstance(node, exp.Subquery | exp.Select):
            return self._subquery_field(node, scope)
        structured = self._struct(node, scope) or self._with_members(node, scope)
        return structured or Field(self._implicit_name(node), self.lineage(node, scope))

    def _subquery_field(self, node: exp.Subquery | exp.Select, scope: Scope) -> Field:
        relation = self.query(node, scope)
        name = ""
        if self.dialect.subqueries_keep_names and relation.fields:
            name = relation.fields[0].name
        is_struct = node.unnest().args.get("kind") == "STRUCT"  # SELECT AS STRUCT
        return Field(name, self._subquery(relation), relation if is_struct else None)

    def _struct(self, node: exp.Expr, scope: Scope) -> Field | None:
        """A value that is built from members, such as `STRUCT(a, b AS c)`. None for any other."""
        if isinstance(node, exp.Anonymous):
            variable = self.reading.variable(node.name)
            if variable and variable.value.members:
                return variable.value  # An element of a PL/SQL collection, as in `rows(i)`.
            if node.name.lower() == "named_struct":
                node = _as_struct(node)
        if isinstance(node, exp.Cast) and _is_row(node.this) and node.to.is_type("struct"):
            value = self.field(node.this, scope)
            names = [self.alias_name(member) for member in node.to.expressions if isinstance(member, exp.ColumnDef)]
            return value._replace(members=self.reading.rename(value.members or Relation(), names))
        if isinstance(node, exp.Cast) and isinstance(node.this, exp.Array) and node.to.is_type("array"):
            return self._typed_array(node, scope)
        if isinstance(node, exp.Array) and node.expressions and all(map(_is_row, node.expressions)):
            members = self._array_of_rows(node, scope)
        elif _is_row(node):
            members = Relation([item for part in node.expressions for item in self._members(part, scope)])
        else:
            return None
        return Field("", derive(members.lineage(), TRANSFORMATION), members)

    def _typed_array(self, node: exp.Cast, scope: Scope) -> Field | None:
        """`ARRAY<STRUCT<a INT64, b STRING>>[(x, y)]`, whose type names the members."""
        members = [member for element in node.to.expressions for member in element.expressions]
        value = self._struct(node.this, scope)
        if not value or not value.members or not all(isinstance(member, exp.ColumnDef) for member in members):
            return value
        return value._replace(members=self.reading.rename(value.members, list(map(self.alias_name, members))))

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
                continue
            found = self._reference(node, scope, how)
            if found is not None:
                origins |= derive(found, how)
            else:
                pending += [(operand, inner.then(how)) for operand, inner in operands(node, self.dialect)]
        return frozenset(origins)

    def lineages(self, nodes: Iterable[exp.Expr | None] | None, scope: Scope, how: Derivation = IDENTITY) -> Lineage:
        return merge(self.lineage(node, scope, how) for node in nodes or ())

    def window(self, node: exp.Expr, scope: Scope) -> Lineage:
        """The columns that partition and order a window."""
        keys = [*(node.args.get("partition_by") or ()), node.args.get("order"), node.args.get("spec")]
        lineage = self.lineages(keys, scope, WINDOW)
        base = node.args.get("alias")  # As in `OVER (by_user ORDER BY day)`.
        if base:
            lineage |= scope.window(base.name)
        return lineage

    def _reference(self, node: exp.Expr, scope: Scope, how: Derivation) -> Lineage | None:
        """The lineage of a node that names data. None for one that only combines its operands."""
        if isinstance(node, exp.Column) and not isinstance(node.args["this"], exp.Star):
            value = self._column(node, scope, aggregated=how.subtype == "AGGREGATION")
            if value.members and not how.masking:
                self.reading.note_stars(value.members)
            return value.lineage
        if isinstance(node, exp.Exists):
            if not isinstance(node.this, exp.Query):
                return None  # Spark's function `exists(array, test)`.
            return self.query(node.this, scope).rows
        if isinstance(node, _ROW_SETS):
            return self._subquery(self.query(node, scope))
        if isinstance(node, exp.Count) and isinstance(node.this, exp.Expr) and node.this.is_star:
            return NOTHING
        if isinstance(node, exp.Star | exp.Column | exp.Columns):
            relation = Relation(self.expand(node, scope) or [])
            self.reading.note_stars(relation)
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
            if node.name.lower().startswith(self.dialect.lookup_functions):
                return self._lookup(node, scope)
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
        name = variable_name(parts[0])
        if name:
            variable = self.reading.variable(name)
            return scope.descend(variable.value, parts[1:]) if variable else Field("")
        return scope.resolve(parts, use_aliases=not aggregated or self._alias_fits_aggregate(parts[0], scope))

    def _alias_fits_aggregate(self, name: str, scope: Scope) -> bool:
        """Aggregates do not nest, so in `sum(a) AS a ... HAVING sum(a) > 0` the last `a` is the column."""
        alias = scope.aliases.get(name.lower())
        return not alias or all(origin.how.subtype != "AGGREGATION" for origin in alias.lineage)

    def _subquery(self, relation: Relation) -> Lineage:
        self.reading.note_stars(relation)
        return relation.lineage() | relation.rows

    def _lambda(self, node: exp.Expr, scope: Scope) -> Lineage:
        inner = scope.child()
        parameters = [*node.expressions, node.args.get("expression"), node.args.get("position")]
        inner.aliases = {item.name.lower(): Field("") for item in parameters if isinstance(item, exp.Expr)}
        value = self.lineage(node.this, inner) | self.lineage(node.args.get("iterator"), scope)
        return derive(value, TRANSFORMATION) | self.lineage(node.args.get("condition"), inner, FILTER)

    def _dotted(self, node: exp.Dot, scope: Scope) -> Lineage | None:
        if isinstance(node.expression, exp.Identifier):
            return self.field(node, scope).lineage
        path = path_before(node)
        if not all(isinstance(part, exp.Identifier) for part in path):
            return None
        call = node.expression
        names = [self.column_name(part) for part in path]
        how = call_derivation(call)
        if self._is_method(names, call, scope):
            return derive(scope.resolve(names).lineage, how) | self.lineages(call.iter_expressions(), scope, how)
        returned = self._own_function(call, path, scope)
        if returned is not None:
            return returned
        return self.lineages(call.iter_expressions(), scope, how)

    def _is_method(self, path: list[str], call: exp.Expr, scope: Scope) -> bool:
        """`a.f(x)` calls a function of schema a, or a method of column a."""
        if len(path) > 1 and scope.source(path[:1]):
            return True
        if self.dialect.chains_functions and path[0] != self.dialect.usual_schema:
            is_users = isinstance(call, exp.Anonymous) and (call.name.lower(),) in self.reading.names.routines
            return not is_users
        return self.dialect.has_column_methods and function_name(call) in functions.METHODS

    def _own_function(self, call: exp.Expr, qualifiers: Iterable[exp.Expr], scope: Scope) -> Lineage | None:
        """The result of a function whose body is known, or that is given its query."""
        named = self.named_rows(call)
        if named:
            return derive(self._subquery(named), TRANSFORMATION)
        found = own_functions.note_call(call, qualifiers, self.reading)
        if found is None:
            return None
        name, body = found
        arguments = [(argument, self.lineage(argument, scope)) for argument in call.expressions]
        returned = own_functions.call(name, body, arguments, self.reading, self.separate_query)
        if returned:
            return derive(self._subquery(returned), TRANSFORMATION)
        own_functions.note_untraced(name, body, self.reading)
        return derive(merge(lineage for _, lineage in arguments), call_derivation(call))

    def named_rows(self, call: exp.Expr) -> Relation | None:
        """The rows of one of the dialect's `naming_calls`. None for any other call."""
        if not isinstance(call, exp.Anonymous) or call.name != NAMING_CALL:
            return None
        cursor = Cursor(tokenize(self.text(call.expressions[0]), self.dialect), self.dialect)
        label = cursor.key.lower()
        reference = reference_at(cursor, self.reading)
        return reference and read_reference(reference, label, self.reading, self.separate_query)

    def _lookup(self, call: exp.Anonymous, scope: Scope) -> Lineage:
        """`dictGet('zones', 'name', key, default)`, or a test such as `dictHas('zones', key)`."""
        reading = self.reading
        reading.statement.has_names_in_strings = True
        named, *arguments = call.expressions
        if isinstance(named, exp.Column) and not variable_name(named.name):
            parts = reading.fold((self.text(part), False) for part in named.parts)
        else:
            parts = reading.name_in(self.string(named))
        rows = reading.read(reading.table(parts))
        if call.name.lower() in functions.LOOKUPS_WITHOUT_COLUMN:
            return self.lineages(arguments, scope, TRANSFORMATION)
        wanted, key, *defaults = arguments
        names = [self.string(name) for name in list(wanted.iter_expressions()) or [wanted]]
        if None in names:
            reading.note(Problem.UNKNOWN_COLUMN, "a column's name is only known when the SQL runs")
        values = (scope.member(rows, name) or Field(name) for name in filter(None, names))
        found = derive(merge(value.lineage for value in values), TRANSFORMATION)
        return found | self.lineage(key, scope, JOIN) | self.lineages(defaults, scope, TRANSFORMATION)

    def _members(self, node: exp.Expr, scope: Scope) -> list[Item]:
        if isinstance(node, exp.PropertyEQ) and not isinstance(node.this, exp.Identifier | exp.Literal | exp.Var):
            return [Field("", self.lineage(node, scope))]  # Its key is computed.
        if isinstance(node, exp.PropertyEQ):
            return [self.field(node.expression, scope)._replace(name=self.alias_name(node.this))]
        return self.expand(node, scope) or [self.field(node, scope)]

    def _array_of_rows(self, node: exp.Array, scope: Scope) -> Relation:
        """The members of `[STRUCT(a, b), STRUCT(c, d)]`, which line up by position."""

        rows = [(self.field(row, scope).members or Relation()).fields for row in node.expressions]
        columns = zip(*rows, strict=False)
        return Relation([Field(column[0].name, merge(item.lineage for item in column)) for column in columns])

    def _with_members(self, node: exp.Expr, scope: Scope) -> Field | None:
        """A struct or a row that went into an array, or came out of one, with its members still apart.

        `ARRAY_AGG(STRUCT(a, b) ORDER BY day)[0]` has the members a and b, and `day` bears on both.
        """
        inner = node
        how = IDENTITY
        others: list[Operand] = []
        while _is_array_of_one(inner) or isinstance(inner, _KEEP_MEMBERS):
            operand = inner.expressions[0] if _is_array_of_one(inner) else inner.this
            if not isinstance(operand, exp.Expr):
                return None
            roles = list(operands(inner, self.dialect))
            others += [(other, role.then(how)) for other, role in roles if other is not operand]
            own_role = next((role for other, role in roles if other is operand), IDENTITY)
            how = own_role.then(how)
            inner = operand
        if inner is node or not isinstance(inner, exp.Struct | exp.Column | exp.Subquery | exp.Select) or inner.is_star:
            return None

        if isinstance(inner, exp.Column):
            value = self._column(inner, scope, aggregated=how.subtype == "AGGREGATION")
        else:
            value = self.field(inner, scope)
        extra = merge(self.lineage(other, scope, role) for other, role in others)
        members = None
        if value.members:
            members = Relation([_derived(item, how, extra | value.members.rows) for item in value.members.items])
        return Field(self._implicit_name(node), derive(value.lineage, how) | extra, members)

    def _implicit_name(self, node: exp.Expr) -> str:
        """The name that the database gives to an expression without an alias, where that is predictable."""
        if self.dialect.implicit_names == "casts and generators":
            if isinstance(node, exp.Cast) and isinstance(node.this, exp.Column):
                return self.column_name(node.this)
            if function_name(node).startswith("explode"):
                return ImpliedName("col")
        elif self.dialect.implicit_names == "casts and functions":
            while isinstance(node, _KEEP_COLUMN_NAME):
                node = node.this
            if isinstance(node, exp.Column) and not variable_name(node.name):
                return self.column_name(node)
            if isinstance(node, _NAMED_AFTER_FUNCTION):
                return ImpliedName(function_name(node))
        return ""


def path_before(node: exp.Dot) -> list[exp.Expr]:
    """The `a` and `b` of `a.b.f(x)`."""
    if isinstance(node.this, exp.Dot):
        return list(node.this.flatten())
    return [node.this]


def _as_struct(call: exp.Anonymous) -> exp.Struct:
    """`named_struct('a', x, 'b', y)`, which only some of sqlglot's grammars know."""
    pairs = zip(call.expressions[::2], call.expressions[1::2], strict=False)
    return exp.Struct(expressions=[exp.PropertyEQ(this=key.copy(), expression=value.copy()) for key, value in pairs])


def _is_array_of_one(node: exp.Expr) -> bool:
    return isinstance(node, exp.Array) and len(node.expressions) == 1


def _is_row(node: exp.Expr) -> bool:
    return isinstance(node, exp.Struct | exp.Tuple) or function_name(node) in ("row", "named_struct", "arrays_zip")


def _derived(item: Item, how: Derivation, extra: Lineage) -> Item:
    if isinstance(item, Field):
        return item._replace(lineage=derive(item.lineage, how) | extra)
    return item._replace(resolve=lambda name: derive(item.resolve(name), how) | extra, tables=frozenset())
