# Start curl or psql so that it also tells how each request or statement ended. programs/replies.py explains why.
#
# This process becomes the program, so its id, signals, streams and exit status are the program's own.
# Its arguments are the program's name and arguments. CONTRAIL_ASKED is the start's id, a colon, and a search path.

statuses() {
    local version status rest
    while read -r version status rest; do
        [[ $version != HTTP/* ]] || echo "${status:0:3}"
    done
}

# In psql's log a statement stands between two lines of stars. A blank line follows, and then its result if it has one.
results() {
    LC_ALL=C awk '
        function tell() { if (has_text) print (lines < 2 ? "silent" : is_rollback ? "rollback" : "done") }
        inside && /^\/?\*\*\*\*\*\*\*\*\*\*\*\*\*\*\*\*+\/?$/ { inside = lines = 0; next }
        inside { if (/[A-Za-z]/) has_text = 1; next }
        /^\/?\*\*\*\*\*+ .* \*\*\*\*\*+\/?$/ { tell(); inside = 1; has_text = 0; next }
        ++lines == 2 { is_rollback = ($0 == "ROLLBACK") }
        END { tell() }'
}

# It ends when the program does. Ending earlier would break the program's pipe.
keep() {
    trap '' HUP INT QUIT TERM
    for descriptor in /dev/fd/*; do
        descriptor=${descriptor##*/}
        ((descriptor < 3 || descriptor == __replies)) || exec {descriptor}>&-
    done
    exec 2>/dev/null >&"$__replies"
    "$1" && echo end
    while read -r -N 65536; do :; done
}

# The log repeats each result, which takes time.
needs_log() {
    local word texts=0
    for word; do
        case $word in
            *ON_ERROR_STOP=1 | *ON_ERROR_STOP=on | --help* | '-?' | --version | -V) return 1 ;;
            -f* | --file* | -[aAbeEqtwxX1]*f) texts=2 ;;
            -c* | --command* | -[aAbeEqtwxX1]*c) texts=$((texts + 1)) ;;
        esac
    done
    ((texts != 1)) && type -P awk >/dev/null
}

# A wrapper, as one around `docker exec`, may not pass our descriptor on. Debian's for psql does.
is_the_program_itself() {
    [[ $__real -ef /usr/share/postgresql-common/pg_wrapper ]] && return
    [[ $__real != /snap/* ]] && read -r -N 4 __ <"$__real" && [[ $__ == $'\177ELF' ]]
}

start_keeping() {
    [[ $__id && $__prefix ]] && is_the_program_itself && exec {__replies}>"$__prefix.$__id" || return
    coproc keep "$1"
    exec {__pipe}>"/dev/fd/${COPROC[1]}" # a mere copy would be closed as the program starts
    read -r -u "${COPROC[0]}" __ # until it has let go of the script's descriptors
    [[ $__pipe ]]
} 2>/dev/null

# curl takes `-q` only as its first word, and a .curlrc may want the headers for itself.
may_dump_headers() {
    [[ $1 != -q* && $1 != --disable && ! -e ${CURL_HOME:-$HOME}/.curlrc ]]
}

__program=$1 __id=${CONTRAIL_ASKED%%:*} __search=${CONTRAIL_ASKED#*:} __prefix=$CONTRAIL_REPLIES
shift
__ours=${0%/../*}:
if [[ $PATH == *"$__ours"* ]]; then
    PATH=${PATH//"$__ours"/} __search=$PATH
fi
__real=$(PATH=$__search type -P "$__program") || __real=$__program
{ if [[ $CONTRAIL_LC_ALL ]]; then LC_ALL=$CONTRAIL_LC_ALL; else unset LC_ALL; fi; } 2>/dev/null
unset CONTRAIL_ASKED CONTRAIL_LC_ALL

if [[ $__program == psql ]] && needs_log "$@" && start_keeping results; then
    exec "$__real" -L "/dev/fd/$__pipe" "$@"
elif [[ $__program == curl ]] && may_dump_headers "$@" && start_keeping statuses; then
    exec "$__real" -D "/dev/fd/$__pipe" "$@"
fi
exec "$__real" "$@"
