"""Functions in a FROM clause: those that read files, and those that make rows of their arguments."""

from sqlglot import exp

from contrail.sql.query import functions, own_functions
from contrail.sql.query.expressions import ExpressionResolver, path_before
from contrail.sql.query.operands import function_name
from contrail.sql.referenced import matched_by_name
from contrail.sql.relations import (
    CONDITIONAL,
    FILTER,
    NOTHING,
    TRANSFORMATION,
    Field,
    Item,
    Lineage,
    Relation,
    Star,
    altered,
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
    """A call in FROM, with the name and the columns of its alias: `FROM f(x) AS name (columns)`."""
    reading = resolver.reading
    call = _call_in(node)
    if isinstance(call, exp.Unnest):
        return _unnest(resolver, call, name, columns, scope)
    last = call.expression if isinstance(call, exp.Dot) else call
    named = resolver.named_rows(last)
    if named:
        return Source(name, reading.rename(named, columns), aliased=True)
    function = function_name(last)
    function = resolver.dialect.table_function_names.get(function, function)

    if function in functions.FILE_READERS and not isinstance(call, exp.Dot):
        return Source(name or (function,), reading.rename(_files(resolver, call), columns), aliased=True)
    if function in functions.REMOTE_READERS:
        reading.note(Problem.UNKNOWN_TABLES, f"the tables that {function} reads are not known")
        return Source(name, Relation([*map(Field, columns), _unknown_columns(function, NOTHING)]))
    if function.rstrip("234") == "crosstab":
        pivoted = _crosstab(resolver, last, columns)
        if pivoted:
            return Source(name, pivoted, aliased=True)
    if function in _GENERATORS and columns:
        made = Relation(list(generated(resolver, call, columns, scope)), resolver.lineage(call, scope, FILTER))
        return Source(name, made, aliased=True)

    # Any other function makes its rows from its arguments, unless its body says otherwise.
    qualifiers = _qualifiers(node, call)
    tables: list[Relation] = []
    if isinstance(call, exp.Dot) and function in functions.METHODS:
        lineage = resolver.lineage(call, scope)
    else:
        arguments, tables = _arguments(resolver, last, scope)
        lineage = derive(merge(each for _, each in arguments), TRANSFORMATION)
        known = own_functions.note_call(last, qualifiers, reading)
        returned = known and own_functions.call(*known, arguments, reading, resolver.separate_query)
        if returned:
            return Source(name or (function,), reading.rename(returned, columns), aliased=True)
        if known:
            own_functions.note_untraced(*known, reading)
    is_users = _is_users(last, function, qualifiers)
    if is_users and not tables and not reading.names.executed and not reading.names.has_routine(function):
        reading.note(Problem.UNKNOWN_TABLES, f"table function {function} may read tables that are not known")
    if function == "vector_search" and len(tables) > 1:
        return Source(name, _nearest(*tables[:2]), aliased=True)
    passed = [item for table in tables for item in altered(table.items)]
    if passed and function in functions.ADDED_COLUMNS:
        columns = columns or list(map(resolver.dialect.column, functions.ADDED_COLUMNS[function]))
        items = [*passed, *(Field(column, lineage) for column in columns)]
    else:
        items = [*passed, *_columns(resolver, last, function, name, columns, lineage)]
    relation = Relation(items, derive(lineage, FILTER))
    return Source(name or (function,), relation, aliased=True, qualified_only=not is_users and not passed)


def _call_in(node: exp.Expr) -> exp.Expr:
    """The call inside `LATERAL f(x)`, `TABLE(f(x))` or `ROWS FROM (f(x), g(y))`."""
    call = node
    if isinstance(node, exp.Table | exp.Lateral | exp.TableFromRows):
        call = node.this
    if call is None:
        return exp.Unnest(expressions=[_function_in(table) for table in node.args.get("rows_from") or ()])
    if function_name(call) == "table" and isinstance(call.expressions[0], exp.Func | exp.Dot):
        return call.expressions[0]
    return call


def _is_users(call: exp.Expr, function: str, qualifiers: list[exp.Expr]) -> bool:
    if any(part.name.lower() in ("information_schema", "sys", "pg_catalog") for part in qualifiers):
        return False
    return isinstance(call, exp.Anonymous) and not functions.is_built_in(function)


def generated(resolver: ExpressionResolver, call: exp.Expr, names: list[str], scope: Scope) -> list[Field]:
    """The named columns of a generator, such as `posexplode(tags) AS (place, tag)`."""
    function = function_name(call)
    arguments = list(call.iter_expressions())
    if function == "stack":
        # After the number of rows, its arguments go to the columns in turn.
        cells = arguments[1:]
        return [Field(name, resolver.lineages(cells[index :: len(names)], scope)) for index, name in enumerate(names)]
    members = None
    if function in _GENERATORS:
        members = resolver.field(arguments[0], scope).members
    if members and function.startswith("inline") and len(members.fields) == len(names):
        return resolver.reading.rename(members, names).fields
    lineage = resolver.lineage(call, scope)
    # The last column is the element itself.
    return [Field(name, lineage, members if name == names[-1] else None) for name in names]


def spread(resolver: ExpressionResolver, call: exp.Expr, scope: Scope) -> list[Item] | None:
    """The columns of a generator that has no alias and gives several, such as `SELECT inline(lines)`."""
    function = function_name(call)
    if function.startswith("posexplode"):
        return list(generated(resolver, call, ["pos", "col"], scope))
    if not function.startswith("inline"):
        return None
    array = resolver.field(next(call.iter_expressions()), scope)
    if array.members:
        return array.members.items
    return [_unknown_columns(f"function {function}", derive(array.lineage, TRANSFORMATION))]


def _crosstab(resolver: ExpressionResolver, call: exp.Expr, columns: list[str]) -> Relation | None:
    """PostgreSQL's pivot, whose query is a string that gives the row's keys, then a category, then a value."""
    texts = [resolver.string(argument) for argument in call.expressions if not argument.is_number]
    queries = [resolver.separate_query(tokenize(text, resolver.dialect)) for text in texts if text]
    resolver.reading.statement.has_names_in_strings = True
    if not all(texts):
        resolver.reading.note(Problem.DYNAMIC_SQL, "the SQL given to crosstab is only known when it runs")
    if not texts[0]:
        return None
    rows = queries[0]
    if rows.stars:
        return resolver.reading.rename(Relation(altered(rows.stars), rows.rows), columns)
    *keys, category, value = rows.fields
    cell = Field("", value.lineage | derive(category.lineage, CONDITIONAL))
    if not columns:  # crosstab2 and its relatives name their own.
        count = int(call.name[-1]) if call.name[-1].isdigit() else 0
        columns = ["row_name", *(f"category_{number}" for number in range(1, count + 1))]
    cells = [cell] * (len(columns) - len(keys))
    pivoted = Relation([*keys, *cells], merge(query.rows for query in queries))
    return resolver.reading.rename(pivoted, columns)


def _nearest(base: Relation, query: Relation) -> Relation:
    """BigQuery's VECTOR_SEARCH gives a row of each table as a struct."""
    structs = [Field(name, rows.lineage(), rows) for name, rows in (("query", query), ("base", base))]
    return Relation([*structs, Field("distance")])


def _function_in(table: exp.Expr) -> exp.Expr:
    return table.this if isinstance(table, exp.Table) else table


def _qualifiers(node: exp.Expr, call: exp.Expr) -> list[exp.Expr]:
    if isinstance(call, exp.Dot):
        return path_before(call)
    return [node.args[key] for key in ("catalog", "db") if node.args.get(key)]


def elements(array: Field, name: tuple[str, ...], node: exp.Expr, scope: Scope) -> Source:
    """The elements of an array, which the alias names. If they are structs, their members are columns too."""
    lineage = derive(array.lineage, TRANSFORMATION)
    items: list[Item] = []
    if name:
        items.append(Field(scope.reading.dialect.column(name[0]), lineage, array.members))
    if array.members:
        items += array.members.items
    elif not name or not _holds_plain_values(node):
        items.append(_unknown_columns(f"the elements of {array.name or 'an array'}", lineage))
    found = Source(name, Relation(items, derive(array.lineage, FILTER)), aliased=True, qualified_only=bool(name))
    if name and scope.reading.dialect.unnest_alias_names_element:
        found.may_have_bare_names = name[0] not in _first_names(node)
    return found


def _holds_plain_values(node: exp.Expr) -> bool:
    """Whether UNNEST is given an array that cannot hold structs, such as that of `SPLIT(tags)`."""
    if not isinstance(node, exp.Unnest) or len(node.expressions) != 1:
        return False
    array = node.expressions[0]
    if isinstance(array, exp.Array):
        return any(isinstance(item, exp.Literal) for item in array.expressions)
    return function_name(array) in functions.PLAIN_ARRAYS


def _first_names(node: exp.Expr) -> set[str]:
    """How the dotted names start in the query around a FROM item, and in that query's subqueries."""
    select = node.parent_select or node
    if "first_names" not in select.meta:  # A query may have many such items.
        select.meta["first_names"] = {column.parts[0].name.lower() for column in select.find_all(exp.Column)}
        select.meta["first_names"] |= {table.parts[0].name.lower() for table in select.find_all(exp.Table) if table.db}
    names: set[str] = select.meta["first_names"]
    return names


def _unnest(
    resolver: ExpressionResolver, call: exp.Unnest, name: tuple[str, ...], columns: list[str], scope: Scope
) -> Source:
    dialect = resolver.dialect
    arrays = [resolver.field(array, scope) for array in call.expressions]
    everything = derive(merge(array.lineage for array in arrays), TRANSFORMATION)
    extra = []
    offset = call.args.get("offset")
    if isinstance(offset, exp.Expr):  # WITH OFFSET AS place
        extra.append(Field(resolver.alias_name(offset), everything))

    alias_names_element = dialect.unnest_alias_names_element or (len(arrays) == 1 and not columns)
    if not alias_names_element:
        fields = _unnested_columns(resolver, arrays, columns, everything)
        return Source(name, Relation([*fields, *extra], derive(everything, FILTER)), aliased=True)

    if columns:
        name = (columns[0].lower(),)  # sqlglot gives the element's alias as a column.
    if dialect.unnest_names_column == "always" or (dialect.unnest_names_column == "without alias" and not name):
        extra.append(Field("unnest", everything))
    found = elements(arrays[0] if arrays else Field(""), name, call, scope)
    found.relation = found.relation.with_items([*found.relation.items, *extra])
    return found


def _unnested_columns(
    resolver: ExpressionResolver, arrays: list[Field], columns: list[str], everything: Lineage
) -> list[Field]:
    """Match the arrays of `UNNEST(a, b) AS u (x, y)` to its columns."""
    if len(arrays) == 1:
        members = arrays[0].members
        if len(columns) == 1:
            return [Field(columns[0], everything, members)]
        if members and len(members.fields) == len(columns):
            return resolver.reading.rename(members, columns).fields
    if len(columns) > len(arrays) > 1 and resolver.dialect.unnest_spreads_maps:
        # A map or an array of rows fills several columns, so only the outer two are certain.
        reason = "which of UNNEST's arguments fills which column depends on their types"
        resolver.reading.note(Problem.AMBIGUOUS_COLUMN, reason)
        between = [Field("")] * (len(columns) - 2)
        arrays = [arrays[0], *between, arrays[-1]]
    if len(arrays) > 1 and len(columns) - len(arrays) in (0, 1):
        ordinality = Field("", everything)
        pairs = zip(columns, [*arrays, ordinality], strict=False)
        return [Field(column, derive(array.lineage, TRANSFORMATION), array.members) for column, array in pairs]
    return [Field(column, everything) for column in columns]


def _files(resolver: ExpressionResolver, call: exp.Expr) -> Relation:
    """`read_csv('a.csv')`, or `read_csv(['a.csv', 'b.csv'])`, whose files are matched by column name."""
    reading = resolver.reading
    first = call.this
    if isinstance(call, exp.Anonymous) or not isinstance(first, exp.Expr):
        first = next(iter(call.expressions), None)
    paths = first.expressions if isinstance(first, exp.Array) else [first]
    return matched_by_name([reading.read(reading.file(resolver.string(path))) for path in paths], reading)


def _arguments(
    resolver: ExpressionResolver, call: exp.Expr, scope: Scope
) -> tuple[list[own_functions.CallArgument], list[Relation]]:
    """A call's arguments, and the tables that are passed to it whole."""
    arguments = []
    passed = []
    takes_tables = resolver.dialect.table_functions_take_tables and call.key != "explode"
    written = call.expressions if isinstance(call, exp.Anonymous) else call.iter_expressions()
    for argument in written:
        value = argument
        if isinstance(value, exp.Kwarg):
            value = value.expression
        if value.key == "tableargument":  # Not every supported sqlglot has this class.
            value = value.this
        lineage = NOTHING
        if takes_tables and isinstance(value, exp.Table | exp.Query):
            table = resolver.query(value, scope)
            passed.append(table)
            scope.rows.add(table.rows)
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
    """Those that the alias lists, or that the call declares, or else those that the function usually has."""
    definitions = (exp.JSONColumnDef, exp.OpenJSONColumnDef, exp.ColumnDef)
    declared = [resolver.alias_name(node.this) for node in call.find_all(*definitions) if node.this]
    if columns or declared:
        return [Field(column, lineage) for column in columns or declared]
    usual = list(functions.TABLE_FUNCTION_COLUMNS.get(function, ()))
    if len(usual) == 1 and resolver.dialect.alias_names_single_column:
        return [Field(usual[0], lineage)]  # The alias names its row, which is that one value.
    if function in functions.SINGLE_COLUMN_FUNCTIONS:
        usual = list(dict.fromkeys([*(name or (function,)), *usual]))
    fields = [Field(resolver.dialect.column(column), lineage) for column in usual]
    return [*fields, _unknown_columns(f"function {function}", lineage)]


def _unknown_columns(label: str, lineage: Lineage) -> Star:
    return Star(label, lambda _: lineage)
