"""The clients of MySQL, SQLite, DuckDB, Snowflake and BigQuery."""

import re

from contrail.shell.tools.sql_text import MAX_INCLUDES, ClientCommand, Script, Syntax, file_named, words_of
from contrail.shell.uses import Call, Client, Sent, Session, Unfollowed, Use, files

MYSQL_ADDRESS = """-h -P -S -u --host --port --socket --user --protocol --defaults-file --defaults-extra-file
    --defaults-group-suffix --login-path --default-auth --ssl-ca --ssl-cert --ssl-key --ssl-mode"""
MYSQL_ADDRESS_SWITCHES = "--no-defaults --ssl --skip-ssl --ssl-verify-server-cert --get-server-public-key"

_ESCAPING_QUOTES = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"""
_MYSQL = Syntax(
    rf"{_ESCAPING_QUOTES}|\#[^\n]*",
    r"(?i)delimiter\s[^\n]*|(?:source|use|system|tee|pager|connect|quit|exit)\b[^;\n]*|\\[^\n;]*",
)
_SQLITE = Syntax(r"""'[^']*'|"[^"]*"|`[^`]*`""", r"\.[^\n]+")
_SNOWSQL = Syntax(rf"{_ESCAPING_QUOTES}|\$\$.*?\$\$", r"![^\n]+")
_ONLY_SHOWS = re.compile(
    r"\.(?:bail|changes|databases|echo|h(?:ead(?:ers?)?)?|indexes|max(?:rows|width)|mode|nullvalue|print|schema"
    r"|sep(?:arator)?|show|tables|timeout|timer|width)"
)


def mysql(call: Call) -> Use:
    arguments = call.arguments
    if arguments.has("-V --version"):
        return Use()
    statements = list(map(Sent, arguments.values("--init-command")))
    text = " ".join(arguments.values("-e --execute")) or call.input_text()
    _read_mysql(text, call, statements, [], is_checked=not arguments.has("-f --force"))
    database = arguments.operands[0] if arguments.operands else arguments.value("-D --database")
    return Use(sessions=[Session("mysql", _mysql_address(call, database), statements)])


def _read_mysql(text: str, call: Call, statements: list[Sent], included: list[str], *, is_checked: bool) -> None:
    script = Script(text, _MYSQL)
    for part in script:
        if isinstance(part, str):
            if re.search(r"\\[^Gg]", re.sub(_MYSQL.quoted, "", part, flags=re.DOTALL).replace("\\N", "")):
                raise Unfollowed  # a command inside a statement, such as `\!`
            statements += [Sent(sql, is_checked) for sql in re.split(r"\\[Gg](?=\s*$|\s*\n)", part) if sql.strip()]
        elif part.name.lower() == "delimiter" and part.rest:
            script.delimiter = part.rest
        elif part.name.lower() in ("use", "\\u"):
            statements.append(Sent(f"USE {part.rest}"))
        elif part.name.lower() in ("source", "\\.") and len(included) < MAX_INCLUDES:
            included.append(part.rest)
            # After an error in such a file it goes on, and exits with 0.
            _read_mysql(call.code_in(part.rest), call, statements, included, is_checked=False)
        elif part.name.lower() in ("quit", "exit", "\\q"):
            return
        else:
            raise Unfollowed


def mysqldump(call: Call) -> Use:
    arguments = call.arguments
    if arguments.has("-d -V --no-data --version"):
        return Use()
    if not arguments.operands:
        raise Unfollowed
    databases, tables = arguments.operands[:1], arguments.operands[1:]
    if arguments.has("-B --databases"):
        databases, tables = arguments.operands, []

    def dumps(database: str, table: str) -> bool:
        is_chosen = database in databases and (table in tables or not tables)
        return is_chosen and f"{database}.{table}" not in arguments.values("--ignore-table")

    return Use(sessions=[Session("mysql", _mysql_address(call, databases[0]), [], dumps)])


def _mysql_address(call: Call, database: str) -> list[tuple[str, str]]:
    names = f"{MYSQL_ADDRESS} {MYSQL_ADDRESS_SWITCHES} -p --password".split()
    given = [(name, value) for name, value in call.arguments.options if name in names]
    return [*given, ("--database", database)] if database else given


def sqlite3(call: Call) -> Use:
    return _DotCommands(call, "sqlite3").use()


def duckdb(call: Call) -> Use:
    return _DotCommands(call, "duckdb").use()


