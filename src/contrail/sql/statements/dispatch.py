"""Choose the reader for a part of a script."""

from collections import deque
from collections.abc import Callable
from typing import Final

from contrail.sql import fragments, limits
from contrail.sql.dialect import words
from contrail.sql.relations import Relation
from contrail.sql.scope import Scope
from contrail.sql.statements import alter, calls, change, create, data, files, links, settings, variables
from contrail.sql.text.cursor import Cursor, contains, holds_query, split, token_at
from contrail.sql.text.lexer import Kind, Tokens, keywords
from contrail.sql.text.splitter import ScriptPart
from contrail.sql.types import StatementKind, Unreadable

Reader = Callable[[Cursor, Scope], Relation | None]

NO_LINEAGE: Final = words(
    """ANALYZE ANALYSE BACKUP BREAK CHECK CHECKPOINT CHECKSUM CLEAR CLOSE CLUSTER COMMENT COMPUTE CONTINUE DBCC
    DEALLOCATE DENY DESC DESCRIBE DISABLE DISCARD ENABLE EXIT FLUSH FORCE FSCK GOTO GRANT HELP INVALIDATE ITERATE KILL
    LEAVE LIST LISTEN LOCK LS MOVE MSCK NOTIFY NULL OPTIMIZE PRAGMA PRINT PURGE RAISE RAISERROR REASSIGN REINDEX REMOVE
    REORG REPAIR RESIGNAL REVERT REVOKE RM RUNSTATS SECURITY SHOW SIGNAL SYSTEM THROW UNCACHE UNDROP UNLISTEN
    UNLOCK VACUUM WAITFOR COLLECT PIPE CONVERT GENERATE DFS XA CANCEL RECONFIGURE"""
)


def read_part(part: ScriptPart, scope: Scope) -> Relation | None:
    """Fill in the scope's reading, and give the rows that the part returns."""
    cursor = Cursor(part.tokens, scope.reading.dialect)
    if part.tokens[-1].kind is Kind.BROKEN:
        raise Unreadable("a quote or a comment is never closed")
    if part.role == "routine":
        calls.read_definition(cursor, scope)
    elif part.role == "declaration":
        variables.read_declaration(cursor, scope)
    elif part.role == "loop":
        variables.read_loop(cursor, scope)
    elif part.role == "condition":
        if holds_query(part.tokens, cursor.dialect):
            fragments.value(part.tokens, scope)
    elif cursor.dialect.statement_chains and any(token.key == "->>" for token in part.tokens):
        return _read_chain(cursor, scope)
    else:
        return _read_statement(cursor, scope)
    return None


def _read_chain(cursor: Cursor, scope: Scope) -> Relation | None:
    """Snowflake's `a ->> b ->> c`, in which `$1` is the result of the statement before, and so on backwards."""
    results: deque[Relation] = deque(maxlen=limits.NESTING)
    result = None
    for tokens in split(cursor.tokens, "->>"):
        inner = scope.child()
        inner.ctes = {f"${back}": earlier for back, earlier in enumerate(results, 1)}
        result = _read_statement(cursor.fork(tokens), inner)
        results.appendleft(result or Relation([scope.reading.unwritten_columns()]))
    return result


def _read_statement(cursor: Cursor, scope: Scope) -> Relation | None:
    reading = scope.reading
    is_procedural = reading.statement.nested or reading.dialect.unquoted_blocks
    if is_procedural and _is_assignment(cursor):
        variables.read_assignment(cursor, scope)
    elif settings.read_set_config(cursor.fork(cursor.tokens), scope):
        reading.statement.kind = "set"
    elif cursor.key == "WITH" and (cursor.peek(2).key, cursor.peek(3).key) == ("AS", "PROCEDURE"):
        calls.read_anonymous_procedure(cursor, scope)
    elif cursor.key in _READERS:
        reading.statement.kind, reader = _READERS[cursor.key]
        return reader(cursor, scope)
    elif cursor.at("{", "CALL"):  # ODBC's escape.
        calls.read_call(cursor.fork(cursor.group()), scope)
    elif cursor.key not in NO_LINEAGE:
        if not _is_bare_call(cursor, reading.statement.nested):
            raise Unreadable("the statement does not parse: it does not start as any known statement does")
        calls.read_call(cursor, scope)
    return None


def _is_assignment(cursor: Cursor) -> bool:
    if cursor.peek(1).key in (":=", "="):
        return True
    if cursor.peek(1).key not in (".", "(", "["):
        return False
    if cursor.key in STATEMENT_WORDS and cursor.peek(1).key != ".":
        return contains(cursor.tokens, ":=")
    return contains(cursor.tokens, ":=", "=")


