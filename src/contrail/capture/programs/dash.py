"""Make dash report its commands. It has no DEBUG trap, so a call is put before each simple command of its script.

`gzip "$f"` becomes `{ { __contrail "$?" 7 'gzip "$f"' "$@" && :; } 2>/dev/null; gzip "$f"; }`. No line moves, the call
hands `$?` on, and what `set -x` prints of it goes nowhere.
"""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from contrail.capture.programs import replies
from contrail.capture.programs.records import DISARMED, QUOTE_IN_HERE_DOCUMENT
from contrail.shell.entries import NoData, Tool
from contrail.shell.programs import find_entry
from contrail.shell.splitting import Command, split_commands

MAX_ARGUMENT_BYTES = 120_000
"""Linux takes no longer one."""

_END = """{{ __contrail "$?" end{place} "''"; }} 2>/dev/null; """
_KEYWORDS = ("for", "done", "fi", "esac", "}")
_BEFORE_A_PROGRAM = re.compile(r"(?s)command|env|exec|nice|nohup|time|timeout|\d.*|\w+=.*")
_WOULD_SHOW = re.compile(r"(?m)\balias\s+\w+=|&>|\$'[^']*\\'|^\s*\(\(|\r|\bset\s+(?:-\w*[nv]|.*-o verbose)")
"""These mean other things to dash than to our splitter, or print the script."""
_FUNCTIONS = r"""
__contrail_left=10000;
__contrail() {
  local - __contrail_status="$1" __contrail_number="$2" __contrail_text="$3" __contrail_kind=command; set +aeu; shift 3;
  ASK_FOR_REPLIES
  [ "$__contrail_left" -ge 0 ] || return "$__contrail_status";
  [ "$((__contrail_left -= 1))" -ge 0 ] || __contrail_kind=stop;
  command eval "set -- $__contrail_text" || set -- '';
  local IFS=' ';
  LOOK_AT_STREAMS
  case "$* " in *sql*|*dump*|*maria*|*duckdb*|*bq\ *|*sh\ *|*./*|*rsync*|*scp\ *|*envsubst*|*" . "*)
    { printf 'environment\0%s\0' "$__contrail_number"; export -p; printf '\0\036\0'; } >>/dev/fd/TRACE;; esac;
  printf '%s\0' $__contrail_kind $$ "$__contrail_number" "$__contrail_status" "$PWD" '' '' '' \
    "$__contrail_in" "$__contrail_out" "$@" "END" >>/dev/fd/TRACE;
  return "$__contrail_status";
};
"""
_ASK_FOR_REPLIES = r"""
  if [ -n "$__contrail_asked" ]; then __contrail_asked=; PATH=${CONTRAIL_ASKED#*:}; unset CONTRAIL_ASKED; fi;
  case $__contrail_number in *:*)
    if command -v "${__contrail_number#*:}" >/dev/null && read -r __contrail_asked </proc/self/stat; then
      __contrail_asked=${__contrail_asked%% *}.$__contrail_left; export CONTRAIL_ASKED="$__contrail_asked:$PATH";
      PATH=CLIENTS:$PATH;
      printf 'asked\0%s\0%s\0\036\0' "${__contrail_number%:*}" "$__contrail_asked" >>/dev/fd/TRACE; fi;
    __contrail_number=${__contrail_number%:*};; esac;
"""
"""For a place such as `7:curl`. See `replies.py`."""
_LOOK_AT_STREAMS = r"""
  if [ ! -f /dev/fd/0 ]; then __contrail_in=; elif [ ! /dev/fd/0 -ef "$__contrail_in" ]; then
    __contrail_in=$(command -p readlink /dev/fd/0 || echo '?'); fi;
  if [ ! -f /dev/fd/1 ]; then __contrail_out=; elif [ ! /dev/fd/1 -ef "$__contrail_out" ]; then
    { __contrail_out=$(command -p readlink /dev/fd/3 || echo '?'); } 3>&1; fi;
"""


class Place(NamedTuple):
    """Where a command stands in its script."""

    command: Command
    fed_by: int | None
    """The number of the command before it in a pipeline."""
    runs_apart: bool
    """In a subshell whose status the next command is not told: in `$(...)`, or before a pipe."""
    is_tested: bool
    """After `!`, or at the end of a condition, where the next command would not be told its status."""


class Rewritten(NamedTuple):
    text: str
    places: list[Place]
    commands: list[Command]
    unreported: list[Command]
    """Those in backticks and here-documents."""


