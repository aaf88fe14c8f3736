# shellcheck shell=bash
# The archive that checks and times weir on a bare GPU host. docs/cuda.md describes its use.

readonly bundle_programs=(cuda_tests weir-bench weir-cuda-probe suite/{arrays,derivatives,simulations})
readonly bundle_most_bytes=$((40 << 20))

configure_for_gpu() {
  need library examples tests
  configure build -DBUILD_TESTING=ON -DWEIR_BUILD_BENCHMARKS=ON
}

has_cuda() {
  grep -qs tools/cuda_probe build/compile_commands.json && return
  say "build/ has no CUDA backend. That needs the CUDA Toolkit 13, and WEIR_USE_CUDA=ON."
  return 1
}

# carry_libraries BUILD STAGE: copies what the programs load, except glibc, which every host has.
carry_libraries() {
  local name arrow path to loaded
  loaded=$(LD_LIBRARY_PATH=$1/lib ldd "$2"/bin/* "$2"/lib/*.so)
  while read -r name arrow path _; do
    [[ $arrow == '=>' ]] || continue
    [[ -f $path ]] || die "$name is needed, and was not found."
    case $name in
      libc.so.* | libm.so.* | libdl.so.* | librt.so.* | libpthread.so.*) continue ;;
      libcu[db]* | libnv*) die "$name is linked, and the bundle must not carry NVIDIA's libraries." ;;
      # The host's may be newer, and NVIDIA's libraries may need that.
      libstdc++.so.* | libgcc_s.so.*) to=lib/fallback ;;
      *) to=lib ;;
    esac
    cp --dereference "$path" "$2/$to/$name"
  done <<<"$loaded"
}

# carry_data STAGE: copies the two files that the population workloads read.
carry_data() {
  if [[ -z ${WEIR_DATA_DIR:-} ]]; then
    say "WEIR_DATA_DIR is not set, so the archive gets no data. Its population workloads will fail" \
      "unless that is set on the GPU's host."
    return
  fi
  mkdir -p "$1/data/gwtc3"
  cp --dereference "$WEIR_DATA_DIR"/gwtc3/{posteriors,injections}.npz "$1/data/gwtc3" ||
    die "WEIR_DATA_DIR must name the folder that holds gwtc3/."
}

# pack_bundle BUILD: makes BUILD/weir-gpu-bundle.tar.gz of what has been built there.
pack_bundle() {
  local program bytes stage=$1/weir-gpu-bundle
  rm -rf "$stage" "$stage.tar.gz"
  for program in "${bundle_programs[@]}"; do
    [[ -x $1/bin/$program ]] || die "$1/bin/$program has not been built."
  done
  mkdir -p "$stage"/{bin,lib/fallback}
  for program in "${bundle_programs[@]}"; do cp "$1/bin/$program" "$stage/bin"; done
  cp "$1/lib/libweir_simulated_cuda.so" "$stage/lib"
  carry_libraries "$1" "$stage"
  find "$stage" -type f -exec strip --strip-unneeded {} +
  cp -r tools/gpu_bundle/*.py bench/*.py tests/numpy/operations "$stage"
  mkdir "$stage/suite"
  cp bench/suite/*.py "$stage/suite"
  carry_data "$stage"
  python3 -B "$stage/probes.py" || die "A probe failed on the simulated driver."
  { git describe --always --dirty 2>/dev/null || echo unknown; } >"$stage/VERSION"
  tar -czf "$stage.tar.gz" -C "$1" --owner=0 --group=0 weir-gpu-bundle
  rm -rf "$stage"
  bytes=$(wc -c <"$stage.tar.gz")
  ((bytes < bundle_most_bytes)) || die "$stage.tar.gz has $bytes bytes, which is over 40 MiB."
  say "Made $stage.tar.gz, of $((bytes >> 10)) KiB. Unpack it on the GPU's host and run its run.py."
}

# gpu_bundle [BUILD]: a folder that is named is packed as it is.
gpu_bundle() {
  (($# <= 1)) || die "gpu-bundle takes at most a folder."
  if (($# == 0)); then
    configure_for_gpu
    has_cuda || exit 1
    build build --target "${bundle_programs[@]/#suite\//weir-suite-}"
  fi
  pack_bundle "${1:-build}"
}
