"""The SQL of a native query, with its tags filled in."""

import re
from collections.abc import Callable
from itertools import count

from contrail.scan.sources.bi.templates import UNKNOWN, VALUE, Variant
from contrail.scan.sources.metabase.client import Json, Snippet

Tags = Json | list[Json] | None

_MOST_SNIPPETS = 1000
"""In one query, with those that they hold."""
_PIECE = re.compile(r"\{\{([^{}]*)\}\}|\[\[|\]\]|[\[\]]|^[ \t]*--(?:(?!\]\])[^\n])*", re.MULTILINE)
_BEGIN, _END = "\x02", "\x03"
_OPTIONAL = re.compile(f"{_BEGIN}[^{_BEGIN}{_END}]*{_END}")


def variants(
    text: str, tags: Tags, find_snippet: Callable[[Json], Snippet | None], spell: Callable[[Json], str | None]
) -> list[Variant]:
    """With its optional parts, and without them: one may hide a default, as in `[[ {{day}} --]] CURRENT_DATE`.

    `spell` gives the text for a tag that stands for a card, a table or a field, and None for any other.
    """
    snippets = count()

    def fill(text: str, known: dict[str, Json], within: tuple[int, ...]) -> str:
        opened: list[str] = []

        def replacement(piece: re.Match[str]) -> str:
            if piece[1] is None:
                return _with_option_marks(piece[0], opened)
            tag = _tag(piece[1].strip(), known)
            if tag.get("type") != "snippet":
                return spell(tag) or VALUE
            snippet = find_snippet(tag) if next(snippets) < _MOST_SNIPPETS else None
            if snippet is None or snippet.id in within:
                return f"(SELECT 1 FROM {UNKNOWN})"
            return fill(snippet.content, _by_name(snippet.template_tags) | known, (*within, snippet.id))

        return _PIECE.sub(replacement, text)

    marked = fill(text, _by_name(tags), ())
    blanks = str.maketrans(_BEGIN + _END, "  ")
    longest, shortest = marked.translate(blanks), _OPTIONAL.sub(" ", marked).translate(blanks)
    return [Variant(longest, frozenset([1])), Variant(shortest)]


def _with_option_marks(piece: str, opened: list[str]) -> str:
    """`[[ ... ]]` is an optional part, but `a[b[1]]` is SQL."""
    if piece in ("[", "[["):
        opened.append(piece)
        return "[" if piece == "[" else _BEGIN
    if piece == "]]" and opened[-1:] == ["[["]:
        opened.pop()
        return _END
    if piece in ("]", "]]"):
        del opened[-len(piece) :]
    return piece


def _tag(name: str, known: dict[str, Json]) -> Json:
    """A tag's name alone tells a card and a snippet."""
    if name in known:
        return known[name]
    if card := re.match(r"#(\d{1,18})", name):
        return {"type": "card", "card-id": int(card[1])}
    if name.startswith("snippet:"):
        return {"type": "snippet", "snippet-name": name.removeprefix("snippet:").strip()}
    return {}


def _by_name(tags: Tags) -> dict[str, Json]:
    if isinstance(tags, list):
        return {str(tag.get("name")): tag for tag in tags}
    return {name: tag for name, tag in (tags or {}).items() if isinstance(tag, dict)}
