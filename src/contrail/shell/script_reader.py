"""Find the script of a shell, `source`, `eval` or `trap`, and go through it unless its shell has reported."""

import codecs
import os
from collections.abc import Callable

from contrail.shell import verdict
from contrail.shell.options import Options
from contrail.shell.scripts import Scripts
from contrail.shell.splitting import MAX_SCRIPT_CHARACTERS
from contrail.shell.state import State
from contrail.shell.uses import Unfollowed
from contrail.shell.walk import CommandReader, Walk

SHELL_OPTIONS = Options("-a -c -C -e -E -f -l -s -u -v -x --login --noprofile --norc --posix", "-o -O")

_FIRST_LINE_BYTES = 256

HasReported = Callable[[str | None, str], bool]
"""Whether a shell reports its own commands, given its file and its script. The file is None for `-c`, and empty for
standard input."""


class ScriptReader:
    def __init__(
        self, reader: CommandReader, scripts: Scripts, has_reported: HasReported | None, *, predicts: bool
    ) -> None:
        self._reader = reader
        self._scripts = scripts
        self._has_reported = has_reported
        self._predicts = predicts
        self.walk = Walk(reader)

    def read(self, word: str, state: State, most_bytes: int) -> bytes | None:
        path = state.path(word)
        if path is None or (self._has_reported is None and self._reader.code.is_written(path)):
            return None  # what is there before the command is not what will run
        return self._scripts.read(path, most_bytes)

    def shebang(self, program: str, state: State) -> list[str]:
        path = program if "/" in program else self._scripts.find_program(program)
        start = self.read(path or "", state, _FIRST_LINE_BYTES)
        if start is None or not start.startswith(b"#!"):
            return []
        return os.fsdecode(start[2:].partition(b"\n")[0]).split()

    def shell(self, program: str, arguments: list[str], state: State) -> bool:
        parsed = SHELL_OPTIONS.parse(arguments, stop_at_operand=True)
        if parsed is None or (parsed.has("-c") and not parsed.operands):
            return False
        operands = parsed.operands
        is_bash = os.path.basename(program) == "bash" and not parsed.has("--posix")
        inner = state.in_new_shell(operands[1:] if parsed.has("-c") else operands)
        inner = inner._replace(is_traced=self._predicts and is_bash and state.is_watched)
        if parsed.has("-c"):
            name, script = None, operands[0]
        elif operands and not parsed.has("-s"):
            self.own_script(operands[0], inner)
            return True
        else:
            try:
                name, script = "", state.input_text()
            except Unfollowed:
                return False
        if not self._is_reported(name, script):
            self.walk.script(script, inner)
        return True

    def own_script(self, file: str, state: State) -> None:
        """A file that a shell of its own runs."""
        content = self.read(file, state, MAX_SCRIPT_CHARACTERS + 1) or b""
        if not self._is_reported(file, os.fsdecode(content)):
            self._script_file(file, state)

    def _is_reported(self, name: str | None, script: str) -> bool:
        return self._has_reported is not None and self._has_reported(name, script)

    def in_same_shell(self, words: list[str], state: State) -> State:
        """`eval` and `source`. Bash reports the commands inside, and dash does not."""
        if state.hears_inside:
            return state
        if words[0] == "eval":
            return self.walk.script(" ".join(words[1:]), state)
        script = words[1] if len(words) > 1 else ""
        if script.endswith("bin/activate"):  # a virtualenv's, which only changes PATH
            return state
        if self._predicts or state.certainty != "ran":
            return self._script_file(script, state)
        return self._script_file(script, state._replace(is_traced=False, certainty="inferred"))

    def trap(self, arguments: list[str], state: State) -> None:
        """No shell tells which commands its traps run."""
        operands = [word for word in arguments if not word.startswith("-")]
        if len(operands) > 1 and arguments[0] != "-":
            untraced = state._replace(is_traced=False, hears_inside=False, certainty="possible")
            self.walk.script(operands[0], untraced._replace(folder=None, is_in_trap=True))

    def _script_file(self, word: str, state: State) -> State:
        content = self.read(word, state, MAX_SCRIPT_CHARACTERS + 1)
        if content is None:
            self._reader.verdict.gaps.append(verdict.UNREADABLE_SCRIPT)
        elif b"\0" in content or content.startswith(codecs.BOM_UTF8):
            self._reader.verdict.gaps.append(verdict.MISENCODED_SCRIPT)
        else:
            return self.walk.script(os.fsdecode(content), state)  # as the shell does, take other bytes as they are
        return state
