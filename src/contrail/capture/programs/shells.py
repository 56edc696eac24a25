"""One shell that has reported, with its subshells."""

import functools
import os
import re
from itertools import pairwise

from contrail.capture.programs import dash
from contrail.capture.programs.records import Record
from contrail.shell.scripts import ScriptsOnDisk
from contrail.shell.splitting import EXPANDED, MAX_SCRIPT_CHARACTERS, Command, split_commands

Key = tuple[str, ...] | None

RUN_NOTHING = ("for ", "case ", "select ", "[[", "((")
_NUMBERED_REDIRECTION = re.compile(r"\b[3-9][<>]")


class Shell:
    def __init__(self, start: Record, scripts: ScriptsOnDisk, rewritten: dash.Rewritten | None) -> None:
        self.start = start
        self.rewritten = rewritten
        """None for bash."""
        self.records: list[Record] = []
        self.script: str | None = None
        """None until a command is found that started it. Programs such as gcloud run shells of their own."""
        self.is_whole = True
        self.functions = {command.defines or "" for command in rewritten.commands} if rewritten else set()
        self.has_trap = False
        self.has_run_a_trap = False
        self._scripts = scripts

    def runs(self, file: str | None, script: str) -> bool:
        if file is None:
            return script == self.start.text
        if not file:
            return not self.start.text and os.path.basename(self.start.source) == "bash"
        return os.path.basename(self.start.source) == os.path.basename(file)

    def written(self, record: Record) -> Command | None:
        """The command as the script spells it."""
        if record.kind == "end":
            return Command()
        if self.rewritten:
            return self.rewritten.places[int(record.process)].command
        return _parsed(record.text)

    @functools.cached_property
    def commands(self) -> list[Command]:
        if self.rewritten:
            return self.rewritten.commands
        return [command for script in self._texts for command in split_commands(script) or ()]

    def unreported(self) -> list[Command]:
        """A shell tells of a block's standard streams, but not of such as the file of `done 3< list`."""
        found = list(self.rewritten.unreported) if self.rewritten else []
        if not any(map(_NUMBERED_REDIRECTION.search, self._texts)):
            return found
        for previous, command in pairwise([Command(), *dash.all_of(self.commands)]):
            if dash.closes_a_block(command, previous):
                found.append(Command())
                found[-1].redirections = [each for each in command.redirections if _NUMBERED_REDIRECTION.match(each[0])]
        return found

    @functools.cached_property
    def _texts(self) -> list[str]:
        """Its script, and the files that it has sourced."""
        sources = {os.path.join(self.start.folder, source) for source in {record.source for record in self.records}}
        contents = [self._scripts.read(source, MAX_SCRIPT_CHARACTERS + 1) or b"" for source in sorted(sources)]
        return list(dict.fromkeys([self.script or "", *map(os.fsdecode, contents)]))

    @functools.cached_property
    def has_background(self) -> bool:
        return any(command.separator == "&" for command in dash.all_of(self.commands))

    def is_in_background(self, record: Record) -> bool:
        written = self.written(record)
        if written is None or not self.has_background:
            return False
        return written.separator == "&" if self.rewritten else _key(written) in self._in_background

    @functools.cached_property
    def _in_background(self) -> set[Key]:
        return {_key(each) for each in dash.all_of(self.commands) if each.separator == "&"}

    def is_piped(self, record: Record, into: Record | None = None) -> bool:
        """Whether a pipe follows it. Bash does not say, so the commands are looked up in the script."""
        following = self._pipes.get(_key(self.written(record)), ())
        return _key(self.written(into)) in following if into and following else bool(following)

    def may_be_fed(self, record: Record) -> bool:
        key = _key(self.written(record))
        return any(key in following for following in self._pipes.values())

    @functools.cached_property
    def _pipes(self) -> dict[Key, set[Key]]:
        """The commands that each is piped into. None stands for a loop or a block, whose commands are a subshell's."""
        pipes: dict[Key, set[Key]] = {}
        inner = [each for command in dash.all_of(self.commands) for each in command.substitutions]
        for commands in (self.commands, *inner):
            for command, following in pairwise(commands):
                if command.separator in ("|", "|&"):
                    is_simple = not following.keywords and following.program != "for" and following.separator != "("
                    pipes.setdefault(_key(command), set()).add(_key(following if is_simple else None))
        return pipes

    def feeder_of(self, record: Record) -> Record | None:
        """The command before it in its pipeline."""
        ran = [each for each in self.records if each.kind == "command"]
        own = [each for each in ran if each.process == record.process]
        position = own.index(record)
        if not self.rewritten:
            return own[position - 1] if position and self.is_piped(own[position - 1], into=record) else None
        # The commands of a pipeline report in any order, so the nth run of one feeds the nth run of the next.
        place = str(self.rewritten.places[int(record.process)].fed_by)
        feeders = [each for each in ran if each.process == place]
        return feeders[position] if len(feeders) == len(own) else None

    def call_around(self, record: Record) -> Record | None:
        """The call of the function that it is in, where that is sure. Only bash tells the function."""
        earlier = self.records[: self.records.index(record)] if record.function else []
        calls = [each for each in earlier if (self.written(each) or Command()).words[:1] == [record.function]]
        if not calls or self.has_background:
            return None
        return calls[-1] if calls[-1].process in (record.process, record.shell) else None


def _key(command: Command | None) -> Key:
    """Bash reprints what is in `$(...)`, so the words are compared without that."""
    if command is None:
        return None
    return (*command.words, *(word for _, word in command.redirections), command.here_text or "")


@functools.lru_cache(maxsize=1024)
def _parsed(text: str) -> Command | None:
    if text.startswith(RUN_NOTHING):
        heading = Command()
        if "$(<" in text:  # bash reads that file without a command
            heading.redirections.append(("3<", EXPANDED))
        return heading
    commands = split_commands(text)
    return commands[0] if commands and len(commands) == 1 else None
