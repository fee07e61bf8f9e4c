# shellcheck shell=bash
# Part of ./dev: runs clang-tidy on the files that have not passed as they are.

# Takes a file, then compiler options. One that has passed is not checked again until it, one of its
# headers, the options or TIDY_SETTINGS change.
tidy_one() {
    set -euo pipefail
    local rule inputs stamp
    rule=$(gcc -M "$@")
    # shellcheck disable=SC2162 # The rule's backslashes join its lines and quote its spaces.
    read -a inputs <<<"${rule#*:}"
    stamp=build/tidy/$({ echo "$TIDY_SETTINGS $*" && cat "${inputs[@]}"; } | sha256sum | cut -c-64)
    [[ -f $stamp ]] || { "$(clang_tool tidy)" --quiet "$1" -- -fno-caret-diagnostics "${@:2}" && : >"$stamp"; }
}

# Takes a pattern of files, then compiler options.
tidy() (
    TIDY_SETTINGS=$("$(clang_tool tidy)" --version && sources '*.clang-tidy' | xargs sha256sum)
    export TIDY_SETTINGS
    export -f tidy_one clang_tool
    mkdir -p build/tidy
    sources "$1" | xargs -r -P "$(nproc)" -I{} bash -c 'tidy_one "$@"' - {} -D_GNU_SOURCE -I. "${@:2}"
)
