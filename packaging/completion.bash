# shellcheck shell=bash
# Completion of stacklark for bash. Commands and options are read from its --help as you type.

_stacklark() {
    local tool=${1/#\~/$HOME} word=$2 previous=$3 command=${COMP_WORDS[1]} help choices i
    COMPREPLY=()

    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        help=$("$tool" --help)
        choices=$(sed -n '/^Commands:/,/^$/s/^  \([a-z]\+\) .*/\1/p' <<<"$help")
    else
        help=$("$tool" "$command" --help 2>/dev/null)
    fi

    # What follows `record --` is another program's command line.
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ $command == record && ${COMP_WORDS[i]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((i + 1))
        elif ((COMP_CWORD == i + 1)); then
            mapfile -t COMPREPLY < <(compgen -c -- "$word")
        fi
        return
    done

    # Each option with its value, such as "-o, --output FILE" or "--format one|other".
    local options
    options=$(grep -oE '^ {2,6}-[^ ]+( [^ ]+)*' <<<"$help")
    # Bash makes three words of --format=VALUE.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    if [[ $word == -* ]]; then
        choices=$(grep -oE -- '--[a-z][a-z0-9-]*' <<<"$options")
    elif [[ $previous == -* ]]; then
        choices=$(grep -F -e " $previous " -e " $previous," <<<"$options" |
            grep -oE '[a-z-]+(\|[a-z-]+)+$' | tr '|' ' ')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _stacklark stacklark
