"""The regular expressions that the lexer uses for a dialect."""

import re
from functools import cache
from typing import Final, NamedTuple

from contrail.sql.dialect import Dialect

_NEVER: Final = "(?!)"
_JINJA: Final = r"\{\{[-+]?\s*[A-Za-z_(](?:[^{}]|\{[^{}]{0,200}\}){0,1000}?\}\}"
_LETTER: Final = r"(?:[^\W\d]|[^\x00-\x7f\s\ufeff])"
_NUMBER: Final = r"0[xX][0-9a-fA-F]+|(?:\d+(?:_\d+)*(?:\.(?!\.)\d*)?|(?<![\w)\]\"`.])\.\d+)(?:[eE][-+]?\d+)?"
_DOLLAR_NAME: Final = r"\$\w+(?![\w$])"
_STAGE: Final = r"@[^\s,;()]+|(?:file|s3|gcs|azure)://[^\s;]+"
_SYMBOL: Final = r"::|:=|=>|<=>|<>|!=|<=|>=|->>|->|\|\||\|>|%%|\.\.|[^\s\ufeff]"
_QUOTED_NAMES: Final = {
    '"': r'"[^"]*(?:""[^"]*)*"',
    "`": r"`[^`]*(?:``[^`]*)*`",
    "[": r"\[[^\]]*(?:\]\][^\]]*)*\]",
}
_VARIABLES: Final = {"@": r"@@?\w[\w$]*", "$": _DOLLAR_NAME, None: _NEVER}


class Patterns(NamedTuple):
    token: re.Pattern[str]
    """One token. The group that matched is named for its kind."""
    row: re.Pattern[str]
    """One row of constants after VALUES. Its group is the comma before it."""
    client_command: re.Pattern[str]


@cache
def patterns_of(dialect: Dialect, has_templates: bool) -> Patterns:
    comments = "|".join(dialect.line_comments)
    # The first that matches is taken.
    kinds = {
        "comment": rf"(?:{comments})[^\r\n]*|\{{\#.*?\#\}}",
        "block_comment": r"/\*",
        "string": _strings(dialect),
        "template": _templates(dialect) if has_templates else _NEVER,
        "stage": _STAGE if dialect.has_stages else _NEVER,
        "word": _words(dialect),
        "number": _numbers(dialect),
        "quoted": "|".join(_QUOTED_NAMES[quote] for quote in dialect.identifier_quotes),
        "template_tag": r"\{%.*?%\}",
        "placeholder": _placeholders(dialect),
        "variable": _VARIABLES[dialect.variable_sign],
        "broken": _unclosed(dialect),
        "symbol": _SYMBOL,
    }
    token = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items())
    return Patterns(
        token=re.compile(rf"[\s\ufeff]*(?:{token})", re.DOTALL),
        row=re.compile(_row_of_constants(dialect), re.DOTALL),
        client_command=re.compile(dialect.client_commands or _NEVER, re.IGNORECASE | re.MULTILINE),
    )


def _strings(dialect: Dialect) -> str:
    quotes = [quote for quote in "'\"" if quote not in dialect.identifier_quotes]
    forms = []
    if dialect.triple_quotes:
        forms += [rf"[rRbB]{{0,2}}{quote * 3}(?:[^\\]|\\.)*?{quote * 3}" for quote in quotes]
    if dialect.raw_strings:
        forms += [f"[rR]{quote}[^{quote}]*{quote}" for quote in quotes]
    if dialect.q_quotes:
        forms.append(r"[nN]?[qQ]'(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<mark>[^\s\[{(<]).*?(?P=mark))'")
    if dialect.dollar_quotes:
        forms.append(r"(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)")
    forms.append("[eE]" + _string("'", backslashes=True))
    prefix = r"(?:[nNxXbBrR]|[rR][bB]|[bB][rR]|[uU]&|_(?:utf8|latin|binary|ascii)\w*)?"
    forms += [prefix + _string(quote, dialect.backslash_escapes) for quote in quotes]
    return "|".join(forms)


def _string(quote: str, backslashes: bool) -> str:
    plain = f"[^{quote}{{]*"
    escape = quote * 2
    if backslashes:
        plain = rf"[^{quote}\\{{]*"
        escape += r"|\\."
    # Jinja inside a string may hold quotes of its own.
    return rf"{quote}{plain}(?:(?:{escape}|{_JINJA}|(?!{_JINJA})\{{){plain})*{quote}"


def _templates(dialect: Dialect) -> str:
    """`{{ ds }}`, `${day}` and `$(day)`, with the rest of any name that they are a part of."""
    forms = [_JINJA, r"\{\{[^{}]{0,200}\}\}", r"\$\{[^{}\n]{1,200}\}", r"\$\(\w+\)"]
    if dialect.ampersand_templates:
        forms.append(r"(?<!&)&&?[A-Za-z]\w*(?:\.(?=\.))?")
    return rf"\w*(?:(?:{'|'.join(forms)})\w*)+"


def _words(dialect: Dialect) -> str:
    signs = "$#" if dialect.hash_inside_names else "$"
    word = rf"{_LETTER}[\w{signs}\u0300-\u1dff]*"
    if dialect.hash_starts_names:
        word += r"|\#{1,2}\w+"
    if dialect.q_quotes:
        word = f"(?![nN]?[qQ]')(?:{word})"  # That opens a string which is never closed.
    if dialect.digit_starts_names:
        word += r"|(?!0[xXbB]|\d+[eE][-+]?\d|\d+(?i:bd|[lsydf])\b)\d+[A-Za-z_]\w*"
    return word


def _numbers(dialect: Dialect) -> str:
    number = rf"(?:{_NUMBER})(?:(?:BD|bd|[LlSsYyDdFf])\b)?"
    if dialect.money_literals:
        return r"\$?" + number
    return number


def _placeholders(dialect: Dialect) -> str:
    forms = [
        r"%\([^()\s]+\)[sdbt]",  # %(name)s
        r"(?<![\w)])%[sdbt]\b",  # %s, but not the modulo in a%b
        r"(?<![\w)\]\"'`:}]):(?:[^\W\d]\w*|\d+)(?![\w\]])",  # :name, but not a path or a slice
        dialect.question_mark,
        *dialect.placeholders,
        r"\{(?:[A-Za-z_][\w.]*)?\}",  # {name}
    ]
    if dialect.variable_sign != "$":
        forms.append(_DOLLAR_NAME)
    return "|".join(forms)


def _unclosed(dialect: Dialect) -> str:
    """An opening mark that no other pattern took, with all that follows it."""
    openers = [r"(?:[nN]?[qQ])?['\"`]", r"\{[%#]"]
    if "[" in dialect.identifier_quotes:
        openers.append(r"\[")
    if dialect.dollar_quotes:
        openers.append(r"\$\w*\$")
    return f"(?:{'|'.join(openers)}).*"


def _row_of_constants(dialect: Dialect) -> str:
    text = "[^']*(?:''[^']*)*"
    if dialect.backslash_escapes:
        text = r"[^'\\]*(?:(?:''|\\.)[^'\\]*)*"
    named = r"(?i:NULL|TRUE|FALSE|DEFAULT|CURRENT_TIMESTAMP|NOW\(\))"
    constant = rf"\s*(?:(?i:N|DATE |TIMESTAMP )?'{text}'|-?\d+(?:\.\d+)?|{named}|%s|\?|\$\d+)(?:::\w+)?\s*"
    return rf"\s*(,?)\s*\({constant}(?:,{constant})*\)"
