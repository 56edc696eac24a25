# Bash runs this file before each script, through BASH_ENV. It appends a record to the descriptor CONTRAIL_TRACE
# before each simple command. programs/records.py describes the records, and reads them.
#
# Nothing here may show: `$?` and PIPESTATUS are kept by bash, `$_` by our last argument, and what `set -x` prints
# goes to /dev/null. A call before `&&` or `||` sets off neither `set -e` nor an ERR trap.
{
__contrail_start() {
    ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 402)) && [[ -f /dev/fd/${CONTRAIL_TRACE:-none} ]] || return
    [[ $- != *[Tv]* && -z ${BASH_XTRACEFD-} ]] || return
    local flags=${-//[!au]/}
    set +au
    __contrail_fd=$CONTRAIL_TRACE __contrail_left=(10000) __contrail_names=('' '') __contrail_held=('' '')
    __contrail_clients=("${BASH_SOURCE%/*}/clients")
    __contrail_stream 0 $BASHPID
    local input=$__contrail_name
    __contrail_stream 1 $BASHPID
    printf '%s\0' start $$ $BASHPID 0 "$PWD" '' "$0" "${BASH_EXECUTION_STRING-}" "$input" "$__contrail_name" '' $'\036' \
        >&"$__contrail_fd"
    set "-T$flags"
}

# The file behind a standard stream, as after `done < list` or `exec > out`. Only a new one costs a process.
__contrail_stream() {
    __contrail_name=
    [[ -f /dev/fd/$1 ]] || return
    local held=${__contrail_held[$1]}
    if [[ ! /dev/fd/$1 -ef ${__contrail_names[$1]} && ! /dev/fd/$1 -ef /dev/fd/${held:-none} ]]; then
        __contrail_names[$1]=$(command -p readlink "/proc/$2/fd/$1") || __contrail_names[$1]='?'
        if [[ ! -e ${__contrail_names[$1]} ]]; then # a file without a name is known again by a copy of its descriptor
            [[ -z $held ]] || exec {held}>&-
            exec {held}>&"$1"
            __contrail_held[$1]=$held
        fi
    fi
    __contrail_name=${__contrail_names[$1]}
}

__contrail_streams() {
    __contrail_stream 0 $BASHPID
    __contrail_input=$__contrail_name
    __contrail_stream 1 $BASHPID
}

