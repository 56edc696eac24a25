"""Functions in a FROM clause: those that read files, and those that make rows of their arguments."""

from sqlglot import exp

from contrail.sql import fragments
from contrail.sql.query import functions, own_functions
from contrail.sql.query.expressions import ExpressionResolver
from contrail.sql.query.operands import function_name
from contrail.sql.relations import (
    CONDITIONAL,
    JOIN,
    NOTHING,
    TRANSFORMATION,
    Field,
    Item,
    Lineage,
    Relation,
    Star,
    derive,
    merge,
)
from contrail.sql.scope import Scope, Source
from contrail.sql.text.lexer import tokenize
from contrail.sql.types import Problem

_GENERATORS = ("stack", "inline", "inline_outer", "explode", "explode_outer", "posexplode", "posexplode_outer")


def source(
    resolver: ExpressionResolver, node: exp.Expr, name: tuple[str, ...], columns: list[str], scope: Scope
) -> Source:
    call = node.this if isinstance(node, exp.Table | exp.Lateral | exp.TableFromRows) else node
    if call is None:
        call = exp.Unnest(expressions=[_function_in(table) for table in node.args.get("rows_from") or ()])
    if function_name(call) == "table" and isinstance(call.expressions[0], exp.Func | exp.Dot):
        call = call.expressions[0]
    if isinstance(call, exp.Unnest):
        return _unnest(resolver, call, name, columns, scope)
    last = call.expression if isinstance(call, exp.Dot) else call
    function = function_name(last)
    if function == "explode" and resolver.dialect.name == "snowflake":
        function = "flatten"
    if function in functions.FILE_READERS and not isinstance(call, exp.Dot):
        relation = _files(resolver, call)
        return Source(name or (function,), resolver.reading.rename(relation, columns), aliased=True)
    if function in functions.REMOTE_READERS:
        resolver.reading.note(Problem.UNKNOWN_TABLES, f"the tables that {function} reads are not known")
        return Source(name, Relation([*(Field(column) for column in columns), _opaque(function, frozenset())]))
    if function == "crosstab" and (turned := _crosstab(resolver, last, columns, scope)):
        return Source(name, turned, aliased=True)
    if function in _GENERATORS and columns:
        made = Relation(list(generated(resolver, call, columns, scope)), resolver.lineage(call, scope, JOIN))
        return Source(name, made, aliased=True)
    if isinstance(call, exp.Dot) and function in functions.TSQL_METHODS:
        lineage, passed = resolver.lineage(call, scope), list[Item]()
    else:
        arguments, passed = _arguments(resolver, last, scope)
        lineage = derive(merge(each for _, each in arguments), TRANSFORMATION)
        found = own_functions.note_call(last, _qualifiers(node, call), resolver.reading)
        if found and (returned := own_functions.call(*found, arguments, resolver.reading)):
            return Source(name or (function,), resolver.reading.rename(returned, columns), aliased=True)
    is_users = isinstance(last, exp.Anonymous) and not functions.is_built_in(function)
    is_users &= not any(part.name.lower() == "information_schema" for part in _qualifiers(node, call))
    names = resolver.reading.names
    if is_users and not passed and not names.executed and not names.has_routine(function):
        resolver.reading.note(Problem.UNKNOWN_TABLES, f"table function {function} may read tables that are not known")
    items = [*passed, *_columns(resolver, last, function, name, columns, lineage)]
    rows = derive(lineage, JOIN)
    return Source(name or (function,), Relation(items, rows), aliased=True, qualified_only=not is_users and not passed)


def generated(resolver: ExpressionResolver, call: exp.Expr, names: list[str], scope: Scope) -> list[Field]:
    """The named columns of a generator. STACK deals its arguments out to them in turn."""
    function, arguments = function_name(call), list(call.iter_expressions())
    if function == "stack":
        return [Field(name, resolver.lineages(arguments[1 + i :: len(names)], scope)) for i, name in enumerate(names)]
    members = resolver.field(arguments[0], scope).members if function in _GENERATORS else None
    if members and function.startswith("inline") and len(members.fields) == len(names):
        return resolver.reading.rename(members, names).fields
    lineage = resolver.lineage(call, scope)
    return [Field(name, lineage, members if name == names[-1] else None) for name in names]


def _crosstab(resolver: ExpressionResolver, call: exp.Expr, columns: list[str], scope: Scope) -> Relation | None:
    """PostgreSQL's pivot, whose query is a string that gives the row's keys, then a category, then a value."""
    texts = [text for argument in call.expressions if (text := resolver.string(argument))]
    if not texts:
        return None
    rows, *categories = (fragments.query(tokenize(text, resolver.dialect), Scope(scope.reading)) for text in texts)
    if rows.stars:
        return resolver.reading.rename(Relation(list(rows.stars), rows.rows), columns)
    *keys, category, value = rows.fields
    cell = Field("", value.lineage | derive(category.lineage, CONDITIONAL))
    turned = Relation([*keys, *[cell] * (len(columns) - len(keys))], merge(part.rows for part in (rows, *categories)))
    return resolver.reading.rename(turned, columns)


def _function_in(table: exp.Expr) -> exp.Expr:
    return table.this if isinstance(table, exp.Table) else table


def _qualifiers(node: exp.Expr, call: exp.Expr) -> list[exp.Expr]:
    if isinstance(call, exp.Dot):
        return list(call.this.flatten()) if isinstance(call.this, exp.Dot) else [call.this]
    return [part for key in ("catalog", "db") if (part := node.args.get(key))]


