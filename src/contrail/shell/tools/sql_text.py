"""Cut what a database's client is given into statements for the server and commands for the client itself."""

import re
import shlex
from collections.abc import Callable, Iterator
from typing import NamedTuple

from contrail.shell.uses import Unfollowed

MAX_INCLUDES = 200
COPY_FROM_INPUT = re.compile(r"(?is)\s*COPY\b(?!\s*\().*\bFROM\s+STDIN\b")
SEVERAL_STATEMENTS = re.compile(r";\s*\w")

_COMMENT = re.compile(r"--[^\n]*|/\*(?!!).*?\*/", re.DOTALL)
_END_OF_ROWS = re.compile(r"^\\\.\r?$|\Z", re.MULTILINE)
_OPEN_BODY = re.compile(r"(?is)\s*CREATE\b(?:[\w\s]{0,30}\bTRIGGER\b.*\bBEGIN|.*\bBEGIN\s+ATOMIC)\b(?!.*;\s*END\s*\Z)")


class Syntax(NamedTuple):
    quoted: str
    """A pattern for strings and names in quotes."""
    command: str
    """A pattern for a command of the client's."""
    commands_interrupt: bool = False
    """Whether a command may stand inside a statement."""
    variable: str = "(?!)"


class Script:
    """Iterating gives each statement as text, and each command as a `ClientCommand`."""

    def __init__(self, text: str, syntax: Syntax, value_of: Callable[[str], str] = str) -> None:
        self.delimiter = ";"
        self._text = text
        self._syntax = syntax
        self._value_of = value_of
        self._position = 0

    def __iter__(self) -> Iterator["str | ClientCommand"]:
        syntax = self._syntax
        token = re.compile(rf"(?s){syntax.quoted}|(?P<variable>{syntax.variable})|::|[A-Za-z_]\w*|[ \t]+|.")
        command = re.compile(syntax.command)
        parts: list[str] = []
        while self._position < len(self._text):
            if self._take(_COMMENT):
                parts += [" "] if parts else []
            elif (syntax.commands_interrupt or not parts) and (found := self._take(command)):
                yield ClientCommand(found[0].strip(), parts)
            elif self._text.startswith(self.delimiter, self._position):
                self._position += len(self.delimiter)
                if self.delimiter == ";" and _OPEN_BODY.match("".join(parts)):
                    parts.append(";")
                elif parts:
                    yield "".join(parts)
                    parts.clear()
            elif (found := self._take(token)) and (parts or not found[0].isspace()):
                parts.append(self._value_of(found[0]) if found["variable"] else found[0])
        if parts:
            yield "".join(parts)

    def skip_rows(self) -> None:
        """Pass over the data that follows a COPY in the script itself."""
        end = _END_OF_ROWS.search(self._text, self._position)
        self._position = end.end() if end else len(self._text)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self._text, self._position)
        if found:
            self._position = found.end()
        return found


class ClientCommand(NamedTuple):
    text: str
    unsent: list[str]
    """The parts of the statement that it interrupts. A command that sends the statement clears them."""

    @property
    def name(self) -> str:
        return self.text.split()[0]

    @property
    def rest(self) -> str:
        return self.text.removeprefix(self.name).strip()


def words_of(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise Unfollowed from None


def file_named(word: str) -> str:
    """Clients take `|command` in the place of a file."""
    if word.startswith("|"):
        raise Unfollowed
    return word
