#!/usr/bin/env bash
# Runs the program $1 in an empty folder. If the file $2 exists, the output must equal it.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

if [[ -f $2 ]]; then
  "$1" | diff -u --label 'in the manual' --label printed "$2" -
else
  "$1"
fi
