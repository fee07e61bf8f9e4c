# shellcheck shell=bash
# Part of ./dev: finds a given version of CPython, and fetches from conda-forge.

is_python() { [[ $("$2" -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null) == "$1" ]]; }

# Takes a name for its folder in build/conda, and a package. Fails if there is no tool that can.
fetch_from_conda() {
    local tool
    for tool in micromamba mamba conda; do
        has "$tool" || continue
        say "Fetching $2 into build/conda"
        "$tool" create --quiet --yes --prefix "$PWD/build/conda/$1" --override-channels \
            --channel conda-forge "$2" >&2 && return
    done
    return 1
}

# Takes a version such as 3.12, and prints its interpreter: from PATH, pyenv, uv or conda-forge.
find_python() {
    local candidate own=$PWD/build/conda/$1
    for candidate in "python$1" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python \
        "$own/bin/python" "$(uv python find "$1" 2>/dev/null)"; do
        is_python "$1" "$candidate" && command -v "$candidate" && return
    done
    fetch_from_conda "$1" "python=$1" && echo "$own/bin/python" && return
    die "There is no CPython $1 here. Install it with pyenv or uv, or put python$1 or conda in PATH."
}

# Takes a version, and makes build/pythons/VERSION a venv of it.
make_venv_for() {
    local interpreter venv=build/pythons/$1
    [[ $1 =~ ^3\.[0-9]+$ ]] || die "'$1' is no version of Python. Give one such as 3.12."
    [[ -x $venv/bin/python && -x $venv/bin/pip ]] && return
    interpreter=$(find_python "$1")
    "$interpreter" -m venv --clear "$venv"
}
