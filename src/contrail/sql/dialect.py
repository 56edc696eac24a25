"""What a dialect declares. The dialects themselves are in `dialects/`, one to a file.

The rest of the analyser asks these fields, and never which dialect it has. Each default is what most dialects do.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from contrail.sql.references import Referrer


class Grammar(NamedTuple):
    """One of sqlglot's dialects."""

    name: str
    quote: str = '"'
    """What it takes around a quoted name."""


class Rewrite(NamedTuple):
    """A function that rewrites syntax which sqlglot lacks. `text.rewrites.rewrite_at` makes one."""

    keys: frozenset[str]
    apply: Callable[[Any], Any]


# A dialect is equal only to itself, which makes it cheap as the key of a cache.
@dataclass(frozen=True, slots=True, eq=False, repr=False, kw_only=True)
class Dialect:
    name: str
    """For messages and results only."""

    # Parsing

    grammars: tuple[Grammar, ...]
    """To try in turn: the dialect's own, and then its relatives, which fill gaps in it."""
    phrases: tuple[tuple[str, str], ...] = ()
    """Syntax that sqlglot lacks, and what to parse in its place: `("WITH TOTALS", "")`. See `text/phrases.py`."""
    rewrites: tuple[Rewrite, ...] = ()
    """The same, for syntax that a phrase cannot describe."""

    # Strings, numbers and comments

    backslash_escapes: bool = False
    r"""`'it\'s'` is one string."""
    escaped_quote: str = "''"
    """How to write a quote inside a string."""
    dollar_quotes: bool = False
    """`$$it's$$` and `$tag$it's$tag$` are strings."""
    triple_quotes: bool = False
    """`'''it's'''` is a string."""
    raw_strings: bool = False
    r"""`r'C:\'` is a string, in which a backslash escapes nothing."""
    q_quotes: bool = False
    """`q'[it's]'` is a string."""
    quoted_names_may_be_strings: bool = False
    """`WHERE city = "Oslo"` compares with a string if no column has that name."""
    number_suffixes: bool = True
    """`10L` is a number with a type."""
    money_literals: bool = False
    """`$9.99` is a number."""
    line_comments: tuple[str, ...] = ("--",)
    """Patterns for what makes the rest of a line a comment."""
    nested_comments: bool = False
    """`/* a /* b */ c */` is one comment."""
    executable_comments: bool = False
    """The server runs `/*!50001 CREATE VIEW ... */`."""

    # Placeholders and variables

    question_mark: str = r"\?\d*"
    """The pattern for a `?` that is a placeholder, and not an operator."""
    placeholders: tuple[str, ...] = ()
    """Patterns for more placeholders than those that every dialect has, such as `{day: Date}`."""
    ampersand_templates: bool = False
    """The client fills in `orders_&suffix`."""
    variable_sign: Literal["@", "$"] | None = "@"
    """What starts a variable, as in `@total`. Where that is not `$`, `$total` is a placeholder."""
    marks_variables: bool = False
    """A query writes a variable as `:total`, so a bare `total` is a column."""

    # Names

    identifier_quotes: str = '"'
    """Each character that opens a quoted name."""
    fold_table: Callable[[str], str] = str.lower
    """What becomes of the letter case of `Orders` as a table. `str` keeps it."""
    fold_column: Callable[[str], str] = str.lower
    """The same for a column."""
    quotes_keep_case: bool = False
    """`"Orders"` is not folded."""
    keeps_alias_case: bool = False
    """`AS Total` makes a column that is spelt `Total`."""
    string_aliases: bool = False
    """`AS 'total'` is an alias."""
    aliases_before_equals: bool = False
    """So is `SELECT 'total' = a + b`."""
    hash_inside_names: bool = False
    """`order#` is a name."""
    hash_starts_names: bool = False
    """`#orders` is a name."""
    digit_starts_names: bool = False
    """`2024_orders` is a name."""
    dashes_inside_names: bool = False
    """`my-project.shop.orders` needs no quotes."""
    quotes_hold_dotted_names: bool = False
    """One pair of quotes around `shop.orders` holds a name of two parts."""
    table_decorators: bool = False
    """`project:shop.orders$20240101` is a partition of `project.shop.orders`."""
    table_versions: bool = False
    """`orders@v3` is a version of `orders`."""
    database_links: bool = False
    """`orders@remote` is a table of another database."""

    # Where tables are

    default_schema: str | None = None
    """The schema of `shop..orders`. Set where USE names a database, which holds schemas."""
    usual_schema: str = "main"
    """Where to ask a live catalog for the lasting `orders` that a temporary `orders` hides."""
    pipeline_schema: str | None = None
    """What a pipeline calls the schema of its own tables, as in `live.orders`."""
    temporary_schemas: frozenset[str] = frozenset()
    """Those that hold temporary tables, as in `pg_temp.orders`."""
    temporary_tables_have_schemas: bool = False
    """A temporary `shop.orders` hides only the lasting table of that full name."""
    system_database: str | None = None
    """The database of the catalog, as in `system.runtime.queries`."""
    system_schemas: frozenset[str] = frozenset()
    """The schemas of the catalog besides `information_schema`, as in `pg_catalog.pg_class`."""
    system_prefixes: tuple[str, ...] = ()
    """How the catalog's tables start when they are not qualified, as in `pg_class`."""
    reserves_system_prefixes: bool = False
    """No user's table starts like that, so a live catalog need not be asked about `pragma_table_list`."""
    has_dual: bool = False
    """`FROM dual` reads no table."""

    # Tables that functions and options name, here or on other servers

    naming_calls: Mapping[str, Referrer] = field(default_factory=dict)
    """The functions and procedures whose arguments name tables, as `DBLINK`'s do. See `references.py`."""
    engines: Mapping[str, Referrer] = field(default_factory=dict)
    """What a table stands for after `ENGINE = Distributed(...)`, and a dictionary after `SOURCE(MYSQL(...))`."""
    lookup_functions: tuple[str, ...] = ()
    """How the functions start that read a column of a table, as `dictGet('zones', 'name', id)` does."""
    linked_servers: bool = False
    """`crm.shop.dbo.orders` is a table of the server `crm`."""

    # Files

    has_stages: bool = False
    """`@landing/orders` is a place for files, and a query can read it as a table."""
    path_formats: frozenset[str] = frozenset()
    """The schemas whose tables are paths, as `parquet` is before a quoted `/lake/orders`."""
    file_endings: tuple[str, ...] = ()
    """Set where `FROM 'orders.csv'` reads a file. A name with a slash is then a file too."""
    copy_selects_from_path: bool = False
    """`COPY INTO orders FROM (SELECT id FROM '/landing')` reads a path, and fills columns by name."""

    # Scripts and blocks

    batch_separators: frozenset[str] = frozenset()
    """What ends a batch when it is alone on its line: `GO` or `/`."""
    client_commands: str | None = None
    """The pattern for the start of a line that the client takes for itself, such as `SPOOL load.log`."""
    optional_semicolons: bool = False
    """`SELECT 1 SELECT 2` is two statements."""
    single_statement_branches: bool = False
    """`IF @full = 1 DELETE orders` has no THEN and no END IF."""
    statement_chains: bool = False
    """`SHOW TABLES ->> SELECT * FROM $1` passes one statement's result to the next."""
    has_declare_section: bool = False
    """In a body, `DECLARE a INT; b INT; BEGIN` declares all that comes before BEGIN."""
    unquoted_blocks: bool = False
    """Such a DECLARE, and `total := 0`, may also stand in the script itself."""
    concatenation: str = "||"
    """The operator in `'DROP TABLE ' || name`."""
    select_assigns_variables: bool = False
    """`SELECT @total = sum(amount) FROM orders` sets a variable."""
    select_into: Literal["table", "variables", "variables in blocks"] = "variables in blocks"
    """What `SELECT id INTO target FROM orders` fills."""
    cursor_options_follow_query: bool = False
    """In `CURSOR FOR SELECT ... FOR READ ONLY`, the last FOR is not a part of the query."""

    # Routines and calls

    routines_fill_batch: bool = False
    """`CREATE PROCEDURE` and `ALTER PROCEDURE` take the rest of their batch as the body."""
    routines_declare_after_as: bool = False
    """In `FUNCTION f RETURN INT IS total INT; BEGIN`, declarations follow the header with no DECLARE."""
    trigger_body: Literal["after header", "after AS", "in a function"] = "after header"
    """Where a trigger's code is: `FOR EACH ROW BEGIN ...`, `AFTER INSERT AS ...` or `EXECUTE FUNCTION audit()`."""
    calls_by_name_alone: bool = False
    """In a block, `load_orders(1);` calls a procedure."""
    execute_calls_procedures: bool = False
    """`EXEC load_orders` calls a procedure, and not a prepared statement."""
    execute_takes_brackets: bool = False
    """`EXEC ('DROP TABLE orders')` runs dynamic SQL."""
    execute_takes_bare_strings: bool = False
    """In `EXEC log_in ann`, `ann` is a string."""
    using_takes_brackets: bool = False
    """Dynamic SQL gets its values as in `USING (a, b)`."""
    do_takes_expressions: bool = False
    """`DO sleep(1)` works out a value, and does not run a block."""

    # The session

    ddl_commits: bool = False
    """`CREATE TABLE` ends the open transaction."""
    rollback_names_savepoint: bool = False
    """`ROLLBACK TRANSACTION before_load` goes back to a savepoint, with no TO."""
    set_defines: Literal["setting", "variable", "substitution"] = "setting"
    """What `SET day = 1` defines. A substitution is the text that later stands for `${day}`."""
    search_path_strings_are_lists: bool = True
    """The string in `SET search_path = 'raw, mart'` is read as SQL."""
    allows_empty_search_path: bool = False
    """After `SET search_path = ''` no schema is searched. Elsewhere the schema then counts as unknown."""

    # CREATE and ALTER

    computed_column_words: tuple[str, ...] = ()
    """What marks a column that an INSERT with no column list passes over, as in `id INT IDENTITY`."""
    index_words: frozenset[str] = frozenset()
    """What starts an index among a table's columns, as in `KEY by_name (name)`."""
    index_words_may_be_columns: bool = False
    """`index UInt8` is a column all the same."""
    declared_columns: Literal["by position", "by name", "added"] = "by position"
    """How `CREATE TABLE t (a INT) AS SELECT b` matches `a` to the query. An added column comes before the query's."""
    views_write_to_tables: bool = False
    """`CREATE MATERIALIZED VIEW v ... TO totals` writes to `totals`, wherever TO is among its options."""
    create_as_takes_table: bool = False
    """`CREATE TABLE copy AS orders` takes the columns of `orders`, and no rows."""
    create_takes_empty: bool = False
    """`CREATE TABLE t EMPTY AS SELECT ...` takes no rows."""
    has_streams: bool = False
    """`CREATE STREAM changes ON TABLE orders` makes something that reads as a table."""
    has_rules: bool = False
    """`CREATE RULE` changes what later statements do."""
    alter_repeats_verb: bool = False
    """Each action of an ALTER has its own verb, so `DROP a, b` does not drop `b`."""
    attach_takes_from: bool = False
    """`ATTACH PARTITION 1 FROM staged` names its source after FROM, and not after PARTITION."""
    renames_into_current_schema: bool = False
    """After `USE mart`, `ALTER TABLE raw.a RENAME TO b` makes `mart.b`."""
    rename_statement_keeps_schema: bool = False
    """`RENAME raw.a TO b` makes `raw.b`."""
    restores_tables: bool = False
    """`RESTORE orders TO VERSION AS OF 3` overwrites a table."""

    # INSERT, UPDATE, DELETE and MERGE

    insert_alias_needs_as: bool = True
    """`INSERT INTO orders o (id) ...` is an error."""
    inserts_may_stop_early: bool = False
    """`INSERT INTO orders SELECT 1` fills the first column, however many the table has."""
    partitions_have_names: bool = False
    """In `INSERT INTO orders PARTITION (p1)`, `p1` is a partition, and not a column."""
    rows_may_follow_insert: bool = False
    """Rows come after `INSERT INTO orders FORMAT CSV` or a final VALUES, in the text or apart from it."""
    inserts_changed_rows: bool = False
    """`INSERT ... SELECT ... FROM (MERGE ... OUTPUT ...) AS changed` runs the inner statement too."""
    upsert_sees_source_tables: bool = False
    """In `INSERT ... SELECT ... FROM staged s ON DUPLICATE KEY UPDATE a = s.a`, `s` is still in scope."""
    closing_clauses: tuple[str, ...] = ("RETURNING",)
    """What may follow the WHERE of an UPDATE or a DELETE."""
    changes_joined_tables: bool = False
    """`UPDATE a JOIN b ... SET b.x = 1` and `DELETE b FROM a JOIN b` change any table of the join."""
    changes_through_ctes: bool = False
    """`WITH old AS (SELECT ...) DELETE FROM old` changes the table that the CTE reads."""
    target_may_repeat_in_from: bool = False
    """`UPDATE orders SET ... FROM orders JOIN ...` has one `orders`, and not two."""
    alias_hides_target: bool = False
    """With `FROM orders o` it has two all the same."""
    set_qualifies_columns: bool = False
    """In `SET x.total = 0`, `x` is always the target, and never a struct."""
    merge_actions_take_where: bool = False
    """A MERGE has `THEN UPDATE SET ... WHERE ... DELETE WHERE ...`."""

    # What a name means in a query

    pseudo_columns: frozenset[str] = frozenset()
    """What is written as a column and is in no table, such as `rownum`."""
    has_struct_paths: bool = True
    """`address.city` may be a member of the column `address`."""
    has_row_values: bool = False
    """In `SELECT to_json(o) FROM orders o`, `o` is the whole row."""
    reuses_aliases: bool = False
    """`SELECT a + b AS total, total * 2 ... WHERE total > 0` uses an alias further right."""
    where_sees_aliases: bool = False
    """WHERE may use one, even if the select list may not."""
    aliases_are_global: bool = False
    """`SELECT total * 2, (a + b AS total)` uses an alias before it is defined. An alias also hides a column."""
    first_table_wins: bool = False
    """In `SELECT id FROM a JOIN b`, where both have `id`, it is that of `a`."""
    implies_recursive: bool = False
    """A CTE may read itself without `WITH RECURSIVE`."""
    ctes_look_ahead: bool = False
    """`WITH a AS (SELECT * FROM b), b AS (...)` reads the later CTE without RECURSIVE."""
    recursion_schema: str | None = None
    """What a recursive CTE puts before its own name for all its rows so far, as in `recurring.paths`."""

    # FROM

    from_takes_paths: bool = False
    """`FROM orders o, o.items` unnests a column."""
    subqueries_are_lateral: bool = False
    """`FROM orders o, (SELECT o.id)` needs no LATERAL."""
    using_keeps_column_order: bool = False
    """`SELECT * FROM a JOIN b USING (id)` has `id` where `a` has it, and not first."""
    semi_joins_keep_right_columns: bool = False
    """`SELECT * FROM a SEMI JOIN b` also has the columns of `b`."""
    unnest_alias_names_element: bool = False
    """In `UNNEST(tags) AS tag`, `tag` is always the element, and there is no list of columns."""
    unnest_names_column: Literal["never", "without alias", "always"] = "never"
    """When `FROM unnest(tags)` has a column called `unnest`."""
    unnest_spreads_maps: bool = False
    """In `UNNEST(prices, tags) AS u(key, value, tag)`, one argument fills several columns."""

    # Functions

    table_function_names: Mapping[str, str] = field(default_factory=dict)
    """The dialect's own names for table functions that sqlglot renames: `{"explode": "flatten"}`."""
    table_functions_take_tables: bool = False
    """`FROM score(TABLE orders)` passes the columns of `orders` on."""
    alias_names_single_column: bool = False
    """In `FROM json_array_elements(doc) AS item`, `item` is also the name of the one column."""
    time_window_functions: frozenset[str] = frozenset()
    """Those that make a column of their own name, as in `SELECT window.start ... GROUP BY window(at, '1 hour')`."""
    date_part_position: Literal[0, -1] = 0
    """Whether the unit comes first, as in `DATEDIFF(day, a, b)`, or last."""
    has_column_methods: bool = False
    """`doc.value('/id', 'int')` calls a method of the column `doc`."""
    chains_functions: bool = False
    """`name.upper()` is `upper(name)`."""
    unnest_spreads_structs: bool = False
    """`SELECT unnest(address)` gives a column for each member."""
    repeats_over_columns: bool = False
    """`SELECT max(COLUMNS(*))` gives a column for each column."""

    # The names of a result's columns

    implicit_names: Literal["none", "casts and generators", "casts and functions"] = "none"
    """What has a known name with no alias: `CAST(id AS INT)` is `id`, `explode(a)` is `col`, and `sum(a)` is `sum`."""
    subqueries_keep_names: bool = False
    """`SELECT (SELECT total FROM t)` has a column called `total`."""
    values_column_name: str = "column{number}"
    """What the columns of `VALUES (1, 2)` are called. `number` counts from 1, and `index` from 0."""
    pivot_names_keep_quotes: bool = False
    """`PIVOT (... IN ('paid'))` makes a column called `'paid'`, with the quotes."""
    pivot_names_are_identifiers: bool = False
    """`PIVOT (... IN (2024))` makes `_2024`, and underscores are not doubled."""
    pivot_alias_comes_first: bool = False
    """`PIVOT (sum(a) AS total FOR ... IN ('paid'))` makes `total_paid`, and not `paid_total`."""
    pivot_drops_single_alias: bool = False
    """With only one aggregate, that is just `paid`."""
    unpivot_values_come_first: bool = False
    """`UNPIVOT (amount FOR month IN (...))` has `amount` before `month`."""

    def __repr__(self) -> str:
        return f"<Dialect {self.name}>"

    def table(self, name: str, quoted: bool = False) -> str:
        if quoted and self.quotes_keep_case:
            return name
        return self.fold_table(name)

    def column(self, name: str, quoted: bool = False) -> str:
        if quoted and self.quotes_keep_case:
            return name
        return self.fold_column(name)

    def alias(self, name: str, quoted: bool = False) -> str:
        """The name that a new column gets."""
        if self.keeps_alias_case:
            return name
        return self.column(name, quoted)


def words(text: str) -> frozenset[str]:
    """A set of keywords or names, written with spaces between them."""
    return frozenset(text.split())
