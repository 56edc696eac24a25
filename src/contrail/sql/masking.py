"""SQL without its data: the text with literals and comments masked, and a fingerprint that ignores them."""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Final

from contrail.sql import limits
from contrail.sql.dialect import Dialect, words
from contrail.sql.dialects import find_dialect
from contrail.sql.namespace import Namespace
from contrail.sql.routines import SQL_LANGUAGES
from contrail.sql.session import Script
from contrail.sql.statements.dispatch import NO_LINEAGE, STATEMENT_WORDS
from contrail.sql.text.cursor import token_at
from contrail.sql.text.lexer import VALUE_KINDS, Kind, Token, Tokens, delimiters, tokenize, unquote
from contrail.sql.text.splitter import Role, ScriptPart, split_script
from contrail.sql.text.tsql import TSQL_STARTERS

HIDDEN: Final = "?"
_HIDDEN_STRING: Final = f"'{HIDDEN}'"

_KEYWORDS: Final = STATEMENT_WORDS | words(
    """ALL AND AS BY COLUMN DATABASE DECLARE DEFAULT EXISTS FUNCTION GROUP IF IN INDEX INTO JOIN LOCAL NOT ON OR ORDER
    PROCEDURE ROLE SCHEMA SEARCH_PATH SECRET SESSION TO TRAN WORK TRANSACTION UNION USER VIEW WHERE"""
)
_BEFORE_CODE: Final = frozenset({"DO", "EXECUTE", "IMMEDIATE", "SP_EXECUTESQL", "PLPGSQL"})
_BEFORE_VALUES: Final = frozenset(
    {"=", "<>", "!=", "<", ">", "<=", ">=", "LIKE", "GLOB", "THEN", "ELSE", "||", "DEFAULT"}
)
_BEFORE_SIGNS: Final = _BEFORE_VALUES | words("( , [ + * / AND OR BETWEEN SELECT WHEN")
_UNPARSED: Final = NO_LINEAGE | words("ADD ATTACH BEGIN COMMIT DETACH END EXPLAIN INSTALL RESET RESTORE START UNSET")
_NOT_ARGUMENTS: Final = words("EXEC EXECUTE AS AT")
_PLAIN_TEMPLATE: Final = re.compile(r"(?:\w|\{\{\s*[A-Za-z_][\w.]*\s*\}\}|\$\{[A-Za-z_][\w.:]*\}|\$\(\w+\)|[&.])+")
_CARRIED: Final = re.compile(r"/\* fingerprint ([0-9a-f]{32}) \*/\s*\Z")
_LONGEST_CACHED: Final = 20_000


def mask(sql: str, dialect: str | None = None) -> str:
    """The SQL with each string as `'?'`, each number as `?`, and no comments. Names and placeholders stay.

    It fails closed: of a statement that does not parse, only the opening keywords stay. A comment at the end then
    carries the fingerprint, which could no longer be worked out from the text.

    >>> mask("SELECT name FROM users WHERE pin = 1234 AND city = 'Oslo' -- Ann's", "postgres")
    "SELECT name FROM users WHERE pin = ? AND city = '?'"
    """
    masker = _Masker(find_dialect(dialect), parses=True)
    masked = masker.mask(sql)
    if masker.failed_to_parse or _CARRIED.search(sql[-60:]):
        return f"{masked}\n/* fingerprint {fingerprint(sql, dialect)} */"
    return masked


def fingerprint(sql: str, dialect: str | None = None) -> str:
    """A hash that ignores literals, placeholders, comments, spacing, letter case and the lengths of lists of values.

    It is the same for a text and for its masked form, and it needs no parser.
    """
    carried = _CARRIED.search(sql[-60:])
    if carried:
        return carried[1]
    found = find_dialect(dialect)
    outline = " ".join(_outline(_Masker(found, parses=False).mask(sql), found))
    return hashlib.sha256(outline.encode(errors="replace")).hexdigest()[:32]


def _outline(masked: str, dialect: Dialect) -> list[str]:
    """The words that a fingerprint hashes. `VALUES (1, -2), (?, NULL)` gives `VALUES ( ? )`."""
    out: list[str] = []
    open_brackets: list[int] = []
    last_group: dict[int, int] = {}  # At each depth, where the latest bracketed group starts.
    for token in tokenize(masked, dialect):
        word = _outline_word(token, dialect)
        is_signed = len(out) > 1 and out[-1] == "-" and out[-2] in _BEFORE_SIGNS
        if is_signed and _is_value(token) and word == HIDDEN:
            out.pop()

        is_cast_of_value = out[-2:] == [HIDDEN, "::"]
        is_one_more_value = word == HIDDEN and out[-2:] == [HIDDEN, ","]
        is_empty_statement = word == ";" and out[-1:] in ([], [";"])
        if is_cast_of_value or is_one_more_value:
            out.pop()
        elif not is_empty_statement:
            out.append(word)

        if word == "(":
            open_brackets.append(len(out) - 1)
        elif word == ")" and open_brackets:
            start = open_brackets.pop()
            # A row that repeats the one before it adds nothing.
            earlier = last_group.get(len(open_brackets), start)
            if out[earlier:start] == [*out[start:], ","]:
                del out[start - 1 :]
            else:
                last_group[len(open_brackets)] = start
    if out[-1:] == [";"]:
        out.pop()
    return out


