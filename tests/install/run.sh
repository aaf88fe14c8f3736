#!/usr/bin/env bash
# Installs the build in $1 to a new prefix, and builds and runs the README's program against it
# with the compiler $2. Then checks what the library exports.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$1" --prefix "$scratch/prefix"
cp "$here/CMakeLists.txt" "$scratch"
# shellcheck disable=SC2016  # The backquotes are Markdown's.
sed -n '/^```cpp$/,/^```$/{/^```/!p}' "$here/../../README.md" >"$scratch/first.cc"
cmake -S "$scratch" -B "$scratch/build" -DCMAKE_PREFIX_PATH="$scratch/prefix" -DCMAKE_CXX_COMPILER="$2"
cmake --build "$scratch/build"
"$scratch/build/first" | grep '^Peak '
"$scratch/prefix/bin/weir-population" --help | grep evaluate

symbols=$(nm -D --defined-only "$scratch"/prefix/lib*/libweir.so)
if grep -v N4weir <<<"$symbols" | grep -v NK4weir; then exit 1; fi
