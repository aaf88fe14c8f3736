# shellcheck shell=bash
# The tests, in each of the builds that they run in.

readonly labels=(core scheduler backends runtime ops interop solvers stats
  cuda mpi examples manual install layers)

# Under a sanitizer, full optimisation and debug information are slow to compile. Assertions stay
# on. The prefix map lets clones share these objects in ccache.
readonly light_build=(-DCMAKE_BUILD_TYPE=Debug
  "-DCMAKE_CXX_FLAGS_DEBUG=-O1 -g1 \"-fdebug-prefix-map=$PWD=.\"")

# run_ctest FOLDER [ctest arguments]
# The tests of the CUDA backend choose their own device.
run_ctest() {
  WEIR_DEVICE=cpu ctest --test-dir "$1" --parallel "${cores:?}" --output-on-failure --no-tests=error "${@:2}"
}

# build_with_tests FOLDER [cmake arguments]
build_with_tests() {
  need library examples tests
  configure_with_tests "$@"
  build "$1"
}

# quick_tests_in FOLDER [cmake arguments]
quick_tests_in() {
  build_with_tests "$@"
  run_ctest "$1" --label-exclude slow
}

# labelled_tests FOLDER "LABELS" [ctest arguments]: builds and runs only the tests with these labels.
labelled_tests() {
  local chosen
  read -ra chosen <<<"$2"
  build "$1" --target "${chosen[@]/#/label_}"
  run_ctest "$1" --label-regex "^(${2// /|})\$" "${@:3}"
}

# name_tests_without_data FOLDER: a test that lacks its data prints "Set WEIR_DATA_DIR" and skips.
name_tests_without_data() {
  local names log=$1/Testing/Temporary/LastTest.log
  [[ -f $log ]] || return 0
  names=$(awk '/^[0-9]+\/[0-9]+ Test: / { name = $3 } /^Set WEIR_DATA_DIR/ { print "  " name }' "$log")
  [[ $names ]] || return 0
  say "These tests were skipped for want of data. Set WEIR_DATA_DIR to run them."
  sort -u <<<"$names" >&2
}

