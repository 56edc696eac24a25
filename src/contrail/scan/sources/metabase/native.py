"""The SQL of a native query, with its tags filled in and all its optional parts."""

import re
from collections.abc import Callable
from itertools import count

from contrail.scan.sources.bi.templates import UNKNOWN, VALUE
from contrail.scan.sources.metabase.client import Json, Snippet

Tags = Json | list[Json] | None

_MOST_SNIPPETS = 1000
"""In one query. Snippets may hold each other."""
_PIECE = re.compile(r"\{\{([^{}]*)\}\}|\[\[|\]\]|[\[\]]|'[^']*'|--[^\n]*")


def filled(
    text: str, tags: Tags, find_snippet: Callable[[Json], Snippet | None], spell: Callable[[Json], str | None]
) -> str:
    """`spell` gives the text for a tag that stands for a card, a table or a field, and None for any other."""
    snippets = count()

    def fill(text: str, known: dict[str, Json]) -> str:
        opened: list[str] = []

        def replacement(piece: re.Match[str]) -> str:
            if piece[1] is None:
                return _without_option_marks(piece[0], opened)
            tag = _tag(piece[1].strip(), known)
            if tag.get("type") != "snippet":
                return spell(tag) or VALUE
            snippet = find_snippet(tag) if next(snippets) < _MOST_SNIPPETS else None
            if snippet is None:
                return f"(SELECT 1 FROM {UNKNOWN})"
            return fill(snippet.content, _by_name(snippet.template_tags) | known)

        return _PIECE.sub(replacement, text)

    return fill(text, _by_name(tags))


def _without_option_marks(piece: str, opened: list[str]) -> str:
    """`[[ ... ]]` is an optional part, but `a[b[1]]` is SQL."""
    if piece in ("[", "[["):
        opened.append(piece)
        return "[" if piece == "[" else " "
    if piece == "]]" and opened[-1:] == ["[["]:
        opened.pop()
        return " "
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
