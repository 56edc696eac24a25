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

from contrail.capture.programs.records import DISARMED, QUOTE_IN_HERE_DOCUMENT
from contrail.shell.splitting import Command, split_commands

MAX_ARGUMENT_BYTES = 120_000
"""Linux takes no longer one."""

_END = """{ __contrail "$?" end "''"; } 2>/dev/null; """
_KEYWORDS = ("for", "done", "fi", "esac", "}")
_HAS_EFFECTS = re.compile(r"\$\{[^}]*[=?]")
_WOULD_SHOW = re.compile(r"(?m)\balias\s+\w+=|&>|\$'[^']*\\'|^\s*\(\(|\r|\bset\s+(?:-\w*[nv]|.*-o verbose)")
"""These mean other things to dash than to our splitter, or print the script."""
_FUNCTIONS = r"""
__contrail_left=10000;
__contrail() {
  local - __contrail_status="$1" __contrail_number="$2" __contrail_text="$3" __contrail_kind=command; set +aeu; shift 3;
  [ "$__contrail_left" -ge 0 ] || return "$__contrail_status";
  [ "$((__contrail_left -= 1))" -ge 0 ] || __contrail_kind=stop;
  command eval "set -- $__contrail_text" || set -- '';
  local IFS=' ';
  LOOK_AT_STREAMS
  case "$* " in *sql*|*dump*|*maria*|*duckdb*|*bq\ *|*sh\ *|*./*|*rsync*|*" . "*)
    { printf 'environment\0%s\0' "$__contrail_number"; export -p; printf '\0\036\0'; } >>/dev/fd/TRACE;; esac;
  printf '%s\0' $__contrail_kind $$ "$__contrail_number" "$__contrail_status" "$PWD" '' '' '' \
    "$__contrail_in" "$__contrail_out" "$@" "END" >>/dev/fd/TRACE;
  return "$__contrail_status";
};
"""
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
    is_substituted: bool
    is_tested: bool
    """After `!`, or at the end of a condition, where the next command would not be told its status."""


class Rewritten(NamedTuple):
    text: str
    places: list[Place]
    commands: list[Command]
    unreported: list[Command]
    """Those in backticks and here-documents."""


def rewrite(dash: str, script: str, descriptor: int) -> Rewritten | None:
    """None where that is not known to be safe."""
    commands = None if _WOULD_SHOW.search(script) else split_commands(script)
    if commands is None:
        return None
    rewritten = Rewritten("", [], commands, [])
    _find_places(commands, rewritten, is_substituted=False)
    insertions = []
    for number, (command, _, _, is_tested) in enumerate(rewritten.places):
        start, end = command.span or (0, 0)
        call = f'__contrail "$?" {number} {shlex.quote(_disarmed(command))} "$@"'
        insertions += [(start, f"{{ {{ {call} && :; }} 2>/dev/null; "), (end, f"; {_END if is_tested else ''}}}")]

    functions = _FUNCTIONS.replace("LOOK_AT_STREAMS", _LOOK_AT_STREAMS if _redirects_blocks(commands) else "")
    functions = (
        functions.replace("\\\n", "").replace("\n", " ").replace("TRACE", str(descriptor)).replace("END", "\x1e")
    )
    parts = [f"{{ {functions} __contrail 0 start \"''\"; }} 2>/dev/null; "]
    position = 0
    for place, insertion in sorted(insertions, key=lambda each: each[0]):
        parts += [script[position:place], insertion]
        position = place
    text = "".join([*parts, script[position:]])
    if len(os.fsencode(text)) > MAX_ARGUMENT_BYTES or not _parses(dash, text):
        return None
    return rewritten._replace(text=text)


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
        if _closes_a_block(command, previous) or command.program == "for":
            pass
        elif command.span and (command.written or command.written_redirections):
            number = len(found.places)
            found.places.append(Place(command, fed_by, is_substituted, is_tested))
        elif command.words:
            found.unreported.append(command)
        for inner in command.substitutions:
            _find_places(inner, found, is_substituted=True)
        previous = command


def _closes_a_block(command: Command, previous: Command) -> bool:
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
    if _HAS_EFFECTS.search(text) or not re.search(r"[$*?\[~`]", text):
        return "''"
    return "expanded " + text.translate(DISARMED)
