"""Follow a command through its wrappers, shells and scripts. Whatever is not understood is a gap.

A shell that reports its commands (see `capture/programs/`) gives them to `Reader.command` one by one. Any other
script goes through `script_reader.py` to `walk.py`.
"""

import os
from collections.abc import Collection
from functools import partial
from itertools import takewhile

from contrail.shell import pythons, verdict
from contrail.shell.code_files import CodeFiles
from contrail.shell.entries import Entry, NoData, OwnLineage, Reach, Special, Subcommands, Tool, Wrapper
from contrail.shell.options import Arguments
from contrail.shell.programs import find_entry
from contrail.shell.scopes import scope_of
from contrail.shell.script_reader import HasReported, ScriptReader
from contrail.shell.scripts import Scripts
from contrail.shell.splitting import ASSIGNMENT, EXPANDED, Command
from contrail.shell.state import State
from contrail.shell.uses import Call, NotKnown, Unfollowed, Use
from contrail.shell.verdict import Action, Gap, Verdict

MAX_DEPTH = 12
"""Of wrappers, shells and scripts inside each other."""


def read_command(
    words: list[str],
    folder: str,
    scripts: Scripts,
    *,
    reporting: Collection[str] = (),
    is_watched: bool = True,
    predicts: bool = False,
) -> Verdict:
    """The verdict on a program and its arguments. For a script, give `["bash", "-c", script]`.

    `reporting` names the programs that have been set up to report their own lineage. `is_watched` is false for a
    command that runs elsewhere. With `predicts`, what bash will report when it runs counts as known.
    """
    reader = Reader(scripts, reporting, predicts=predicts and is_watched, leaves_no_traces=not is_watched)
    reader.run(words, State(folder, is_watched=is_watched))
    return reader.verdict


