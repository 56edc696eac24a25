"""Hand a query to sqlglot in a form that it can parse.

sqlglot never sees a string's value, so its errors and its log cannot quote one, and queries that differ only in their
strings, or in the numbers that they compare with, share one parse.
"""

from functools import cache, lru_cache
from typing import Final, NamedTuple

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect as Grammar

from contrail.sql import limits
from contrail.sql.dialects import words
from contrail.sql.reading import Reading
from contrail.sql.text.cursor import CLOSERS, END, OPENERS, UNKNOWN_NAME, is_templated
from contrail.sql.text.lexer import Kind, Token, Tokens, unquote
from contrail.sql.text.rewrites import rewrite
from contrail.sql.types import Problem, Unreadable

# Made-up names for what sqlglot must not see, or would change.
_STRING_MARK: Final = "__contrail_"
_VARIABLE_MARK: Final = "__contrail_variable_"
_HASH_MARK: Final = "__contrail_hash_"
_AT_MARK: Final = "__contrail_at_"

_BACKTICK_GRAMMARS: Final = frozenset({"bigquery", "mysql", "hive", "spark", "databricks"})
_BEFORE_TABLES: Final = frozenset({"FROM", "JOIN", "."})
_BEFORE_LISTS: Final = frozenset({"IN", "VALUES", "TOP"})
_PREFIX_OPERATORS: Final = frozenset({"NOT", "-", "+", "~", "!", "INTERVAL", "PRIOR"})
_COMPARISONS: Final = words("= <> != < > <= >= BETWEEN AND")
_LINKS: Final = words(":: [ . -> ->> := ? : AT IS COLLATE")
_SEPARATORS: Final = words(", + - * / || = AND OR WHEN THEN SELECT FROM JOIN ON")
_STRUCTURAL: Final = _PREFIX_OPERATORS | _LINKS | _SEPARATORS | OPENERS | CLOSERS | words("CASE END < > USING")
_LONGEST_CACHED: Final = 4000


class Parsed(NamedTuple):
    tree: exp.Expr
    strings: list[str]


def parse(tokens: Tokens, reading: Reading) -> Parsed:
    _check_nesting(tokens)
    tokens = rewrite(tokens, reading.dialect)
    if len(tokens) > limits.QUERY_TOKENS:
        raise Unreadable(f"a query has more than {limits.QUERY_TOKENS:,} tokens", Problem.OVER_LIMIT)
    for grammar in reading.dialect.parsers:
        text, strings = _render(tokens, reading, "`" if grammar in _BACKTICK_GRAMMARS else '"')
        tree = (_parse_cached if len(text) <= _LONGEST_CACHED else _parse_text)(text, grammar)
        if tree is not None:
            return Parsed(tree, strings)
    raise Unreadable(f"the statement does not parse as {reading.dialect.name} SQL")


def string_in(name: str, strings: list[str]) -> str | None:
    """The string that a literal or an identifier in a parsed tree stands for."""
    index = name[len(_STRING_MARK) :]
    return strings[int(index)] if name.lower().startswith(_STRING_MARK) and index.isdigit() else None


def variable_name(name: str) -> str | None:
    """The variable that an identifier in a parsed tree stands for."""
    return bytes.fromhex(name[len(_VARIABLE_MARK) :]).decode() if name.lower().startswith(_VARIABLE_MARK) else None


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
    tree = trees[0] if len(trees) == 1 else None
    return tree if isinstance(tree, exp.Query | exp.Values | exp.Pivot) else None


_parse_cached = lru_cache(maxsize=256)(_parse_text)
forget_parses = _parse_cached.cache_clear


def _check_nesting(tokens: Tokens) -> None:
    """The compiled parser has no guard against overflowing the stack, and is quadratic in a chain of suffixes."""
    brackets = cases = types = prefixes = links = joins = 0
    before = ""
    for token in tokens:
        key = token.key
        if key not in _STRUCTURAL:
            prefixes, before = 0, key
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
        elif key in ("CASE", "END"):
            cases = max(cases + (1 if key == "CASE" else -1), 0)
        elif (key == "<" and before in ("STRUCT", "ARRAY", "MAP")) or (key == ">" and types):
            types += 1 if key == "<" else -1
        elif key in ("JOIN", "ON", "USING", "SELECT"):
            joins = joins + 1 if key == "JOIN" else 0
        if max(brackets + cases + types + prefixes + joins, links) > limits.NESTING:
            raise Unreadable(f"a query is nested more than {limits.NESTING} deep", Problem.OVER_LIMIT)
        before = key


