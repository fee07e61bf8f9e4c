#!/bin/sh
# Builds each program of this folder into the folder $1, with $CC.
set -eu
here=$(dirname "$0")
mkdir -p "$1"
for source in "$here"/*.S; do
    "${CC:-cc}" -static -nostdlib -o "$1/$(basename "$source" .S)" "$source" "$here"/common/*.S
done
for source in "$here"/*.c; do
    "${CC:-cc}" -O2 -pthread -o "$1/$(basename "$source" .c)" "$source" "$here"/common/*.S
done
"${CC:-cc}" -shared -nostdlib -Wl,-Bsymbolic -o "$1/libspin.so" "$here"/common/*.S
for frames in omit no-omit; do
    "${CC:-cc}" -D_GNU_SOURCE -O2 -g -pthread "-f$frames-frame-pointer" -o "$1/callers-$frames" \
        "$here/../../fixtures/callers.c"
done
