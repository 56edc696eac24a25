"""Mask the secrets and the data values in a piece of text."""

import os
import re
from collections.abc import Collection, Iterable
from functools import cached_property

from contrail.privacy.errors import Wording
from contrail.shell.splitting import split_commands

MASK = "***"
MAX_TEXT_CHARACTERS = 20_000
SHORTEST_VALUE = 4
"""Shorter values, such as `1` or `yes`, would match all over the place."""

_NO_AZURE_ACCOUNT = r"(?![\w-]+\.(?:dfs|blob)\.core\.)"  # what stands before such an @ is a container
_URL_CREDENTIALS = re.compile(rf"(?<=://)[^\s/@:'\"]*:[^\s'\"]*@|(?<=://)[^\s/@'\"]+@{_NO_AZURE_ACCOUNT}")
_URL_QUERY = re.compile(r"(?<=[\w/])\?[\w.%-]+=[^\s'\"]*")
_SIGNED = re.compile(r"(?i)[?&][\w.-]{0,40}(?:sig|signature|token|key|secret|password|pwd|credential|auth|code)=")
_SECRET_WORD = (
    r"(?:password|passwd|pwd|secret|token|api[-_]?key|access[-_]?key|account[-_]?key|private[-_]?key|credential)"
)
_SECRET_PAIR = re.compile(
    rf"""(?i)({_SECRET_WORD}\w{{0,20}}['"]?\s{{0,3}}[=:]\s{{0,3}})(?:'[^']*'|"[^"]*"|[^\s;,&]+)"""
)
_AUTHORIZATION = re.compile(r"\b(Bearer|Basic) [\w.~+/=-]{8,}")
_SECRET_VARIABLE = re.compile(r"(?:PASSWORD|PASSWD|SECRET|TOKEN|_KEY)$")

