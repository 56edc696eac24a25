"""What each known program does with data. A program that is not in `PROGRAMS` is a gap.

A further program is one row there, and a case in tests/shell/test_verdicts.py.
"""

import re
from collections.abc import Callable, Mapping
from enum import Enum
from typing import NamedTuple, TypeVar

from contrail.model.gaps import ANYWHERE
from contrail.shell.options import Options
from contrail.shell.tools import files, postgres, sql_clients, transfers
from contrail.shell.uses import Call, Use

DBT_PROGRAM = "dbt-ol"
SPARK_PROGRAMS = frozenset(f"spark{major}-{tool}" for major in ("", 2, 3, 4) for tool in ("submit", "sql"))
SPARK_LISTENER = "io.openlineage.spark.agent.OpenLineageSparkListener"
"""The class with which Spark reports its own lineage."""


class NoData(NamedTuple):
    """Moves no data."""

    unless: str = ""
    """The arguments with which it does."""
    may_be_python: bool = False


class Reach(NamedTuple):
    """What a program could have reached where it was not followed. Every program reaches the local files."""

    systems: tuple[str, ...] = ()
    """What else it reaches, unless its arguments name the hosts or buckets."""
    unless: str = ""
    """A regular expression for the start of an argument with which it may reach anything."""
    host_options: str = ""
    port_options: str = "--port"


class Tool(NamedTuple):
    """Moves data. It is a gap without a `use`, and with an option that is not listed."""

    use: Callable[[Call], Use] | None = None
    options: Options = Options()
    reach: Reach = Reach()
    respell: Callable[[list[str]], list[str]] = list
    """Puts arguments of an unusual form as others have them."""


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
    reach: Reach = Reach()
    """Of the subcommands that have no entry, where that is known."""


class Special(Enum):
    """Those that the reader has a method for."""

    SHELL = "runs a script, from `-c` or a file"
    SOURCE = "runs a script in the same shell"
    EVAL = "runs its operands in the same shell"
    FIND = "may run a command for each file"
    TRAP = "runs its first operand later"
    CHANGES_FOLDER = "changes the working directory"
    SETS_VARIABLES = "sets the variables in its operands"
    UNSETS_VARIABLES = "removes the variables in its operands"
    PYTHON = "is the interpreter"
    PYTHON_PROGRAM = "is written in Python"


Entry = NoData | Tool | Wrapper | OwnLineage | Subcommands | Special


_Value = TypeVar("_Value")


def _each(names: str, entry: _Value) -> dict[str, _Value]:
    return dict.fromkeys(names.split(), entry)


_REACH_DATA = "copy-files export import run-command scp ssh"


def _administration(names: str) -> dict[str, Entry]:
    return _each(names, NoData(_REACH_DATA))


def _compressor(suffix: str, *, expands: bool = False) -> Tool:
    return Tool(files.compresses(suffix, expands=expands), _COMPRESSOR)


def _bucket_commands(scheme: str, options: Options, sync: str) -> Subcommands:
    reach = Reach((scheme,))
    uses = {"cp": transfers.bucket_copy, "mv": transfers.bucket_move, sync: transfers.bucket_sync, "cat": files.reads}
    entries: dict[str, Entry] = {name: Tool(use, options, reach) for name, use in uses.items()}
    return Subcommands(entries | _each("du ls mb presign rb rm stat version", NoData()), options, reach=reach)


