"""Find where a T-SQL statement ends, since it needs no semicolon."""

from typing import Final

from contrail.sql.dialect import words
from contrail.sql.text.lexer import Kind, Tokens

TSQL_STARTERS: Final = words(
    """ALTER BEGIN BREAK BULK CHECKPOINT CLOSE COMMIT CONTINUE CREATE DBCC DEALLOCATE DECLARE DELETE DENY DROP ELSE END
    EXEC EXECUTE FETCH GOTO GRANT IF INSERT MERGE OPEN PRINT RAISERROR RETURN REVOKE ROLLBACK SAVE SELECT SET THROW
    TRUNCATE UPDATE USE WAITFOR WHILE WITH"""
)
_CONTINUED_AFTER: Final = frozenset({"UNION", "ALL", "EXCEPT", "INTERSECT", "AS", "FOR", "THEN", ".", ",", "OR"})
_DML: Final = frozenset({"SELECT", "INSERT", "UPDATE", "DELETE", "MERGE"})
_AWAITED: Final[dict[str, frozenset[str]]] = {
    "WITH": _DML,
    "INSERT": frozenset({"SELECT", "EXEC", "EXECUTE", "VALUES"}),
    "UPDATE": frozenset({"SET"}),
    "BULK": frozenset({"INSERT"}),
    "ALTER": frozenset({"ALTER", "DROP", "SET", "ADD"}),
    "GRANT": _DML | {"EXEC", "EXECUTE", "ALTER", "CREATE"},
    "DENY": _DML | {"EXEC", "EXECUTE", "ALTER", "CREATE"},
    "REVOKE": _DML | {"EXEC", "EXECUTE", "ALTER", "CREATE"},
}


def tsql_statement_end(tokens: Tokens, start: int) -> int:
    """The position of the semicolon, or of the next keyword that can only start another statement.

    In `UPDATE t SET a = 1 SET @done = 1`, the first SET is one that UPDATE awaits, and the second ends it.
    """
    head = tokens[start].key
    awaited = _AWAITED.get(head, frozenset())
    brackets = cases = 0
    for index in range(start + 1, len(tokens)):
        key = tokens[index].key
        if key == ";" and not (brackets > 0 and tokens[index - 1].kind is Kind.STRING):  # OPENROWSET has such.
            return index
        if key == "(":
            brackets += 1
        elif key == ")":
            brackets -= 1
        elif key == "CASE":
            cases += 1
        elif key == "END" and cases:
            cases -= 1
        elif brackets > 0 or cases:
            continue
        elif key in awaited:
            if head == "WITH":
                head = key  # The statement that the CTEs lead to.
            awaited = frozenset()
            if key == head and key != "ALTER":
                awaited = _AWAITED.get(key, frozenset())
        elif key == "WITH" and tokens[index - 1].key == "AS":
            awaited = _DML
        elif key == ":" and tokens[index - 1].kind is Kind.WORD and index - 1 > start:
            return index - 1  # A label.
        elif key in TSQL_STARTERS and not _continues(tokens, index, head):
            return index
    return len(tokens)


def _continues(tokens: Tokens, index: int, head: str) -> bool:
    """Whether a keyword that could start a statement belongs to the one before it."""
    key = tokens[index].key
    before = tokens[index - 1].key
    following = [token.key for token in tokens[index + 1 : index + 4]]
    if before in _CONTINUED_AFTER:
        return True
    if key == "WITH":
        opens_cte = following[1:2] in (["AS"], ["("]) and following[0] != "("
        return not opens_cte or following[0] in ("XMLNAMESPACES", "TIES", "SCHEMABINDING", "ENCRYPTION")
    if key == "IF":  # DROP TABLE IF EXISTS t, but not IF EXISTS (SELECT ...)
        return head in ("DROP", "ALTER") and following[:1] == ["EXISTS"] and following[1:2] != ["("]
    if key == "FETCH":  # OFFSET 5 ROWS FETCH NEXT ...
        return before in ("ROW", "ROWS")
    if key == "MERGE":
        return following[:1] == ["JOIN"]
    if key in ("SET", "DELETE", "UPDATE") and head in ("ALTER", "CREATE"):  # ON DELETE SET NULL
        return before == "ON" or (before in ("DELETE", "UPDATE") and key == "SET")
    return key == "SET" and before == "UPDATE"
