"""What a command inherits from the shell or wrapper that starts it."""

import copy
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from contrail.shell.options import Arguments
from contrail.shell.splitting import BARE_END, EXPANDED, QUOTED_END, Command
from contrail.shell.uses import Unfollowed
from contrail.shell.verdict import Certainty

PARAMETERS = "@"
"""Among the names of variables, stands for `$1` and the others."""

_PLAIN_VARIABLE = re.compile(rf"{EXPANDED}\$(\w+)([{QUOTED_END}{BARE_END}])")
_BOOT_FOLDER = "/contrail/capture/boot"
_STAYS_ONE_WORD = re.compile(r"[^\s*?\[]+")


def no_known_input() -> str:
    raise Unfollowed


class State(NamedTuple):
    folder: str | None
    """None after a `cd` that cannot be followed."""
    environment: Mapping[str, str] = {}
    variables: Mapping[str, str] = {}
    """The shell's own, which hide those of the environment."""
    input_text: Callable[[], str] = no_known_input
    certainty: Certainty = "ran"
    is_traced: bool = False
    """The shell reports this command, or will."""
    hears_inside: bool = False
    """It has also reported the commands inside `eval` and `source`."""
    is_watched: bool = True
    """PYTHONPATH still leads a Python into the recording."""
    counts_pythons: bool = True
    outputs: tuple[str, ...] = ()
    """The files that the command's output is redirected to."""
    is_in_trap: bool = False
    functions: tuple[str, ...] = ()
    """Those that a trap is inside of."""
    depth: int = 0

    def path(self, word: str) -> str | None:
        if not word or EXPANDED in word:
            return None
        if os.path.isabs(word):
            return os.path.normpath(word)
        if self.folder is None:
            return None
        return os.path.normpath(os.path.join(self.folder, word))

    def moved(self, parsed: Arguments, folder_options: str) -> "State":
        if parsed.has(folder_options):
            return self._replace(folder=self.path(parsed.value(folder_options)))
        return self

    def after_cd(self, words: list[str]) -> "State":
        if len(words) != 2 or words[1].startswith(("-", "+")):
            return self._replace(folder=None)
        return self._replace(folder=self.path(words[1]))

    def in_new_shell(self, parameters: Sequence[str]) -> "State":
        """For a script that is read and not reported. `parameters` start with `$0`."""
        variables = {str(number): value for number, value in enumerate(parameters)}
        certainty: Certainty = "possible" if self.certainty == "possible" else "inferred"
        return self._replace(variables=variables, certainty=certainty, is_traced=False, hears_inside=False)

    def assigning(self, name: str, value: str) -> "State":
        if name.endswith("+"):
            name, value = name[:-1], EXPANDED
        state = self._replace(variables={**self.variables, name: value})
        if name == "PYTHONPATH" and f"{EXPANDED}$PYTHONPATH" not in value and _BOOT_FOLDER not in value:
            state = state._replace(is_watched=False)
        return state.exporting([name]) if name in self.environment else state

    def exporting(self, words: Sequence[str]) -> "State":
        names = [word.partition("=")[0] for word in words]
        exported = {name: self.variables[name] for name in names if name in self.variables}
        return self._replace(environment={**self.environment, **exported}) if exported else self

    def filled_in(self, command: Command, unsettled: Collection[str]) -> Command:
        """The command with the values of the variables that are known."""

        def value_of(reference: re.Match[str]) -> str:
            name, end = reference.groups()
            value = self.variables.get(name, self.environment.get(name))
            if name == "PWD":
                value = self.folder
            is_stale = name in unsettled or (name.isdigit() and PARAMETERS in unsettled)
            if value is None or is_stale or (end == BARE_END and not _STAYS_ONE_WORD.fullmatch(value)):
                return reference[0]
            return value

        def fill(word: str) -> str:
            return _PLAIN_VARIABLE.sub(value_of, word) if EXPANDED in word else word

        filled = copy.copy(command)
        filled.assignments = [fill(word) for word in command.assignments]
        filled.words = [fill(word) for word in command.words]
        filled.redirections = [(operator, fill(word)) for operator, word in command.redirections]
        filled.here_text = command.here_text and fill(command.here_text)
        return filled