def _is_bare_call(cursor: Cursor, nested: bool) -> bool:
    """PL/SQL calls a procedure by its name alone."""
    if not cursor.dialect.calls_by_name_alone or not nested or cursor.peek().kind not in (Kind.WORD, Kind.QUOTED):
        return False
    probe = cursor.fork(cursor.tokens)
    probe.name()
    probe.group()
    return not probe


def _read_explain(cursor: Cursor, scope: Scope) -> Relation | None:
    """Only EXPLAIN ANALYZE runs its statement."""
    cursor.next()
    options = []
    if not cursor.at_query():
        options += cursor.group()
    options += cursor.until(*data.READERS, "CREATE", "EXECUTE")
    if cursor and _asks_to_analyze(options):
        _read_statement(cursor.fork(cursor.rest()), scope)
    return None


def _asks_to_analyze(options: Tokens) -> bool:
    for index, option in enumerate(options):
        if option.key in ("ANALYZE", "ANALYSE"):
            return token_at(options, index + 1).key not in ("FALSE", "OFF")
    return False


def _read_replace(cursor: Cursor, scope: Scope) -> Relation | None:
    if cursor.peek(1).key not in ("TABLE", "VIEW"):
        return data.read_data(cursor, scope)
    create.read_create(cursor, scope)
    return None


def _read_import(cursor: Cursor, scope: Scope) -> None:
    if cursor.at("IMPORT", "FOREIGN", "SCHEMA"):
        links.read_foreign_schema(cursor, scope)
    else:
        files.read_import(cursor, scope)


def _read_using(cursor: Cursor, scope: Scope) -> Relation | None:
    """Athena declares external functions before the statement that uses them."""
    cursor.until("SELECT", "WITH", "INSERT", "CREATE")
    return _read_statement(cursor.fork(cursor.rest()), scope)


def _read_restore(cursor: Cursor, scope: Scope) -> None:
    cursor.next()
    if cursor.dialect.restores_tables:
        cursor.take("TABLE")
        scope.reading.statement.kind = "data"
        scope.reading.write(scope.reading.table_at(cursor), "OVERWRITE")


def _read_summarize(cursor: Cursor, scope: Scope) -> None:
    """DuckDB's statistics of a table or a query, which read all its rows."""
    cursor.next()
    if cursor.at_query():
        fragments.query(cursor.rest(), scope)
    else:
        fragments.query([*keywords("SELECT * FROM"), *cursor.rest()], scope)


def _read_nothing(cursor: Cursor, scope: Scope) -> None:
    """For a statement whose kind is all there is to know."""


_READERS: Final[dict[str, tuple[StatementKind, Reader]]] = {
    **dict.fromkeys(data.READERS, ("data", data.read_data)),
    **dict.fromkeys(settings.TRANSACTION_WORDS, ("other", settings.read_transaction)),
    **dict.fromkeys(("INSTALL", "UNSET", "ADD"), ("set", _read_nothing)),
    "ATTACH": ("set", links.read_attach),
    "DETACH": ("set", links.forget_link),
    "SUMMARIZE": ("data", _read_summarize),
    "REPLACE": ("data", _read_replace),
    "CREATE": ("ddl", create.read_create),
    "DECLARE": ("ddl", create.read_create),
    "APPLY": ("data", change.read_apply_changes),
    "ASSERT": ("other", calls.read_return),
    "ALTER": ("ddl", alter.read_alter),
    "RENAME": ("ddl", alter.read_rename),
    "EXCHANGE": ("ddl", alter.read_rename),
    "DROP": ("ddl", alter.read_drop),
    "CACHE": ("ddl", alter.read_cache),
    "TRUNCATE": ("data", alter.read_truncate),
    "REFRESH": ("data", alter.read_refresh),
    "RESTORE": ("other", _read_restore),
    "COPY": ("data", files.read_copy),
    "UNLOAD": ("data", files.read_unload),
    "EXPORT": ("data", files.read_export),
    "IMPORT": ("data", _read_import),
    "BULK": ("data", files.read_import),
    "LOAD": ("data", files.read_load),
    "PUT": ("data", files.read_transfer),
    "GET": ("data", files.read_transfer),
    "USE": ("set", settings.read_use),
    "SET": ("set", settings.read_set),
    "RESET": ("set", settings.read_set),
    "LET": ("set", variables.read_declaration),
    "OPEN": ("other", variables.read_open),
    "FETCH": ("other", variables.read_fetch),
    "CALL": ("call", calls.read_call),
    "DO": ("call", calls.read_do),
    "EXEC": ("call", calls.read_execute),
    "EXECUTE": ("call", calls.read_execute),
    "PREPARE": ("other", calls.read_prepare),
    "RETURN": ("other", calls.read_return),
    "PERFORM": ("other", calls.read_return),
    "USING": ("data", _read_using),
    "EXPLAIN": ("other", _read_explain),
}
STATEMENT_WORDS: Final = NO_LINEAGE | frozenset(_READERS)