class Reader:
    def __init__(
        self,
        scripts: Scripts,
        reporting: Collection[str] = (),
        has_reported: HasReported | None = None,
        *,
        predicts: bool = False,
        leaves_no_traces: bool = False,
    ) -> None:
        """With `leaves_no_traces`, the disk will not show what the command did: it runs elsewhere, or too late."""
        self.verdict = Verdict()
        self.code = CodeFiles(scripts)
        self._reporting = reporting
        self._predicts = predicts
        self._leaves_no_traces = leaves_no_traces
        self._script_reader = ScriptReader(self, scripts, has_reported, predicts=predicts)
        self.walk = self._script_reader.walk

    def run(self, words: list[str], state: State) -> State:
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
            return state.after_cd(words)
        if entry is Special.SETS_VARIABLES:
            state = self._assign([word for word in words[1:] if ASSIGNMENT.match(word)], state)
            return state.exporting(words[1:]) if words[0] == "export" else state
        if entry is Special.UNSETS_VARIABLES:
            return state._replace(is_watched=state.is_watched and "PYTHONPATH" not in words)
        if entry in (Special.SOURCE, Special.EVAL):
            return self._script_reader.in_same_shell(words, inner)._replace(depth=state.depth)
        if not self._is_understood(entry, words, words[1:], inner):
            self._unlisted(words, inner)
        return state

    def _gap(self, gap: Gap) -> None:
        self.verdict.gaps.append(gap)

    def _is_understood(self, entry: Entry | None, words: list[str], arguments: list[str], state: State) -> bool:
        """Read a program by its entry. `arguments` are the words after its name, or after its subcommand."""
        match entry:
            case NoData():
                return self._no_data(entry, words, state)
            case Tool():
                self._tool(entry, words, arguments, state)
            case Wrapper():
                return self._wrapper(entry, arguments, state)
            case Subcommands():
                return self._subcommand(entry, words, arguments, state)
            case OwnLineage():
                self._own_lineage(entry, words, state)
            case Special.SHELL:
                return self._script_reader.shell(words[0], arguments, state)
            case Special.FIND:
                return self._find(arguments, state)
            case Special.TRAP:
                self._script_reader.trap(arguments, state)
            case Special.PYTHON:
                pythons.add_interpreter(self.verdict, words, state)
            case Special.PYTHON_PROGRAM:
                pythons.add_program(self.verdict, words, state)
            case _:
                return False
        return True

    def _no_data(self, entry: NoData, words: list[str], state: State) -> bool:
        if any(word in words[1:] for word in entry.unless.split()):
            return False
        # It will join the recording, and must not be taken for another Python that did not.
        if (
            entry.may_be_python
            and state.is_watched
            and pythons.names_python(self._script_reader.shebang(words[0], state))
        ):
            self.verdict.pythons += state.counts_pythons
        return True

    def _tool(self, entry: Tool, words: list[str], arguments: list[str], state: State) -> None:
        self.verdict.commands.append(words)
        gap = _gap_of(words, entry.reach)
        parsed = entry.options.parse(entry.respell(arguments))
        if entry.use is None or parsed is None:
            self._gap(gap)
            return
        try:
            use = entry.use(Call(parsed, state.environment, state.input_text, partial(self.code.text_of, state)))
        except Unfollowed as error:
            if not (isinstance(error, NotKnown) and self._predicts):
                self._gap(gap)
            return
        self.verdict.good_statuses += use.good_statuses
        if entry.options.reads or entry.options.writes:
            reads, writes = parsed.values(entry.options.reads), parsed.values(entry.options.writes)
            use = use._replace(reads=[*use.reads, *reads], writes=[*use.writes, *writes])
        if use.places() or use.sessions:
            is_known = state.is_traced or (EXPANDED not in "".join(use.places()) and state.folder is not None)
            is_settled = state.is_traced or state.certainty != "possible" or use.shows_on_disk()
            if not (is_known and is_settled) or (self._leaves_no_traces and not state.is_traced):
                self._gap(gap)
            self._act(
                Action(use, state.folder, state.environment, state.certainty, gap, words[0], state.outputs), state
            )

    def _act(self, action: Action, state: State) -> None:
        self.verdict.actions.append(action)
        for name in (*action.use.writes, *(copy.target for copy in action.use.copies)):
            if not self.code.overwrite(state.path(name)):
                self._gap(verdict.CHANGED_CODE)

    def _subcommand(self, entry: Subcommands, words: list[str], arguments: list[str], state: State) -> bool:
        parsed = entry.options.parse(arguments, stop_at_operand=True)
        name, *rest = parsed.operands if parsed and parsed.operands else [""]
        if parsed and name in entry.entries:
            return self._is_understood(entry.entries[name], words, rest, state.moved(parsed, entry.folder_options))
        if not entry.reach.systems:
            return False
        self._unseen(words, entry.reach)
        return True

    def _find(self, arguments: list[str], state: State) -> bool:
        remaining = iter(arguments)
        for word in remaining:
            if word in ("-exec", "-execdir", "-ok", "-okdir"):
                command = [each.replace("{}", EXPANDED) for each in takewhile(lambda each: each not in ";+", remaining)]
                self.run(command, state._replace(is_traced=False, certainty="possible"))
            elif word.startswith(("-fls", "-fprint")):
                return False
        return True

    def _wrapper(self, entry: Wrapper, arguments: list[str], state: State) -> bool:
        parsed = entry.options.parse(arguments, stop_at_operand=True)
        if parsed is None:
            return False
        command = parsed.operands[entry.own_operands :]
        if not command or parsed.has(entry.lookup_options):
            return True
        state = state.moved(parsed, entry.folder_options)
        if entry.takes_assignments:
            command, state = self._environment(command, parsed, state)
        if entry.drops_environment:  # and so a client may find another server than we would
            state = state._replace(is_watched=False, is_traced=False, certainty="possible")
        if entry.is_python:
            pythons.count(self.verdict, state)
            state = state._replace(counts_pythons=False)
        if entry.adds_arguments:
            placeholder = parsed.value("-I")
            command = [word.replace(placeholder, EXPANDED) for word in command] if placeholder else [*command, EXPANDED]
            state = state._replace(is_traced=False, certainty="possible")
        if parsed.has(entry.python_options):
            pythons.add_program(self.verdict, command, state)
        else:
            self.run(command, state)
        return True

    def _environment(self, command: list[str], parsed: Arguments, state: State) -> tuple[list[str], State]:
        """The command after the assignments of `env`, and the state that it gets."""
        count = 0
        while count < len(command) and ASSIGNMENT.match(command[count]):
            count += 1
        if parsed.has("-i --ignore-environment") or "PYTHONPATH" in parsed.values("-u --unset"):
            state = state._replace(is_watched=False)
        dropped = state.environment if parsed.has("-i --ignore-environment") else parsed.values("-u --unset")
        kept = {name: value for name, value in state.environment.items() if name not in dropped}
        state = state._replace(environment=kept)
        return command[count:], self._assign(command[:count], state).exporting(command[:count])

    def _own_lineage(self, entry: OwnLineage, words: list[str], state: State) -> None:
        if os.path.basename(words[0]) in self._reporting:
            self.verdict.commands.append(words)
        elif entry.is_python:
            pythons.add_program(self.verdict, words, state)
        else:
            self._unseen(words)

    def _unlisted(self, words: list[str], state: State) -> None:
        """A program that the table does not explain may still be a script."""
        shebang = self._script_reader.shebang(words[0], state)
        is_users_own = "/" in words[0] and find_entry(words[0]) is None
        if pythons.names_python(shebang) or (shebang and is_users_own):
            self.run([*shebang, *words], state)
        elif words[0].endswith(".py"):
            pythons.add_program(self.verdict, words, state)
        elif is_users_own and words[0].endswith(".sh") and self._script_reader.read(words[0], state, 1) is not None:
            self._script_reader.own_script(
                words[0], state.in_new_shell(words)._replace(is_traced=state.is_traced and self._predicts)
            )
        else:
            self._unseen(words)

    def _unseen(self, words: list[str], reach: Reach | None = None) -> None:
        self.verdict.commands.append(words)
        self._gap(_gap_of(words, reach))

    def command(self, command: Command, state: State, *, is_function: bool = False) -> State:
        """Read one simple command with its redirections, and return the state that it leaves its shell in."""
        own = self._assign(command.assignments, state)
        if command.words:
            own = own.exporting(command.assignments)
        if command.redirections or command.here_text is not None:
            targets = (word for operator, word in command.redirections if operator in (">", ">>"))
            outputs = tuple(word for word in targets if word != "/dev/null")
            own = own._replace(input_text=partial(self.code.input_of, command, state), outputs=outputs)
        printed = self.code.printed_to_files(command, state)
        for operator, word in command.redirections:
            self._redirection(operator, word, state)
        self.code.remember(printed)
        if is_function:
            self.verdict.values += command.words[1:]
            return state
        after = self.run(command.words, own)
        if command.words and command.assignments:  # These hold for that program alone.
            return state._replace(folder=after.folder)
        return after._replace(outputs=state.outputs) if command.redirections else after

    def _assign(self, assignments: list[str], state: State) -> State:
        self.verdict.assignments += assignments
        for assignment in assignments:
            name, _, value = assignment.partition("=")
            self.verdict.values.append(value)
            state = state.assigning(name, value)
        return state

    def _redirection(self, operator: str, word: str, state: State) -> None:
        is_duplicate = operator.endswith("&") and (word.isdigit() or word == "-")
        is_error_log = operator in ("2>", "2>>")
        if is_duplicate or is_error_log or operator.endswith("<<<") or word == "/dev/null":
            return
        if word.startswith(("/dev/tcp/", "/dev/udp/")):
            self._gap(verdict.NETWORK_REDIRECTION)
            return
        gap = verdict.UNKNOWN_OUTPUT if ">" in operator else verdict.UNKNOWN_INPUT
        if state.path(word) is None and not state.is_traced:
            self._gap(gap if EXPANDED in word else verdict.UNKNOWN_FOLDER)
            return
        use = Use(reads=[word] if "<" in operator else [], writes=[word] if ">" in operator else [])
        use = use._replace(replaces=operator in (">", ">|", "1>", "&>"))
        self._act(Action(use, state.folder, {}, state.certainty, gap), state)


def _gap_of(words: list[str], reach: Reach | None) -> Gap:
    return verdict.unknown_program(os.path.basename(words[0]))._replace(systems=scope_of(words, reach))
