"""Read what shells have reported, through `boot/trace.bash` and `dash.py`.

A record is a list of fields, each ended by a zero byte, and then the field `_END`. A command's has its text, and its
words as the shell expanded them. For that the shell's operators were replaced by control characters, so that nothing
ran twice: `$(date)` comes as those words in brackets, and its value is worked out here or stays unknown.
"""

import copy
import os
import re
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from contrail.shell.splitting import EXPANDED, PIPE, Command
from contrail.shell.uses import Unfollowed

_OPERATORS, _STAND_INS = '<>&|;()`"\n', "\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19"
_RESTORED = str.maketrans(_STAND_INS, _OPERATORS)
DISARMED = str.maketrans(_OPERATORS.replace('"', ""), _STAND_INS.replace("\x18", ""))
QUOTE_IN_HERE_DOCUMENT = "\x18"
SOME_NUMBER = f"{EXPANDED}$number{EXPANDED}"
"""Stands for the value of `$((...))`."""

_END = "\0\x1e\0"
_FIELDS = 11
_LONGEST_FIELD = 100_000
_BETWEEN_WORDS = "\0"
_SUBSTITUTION = re.compile("\\$\x15\x15[^\x15\x16]*\x16\x16|([$\x10\x11]?)\x15([^\x15\x16]*)\x16|\x17([^\x17]*)\x17")
_EXPORTED = re.compile(
    r"""^(?:declare -\w+|export) (\w+)=((?:"(?:[^"\\]|\\.)*"|'[^']*')+)$""", re.MULTILINE | re.DOTALL
)
_DAY_FORMAT = re.compile(r"\+(?:[^%]|%[YymdFjbBaA])*")


@dataclass(slots=True, eq=False)
class Record:
    kind: str
    """`start`, `command`, or `stop` where the shell reports no more."""
    shell: str
    process: str
    """Differs from `shell` in a subshell."""
    statuses: list[int]
    """`$?`, and then those of the last pipeline."""
    folder: str
    function: str
    source: str
    text: str
    streams: tuple[str, str]
    """The files behind standard input and output."""
    words: list[str]
    exports: str = ""
    asked: str = ""
    """The id of its start, where the program was asked for its replies."""
    status: int | None = None
    """Its own, once a later record has told it."""
    is_settled: bool = False
    """Whether it was taken to have ended with its process."""

    def environment(self) -> dict[str, str]:
        found = {}
        for name, quoted in _EXPORTED.findall(self.exports):
            with suppress(ValueError):
                found[name] = "".join(shlex.split(re.sub(r"\\([$`])", r"\1", quoted) if quoted[0] == '"' else quoted))
        return found


def read_records(content: bytes) -> tuple[list[Record], bool]:
    """Also whether all were whole. Two shells that write a long record at once may spoil both."""
    *texts, rest = os.fsdecode(content).split(_END)
    records = []
    is_whole = not rest
    exports: dict[str, str] = {}
    asked: dict[str, str] = {}
    for text in texts:
        fields = text.split("\0")
        if fields[0] == "environment" and len(fields) == 3:
            exports[fields[1]] = fields[2]
        elif fields[0] == "asked" and len(fields) == 3:
            asked[fields[1]] = fields[2]
        elif _is_record(fields):
            kind, shell, process, statuses, folder, function, source, written, stdin, stdout, *words = fields
            numbers = [int(each) for each in statuses.split()]
            record = Record(
                kind, shell, process, numbers, folder, function, source, written, (stdin, stdout), words[1:]
            )
            record.exports = exports.pop(process, "")
            record.asked = asked.pop(process, "")
            records.append(record)
        else:
            is_whole = False
    return records, is_whole


def _is_record(fields: list[str]) -> bool:
    if len(fields) < _FIELDS or fields[0] not in ("start", "command", "stop"):
        return False
    return fields[3].replace(" ", "").isdecimal() and fields[_FIELDS - 1] in ("", "expanded")