def _outline_word(token: Token, dialect: Dialect) -> str:
    if token.kind is Kind.STRING:
        code = unquote(token, dialect)
        if code != HIDDEN:
            return f"<{' '.join(_outline(code, dialect))}>"
    if _is_value(token):
        return HIDDEN
    if token.kind is Kind.QUOTED and not dialect.quotes_keep_case:
        return unquote(token, dialect).upper()
    return token.key or token.text


def _is_value(token: Token) -> bool:
    return token.kind in VALUE_KINDS or token.key in ("NULL", "TRUE", "FALSE", HIDDEN)


@dataclass(slots=True)
class _Masker:
    dialect: Dialect
    parses: bool
    failed_to_parse: bool = False

    def mask(self, sql: str, in_block: bool = False, depth: int = 0) -> str:
        if len(sql) > limits.SCRIPT_CHARACTERS:
            return HIDDEN
        tokens = [token for token in tokenize(sql, self.dialect) if token.kind is not Kind.TEMPLATE_TAG]
        texts = self._mask_tokens(tokens, depth)
        position = {id(token): index for index, token in enumerate(tokens)}
        bad_quote = _first_bad_quote(tokens)
        for part in split_script(tokens, self.dialect, in_block):
            first = position[id(part.tokens[0])]
            end = position[id(part.tokens[-1])] + 1
            if end > bad_quote:
                bad_quote = min(bad_quote, first)
                break
            if _may_hold_bare_values(part) or not self._parses(part, texts[first:end], in_block):
                _hide_after_keywords(tokens, texts, range(first, end))
        _hide_after_keywords(tokens, texts, range(bad_quote, len(tokens)))
        return _join(tokens, texts, sql)

    def _parses(self, part: ScriptPart, texts: list[str], in_block: bool) -> bool:
        if not self.parses:
            return True
        text = _join(part.tokens, list(map(_for_parser, part.tokens, texts)), None)
        check = _is_understood if len(text) > _LONGEST_CACHED else _is_understood_cached
        understood = check(text, self.dialect, part.role, part.nested, in_block)
        self.failed_to_parse |= not understood
        return understood

    def _mask_tokens(self, tokens: Tokens, depth: int) -> list[str]:
        """The text that stands for each token."""
        texts = []
        in_values = in_call = False
        for index, token in enumerate(tokens):
            key = token.key
            if key in ("VALUES", "IN", "SELECT", "FROM", "ON", "RETURNING", ";"):
                in_values = key in ("VALUES", "IN")
            if self.dialect.execute_takes_bare_strings and (key in TSQL_STARTERS or key == ";"):
                in_call = key in ("EXEC", "EXECUTE")

            if token.kind is Kind.STRING:
                texts.append(self._mask_string(tokens, index, depth))
            elif _is_other_literal(tokens, index):
                texts.append(HIDDEN)
            elif (in_call and _is_bare_argument(tokens, index)) or self._may_be_string(tokens, index, in_values):
                texts.append(_HIDDEN_STRING)
            else:
                texts.append(_safe_text(token))
        return texts

    def _may_be_string(self, tokens: Tokens, index: int, in_values: bool) -> bool:
        """Whether a name in double quotes stands where a value could, as in `city = "Oslo"`."""
        if not self.dialect.quoted_names_may_be_strings or not tokens[index].text.startswith('"'):
            return False
        if any(neighbour.key == "." for neighbour in tokens[index - 1 : index + 2]):
            return False
        return in_values or token_at(tokens, index - 1).key in _BEFORE_VALUES

    def _mask_string(self, tokens: Tokens, index: int, depth: int) -> str:
        """A string that holds SQL, such as a procedure's body, keeps that SQL in masked form."""
        if depth >= limits.CALL_DEPTH or not _is_code(tokens, index):
            return _HIDDEN_STRING
        token = tokens[index]
        is_block = tokens[index - 1].key in ("AS", "DO", "PLPGSQL")
        masked = self.mask(unquote(token, self.dialect), is_block, depth + 1)
        if token.text[0] == "$":
            tag = delimiters(token)[0]
            return f"{tag} {masked} {tag}"
        return "'" + masked.replace("'", self.dialect.escaped_quote) + "'"


def _is_other_literal(tokens: Tokens, index: int) -> bool:
    """A number, unreadable text, the password after IDENTIFIED BY, or a template that is more than a name."""
    token = tokens[index]
    if token.kind in (Kind.NUMBER, Kind.BROKEN):
        return True
    if index and tokens[index - 1].key == "BY" and tokens[index - 2].key == "IDENTIFIED":
        return True
    return token.kind is Kind.TEMPLATE and not (len(token.text) < 200 and _PLAIN_TEMPLATE.fullmatch(token.text))


