"""psql and pg_dump."""

import os
import re
from fnmatch import fnmatchcase

from contrail.shell.options import Arguments
from contrail.shell.tools.sql_text import (
    COPY_FROM_INPUT,
    MAX_INCLUDES,
    SEVERAL_STATEMENTS,
    ClientCommand,
    Script,
    Syntax,
    file_named,
    words_of,
)
from contrail.shell.uses import Call, Sent, Session, Unfollowed, Use, files

_VARIABLE = r""":(?:\w+|'\w+'|"\w+")"""
_SYNTAX = Syntax(
    quoted=r"""[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|(?P<tag>\$(?:[A-Za-z_]\w*)?\$).*?(?P=tag)""",
    command=r"(?i)\\copy\b[^\n]*|\\[^\s\\]+(?:'[^'\n]*'|[^\\\n])*(?:\\\\)?",
    commands_interrupt=True,
    variable=_VARIABLE,
)
_COPY = re.compile(
    r"""(?is)(\(.*\)|[^(]+?(?:\([^)]*\))?)\s*\b(FROM|TO)\b\s*('(?:[^']|'')*'|[^\s;']+)((?:[^()']|'[^']*'|\(.*\))*)"""
)
_COPY_TO_OUTPUT = re.compile(r"(?is)\s*COPY\b.*\bTO\s+STDOUT\b")
_ONLY_SHOWS = re.compile(
    r"\\(?:[aCfHtTxz]|d\w*\+?|l\+?|list|conninfo|echo|qecho|warn|encoding|pset|timing|p|print|errverbose|(?:un)?restrict)"
)
_BRANCHING = {"\\if": 1, "\\elif": 0, "\\else": 0, "\\endif": -1}
_ADDRESS_OPTIONS = {
    "--host": "-h --host",
    "--port": "-p --port",
    "--username": "-U --username",
    "--dbname": "-d --dbname",
}


def psql(call: Call) -> Use:
    arguments = call.arguments
    if arguments.has("-l -V --list --version"):
        return Use()
    run = _Psql(call)
    sources = [(name, value) for name, value in arguments.options if name in ("-c", "--command", "-f", "--file")]
    is_one_transaction = arguments.has("-1 --single-transaction")
    if is_one_transaction:
        run.statements.append(Sent("BEGIN", log="absent"))
    for position, (name, value) in enumerate(sources or [("-f", "-")], 1):
        run.sets_status = position == len(sources) and name in ("-c", "--command")
        if name in ("-f", "--file"):
            run.script(call.input_text() if value == "-" else call.code_in(value), os.path.dirname(value))
        elif value.lstrip().startswith("\\"):
            run.script(value if "\n" not in value else value.replace("\n", " "), "")
        else:
            run.send(value, may_be_several=True)  # the server gets it as it is, and runs it as one transaction
    if is_one_transaction:
        run.statements.append(Sent("COMMIT", log="absent"))
    return Use(files(run.reads), files(run.writes), sessions=run.sessions)