def _render(tokens: Tokens, reading: Reading, quote: str) -> tuple[str, list[str]]:
    dialect = reading.dialect
    out: list[str] = []
    strings: list[str] = []
    word, symbol, end = Kind.WORD, Kind.SYMBOL, -1
    for index, token in enumerate(tokens):
        kind, text, _, start, _ = token
        if start != end or start < 0:
            out.append(" ")
        end = start + len(text) if start >= 0 else -1
        if kind is word:
            text = f"{quote}{text}{quote}" if text[0].isdigit() else text.replace("#", _HASH_MARK)
        elif kind is symbol:
            text = "%" if text == "%%" else " -" if text == "-" and out[-1:] == ["-"] else text
        elif kind is Kind.NUMBER and tokens[index - 1].key in _COMPARISONS:
            text = "0"
        elif kind is Kind.NUMBER:
            # BigQuery has no suffixes, and its `project-1.d.orders` holds what looks like one.
            text = text if text[:2].lower() == "0x" or dialect.name == "bigquery" else text.strip("$BDbdLlSsYyFf")
        elif kind is Kind.QUOTED:
            name = unquote(token, dialect).replace("#", _HASH_MARK)
            text = quote + (UNKNOWN_NAME if is_templated(name) else name.replace(quote, quote * 2)) + quote
        elif kind is Kind.STRING or kind is Kind.STAGE:
            mark = quote if _is_string_alias(tokens, index, dialect.name) else "'"
            text = f" {mark}{_STRING_MARK}{len(strings)}{mark} "
            strings.append(unquote(token, dialect))
        else:
            following = tokens[index + 1] if index + 1 < len(tokens) else END
            text = _render_unknown(token, tokens[max(index - 4, 0) : index], following, reading)
        out.append(text)
    return "".join(out), strings


def _is_string_alias(tokens: Tokens, index: int, dialect: str) -> bool:
    """`AS 'total'`, or T-SQL's `SELECT 'total' = ...`."""
    before, *after = (token.key for token in tokens[index - 1 : index + 2]) if index else ("",)
    if dialect == "tsql" and after[1:] == ["="]:
        is_after_top = index > 1 and tokens[index - 2].key == "TOP"
        return is_after_top or before in ("SELECT", ",", "DISTINCT", "PERCENT", "TIES", ")")
    return before == "AS" and dialect in ("mysql", "tsql", "sqlite")


def _render_unknown(token: Token, earlier: Tokens, following: Token, reading: Reading) -> str:
    """A placeholder, a template or a variable, as something that parses in its place."""
    keys = ["", "", "", "", *(token.key for token in earlier)]
    before = keys[-1]
    if token.kind is Kind.VARIABLE and token.text[1:].isdigit() and token.text[0] == "$":
        return f'"{token.text}"'
    if token.kind is Kind.VARIABLE and reading.dialect.name in ("spark", "databricks"):
        return ""  # A table's version, as in orders@v3.
    if token.kind is Kind.VARIABLE and reading.dialect.name == "oracle":
        return token.text.replace("@", _AT_MARK)
    if token.kind is Kind.VARIABLE or reading.variable(token.text):
        name = _VARIABLE_MARK + token.text.encode(errors="replace").hex()
        return f"({name})" if before == "TOP" else name
    is_operand = before == "FROM" and (keys[-2] == "DISTINCT" or keys[-4] in ("EXTRACT", "SUBSTRING", "TRIM"))
    if (before in _BEFORE_TABLES and not is_operand) or before == "AS" or following.key == ".":
        return UNKNOWN_NAME
    if before in _BEFORE_LISTS:
        return " (0) "
    return " 0 " if before in ("LIMIT", "OFFSET", "FIRST", "NEXT") else " '0' "
