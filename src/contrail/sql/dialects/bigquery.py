"""Google BigQuery."""

from typing import Final

from contrail.sql.dialect import Dialect, Grammar, words
from contrail.sql.dialects import common
from contrail.sql.text.cursor import Cursor, split
from contrail.sql.text.lexer import Kind, Tokens, keywords
from contrail.sql.text.rewrites import rewrite, rewrite_at


@rewrite_at("WITH")
def _with_expression(cursor: Cursor) -> Tokens | None:
    """`WITH(a AS x, b AS y, result)`, as subqueries that each add a variable."""
    if not cursor.at("WITH", "(") or cursor.peek(3).key != "AS":
        return None
    cursor.next()
    *variables, result = split(rewrite(cursor.group(), cursor.dialect))
    source: Tokens = []
    for name, as_, *value in variables:
        selected = [*value, as_, name]
        if source:
            selected += keywords(", *")
        source = [*keywords("FROM ( SELECT"), *selected, *source, *keywords(")")]
    return [*keywords("( SELECT"), *result, *source, *keywords(")")]


@rewrite_at("JOIN", ",")
def _path_with_offset(cursor: Cursor) -> Tokens | None:
    """`FROM orders o, o.items i WITH OFFSET` leaves UNNEST unsaid."""
    if cursor.peek(1).kind is Kind.SYMBOL or cursor.peek(2).key != ".":
        return None
    start = cursor.position
    cursor.position += 2
    while cursor.take("."):
        cursor.next()
    alias_length = {"WITH": 0, "AS": 2}.get(cursor.key, 1)
    if (cursor.peek(alias_length).key, cursor.peek(alias_length + 1).key) != ("WITH", "OFFSET"):
        return None
    joiner, *path = cursor.since(start)
    return [joiner, *keywords("UNNEST ("), *path, *keywords(")")]


@rewrite_at("TABLE")
def _table_argument(cursor: Cursor) -> Tokens | None:
    """`score(TABLE orders)` passes a table to a table function."""
    if cursor.peek(-1).key not in ("(", ",", "=>") or cursor.peek(1).kind is Kind.SYMBOL:
        return None
    cursor.next()
    return [*keywords("( SELECT * FROM"), *cursor.name_tokens(), *keywords(")")]


@rewrite_at("ML", "AI")
def _model_function(cursor: Cursor) -> Tokens | None:
    """`ML.PREDICT(MODEL m, rows)` and the like pass their rows on. A model is not a table."""
    if cursor.peek(1).key != "." or (cursor.peek(3).key, cursor.peek(4).key) != ("(", "MODEL"):
        return None
    cursor.position += 5
    cursor.name()
    cursor.take(",")
    return keywords("MODEL_FUNCTION (")


BIGQUERY: Final = Dialect(
    name="bigquery",
    grammars=(Grammar("bigquery", "`"),),
    phrases=(
        ("|> DISTINCT", "|> SELECT DISTINCT *"),
        ("SELECT WITH DIFFERENTIAL_PRIVACY|AGGREGATION_THRESHOLD OPTIONS ()", "SELECT"),
        ("SELECT WITH AGGREGATION_THRESHOLD", "SELECT"),
    ),
    rewrites=(common.pipe_step, _with_expression, _path_with_offset, _table_argument, _model_function),
    backslash_escapes=True,
    escaped_quote="\\'",
    triple_quotes=True,
    number_suffixes=False,  # `project-1.d.orders` holds what looks like one.
    line_comments=("--", "#"),
    identifier_quotes="`",
    fold_table=str,
    keeps_alias_case=True,
    digit_starts_names=True,
    dashes_inside_names=True,
    quotes_hold_dotted_names=True,
    table_decorators=True,
    naming_calls={"EXTERNAL_QUERY": common.linked_query},
    temporary_schemas=words("_session"),
    search_path_strings_are_lists=False,
    pseudo_columns=words("_table_suffix _partitiontime _partitiondate _file_name"),
    has_row_values=True,
    from_takes_paths=True,
    unnest_alias_names_element=True,
    table_functions_take_tables=True,
    date_part_position=-1,
    pivot_names_are_identifiers=True,
    pivot_alias_comes_first=True,
    unpivot_values_come_first=True,
)
