"""Split a shell script into its simple commands, far enough to tell which programs it runs."""

import re
import shlex
from typing import NamedTuple

MAX_SCRIPT_CHARACTERS = 200_000
SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh"})
PYTHON = re.compile(r"(?:python|pypy)[\d.]*")
MOVES_NO_DATA = frozenset(
    {
        *("", ":", "[", "[[", "}", "cd", "chmod", "date", "done", "echo", "esac", "exit", "export", "false", "fi"),
        *("for", "hostname", "id", "ldconfig", "ls", "mkdir", "nproc", "printf", "pwd", "rm", "rmdir", "set", "sleep"),
        *("test", "touch", "true", "uname", "unset", "wait", "which", "whoami"),
    }
)

_PUNCTUATION = "();<>|&\n"
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_PREFIXES = frozenset({"if", "then", "else", "elif", "do", "while", "until", "!", "{", "time", "exec", "env", "nohup"})
_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?[ \t]*(['\"]?)(\w+)\1([^\n]*)\n.*?^\s*\2$", re.DOTALL | re.MULTILINE)
_QUOTED_OR_COMMENT = re.compile(r"""(\\.|'[^']*'|"(?:[^"\\]|\\.)*")|(?<!\S)#[^\n]*""", re.DOTALL)


class Command(NamedTuple):
    assignments: list[str]
    words: list[str]
    """The program and its arguments."""
    redirections: list[tuple[str, str]]
    separator: str
    """What follows the command, such as `&&` or `|`."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""


def split_commands(script: str) -> list[Command] | None:
    """The commands in order, without comments and here-documents. None where the script cannot be split."""
    if len(script) > MAX_SCRIPT_CHARACTERS:
        return None
    script = _HERE_DOCUMENT.sub(r"\3", script.replace("\r\n", "\n"))
    script = _QUOTED_OR_COMMENT.sub(lambda found: found[1] or "", script).replace("\\\n", " ")
    lexer = shlex.shlex(script, posix=True, punctuation_chars=_PUNCTUATION)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    try:
        tokens = iter(list(lexer))
    except ValueError:
        return None
    commands = [Command([], [], [], "")]
    for token in tokens:
        command = commands[-1]
        if not token or token.strip(_PUNCTUATION):
            if not command.words and _ASSIGNMENT.match(token):
                command.assignments.append(token)
            elif command.words or token not in _PREFIXES:
                command.words.append(token)
        elif token.startswith("<<") and token != "<<<":
            return None  # a here-document that does not end: its lines are data, not commands
        elif token.strip("&").strip("<>") == "" and token.strip("&"):
            descriptor = command.words.pop() if command.words and command.words[-1] in ("1", "2") else ""
            command.redirections.append((descriptor + token, next(tokens, "")))
        else:
            commands[-1] = command._replace(separator=token)
            commands.append(Command([], [], [], ""))
    return [command for command in commands if command.assignments or command.words or command.redirections]
