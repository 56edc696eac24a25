"""Split a script into statements, and take the control flow of procedural code off them."""

from collections.abc import Iterator
from typing import Final, Literal, NamedTuple

from contrail.sql import limits
from contrail.sql.dialects import Dialect
from contrail.sql.text.cursor import CLOSERS, END, OPENERS
from contrail.sql.text.lexer import Kind, Token, Tokens
from contrail.sql.text.tsql import TSQL_STARTERS, tsql_statement_end

Role = Literal["statement", "routine", "condition", "declaration", "loop"]

ROUTINES: Final = frozenset({"PROCEDURE", "PROC", "FUNCTION", "TRIGGER", "PACKAGE", "TASK", "EVENT", "MACRO"})
_OTHER_OBJECTS: Final = frozenset({"TABLE", "VIEW", "INDEX", "SCHEMA", "DATABASE", "USER", "ROLE", "AS", "ON", ";"})
_TRANSACTION_WORDS: Final = frozenset(
    {";", "TRANSACTION", "TRAN", "WORK", "ISOLATION", "READ", "DEFERRED", "IMMEDIATE", "EXCLUSIVE", "DISTRIBUTED"}
)
_NAMED_ENDS: Final = frozenset({"IF", "LOOP", "WHILE", "REPEAT", "FOR"})
_HANDLER_ACTIONS: Final = frozenset({"BEGIN", "SET", "ROLLBACK", "INSERT", "UPDATE", "DELETE", "SELECT", "CALL", ";"})


class Piece(NamedTuple):
    role: Role
    tokens: Tokens
    nested: bool
    in_branch: bool = False
    """It may be skipped or repeated, unlike a statement that is only inside a block."""


def pieces(tokens: Tokens, dialect: Dialect, in_body: bool = False, declaring: bool = False) -> Iterator[Piece]:
    """Every statement in order, whichever branch it is in. `declaring` says that the tokens open with declarations."""
    return _Splitter(tokens, dialect, in_body, declaring).run()


