"""Find the text that a reported command got on its standard input, for a program that takes its code there."""

import subprocess
from collections.abc import Callable
from functools import partial

from contrail.capture.programs.asking import ask
from contrail.capture.programs.records import Record
from contrail.capture.programs.shells import Shell
from contrail.shell.code_files import CodeFiles
from contrail.shell.entries import Tool
from contrail.shell.programs import find_entry
from contrail.shell.splitting import EXPANDED, Command
from contrail.shell.state import State
from contrail.shell.uses import Call, Unfollowed, files

_FILL_TEMPLATES = ("envsubst", "sed")
"""Their output follows from their input and their environment, so they can be run once more."""


class Inputs:
    def __init__(self, shell: Shell, code: CodeFiles, as_it_ran: Callable[[Record], Command], root: State) -> None:
        self._shell = shell
        self._code = code
        self._as_it_ran = as_it_ran
        self._root = root

    def inherited_by(self, record: Record) -> str:
        """What the command gets unless it has a redirection of its own."""
        feeder = self._shell.feeder_of(record)
        if feeder:
            return self._output_of(feeder)
        if self._shell.may_be_fed(record):
            raise Unfollowed
        if record.streams[0] not in ("", "?"):
            return self._code.text_of(self._state_of(record), record.streams[0])
        call = self._shell.call_around(record)
        if call:
            return self._code.input_of(self._as_it_ran(call), self._state_of(call))
        if len(self._shell.commands) != 1:
            raise Unfollowed
        return self._root.input_text()

    def _state_of(self, record: Record) -> State:
        environment = record.environment() if record.exports else self._root.environment
        return State(record.folder, environment, input_text=partial(self.inherited_by, record))

    def _output_of(self, record: Record) -> str:
        command, state = self._as_it_ran(record), self._state_of(record)
        entry = find_entry(command.words[0]) if command.program in _FILL_TEMPLATES else None
        if not isinstance(entry, Tool):
            return self._code.output_of(command, state)

        arguments = entry.options.parse(command.words[1:])
        if not arguments or not entry.use or EXPANDED in "".join(command.words + command.assignments):
            raise Unfollowed
        use = entry.use(Call(arguments, state.environment, state.input_text, partial(self._code.text_of, state)))
        templates = files(use.reads)
        if use.writes or any(self._code.is_written(state.path(name) or "") for name in templates):
            raise Unfollowed
        for name in templates:  # so that they count as code
            self._code.text_of(state, name)
        text = "" if templates else self._code.input_of(command, state)
        environment = {**state.environment, **dict(each.split("=", 1) for each in command.assignments)}
        try:
            return ask(command.words, record.folder, environment, text)
        except (OSError, subprocess.SubprocessError, UnicodeError):
            raise Unfollowed from None
