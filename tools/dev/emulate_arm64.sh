#!/usr/bin/env bash
# Usage: emulate_arm64.sh SYSROOT PROGRAM [arguments]
# Runs an AArch64 test program under qemu-user.
#
# A death test executes argv[0] again, and the host's kernel cannot execute an AArch64 program. The
# program therefore gets this script as its argv[0]. GoogleTest then calls the script with only its
# own flags, and the environment says which program to run.
set -euo pipefail

if [[ $1 != --* ]]; then
  export QEMU_LD_PREFIX=$1 WEIR_EMULATED_PROGRAM=$2
  shift 2
fi
# The Cortex-A72 has only Armv8.0, so a later instruction fails the test. qemu's default processor
# also has pointer authentication, which is slow to emulate.
exec qemu-aarch64 -cpu cortex-a72 -0 "$0" "$WEIR_EMULATED_PROGRAM" "$@"