class _Splitter:
    def __init__(self, tokens: Tokens, dialect: Dialect, in_body: bool, declaring: bool) -> None:
        self.tokens, self.dialect, self.in_body, self.declaring = tokens, dialect, in_body, declaring
        self.tsql = dialect.name == "tsql"
        self.position = 0
        self.blocks: list[bool] = []
        """For each open block, whether it is a branch or a loop."""
        self.in_branch = False
        """After a T-SQL IF or ELSE, which governs one statement and has no END."""

    def run(self) -> Iterator[Piece]:
        while self.position < len(self.tokens):
            token = self._token()
            if token.key == ";":
                self.position += 1
                if token.kind is Kind.BATCH_END:
                    self.blocks, self.declaring = [], False
            elif not self._pass_marker() and (piece := self._header() or self._statement()).tokens:
                yield piece

    def _token(self, ahead: int = 0) -> Token:
        index = self.position + ahead
        return self.tokens[index] if index < len(self.tokens) else END

    def _opens_block(self, index: int) -> bool:
        following = self.tokens[index + 1 : index + 3]
        if self.tokens[index].key != "BEGIN" or not following or following[0].key in _TRANSACTION_WORDS:
            return False
        return not (following[0].key == "NAME" and following[-1].key != ":=")

    def _pass_marker(self) -> bool:
        """Pass over a label, or a keyword that only opens or closes a block."""
        key, following = self._token().key, self._token(1).key
        inside = self.in_body or bool(self.blocks)
        if key == "<" and following == "<":
            self.position += 5
        elif following == ":" and self._token().kind is Kind.WORD:
            self.position += 2
        elif self._opens_block(self.position):
            self.blocks.append(self.in_branch or following == "CATCH")
            self.declaring = self.in_branch = False
            self.position += 3 if following == "NOT" else 2 if following in ("TRY", "CATCH", "ATOMIC") else 1
        elif key == "END" and (inside or self.tsql or following in _NAMED_ENDS):
            del self.blocks[-1:]
            if self.tsql:
                self.position += 2 if following in ("TRY", "CATCH") else 1
            else:
                self._take_until({";"})
        elif key in ("LOOP", "REPEAT"):
            self.blocks.append(True)
            self.position += 1
        elif key in ("ELSE", "EXCEPTION"):
            self.in_branch = self.tsql
            if not self.tsql:
                self.blocks[-1:] = [True]
            self.position += 1
        elif key == "DECLARE" and self._opens_section():
            self.declaring = True
            self.position += 1
        elif key == "DECLARE" and self._token(2).key == "HANDLER":
            self._take_until(_HANDLER_ACTIONS)
            self.in_branch = True
        elif key == "FORALL":
            self._take_until({"INSERT", "UPDATE", "DELETE", "MERGE", "EXECUTE"})
        else:
            return False
        return True

    def _opens_section(self) -> bool:
        return self.dialect.has_declare_section and (self.in_body or self.dialect.name in ("oracle", "snowflake"))

    def _header(self) -> Piece | None:
        """The condition of a branch or a loop, which may hold queries."""
        key = self._token().key
        if self.declaring or key not in ("IF", "ELSIF", "ELSEIF", "WHEN", "CASE", "WHILE", "UNTIL", "FOR", "FOREACH"):
            return None
        self.position += 1
        if self.tsql:
            self.in_branch = True
            return Piece("condition", self._take_until(TSQL_STARTERS - {"WITH"}), nested=True)
        if key in ("IF", "CASE", "WHILE", "FOR", "FOREACH"):
            self.blocks.append(True)
        ends = {"CASE": {"WHEN"}, "UNTIL": {"END"}}.get(key, {"THEN", "LOOP", "DO"})
        tokens = self._take_until(ends)
        if self._token().key in ("THEN", "LOOP", "DO"):
            self.position += 1
        if key == "WHEN" and not any(token.key == "SELECT" for token in tokens):
            tokens = []
        return Piece("loop" if key in ("FOR", "FOREACH") else "condition", tokens, nested=True)

    def _statement(self) -> Piece:
        start = self.position
        nested = self.in_body or bool(self.blocks) or self.in_branch or self.declaring
        in_branch, self.in_branch = self.in_branch or any(self.blocks[-limits.NESTING :]), False
        role: Role = "declaration" if self.declaring else "statement"
        if self._opens_routine():
            role, self.position = "routine", self._routine_end()
        elif self.tsql:
            self.position = tsql_statement_end(self.tokens, start)
        else:
            self.position = self._semicolon()
        if self.tokens[start].key == "DECLARE" and role == "statement" and not self._declares_table(start):
            role, start = "declaration", start + 1
        return Piece(role, self.tokens[start : self.position], nested, in_branch)

    def _declares_table(self, start: int) -> bool:
        return [token.key for token in self.tokens[start + 2 : start + 4]] == ["TEMPORARY", "TABLE"]

    def _semicolon(self) -> int:
        tokens = self.tokens
        return next((index for index in range(self.position, len(tokens)) if tokens[index].key == ";"), len(tokens))

    def _take_until(self, keys: frozenset[str] | set[str]) -> Tokens:
        start, depth = self.position, 0
        while (token := self._token()) is not END and token.key != ";" and (depth > 0 or token.key not in keys):
            if token.key in OPENERS or (token.key == "CASE" and ";" not in keys):
                depth += 1
            elif token.key in CLOSERS or token.key == "END":
                depth -= 1
            self.position += 1
        return self.tokens[start : self.position]

    def _opens_routine(self) -> bool:
        key = self._token().key
        if key != "CREATE" and not (key == "ALTER" and self.tsql):
            return self.declaring and key in ("PROCEDURE", "FUNCTION")
        for ahead in range(1, 14):
            if (word := self._token(ahead).key) in ROUTINES or word in _OTHER_OBJECTS:
                return word in ROUTINES or (word, self._token(ahead + 1).key) == ("TABLE", "FUNCTION")
        return False

    def _routine_end(self) -> int:
        """The end of a definition whose body may hold semicolons."""
        tokens = self.tokens
        blocks: list[bool] = []  # For each open block, whether its BEGIN is still to come.
        in_header = False
        for index in range(self.position, len(tokens)):
            key, before = tokens[index].key, tokens[index - 1].key
            following = tokens[index + 1].key if index + 1 < len(tokens) else ""
            if tokens[index].kind is Kind.BATCH_END:
                return index
            if self.tsql or before == ".":
                continue
            if key == ";":
                in_header = False
                if not blocks:
                    return index
            elif key in ("PROCEDURE", "FUNCTION", "PACKAGE"):
                in_header = self.dialect.name == "oracle"
            elif (key in ("IS", "AS") and in_header) or (key == "DECLARE" and self.dialect.has_declare_section):
                in_header = False
                if not blocks or not blocks[-1] or key != "DECLARE":
                    blocks.append(True)
            elif self._opens_block(index) and blocks and blocks[-1]:
                blocks[-1] = False
            elif self._opens_block(index) or (key == "CASE" and before != "END"):
                blocks.append(False)
            elif key == "END" and blocks and following not in _NAMED_ENDS:
                blocks.pop()
        return len(tokens)
