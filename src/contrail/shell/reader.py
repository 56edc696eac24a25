"""Follow a command through its wrappers, shells and scripts. Whatever is not understood is a gap."""

import codecs
import os
import re
from collections.abc import Collection
from typing import NamedTuple

from contrail.shell import verdict
from contrail.shell.options import Arguments, Options
from contrail.shell.programs import Entry, Files, Filter, NoData, OwnLineage, Special, Subcommands, Wrapper, find_entry
from contrail.shell.scopes import scope_of
from contrail.shell.scripts import Scripts
from contrail.shell.splitting import ASSIGNMENT, EXPANDED, MAX_SCRIPT_CHARACTERS, Command, split_commands
from contrail.shell.verdict import Gap, Verdict

MAX_DEPTH = 12
"""Of wrappers, shells and scripts inside each other."""

_FIRST_LINE_BYTES = 256
_SHELL_OPTIONS = Options("-a -c -e -E -f -l -u -v -x --login --noprofile --norc --posix", "-o -O")
_TESTS = ("[", "[[", "test", "false")


class _State(NamedTuple):
    """What a command inherits from the shell or wrapper that starts it."""

    folder: str | None
    """None after a `cd` that cannot be followed."""
    is_watched: bool
    """PYTHONPATH still leads a Python into the recording."""
    counts_pythons: bool = True
    follows_pipe: bool = False
    depth: int = 0

    def path(self, word: str) -> str | None:
        if not word or EXPANDED in word:
            return None
        if os.path.isabs(word):
            return os.path.normpath(word)
        if self.folder is None:
            return None
        return os.path.normpath(os.path.join(self.folder, word))

    def moved(self, parsed: Arguments, folder_options: str) -> "_State":
        for option in folder_options.split():
            if option in parsed.options:
                return self._replace(folder=self.path(parsed.options[option]))
        return self


def read_command(
    words: list[str], folder: str, scripts: Scripts, *, reporting: Collection[str] = (), is_watched: bool = True
) -> Verdict:
    """The verdict on a program and its arguments. For a script, give `["sh", "-c", script]`.

    `reporting` names the programs that have been set up to report their own lineage. `is_watched` is false for a
    command that runs elsewhere, where no Python can join the recording.
    """
    reader = _Reader(scripts, reporting)
    reader.run(words, _State(folder, is_watched))
    return reader.verdict


