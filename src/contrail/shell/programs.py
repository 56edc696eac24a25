"""What each known program does with data. A program that is not in `PROGRAMS` is a gap.

To add one, give it an entry of one of the kinds below, and a row in tests/shell/test_verdicts.py.
"""

import re
from collections.abc import Mapping
from enum import Enum
from typing import Literal, NamedTuple, TypeVar

from contrail.model.gaps import ANYWHERE
from contrail.shell.options import Options
from contrail.shell.splitting import EXPANDED

DBT_PROGRAM = "dbt-ol"
SPARK_PROGRAMS = frozenset(f"spark{major}-{tool}" for major in ("", 2, 3, 4) for tool in ("submit", "sql"))
SPARK_LISTENER = "io.openlineage.spark.agent.OpenLineageSparkListener"
"""The class with which Spark reports its own lineage."""


class NoData(NamedTuple):
    """Moves no data."""

    unless: str = ""
    """The arguments with which it does."""
    may_be_python: bool = False


class Filter(NamedTuple):
    """Moves no data of its own after a pipe, as long as it is given no file."""

    options: Options
    expression: str = ""
    """A regular expression for the operands that neither are a file nor can reach one, such as grep's pattern."""
    most_operands: int = 0


class Files(NamedTuple):
    """Its operands are files. They are inferred, and the program stays a gap, since nothing saw what it did."""

    options: Options
    operands: Literal["read", "copied to the last"]


class Wrapper(NamedTuple):
    """Runs the command that follows its own arguments."""

    options: Options = Options()
    own_operands: int = 0
    folder_options: str = ""
    python_options: str = ""
    """With one of these, the command is a Python module or script."""
    lookup_options: str = ""
    """With one of these, it runs nothing."""
    takes_assignments: bool = False
    adds_arguments: bool = False
    drops_environment: bool = False
    is_python: bool = False
    """It joins the recording, and so counts the Pythons that it starts."""


class OwnLineage(NamedTuple):
    """Reports its own lineage, if the task has given it the settings for that."""

    is_python: bool


class Subcommands(NamedTuple):
    """Its first operand chooses the entry."""

    entries: Mapping[str, "Entry"]
    options: Options = Options()
    folder_options: str = ""


class Special(Enum):
    """Those that the reader has a method for."""

    SHELL = "runs a script, from `-c` or a file"
    SOURCE = "runs a script in the same shell"
    TRAP = "runs its first operand later"
    CHANGES_FOLDER = "changes the working directory"
    SETS_VARIABLES = "sets the variables in its operands"
    UNSETS_VARIABLES = "removes the variables in its operands"
    PYTHON = "is the interpreter"
    PYTHON_PROGRAM = "is written in Python"


Entry = NoData | Filter | Files | Wrapper | OwnLineage | Subcommands | Special


_Value = TypeVar("_Value")


def _each(names: str, entry: _Value) -> dict[str, _Value]:
    return dict.fromkeys(names.split(), entry)


def _administration(names: str) -> Subcommands:
    reaches_data = "copy-files export import run-command scp ssh"
    return Subcommands(_each(names, NoData(unless=reaches_data, may_be_python=True)))


_ANYTHING = r"(?s).*"
_PLAIN_AWK = rf"(?s)(?!.*(?:system|getline|ARGV|[>|@{EXPANDED}])).*"
_PLAIN_SED = r"s([/|#,])(?:(?!\1)[^\\\n]|\\.)*\1(?:(?!\1)[^\\\n]|\\.)*\1[gip\d]*|(?:[\d,$]*|/[^/\n]*/)[dpq]"
_UV_OPTIONS = Options(
    """-m -n -q -s -U -v --active --all-extras --all-groups --all-packages --compile-bytecode --exact --frozen
    --isolated --locked --managed-python --module --native-tls --no-cache --no-config --no-default-groups --no-dev
    --no-editable --no-env-file --no-progress --no-project --no-sync --offline --only-dev --quiet --refresh --script
    --upgrade --verbose""",
    """-C -P -f -i -p -w --cache-dir --color --config-file --config-setting --default-index --directory --env-file
    --exclude-newer --extra --extra-index-url --find-links --group --index --index-strategy --index-url
    --keyring-provider --link-mode --no-extra --no-group --only-group --package --prerelease --project --python
    --python-platform --refresh-package --reinstall-package --resolution --upgrade-package --with --with-editable
    --with-requirements""",
)
_COPY_SWITCHES = "-a -f -i -n -p -r -R -u -v --archive --force --no-clobber --preserve --recursive --update --verbose"

