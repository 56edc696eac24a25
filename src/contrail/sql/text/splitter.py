"""Split a script into statements, and take the control flow of procedural code off them."""

from collections.abc import Collection, Iterator
from typing import Final, Literal, NamedTuple

from contrail.sql import limits
from contrail.sql.dialect import Dialect
from contrail.sql.text.cursor import CLOSERS, OPENERS, holds_query, token_at
from contrail.sql.text.lexer import Kind, Token, Tokens
from contrail.sql.text.tsql import TSQL_STARTERS, tsql_statement_end

Role = Literal["statement", "routine", "condition", "declaration", "loop"]

ROUTINES: Final = frozenset({"PROCEDURE", "PROC", "FUNCTION", "TRIGGER", "PACKAGE", "TASK", "EVENT", "MACRO"})
_OTHER_OBJECTS: Final = frozenset({"TABLE", "VIEW", "INDEX", "SCHEMA", "DATABASE", "USER", "ROLE", "AS", "ON", ";"})
_TRANSACTION_WORDS: Final = frozenset(
    {";", "TRANSACTION", "TRAN", "WORK", "ISOLATION", "READ", "DEFERRED", "IMMEDIATE", "EXCLUSIVE", "DISTRIBUTED"}
)
_NAMED_ENDS: Final = frozenset({"IF", "LOOP", "WHILE", "REPEAT", "FOR"})
_BLOCK_HEADERS: Final = frozenset({"IF", "CASE", "WHILE", "FOR", "FOREACH"})
_HEADERS: Final = _BLOCK_HEADERS | {"ELSIF", "ELSEIF", "WHEN", "UNTIL"}
_HEADER_ENDS: Final = frozenset({"THEN", "LOOP", "DO"})
_HANDLER_ACTIONS: Final = frozenset({"BEGIN", "SET", "ROLLBACK", "INSERT", "UPDATE", "DELETE", "SELECT", "CALL", ";"})


class ScriptPart(NamedTuple):
    """A statement, a declaration, or what follows IF or FOR."""

    role: Role
    tokens: Tokens
    nested: bool
    in_branch: bool = False
    """It may be skipped or repeated, unlike a statement that is only inside a block."""


def split_script(
    tokens: Tokens, dialect: Dialect, in_body: bool = False, declaring: bool = False
) -> Iterator[ScriptPart]:
    """Every statement in order, whichever branch it is in. `declaring` says that the tokens open with declarations.

    `IF full THEN TRUNCATE t; END IF;` gives the condition `full` and the statement `TRUNCATE t`.
    """
    return _Splitter(tokens, dialect, in_body, declaring).run()


