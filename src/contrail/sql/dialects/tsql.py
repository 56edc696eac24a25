"""T-SQL: SQL Server, Synapse and Fabric."""

from typing import Final

from contrail.sql import references
from contrail.sql.dialect import Dialect, Grammar, words
from contrail.sql.dialects import common
from contrail.sql.references import Arguments, Reference
from contrail.sql.servers import Server, server_in

_SQLCMD_COMMANDS: Final = r"(?<![^\r\n\ufeff]):(?i:setvar|connect|on error|r)\s"


def _ad_hoc_server(arguments: Arguments) -> Server:
    """A provider and a connection string. That may also be `'server'; 'user'; 'password'`, which is not read."""
    provider = (arguments.text(0) or "").upper()
    client = "mssql" if provider.startswith(("SQLNCLI", "SQLOLEDB", "MSOLEDBSQL")) else ""
    connection = arguments.text(1)
    return server_in(connection and connection + ";", client)


def _openrowset(arguments: Arguments) -> Reference:
    if arguments.has("provider", "object"):  # Synapse's form, for Cosmos DB.
        return references.table(Server(), arguments.text("object"))
    if arguments.is_string(2) or arguments.sql(2).startswith("@"):
        return Reference(_ad_hoc_server(arguments), sql=arguments.text(2))
    return references.rows_of(_ad_hoc_server(arguments), arguments.sql(2))


def _opendatasource(arguments: Arguments) -> Reference:
    return references.rows_of(_ad_hoc_server(arguments), arguments.after)


def _changetable(arguments: Arguments) -> Reference:
    """`CHANGETABLE(CHANGES orders, @since)`"""
    return references.rows_of(None, arguments.sql(0).partition(" ")[2])


def _text_search(arguments: Arguments) -> Reference:
    """`CONTAINSTABLE(orders, notes, 'late')` gives the key of each row that fits, and how well it does."""
    searched = arguments.sql(1).strip("()").replace("*", "0")
    return Reference(sql=f"SELECT NULL AS [key], CONCAT({searched}, '') AS [rank] FROM {arguments.sql(0)}")


TSQL: Final = Dialect(
    name="tsql",
    grammars=(Grammar("tsql"),),
    phrases=(
        *common.SQL_JSON,
        *common.ODBC_ESCAPES,
        common.FINAL_USING,
        ("WITH XMLNAMESPACES () ,", "WITH"),
        ("WITH XMLNAMESPACES ()", ""),
        ("OPENROWSET ( BULK", "READ_TEXT ("),
        ("( NOLOCK|READPAST|READUNCOMMITTED|ROWLOCK|TABLOCK|UPDLOCK|HOLDLOCK )", ""),
        ("OPTION ()", ""),
        ("IDENTITY ()", "NULL"),
        ("TRY_PARSE|PARSE (", "CAST ("),
        ("! <|>", "="),
        ("FOR SYSTEM_TIME ALL", ""),
        ("FROM|JOIN ::", "$1 SYS ."),
        ("OPENXML ()", "OPENJSON ( NULL )"),
    ),
    rewrites=(common.table_hint,),
    money_literals=True,
    line_comments=("--", _SQLCMD_COMMANDS),
    nested_comments=True,
    identifier_quotes='"[',
    keeps_alias_case=True,
    string_aliases=True,
    aliases_before_equals=True,
    hash_inside_names=True,
    hash_starts_names=True,
    default_schema="dbo",
    naming_calls={
        "OPENQUERY": common.linked_query,
        "OPENROWSET": _openrowset,
        "OPENDATASOURCE": _opendatasource,
        "CHANGETABLE": _changetable,
        **dict.fromkeys(("CONTAINSTABLE", "FREETEXTTABLE"), _text_search),
    },
    linked_servers=True,
    system_schemas=words("sys"),
    system_prefixes=("sysobjects", "syscolumns", "sysindexes"),
    batch_separators=words("GO"),
    optional_semicolons=True,
    single_statement_branches=True,
    concatenation="+",
    select_assigns_variables=True,
    select_into="table",
    cursor_options_follow_query=True,
    routines_fill_batch=True,
    trigger_body="after AS",
    execute_calls_procedures=True,
    execute_takes_brackets=True,
    execute_takes_bare_strings=True,
    rollback_names_savepoint=True,
    computed_column_words=("IDENTITY", "AS", "ROWVERSION"),
    index_words=words("KEY INDEX PROJECTION"),
    rename_statement_keeps_schema=True,
    inserts_changed_rows=True,
    closing_clauses=("OUTPUT", "OPTION"),
    changes_through_ctes=True,
    target_may_repeat_in_from=True,
    set_qualifies_columns=True,
    pseudo_columns=words("system_user user"),
    has_struct_paths=False,
    implies_recursive=True,
    has_column_methods=True,
    unpivot_values_come_first=True,
)