def elements(array: Field, name: tuple[str, ...], scope: Scope) -> Source:
    """The elements of an array, which the alias names. If they are structs, their members are columns too."""
    lineage = derive(array.lineage, TRANSFORMATION)
    label = scope.reading.dialect.column(name[0]) if name else ""
    items: list[Item] = [Field(label, lineage, array.members)] if name else []
    items += array.members.items if array.members else [_opaque(f"the elements of {array.name or 'an array'}", lineage)]
    return Source(name, Relation(items, derive(array.lineage, JOIN)), aliased=True, qualified_only=bool(name))


def _unnest(
    resolver: ExpressionResolver, call: exp.Unnest, name: tuple[str, ...], columns: list[str], scope: Scope
) -> Source:
    arrays = [resolver.field(array, scope) for array in call.expressions]
    everything = derive(merge(array.lineage for array in arrays), TRANSFORMATION)
    offset = call.args.get("offset")
    counter = [Field(resolver.alias_name(offset), everything)] if isinstance(offset, exp.Expr) else []
    if resolver.dialect.name == "bigquery" or (len(arrays) == 1 and not columns):
        label = tuple(column.lower() for column in columns[:1]) or name
        if resolver.dialect.name == "duckdb" or (not label and resolver.dialect.name == "postgres"):
            counter.append(Field("unnest", everything))
        found = elements(arrays[0] if arrays else Field(""), label, scope)
        found.relation = found.relation.with_items([*found.relation.items, *counter])
        return found
    if len(columns) > len(arrays) > 1 and resolver.dialect.name in ("trino", "athena"):
        # A map or an array of rows fills several columns, so only the outer two are certain.
        resolver.reading.note(
            Problem.AMBIGUOUS_COLUMN, "which of UNNEST's arguments fills which column depends on their types"
        )
        arrays = [arrays[0], *[Field("")] * (len(columns) - 2), arrays[-1]]
    if len(arrays) in (len(columns), len(columns) - 1) and len(arrays) > 1:
        pairs = zip(columns, [*arrays, Field("", everything)], strict=False)
        fields = [Field(column, derive(array.lineage, TRANSFORMATION), array.members) for column, array in pairs]
    elif len(arrays) == 1 and arrays[0].members and len(arrays[0].members.fields) == len(columns) > 1:
        fields = resolver.reading.rename(arrays[0].members, columns).fields
    else:
        members = arrays[0].members if len(arrays) == len(columns) == 1 else None
        fields = [Field(column, everything, members) for column in columns]
    return Source(name, Relation([*fields, *counter], derive(everything, JOIN)), aliased=True)


def _files(resolver: ExpressionResolver, call: exp.Expr) -> Relation:
    reading = resolver.reading
    first = call.this if isinstance(call.this, exp.Expr) and not isinstance(call, exp.Anonymous) else None
    first = first or next(iter(call.expressions), None)
    paths = first.expressions if isinstance(first, exp.Array) else [first]
    files = [reading.read(reading.file(resolver.string(path))) for path in paths]

    def resolve(name: str) -> Lineage:
        found = (file.named(name) or Field(name, reading.from_stars(file.stars, name)) for file in files)
        return merge(item.lineage for item in found)

    names = dict.fromkeys(item.name for file in files for item in file.fields)
    items: list[Item] = [Field(name, resolve(name)) for name in names]
    return Relation([*items, Star("a file", resolve)] if any(file.stars for file in files) else items)


def _arguments(
    resolver: ExpressionResolver, call: exp.Expr, scope: Scope
) -> tuple[list[own_functions.Given], list[Item]]:
    """A call's arguments, and the fields of the tables that are passed to it whole."""
    arguments, passed = [], list[Item]()
    for argument in call.expressions if isinstance(call, exp.Anonymous) else call.iter_expressions():
        value = argument.expression if isinstance(argument, exp.Kwarg) else argument
        value = value.this if value.key == "tableargument" else value
        lineage = NOTHING
        if (
            isinstance(value, exp.Table | exp.Query)
            and call.key != "explode"
            and resolver.dialect.name in ("bigquery", "spark", "databricks", "trino", "athena")
        ):
            passed += resolver.query(value, scope).items
        elif not isinstance(value, exp.JSONSchema | exp.ColumnDef):
            lineage = resolver.lineage(value, scope)
        arguments.append((argument, lineage))
    return arguments, passed


def _columns(
    resolver: ExpressionResolver,
    call: exp.Expr,
    function: str,
    name: tuple[str, ...],
    columns: list[str],
    lineage: Lineage,
) -> list[Item]:
    definitions = (exp.JSONColumnDef, exp.OpenJSONColumnDef, exp.ColumnDef)
    declared = [resolver.alias_name(node.this) for node in call.find_all(*definitions) if node.this]
    if known := columns or declared:
        return [Field(column, lineage) for column in known]
    usual = list(functions.TABLE_FUNCTION_COLUMNS.get(function, ()))
    if function in functions.SINGLE_COLUMN_FUNCTIONS or (len(usual) == 1 and resolver.dialect.name == "postgres"):
        usual = list(dict.fromkeys([*(name or (function,)), *usual]))
    fields = [Field(resolver.dialect.column(column), lineage) for column in usual]
    return [*fields, _opaque(f"function {function}", lineage)]


def _opaque(label: str, lineage: Lineage) -> Star:
    return Star(label, lambda _: lineage)