def rewrite(dash: str, script: str, descriptor: int, *, may_ask: bool) -> Rewritten | None:
    """None where that is not known to be safe. With `may_ask`, curl and psql are asked for their replies."""
    commands = None if _WOULD_SHOW.search(script) else split_commands(script)
    if commands is None:
        return None
    rewritten = Rewritten("", [], commands, [])
    _find_places(commands, rewritten, is_substituted=False)
    insertions = []
    may_ask = may_ask and "readonly" not in script  # PATH may be
    clients = [_client_in(place.command) if may_ask else "" for place in rewritten.places]
    for number, (place, client) in enumerate(zip(rewritten.places, clients, strict=True)):
        start, end = place.command.span or (0, 0)
        call = f'__contrail "$?" {number}{client} {shlex.quote(_disarmed(place.command))} "$@"'
        insertions += [(start, f"{{ {{ {call} && :; }} 2>/dev/null; "), (end, f"; {_ending(number, place)}}}")]

    functions = _FUNCTIONS.replace("LOOK_AT_STREAMS", _LOOK_AT_STREAMS if _redirects_blocks(commands) else "")
    functions = functions.replace("ASK_FOR_REPLIES", _ASK_FOR_REPLIES if any(clients) else "")
    functions = functions.replace("\\\n", "").replace("\n", " ").replace("TRACE", str(descriptor))
    functions = functions.replace("END", "\x1e").replace("CLIENTS", shlex.quote(replies.FOLDER))
    parts = [f"{{ {functions} __contrail 0 start \"''\"; }} 2>/dev/null; "]
    position = 0
    for offset, insertion in sorted(insertions, key=lambda each: each[0]):
        parts += [script[position:offset], insertion]
        position = offset
    text = "".join([*parts, script[position:]])
    if len(os.fsencode(text)) > MAX_ARGUMENT_BYTES or not _parses(dash, text):
        return None
    return rewritten._replace(text=text)


def _client_in(command: Command) -> str:
    """Such as `:curl`."""
    program = next((word for word in command.words if not _BEFORE_A_PROGRAM.fullmatch(word)), "")
    return f":{program}" if program in replies.PROGRAMS else ""


def _ending(number: int, place: Place) -> str:
    """A call that tells the command's status, where the next command would not. Local files show it by themselves."""
    if not place.runs_apart:
        return _END.format(place="") if place.is_tested else ""
    entry = find_entry(place.command.program)
    is_local = isinstance(entry, NoData) or (isinstance(entry, Tool) and not entry.reach.systems)
    return "" if is_local or place.command.separator == "&" else _END.format(place=number)


def _parses(dash: str, text: str) -> bool:
    """Dash itself has the last word, so that a mistake of our splitter's cannot break a script."""
    return subprocess.run([dash, "-n"], input=os.fsencode(text), capture_output=True, env={}).returncode == 0


def _find_places(commands: list[Command], found: Rewritten, *, is_substituted: bool) -> None:
    previous, number = Command(), None
    is_negated = False
    for command, following in pairwise([*commands, Command()]):
        fed_by = number if previous.separator == "|" else None
        is_negated = "!" in command.keywords or (is_negated and previous.separator == "|")
        ends_condition = following.keywords[:1] in (["then"], ["do"])
        is_tested = (is_negated or ends_condition) and command.separator not in ("|", "&")
        number = None
        if closes_a_block(command, previous) or command.program == "for":
            pass
        elif command.span and (command.written or command.written_redirections):
            number = len(found.places)
            found.places.append(Place(command, fed_by, is_substituted or command.separator == "|", is_tested))
        elif command.words:
            found.unreported.append(command)
        for inner in command.substitutions:
            _find_places(inner, found, is_substituted=True)
        previous = command


def closes_a_block(command: Command, previous: Command) -> bool:
    if command.written:
        return command.written[0] in _KEYWORDS
    return previous.separator == ")"


def _redirects_blocks(commands: list[Command]) -> bool:
    """Whether a command may find its streams redirected by another."""
    functions = {command.defines for command in commands}
    return any(
        command.redirections and (not command.words or command.program in (*_KEYWORDS, "exec", *functions))
        for command in all_of(commands)
    )


def all_of(commands: list[Command]) -> Iterator[Command]:
    for command in commands:
        yield command
        for inner in command.substitutions:
            yield from all_of(inner)


def _disarmed(command: Command) -> str:
    """Its words in the form that `boot/trace.bash` gives them."""
    words = list(command.written)
    has_here_document = False
    for operator, target in command.written_redirections:
        has_here_document |= "<<" in operator
        words += [operator + target] if "<<" in operator or operator.endswith("&") else [operator, target]
    if has_here_document:
        body = (command.written_here_document or "").replace('"', QUOTE_IN_HERE_DOCUMENT)
        words.append(f'"{body}END"')
    text = " ".join(words).replace("\\\n", "")
    text = re.sub(r"(\$\{\w+:?)[=?]", r"\1-", text)  # the same value, and no effect
    if not re.search(r"[$*?\[~`]", text):
        return "''"
    return "expanded " + text.translate(DISARMED)