_ANYWHERE = Reach((ANYWHERE,))
_POSTGRES = Reach(("postgres://", "redshift://"), r"(?s).*\\(?:!|c\b|connect)", "-h --host", "-p --port")
_MYSQL = Reach(("mysql://",), r"(?s).*(?:\\!|\bsystem\b)", "-h --host", "-P --port")
_COMPRESSOR = Options(
    """-NUMBER -c -d -f -k -l -n -q -t -v -z --best --decompress --fast --force --keep --list --no-name --quiet --rm
    --rsyncable --stdout --test --to-stdout --uncompress --verbose""",
    "-S -T -p --processes --suffix --threads",
    writes="-o",
)
_COPY = Options(
    """-a -f -i -L -n -p -P -r -R -T -u -v --archive --dereference --force --no-clobber --no-target-directory --preserve
    --recursive --update --verbose""",
    "-t --target-directory",
)
_AWS = Options(
    """--debug --delete --dryrun --exact-timestamps --follow-symlinks --no-cli-pager --no-follow-symlinks --no-progress
    --no-sign-request --no-verify-ssl --only-show-errors --quiet --recursive --size-only""",
    """--acl --ca-bundle --cache-control --cli-connect-timeout --cli-read-timeout --content-encoding --content-type
    --endpoint-url --exclude --expected-size --include --metadata --metadata-directive --output --profile --region
    --request-payer --source-region --sse --sse-kms-key-id --storage-class""",
)
_GOOGLE = Options(
    """-c -C -d -m -n -q -r -R -Z --continue-on-error --delete-unmatched-destination-objects --dry-run --gzip-local-all
    --no-clobber --no-user-output-enabled --quiet --recursive""",
    """-a -h -i -o -s -u -x -z --account --billing-project --cache-control --content-type --exclude
    --impersonate-service-account --project --storage-class --verbosity""",
)
_CURL = Options(
    """-# -4 -6 -f -g -G -i -I -k -L -n -N -O -R -s -S -v -V --anyauth --basic --compressed --create-dirs --digest
    --fail --fail-early --fail-with-body --get --globoff --head --http1.1 --http2 --include --insecure --location
    --netrc --no-buffer --no-progress-meter --progress-bar --remote-name --remote-time --remove-on-error
    --retry-all-errors --retry-connrefused --show-error --silent --ssl --ssl-reqd --tlsv1.2 --verbose --version""",
    """-A -b -c -C -d -D -e -E -F -H -m -o -r -T -u -w -x -X -z --cacert --cert --connect-timeout --continue-at --cookie
    --cookie-jar --data --data-ascii --data-binary --data-raw --data-urlencode --dump-header --form --form-string
    --header --json --key --limit-rate --max-redirs --max-time --netrc-file --noproxy --oauth2-bearer --output
    --output-dir --proto --proxy --range --referer --request --retry --retry-delay --retry-max-time --upload-file --url
    --user --user-agent --write-out""",
)
_WGET = Options(
    """-4 -c -N -nc -nv -q -S -v -V --continue --no-check-certificate --no-clobber --no-proxy --no-verbose --quiet
    --retry-connrefused --server-response --show-progress --spider --timestamping --verbose --version""",
    """-a -o -O -P -t -T -U --body-data --ca-certificate --directory-prefix --header --http-password --http-user
    --limit-rate --method --output-document --output-file --password --post-data --progress --read-timeout --timeout
    --tries --user --user-agent --waitretry""",
    reads="--body-file --post-file",
)
_RSYNC = Options(
    """-a -c -h -i -l -L -n -O -p -P -q -r -t -u -v -W -z --archive --checksum --compress --delete --delete-after
    --dry-run --human-readable --ignore-existing --inplace --list-only --mkpath --no-group --no-owner --no-perms
    --partial --progress --quiet --recursive --remove-source-files --size-only --stats --times --update --verbose""",
    "-e --bwlimit --chmod --chown --exclude --include --info --rsh --timeout",
)
_PSQL = Options(
    """-0 -1 -a -A -b -e -E -H -l -n -q -t -V -w -W -x -X -z --csv --echo-all --echo-errors --echo-queries --expanded
    --html --list --no-align --no-password --no-psqlrc --quiet --single-transaction --tuples-only --version""",
    """-c -d -f -F -h -L -o -p -P -R -U -v --command --dbname --field-separator --file --host --log-file --output --port
    --pset --record-separator --set --username --variable""",
)
_PG_DUMP = Options(
    """-a -b -B -c -C -O -s -v -V -w -x --clean --column-inserts --create --data-only --if-exists --inserts --no-acl
    --no-comments --no-owner --no-password --no-privileges --no-tablespaces --quote-all-identifiers --schema-only
    --verbose --version""",
    """-d -E -F -h -j -n -N -p -t -T -U -Z --compress --dbname --encoding --exclude-schema --exclude-table
    --exclude-table-data --format --host --jobs --port --role --schema --table --username""",
    writes="-f --file",
)
_MYSQL_CLIENT = Options(
    f"""{sql_clients.MYSQL_ADDRESS_SWITCHES} -A -B -c -C -E -H -n -N -q -r -s -t -v -V -X --batch --comments --compress
    --local-infile --quick --raw --show-warnings --silent --skip-column-names --table --verbose --version --xml""",
    f"""{sql_clients.MYSQL_ADDRESS} -D -e --connect-timeout --database --default-character-set --execute --init-command
    --max-allowed-packet""",
    may_have_value="-p --password",
)
_MYSQL_DUMP = Options(
    f"""{sql_clients.MYSQL_ADDRESS_SWITCHES} -B -c -d -q -R -t -V --add-drop-table --column-statistics --compact
    --complete-insert --databases --events --hex-blob --lock-tables --no-create-info --no-data --no-tablespaces --opt
    --quick --routines --set-gtid-purged --single-transaction --skip-comments --skip-lock-tables
    --triggers --version""",
    f"{sql_clients.MYSQL_ADDRESS} -w --default-character-set --ignore-table --max-allowed-packet",
    may_have_value="-p --password",
    writes="-r --result-file",
)
_SQLITE = Options(
    """-ascii -bail -batch -box -column -csv -echo -header -headers -html -json -line -list -markdown -no-stdin
    -noheader -quote -readonly -table -tabs -version --bail --csv --header --json --noheader --readonly --version""",
    "-c -cmd -f -init -newline -nullvalue -s -separator --cmd --init --separator",
)
_SNOWSQL = Options(
    "-v --noup --version",
    """-a -c -d -D -f -h -o -p -q -r -s -u -w --accountname --authenticator --config --connection --dbname --filename
    --host --option --port --private-key-path --query --query_tag --region --rolename --schemaname --token --username
    --variable --warehouse""",
)
_BQ = Options(
    """-a -d -f -q -t --allow_jagged_rows --allow_large_results --allow_quoted_newlines --append_table --autodetect
    --batch --dataset --dry_run --force --headless --ignore_unknown_values --noheadless --noprint_header --noreplace
    --nouse_cache --nouse_legacy_sql --print_header --quiet --replace --table --use_cache --use_legacy_sql""",
    """-F -n --api --clustering_fields --compression --dataset_id --destination_format --destination_table
    --field_delimiter --format --job_id --label --location --max_bad_records --max_rows --maximum_bytes_billed
    --null_marker --parameter --project_id --quote --schema --schema_update_option --skip_leading_rows --source_format
    --time_partitioning_field --time_partitioning_type""",
)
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
            "-b -c -d -f -g -h -m -M -n -r -R -s -u -V -z --numeric-sort --reverse --stable --unique",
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
    "cp": Tool(files.copies, _COPY),
    "mv": Tool(files.moves, _COPY),
    **_each("ln lz4", Tool()),
    **_each("gzip pigz", _compressor(".gz")),
    **_each("gunzip unpigz", _compressor(".gz", expands=True)),
    "bzip2": _compressor(".bz2"),
    "bunzip2": _compressor(".bz2", expands=True),
    "xz": _compressor(".xz"),
    "unxz": _compressor(".xz", expands=True),
    "zstd": _compressor(".zst"),
    "unzstd": _compressor(".zst", expands=True),
    **_each("bzcat xzcat zcat zstdcat", Tool(files.reads, _COMPRESSOR)),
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
    "curl": Tool(transfers.curl, _CURL, Reach((ANYWHERE,), unless="-[a-zA-Z]*[KL]|--config|--location")),
    "wget": Tool(transfers.wget, _WGET, _ANYWHERE),
    "rsync": Tool(transfers.rsync, _RSYNC, _ANYWHERE),
    "scp": Tool(transfers.scp, Options("-B -C -O -p -q -r -v", "-i -l -o -P"), _ANYWHERE),
    "aws": Subcommands(
        {
            "s3": _bucket_commands("s3://", _AWS, "sync"),
            "s3api": Tool(reach=Reach(("s3://",))),
            **_administration("configure ec2 ecr eks iam sts"),
        },
        _AWS,
    ),
    **_each("s3cmd s5cmd", Tool(reach=Reach(("s3://",)))),
    "gsutil": _bucket_commands("gs://", _GOOGLE, "rsync"),
    "gcloud": Subcommands(
        {
            "storage": _bucket_commands("gs://", _GOOGLE, "rsync"),
            **_administration("auth components compute config container iam projects services"),
        },
        _GOOGLE,
    ),
    # Databases' clients
    "psql": Tool(postgres.psql, _PSQL, _POSTGRES),
    "pg_dump": Tool(postgres.pg_dump, _PG_DUMP, _POSTGRES),
    **_each("pg_dumpall pg_restore", Tool(reach=_POSTGRES)),
    "pg_isready": NoData(),
    **_each("mariadb mysql", Tool(sql_clients.mysql, _MYSQL_CLIENT, _MYSQL)),
    **_each("mariadb-dump mysqldump", Tool(sql_clients.mysqldump, _MYSQL_DUMP, _MYSQL)),
    "mysqlimport": Tool(reach=_MYSQL),
    "sqlite3": Tool(sql_clients.sqlite3, _SQLITE, Reach(("sqlite://",), unless=r"(?s).*\.(?:shell|system)")),
    "duckdb": Tool(sql_clients.duckdb, _SQLITE, _ANYWHERE),
    "snowsql": Tool(sql_clients.snowsql, _SNOWSQL, _ANYWHERE),
    "bq": Tool(sql_clients.bq, _BQ, Reach(("bigquery://", "gs://"))),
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
