#!/usr/bin/env bash
# Builds and runs the fuzzers. Takes a folder for the corpora, then libFuzzer's options.
# A failing input is left in build/fuzz. `./dev fuzz` installs what this needs.
set -euo pipefail
cd "$(dirname "$0")/../.."

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'dev: %s\n' "$*" >&2 && exit 1; }

out=build/fuzz
compile=("$(command -v clang-14 || echo clang)" -std=c11 -D_GNU_SOURCE -I"$PWD" -g -O1
    '-fsanitize=fuzzer,address,undefined' -fno-sanitize-recover=all
    -fsanitize-coverage-ignorelist=tests/fuzz/untraced.txt)
say "Building the fuzzers"
rm -rf "$out/objects"
mkdir -p "$out/objects"
printf '%s\n' workload/*/*.c workload/analysis/symbols/{demangle,jit,kernel}.c \
    daemon/protocol.c tests/fuzz/seeds.c |
    sed "h; s|/|-|g; s|.*|-o\n$out/objects/&.o|; G" |
    xargs -n 3 -P "$(nproc)" "${compile[@]}" -c
for name in reader marks request names symbols; do
    "${compile[@]}" -o "$out/$name" "tests/fuzz/$name.c" "$out"/objects/*.o \
        -lpfm -lz -ldl -liberty
    mkdir -p "$1/$name"
    say "Fuzzing: $name"
    options=("${@:2}")
    # Each of its inputs is a file, which takes ten times as long.
    [[ $name != symbols ]] || options=("${options[@]/#-runs=*/-runs=20000}")
    "$out/$name" -timeout=60 -artifact_prefix="$out/$name-" "${options[@]}" "$1/$name" \
        2>"$out/$name.log" || {
        tail -n 60 "$out/$name.log" >&2
        die "The fuzzer failed. To see that again, run $out/$name on the file named above."
    }
    grep -E '^(#[0-9]+\s+DONE|Done)' "$out/$name.log"
done