class _DotCommands:
    """DuckDB's client descends from SQLite's."""

    def __init__(self, call: Call, client: Client) -> None:
        self._call = call
        self._client = client
        self._reads: list[str] = []
        self._writes: list[str] = []
        self._sessions: list[Session] = []
        self._statements: list[Sent] = []
        self._is_checked = True
        self._includes = 0

    def use(self) -> Use:
        arguments = self._call.arguments
        if arguments.has("-version --version"):
            return Use()
        self._open("".join(arguments.operands[:1]))
        texts = [*arguments.values("-c -s"), *map(self._call.code_in, arguments.values("-f")), *arguments.operands[1:]]
        first = [*map(self._call.code_in, arguments.values("-init --init")), *arguments.values("-cmd --cmd")]
        if not texts and not arguments.has("-no-stdin"):
            texts = [self._call.input_text()]
        self._is_checked = arguments.has("-bail --bail")
        for text in first:
            self._script(text)
        self._is_checked = True
        for text in texts:
            self._script(text)
        return Use(files(self._reads), files(self._writes), sessions=self._sessions)

    def _open(self, file: str) -> None:
        if file.startswith(("md:", "motherduck:")) or "://" in file:
            raise Unfollowed
        self._statements = []
        path = file.removeprefix("file:").partition("?")[0] if file.startswith("file:") else file
        self._sessions.append(Session(self._client, [("file", path)], self._statements))

    def _script(self, text: str) -> None:
        for part in Script(text, _SQLITE):
            if isinstance(part, str):
                if re.search(r"(?i)\b(?:readfile|writefile|edit|fsdir|zipfile)\s*\(", part):
                    raise Unfollowed
                self._statements.append(Sent(part, self._is_checked))
            elif part.name in (".q", ".quit", ".exit"):
                return
            elif not _ONLY_SHOWS.fullmatch(part.name):
                self._command(part)

    def _command(self, command: ClientCommand) -> None:
        words = words_of(re.sub(r"--?(?:csv|ascii|bom|skip \d+)\s", "", command.rest))
        if any(word.startswith("-") for word in words):
            raise Unfollowed
        match command.name, words:
            case ".output" | ".once" | ".out", [] | [_]:
                self._writes += [file_named(word) for word in words if word not in ("stdout", "stderr", "off")]
            case ".import", [file, table]:
                self._reads.append(file_named(file))
                name = ".".join('"' + part.replace('"', '""') + '"' for part in table.split("."))
                self._statements.append(Sent(f"INSERT INTO {name} VALUES (?)", self._is_checked))
            case ".read", [file] if self._includes < MAX_INCLUDES:
                self._includes += 1
                self._script(self._call.code_in(file_named(file)))
            case ".open", [file]:
                self._open(file)
            case ".dump", _ if self._client == "sqlite3" and "%" not in command.rest:
                self._sessions[-1] = self._sessions[-1]._replace(dumps=lambda _, table: table in words or not words)
            case _:
                raise Unfollowed


def snowsql(call: Call) -> Use:
    arguments = call.arguments
    if arguments.has("-v --version"):
        return Use()
    settings = dict(each.partition("=")[::2] for each in arguments.values("-o --option"))
    variables = dict(each.partition("=")[::2] for each in arguments.values("-D --variable"))
    texts = [*arguments.values("-q --query"), *map(call.code_in, arguments.values("-f --filename"))]
    statements: list[Sent] = []
    writes = [settings.get("output_file", "")]

    def read(text: str, depth: int) -> None:
        for part in Script(text, _SNOWSQL):
            if isinstance(part, str):
                sql = re.sub(r"&\{?(\w+)\}?", lambda found: variables.get(found[1], found[0]), part)
                statements.append(Sent(sql, is_checked=settings.get("exit_on_error", "").lower() == "true"))
                continue
            name, _, value = part.rest.rstrip(";").partition("=")
            if part.name == "!define":
                variables[name.strip()] = value.strip()
            elif part.name in ("!source", "!load") and depth < 3:
                read(call.code_in(name), depth + 1)
            elif part.name == "!spool" or (part.name == "!set" and name.strip() == "output_file"):
                writes.append(value.strip() or ("" if name == "off" else name))
            elif part.name == "!set":
                settings[name.strip()] = value.strip()
            elif part.name not in ("!print", "!quit", "!exit"):
                raise Unfollowed

    for text in texts or [call.input_text()]:
        read(text, 0)
    names = {
        "connection": "-c --connection",
        "config": "--config",
        "accountname": "-a --accountname",
        "region": "--region",
        "dbname": "-d --dbname",
        "schemaname": "-s --schemaname",
    }
    address = [(name, arguments.value(options)) for name, options in names.items() if arguments.has(options)]
    return Use(writes=files(writes), sessions=[Session("snowsql", address, statements)])


def bq(call: Call) -> Use:
    """Each of its jobs is put as the SQL that does the same."""
    arguments = call.arguments

    def is_on(flag: str) -> bool:
        return arguments.has(flag) and arguments.value(flag).lower() not in ("false", "0")

    reads: list[str] = []
    writes: list[str] = []
    match arguments.operands:
        case _ if is_on("--dry_run"):
            return Use()
        case ["ls" | "show" | "version" | "wait" | "mk", *_]:
            return Use()
        case ["query", *words]:
            sql = " ".join(words) or call.input_text()
            target = arguments.value("--destination_table")
            if target:
                sql = _fill(target, sql, appends=is_on("--append_table"))
        case ["load", target, sources, *_]:
            reads = sources.split(",")
            emptied = f"TRUNCATE TABLE {_bq_table(target)}; " if is_on("--replace") else ""
            sql = f"{emptied}INSERT INTO {_bq_table(target)} VALUES (?)"
        case ["extract", source, targets]:
            writes = targets.split(",")
            sql = f"SELECT * FROM {_bq_table(source)}"
        case ["head", source]:
            sql = f"SELECT * FROM {_bq_table(source)}"
        case ["cp", sources, target]:
            query = " UNION ALL ".join(f"SELECT * FROM {_bq_table(source)}" for source in sources.split(","))
            sql = _fill(target, query, appends=is_on("-a --append_table"))
        case ["rm", target] if "." in target.rpartition(":")[2]:
            sql = f"DROP TABLE {_bq_table(target)}"
        case _:
            raise Unfollowed
    address = [(name, arguments.value(f"--{name}")) for name in ("project_id", "dataset_id")]
    return Use(reads, writes, sessions=[Session("bq", address, [Sent(sql)])])


def _fill(table: str, query: str, *, appends: bool) -> str:
    if appends or "$" in table:  # one partition leaves the others as they are
        return f"INSERT INTO {_bq_table(table)} {query}"
    return f"CREATE OR REPLACE TABLE {_bq_table(table)} AS {query}"


def _bq_table(name: str) -> str:
    """`project:dataset.table$partition` as SQL spells it."""
    return "`" + name.partition("$")[0].replace(":", ".").replace("`", "") + "`"
