"""Oracle, with PL/SQL and the commands of SQL*Plus."""

from typing import Final

from contrail.sql import references
from contrail.sql.dialect import Dialect, Grammar, words
from contrail.sql.dialects import common
from contrail.sql.text.cursor import Cursor
from contrail.sql.text.lexer import Tokens, keywords
from contrail.sql.text.rewrites import rewrite_at

_SQLPLUS_COMMANDS: Final = (
    r"(?:PROMPT|SPOOL|WHENEVER|REM|REMARK|DEFINE|UNDEFINE|SHOW\s+ERRORS|EXIT\s*$|QUIT|@@?\w"
    r"|SET\s+(?:SERVEROUT\w*|ECHO|FEEDBACK|VERIFY|DEFINE|TIMING|HEADING|LINESIZE|PAGESIZE|TERMOUT|TRIMSPOOL))"
    r"(?!\w*\s*:?=)\b"  # `prompt := 1` assigns to a variable.
)


@rewrite_at("AS")
def _flashback(cursor: Cursor) -> Tokens | None:
    """`AS OF TIMESTAMP expression`, which ends where no operator continues it."""
    if not (cursor.take("AS", "OF", "TIMESTAMP") or cursor.take("AS", "OF", "SCN")):
        return None
    while True:
        is_interval = cursor.take("INTERVAL")
        cursor.take_any("TIMESTAMP", "DATE")
        cursor.skip()
        if is_interval:
            cursor.next()  # Its unit.
        cursor.group()
        if not cursor.take_any("+", "-", "*", "/"):
            return []


@rewrite_at("XMLQUERY", "XMLEXISTS")
def _passing(cursor: Cursor) -> Tokens | None:
    """`XMLQUERY('path' PASSING doc)` is an ordinary call."""
    cursor.next()
    arguments = cursor.group()
    for index, token in enumerate(arguments):
        if token.key == "PASSING":
            arguments[index] = token._replace(text=",", key=",")
    return [*keywords("COALESCE ("), *cursor.fork(arguments).until("RETURNING", "AS"), *keywords(")")]


ORACLE: Final = Dialect(
    name="oracle",
    grammars=(Grammar("oracle"), Grammar("snowflake")),
    phrases=(
        *common.SQL_JSON,
        *common.SQL_XML,
        common.AT_LOCAL,
        common.FINAL_USING,
        common.NAMED_PARTITIONS,
        ("PARTITION|SUBPARTITION FOR ()", ""),
        ("PARTITION BY () LEFT|RIGHT^", ""),
        ("INDENT SIZE = _", ""),
        ("NO INDENT", ""),
        ("^ =", "="),
        ("SAMPLE BLOCK () SEED ()", ""),
        ("SAMPLE BLOCK ()", ""),
        ("XMLCAST (", "CAST ("),
        ("TRANSLATE (", "GREATEST ("),
        ("MULTISET (", "("),
        ("VERSIONS BETWEEN SCN|TIMESTAMP _ AND _", ""),
        ("MEMBER OF", "="),
    ),
    rewrites=(common.search_clauses, _flashback, _passing),
    q_quotes=True,
    placeholders=(r"&&?\d+",),  # The arguments of a SQL*Plus script.
    ampersand_templates=True,
    fold_table=str.upper,
    fold_column=str.upper,
    quotes_keep_case=True,
    hash_inside_names=True,
    database_links=True,
    naming_calls=dict.fromkeys(("GETXML", "GETXMLTYPE"), references.local_query),
    temporary_tables_have_schemas=True,
    system_schemas=words("sys"),
    system_prefixes=(
        *("v$", "gv$", "dba_", "user_tab_", "all_tab_", "user_ind_", "all_ind_"),
        *("user_tables", "all_tables", "user_indexes", "all_indexes", "user_objects", "all_objects"),
    ),
    has_dual=True,
    batch_separators=words("/"),
    client_commands=_SQLPLUS_COMMANDS,
    has_declare_section=True,
    unquoted_blocks=True,
    select_into="variables",
    routines_declare_after_as=True,
    calls_by_name_alone=True,
    execute_calls_procedures=True,
    ddl_commits=True,
    rename_statement_keeps_schema=True,
    insert_alias_needs_as=False,
    partitions_have_names=True,
    merge_actions_take_where=True,
    pseudo_columns=words(
        """rownum level rowid ora_rowscn sysdate systimestamp user uid connect_by_isleaf connect_by_iscycle sqlcode
        sqlerrm sessiontimezone dbtimezone"""
    ),
    has_struct_paths=False,
    implies_recursive=True,
    pivot_names_keep_quotes=True,
)
