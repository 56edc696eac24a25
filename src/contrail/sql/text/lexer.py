"""Cut SQL into tokens. It never fails: what it cannot read becomes a BROKEN token that runs to the end."""

import re
from collections.abc import Callable, Iterable
from enum import Enum
from functools import partial
from itertools import pairwise
from typing import Final, NamedTuple

from contrail.sql.dialect import Dialect
from contrail.sql.text.patterns import patterns_of


class Kind(Enum):
    WORD = "word"
    QUOTED = "quoted"
    STRING = "string"
    NUMBER = "number"
    PLACEHOLDER = "placeholder"
    TEMPLATE = "template"
    """Text that another program fills in, such as `{{ ds }}` or `orders_${suffix}`."""
    VARIABLE = "variable"
    STAGE = "stage"
    CALL = "call"
    """The whole text of a call that sqlglot is not to see. Only a rewrite makes one."""
    SYMBOL = "symbol"
    BATCH_END = "batch_end"
    TEMPLATE_TAG = "template_tag"
    BROKEN = "broken"


class Token(NamedTuple):
    kind: Kind
    text: str
    key: str
    """What a keyword or symbol is compared by. Empty for every other kind."""
    start: int = -1
    line: int = 0

    def touches(self, following: "Token") -> bool:
        return self.start >= 0 and self.start + len(self.text) == following.start


Tokens = list[Token]
VALUE_KINDS: Final = (Kind.STRING, Kind.NUMBER, Kind.PLACEHOLDER, Kind.TEMPLATE)
# Skips the keyword handling of a named tuple's constructor, which is a third of the cost of a token.
_new_token: Callable[[tuple[Kind, str, str, int, int]], Token] = partial(tuple.__new__, Token)

_COMMENT_MARK: Final = re.compile(r"/\*|\*/")
_REST_OF_LINE: Final = re.compile(r"[^\r\n]*")
_COPY_DATA: Final = re.compile(r"[ \t\r]*\n(?:.*?\n)??\\\.(?=\s|\Z)", re.DOTALL)
_FORMATTED_DATA: Final = re.compile(r"\s*;|.*?(?:\n\r?\n|\Z)", re.DOTALL)
_AFTER_SEPARATOR: Final = re.compile(r"(?:[ \t]+\d+)?[ \t;]*(?:--[^\r\n]*)?(?=[\r\n]|\Z)")
_SENDS_QUERY: Final = re.compile(r"(?:g|gx|gset|G)\b")
"""After a backslash, these end a query in psql and mysql."""
_NOTEBOOK_CELL: Final = "-- COMMAND ----------"
_VERSIONED_CODE: Final = re.compile(r"/\*M?!\d{5,6}(?=\s+(?:CREATE|DEFINER|VIEW|TRIGGER|EVENT|DROP)\b)")
_ESCAPE: Final = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED: Final = {"n": "\n", "t": "\t", "r": "\r"}
_KINDS: Final = {kind.value: kind for kind in Kind}
_WATCHED: Final = frozenset({"VALUES", "GO", "DELIMITER", "STDIN", "FORMAT", "/", "\\", ";"})


def tokenize(sql: str, dialect: Dialect, line: int = 1) -> Tokens:
    """The tokens of a script, without comments, client commands, inline data and repeated rows of constants."""
    return _Lexer(sql, dialect, line).run()


