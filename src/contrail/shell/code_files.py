"""The SQL or the script that a program is given: in a file, a here-document or a pipe."""

import re
from contextlib import suppress

from contrail.shell.scripts import Scripts
from contrail.shell.splitting import Command
from contrail.shell.state import State
from contrail.shell.uses import NotKnown, Unfollowed
from contrail.support.text_files import decode_in_task

MAX_CODE_BYTES = 2_000_000

_HOLDS_ROWS = re.compile(r"(?m)^\\\.$|^-- (?:PostgreSQL database|MySQL|MariaDB) dump|^PRAGMA foreign_keys=OFF;$")


class CodeFiles:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts
        self._written: dict[str, str | None] = {}
        """The files that earlier commands wrote, each with its text where that is known."""
        self.from_disk: dict[str, bool] = {}
        """The files that were read, and whether each is a dump, which is data as well as code."""

    def is_written(self, path: str) -> bool:
        return path in self._written

    def may_hold_values(self, path: str) -> bool:
        """Whether a file of code is a dump, or was made by the script."""
        return self.from_disk.get(path, False) or path in self._written

    def overwrite(self, path: str | None) -> bool:
        """False if the file was read as code before. What the disk holds afterwards is then not what ran."""
        if path:
            self._written[path] = None
        return path not in self.from_disk

    def remember(self, texts: dict[str, str]) -> None:
        self._written.update(texts)

    def text_of(self, state: State, word: str) -> str:
        if word == "/dev/stdin":
            return state.input_text()
        path = state.path(word)
        if path is None:
            raise NotKnown
        text = self._written.get(path)
        if text is not None:
            return text
        content = self._scripts.read(path, MAX_CODE_BYTES + 1)
        if content is None:
            raise NotKnown
        if len(content) > MAX_CODE_BYTES or b"\0" in content:  # psql and its like cannot run UTF-16
            raise Unfollowed
        text = decode_in_task(content).replace("\r\n", "\n")
        self.from_disk[path] = bool(_HOLDS_ROWS.search(text))
        return text

    def input_of(self, command: Command, state: State) -> str:
        if command.here_text is not None:
            return command.here_text
        sources = [word for operator, word in command.redirections if operator in ("<", "0<")]
        if not sources:
            return state.input_text()
        return "" if sources[-1] == "/dev/null" else self.text_of(state, sources[-1])

    def output_of(self, command: Command, state: State) -> str:
        """What `cat`, `echo` or `printf` prints."""
        arguments = command.words[1:]
        if command.program == "cat" and not arguments:
            return self.input_of(command, state)
        if command.program == "cat" and not any(word.startswith("-") for word in arguments):
            return "".join(self.text_of(state, word) for word in arguments)
        if command.program == "echo":
            text = " ".join(word for word in arguments if word not in ("-e", "-n"))
            return (_unescaped(text) if "-e" in arguments else text) + "\n"
        if command.program == "printf" and arguments:
            form, *values = arguments
            pieces = _unescaped(form).replace("%d", "%s").split("%s")
            count = len(pieces) - 1
            if "%" not in "".join(pieces) and (not values or (count and len(values) % count == 0)):
                rounds = len(values) // count if values else 0
                return ("%s".join(pieces) * rounds) % tuple(values) if rounds else "".join(pieces)
        raise Unfollowed

    def printed_to_files(self, command: Command, state: State) -> dict[str, str]:
        """For a script that writes its own SQL to a file, and removes that file after use."""
        if command.program not in ("echo", "printf") and (command.words != ["cat"] or command.here_text is None):
            return {}
        printed = {}
        for operator, word in command.redirections:
            path = state.path(word)
            earlier = self._written.get(path or "") if operator == ">>" else ""
            if path and operator in (">", ">>") and earlier is not None and len(earlier) < MAX_CODE_BYTES:
                with suppress(Unfollowed):
                    printed[path] = earlier + self.output_of(command, state)
        return printed


def _unescaped(text: str) -> str:
    return re.sub(r"\\([nt\\])", lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], "\\"), text)
