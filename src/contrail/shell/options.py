"""Tell a program's options from its operands."""

import functools
from typing import NamedTuple


class Arguments(NamedTuple):
    options: list[tuple[str, str]]
    """In the order in which they were given."""
    operands: list[str]

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def values(self, names: str) -> list[str]:
        wanted = _names(names)
        return [value for name, value in self.options if name in wanted]

    def value(self, names: str, default: str = "") -> str:
        """The last one counts, as it does for most programs."""
        return [default, *self.values(names)][-1]


class Options(NamedTuple):
    """The options that are understood, with spaces between. Any other might take the next word, or name a file."""

    switches: str = ""
    """`-NUMBER` stands for such as the `-5` of `head -5`."""
    with_value: str = ""
    may_have_value: str = ""
    """Their value can only be attached, as in `-i.bak`."""
    reads: str = ""
    """Their value is a file that is read."""
    writes: str = ""

    def parse(self, words: list[str], *, stop_at_operand: bool = False) -> Arguments | None:
        """None where an option is not understood."""
        switches = _names(self.switches)
        with_value = _names(self.with_value, self.reads, self.writes)
        takes_rest = _names(self.with_value, self.reads, self.writes, self.may_have_value)
        parsed = Arguments([], [])
        remaining = iter(words)
        for word in remaining:
            if word == "--":
                break
            if word == "-" or not word.startswith("-"):
                parsed.operands.append(word)
                if stop_at_operand:
                    break
                continue
            is_one_name = word in switches or word in with_value  # also such as sqlite3's `-csv`
            for name, value in [(word, None)] if is_one_name else _options_in(word, takes_rest, switches):
                if name in with_value and value is None:
                    value = next(remaining, "")
                if name not in switches and name not in takes_rest:
                    return None
                parsed.options.append((name, value or ""))
        parsed.operands.extend(remaining)
        return parsed


@functools.cache
def _names(*lists: str) -> frozenset[str]:
    return frozenset(" ".join(lists).split())


def _options_in(word: str, takes_rest: frozenset[str], switches: frozenset[str]) -> list[tuple[str, str | None]]:
    """The names in `--name=value` or `-xyVALUE`, each with the value that the word itself gives it."""
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        return [(name, value if equals else None)]
    if word[1:].isdigit():
        return [("-NUMBER", None)]
    found: list[tuple[str, str | None]] = []
    for position, letter in enumerate(word[1:], 1):
        if f"-{letter}" in takes_rest:
            return [*found, (f"-{letter}", word[position + 1 :] or None)]
        is_number = letter.isdigit() and f"-{letter}" not in switches
        found.append(("-NUMBER" if is_number else f"-{letter}", None))
    return found
