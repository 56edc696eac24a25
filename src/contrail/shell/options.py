"""Tell a program's options from its operands."""

from typing import NamedTuple


class Arguments(NamedTuple):
    options: dict[str, str]
    operands: list[str]

    def has(self, names: str) -> bool:
        return not self.options.keys().isdisjoint(names.split())


class Options(NamedTuple):
    """The options that are understood, with spaces between. Any other might take the next word, or name a file."""

    switches: str = ""
    """`-NUMBER` stands for such as the `-5` of `head -5`."""
    with_value: str = ""

    def parse(self, words: list[str], *, stop_at_operand: bool = False) -> Arguments | None:
        """None where an option is not understood."""
        switches, with_value = self.switches.split(), self.with_value.split()
        parsed = Arguments({}, [])
        remaining = iter(words)
        for word in remaining:
            if word == "--":
                break
            if word == "-" or not word.startswith("-"):
                parsed.operands.append(word)
                if stop_at_operand:
                    break
                continue
            for name, value in _options_in(word, with_value):
                if name in with_value:
                    parsed.options[name] = next(remaining, "") if value is None else value
                elif name in switches:
                    parsed.options[name] = ""
                else:
                    return None
        parsed.operands.extend(remaining)
        return parsed


def _options_in(word: str, with_value: list[str]) -> list[tuple[str, str | None]]:
    """The names in `--name=value` or `-xyVALUE`, each with the value that the word itself gives it."""
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        return [(name, value if equals else None)]
    if word[1:].isdigit():
        return [("-NUMBER", None)]
    found: list[tuple[str, str | None]] = []
    for position, letter in enumerate(word[1:], 1):
        if f"-{letter}" in with_value:
            return [*found, (f"-{letter}", word[position + 1 :] or None)]
        found.append((f"-{letter}", None))
    return found