class _Reader:
    def __init__(self, scripts: Scripts, reporting: Collection[str]) -> None:
        self.verdict = Verdict()
        self._scripts = scripts
        self._reporting = reporting
        self._characters_left = MAX_SCRIPT_CHARACTERS  # shared, or scripts that call each other would multiply the work
        self._written: set[str] = set()

    def run(self, words: list[str], state: _State) -> _State:
        """Read one program's start, and return the state that it leaves its shell in."""
        if not words:
            return state
        self.verdict.values += words[1:]
        if state.depth >= MAX_DEPTH:
            self._gap(verdict.TOO_LARGE)
            return state
        entry = find_entry(words[0])
        inner = state._replace(depth=state.depth + 1)
        if entry is Special.CHANGES_FOLDER:
            return _after_cd(words, state)
        if entry is Special.SETS_VARIABLES:
            return self._assign([word for word in words[1:] if ASSIGNMENT.match(word)], state)
        if entry is Special.UNSETS_VARIABLES:
            return state._replace(is_watched=state.is_watched and "PYTHONPATH" not in words)
        if entry is Special.SOURCE:
            return self._source(words, inner)._replace(depth=state.depth)
        if not self._is_understood(entry, words, words[1:], inner):
            self._unlisted(words, inner)
        return state

    def _gap(self, gap: Gap) -> None:
        self.verdict.gaps.append(gap)

    # Programs

    def _is_understood(self, entry: Entry | None, words: list[str], arguments: list[str], state: _State) -> bool:
        """Read a program by its entry. `arguments` are the words after its name, or after its subcommand."""
        match entry:
            case NoData():
                return self._no_data(entry, words, state)
            case Filter():
                return state.follows_pipe and _opens_no_file(entry, arguments)
            case Files():
                return self._files(entry, words, arguments, state)
            case Wrapper():
                return self._wrapper(entry, arguments, state)
            case Subcommands():
                return self._subcommand(entry, words, arguments, state)
            case OwnLineage():
                self._own_lineage(entry, words, state)
            case Special.SHELL:
                return self._shell(arguments, state)
            case Special.TRAP:
                self._trap(arguments, state)
            case Special.PYTHON:
                self._interpreter(words, state)
            case Special.PYTHON_PROGRAM:
                self._python(words, state)
            case _:
                return False
        return True

    def _no_data(self, entry: NoData, words: list[str], state: _State) -> bool:
        if any(word in words[1:] for word in entry.unless.split()):
            return False
        # It will join the recording, and must not be taken for another Python that did not.
        if entry.may_be_python and state.is_watched and _names_python(self._shebang(words[0], state)):
            self.verdict.pythons += state.counts_pythons
        return True

    def _files(self, entry: Files, words: list[str], arguments: list[str], state: _State) -> bool:
        self._unseen(words)
        parsed = entry.options.parse(arguments)
        if parsed is None:
            return True
        paths = [state.path(word) for word in parsed.operands if word != "-"]
        target = paths.pop() if paths and entry.operands == "copied to the last" else None
        for source in filter(None, paths):
            self.verdict.reads.append(source)
            if target:
                self.verdict.copies.append((source, target))
        return True

    def _subcommand(self, entry: Subcommands, words: list[str], arguments: list[str], state: _State) -> bool:
        parsed = entry.options.parse(arguments, stop_at_operand=True)
        if parsed is None or not parsed.operands:
            return False
        name, *rest = parsed.operands
        return self._is_understood(entry.entries.get(name), words, rest, state.moved(parsed, entry.folder_options))

    def _wrapper(self, entry: Wrapper, arguments: list[str], state: _State) -> bool:
        parsed = entry.options.parse(arguments, stop_at_operand=True)
        if parsed is None:
            return False
        command = parsed.operands[entry.own_operands :]
        if not command or parsed.has(entry.lookup_options):
            return True
        state = state.moved(parsed, entry.folder_options)
        if entry.takes_assignments:
            command, state = self._environment(command, parsed, state)
        if entry.drops_environment:
            state = state._replace(is_watched=False)
        if entry.is_python:
            self._count_python(state)
            state = state._replace(counts_pythons=False)
        if entry.adds_arguments:
            placeholder = parsed.options.get("-I") or EXPANDED
            command = [word.replace(placeholder, EXPANDED) for word in command] + [EXPANDED]
            state = state._replace(follows_pipe=False)
        if parsed.has(entry.python_options):
            self._python(command, state)
        else:
            self.run(command, state)
        return True

    def _environment(self, command: list[str], parsed: Arguments, state: _State) -> tuple[list[str], _State]:
        """The command after the assignments of `env`, and the state that it gets."""
        count = 0
        while count < len(command) and ASSIGNMENT.match(command[count]):
            count += 1
        if parsed.has("-i --ignore-environment") or "PYTHONPATH" in parsed.options.values():
            state = state._replace(is_watched=False)
        return command[count:], self._assign(command[:count], state)

    def _own_lineage(self, entry: OwnLineage, words: list[str], state: _State) -> None:
        if os.path.basename(words[0]) in self._reporting:
            self.verdict.commands.append(words)
        elif entry.is_python:
            self._python(words, state)
        else:
            self._unseen(words)

    def _interpreter(self, words: list[str], state: _State) -> None:
        if words[1:] in (["--version"], ["-V"]):
            return
        if _ignores_python_path(words[1:]):
            state = state._replace(is_watched=False)
        self._python(words, state)

    def _python(self, words: list[str], state: _State) -> None:
        self.verdict.commands.append(words)
        self._count_python(state)

    def _count_python(self, state: _State) -> None:
        if not state.is_watched:
            self._gap(verdict.UNWATCHED_PYTHON)
        elif state.counts_pythons:
            self.verdict.pythons += 1

    def _unlisted(self, words: list[str], state: _State) -> None:
        """A program that the table does not explain may still be a script."""
        shebang = self._shebang(words[0], state)
        is_users_own = "/" in words[0] and find_entry(words[0]) is None
        if _names_python(shebang) or (shebang and is_users_own):
            self.run([*shebang, *words], state)
        elif words[0].endswith(".py"):
            self._python(words, state)
        elif is_users_own and words[0].endswith(".sh") and self._read(words[0], state, 1) is not None:
            self._script_file(words[0], state)
        else:
            self._unseen(words)

    def _unseen(self, words: list[str]) -> None:
        self.verdict.commands.append(words)
        gap = verdict.unknown_program(os.path.basename(words[0]))
        self._gap(gap._replace(systems=scope_of(words)))

    # Scripts

    def _read(self, word: str, state: _State, most_bytes: int) -> bytes | None:
        path = state.path(word)
        if path is None or path in self._written:  # what is there now is not what will run
            return None
        return self._scripts.read(path, most_bytes)

    def _shebang(self, program: str, state: _State) -> list[str]:
        path = program if "/" in program else self._scripts.find_program(program)
        start = self._read(path or "", state, _FIRST_LINE_BYTES)
        if start is None or not start.startswith(b"#!"):
            return []
        return os.fsdecode(start[2:].partition(b"\n")[0]).split()

    def _shell(self, arguments: list[str], state: _State) -> bool:
        parsed = _SHELL_OPTIONS.parse(arguments, stop_at_operand=True)
        if parsed is None or not parsed.operands:  # it reads its commands from standard input
            return False
        if parsed.has("-c"):
            self._script(parsed.operands[0], state)
        else:
            self._script_file(parsed.operands[0], state)
        return True

    def _source(self, words: list[str], state: _State) -> _State:
        script = words[1] if len(words) > 1 else ""
        if script.endswith("bin/activate"):  # a virtualenv's, which only changes PATH
            return state
        return self._script_file(script, state)

    def _trap(self, arguments: list[str], state: _State) -> None:
        operands = [word for word in arguments if not word.startswith("-")]
        if len(operands) > 1 and arguments[0] != "-":
            self._script(operands[0], state._replace(folder=None))

    def _script_file(self, word: str, state: _State) -> _State:
        content = self._read(word, state, self._characters_left + 1)
        if content is None:
            self._gap(verdict.UNREADABLE_SCRIPT)
        elif len(content) > self._characters_left:
            self._characters_left = 0
            self._gap(verdict.TOO_LARGE)
        elif b"\0" in content or content.startswith(codecs.BOM_UTF8):
            self._gap(verdict.MISENCODED_SCRIPT)
        else:
            return self._script(os.fsdecode(content), state)  # as the shell does, take other bytes as they are
        return state

    def _script(self, script: str, state: _State) -> _State:
        if len(script) > self._characters_left:
            self._gap(verdict.TOO_LARGE)
            return state
        self._characters_left -= len(script)
        if "\r\n" in script:  # The shell takes the carriage return for part of a name, so the script does other things.
            self._gap(verdict.WINDOWS_SCRIPT)
        commands = split_commands(script)
        if commands is None:
            self._gap(verdict.UNKNOWN_SYNTAX)
            self.verdict.commands.append(script.split())
            return state
        return self._commands(commands, state, {})

    def _commands(self, commands: list[Command], state: _State, functions: dict[str, _State]) -> _State:
        """`functions` has the state in which each function's body was read, which is where it is defined."""
        outside_subshells: list[_State] = []
        previous = Command()
        for command in commands:
            state = state._replace(follows_pipe=previous.separator in ("|", "|&"))
            after = self._command(command, state, functions)
            if after.folder != state.folder and _may_not_count(command, previous):
                after = after._replace(folder=None)
            state = after
            if command.separator == "(":
                outside_subshells.append(state)
            elif command.separator == ")":
                state = outside_subshells.pop()
            previous = command
        return state

    def _command(self, command: Command, state: _State, functions: dict[str, _State]) -> _State:
        for substitution in command.substitutions:
            self._commands(substitution, state, functions)
        for operator, word in command.redirections:
            self._redirection(operator, word, state)
        if command.defines:
            functions[command.defines] = state
        assigned = self._assign(command.assignments, state)
        if not command.words:
            return assigned
        if command.words[0] in functions:
            self.verdict.values += command.words[1:]
            defined = functions[command.words[0]]
            if (defined.folder, defined.is_watched) != (assigned.folder, assigned.is_watched):
                self._gap(verdict.MOVED_FUNCTION)
            return state
        after = self.run(command.words, assigned)
        if assigned.is_watched != state.is_watched:  # An assignment before a program holds for that program alone.
            return after._replace(is_watched=state.is_watched)
        return after

    def _assign(self, assignments: list[str], state: _State) -> _State:
        self.verdict.assignments += assignments
        for assignment in assignments:
            name, _, value = assignment.partition("=")
            self.verdict.values.append(value)
            if name == "PYTHONPATH" and f"{EXPANDED}$PYTHONPATH" not in value:
                state = state._replace(is_watched=False)
        return state

    def _redirection(self, operator: str, word: str, state: _State) -> None:
        is_duplicate = operator.endswith("&") and (word.isdigit() or word == "-")
        is_error_log = operator in ("2>", "2>>")
        if is_duplicate or is_error_log or operator.endswith("<<<"):
            return
        path = state.path(word)
        if word.startswith(("/dev/tcp/", "/dev/udp/")):
            self._gap(verdict.NETWORK_REDIRECTION)
        elif EXPANDED in word:
            self._gap(verdict.UNKNOWN_OUTPUT if ">" in operator else verdict.UNKNOWN_INPUT)
        elif path is None:
            self._gap(verdict.UNKNOWN_FOLDER)
        else:
            if "<" in operator:
                self.verdict.reads.append(path)
            if ">" in operator:
                self.verdict.writes.append(path)
                self._written.add(path)


