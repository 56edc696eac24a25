"""Shorten a script whose statements differ only in their values, as a dump's thousands of INSERTs do."""

import re

MIN_CHARACTERS = 2_000
COPIES_KEPT = 2
"""With one, a script could be taken for a single statement, whose rows the driver has counted."""

# Dialects disagree on what a backslash before a quote means, so a statement that has one is left as it is.
_TEXT = r"""'[^'\\]*(?:(?:\\[^']|'')[^'\\]*)*'(?!')"""
_PLAIN = r"""[^'"`;$/\#-]"""
_NAME = r"""(?:"[\w .$-]+"|`[\w .$-]+`)"""
_CHANGE = re.compile(
    rf"""(?isx) (?<![^;]) \s*
    (?P<head> (?:INSERT|REPLACE) \s (?:{_PLAIN}|{_NAME}){{1,5000}}? \b VALUES \b
            | UPDATE \s (?:{_PLAIN}|{_NAME}){{1,500}}? \b SET \b
            | DELETE \s (?:{_PLAIN}|{_NAME}){{1,500}}? \b WHERE \b )
    (?P<rest> {_PLAIN}* (?: (?:{_TEXT}|{_NAME}|-(?!-)) {_PLAIN}* )* ) ;"""
)
_VALUE = re.compile(rf"(?i)({_NAME})|-?(?:{_TEXT}|(?<![\w.])\d[\w.]*|\b(?:NULL|TRUE|FALSE)\b)")
_ROWS_OF_VALUES = re.compile(rf"[-\s\d(),.]*(?:(?:{_TEXT}|NULL|null)[-\s\d(),.]*)*")
_VALUES_IN_A_ROW = re.compile(r"\?(?:\s*,\s*\?)+")
_MAY_NAME_MORE = re.compile(r"(?i)\b(?:SELECT|FROM|USING|BY)\b|\b(?!IN\b|AND\b|OR\b)\w+\s*\((?!\))")
"""A value in these places may name a file, a table or a column."""


def without_repeats(sql: str) -> str:
    """Among plain changes that follow one another, only the first of each form can add to the lineage.

    >>> without_repeats("".join(f"INSERT INTO t VALUES ({n}, 'a');" for n in range(100)))
    "INSERT INTO t VALUES (0, 'a');INSERT INTO t VALUES (1, 'a');"
    """
    if len(sql) < MIN_CHARACTERS:
        return sql
    kept = []
    copies: dict[tuple[str, str], int] = {}
    position = 0
    for change in _CHANGE.finditer(sql):
        if change.start() > position:  # another kind of statement may have dropped or emptied a table
            kept.append(sql[position : change.start()])
            copies.clear()
        position = change.end()
        form = (change["head"], _form_of(change["rest"]))
        copies[form] = copies.get(form, 0) + 1
        if copies[form] == 1 and _MAY_NAME_MORE.search(form[1]):
            copies.clear()
        if copies.get(form, 0) <= COPIES_KEPT:
            kept.append(change[0])
    return "".join(kept) + sql[position:]


def _form_of(text: str) -> str:
    if _ROWS_OF_VALUES.fullmatch(text):  # the commonest case, at a third of the cost
        return ""
    return _VALUES_IN_A_ROW.sub("?", _VALUE.sub(r"\1?", text))
