"""Put a finished program's records in order: which commands ran, what fed them, and how each ended."""

import os
import time
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from contrail.capture.programs import dash, replies, statuses
from contrail.capture.programs.inputs import Inputs
from contrail.capture.programs.records import Record, as_it_ran
from contrail.capture.programs.shells import RUN_NOTHING, Shell
from contrail.shell import verdict
from contrail.shell.programs import find_entry
from contrail.shell.reader import Reader
from contrail.shell.scripts import ScriptsOnDisk
from contrail.shell.splitting import EXPANDED, Command
from contrail.shell.state import State, no_known_input
from contrail.shell.verdict import Verdict

_EXIT = {"EXIT", "exit", "0"}


class Outcome(NamedTuple):
    verdict: Verdict
    status: int | None
    """None where no shell has told it, as for a command in the background."""
    asked: str = ""
    """The id of its start, where the program was asked for its replies."""


class Follower:
    def __init__(
        self,
        scripts: ScriptsOnDisk,
        reporting: Collection[str],
        records: list[Record],
        rewritten: dash.Rewritten | None,
        day: time.struct_time | None,
        *,
        is_complete: bool,
        is_over: bool,
    ) -> None:
        """Where the records are not complete, the scripts are read as well, as if no shell had reported."""
        self._is_complete = is_complete
        self.reader = Reader(scripts, reporting, self._has_reported, leaves_no_traces=not is_over)
        self._scripts = scripts
        self._rewritten = rewritten
        self._day = day
        self._records: list[tuple[Shell, Record]] = []
        self._shells: list[Shell] = []
        self._dash: Shell | None = None
        self._sort(records)

    def outcomes(self, words: list[str], state: State, status: int | None) -> list[Outcome]:
        """Of the program that was started, and of each command that its shells ran."""
        self.reader.run(words, state)
        outcomes = [Outcome(self.reader.verdict, status, replies.ROOT)]
        verdicts = {}
        for shell, record in self._records:
            if shell.script is not None and record.kind == "command":
                verdicts[record] = self.reader.verdict = Verdict()
                self._read(shell, record, state)
        statuses.settle([each for each in self._records if each[0].script is not None], status)
        outcomes += [Outcome(found, record.status, record.asked) for record, found in verdicts.items()]
        self.reader.verdict = Verdict()
        for shell in self._shells:
            if shell.script is not None:
                self._read_unreported(shell, state)
        return [*outcomes, Outcome(self.reader.verdict, status)]

    def _read_unreported(self, shell: Shell, root: State) -> None:
        folders = {record.folder for record in shell.records}
        state = root._replace(folder=folders.pop() if len(folders) == 1 else None, certainty="possible")
        for command in shell.unreported():
            self.reader.command(command, state)

    def _sort(self, records: list[Record]) -> None:
        running: dict[str, Shell] = {}
        latest: dict[str, Record] = {}
        for record in records:
            if record.kind == "start" or record.process == "start":
                rewritten = self._rewritten if record.process == "start" else None
                running[record.shell] = Shell(record, self._scripts, rewritten)
                self._shells.append(running[record.shell])
                if record.process == "start":
                    self._dash = running[record.shell]
                continue
            shell = running.get(record.shell)
            if shell is None or record.text == ': "$__contrail_last"':
                continue
            if record.process.startswith("end"):
                record.kind, record.process = "end", record.process.removeprefix("end")
            shell.is_whole &= record.kind != "stop"
            shell.functions.add(record.function)
            previous = latest.get(record.process, latest.get(record.shell))
            if _enters_function(shell, record, previous):
                continue
            # Inside a trap, bash gives each command the text of the one that was interrupted.
            if shell.has_trap and previous and record.text == previous.text:
                shell.has_run_a_trap |= not record.text.startswith(RUN_NOTHING)
                record.kind = "in trap"
            shell.has_trap |= record.text.startswith("trap ")
            latest[record.process] = record
            shell.records.append(record)
            self._records.append((shell, record))

    def _has_reported(self, file: str | None, script: str) -> bool:
        shells = [shell for shell in self._shells if shell is not self._dash and shell.runs(file, script)]
        if self._dash and self._dash.script is None:  # the program that was started
            shells = [self._dash]
        for shell in shells:
            shell.script = script
        return self._is_complete and bool(shells) and all(shell.is_whole for shell in shells)

    def _read(self, shell: Shell, record: Record, root: State) -> None:
        environment = record.environment() if record.exports else root.environment
        input_text = partial(self._input_of, shell, record, root)
        state = State(record.folder, environment, {}, input_text, is_traced=True, hears_inside=shell is not self._dash)
        written = shell.written(record)
        if written is None:
            self.reader.verdict.gaps.append(verdict.UNKNOWN_SYNTAX)
            return
        command = self._as_it_ran(shell, record)
        self._read_streams(shell, record, state)
        name = command.words[0] if command.words else ""
        if name == "trap" and shell is not self._dash and not shell.has_run_a_trap and _EXIT.isdisjoint(command.words):
            return
        if name == "trap":
            self.reader.walk.define_functions(shell.commands)
        self.reader.command(command, state, is_function=bool(name) and name in shell.functions)
        if written.words and EXPANDED in written.words[0] and name and find_entry(name) is None:
            self._hide_name(os.path.basename(name))

    def _hide_name(self, program: str) -> None:
        """A variable may hold anything."""
        gaps = self.reader.verdict.gaps
        unnamed = verdict.unknown_program(EXPANDED)
        gaps[:] = [unnamed._replace(systems=gap.systems) if gap.program == program else gap for gap in gaps]

    def _read_streams(self, shell: Shell, record: Record, state: State) -> None:
        """What a block, a function's call or `exec` has redirected."""
        if record.streams == shell.start.streams:
            return
        around = Command()
        for operator, file, inherited in zip(("<", ">>"), record.streams, shell.start.streams, strict=True):
            if file not in ("", inherited) and not file.endswith(" (deleted)"):
                around.redirections.append((operator, EXPANDED if file == "?" else file))
        self.reader.command(around, state)

    def _input_of(self, shell: Shell, record: Record, root: State) -> str:
        if shell is not self._shells[0]:
            root = root._replace(input_text=no_known_input)
        return Inputs(shell, self.reader.code, partial(self._as_it_ran, shell), root).inherited_by(record)

    def _as_it_ran(self, shell: Shell, record: Record) -> Command:
        text_of = partial(self.reader.code.text_of, State(record.folder))
        return as_it_ran(shell.written(record) or Command(), record, text_of, self._day)


def _enters_function(shell: Shell, record: Record, previous: Record | None) -> bool:
    """Bash reports a call once more inside its function, where `$1` is no longer what the call meant by it."""
    if not record.function:
        return False
    if previous and previous.text == record.text and previous.function != record.function:
        return not shell.has_trap or record.text.startswith(record.function)
    return (shell.written(record) or Command()).words[:1] == [record.function]
