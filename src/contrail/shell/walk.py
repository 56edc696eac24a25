"""Go through a script whose shell does not report, and work out what can be known of each command beforehand."""

from collections.abc import Iterator
from functools import partial
from typing import Protocol

from contrail.shell import verdict
from contrail.shell.code_files import CodeFiles
from contrail.shell.entries import Special
from contrail.shell.programs import find_entry
from contrail.shell.splitting import EXPANDED, MAX_SCRIPT_CHARACTERS, Command, split_commands
from contrail.shell.state import PARAMETERS, State
from contrail.shell.verdict import Verdict

_CHARACTERS_PER_COMMAND = 40
_TESTS = ("[", "[[", "test", "false", "grep")
_ASSIGN_THEIR_OPERANDS = ("for", "getopts", "let", "mapfile", "printf", "read", "readarray", "select", "unset")


class CommandReader(Protocol):
    verdict: Verdict
    code: CodeFiles

    def command(self, command: Command, state: State, *, is_function: bool = False) -> State: ...


class Walk:
    def __init__(self, reader: CommandReader) -> None:
        self._reader = reader
        self._characters_left = MAX_SCRIPT_CHARACTERS  # shared, or scripts that call each other would multiply the work
        self._bodies: dict[str, list[Command]] = {}
        self._defined_in: dict[str, State] = {}
        self._unsettled: set[str] = set()
        """The variables that a branch, a loop or a function sets."""

    def define_functions(self, commands: list[Command]) -> None:
        for position, command in enumerate(commands):
            if command.defines:
                outside = commands[position - 1].blocks if position else 0
                ends = (end for end in range(position + 1, len(commands)) if commands[end].blocks <= outside)
                self._bodies[command.defines] = commands[position : next(ends, len(commands)) + 1]

    def script(self, script: str, state: State) -> State:
        if len(script) > self._characters_left:
            self._reader.verdict.gaps.append(verdict.TOO_LARGE)
            return state
        self._characters_left -= len(script)
        if "\r\n" in script:  # The shell takes the carriage return for part of a name, so the script does other things.
            self._reader.verdict.gaps.append(verdict.WINDOWS_SCRIPT)
        commands = split_commands(script)
        if commands is None:
            self._reader.verdict.gaps.append(verdict.UNKNOWN_SYNTAX)
            self._reader.verdict.commands.append(script.split())
            return state
        self.define_functions(commands)
        return self._commands(commands, state)

    def _commands(self, commands: list[Command], state: State) -> State:
        outside_subshells: list[State] = []
        certainty, input_text = state.certainty, state.input_text
        previous = Command()
        remaining = iter(commands)
        for written in remaining:
            command = state.filled_in(written, self._unsettled)
            if not state.is_traced and _loops_over_known_words(command):
                state, previous = self._loop(command, remaining, state), Command()
                continue
            may_be_skipped = _may_be_skipped(command, previous)
            is_unsure = may_be_skipped or command.separator == "||"
            state = state._replace(certainty="possible" if is_unsure else certainty, input_text=input_text)
            if previous.separator in ("|", "|&"):
                state = state._replace(input_text=partial(self._reader.code.output_of, previous, state))
            for substitution in command.substitutions:
                self._commands(substitution, state)
            after = self._call(command, state)

            may_not_count = may_be_skipped or previous.separator == "|" or command.separator in ("|", "&")
            if may_not_count or command.program in _ASSIGN_THEIR_OPERANDS:
                self._unsettled.update(_variables_set_by(command))
            if command.program == "shift" or command.words[:2] == ["set", "--"] or command.defines:
                self._unsettled.add(PARAMETERS)
            if may_not_count and after.folder != state.folder:
                after = after._replace(folder=None)
            if command.program in ("exit", "return") and command.words[1:] in ([], ["0"]):
                certainty = "possible"
            state = after
            if command.separator == "(":
                outside_subshells.append(state)
            elif command.separator == ")" and outside_subshells:
                state = outside_subshells.pop()
            previous = command
        return state._replace(certainty=certainty, input_text=input_text)

    def _loop(self, heading: Command, remaining: Iterator[Command], state: State) -> State:
        """Read the body of a `for` once for each of its words."""
        body = []
        for command in remaining:
            body.append(command)
            if command.blocks < heading.blocks:
                break
        _, name, _, *values = heading.words
        self._unsettled.update(each for command in body for each in _variables_set_by(command))
        if any(find_entry(command.program) is Special.CHANGES_FOLDER for command in body):
            state = state._replace(folder=None)
        for value in values:
            self._characters_left -= len(body) * _CHARACTERS_PER_COMMAND
            if self._characters_left < 0:
                self._reader.verdict.gaps.append(verdict.TOO_LARGE)
                break
            self._commands(body, state.assigning(name, value)._replace(certainty="possible"))
        return state.assigning(name, EXPANDED)

    def _call(self, command: Command, state: State) -> State:
        """A function's body is read where it is defined."""
        if command.defines:
            self._defined_in[command.defines] = state
        name = command.words[0] if command.words else ""
        if name not in self._bodies or name in state.functions:
            return self._reader.command(command, state)
        self._reader.command(command, state, is_function=True)
        defined = self._defined_in.get(name, state)
        if state.is_in_trap:
            self._commands(self._bodies[name], state._replace(functions=(*state.functions, name)))
        elif defined.is_watched != state.is_watched or (defined.folder != state.folder and not state.is_traced):
            self._reader.verdict.gaps.append(verdict.MOVED_FUNCTION)
        return state


def _loops_over_known_words(command: Command) -> bool:
    return command.words[:3:2] == ["for", "in"] and EXPANDED not in "".join(command.words)


def _may_be_skipped(command: Command, previous: Command) -> bool:
    is_after_test = previous.separator == "&&" and previous.program in _TESTS
    return command.blocks > 0 or previous.separator == "||" or is_after_test


def _variables_set_by(command: Command) -> list[str]:
    """It does no harm to name too many."""
    may_set = command.program in _ASSIGN_THEIR_OPERANDS or find_entry(command.program) is Special.SETS_VARIABLES
    words = [*command.assignments, *(command.words[1:] if may_set else [])]
    return [word.partition("=")[0].removesuffix("+") for word in words]
