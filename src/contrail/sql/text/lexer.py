"""Cut SQL into tokens. It never fails: what it cannot read becomes a BROKEN token that runs to the end."""

import re
from collections.abc import Callable, Iterable
from enum import Enum
from functools import cache, partial
from typing import Final, NamedTuple

from contrail.sql.dialects import Dialect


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

_JINJA: Final = r"\{\{[-+]?\s*[A-Za-z_(](?:[^{}]|\{[^{}]{0,200}\}){0,1000}?\}\}"
_LETTER: Final = r"(?:[^\W\d]|[^\x00-\x7f\s\ufeff])"
_NAME_TAIL: Final = r"[\w$\u0300-\u1dff]*"
_NUMBER: Final = r"0[xX][0-9a-fA-F]+|(?:\d+(?:_\d+)*(?:\.(?!\.)\d*)?|(?<![\w)\]\"`.])\.\d+)(?:[eE][-+]?\d+)?"
_COMMENT_MARK: Final = re.compile(r"/\*|\*/")
_REST_OF_LINE: Final = re.compile(r"[^\r\n]*")
_COPY_DATA: Final = re.compile(r"[ \t\r]*\n(?:.*?\n)??\\\.(?=\s|\Z)", re.DOTALL)
_FORMATTED_DATA: Final = re.compile(r"\s*;|.*?(?:\n\r?\n|\Z)", re.DOTALL)
_GO: Final = re.compile(r"(?:[ \t]+\d+)?[ \t;]*(?:--[^\r\n]*)?(?=[\r\n]|\Z)")
_NOTEBOOK_CELL: Final = "-- COMMAND ----------"
_VERSIONED_CODE: Final = re.compile(r"/\*M?!\d{5,6}(?=\s+(?:CREATE|DEFINER|VIEW|TRIGGER|EVENT|DROP)\b)")
_ESCAPE: Final = re.compile(r"\\(.)", re.DOTALL)
_KINDS: Final = {kind.value: kind for kind in Kind}
_WATCHED: Final = frozenset({"VALUES", "GO", "DELIMITER", "STDIN", "FORMAT", "/", "\\", ";"})
_CLIENT_COMMANDS: Final = re.compile(
    r"(?:PROMPT|SPOOL|WHENEVER|REM|REMARK|DEFINE|UNDEFINE|SHOW\s+ERRORS|EXIT\s*$|QUIT|@@?\w"
    r"|SET\s+(?:SERVEROUT\w*|ECHO|FEEDBACK|VERIFY|DEFINE|TIMING|HEADING|LINESIZE|PAGESIZE|TERMOUT|TRIMSPOOL))(?!\w*\s*:?=)\b",
    re.IGNORECASE | re.MULTILINE,
)


def _string(quote: str, backslashes: bool) -> str:
    # Jinja inside a string may hold quotes of its own.
    plain, escape = (rf"[^{quote}\\{{]*", r"|\\.") if backslashes else (f"[^{quote}{{]*", "")
    return rf"{quote}{plain}(?:(?:{quote}{quote}{escape}|{_JINJA}|(?!{_JINJA})\{{){plain})*{quote}"


def _string_pattern(dialect: Dialect) -> str:
    quotes = "'" if '"' in dialect.identifier_quotes else "'\""
    forms = []
    if dialect.name == "bigquery":
        forms += [rf"[rRbB]{{0,2}}{quote * 3}(?:[^\\]|\\.)*?{quote * 3}" for quote in quotes]
    if dialect.name in ("spark", "databricks"):
        forms += [f"[rR]{quote}[^{quote}]*{quote}" for quote in quotes]
    if dialect.name in ("oracle", "generic"):
        forms.append(r"[nN]?[qQ]'(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<mark>[^\s\[{(<]).*?(?P=mark))'")
    if dialect.dollar_quotes:
        forms.append(r"(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)")
    forms.append("[eE]" + _string("'", backslashes=True))
    prefix = r"(?:[nNxXbBrR]|[rR][bB]|[bB][rR]|[uU]&|_(?:utf8|latin|binary|ascii)\w*)?"
    return "|".join([*forms, *(prefix + _string(quote, dialect.backslash_escapes) for quote in quotes)])


