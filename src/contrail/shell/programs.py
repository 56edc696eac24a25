"""What each known program does with data. A program that is not in `PROGRAMS` is a gap.

A further program is one row there, and a case in tests/shell/test_verdicts.py.
"""

import re
from typing import TypeVar

from contrail.model.gaps import ANYWHERE
from contrail.shell import known_options
from contrail.shell.entries import Entry, NoData, OwnLineage, Reach, Special, Subcommands, Tool, Wrapper
from contrail.shell.options import Options
from contrail.shell.tools import files, postgres, sql_clients, transfers

DBT_PROGRAM = "dbt-ol"
SPARK_PROGRAMS = frozenset(f"spark{major}-{tool}" for major in ("", 2, 3, 4) for tool in ("submit", "sql"))
SPARK_LISTENER = "io.openlineage.spark.agent.OpenLineageSparkListener"
"""The class with which Spark reports its own lineage."""


_Value = TypeVar("_Value")


def _each(names: str, entry: _Value) -> dict[str, _Value]:
    return dict.fromkeys(names.split(), entry)


_REACH_DATA = "copy-files export import run-command scp ssh"


def _administration(names: str) -> dict[str, Entry]:
    return _each(names, NoData(_REACH_DATA))


def _compressor(suffix: str, *, expands: bool = False) -> Tool:
    return Tool(files.compresses(suffix, expands=expands), known_options.COMPRESSOR)


def _bucket_commands(scheme: str, options: Options, sync: str) -> Subcommands:
    reach = Reach((scheme,))
    uses = {"cp": transfers.bucket_copy, "mv": transfers.bucket_move, sync: transfers.bucket_sync, "cat": files.reads}
    entries: dict[str, Entry] = {name: Tool(use, options, reach) for name, use in uses.items()}
    return Subcommands(entries | _each("du ls mb presign rb rm stat version", NoData()), options, reach=reach)


_ANYWHERE = Reach((ANYWHERE,))
_S3 = Reach(("s3://",))
_POSTGRES = Reach(("postgres://", "redshift://"), r"(?s).*\\(?:!|c\b|connect)", "-h --host", "-p --port")
_MYSQL = Reach(("mysql://",), r"(?s).*(?:\\!|\bsystem\b)", "-h --host", "-P --port")

