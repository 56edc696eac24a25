"""Walk over the tokens of one statement, a bracketed group at a time."""

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Final

from contrail.sql.dialect import Dialect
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


def token_at(tokens: Tokens, index: int) -> Token:
    """The token at a position, or END outside the list."""
    return tokens[index] if 0 <= index < len(tokens) else END


def _is_path_step(tokens: Tokens, index: int) -> bool:
    """Whether a word is only a name, as in `s.end` or `doc:from`."""
    before = token_at(tokens, index - 1)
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
            if key in OPENERS:
                brackets += 1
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
        key = tokens[index].key
        if key not in keys:
            continue
        is_name = key.isalpha() and _is_path_step(tokens, index)
        if not is_name and (token_at(tokens, index - 1).key, key) not in _NOT_CLAUSES:
            return index
    return len(tokens)


def contains(tokens: Tokens, *keys: str) -> bool:
    """Whether one of these keywords is at the top level."""
    return find(tokens, keys) < len(tokens)


def holds_query(tokens: Tokens, dialect: Dialect) -> bool:
    """Whether there is a SELECT at any depth, or a call that names tables."""
    calls = (token.key for token, following in pairwise(tokens) if following.key == "(")
    return any(token.key == "SELECT" for token in tokens) or any(call in dialect.naming_calls for call in calls)


def split(tokens: Tokens, separator: str = ",") -> list[Tokens]:
    """The items of a list, without empty ones: `a, f(b, c)` has two."""
    separators = [index for index in top_level(tokens) if tokens[index].key == separator]
    cuts = [-1, *separators, len(tokens)]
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
    """A position in some tokens. `at` and `peek` only look, and the other methods move past what they give."""

    def __init__(self, tokens: Tokens, dialect: Dialect) -> None:
        self.tokens = tokens
        self.dialect = dialect
        self.position = 0

    def __bool__(self) -> bool:
        return self.position < len(self.tokens)

    def peek(self, ahead: int = 0) -> Token:
        return token_at(self.tokens, self.position + ahead)

    @property
    def key(self) -> str:
        return self.peek().key

    def at(self, *keys: str) -> bool:
        """Whether these keywords come next, in this order."""
        return all(self.peek(ahead).key == key for ahead, key in enumerate(keys))

    def at_query(self) -> bool:
        return starts_query(self.tokens, self.position)

    def take(self, *keys: str) -> bool:
        """Pass over these keywords if they come next, and say whether they did."""
        if not self.at(*keys):
            return False
        self.position += len(keys)
        return True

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
        if self.key in OPENERS:
            self.position = closing(self.tokens, self.position)
        self.position += 1

    def group(self) -> Tokens:
        """What is inside the brackets that come next. Empty where none do."""
        if self.key not in OPENERS:
            return []
        start = self.position
        self.skip()
        return self.tokens[start + 1 : self.position - 1]

    def until(self, *keys: str) -> Tokens:
        """The tokens before the first of these keywords at the top level, or all the rest."""
        start = self.position
        self.position = find(self.tokens, keys, start)
        return self.since(start)

    def clause(self, keyword: str, *ends: str) -> Tokens:
        """What is between a keyword that comes next and the first of `ends`. Empty where it does not come next."""
        if not self.take(keyword):
            return []
        return self.until(*ends)

    def since(self, start: int) -> Tokens:
        """The tokens that were passed since an earlier position."""
        return self.tokens[start : self.position]

    def rest(self) -> Tokens:
        start = self.position
        self.position = len(self.tokens)
        return self.tokens[start:]

    def fork(self, tokens: Tokens) -> "Cursor":
        return Cursor(tokens, self.dialect)

    def string(self) -> str | None:
        if self.peek().kind is not Kind.STRING:
            return None
        return unquote(self.next(), self.dialect)

    def name(self) -> list[tuple[str, bool]]:
        """The parts of a dotted name as written, each with whether it was quoted."""
        parts = self._name_part()
        while self.key in (".", ".."):
            if self.next().key == "..":
                parts.append((self.dialect.default_schema or "", False))
            parts += self._name_part()
        if self.dialect.database_links and self.peek().kind is Kind.VARIABLE and self._touches_next():
            link = ".".join(part for part, _ in self.name())
            parts[-1] = (self.dialect.table(*parts[-1]) + link.upper(), True)
        return parts

    def name_tokens(self) -> Tokens:
        """The tokens of a dotted name."""
        start = self.position
        self.name()
        return self.since(start)

    def column(self) -> str:
        return self.dialect.column(*self.name()[-1])

    def new_column(self) -> str:
        """The name of a column that is being defined."""
        return self.dialect.alias(*self.name()[-1])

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
        if self.dialect.dashes_inside_names:
            # In `project-1.shop`, the number has taken the dot.
            while self._touches_next() and (self.key == "-" or text.endswith(("-", "."))):
                text += self.next().text
        if self.dialect.quotes_hold_dotted_names:
            return [(part, token.kind is Kind.QUOTED) for part in text.split(".")]
        return [(text, token.kind in (Kind.QUOTED, Kind.STRING))]

    def _touches_next(self) -> bool:
        return self.peek(-1).touches(self.peek())


def is_templated(text: str) -> bool:
    return "{{" in text or "${" in text or "$(" in text
