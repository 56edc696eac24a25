"""Hand a query to sqlglot in a form that it can parse.

sqlglot never sees a string's value, so its errors and its log cannot quote one, and queries that differ only in their
strings, or in the numbers that they compare with, share one parse.
"""

from functools import cache, lru_cache
from typing import Final, NamedTuple

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect as Grammar

from contrail.sql import limits
from contrail.sql.dialect import Dialect, words
from contrail.sql.reading import Reading
from contrail.sql.text.cursor import CLOSERS, OPENERS, UNKNOWN_NAME, is_templated, token_at
from contrail.sql.text.lexer import Kind, Tokens, unquote
from contrail.sql.text.rewrites import rewrite
from contrail.sql.types import Problem, Unreadable

# Made-up names for what sqlglot must not see, or would change.
_STRING_MARK: Final = "__contrail_"
_VARIABLE_MARK: Final = "__contrail_variable_"
_HASH_MARK: Final = "__contrail_hash_"
_AT_MARK: Final = "__contrail_at_"

_BEFORE_LISTS: Final = frozenset({"IN", "VALUES", "TOP"})
_PREFIX_OPERATORS: Final = frozenset({"NOT", "-", "+", "~", "!", "INTERVAL", "PRIOR"})
_COMPARISONS: Final = words("= <> != < > <= >= BETWEEN AND")
_LINKS: Final = words(":: [ . -> ->> := ? : AT IS COLLATE")
_SEPARATORS: Final = words(", + - * / || = AND OR WHEN THEN SELECT FROM JOIN ON")
_STRUCTURAL: Final = _PREFIX_OPERATORS | _LINKS | _SEPARATORS | OPENERS | CLOSERS | words("CASE END < > USING")
_BEFORE_OPERANDS: Final = words("NOT CASE INTERVAL DATE TIMESTAMP BINARY PRIOR")
_LONGEST_CACHED: Final = 4000


class Parsed(NamedTuple):
    tree: exp.Expr
    strings: list[str]


def parse(tokens: Tokens, reading: Reading) -> Parsed:
    _check_nesting(tokens)
    tokens = rewrite(tokens, reading.dialect)
    if len(tokens) > limits.QUERY_TOKENS:
        raise Unreadable(f"a query has more than {limits.QUERY_TOKENS:,} tokens", Problem.OVER_LIMIT)
    for grammar in reading.dialect.grammars:
        text, strings = _render(tokens, reading, grammar.quote)
        parse_text = _parse_cached if len(text) <= _LONGEST_CACHED else _parse_text
        tree = parse_text(text, grammar.name)
        if tree is not None:
            return Parsed(tree, strings)
    raise Unreadable(f"the statement does not parse as {reading.dialect.name} SQL")


def string_in(name: str, strings: list[str]) -> str | None:
    """The string that a literal or an identifier in a parsed tree stands for."""
    index = name[len(_STRING_MARK) :]
    if name.lower().startswith(_STRING_MARK) and index.isdigit():
        return strings[int(index)]
    return None


def variable_name(name: str) -> str | None:
    """The variable that an identifier in a parsed tree stands for."""
    if not name.lower().startswith(_VARIABLE_MARK):
        return None
    return bytes.fromhex(name[len(_VARIABLE_MARK) :]).decode()


def written_name(name: str) -> str:
    return name.replace(_HASH_MARK, "#").replace(_AT_MARK, "@")


@cache
def _grammar(name: str) -> Grammar:
    return Grammar.get_or_raise(name)


def _parse_text(text: str, grammar_name: str) -> exp.Expr | None:
    grammar = _grammar(grammar_name)
    try:
        tokens = grammar.tokenize(text)
        # Nodes that backtracking throws away count too, so this also ends a parse that has gone exponential.
        trees = grammar.parser(max_nodes=20 * len(tokens) + 20_000).parse(tokens, text)
    except Exception as error:  # Besides its own errors, sqlglot raises IndexError and the like on malformed calls.
        if isinstance(error.__cause__ or error, RecursionError):
            raise RecursionError from None
        return None
    if len(trees) == 1 and isinstance(trees[0], exp.Query | exp.Values | exp.Pivot):
        return trees[0]
    return None


_parse_cached = lru_cache(maxsize=256)(_parse_text)
forget_parses = _parse_cached.cache_clear


def _check_nesting(tokens: Tokens) -> None:
    """The compiled parser has no guard against overflowing the stack, and is quadratic in a chain of suffixes."""
    brackets = cases = 0
    types = 0  # ARRAY<ARRAY<...
    prefixes = 0  # NOT NOT NOT ...
    links = 0  # a::text::text...
    joins = 0  # JOIN b JOIN c ..., with no ON so far
    before = ""
    for token in tokens:
        key = token.key
        if key not in _STRUCTURAL:
            prefixes = 0
            before = key
            continue
        prefixes = prefixes + 1 if key in _PREFIX_OPERATORS else 0
        if key in _LINKS:
            links += 1
        elif key in _SEPARATORS:
            links = 0
        if key in OPENERS:
            brackets += 1
        elif key in CLOSERS:
            brackets -= 1
        elif key == "CASE":
            cases += 1
        elif key == "END" and cases:
            cases -= 1
        elif key == "<" and before in ("STRUCT", "ARRAY", "MAP"):
            types += 1
        elif key == ">" and types:
            types -= 1
        elif key == "JOIN":
            joins += 1
        elif key in ("ON", "USING", "SELECT"):
            joins = 0
        if max(brackets + cases + types + prefixes + joins, links) > limits.NESTING:
            raise Unreadable(f"a query is nested more than {limits.NESTING} deep", Problem.OVER_LIMIT)
        before = key