def _after_cd(words: list[str], state: _State) -> _State:
    if len(words) != 2 or words[1].startswith(("-", "+")):
        return state._replace(folder=None)
    return state._replace(folder=state.path(words[1]))


def _may_not_count(command: Command, previous: Command) -> bool:
    """Whether a command may be skipped, or runs in a shell of its own."""
    is_after_test = previous.separator == "&&" and previous.program in _TESTS
    is_in_own_shell = previous.separator == "|" or command.separator in ("|", "&")
    return command.is_in_block or previous.separator == "||" or is_after_test or is_in_own_shell


def _opens_no_file(entry: Filter, arguments: list[str]) -> bool:
    parsed = entry.options.parse(arguments)
    if parsed is None or len(parsed.operands) > entry.most_operands:
        return False
    return all(re.fullmatch(entry.expression, operand) for operand in parsed.operands)


def _names_python(shebang: list[str]) -> bool:
    return any(find_entry(word) is Special.PYTHON for word in shebang)


def _ignores_python_path(arguments: list[str]) -> bool:
    """Whether the interpreter's own options hold `-I`, `-E` or `-S`."""
    remaining = iter(arguments)
    for word in remaining:
        if re.match(r"-[bBdiOPqsuvx]*[IES]", word):
            return True
        if word in ("-W", "-X"):
            next(remaining, None)
        elif not word.startswith("-") or re.match(r"-[bBdiOPqsuvx]*[cm]|-$", word):
            break
    return False