PROGRAMS: dict[str, Entry] = {
    # Shells, and what changes a shell's state
    **_each("sh bash dash zsh ksh", Special.SHELL),
    **_each("source .", Special.SOURCE),
    **_each("cd pushd popd", Special.CHANGES_FOLDER),
    **_each("export declare local readonly typeset", Special.SETS_VARIABLES),
    "unset": Special.UNSETS_VARIABLES,
    "trap": Special.TRAP,
    # Pythons, which join the recording
    "python": Special.PYTHON,
    "dbt": Special.PYTHON_PROGRAM,
    # Programs that report their own lineage
    DBT_PROGRAM: OwnLineage(is_python=True),
    **dict.fromkeys(SPARK_PROGRAMS, OwnLineage(is_python=False)),
    # Wrappers
    "command": Wrapper(Options("-p -v -V"), lookup_options="-v -V"),
    "env": Wrapper(
        Options("-i -S --ignore-environment", "-C -u --chdir --unset"),
        folder_options="-C --chdir",
        takes_assignments=True,
    ),
    "exec": Wrapper(),
    "nice": Wrapper(Options("-NUMBER", "-n --adjustment")),
    "nohup": Wrapper(),
    "stdbuf": Wrapper(Options("", "-e -i -o --error --input --output")),
    "sudo": Wrapper(Options("-E -H -n", "-g -u --group --user"), takes_assignments=True, drops_environment=True),
    "time": Wrapper(Options("-p -v")),
    "timeout": Wrapper(Options("-v --foreground --preserve-status", "-k -s --kill-after --signal"), own_operands=1),
    "xargs": Wrapper(Options("-NUMBER -r -t --no-run-if-empty --null", "-d -I -L -n -P"), adds_arguments=True),
    **_each("poetry pipenv", Subcommands({"run": Wrapper(is_python=True)})),
    "uv": Subcommands(
        {
            "run": Wrapper(_UV_OPTIONS, folder_options="--directory", python_options="-m -s --module --script"),
            **_each("add lock pip python sync venv", NoData()),
        },
        _UV_OPTIONS,
        folder_options="--directory",
    ),
    # Programs that move no data
    **_each(": [ [[ } break continue done esac exit false fi for read return set shift shopt test true", NoData()),
    **_each("basename chmod chown date df dirname du echo hostname id kill ldconfig ls mkdir mktemp nproc", NoData()),
    "lsb_release": NoData(),
    **_each("printenv printf ps pwd rm rmdir seq sleep stat touch ulimit umask uname wait which whoami", NoData()),
    **_each("fc-list getconf lscpu sysctl", NoData()),  # libraries ask these about the machine
    **_each("apk apt apt-get dnf pip pip3 yum", NoData(may_be_python=True)),
    "find": NoData(unless="-exec -execdir -ok -okdir -fls -fprint -fprint0 -fprintf"),
    "aws": _administration("configure ec2 ecr eks iam sts"),
    "az": _administration("account aks group login network vm"),
    "gcloud": _administration("auth components compute config container iam projects services"),
    "kubectl": _administration("config delete describe get logs rollout scale wait"),
    "systemctl": _administration("daemon-reload is-active is-enabled show status stop"),
    # Filters
    "awk": Filter(Options("", "-F -v"), _PLAIN_AWK, most_operands=1),
    "base64": Filter(Options("-d --decode", "-w")),
    "cut": Filter(Options("-s", "-b -c -d -f")),
    "grep": Filter(Options("-c -E -F -i -o -P -q -s -v -w -x -n", "-A -B -C -m"), _ANYTHING, most_operands=1),
    **_each("head tail", Filter(Options("-NUMBER", "-c -n"))),
    "jq": Filter(Options("-c -e -j -r -s -S --raw-output"), r"(?s)(?!.*\b(?:import|include)\b).*", most_operands=1),
    "sed": Filter(Options("-e -E -n -r"), _PLAIN_SED, most_operands=1),
    "sort": Filter(Options("-f -h -n -r -u -V", "-k -t")),
    "tr": Filter(Options("-c -d -s"), _ANYTHING, most_operands=2),
    "uniq": Filter(Options("-c -d -i -u")),
    "wc": Filter(Options("-c -l -m -w")),
    # Programs with known file arguments
    **_each("cat zcat", Files(Options("-A -b -f -n -s -u -v"), "read")),
    **_each("cp mv", Files(Options(_COPY_SWITCHES), "copied to the last")),
}