# quick_tests [labels] [ctest arguments]
quick_tests() {
  local chosen=()
  while [[ ${1:--} != -* ]]; do
    [[ " ${labels[*]} " == *" $1 "* ]] || die "No label '$1'. The labels are: ${labels[*]}"
    chosen+=("$1")
    shift
  done
  need library examples tests
  configure_with_tests build
  rm -f build/Testing/Temporary/LastTest.log
  trap 'name_tests_without_data build' EXIT
  if ((${#chosen[@]})); then
    labelled_tests build "${chosen[*]}" "$@"
  else
    build build
    run_ctest build --label-exclude slow "$@"
  fi
}

step_quick() { ./dev test; }
step_lint() { lint; }
step_unbatched() { lint_unbatched; }

# ArviZ reads a sampler's files, and computes the summary again. CmdStanPy reads them too.
step_arviz() {
  local out=build/arviz-check
  need library examples python
  configure_without_tests
  build build --target weir-eight-schools
  make_venv build/venv-tests tests/stats/requirements.txt
  rm -rf "$out"
  build/bin/weir-eight-schools --out "$out" >/dev/null
  build/venv-tests/bin/python tests/stats/arviz_check.py "$out"
  build/venv-tests/bin/python tests/stats/cmdstanpy_check.py "$out"
}

# Leaving CUDA out halves the time, and checks that weir builds without the toolkit.
configure_asan() {
  export UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1}
  need library examples tests
  configure_with_tests build-asan -DWEIR_SANITIZE=address,undefined -DWEIR_USE_CUDA=OFF \
    "${light_build[@]}"
}

step_asan() {
  configure_asan
  quick_tests_in build-asan
}

# The part of the step asan that fits in CI: the layers that handle raw memory and files.
step_asan_short() {
  configure_asan
  labelled_tests build-asan "core backends runtime interop"
}

# Another project fetches weir from a git URL, and builds it without optimisation.
step_subproject() {
  need library tests
  mkdir -p build
  bash tests/subproject/run.sh "${CXX:-c++}" >build/subproject.log 2>&1 || {
    tail -n 40 build/subproject.log
    return 1
  }
}

# The tests run one at a time, since a test at full size may take half of a small machine's memory.
step_slow() {
  build_with_tests build
  cores=1 run_ctest build --label-regex slow
}

step_kernels() {
  configure_for_gpu
  has_cuda || return 0
  build build --target weir-compile-workloads weir-suite
  need python
  make_venv build/venv-bench bench/requirements.txt
  build/venv-bench/bin/python -B tools/cuda_kernels/list_kernels.py build
}

# Unpacks the GPU bundle and runs it without the sources, as a GPU host would.
step_bundle() {
  local out=build/bundle-rehearsal
  configure_for_gpu
  has_cuda || return 0
  gpu_bundle
  need python
  make_venv build/venv-bench bench/requirements.txt
  rm -rf "$out"
  mkdir "$out"
  tar -xzf build/weir-gpu-bundle.tar.gz -C "$out"
  build/venv-bench/bin/python "$out/weir-gpu-bundle/run.py" --rehearse --limit 1800 \
    --out "$out/results" all
}

step_clang() {
  need clang
  CXX=$(llvm_tool clang++) quick_tests_in build-clang -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
}

step_tsan() { quick_tests_in build-tsan -DWEIR_SANITIZE=thread "${light_build[@]}"; }

step_fuzz() {
  need library clang
  CXX=$(llvm_tool clang++) configure build-fuzz -DBUILD_TESTING=OFF -DWEIR_BUILD_EXAMPLES=OFF \
    -DWEIR_SANITIZE=fuzzer-no-link,address,undefined "${light_build[@]}"
  build build-fuzz --target weir
  "$(llvm_tool clang++)" -std=c++20 -O1 -g1 -fsanitize=fuzzer,address,undefined \
    -fno-sanitize-recover=all -Iinclude tests/interop/fuzz/npy_fuzzer.cc -Lbuild-fuzz/lib -lweir \
    "-Wl,-rpath,\$ORIGIN/lib" -o build-fuzz/npy_fuzzer
  # libFuzzer adds its finds to the first folder only, so the fixtures stay as they are.
  mkdir -p build-fuzz/corpus
  build-fuzz/npy_fuzzer -max_total_time=60 -verbosity=0 -print_final_stats=1 \
    -artifact_prefix=build-fuzz/ build-fuzz/corpus tests/fixtures
}

step_highway() {
  local prefix=$PWD/build-highway/prefix action=create
  if ! have micromamba; then
    say "Skipped: the current Highway comes from conda-forge, and micromamba is not installed."
    return
  fi
  if [[ -d $prefix/conda-meta ]]; then action=update; fi
  micromamba "$action" --yes --quiet --prefix "$prefix" --channel conda-forge libhwy
  # CMake would silently fall back on the system's Highway.
  [[ -f $prefix/lib/cmake/hwy/hwy-config.cmake ]] || die "$prefix has no CMake package for Highway."
  quick_tests_in build-highway "-Dhwy_DIR=$prefix/lib/cmake/hwy"
}

step_avx512() {
  need library examples tests avx512
  configure_with_tests build
  build build --target backends_tests
  WEIR_TEST_SEEDS=60 run timeout 1800 tools/dev/emulate-avx512.sh build/bin/backends_tests \
    '--gtest_filter=*RandomF*AVX3:*RandomK*AVX3:*MachineCode*AVX512'
}

test_all() {
  local step steps=(quick lint unbatched arviz subproject asan slow kernels bundle clang tsan fuzz highway avx512 arm64)
  for step; do
    declare -F "step_${step//-/_}" >/dev/null ||
      die "No step '$step'. The steps are: ${steps[*]} asan-short"
  done
  if (($#)); then steps=("$@"); fi
  for step in "${steps[@]}"; do
    say "Step: $step"
    "step_${step//-/_}"
  done
}
