"""One shell that has reported, with its subshells."""

import functools
import os

from contrail.capture.programs import dash
from contrail.capture.programs.records import Record
from contrail.shell.scripts import ScriptsOnDisk
from contrail.shell.splitting import EXPANDED, MAX_SCRIPT_CHARACTERS, Command, split_commands

RUN_NOTHING = ("for ", "case ", "select ", "[[", "((")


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
        """Those of its script, and of the files that it has sourced."""
        if self.rewritten:
            return self.rewritten.commands
        sources = {os.path.join(self.start.folder, source) for source in {record.source for record in self.records}}
        contents = [self._scripts.read(source, MAX_SCRIPT_CHARACTERS + 1) or b"" for source in sorted(sources)]
        scripts = dict.fromkeys([self.script or "", *map(os.fsdecode, contents)])
        return [command for script in scripts for command in split_commands(script) or ()]

    @functools.cached_property
    def has_background(self) -> bool:
        return "&" in self._separators.values() or any(command.separator == "&" for command in self.commands)

    def is_piped(self, record: Record) -> bool:
        return self._separator_after(record) in ("|", "|&")

    def is_in_background(self, record: Record) -> bool:
        return self._separator_after(record) == "&"

    def _separator_after(self, record: Record) -> str:
        """Bash does not say, so the command is looked up in the script."""
        written = self.written(record)
        if written is None:
            return ""
        return written.separator if self.rewritten else self._separators.get(_key(written), "")

    @functools.cached_property
    def _separators(self) -> dict[tuple[str, ...], str]:
        return {_key(each): each.separator for each in dash.all_of(self.commands) if each.separator in ("|", "|&", "&")}


def _key(command: Command) -> tuple[str, ...]:
    """Bash reprints what is in `$(...)`, so the words are compared without that."""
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