class Reach(NamedTuple):
    """What a program that ran unseen could have reached. Every program reaches the local files."""

    systems: tuple[str, ...] = ()
    """What else it reaches, unless its arguments name the hosts or buckets."""
    unless: str = ""
    """A regular expression for the start of an argument with which it may reach anything."""
    host_options: str = "-h --host"
    port_options: str = "--port"


REACHES: dict[str, Reach] = {
    # A program that is not here may reach anything.
    **dict.fromkeys(
        [
            "base64",
            "cat",
            "cmp",
            "comm",
            "cp",
            "cut",
            "dd",
            "diff",
            "grep",
            "head",
            "iconv",
            "jq",
            "ln",
            "mv",
            "paste",
            "tail",
            "tee",
        ],
        Reach(),
    ),
    **_each("join md5sum sha1sum sha256sum shuf tac tr truncate uniq wc dos2unix", Reach()),
    **_each("bunzip2 bzip2 gunzip gzip lz4 pigz unxz unzip xz zcat zip zstd", Reach()),
    "sort": Reach(unless="--compress-program"),
    "split": Reach(unless="--filter"),
    "tar": Reach(unless=r"--to-command|--use-compress|--checkpoint-action|-[a-zA-Z]*[IF]|[^/]*:"),
    "curl": Reach((ANYWHERE,), unless="-[a-zA-Z]*[KL]|--config|--location", host_options=""),
    **_each(
        "pg_dump pg_dumpall pg_restore psql",
        Reach(("postgres://", "redshift://"), unless=r"(?s).*\\(?:!|c\b|connect)", port_options="-p --port"),
    ),
    **_each(
        "mariadb mariadb-dump mysql mysqldump mysqlimport",
        Reach(("mysql://",), port_options="-P --port"),
    ),
    **_each("mongodump mongoexport mongoimport mongorestore", Reach(("mongodb://",))),
    **_each("bcp sqlcmd", Reach(("mssql://",), host_options="")),
    "sqlite3": Reach(("sqlite://",), unless=r"(?s).*\.(?:shell|system)", host_options=""),
    **dict.fromkeys(("aws s3", "aws s3api", "s3cmd", "s5cmd"), Reach(("s3://",), host_options="")),
    **dict.fromkeys(("gsutil", "gcloud storage"), Reach(("gs://",), host_options="")),
}

_PYTHON = re.compile(r"(?:python|pypy)[\d.]*")


def find_entry(word: str) -> Entry | None:
    """The entry for a command's first word, which may be a path."""
    folder, _, name = word.rpartition("/")
    entry = PROGRAMS.get("python" if _PYTHON.fullmatch(name) else name)
    is_installed = not folder or (folder.endswith("bin") and folder not in ("bin", "./bin"))
    if isinstance(entry, NoData | Filter) and not is_installed:
        return None  # `./test` is the user's own program.
    return entry
