"""Rewrites that are simple enough to be one line: a pattern of tokens, and its replacement.

| In a pattern | Matches |
|---|---|
| `A|B` | either keyword |
| `_` | any name or value |
| `()` | a bracketed group |
| `$` | the end of the query |
| a final `^` | that token, which is then left in place |

In a replacement, `$2` is what the pattern's second item matched. So `("ONLY ( _ )", "$3")` turns `ONLY (orders)` into
`orders`.
"""

from functools import partial

from contrail.sql.dialect import Rewrite
from contrail.sql.text.cursor import Cursor
from contrail.sql.text.lexer import Kind, Tokens, keywords


def phrase(pattern: str, replacement: str) -> Rewrite:
    items = pattern.split()
    first_keys = frozenset(items[0].split("|"))
    return Rewrite(first_keys, partial(_replace, items, replacement.split()))


def _replace(pattern: list[str], replacement: list[str], cursor: Cursor) -> Tokens | None:
    matched: list[Tokens] = []
    for item in pattern:
        start = cursor.position
        if not _fits(item.rstrip("^"), cursor):
            return None
        if item == "()":
            cursor.skip()
        elif not item.endswith("^"):
            cursor.next()
        matched.append(cursor.since(start))

    out: Tokens = []
    for word in replacement:
        if word.startswith("$"):
            out += matched[int(word[1:]) - 1]
        else:
            out += keywords(word)
    return out


def _fits(item: str, cursor: Cursor) -> bool:
    if item == "$":
        return not cursor
    if item == "_":
        return cursor.peek().kind is not Kind.SYMBOL
    if item == "()":
        return cursor.key == "("
    return cursor.key in item.split("|")