def as_it_ran(
    written: Command, record: Record, text_of_file: Callable[[str], str], day: time.struct_time | None
) -> Command:
    """A command with the words that its shell has reported. Without those, its marks stay.

    `day` is the one on which it ran, where that is sure.
    """
    if not record.words:
        return written
    ran = copy.copy(written)
    ran.redirections = []
    words = [word if len(word) < _LONGEST_FIELD else EXPANDED for word in record.words]
    if written.substitutions or any("\x15\x15" in word for word in words):
        words = _Substitutions(record.folder, text_of_file, day, ran).fill_in(words)
    words = [word.translate(_RESTORED) for word in words]
    try:
        _take_redirections(written, words, ran)
    except (IndexError, ValueError):
        return written

    count = len(written.assignments)
    if not written.words:
        count = len(words)
    elif count and written.words[0] in words:  # a value may have become several words
        count = words.index(written.words[0], count)
    ran.assignments = [word for word in words[:count] if "=" in word]
    ran.words = words[count:]
    return ran


def _take_redirections(written: Command, words: list[str], ran: Command) -> None:
    """They are at the end, and after them the here-document with its last line."""
    if any(operator.endswith(("<<", "<<-")) and operator != "<<<" for operator, _ in written.written_redirections):
        body = words.pop()
        if written.written_here_document is not None:
            ran.here_text = body.rstrip("\n").rpartition("\n")[0] + "\n"
    for operator, _ in reversed(written.written_redirections):
        target = words.pop()
        if operator != "<<<" and operator.endswith(("<<", "<<-")):
            continue
        if operator.endswith("&"):
            ran.redirections.append((operator, target.rpartition("&")[2]))
            continue
        if operator == "<<<":  # which the shell does not split
            while words[-1] != operator:
                target = f"{words.pop()} {target}"
            ran.here_text = target
        if not words.pop().endswith(operator.lstrip("0123456789")):
            raise ValueError
        ran.redirections.insert(0, (operator, target))


class _Substitutions:
    """The value of each `$(...)`, for the few commands whose output follows from their arguments."""

    def __init__(
        self, folder: str, text_of_file: Callable[[str], str], day: time.struct_time | None, ran: Command
    ) -> None:
        self._day = day
        self._folder = folder
        self._text_of_file = text_of_file
        self._ran = ran

    def fill_in(self, words: Sequence[str]) -> list[str]:
        text, count = _BETWEEN_WORDS.join(words), 1
        while count:
            text, count = _SUBSTITUTION.subn(self._replacement, text)
        return text.split(_BETWEEN_WORDS)

    def _replacement(self, found: re.Match[str]) -> str:
        sign, inside, in_backticks = found.groups()
        if sign is None and in_backticks is None:
            return SOME_NUMBER
        if sign == "":
            return f"({inside})"
        if sign in ("\x10", "\x11"):
            return PIPE
        command = inside or in_backticks or ""
        words = list(_words_of(command.translate(_RESTORED).replace("<", "< ")))
        if words[:1] == ["<"] and len(words) == 2:  # bash runs no command for this, and so reports none
            self._ran.redirections.append(("3<", words[1]))
        try:
            return self._output(words).rstrip("\n")
        except Unfollowed:
            return EXPANDED

    def _output(self, words: list[str]) -> str:
        match words:
            case ["pwd"]:
                return self._folder
            case ["dirname", path]:
                return os.path.dirname(path.rstrip("/")) or "."
            case ["basename", path, *suffix] if not path.startswith("-") and len(suffix) < 2:
                return os.path.basename(path.rstrip("/")).removesuffix("".join(suffix))
            case ["realpath", path] | ["readlink", "-f", path]:
                return os.path.realpath(os.path.join(self._folder, path))
            case ["cat" | "<", path] if path.endswith(".sql"):
                return self._text_of_file(path)
            case ["date", form] if _DAY_FORMAT.fullmatch(form) and self._day:
                return time.strftime(form[1:], self._day)
        raise Unfollowed


def _words_of(command: str) -> Iterator[str]:
    return filter(None, re.split(rf"[ {_BETWEEN_WORDS}]", command))
