"""Put a finished program's records in order: which commands ran, what fed them, and how each ended."""

import functools
import os
import time
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from contrail.capture.programs import dash
from contrail.capture.programs.records import Record, as_it_ran
from contrail.shell import verdict
from contrail.shell.programs import find_entry
from contrail.shell.reader import Reader
from contrail.shell.scripts import ScriptsOnDisk
from contrail.shell.splitting import EXPANDED, MAX_SCRIPT_CHARACTERS, Command, split_commands
from contrail.shell.state import State
from contrail.shell.verdict import Verdict

_EXIT = {"EXIT", "exit", "0"}
_RUN_NOTHING = ("for ", "case ", "select ", "[[", "((")


class Outcome(NamedTuple):
    verdict: Verdict
    status: int | None
    """None where no shell has told it, as for the first commands of a pipeline in dash."""


class _Shell:
    """One shell that has reported, with its subshells."""

    def __init__(self, start: Record) -> None:
        self.start = start
        self.records: list[Record] = []
        self.script: str | None = None
        """None until a command is found that started it. Programs such as gcloud run shells of their own."""
        self.is_whole = True
        self.functions: set[str] = set()
        self.has_trap = False
        self.has_run_a_trap = False
        self.commands: list[Command] | None = None
        self.piped: set[tuple[str, ...]] | None = None

    def runs(self, file: str | None, script: str) -> bool:
        if file is None:
            return script == self.start.text
        if not file:
            return not self.start.text and os.path.basename(self.start.source) == "bash"
        return os.path.basename(self.start.source) == os.path.basename(file)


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
        self._records: list[tuple[_Shell, Record]] = []
        self._shells: list[_Shell] = []
        self._dash: _Shell | None = None
        self._sort(records)

    def outcomes(self, words: list[str], state: State, status: int | None) -> list[Outcome]:
        """Of the program that was started, and of each command that its shells ran."""
        self.reader.run(words, state)
        outcomes = [Outcome(self.reader.verdict, status)]
        verdicts = {}
        for shell, record in self._records:
            if shell.script is not None and record.kind == "command":
                verdicts[id(record)] = self.reader.verdict = Verdict()
                self._read(shell, record, state)
        self._settle_statuses(status)
        outcomes += [
            Outcome(verdicts[id(record)], record.status) for _, record in self._records if id(record) in verdicts
        ]
        if self._rewritten and self._dash and self._dash.script is not None:
            self.reader.verdict = Verdict()
            for command in self._rewritten.unreported:
                self.reader.command(command, state._replace(certainty="possible"))
            outcomes.append(Outcome(self.reader.verdict, status))
        return outcomes

    def _sort(self, records: list[Record]) -> None:
        running: dict[str, _Shell] = {}
        latest: dict[str, str] = {}
        for record in records:
            if record.kind == "start" or record.process == "start":
                running[record.shell] = _Shell(record)
                self._shells.append(running[record.shell])
                if record.process == "start":
                    self._dash = running[record.shell]
                continue
            shell = running.get(record.shell)
            if shell is None or record.text == ': "$__contrail_last"':
                continue
            if record.process == "end":
                record.kind = "end"
            shell.is_whole &= record.kind != "stop"
            shell.functions.add(record.function)
            # Inside a trap, bash gives each command the text of the one that was interrupted.
            if shell.has_trap and record.text == latest.get(record.process, latest.get(record.shell)):
                is_function_entry = record.function == record.text.partition(" ")[0]
                shell.has_run_a_trap |= not is_function_entry and not record.text.startswith(_RUN_NOTHING)
                record.kind = "in trap"
            shell.has_trap |= record.text.startswith("trap ")
            latest[record.process] = record.text
            shell.records.append(record)
            self._records.append((shell, record))

    def _has_reported(self, file: str | None, script: str) -> bool:
        shells = [shell for shell in self._shells if shell is not self._dash and shell.runs(file, script)]
        if self._dash and self._dash.script is None:  # the program that was started
            shells = [self._dash]
        for shell in shells:
            shell.script = script
        return self._is_complete and bool(shells) and all(shell.is_whole for shell in shells)

    def _read(self, shell: _Shell, record: Record, root: State) -> None:
        environment = record.environment() if record.exports else root.environment
        state = State(record.folder, environment, is_traced=True, hears_inside=shell is not self._dash)
        state = state._replace(input_text=partial(self._input_of, shell, record, state, root.input_text))
        written = self._written(shell, record)
        if written is None:
            self.reader.verdict.gaps.append(verdict.UNKNOWN_SYNTAX)
            return
        command = record.command = as_it_ran(written, record, partial(self.reader.code.text_of, state), self._day)
        self._read_streams(shell, record, state)
        name = command.words[0] if command.words else ""
        if name == "trap" and shell is not self._dash and not shell.has_run_a_trap and _EXIT.isdisjoint(command.words):
            return
        if name == "trap":
            self.reader.walk.define_functions(self._commands_of(shell))
        self.reader.command(command, state, is_function=bool(name) and name in shell.functions)
        if written.words and EXPANDED in written.words[0] and name and find_entry(name) is None:
            self._hide_name(os.path.basename(name))

    def _hide_name(self, program: str) -> None:
        """A variable may hold anything."""
        gaps = self.reader.verdict.gaps
        unnamed = verdict.unknown_program(EXPANDED)
        gaps[:] = [unnamed._replace(systems=gap.systems) if gap.program == program else gap for gap in gaps]

    def _written(self, shell: _Shell, record: Record) -> Command | None:
        if shell is self._dash and self._rewritten:
            if shell.commands is None:
                shell.commands = self._rewritten.commands
                shell.functions.update(command.defines or "" for command in shell.commands)
            return self._rewritten.places[int(record.process)].command
        return _parsed(record.text)

    def _read_streams(self, shell: _Shell, record: Record, state: State) -> None:
        """What a block, a function's call or `exec` has redirected."""
        if record.streams == shell.start.streams:
            return
        around = Command()
        for operator, file, inherited in zip(("<", ">>"), record.streams, shell.start.streams, strict=True):
            if file not in ("", inherited) and not file.endswith(" (deleted)"):
                around.redirections.append((operator, EXPANDED if file == "?" else file))
        self.reader.command(around, state)

    def _input_of(self, shell: _Shell, record: Record, state: State, of_root: Callable[[], str]) -> str:
        feeder = self._feeder_of(shell, record, state)
        if feeder:
            return self.reader.code.output_of(feeder.command, state._replace(folder=feeder.folder))
        if record.streams[0] not in ("", "?"):
            return self.reader.code.text_of(state, record.streams[0])
        is_alone = len(self._commands_of(shell)) == 1 and shell is self._shells[0]
        return of_root() if is_alone else state.input_text()

    def _feeder_of(self, shell: _Shell, record: Record, state: State) -> Record | None:
        if shell is not self._dash or not self._rewritten:
            own = [each for each in shell.records if each.process == record.process]
            position = next(position for position, each in enumerate(own) if each is record)
            return own[position - 1] if position and self._is_piped(shell, own[position - 1]) else None
        # The commands of a pipeline report in any order, so the nth run of one feeds the nth run of the next.
        number = self._rewritten.places[int(record.process)].fed_by
        runs = [id(each) for each in shell.records if each.process == record.process]
        feeders = [each for each in shell.records if each.process == str(number)]
        if number is None or len(feeders) != len(runs):
            return None
        feeder = feeders[runs.index(id(record))]
        written = self._rewritten.places[number].command
        feeder.command = as_it_ran(written, feeder, partial(self.reader.code.text_of, state), self._day)
        return feeder

    def _commands_of(self, shell: _Shell) -> list[Command]:
        """Those of its script, and of the files that it has sourced."""
        if shell.commands is None:
            sources = {os.path.join(shell.start.folder, record.source) for record in shell.records}
            contents = [self._scripts.read(source, MAX_SCRIPT_CHARACTERS + 1) or b"" for source in sorted(sources)]
            scripts = dict.fromkeys([shell.script or "", *map(os.fsdecode, contents)])
            shell.commands = [command for script in scripts for command in split_commands(script) or ()]
        return shell.commands

    def _is_piped(self, shell: _Shell, record: Record) -> bool:
        """Whether a pipe follows it. Bash does not say, so the command is looked up in the script."""
        if shell.piped is None:
            shell.piped = {
                _key(each) for each in dash.all_of(self._commands_of(shell)) if each.separator in ("|", "|&")
            }
        written = _parsed(record.text)
        return written is not None and _key(written) in shell.piped

    def _settle_statuses(self, last_status: int | None) -> None:
        """A record has the statuses of what ran before it. The last one of a process ends as that process does."""
        followed = [(shell, record) for shell, record in self._records if shell.script is not None]
        if not last_status and not any(any(record.statuses) for _, record in followed):
            return
        waiting: dict[str, list[Record]] = {}
        """The pipeline that each process is running, in the order in which the processes began."""
        for shell, record in followed:
            process, is_piped = record.process, False
            if record.kind == "end":
                process = record.shell
            elif shell is self._dash and self._rewritten:
                place = self._rewritten.places[int(record.process)]
                if place.command.separator == "|":
                    continue
                process = f"{id(record)}" if place.is_substituted else record.shell
            else:
                pipeline = waiting.get(process, [])
                is_piped = bool(pipeline) and record.kind == "command" and self._is_piped(shell, pipeline[-1])
            if is_piped:
                waiting[process].append(record)
                continue
            if process in waiting:
                _end_children(waiting, process, record.statuses[0])
                _end(waiting[process], record.statuses)
            waiting[process] = [record]
        for pipeline in waiting.values():
            if pipeline[-1].status is None:
                pipeline[-1].status = last_status


def _end(pipeline: list[Record], statuses: list[int]) -> None:
    if len(statuses) == len(pipeline) + 1:
        for record, status in zip(pipeline, statuses[1:], strict=True):
            record.status = status
    elif len(statuses) == 1:
        pipeline[-1].status = statuses[0]


def _end_children(waiting: dict[str, list[Record]], parent: str, status: int) -> None:
    """Those that began later may have ended with the parent's command. A record of their own will correct this."""
    for process in reversed(waiting):
        last = waiting[process][-1]
        if process == parent or last.status is not None:
            return
        last.status = status


def _key(command: Command) -> tuple[str, ...]:
    """Bash reprints what is in `$(...)`, so the words are compared without that."""
    return (*command.words, *(word for _, word in command.redirections), command.here_text or "")


@functools.lru_cache(maxsize=256)
def _parsed(text: str) -> Command | None:
    if text.startswith(_RUN_NOTHING):
        heading = Command()
        if "$(<" in text:  # bash reads that file without a command
            heading.redirections.append(("3<", EXPANDED))
        return heading
    commands = split_commands(text)
    return commands[0] if commands and len(commands) == 1 else None