class _Splitter:
    def __init__(self, tokens: Tokens, dialect: Dialect, in_body: bool, declaring: bool) -> None:
        self.tokens = tokens
        self.dialect = dialect
        self.in_body = in_body
        self.declaring = declaring
        self.position = 0
        self.blocks: list[bool] = []
        """For each open block, whether it is a branch or a loop."""
        self.in_branch = False
        """After an IF, an ELSE or a handler that governs one statement and has no END."""

    def run(self) -> Iterator[ScriptPart]:
        while self.position < len(self.tokens):
            token = self._token()
            if token.key == ";":
                self.position += 1
                if token.kind is Kind.BATCH_END:
                    self.blocks = []
                    self.declaring = False
            elif not self._pass_marker():
                part = self._header() or self._statement()
                if part.tokens:
                    yield part

    def _token(self, ahead: int = 0) -> Token:
        return token_at(self.tokens, self.position + ahead)

    def _opens_block(self, index: int) -> bool:
        """Whether this is a BEGIN, and not that of a transaction."""
        following = self.tokens[index + 1 : index + 3]
        if self.tokens[index].key != "BEGIN" or not following or following[0].key in _TRANSACTION_WORDS:
            return False
        return not (following[0].key == "NAME" and following[-1].key != ":=")

    def _pass_marker(self) -> bool:
        """Pass over a label, or a keyword that only opens or closes a block."""
        key = self._token().key
        following = self._token(1).key
        if key == "<" and following == "<":  # <<label>>
            self.position += 5
        elif following == ":" and self._token().kind is Kind.WORD:  # label:
            self.position += 2
        elif self._opens_block(self.position):
            self._pass_begin(following)
        elif key == "END" and self._closes_block(following):
            self._pass_end(following)
        elif key in ("LOOP", "REPEAT"):
            self.blocks.append(True)
            self.position += 1
        elif key in ("ELSE", "EXCEPTION"):
            self.in_branch = self.dialect.single_statement_branches
            if not self.in_branch:
                self.blocks[-1:] = [True]
            self.position += 1
        elif key == "DECLARE" and self._opens_section():
            self.declaring = True
            self.position += 1
        elif key == "DECLARE" and self._token(2).key == "HANDLER":
            self._take_until(_HANDLER_ACTIONS)
            self.in_branch = True
        elif key == "#" and following in ("VARIABLE_CONFLICT", "PRINT_STRICT_PARAMS"):  # PL/pgSQL's options.
            self.position += 3
        elif key == "FORALL":
            self._take_until({"INSERT", "UPDATE", "DELETE", "MERGE", "EXECUTE"})
        else:
            return False
        return True

    def _pass_begin(self, following: str) -> None:
        self.blocks.append(self.in_branch or following == "CATCH")
        self.declaring = self.in_branch = False
        self.position += 1
        if following == "NOT":  # NOT ATOMIC
            self.position += 2
        elif following in ("TRY", "CATCH", "ATOMIC"):
            self.position += 1
        if following == "ATOMIC" and (self._token().key, self._token(1).key) == ("WITH", "("):
            self._take_until({"("})
            self.position += 1
            self._take_until({")"})
            self.position += 1

    def _closes_block(self, following: str) -> bool:
        """Outside any block, a plain END commits."""
        is_inside = self.in_body or bool(self.blocks)
        return is_inside or self.dialect.optional_semicolons or following in _NAMED_ENDS

    def _pass_end(self, following: str) -> None:
        del self.blocks[-1:]
        if not self.dialect.optional_semicolons:
            self._take_until({";"})
        elif following in ("TRY", "CATCH"):
            self.position += 2
        else:
            self.position += 1

    def _opens_section(self) -> bool:
        return self.dialect.has_declare_section and (self.in_body or self.dialect.unquoted_blocks)

    def _header(self) -> ScriptPart | None:
        """The condition of a branch or a loop, which may hold queries."""
        key = self._token().key
        if self.declaring or key not in _HEADERS:
            return None
        self.position += 1
        if self.dialect.single_statement_branches:
            self.in_branch = True
            return ScriptPart("condition", self._take_until(TSQL_STARTERS - {"WITH"}), nested=True)
        if key in _BLOCK_HEADERS:
            self.blocks.append(True)
        tokens = self._take_until({"CASE": {"WHEN"}, "UNTIL": {"END"}}.get(key, _HEADER_ENDS))
        if self._token().key in _HEADER_ENDS:
            self.position += 1
        if key in ("FOR", "FOREACH"):
            return ScriptPart("loop", tokens, nested=True)
        if key == "WHEN" and not holds_query(tokens, self.dialect):
            tokens = []  # It may name an exception, which is no expression.
        return ScriptPart("condition", tokens, nested=True)

    def _statement(self) -> ScriptPart:
        start = self.position
        nested = self.in_body or bool(self.blocks) or self.in_branch or self.declaring
        in_branch = self.in_branch or any(self.blocks[-limits.NESTING :])
        self.in_branch = False

        role: Role = "statement"
        if self._opens_routine():
            role = "routine"
            self.position = self._routine_end()
        else:
            self.position = self._statement_end()
            if self.declaring:
                role = "declaration"
            elif self.tokens[start].key == "DECLARE" and not self._declares_table(start):
                role = "declaration"
                start += 1
        return ScriptPart(role, self.tokens[start : self.position], nested, in_branch)

    def _declares_table(self, start: int) -> bool:
        return [token.key for token in self.tokens[start + 2 : start + 4]] == ["TEMPORARY", "TABLE"]

    def _statement_end(self) -> int:
        tokens = self.tokens
        if self.dialect.optional_semicolons:
            return tsql_statement_end(tokens, self.position)
        for index in range(self.position, len(tokens)):
            if tokens[index].key == ";":
                return index
        return len(tokens)

    def _take_until(self, keys: Collection[str]) -> Tokens:
        """Up to a semicolon, or to one of these keywords outside brackets and CASE expressions."""
        start = self.position
        depth = 0
        while self.position < len(self.tokens):
            key = self._token().key
            if key == ";" or (depth <= 0 and key in keys):
                break
            if key in OPENERS or (key == "CASE" and ";" not in keys):
                depth += 1
            elif key in CLOSERS or key == "END":
                depth -= 1
            self.position += 1
        return self.tokens[start : self.position]

    def _opens_routine(self) -> bool:
        key = self._token().key
        defines = key == "CREATE" or (key == "ALTER" and self.dialect.routines_fill_batch)
        if not defines:
            return self.declaring and key in ("PROCEDURE", "FUNCTION")
        # Modifiers such as `OR REPLACE DEFINER = ...` come before the kind of object.
        for ahead in range(1, 14):
            word = self._token(ahead).key
            if word in ROUTINES:
                return True
            if word in _OTHER_OBJECTS:
                return word == "TABLE" and self._token(ahead + 1).key == "FUNCTION"
        return False

    def _routine_end(self) -> int:
        """The end of a definition whose body may hold semicolons."""
        tokens = self.tokens
        blocks: list[bool] = []  # For each open block, whether its BEGIN is still to come.
        in_header = False
        for index in range(self.position, len(tokens)):
            key = tokens[index].key
            before = tokens[index - 1].key
            if tokens[index].kind is Kind.BATCH_END:
                return index
            if self.dialect.routines_fill_batch or before == ".":
                continue
            if key == ";":
                in_header = False
                if not blocks:
                    return index
            elif key in ("PROCEDURE", "FUNCTION", "PACKAGE"):
                in_header = self.dialect.routines_declare_after_as
            elif (key in ("IS", "AS") and in_header) or (key == "DECLARE" and self.dialect.has_declare_section):
                in_header = False
                if not blocks or not blocks[-1] or key != "DECLARE":
                    blocks.append(True)
            elif self._opens_block(index) and blocks and blocks[-1]:
                blocks[-1] = False
            elif self._opens_block(index) or (key == "CASE" and before != "END"):
                blocks.append(False)
            elif key == "END" and blocks and token_at(tokens, index + 1).key not in _NAMED_ENDS:
                blocks.pop()
        return len(tokens)
