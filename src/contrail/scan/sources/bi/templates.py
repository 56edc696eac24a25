"""The SQL that a template in Jinja or Liquid may give. Nothing is run: each branch stands in some variant."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

UNKNOWN = "contrail_unknown_text"
"""Stands for text that may be a name."""
VALUE = "(NULL)"
"""Stands for a literal, or a list of them."""

_MOST_VARIANTS = 500
_MOST_DEPTH = 50
_OPENING = re.compile(r"\{[{%#]")
_CLOSINGS = {"{{": "}}", "{%": "%}", "{#": "#}"}
_BLOCKS = ("if", "unless", "case", "for", "comment")
_BRANCHES = ("elif", "elsif", "else", "when")

Spell = Callable[[str, str], Sequence[str]]
"""Gets a tag's word, which is empty for `{{ }}`, and the rest of it. It gives each text that may take its place."""


class Variant(NamedTuple):
    sql: str
    branches: frozenset[int] = frozenset()


@dataclass
class _Block:
    word: str
    branches: list[list[list[Variant]]] = field(default_factory=lambda: [[]])
    """Each is a row of parts, and each part has its variants."""


def variants(template: str, spell: Spell) -> list[Variant]:
    """There are none if its tags do not match, or if it is past the limits.

    >>> [each.sql for each in variants("a {% if x %}b{% else %}{{ y }}{% endif %}", lambda *_: ["c"])]
    ['a b', 'a c']
    """
    numbers = count()

    def numbered(found: Sequence[Variant]) -> list[Variant]:
        return [Variant(each.sql, each.branches | {next(numbers)}) for each in found]

    stack = [_Block("")]
    for text, word, rest in _pieces(template):
        parts = stack[-1].branches[-1]
        parts.append([Variant(text)])
        if word is None:
            continue
        if word in _BLOCKS:
            stack.append(_Block(word))
        elif word in _BRANCHES and len(stack) > 1:
            stack[-1].branches.append([])
        elif word.startswith("end") and word.removeprefix("end") in _BLOCKS:
            if word != f"end{stack[-1].word}":
                return []
            block = stack.pop()
            stack[-1].branches[-1].append(_of_block(block, numbered))
        else:
            parts.append(numbered([Variant(each) for each in spell(word, rest)]))
        if len(stack) > _MOST_DEPTH or any(len(part) > _MOST_VARIANTS for part in stack[-1].branches[-1][-1:]):
            return []
    return _joined(stack[0].branches[0]) if len(stack) == 1 else []


def _pieces(template: str) -> Iterator[tuple[str, str | None, str]]:
    """Each text with the tag after it. Where that is a comment, or there is none, its word is None."""
    position = 0
    while opening := _OPENING.search(template, position):
        end = template.find(_CLOSINGS[opening[0]], opening.end())
        if end < 0:
            break
        text, content = template[position : opening.start()], template[opening.end() : end].strip("-+").strip()
        position = end + 2
        if opening[0] == "{{":
            yield text, "", content
        elif opening[0] == "{%":
            word = re.split(r"\W", content, maxsplit=1)[0]
            yield text, word or None, content.removeprefix(word).strip()
        else:
            yield text, None, ""
    yield template[position:], None, ""


def _of_block(block: _Block, numbered: Callable[[Sequence[Variant]], list[Variant]]) -> list[Variant]:
    if block.word == "comment":
        return [Variant("")]
    branches = block.branches[1:] if block.word == "case" else block.branches
    found = numbered([variant for parts in branches for variant in _joined(parts)])
    if len(branches) > 1:
        return found
    return [*found, Variant("")]


def _joined(parts: Sequence[Sequence[Variant]]) -> list[Variant]:
    """All first branches together, then all second ones, and so on. Like conditions then agree.

    Unlike ones may exclude each other, as in `{% if a %} x {% endif %} {% if b %} y {% endif %}`. So each branch also
    stands once with only the last branches of the others, which are their `else`.
    """
    found = []
    for number in range(max(map(len, parts), default=1)):
        found.append(_concatenated([part[min(number, len(part) - 1)] for part in parts]))
    last = [part[-1] for part in parts]
    if sum(len(part) - 1 for part in parts) <= _MOST_VARIANTS // 10:
        for position, part in enumerate(parts):
            found += (_concatenated([*last[:position], each, *last[position + 1 :]]) for each in part[:-1])
    return list(dict.fromkeys(found))


def _concatenated(chosen: Sequence[Variant]) -> Variant:
    return Variant("".join(each.sql for each in chosen), frozenset[int]().union(*(each.branches for each in chosen)))