class _Psql:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._variables = dict(each.partition("=")[::2] for each in call.arguments.values("-v --set --variable"))
        self._includes = 0
        self._open_branches = 0
        self.reads: list[str] = []
        self.writes = [file_named(name) for name in call.arguments.values("-o --output")]
        self.statements: list[Sent] = []
        self.sets_status = False
        """Whether a failure of the coming statements would be the exit status, as that of the last `-c` is."""
        self.sessions = [Session("psql", _address(call.arguments), self.statements)]

    def script(self, text: str, folder: str) -> None:
        script = Script(text, _SYNTAX, self._value_of)
        for part in script:
            count = len(self.statements)
            if isinstance(part, str):
                self.send(part, is_silent=bool(_COPY_TO_OUTPUT.match(part)))
            elif part.name in ("\\q", "\\quit") and not self._open_branches:
                return
            else:
                self._command(part, folder)
            is_from_file = isinstance(part, ClientCommand) and not re.search(r"(?i)\bFROM\s+STDIN\b", part.text)
            has_sent = len(self.statements) > count
            if has_sent and not is_from_file and COPY_FROM_INPUT.match(self.statements[-1].sql):
                script.skip_rows()

    def send(self, sql: str, *, may_be_several: bool = False, is_silent: bool = False) -> None:
        if not self._is_on("AUTOCOMMIT", "on"):
            self.statements.append(Sent("BEGIN", log="absent"))
        is_checked = self.sets_status or self._is_on("ON_ERROR_STOP", "off")
        is_unclear = is_silent or bool(may_be_several and SEVERAL_STATEMENTS.search(sql))
        is_checked = is_checked and not self._open_branches
        self.statements.append(Sent(sql, is_checked, "unclear" if is_unclear else "result"))

    def _is_on(self, name: str, default: str) -> bool:
        return self._variables.get(name, default).lower() not in ("off", "false", "no", "0")

    def _command(self, command: ClientCommand, folder: str) -> None:
        name = command.name
        if name in _BRANCHING and "`" not in command.rest:
            self._open_branches += _BRANCHING[name]
            return
        if self._open_branches and not _ONLY_SHOWS.fullmatch(name):  # it may not have run
            raise Unfollowed
        if name.lower() == "\\copy":
            self._copy(command.rest)
            return
        if "`" in command.rest:  # runs a shell
            raise Unfollowed
        if _ONLY_SHOWS.fullmatch(name):
            return
        words = words_of(
            re.sub(rf"(?<!\S){_VARIABLE}", lambda found: self._value_of(found[0]), command.rest.rstrip("\\"))
        )
        if name == "\\set" and words:
            self._variables[words[0]] = "".join(words[1:])
        elif name == "\\unset" and words:
            self._variables.pop(words[0], None)
        elif name in ("\\i", "\\include", "\\ir", "\\include_relative") and words and self._includes < MAX_INCLUDES:
            self._includes += 1
            path = os.path.join(folder if name in ("\\ir", "\\include_relative") else "", words[0])
            self.script(self._call.code_in(path), os.path.dirname(path))
        elif name in ("\\o", "\\out"):
            self.writes += map(file_named, words[:1])
        elif name in ("\\g", "\\gx", "\\gset") and command.unsent and not command.rest.startswith("("):
            self.send("".join(command.unsent), is_silent=name == "\\gset")
            command.unsent.clear()
            self.writes += map(file_named, words[:1] if name != "\\gset" else [])
        elif name in ("\\c", "\\connect") and len(words) == 1 and re.fullmatch(r"\w[\w-]*", words[0]):
            self.statements = []
            self.sessions.append(Session("psql", [*self.sessions[0].address, ("\\connect", words[0])], self.statements))
        else:
            raise Unfollowed

    def _copy(self, text: str) -> None:
        copy = _COPY.fullmatch(text)
        if copy is None or copy[3].lower() == "program":
            raise Unfollowed
        subject, direction, place, options = copy.groups()
        is_load = direction.upper() == "FROM"
        sql = f"COPY {subject} {'FROM STDIN' if is_load else 'TO STDOUT'} {options}"
        self.send(sql, is_silent=place.lower() in ("stdout", "pstdout"))
        if place.lower() not in ("stdin", "stdout", "pstdin", "pstdout"):
            file = place.strip("'").replace("''", "'")
            (self.reads if is_load else self.writes).append(file)
            self.statements[-1] = self.statements[-1]._replace(file=file)

    def _value_of(self, reference: str) -> str:
        value = self._variables.get(reference.strip(":'\""))
        quote = reference[1]
        if value is None:
            return reference
        return quote + value.replace(quote, quote * 2) + quote if quote in "'\"" else value


def pg_dump(call: Call) -> Use:
    arguments = call.arguments
    if arguments.has("-V --version"):
        return Use()

    def matches(options: str, *parts: str) -> bool:
        return any(_matches(pattern, parts) for pattern in arguments.values(options))

    def dumps(schema: str, table: str) -> bool:
        if matches("-T --exclude-table --exclude-table-data", schema, table):
            return False
        if arguments.has("-t --table"):
            return matches("-t --table", schema, table)
        is_chosen = matches("-n --schema", schema) or not arguments.has("-n --schema")
        return is_chosen and not matches("-N --exclude-schema", schema)

    if arguments.has("-s --schema-only"):
        return Use()
    return Use(sessions=[Session("psql", _address(arguments), [], dumps)])


def _matches(pattern: str, parts: tuple[str, ...]) -> bool:
    """For psql's patterns of names, such as `raw.user*` or `"Orders"`."""
    wanted = [each.strip('"') if '"' in each else each.lower() for each in re.findall(r'"[^"]*"|[^.]+', pattern)]
    return all(map(fnmatchcase, reversed(parts), reversed(wanted)))


def _address(arguments: Arguments) -> list[tuple[str, str]]:
    given = {name: arguments.value(options) for name, options in _ADDRESS_OPTIONS.items()}
    unnamed = [name for name in ("--dbname", "--username") if not given[name]]
    given.update(zip(unnamed, arguments.operands, strict=False))
    return [(name, value) for name, value in given.items() if value]
