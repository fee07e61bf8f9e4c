#!/usr/bin/env bash
# Builds and runs the fuzzers, one on each CPU. Takes a folder for the corpora, then libFuzzer's
# options. FUZZERS may name some of them. A failing input is left in build/fuzz.
# `./dev fuzz` installs what this needs.
set -euo pipefail
cd "$(dirname "$0")/../.."

# Takes the arguments of this script, and then the fuzzer's name.
run_one() {
    local name=${!#}
    local fuzzer=build/fuzz/$name
    mkdir -p "$1/$name"
    if "$fuzzer" -timeout=60 -artifact_prefix="$fuzzer-" "${@:2:$#-2}" "$1/$name" 2>"$fuzzer.log"; then
        echo "$name: $(grep -E '^#[0-9]+\s+DONE' "$fuzzer.log")"
    else
        tail -n 60 "$fuzzer.log" >&2
        echo "dev: The fuzzer failed. To see that again, run $fuzzer on the file named above." >&2
        return 1
    fi
}

echo "==> Building the fuzzers" >&2
make --silent --jobs="$(nproc)" --file=tests/fuzz/Makefile
echo "==> Fuzzing" >&2
export -f run_one
xargs -n 1 -P "$(nproc)" bash -c 'run_one "$@"' - "$@" <<<"${FUZZERS-$(basename -s .c tests/fuzz/*.c)}"