class _Lexer:
    def __init__(self, sql: str, dialect: Dialect, line: int) -> None:
        self.sql = sql
        self.dialect = dialect
        self.line = line
        # Looking for a template at the end of every word would double the time for most scripts.
        has_templates = any(mark in sql for mark in ("{{", "${", "$(", "&"))
        self.patterns = patterns_of(dialect, has_templates)
        self.tokens: Tokens = []
        self.statement_start = 0
        self.delimiter = ""
        """What ends a statement after `DELIMITER //`."""
        self.skip_from = self.skip_to = -1
        """Where the rows of constants after the first one start and end."""
        self.in_versioned_code = False

    def run(self) -> Tokens:
        # This loop runs once for each token, so what it needs is in local names.
        sql = self.sql
        tokens = self.tokens
        match_at = self.patterns.token.match
        has_client_commands = self.dialect.client_commands is not None
        newline = "\n" if "\n" in sql else "\r"
        position = counted = 0
        while True:
            if position == self.skip_from:
                position = self.skip_to
            match = match_at(sql, position)
            if match is None:
                return tokens
            group = match.lastgroup or ""
            start, position = match.span(group)
            if group == "comment":
                if sql[start:position].rstrip() == _NOTEBOOK_CELL:
                    self._end_batch(start, start)
                continue
            self.line += sql.count(newline, counted, start)
            counted = start

            if self.delimiter and group not in ("string", "quoted", "broken"):
                # A delimiter may start inside what looks like one token, as in `END$$`.
                cut = sql.find(self.delimiter, start, position + len(self.delimiter) - 1)
                if cut == start:
                    position = self._end_batch(start, start + len(self.delimiter))
                    continue
                if cut > start:
                    position = cut
            if group == "block_comment":
                position = self._skip_comment(start)
                continue
            if has_client_commands and self._opens_statement() and self.patterns.client_command.match(sql, start):
                position = self._line_end(start)
                continue

            text = sql[start:position]
            key = ""
            if group == "word":
                key = text.upper()
            elif group == "symbol":
                key = text
            token = _new_token((_KINDS[group], text, key, start, self.line))
            if key in _WATCHED:
                position = self._add_watched(token, position)
            else:
                tokens.append(token)

    def _add_watched(self, token: Token, end: int) -> int:
        """Add a token that may change how the text after it is read, and say where to go on."""
        key = token.key
        if key == "DELIMITER" and self._opens_statement():
            return self._set_delimiter(end)
        if key == "\\" and self._opens_statement():
            return self._read_psql_command(end)
        if key == "\\" and _SENDS_QUERY.match(self.sql, end):
            return self._end_batch(token.start, self._line_end(end))
        if key == "/" and self.in_versioned_code and self.sql[token.start - 1] == "*":
            self.in_versioned_code = False
            self.tokens.pop()
            return end
        if key in self.dialect.batch_separators and self._opens_line(token):
            rest_of_line = _AFTER_SEPARATOR.match(self.sql, end)
            if rest_of_line:
                # GO may have a count after it.
                return self._end_batch(token.start, rest_of_line.end() if key == "GO" else end)

        self.tokens.append(token)
        if key == ";":
            return self._end_statement(end)
        if key == "FORMAT" and self.dialect.rows_may_follow_insert:
            return self._skip_formatted_data(end)
        if key == "VALUES":
            self._skip_later_rows(end)
        return end

    def _set_delimiter(self, position: int) -> int:
        end = self._line_end(position)
        self.delimiter = self.sql[position:end].strip()
        if self.delimiter == ";":
            self.delimiter = ""
        return end

    def _read_psql_command(self, position: int) -> int:
        r"""Only `\copy` has lineage. It is a COPY that ends with its line."""
        end = self._line_end(position)
        if self.sql[position : position + 4].lower() != "copy":
            return end
        command = tokenize(self.sql[position:end], self.dialect, self.line)
        self.tokens += [token._replace(start=token.start + position) for token in command]
        return self._end_batch(end, end)

    def _end_statement(self, position: int) -> int:
        """After a semicolon. The rows of `COPY ... FROM stdin` follow it."""
        statement = self.tokens[self.statement_start :]
        self.statement_start = len(self.tokens)
        if statement[0].key == "COPY" and any(token.key == "STDIN" for token in statement):
            data = _COPY_DATA.match(self.sql, position)
            if data:
                return data.end()
        return position

    def _skip_later_rows(self, position: int) -> None:
        """A dump may have millions of rows after VALUES, and the first tells all that they do."""
        first = self.patterns.row.match(self.sql, position)
        if not first:
            return
        self.skip_from = self.skip_to = first.end()
        while True:
            row = self.patterns.row.match(self.sql, self.skip_to)
            if not row or not row[1]:
                return
            self.skip_to = row.end()

    def _skip_formatted_data(self, position: int) -> int:
        """Rows in any format may follow `INSERT ... FORMAT name`, up to an empty line."""
        if self.tokens[self.statement_start].key != "INSERT":
            return position
        name = self.patterns.token.match(self.sql, position)
        if not name or not name["word"] or name["word"].upper() == "VALUES":
            return position
        if any(token.key in ("SELECT", "INFILE") for token in self.tokens[self.statement_start :]):
            return position
        self._end_batch(position, position)
        data = _FORMATTED_DATA.match(self.sql, name.end())
        return (data or name).end()

    def _skip_comment(self, start: int) -> int:
        # mysqldump writes views and triggers inside comments that the server runs.
        code = self.dialect.executable_comments and _VERSIONED_CODE.match(self.sql, start)
        if code:
            self.in_versioned_code = True
            return code.end()
        end = self._comment_end(start)
        if end is None:
            self.tokens.append(Token(Kind.BROKEN, self.sql[start:], "", start, self.line))
            return len(self.sql)
        return end

    def _comment_end(self, start: int) -> int | None:
        if not self.dialect.nested_comments:
            end = self.sql.find("*/", start + 2)
            return end + 2 if end >= 0 else None
        depth = 0
        for mark in _COMMENT_MARK.finditer(self.sql, start):
            depth += 1 if mark[0] == "/*" else -1
            if not depth:
                return mark.end()
        return None

    def _end_batch(self, start: int, end: int) -> int:
        self.tokens.append(Token(Kind.BATCH_END, self.sql[start:end], ";", start, self.line))
        self.statement_start = len(self.tokens)
        return end

    def _opens_statement(self) -> bool:
        return len(self.tokens) == self.statement_start

    def _opens_line(self, token: Token) -> bool:
        return not self.tokens or self.tokens[-1].line < token.line

    def _line_end(self, position: int) -> int:
        rest = _REST_OF_LINE.match(self.sql, position)
        return rest.end() if rest else position