@cache
def _patterns(dialect: Dialect, has_templates: bool) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The patterns of one token, and of one more row of constants after VALUES."""
    name = dialect.name
    quoted = {'"': r'"[^"]*(?:""[^"]*)*"', "`": r"`[^`]*(?:``[^`]*)*`", "[": r"\[[^\]]*(?:\]\][^\]]*)*\]"}
    template = _JINJA + r"|\{\{[^{}]{0,200}\}\}|\$\{[^{}\n]{1,200}\}|\$\(\w+\)"
    if name in ("oracle", "snowflake"):
        template += r"|(?<!&)&&?[A-Za-z]\w*(?:\.(?=\.))?"
    placeholder = r"%\([^()\s]+\)[sdbt]|(?<![\w)])%[sdbt]\b|(?<![\w)\]\"'`:}]):(?:[^\W\d]\w*|\d+)(?![\w\]])"
    # PostgreSQL's JSON operators, ClickHouse's conditional and Databricks' `?::` are spelt with question marks too.
    question_marks = {
        "postgres": r"(?<!@)\?(?!\s*['%$]|&|\|(?!\|))",
        "clickhouse": r"\?(?![^;]{0,200}?\s:\s)",
        "databricks": r"(?<![\w)\]`'])\?|\?(?!::)",
    }
    placeholder += "|" + question_marks.get(name, r"\?\d*")
    if name == "postgres":
        placeholder += r"|(?<![:\w]):'\w+'"
    if name == "oracle":
        placeholder += r"|&&?\d+"
    if name != "snowflake":
        placeholder += r"|\$\w+(?![\w$])"
    if name == "clickhouse":
        placeholder += r"|\{\w+\s*:\s*[A-Z][\w(), ']*\}"
    placeholder += r"|\{(?:[A-Za-z_][\w.]*)?\}"
    word = _LETTER + (_NAME_TAIL.replace("$", "$#") if name in ("oracle", "tsql") else _NAME_TAIL)
    if name in ("tsql", "redshift", "generic"):
        word += r"|\#{1,2}\w+"
    if name in ("oracle", "generic"):
        word = f"(?![nN]?[qQ]')(?:{word})"
    if name in ("mysql", "bigquery", "hive", "spark", "databricks"):
        word += r"|(?!0[xXbB]|\d+[eE][-+]?\d|\d+(?i:bd|[lsydf])\b)\d+[A-Za-z_]\w*"
    variable = r"@@?\w[\w$]*" if name not in ("snowflake", "postgres", "redshift", "duckdb") else r"\$\w+(?![\w$])"
    money = r"\$?" if name == "tsql" else ""
    comments = "|".join(dialect.line_comments)
    unclosed = [r"(?:[nN]?[qQ])?['\"`]", r"\{[%#]"]
    unclosed += [r"\["] * ("[" in dialect.identifier_quotes) + [r"\$\w*\$"] * dialect.dollar_quotes
    groups = {
        "comment": rf"(?:{comments})[^\r\n]*|\{{\#.*?\#\}}",
        "block_comment": r"/\*",
        "string": _string_pattern(dialect),
        "template": rf"\w*(?:(?:{template})\w*)+" if has_templates else "(?!)",
        "word": word,
        "number": rf"{money}(?:{_NUMBER})(?:(?:BD|bd|[LlSsYyDdFf])\b)?",
        "quoted": "|".join(quoted[quote] for quote in dialect.identifier_quotes),
        "template_tag": r"\{%.*?%\}",
        "placeholder": placeholder,
        "stage": r"@[^\s,;()]+|(?:file|s3|gcs|azure)://[^\s;]+" if name == "snowflake" else "(?!)",
        "variable": variable,
        "broken": f"(?:{'|'.join(unclosed)}).*",
        "symbol": r"::|:=|=>|<=>|<>|!=|<=|>=|->>|->|\|\||\|>|%%|\.\.|[^\s\ufeff]",
    }
    order = ["comment", "block_comment", "string", "template", "stage", *groups]
    token = "|".join(f"(?P<{group}>{groups[group]})" for group in dict.fromkeys(order))
    text = r"[^'\\]*(?:(?:''|\\.)[^'\\]*)*" if dialect.backslash_escapes else "[^']*(?:''[^']*)*"
    named = r"(?i:NULL|TRUE|FALSE|DEFAULT|CURRENT_TIMESTAMP|NOW\(\))"
    constant = rf"\s*(?:(?i:N|DATE |TIMESTAMP )?'{text}'|-?\d+(?:\.\d+)?|{named}|%s|\?|\$\d+)(?:::\w+)?\s*"
    return (
        re.compile(rf"[\s\ufeff]*(?:{token})", re.DOTALL),
        re.compile(rf"\s*(,?)\s*\({constant}(?:,{constant})*\)", re.DOTALL),
    )


def tokenize(sql: str, dialect: Dialect, line: int = 1) -> Tokens:
    """The tokens of a script, without comments, client commands, inline data and repeated rows of constants."""
    return _Lexer(sql, dialect, line).run()


class _Lexer:
    def __init__(self, sql: str, dialect: Dialect, line: int) -> None:
        self.sql, self.dialect, self.line = sql, dialect, line
        # Looking for a template at the end of every word would double the time for most scripts.
        self.pattern, self.row = _patterns(dialect, any(mark in sql for mark in ("{{", "${", "$(", "&")))
        self.tokens: Tokens = []
        self.delimiter = ""
        self.skip_from = self.skip_to = -1
        self.statement_start = 0
        self.in_versioned_code = False

    def run(self) -> Tokens:
        sql, tokens, match_at = self.sql, self.tokens, self.pattern.match
        newline = "\r" if "\n" not in sql else "\n"
        oracle = self.dialect.name == "oracle"
        position = counted = 0
        while match := match_at(sql, self.skip_to if position == self.skip_from else position):
            group = match.lastgroup or ""
            start, position = match.span(group)
            if group == "comment":
                if sql[start:position].rstrip() == _NOTEBOOK_CELL:
                    self._end_batch(start, start)
                continue
            self.line += sql.count(newline, counted, start)
            counted = start
            if self.delimiter and group not in ("string", "quoted", "broken"):
                cut = sql.find(self.delimiter, start, position + len(self.delimiter) - 1)
                if cut == start:
                    position = self._end_batch(start, start + len(self.delimiter))
                    continue
                position = cut if cut > start else position
            if group == "block_comment":
                position = self._skip_comment(start)
                continue
            if oracle and len(tokens) == self.statement_start and _CLIENT_COMMANDS.match(sql, start):
                position = self._line_end(start)
                continue
            text = sql[start:position]
            key = text.upper() if group == "word" else text if group == "symbol" else ""
            token = _new_token((_KINDS[group], text, key, start, self.line))
            if key in _WATCHED:
                position = self._add_watched(token, position)
            else:
                tokens.append(token)
        return tokens

    def _add_watched(self, token: Token, end: int) -> int:
        """Add a token that may change how the text after it is read, and say where to go on."""
        sql, key, name = self.sql, token.key, self.dialect.name
        opens_statement = len(self.tokens) == self.statement_start
        if key == "DELIMITER" and opens_statement:
            delimiter = sql[end : self._line_end(end)].strip()
            self.delimiter = "" if delimiter == ";" else delimiter
            return self._line_end(end)
        if key == "/" and self.in_versioned_code and sql[token.start - 1] == "*":
            self.in_versioned_code = False
            self.tokens.pop()
            return end
        if key == "GO" and name in ("tsql", "generic") and self._opens_line(token) and (go := _GO.match(sql, end)):
            return self._end_batch(token.start, go.end())
        if key == "/" and name in ("oracle", "generic") and self._opens_line(token) and _GO.match(sql, end):
            return self._end_batch(token.start, end)
        if key == "\\" and opens_statement:
            if sql[end : end + 4].lower() != "copy":
                return self._line_end(end)
            command = tokenize(sql[end : self._line_end(end)], self.dialect, self.line)
            self.tokens += [part._replace(start=part.start + end) for part in command]
            return self._end_batch(self._line_end(end), self._line_end(end))
        self.tokens.append(token)
        if key == "VALUES":
            self._skip_later_rows(end)
        elif key == "FORMAT" and name == "clickhouse" and self.tokens[self.statement_start].key == "INSERT":
            return self._skip_formatted_data(end)
        elif key == ";":
            statement = self.tokens[self.statement_start :]
            self.statement_start = len(self.tokens)
            if statement[0].key == "COPY" and any(token.key == "STDIN" for token in statement):
                data = _COPY_DATA.match(sql, end)
                return data.end() if data else end
        return end

    def _skip_later_rows(self, position: int) -> None:
        if first := self.row.match(self.sql, position):
            self.skip_from = self.skip_to = first.end()
            while (row := self.row.match(self.sql, self.skip_to)) and row[1]:
                self.skip_to = row.end()

    def _skip_formatted_data(self, position: int) -> int:
        """ClickHouse takes rows in any format after `INSERT ... FORMAT name`, up to an empty line."""
        name = self.pattern.match(self.sql, position)
        keys = {token.key for token in self.tokens[self.statement_start :]}
        if not name or (name["word"] or "VALUES").upper() == "VALUES" or keys & {"SELECT", "INFILE"}:
            return position
        data = _FORMATTED_DATA.match(self.sql, name.end())
        return self._end_batch(position, position) + ((data or name).end() - position)

    def _skip_comment(self, start: int) -> int:
        if self.dialect.name == "mysql" and (code := _VERSIONED_CODE.match(self.sql, start)):
            # mysqldump writes views and triggers inside comments that the server runs.
            self.in_versioned_code = True
            return code.end()
        depth, position = 1, start + 2
        while depth:
            if self.dialect.nested_comments and (mark := _COMMENT_MARK.search(self.sql, position)):
                depth, position = depth + (1 if mark[0] == "/*" else -1), mark.end()
            elif (end := self.sql.find("*/", position)) >= 0:
                return end + 2
            else:
                self.tokens.append(Token(Kind.BROKEN, self.sql[start:], "", start, self.line))
                return len(self.sql)
        return position

    def _end_batch(self, start: int, end: int) -> int:
        self.tokens.append(Token(Kind.BATCH_END, self.sql[start:end], ";", start, self.line))
        self.statement_start = len(self.tokens)
        return end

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
    if len(closing) == 3 and closing[0] == "'" and dialect.name != "bigquery":
        opening, closing = opening[:-2], "'"
    value = token.text[len(opening) : -len(closing)]
    if len(closing) == 1:
        value = value.replace(closing * 2, closing)
    prefix = opening.rstrip("'\"").upper()
    escaped = prefix == "E" or (dialect.backslash_escapes and prefix in ("", "N", "B"))
    if token.kind is Kind.STRING and escaped:
        return _ESCAPE.sub(lambda match: {"n": "\n", "t": "\t", "r": "\r"}.get(match[1], match[1]), value)
    return value


def keywords(text: str) -> Tokens:
    """Tokens for keywords and symbols that the SQL only implies, given with spaces between them."""
    return [Token(Kind.WORD if word[0].isalpha() else Kind.SYMBOL, word, word) for word in text.split()]


def with_commas(items: Iterable[Tokens]) -> Tokens:
    return [token for item in items for token in (*keywords(","), *item)][1:]


def as_text(tokens: Tokens) -> str:
    pairs = zip(tokens, [*tokens[1:], *tokens[-1:]], strict=True)
    return "".join(token.text + ("" if token.touches(following) else " ") for token, following in pairs).strip()