# With its operators replaced, a command's text is a list of words that can run nothing. Expand those.
__contrail_expand() {
    local __contrail_text=$BASH_COMMAND __contrail_flags=${-//[!u]/}
    case $__contrail_text in *[\&\|\;\(\)\`\[\{$'\n']* | *RANDOM*) __contrail_disarm || return ;; esac
    __contrail_text=${__contrail_text//</$'\020'}
    set +u
    command eval "set -- expanded ${__contrail_text//>/$'\021'}" && __contrail_words=("$@")
    [[ -z $__contrail_flags ]] || set -u
}

# It fails for a text whose expansion would change something.
__contrail_disarm() {
    local rest=$__contrail_text body name
    case $rest in '[['* | '(('* | *RANDOM* | *'$['*) return 1 ;; esac
    ((${#rest} < 50000)) || return
    while [[ $rest == *'${'* ]]; do
        rest=${rest#*'${'}
        name=${rest%%[!A-Za-z0-9_]*} body=${rest%%'}'*}
        case ${body#"$name"} in
            :[=?]*) __contrail_text=${__contrail_text/"\${$name:"[=?]/"\${$name:-"} ;; # the same value, and no effect
            [-+#%/]* | :[-+]*) ;;
            *[=?]* | *++* | *--* | *@P*) return 1 ;;
        esac
    done
    rest=${__contrail_text#*<<}
    if [[ $__contrail_text == *'<<'* && $rest != '<'* && $rest == *$'\n'* ]]; then
        body=${rest#*$'\n'}
        __contrail_text=${__contrail_text:0:${#__contrail_text}-${#body}-1}\ \"${body//\"/$'\030'}\"
    fi
    rest=${__contrail_text//\&/$'\022'} rest=${rest//\|/$'\023'} rest=${rest//\;/$'\024'} rest=${rest//\(/$'\025'}
    rest=${rest//\)/$'\026'} rest=${rest//\`/$'\027'} __contrail_text=${rest//$'\n'/$'\031'}
}

# For a command that may see our settings, or want them for itself.
__contrail_give_way() {
    case $BASH_COMMAND in
        *'$-'* | *'${-'* | *SHELLOPTS* | 'set '[-+]o) set +T ;;&
        trap | 'trap -p'* | 'trap '*' '[DRdr][Ee][BTbt][Uu][GRgr]* | *BASH_XTRACEFD* | 'shopt '*extdebug* | \
            'set '[-+]v* | 'set -'[a-z]v* | 'set -'[a-z][a-z]v* | 'set -'[a-z][a-z][a-z]v* | 'set -'*' -v'* | \
            'set '*'o verbose'* | 'set '*functrace* | 'set '[-+][!-]*T* | 'set '[-+]T*) __contrail_kind=stop ;;
    esac
}

__contrail_environment() {
    printf 'environment\0%s\0' $BASHPID
    export -p
    printf '\0\036\0'
} >&"$__contrail_fd"

# Have curl or psql started through clients/, for this command alone. See programs/replies.py.
__contrail_ask() {
    local __contrail_word
    [[ $__contrail_words ]] || __contrail_expand "$@"
    for __contrail_word in "${__contrail_words[@]:1}"; do
        case $__contrail_word in
            command | env | exec | nice | nohup | time | timeout | [0-9]* | [!-]*=*) ;;
            curl | psql) break ;;
            *) return ;;
        esac
    done
    [[ ${CONTRAIL_REPLIES-} && ${PATH-} ]] && type -P "$__contrail_word" >/dev/null || return
    local __contrail_id=$BASHPID.$__contrail_left __contrail_path=$PATH
    printf -v PATH %s "${__contrail_clients[0]}:$PATH" || return # it may be read-only
    export CONTRAIL_ASKED=$__contrail_id:$__contrail_path
    __contrail_clients[1]=$__contrail_path
    printf '%s\0' asked $BASHPID "$__contrail_id" $'\036' >&"$__contrail_fd"
}

__contrail_stop_asking() {
    PATH=${__contrail_clients[1]}
    unset CONTRAIL_ASKED '__contrail_clients[1]'
}

# Its arguments are the script's own, and `$_`.
# Bash copies a function for each call, so all that is rare has a function of its own.
__contrail_report() {
    local __contrail_statuses=("$?" ${PIPESTATUS[@]+"${PIPESTATUS[@]}"})
    local __contrail_kind=command __contrail_input= __contrail_name= __contrail_words=
    [[ $- == *T* ]] || set -T
    [[ -z ${__contrail_clients[1]-} ]] || __contrail_stop_asking
    case $BASH_COMMAND in
        set\ * | trap* | shopt* | *\$-* | *\{-* | *SHELLOPTS* | *XTRACEFD*) __contrail_give_way ;;&
        for\ * | case\ * | select\ *) ;;
        *[\$\*\?\[\{~\`]*) __contrail_expand "${@:1:$#-1}" ;;
    esac
    local IFS=' '
    [[ -f /dev/fd/0 || -f /dev/fd/1 ]] && __contrail_streams
    case "$BASH_COMMAND ${__contrail_words[*]} " in
        *sql* | *dump* | *maria* | *duckdb* | *bq\ * | *sh\ * | *./* | *rsync* | *scp\ * | *envsubst*) __contrail_environment ;;&
        *curl\ * | *psql\ *) ((__contrail_left)) && __contrail_ask "${@:1:$#-1}" ;;
    esac
    ((__contrail_left[0]--)) || __contrail_kind=stop
    printf '%.100000s\0' $__contrail_kind $$ $BASHPID "${__contrail_statuses[*]}" "$PWD" "${FUNCNAME[1]-}" \
        "${BASH_SOURCE[1]-}" "$BASH_COMMAND" "$__contrail_input" "$__contrail_name" "${__contrail_words[@]}" $'\036' \
        >&"$__contrail_fd"
    [[ $__contrail_kind == command ]] || { trap - DEBUG; set +T; }
}
} 2>/dev/null

if { [[ -f ${CONTRAIL_BASH_ENV-} ]]; } 2>/dev/null; then
    . "$CONTRAIL_BASH_ENV" # the user's own
fi

{
    if __contrail_start "$_"; then
        __contrail_last=$_
        trap '{ __contrail_report "$@" "$_" && : "$_"; } 2>/dev/null' DEBUG
        : "$__contrail_last"
    fi
} 2>/dev/null
