"""The options of those programs in the table that have too many for one row."""

from contrail.shell.options import Options
from contrail.shell.tools import sql_clients

COMPRESSOR = Options(
    """-NUMBER -c -d -f -k -l -n -q -t -v -z --best --decompress --fast --force --keep --list --no-name --quiet --rm
    --rsyncable --stdout --test --to-stdout --uncompress --verbose""",
    "-S -T -p --processes --suffix --threads",
    writes="-o",
)
COPY = Options(
    """-a -f -i -L -n -p -P -r -R -T -u -v --archive --dereference --force --no-clobber --no-target-directory --preserve
    --recursive --update --verbose""",
    "-t --target-directory",
)
AWS = Options(
    """--debug --delete --dryrun --exact-timestamps --follow-symlinks --no-cli-pager --no-follow-symlinks --no-progress
    --no-sign-request --no-verify-ssl --only-show-errors --quiet --recursive --size-only""",
    """--acl --ca-bundle --cache-control --cli-connect-timeout --cli-read-timeout --content-encoding --content-type
    --endpoint-url --exclude --expected-size --include --metadata --metadata-directive --output --profile --region
    --request-payer --source-region --sse --sse-kms-key-id --storage-class""",
)
S3_OBJECT = AWS._replace(with_value=f"{AWS.with_value} --body --bucket --key --query --server-side-encryption")
GOOGLE = Options(
    """-c -C -d -m -n -q -r -R -Z --continue-on-error --delete-unmatched-destination-objects --dry-run --gzip-local-all
    --no-clobber --no-user-output-enabled --quiet --recursive""",
    """-a -h -i -o -s -u -x -z --account --billing-project --cache-control --content-type --exclude
    --impersonate-service-account --project --storage-class --verbosity""",
)
CURL = Options(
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
WGET = Options(
    """-4 -c -N -nc -nv -q -S -v -V --continue --no-check-certificate --no-clobber --no-proxy --no-verbose --quiet
    --retry-connrefused --server-response --show-progress --spider --timestamping --verbose --version""",
    """-a -o -O -P -t -T -U --body-data --ca-certificate --directory-prefix --header --http-password --http-user
    --limit-rate --method --output-document --output-file --password --post-data --progress --read-timeout --timeout
    --tries --user --user-agent --waitretry""",
    reads="--body-file --post-file",
)
RSYNC = Options(
    """-a -c -h -i -l -L -n -O -p -P -q -r -t -u -v -W -z --archive --checksum --compress --delete --delete-after
    --dry-run --human-readable --ignore-existing --inplace --list-only --mkpath --no-group --no-owner --no-perms
    --partial --progress --quiet --recursive --remove-source-files --size-only --stats --times --update --verbose""",
    "-e --bwlimit --chmod --chown --exclude --include --info --rsh --timeout",
)
PSQL = Options(
    """-0 -1 -a -A -b -e -E -H -l -n -q -t -V -w -W -x -X -z --csv --echo-all --echo-errors --echo-queries --expanded
    --html --list --no-align --no-password --no-psqlrc --quiet --single-transaction --tuples-only --version""",
    """-c -d -f -F -h -L -o -p -P -R -U -v --command --dbname --field-separator --file --host --log-file --output --port
    --pset --record-separator --set --username --variable""",
)
PG_DUMP = Options(
    """-a -b -B -c -C -O -s -v -V -w -x --clean --column-inserts --create --data-only --if-exists --inserts --no-acl
    --no-comments --no-owner --no-password --no-privileges --no-tablespaces --quote-all-identifiers --schema-only
    --verbose --version""",
    """-d -E -F -h -j -n -N -p -t -T -U -Z --compress --dbname --encoding --exclude-schema --exclude-table
    --exclude-table-data --format --host --jobs --port --role --schema --table --username""",
    writes="-f --file",
)
MYSQL_CLIENT = Options(
    f"""{sql_clients.MYSQL_ADDRESS_SWITCHES} -A -B -c -C -E -f -H -n -N -q -r -s -t -v -V -X --batch --comments
    --compress --force --local-infile --quick --raw --show-warnings --silent --skip-column-names --table --verbose
    --version --xml""",
    f"""{sql_clients.MYSQL_ADDRESS} -D -e --connect-timeout --database --default-character-set --execute --init-command
    --max-allowed-packet""",
    may_have_value="-p --password",
)
MYSQL_DUMP = Options(
    f"""{sql_clients.MYSQL_ADDRESS_SWITCHES} -B -c -d -q -R -t -V --add-drop-table --column-statistics --compact
    --complete-insert --databases --events --hex-blob --lock-tables --no-create-info --no-data --no-tablespaces --opt
    --quick --routines --set-gtid-purged --single-transaction --skip-comments --skip-lock-tables
    --triggers --version""",
    f"{sql_clients.MYSQL_ADDRESS} -w --default-character-set --ignore-table --max-allowed-packet",
    may_have_value="-p --password",
    writes="-r --result-file",
)
SQLITE = Options(
    """-ascii -bail -batch -box -column -csv -echo -header -headers -html -json -line -list -markdown -no-stdin
    -noheader -quote -readonly -table -tabs -version --bail --csv --header --json --noheader --readonly --version""",
    "-c -cmd -f -init -newline -nullvalue -s -separator --cmd --init --separator",
)
SNOWSQL = Options(
    "-v --noup --version",
    """-a -c -d -D -f -h -o -p -q -r -s -u -w --accountname --authenticator --config --connection --dbname --filename
    --host --option --port --private-key-path --query --query_tag --region --rolename --schemaname --token --username
    --variable --warehouse""",
)
BQ = Options(
    """-a -d -f -q -t --allow_jagged_rows --allow_large_results --allow_quoted_newlines --append_table --autodetect
    --batch --dataset --dry_run --force --headless --ignore_unknown_values --noheadless --noprint_header --noreplace
    --nouse_cache --nouse_legacy_sql --print_header --quiet --replace --table --use_cache --use_legacy_sql""",
    """-F -n --api --clustering_fields --compression --dataset_id --destination_format --destination_table
    --field_delimiter --format --job_id --label --location --max_bad_records --max_rows --maximum_bytes_billed
    --null_marker --parameter --project_id --quote --schema --schema_update_option --skip_leading_rows --source_format
    --time_partitioning_field --time_partitioning_type""",
)
UV = Options(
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