# Drivers quote the statement, its parameters and the offending row after the message proper.
_QUOTED_STATEMENT = re.compile(
    r"(?s)(\[SQL:|\[parameters:|\b(?:LINE \d+|DETAIL|CONTEXT|QUERY|Original Line):| near ).*"
)
_BARE_VALUE = re.compile(
    r"""
    [\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)* | \d(?:[ -]?\d){5,}  # e-mail addresses and long numbers
    | (?<=parse:\ ).* | (?<=value:\ ).*
    | (?<!['"`.\w])(?=\w*[A-Z])(?:(?=\w*_)|(?=\w*\d\d))\w{8,}  # neither a word nor a plain name
    """,
    re.VERBOSE,
)
_ADDRESS_IN_PATH = re.compile(
    rf"""(?ix) [\w.+-]{{1,64}} (?:@|%40) {_NO_AZURE_ACCOUNT} (?:[a-z][\w-]*\.)+
    (?:com|org|net|edu|gov|info|biz|(?!gz|xz|db|pq|pt|md)[a-z]{{2}}) (?![a-z\d])  # no file suffix, as in x@prod.csv
    """
)
_IDENTIFIER = re.compile(r"(?i)[a-z]*[-_]?\d{5,}|[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_FRAME_LINE = re.compile(r'[\s|]*File "[^"]*", line \d+, in \S+|Traceback \(most recent call last\):')
_EXCEPTION_LINE = re.compile(r"(?:Caused by: |\s*\| )?([\w.]+)(?=:|$)")
_FOREIGN_EXCEPTION = re.compile(r"(?:[a-z]\w*\.){2,}[A-Z]\w*(?:Error|Exception)")
_OPTION = re.compile(r"--[a-z][a-z-]*(?==|$)|-[A-Za-z]")


class Masks:
    """`secrets` are regular expressions, and `values` are plain texts that a task is known to have handled."""

    def __init__(self, secrets: Iterable[str] = (), values: Iterable[str] = ()) -> None:
        self._secret_patterns = list(secrets)
        self._values = set(values)
        self._identifiers: set[str] = set()

    @cached_property
    def _secrets(self) -> re.Pattern[str] | None:
        patterns = sorted(self._secret_patterns, key=len, reverse=True)
        return re.compile("|".join(patterns)) if patterns else None

    @cached_property
    def _in_environment(self) -> list[str]:
        return [value for name, value in os.environ.items() if len(value) >= 8 and _SECRET_VARIABLE.search(name)]

    def add_run_conf(self, values: Collection[str]) -> None:
        self._values.update(values)
        self._identifiers.update(filter(_IDENTIFIER.fullmatch, values))

    def secrets(self, text: str) -> str:
        if len(text) > MAX_TEXT_CHARACTERS * 10:
            return MASK
        if "://" in text:
            text = _URL_CREDENTIALS.sub(f"{MASK}@", text)
            text = _URL_QUERY.sub(lambda query: f"?{MASK}" if _SIGNED.search(query[0]) else query[0], text)
        return self._secrets.sub(MASK, text) if self._secrets else text

    def path(self, name: str) -> str:
        """Only what cannot be a name: a word such as `warehouse` stays, even if it is also a value or a password."""
        name = _ADDRESS_IN_PATH.sub(MASK, name) if "@" in name or "%40" in name else name
        for value in self._identifiers:
            if value in name:
                name = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", MASK, name)
        if self._secrets is None:
            return name
        return self._secrets.sub(lambda found: found[0] if found[0].isalpha() or len(found[0]) < 8 else MASK, name)

    def known_values(self, text: str) -> str:
        text = _AUTHORIZATION.sub(rf"\1 {MASK}", _SECRET_PAIR.sub(rf"\1{MASK}", self.secrets(text)))
        known = (*self._values, *self._in_environment)
        folded = text.lower()  # a database may have changed a value's case
        present = [value for value in known if len(value) >= SHORTEST_VALUE and value.lower() in folded]
        for value in sorted(present, key=len, reverse=True):
            text = re.sub(re.escape(value), MASK, text, flags=re.IGNORECASE)
        return text

    def error(self, message: str, wording: Wording) -> str:
        """What went wrong, in known words alone. Known values go first, since the code may spell them out."""
        first_line = self.known_values(message[: MAX_TEXT_CHARACTERS * 2]).strip().partition("\n")[0]
        message = _URL_QUERY.sub(f"?{MASK}", _QUOTED_STATEMENT.sub(rf"\1 {MASK}", first_line[:MAX_TEXT_CHARACTERS]))
        return wording.keep_known(_BARE_VALUE.sub(MASK, message))

    def stack_trace(self, trace: str, wording: Wording) -> str:
        """The files, lines and kinds of exception, without the code or the messages."""
        kept = []
        for line in trace.splitlines():
            named = _EXCEPTION_LINE.match(line)
            if _FRAME_LINE.fullmatch(line):
                kept.append(line)
            elif named and (wording.is_exception(named[1]) or _FOREIGN_EXCEPTION.fullmatch(named[1])):
                kept.append(named[0])
        return self.secrets("\n".join(kept))


def without_credentials(name: str) -> str:
    """A dataset's namespace or name, which may be a whole URL."""
    return (
        _URL_QUERY.sub("", _URL_CREDENTIALS.sub("", name))
        if "://" in name and not name.startswith(("abfs", "wasb"))
        else name
    )


def mask_shell(script: str) -> str:
    """The programs that a script runs and their options, with every value masked."""
    commands = split_commands(script)
    if commands is None:
        return MASK
    parts = []
    for command in commands:
        parts += [f"{assignment.partition('=')[0]}={MASK}" for assignment in command.assignments]
        parts += [command.program if re.fullmatch(r"[a-z][\w.-]*", command.program) else MASK] if command.words else []
        parts += [_mask_argument(word) for word in command.words[1:]]
        parts += [f"{operator} {MASK}" for operator, _ in command.redirections]
        parts.append(command.separator)
    return " ".join(parts).replace(" \n ", "\n").strip()


def _mask_argument(word: str) -> str:
    option = _OPTION.match(word)
    if option is None:
        return MASK
    return word if option[0] == word else f"{option[0]}{'=' if word[option.end()] == '=' else ''}{MASK}"