def _safe_text(token: Token) -> str:
    """The text of a token that is no literal, without a batch's count or a stage's path."""
    text = token.text
    if token.kind is Kind.BATCH_END:
        if text[:2].upper() == "GO":
            return "GO"
        return "/" if text == "/" else ";"
    if token.kind is Kind.STAGE:
        return text.partition("/")[0] if text.startswith("@") else _HIDDEN_STRING
    return text


def _is_code(tokens: Tokens, index: int) -> bool:
    before = [token.key for token in tokens[max(index - 2, 0) : index]]
    if not before or token_at(tokens, index + 1).key in ("||", "+"):
        return False  # A part of some SQL cannot be masked by itself.
    if before[-1] == "DO" or (before[-1] == "AS" and tokens[index].text[0] == "$"):
        nearby = tokens[max(index - 40, 0) : index + 20]
        languages = {name.text.strip("'").upper() for word, name in pairwise(nearby) if word.key == "LANGUAGE"}
        return languages <= SQL_LANGUAGES
    return before[-1] in _BEFORE_CODE or before in (["EXEC", "("], ["EXECUTE", "("], ["UNLOAD", "("])


def _is_bare_argument(tokens: Tokens, index: int) -> bool:
    """After EXEC, T-SQL takes a bare word as a string: `EXEC log_in ann, @password = hunter2`."""
    token = tokens[index]
    before = tokens[index - 1]
    if token.kind not in (Kind.WORD, Kind.QUOTED) or token.key in _NOT_ARGUMENTS or before.key in _NOT_ARGUMENTS:
        return False
    if token_at(tokens, index + 1).key == ":":
        return False  # A label, which ends the call.
    if before.key == "=":
        return tokens[index - 3].key not in ("EXEC", "EXECUTE")  # `EXEC @status = log_in` names the procedure.
    return before.key == "," or before.kind in (Kind.WORD, Kind.QUOTED)


def _may_hold_bare_values(part: ScriptPart) -> bool:
    """Whether this is a statement that is told by its first words alone, such as `SET password=hunter2`."""
    first, *others = part.tokens[:12]
    keys = {token.key for token in others}
    if part.role != "statement":
        return False
    if first.key in ("CREATE", "ALTER"):
        return not keys & {"TABLE", "VIEW"} or others[0].key in ("USER", "ROLE", "SESSION", "SYSTEM")
    if first.key == "SET":
        sets_variable = part.nested or token_at(others, 0).kind is Kind.VARIABLE
        return not sets_variable and "SEARCH_PATH" not in keys
    return first.key in _UNPARSED and not part.nested


def _first_bad_quote(tokens: Tokens) -> int:
    """Where quoting goes wrong. From there on, what looks like code may be the inside of a string."""
    for index, token in enumerate(tokens):
        if token.kind is Kind.BROKEN or token.key == "\\":
            return index
        if token.kind is Kind.STRING and index + 1 < len(tokens):
            following = tokens[index + 1]
            if following.kind is Kind.WORD and token.touches(following) and following.key not in _KEYWORDS:
                return index
    return len(tokens)


def _for_parser(token: Token, text: str) -> str:
    """What the parser sees. It holds no value, so statements that differ only in their values share one check."""
    if token.kind is Kind.STRING:
        return "''"
    if text == HIDDEN and token.text != HIDDEN:
        return "1"
    return text


def _is_understood(text: str, dialect: Dialect, role: Role, nested: bool, in_block: bool) -> bool:
    tokens = tokenize(text, dialect)
    if not tokens:
        return False
    statements = Script(Namespace(dialect)).read_one(ScriptPart(role, tokens, nested), in_block)
    return all(statement.kind != "unknown" for statement in statements)


_is_understood_cached = lru_cache(maxsize=512)(_is_understood)


def _hide_after_keywords(tokens: Tokens, texts: list[str], indexes: range) -> None:
    """Keep the keywords that open a statement, and put one mark in the place of all the rest."""
    closed = False
    for index in indexes:
        if closed:
            texts[index] = ""
        elif tokens[index].key not in _KEYWORDS or tokens[index].kind is not Kind.WORD:
            texts[index] = HIDDEN
            closed = True


def _join(tokens: Tokens, texts: list[str], sql: str | None) -> str:
    """The texts, with the script's own spacing between them wherever that is only white space."""
    out: list[str] = []
    before = None
    for token, text in zip(tokens, texts, strict=True):
        if not text:
            continue
        if before and not before.touches(token):
            out.append(_spacing(before, token, sql))
        out.append(text)
        before = token
    return "".join(out)


def _spacing(before: Token, token: Token, sql: str | None) -> str:
    if not sql:
        return " "
    gap = sql[before.start + len(before.text) : token.start]
    if gap.isspace():
        return gap
    # The gap holds a comment, or something that was hidden.
    if "\n" in gap:
        return "\n"
    return "" if token.key == ";" else " "
