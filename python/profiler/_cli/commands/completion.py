"""Print the script that makes a shell complete perfloom's arguments.

examples:
  eval "$(perfloom completion bash)"
  eval "$(perfloom completion zsh)"
  perfloom completion fish | source
"""

import argparse

from profiler._cli.options import values
from profiler._cli.terminal import Output

# The scripts know nothing of the commands. Each passes the line as typed to `--line`, and takes
# the answer as data: what to do, then a detail, then a candidate on each line.
_BASH = r"""_perfloom() {
    local reply line=${COMP_LINE:0:COMP_POINT}
    mapfile -t reply < <(command perfloom completion bash --line="$line" --word="$2" 2>/dev/null)
    COMPREPLY=()
    case ${reply[0]-} in
    words) COMPREPLY=("${reply[@]:2}") ;;
    stems) COMPREPLY=("${reply[@]:2}") && compopt -o nospace ;;
    files) compopt -o default ;;
    command)
        local first=0 before=${line%"${reply[1]}"}
        while ((first < COMP_CWORD)) && [[ $before == *"${COMP_WORDS[first]}"* ]]; do
            before=${before#*"${COMP_WORDS[first]}"}
            ((first += 1))
        done
        if declare -F _command_offset >/dev/null; then
            _command_offset "$first"
        elif ((first == COMP_CWORD)); then
            compopt -o filenames -o default
            mapfile -t COMPREPLY < <(compgen -c -- "$2")
        else
            compopt -o default
        fi
        ;;
    esac
}
complete -F _perfloom perfloom
"""

_ZSH = r"""#compdef perfloom
_perfloom() {
    local -a answer stem
    local line="${(j: :)words[1,CURRENT-1]} $QIPREFIX$PREFIX"
    answer=("${(@f)$(command perfloom completion zsh --line="$line" 2>/dev/null)}")
    case $answer[1] in
    words | stems)
        [[ -z $answer[2] ]] || compset -P "*${(b)answer[2]}"
        [[ $answer[1] == words ]] || stem=(-S '')
        answer=("${(@)answer[3,-1]}")
        _describe perfloom answer "${stem[@]}"
        ;;
    files)
        compset -P '--[^=]#='
        _files
        ;;
    command)
        shift $answer[2] words
        ((CURRENT -= answer[2]))
        _normal
        ;;
    esac
}
if [[ $funcstack[1] == _perfloom ]]; then
    _perfloom "$@"
else
    (($+functions[compdef])) || { autoload -Uz compinit && compinit; }
    compdef _perfloom perfloom
fi
"""

_FISH = r"""function __perfloom_complete
    set -l line (commandline --cut-at-cursor --current-process | string collect)
    set -l reply (command perfloom completion fish --line="$line" 2>/dev/null)
    switch "$reply[1]"
        case words stems
            string join \n -- $reply[3..]
        case files
            complete --do-complete "__perfloom_files $reply[2]"
        case command
            complete --do-complete "$reply[2]"
    end
end
complete --command perfloom --erase
complete --command perfloom --no-files --arguments '(__perfloom_complete)'
"""

_SCRIPTS = {"bash": _BASH, "zsh": _ZSH, "fish": _FISH}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", type=values.word, choices=_SCRIPTS)
    parser.add_argument("--line", help=argparse.SUPPRESS)
    parser.add_argument("--word", default="", help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    with Output("-") as output:
        if arguments.line is None:
            output.write(_SCRIPTS[arguments.shell])
        else:
            from profiler._cli.shell.shells import answer

            # argparse takes a value of two dashes for its own separator, and gives an empty list.
            word = "--" if arguments.word == [] else arguments.word
            output.write("".join(f"{x}\n" for x in answer(arguments.shell, arguments.line, word)))
    return 0