PROGRAMS: dict[str, Entry] = {
    # Shells, and what changes a shell's state
    **_each("sh bash dash zsh ksh", Special.SHELL),
    **_each("source .", Special.SOURCE),
    **_each("cd pushd popd", Special.CHANGES_FOLDER),
    **_each("export declare local readonly typeset", Special.SETS_VARIABLES),
    "unset": Special.UNSETS_VARIABLES,
    "eval": Special.EVAL,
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
    **_each("builtin exec", Wrapper()),
    "find": Special.FIND,
    "flock": Wrapper(Options("-e -n -o -s -u -x --exclusive --nonblock --shared", "-E -w --timeout"), own_operands=1),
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
            "run": Wrapper(known_options.UV, folder_options="--directory", python_options="-m -s --module --script"),
            **_each("add lock pip python sync venv", NoData()),
        },
        known_options.UV,
        folder_options="--directory",
    ),
    # Programs that move no data
    **_each(": [ [[ } break continue done esac exit false fi for read return set shift shopt test true", NoData()),
    **_each("basename chmod chown date df dirname du echo hostname id kill ldconfig ls mkdir mktemp nproc", NoData()),
    "lsb_release": NoData(),
    "file": NoData(),  # which `platform.architecture` runs
    **_each("printenv printf ps pwd rm rmdir seq sleep stat touch ulimit umask uname wait which whoami", NoData()),
    **_each("alias expr getopts hash jobs let mapfile readarray readlink realpath sync tput type yes", NoData()),
    **_each("fc-list getconf lscpu sysctl", NoData()),  # libraries ask these about the machine
    **_each("apk apt apt-get dnf pip pip3 yum", NoData(may_be_python=True)),
    "az": Subcommands(_each("account aks group login network vm", NoData(_REACH_DATA, may_be_python=True))),
    "kubectl": Subcommands(_administration("config delete describe get logs rollout scale wait")),
    "systemctl": Subcommands(_administration("daemon-reload is-active is-enabled show status stop")),
    # Text filters
    **_each("awk gawk mawk", Tool(files.awk, Options("", "-e -f -F -v --assign --field-separator --file"), _ANYWHERE)),
    "base64": Tool(files.reads, Options("-d -i --decode", "-w --wrap")),
    **_each("cat tac rev", Tool(files.reads, Options("-A -b -e -E -n -s -T -u -v"))),
    **_each("cmp diff", Tool(files.compares, Options("-b -B -i -q -r -s -u -w --brief --quiet --silent"))),
    "column": Tool(files.reads, Options("-n -t -x --table", "-c -o -s --separator")),
    "comm": Tool(files.reads, Options("-NUMBER -1 -2 -3 --nocheck-order")),
    "cut": Tool(
        files.reads, Options("-s --complement", "-b -c -d -f --characters --delimiter --fields --output-delimiter")
    ),
    "dd": Tool(files.dd),
    **_each("dos2unix unix2dos", Tool(files.rewrites, Options("-k -q"))),
    **_each("envsubst tr", Tool(files.streams, Options("-c -C -d -s -t --delete --squeeze-repeats"))),
    **_each(
        "egrep fgrep grep zgrep",
        Tool(
            files.grep,
            Options(
                """-a -c -E -F -h -H -i -l -L -n -o -P -q -r -R -s -v -w -x -z --color --count --extended-regexp
                --fixed-strings --ignore-case --invert-match --line-buffered --no-filename --quiet --recursive""",
                "-A -B -C -e -m --max-count --regexp",
                reads="-f --file",
            ),
        ),
    ),
    **_each("head tail", Tool(files.reads, Options("-NUMBER -q -v --quiet", "-c -n --bytes --lines"))),
    "iconv": Tool(files.reads, Options("-c -s", "-f -t --from-code --to-code", writes="-o --output")),
    "join": Tool(files.reads, Options("-i --header --nocheck-order", "-1 -2 -a -e -j -o -t -v")),
    "jq": Tool(
        files.jq,
        Options(
            """-a -c -C -e -j -M -n -r -R -s -S --compact-output --exit-status --null-input --raw-input --raw-output
            --slurp --sort-keys --stream --tab""",
            "-f --arg --argjson --from-file --indent --rawfile --slurpfile",
        ),
        respell=files.jq_pairs,
    ),
    **_each("cksum md5sum sha1sum sha256sum sha512sum", Tool(files.reads, Options("-b -t --tag"))),
    "nl": Tool(files.reads, Options("", "-b -n -s -v -w")),
    "paste": Tool(files.reads, Options("-s", "-d --delimiters")),
    "sed": Tool(
        files.sed,
        Options("-E -n -r -s -u -z --quiet --regexp-extended", "-e -f --expression --file", "-i --in-place"),
        _ANYWHERE,
    ),
    "shuf": Tool(files.reads, Options("-r", "-i -n", writes="-o --output")),
    "sort": Tool(
        files.reads,
        Options(
            "-b -c -d -f -g -h -m -M -n -r -R -s -u -V -z --ignore-case --numeric-sort --reverse --stable --unique",
            "-k -S -t -T --field-separator --key --parallel",
            writes="-o --output",
        ),
        Reach(unless="--compress-program"),
    ),
    "split": Tool(
        files.split,
        Options("-d --numeric-suffixes", "-a -b -C -l -n --additional-suffix --bytes --lines"),
        Reach(unless="--filter"),
    ),
    "tee": Tool(files.writes, Options("-a -i --append")),
    "truncate": Tool(files.writes, Options("-c", "-s --size")),
    "uniq": Tool(files.reads_then_writes, Options("-c -d -D -i -u --count", "-f -s -w")),
    "wc": Tool(files.reads, Options("-c -l -L -m -w --bytes --lines --words")),
    # Copies, compressors and archivers
    "cp": Tool(files.copies, known_options.COPY),
    "mv": Tool(files.moves, known_options.COPY),
    **_each("ln lz4", Tool()),
    **_each("gzip pigz", _compressor(".gz")),
    **_each("gunzip unpigz", _compressor(".gz", expands=True)),
    "bzip2": _compressor(".bz2"),
    "bunzip2": _compressor(".bz2", expands=True),
    "xz": _compressor(".xz"),
    "unxz": _compressor(".xz", expands=True),
    "zstd": _compressor(".zst"),
    "unzstd": _compressor(".zst", expands=True),
    **_each("bzcat xzcat zcat zstdcat", Tool(files.reads, known_options.COMPRESSOR)),
    "tar": Tool(
        files.tar,
        Options(
            """-a -c -h -j -J -k -m -o -O -p -r -t -u -v -x -z --append --bzip2 --create --extract --gzip --list
            --no-same-owner --overwrite --remove-files --to-stdout --update --verbose --wildcards --xz --zstd""",
            "-C -f --directory --exclude --file --group --owner --strip-components",
        ),
        Reach(unless=r"--to-command|--use-compress|--checkpoint-action|-[a-zA-Z]*[IF]|[^/]*:"),
        respell=files.tar_dashes,
    ),
    "unzip": Tool(files.unzip, Options("-a -c -j -l -n -o -p -q -t -u", "-d -P")),
    "zip": Tool(files.zip_, Options("-NUMBER -D -j -m -q -r -u -v -X", "-P")),
    # Transfers
    "curl": Tool(transfers.curl, known_options.CURL, Reach((ANYWHERE,), unless="-[a-zA-Z]*[KL]|--config|--location")),
    "wget": Tool(transfers.wget, known_options.WGET, _ANYWHERE),
    "rsync": Tool(transfers.rsync, known_options.RSYNC, _ANYWHERE),
    "scp": Tool(transfers.scp, Options("-B -C -O -p -q -r -v", "-F -i -l -o -P"), _ANYWHERE),
    "aws": Subcommands(
        {
            "s3": _bucket_commands("s3://", known_options.AWS, "sync"),
            "s3api": Subcommands(
                {
                    "get-object": Tool(transfers.s3_object("get"), known_options.S3_OBJECT, _S3),
                    "put-object": Tool(transfers.s3_object("put"), known_options.S3_OBJECT, _S3),
                    **_each("head-bucket head-object list-buckets list-objects list-objects-v2", NoData()),
                },
                known_options.AWS,
                reach=_S3,
            ),
            **_administration("configure ec2 ecr eks iam sts"),
        },
        known_options.AWS,
    ),
    **_each("s3cmd s5cmd", Tool(reach=_S3)),
    "gsutil": _bucket_commands("gs://", known_options.GOOGLE, "rsync"),
    "gcloud": Subcommands(
        {
            "storage": _bucket_commands("gs://", known_options.GOOGLE, "rsync"),
            **_administration("auth components compute config container iam projects services"),
        },
        known_options.GOOGLE,
    ),
    # Databases' clients
    "psql": Tool(postgres.psql, known_options.PSQL, _POSTGRES),
    "pg_dump": Tool(postgres.pg_dump, known_options.PG_DUMP, _POSTGRES),
    **_each("pg_dumpall pg_restore", Tool(reach=_POSTGRES)),
    "pg_isready": NoData(),
    **_each("mariadb mysql", Tool(sql_clients.mysql, known_options.MYSQL_CLIENT, _MYSQL)),
    **_each("mariadb-dump mysqldump", Tool(sql_clients.mysqldump, known_options.MYSQL_DUMP, _MYSQL)),
    "mysqlimport": Tool(reach=_MYSQL),
    "sqlite3": Tool(
        sql_clients.sqlite3, known_options.SQLITE, Reach(("sqlite://",), unless=r"(?s).*\.(?:shell|system)")
    ),
    "duckdb": Tool(sql_clients.duckdb, known_options.SQLITE, _ANYWHERE),
    "snowsql": Tool(sql_clients.snowsql, known_options.SNOWSQL, _ANYWHERE),
    "bq": Tool(sql_clients.bq, known_options.BQ, Reach(("bigquery://", "gs://"))),
    **_each("mongodump mongoexport mongoimport mongorestore", Tool(reach=Reach(("mongodb://",), "", "-h --host"))),
    **_each("bcp sqlcmd", Tool(reach=Reach(("mssql://",)))),
}

_PYTHON = re.compile(r"(?:python|pypy)[\d.]*")


def find_entry(word: str) -> Entry | None:
    """The entry for a command's first word, which may be a path."""
    folder, _, name = word.rpartition("/")
    entry = PROGRAMS.get("python" if _PYTHON.fullmatch(name) else name)
    is_installed = not folder or (folder.endswith("bin") and folder not in ("bin", "./bin"))
    if isinstance(entry, NoData | Tool) and not is_installed:
        return None  # `./test` is the user's own program.
    return entry
