"""Walk over the tokens of one statement, a bracketed group at a time."""

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Final

from contrail.sql.dialects import Dialect
from contrail.sql.text.lexer import Kind, Token, Tokens, unquote
from contrail.sql.types import Unreadable

END: Final = Token(Kind.SYMBOL, "", "")
UNKNOWN_NAME: Final = "__contrail_unknown__"
"""Stands for a part of a name that is only filled in when the SQL runs."""

OPENERS: Final = frozenset("([{")
CLOSERS: Final = frozenset(")]}")
_QUERY_STARTS: Final = frozenset({"SELECT", "WITH", "VALUES", "FROM", "TABLE", "PIVOT", "UNPIVOT"})
_NOT_CLAUSES: Final = frozenset({("DISTINCT", "FROM"), ("AS", "INTO")})
_NAME_KINDS: Final = (Kind.WORD, Kind.QUOTED, Kind.STRING, Kind.VARIABLE, Kind.TEMPLATE, Kind.PLACEHOLDER)


def _is_path_step(tokens: Tokens, index: int) -> bool:
    """Whether a word is only a name, as in `s.end` or `doc:from`."""
    before = tokens[index - 1] if index else END
    return before.key == "." or (before.key == ":" and before.touches(tokens[index]))


def top_level(tokens: Tokens, start: int = 0) -> Iterator[int]:
    """The positions outside brackets and CASE expressions. An opening bracket counts as outside."""
    brackets = cases = 0
    for index in range(start, len(tokens)):
        key = tokens[index].key
        if key in CLOSERS:
            brackets -= 1
            continue
        if brackets:
            brackets += key in OPENERS
            continue
        is_case_word = key == "CASE" or (key == "END" and cases)
        if is_case_word and tokens[index - 1].key != "AS" and not _is_path_step(tokens, index):
            cases += 1 if key == "CASE" else -1
            continue
        if not cases:
            yield index
        if key in OPENERS:
            brackets += 1


def find(tokens: Tokens, keys: Collection[str], start: int = 0) -> int:
    """The position of the first of these keywords at the top level, or the length where there is none."""
    for index in top_level(tokens, start):
        if (key := tokens[index].key) in keys:
            before = tokens[index - 1].key if index else ""
            if not (key.isalpha() and _is_path_step(tokens, index)) and (before, key) not in _NOT_CLAUSES:
                return index
    return len(tokens)


def split(tokens: Tokens, separator: str = ",") -> list[Tokens]:
    cuts = [-1, *(index for index in top_level(tokens) if tokens[index].key == separator), len(tokens)]
    return [tokens[start + 1 : end] for start, end in pairwise(cuts) if end > start + 1]


def closing(tokens: Tokens, opening: int) -> int:
    """The position of the bracket that closes this one."""
    depth = 0
    for index in range(opening, len(tokens)):
        key = tokens[index].key
        if key in OPENERS:
            depth += 1
        elif key in CLOSERS:
            depth -= 1
            if not depth:
                return index
    raise Unreadable("a bracket is never closed")


def starts_query(tokens: Tokens, index: int = 0) -> bool:
    while index < len(tokens) and tokens[index].key == "(":
        index += 1
    if index + 1 >= len(tokens) or tokens[index].key not in _QUERY_STARTS:
        return False
    following = tokens[index + 1].key
    return following not in (",", ")") and (tokens[index].key, following) != ("WITH", "(")


class Cursor:
    def __init__(self, tokens: Tokens, dialect: Dialect) -> None:
        self.tokens, self.dialect, self.position = tokens, dialect, 0

    def __bool__(self) -> bool:
        return self.position < len(self.tokens)

    def peek(self, ahead: int = 0) -> Token:
        index = self.position + ahead
        return self.tokens[index] if 0 <= index < len(self.tokens) else END

    @property
    def key(self) -> str:
        return self.peek().key

    def at(self, *keys: str) -> bool:
        """Whether these keywords come next, in this order."""
        return all(self.peek(ahead).key == key for ahead, key in enumerate(keys))

    def at_query(self) -> bool:
        return starts_query(self.tokens, self.position)

    def take(self, *keys: str) -> bool:
        found = self.at(*keys)
        self.position += len(keys) if found else 0
        return found

    def take_any(self, *keys: str) -> set[str]:
        """Pass over a run of these keywords, in any order, and say which were there."""
        found = set()
        while self.key in keys:
            found.add(self.next().key)
        return found

    def expect(self, key: str) -> None:
        if not self.take(key):
            raise Unreadable(f"the statement does not parse: {key} is missing")

    def next(self) -> Token:
        self.position += 1
        return self.peek(-1)

    def skip(self) -> None:
        """Pass over one token, or one bracketed group."""
        self.position = (closing(self.tokens, self.position) if self.key in OPENERS else self.position) + 1

    def group(self) -> Tokens:
        """What is inside the brackets that come next. Empty where none do."""
        if self.key not in OPENERS:
            return []
        start = self.position
        self.skip()
        return self.tokens[start + 1 : self.position - 1]

    def until(self, *keys: str) -> Tokens:
        start, self.position = self.position, find(self.tokens, keys, self.position)
        return self.tokens[start : self.position]

    def rest(self) -> Tokens:
        start, self.position = self.position, len(self.tokens)
        return self.tokens[start:]

    def fork(self, tokens: Tokens) -> "Cursor":
        return Cursor(tokens, self.dialect)

    def string(self) -> str | None:
        return unquote(self.next(), self.dialect) if self.peek().kind is Kind.STRING else None

    def name(self) -> list[tuple[str, bool]]:
        """The parts of a dotted name as written, each with whether it was quoted."""
        parts = self._name_part()
        while self.key in (".", ".."):
            if self.next().key == "..":
                parts.append((self.dialect.default_schema or "", False))
            parts += self._name_part()
        if self.dialect.name == "oracle" and self.peek().kind is Kind.VARIABLE and self.peek(-1).touches(self.peek()):
            link = ".".join(part for part, _ in self.name())
            parts[-1] = (self.dialect.table(*parts[-1]) + link.upper(), True)
        return parts

    def column(self) -> str:
        return self.dialect.column(*self.name()[-1])

    def columns(self) -> list[str]:
        """The names in a bracketed list."""
        return [self.fork(item).column() for item in split(self.group())]

    def _name_part(self) -> list[tuple[str, bool]]:
        token = self.next()
        if token.kind not in _NAME_KINDS:
            raise Unreadable("the statement does not parse: a name is missing")
        text = unquote(token, self.dialect)
        if token.kind in (Kind.TEMPLATE, Kind.PLACEHOLDER) or is_templated(text):
            text = UNKNOWN_NAME
        if self.dialect.name != "bigquery":
            return [(text, token.kind in (Kind.QUOTED, Kind.STRING))]
        # BigQuery allows dashes in an unquoted project, and a whole dotted name inside one pair of quotes.
        while self.peek(-1).touches(self.peek()) and (self.key == "-" or text.endswith(("-", "."))):
            text += self.next().text
        return [(part, token.kind is Kind.QUOTED) for part in text.split(".")]


def is_templated(text: str) -> bool:
    return "{{" in text or "${" in text or "$(" in text