def _render(tokens: Tokens, reading: Reading, quote: str) -> tuple[str, list[str]]:
    """The text for sqlglot, and the strings that were taken out of it."""
    dialect = reading.dialect
    out: list[str] = []
    strings: list[str] = []
    word, symbol = Kind.WORD, Kind.SYMBOL  # Looking up an enum's member for each token is slow.
    end = -1
    for index, (kind, text, _, start, _) in enumerate(tokens):
        # Tokens that touch in the script touch here too. One that a rewrite made has no place in the script.
        if start != end or start < 0:
            out.append(" ")
        end = start + len(text) if start >= 0 else -1

        if kind is word and text[0].isdigit():
            text = f"{quote}{text}{quote}"
        elif kind is word:
            text = text.replace("#", _HASH_MARK)
        elif kind is symbol:
            if text == "%%":
                text = "%"  # As a driver's format string escapes it.
            elif text == "-" and out[-1] == "-":
                text = " -"  # Or else it would start a comment.
        elif kind is Kind.NUMBER:
            text = _render_number(text, tokens[index - 1].key, dialect)
        elif kind is Kind.QUOTED:
            text = _render_quoted(unquote(tokens[index], dialect), quote)
        elif kind is Kind.STRING or kind is Kind.STAGE or kind is Kind.CALL:
            mark = quote if _is_string_alias(tokens, index, dialect) else "'"
            text = f" {mark}{_STRING_MARK}{len(strings)}{mark} "
            strings.append(unquote(tokens[index], dialect))
        else:
            text = _render_unknown(tokens, index, reading)
        out.append(text)
    return "".join(out), strings


def _render_number(text: str, before: str, dialect: Dialect) -> str:
    if before in _COMPARISONS:
        return "0"
    if text[:2].lower() == "0x" or not dialect.number_suffixes:
        return text
    return text.strip("$BDbdLlSsYyFf")


def _render_quoted(name: str, quote: str) -> str:
    if is_templated(name):
        name = UNKNOWN_NAME
    return quote + name.replace("#", _HASH_MARK).replace(quote, quote * 2) + quote


def _is_string_alias(tokens: Tokens, index: int, dialect: Dialect) -> bool:
    """`AS 'total'`, or `SELECT 'total' = ...`."""
    before = token_at(tokens, index - 1).key
    if dialect.aliases_before_equals and token_at(tokens, index + 1).key == "=":
        is_after_top = token_at(tokens, index - 2).key == "TOP"
        return is_after_top or before in ("SELECT", ",", "DISTINCT", "PERCENT", "TIES", ")")
    return before == "AS" and dialect.string_aliases


def _render_unknown(tokens: Tokens, index: int, reading: Reading) -> str:
    """A placeholder, a template or a variable, as something that parses in its place."""
    token = tokens[index]
    before = token_at(tokens, index - 1).key
    if token.kind is Kind.VARIABLE:
        if token.text[0] == "$" and token.text[1:].isdigit():
            return f'"{token.text}"'  # A column by its position.
        if reading.dialect.table_versions:
            return ""
        if reading.dialect.database_links:
            return token.text.replace("@", _AT_MARK)
    if token.kind is Kind.VARIABLE or reading.variable(token.text):
        name = _VARIABLE_MARK + token.text.encode(errors="replace").hex()
        return f"({name})" if before == "TOP" else name
    if token.text == "?" and _is_between_operands(tokens, index):
        return " + "  # PostgreSQL's `tags ? name`.
    if _stands_for_name(tokens, index):
        return UNKNOWN_NAME
    if before in _BEFORE_LISTS:
        return " (0) "
    if before in ("LIMIT", "OFFSET", "FIRST", "NEXT"):
        return " 0 "
    return " '0' "


def _is_between_operands(tokens: Tokens, index: int) -> bool:
    """Asked of names alone, since a placeholder may stand between two keywords."""
    before, after = token_at(tokens, index - 1), token_at(tokens, index + 1)
    ends_operand = token_at(tokens, index - 2).key in (".", "::", "WHERE", "WHEN", "ON") and before.kind is Kind.WORD
    return ends_operand and before.key not in _BEFORE_OPERANDS and after.kind in (Kind.WORD, Kind.QUOTED)


def _stands_for_name(tokens: Tokens, index: int) -> bool:
    before = token_at(tokens, index - 1).key
    if before == "AS" or token_at(tokens, index + 1).key == ".":
        return True
    if before == "FROM":
        # `IS DISTINCT FROM ?` and `EXTRACT(day FROM ?)` take a value.
        is_comparison = token_at(tokens, index - 2).key == "DISTINCT"
        is_argument = token_at(tokens, index - 4).key in ("EXTRACT", "SUBSTRING", "TRIM")
        return not is_comparison and not is_argument
    return before in ("JOIN", ".")
