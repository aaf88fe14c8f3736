# shellcheck shell=bash
# Moves to the root of the repository and defines the jobs of ./dev and .ci/run.

# Tests run in other folders, where a relative path would make them skip.
if [[ -n ${WEIR_DATA_DIR:-} && $WEIR_DATA_DIR != /* ]]; then
  export WEIR_DATA_DIR=$PWD/$WEIR_DATA_DIR
fi
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../.." || exit

# With paths relative to the root, clones in other folders share their compiled objects.
export CCACHE_BASEDIR=$PWD

cores=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}

say() { printf 'dev: %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null; }

die() {
  say "$@"
  exit 1
}

run() {
  say "$@"
  "$@"
}

source tools/dev/packages.sh
source tools/dev/build.sh
source tools/dev/arm64.sh
source tools/dev/bundle.sh
source tools/dev/lint.sh
source tools/dev/test.sh