def delimiters(token: Token) -> tuple[str, str]:
    """What opens and what closes a string or a quoted name."""
    text = token.text
    if token.kind is Kind.QUOTED:
        return text[0], text[-1]
    if text[0] == "$":
        tag = text[: text.index("$", 1) + 1]
        return tag, tag
    first = text.index(text[-1])
    if text[:first].upper().endswith("Q"):
        return text[: first + 2], text[-2:]
    triple = text[-1] * 3
    if text.startswith(triple, first) and text.endswith(triple) and not text.startswith(text[-1], first + 3):
        return text[: first + 3], triple
    return text[: first + 1], text[-1]


def unquote(token: Token, dialect: Dialect) -> str:
    """The value of a string, or the name inside identifier quotes. Any other token is its own text."""
    if token.kind not in (Kind.STRING, Kind.QUOTED):
        return token.text
    opening, closing = delimiters(token)
    if len(closing) == 3 and closing[0] == "'" and not dialect.triple_quotes:
        # Here `'''a'''` is an ordinary string that starts and ends with a quote.
        opening = opening[:-2]
        closing = "'"
    value = token.text[len(opening) : -len(closing)]
    if len(closing) == 1:
        value = value.replace(closing * 2, closing)
    prefix = opening.rstrip("'\"").upper()
    has_escapes = prefix == "E" or (dialect.backslash_escapes and prefix in ("", "N", "B"))
    if token.kind is Kind.STRING and has_escapes:
        return _ESCAPE.sub(lambda match: _ESCAPED.get(match[1], match[1]), value)
    return value


def keywords(text: str) -> Tokens:
    """Tokens for keywords and symbols that the SQL only implies, given with spaces between them."""
    return [Token(Kind.WORD if word[0].isalpha() else Kind.SYMBOL, word, word) for word in text.split()]


def with_commas(items: Iterable[Tokens]) -> Tokens:
    return [token for item in items for token in (*keywords(","), *item)][1:]


def as_text(tokens: Tokens) -> str:
    """The tokens with one space wherever the script has anything between them."""
    texts = [token.text for token in tokens[:1]]
    for before, token in pairwise(tokens):
        if not before.touches(token):
            texts.append(" ")
        texts.append(token.text)
    return "".join(texts).strip()
