#!/usr/bin/env bash
# Usage: run.sh BUILD_FOLDER CXX_COMPILER
# Installs the build and moves the prefix. Then builds and runs the README's program, C and Fortran
# programs and the embedding examples against it, and checks the packages that cpack makes.
set -Eeuo pipefail
here=$(dirname "$(realpath "$0")")
root=$here/../..
weir_build=$(realpath "$1")
compiler=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'echo "Failed at line $LINENO: $BASH_COMMAND" >&2' ERR
cd "$scratch"

cmake --install "$weir_build" --prefix "$scratch/installed" >/dev/null
mv installed prefix
lib=$(dirname "$(find "$scratch/prefix" -name libweir.so)")
# The static library needs the packages that it was compiled against.
cached() { sed -n "s/^$1:[A-Z]*=//p" "$weir_build/CMakeCache.txt"; }
hwy_dir=$(cached hwy_DIR)
absl_dir=$(cached absl_DIR)
libzip=$(cached WEIR_LIBZIP_LIBRARY)

# build SOURCE FOLDER [cmake arguments]
build() {
  cmake -S "$1" -B "$2" --log-level=WARNING -DCMAKE_PREFIX_PATH="$scratch/prefix" \
    -DCMAKE_CXX_COMPILER="$compiler" "${@:3}"
  cmake --build "$2"
}

check_library() {
  local symbols name
  symbols=$(nm -D --defined-only "$lib/libweir.so")
  if grep -vE ' (_Z(N[KOR]?|T[ISV]N)4weir|weir_)' <<<"$symbols"; then return 1; fi
  for name in $(grep -oE 'weir_[a-z_]+\(' prefix/include/weir/c_api.h | tr -d '('); do
    grep -q " T $name\$" <<<"$symbols"
  done
  readelf -d "$lib/libweir.so" | grep -E 'SONAME.*\[libweir\.so\.[0-9]+\]'
  strip -o stripped.so "$lib/libweir.so"
  # An unoptimised build is not held to the size.
  if grep -qx 'CMAKE_BUILD_TYPE:STRING=Release' "$weir_build/CMakeCache.txt"; then
    (($(stat -c %s stripped.so) < 15000000))
  fi
}

check_find_package() {
  cp "$weir_build/tests/manual/blocks/readme/weir.cc" first.cc
  build "$here" user -DFIRST="$scratch/first.cc" -Dhwy_DIR="$hwy_dir" -Dabsl_DIR="$absl_dir" \
    -DWEIR_LIBZIP_LIBRARY="$libzip"
  user/first | grep '^Peak '
  user/first_static | grep '^Peak '
  if readelf -d user/first_static | grep libweir; then return 1; fi
  user/module_test
  user/abseil_host_weir
  user/abseil_host_static
  nm -C user/abseil_host_static | grep 'absl::host_copy::AsciiStrToUpper'
}

check_pkg_config() {
  local shared static folder search=()
  for folder in "$hwy_dir/../.." "$absl_dir/../.." "${libzip%/*}"; do
    search+=(-L"$folder" "-Wl,-rpath,$folder")
  done
  local cc=("${CC:-cc}" -std=c99 -pedantic -Wall -Wextra -Wstrict-prototypes -Werror "$here/plain.c")
  local -x PKG_CONFIG_PATH=$lib/pkgconfig
  read -ra shared <<<"$(pkg-config --cflags --libs weir)"
  read -ra static <<<"$(pkg-config --static --cflags --libs weir)"
  "${cc[@]}" "${shared[@]}" -Wl,-rpath,"$lib" "${search[@]}" -o plain
  "${cc[@]}" "${static[@]/#-lweir/-l:libweir.a}" "${search[@]}" -o plain_static
  ./plain
  ./plain_static
  # The flags must cover every object of libweir.a, and not only those that plain.c uses.
  "${cc[@]}" -Wl,--whole-archive "$lib/libweir.a" -Wl,--no-whole-archive \
    "${static[@]/#-lweir/-l:libweir.a}" "${search[@]}" -o plain_whole
  [[ -f $(pkg-config --variable=fortran_source weir) ]]
}

check_cpack() {
  local files file
  cpack --config "$weir_build/CPackConfig.cmake" -B "$scratch/package"
  files=$(tar -tf package/weir-*.tar.gz)
  for file in libweir.so libweir.a weirConfig.cmake weir.pc weir.h weir.f90; do
    grep -q "/$file\$" <<<"$files"
  done
}

# The Debian package depends on the libraries that weir loads, and a program builds against it.
check_deb() {
  local depends name deb_lib
  cpack --config "$weir_build/CPackConfig.cmake" -G DEB -B "$scratch/deb"
  depends=$(dpkg-deb -f deb/weir_*.deb Depends)
  echo "Depends: $depends"
  for name in libabsl libhwy libzip; do grep -q "$name" <<<"$depends"; done
  if grep -E 'lib(absl|hwy|zip)-dev' <<<"$depends"; then return 1; fi
  dpkg-deb -x deb/weir_*.deb unpacked
  deb_lib=$(dirname "$(find "$scratch/unpacked" -name libweir.so)")
  "${CC:-cc}" "$here/plain.c" -Iunpacked/usr/include -L"$deb_lib" -lweir -Wl,-rpath,"$deb_lib" \
    -o plain_deb
  ./plain_deb
}

check_examples() {
  local name
  for name in adjoint eigen calibrate; do
    build "$root/examples/embedding/$name" "$name"
    "$name/$name"
  done
  prefix/bin/weir-population --help | grep evaluate
}

# The manual's model of one's own finds the truth of a catalogue that it has simulated.
check_population() {
  local source=$weir_build/tests/manual/blocks/population_models/a_part_of_your_own.cc
  (($(wc -l <"$source") < 40))
  build "$here/population" population -DSOURCE="$source"
  echo '{"mass": "schechter", "priors": {"knee": 40, "mmin": 5, "delta_m": 4}}' >own.json
  population/schechter simulate --model own.json --out own --samples 100 --generated 100000 \
    --truth 2,40,34,1,1,5,4,3
  population/schechter fit --model own.json --events own/events.npz --injections own/injections.npz |
    awk '/^(alpha|mu|height|kappa) / { print; near += ($2 - $4)^2 < 16 * $3^2 } END { exit near != 4 }'
}

check_manual() {
  build "$root/tests/manual/callers" callers -DBLOCKS="$weir_build/tests/manual/blocks"
  callers/from_c
  callers/from_fortran
}

# The heat example must print the same figures on one, two and three ranks.
check_ranks() {
  local count
  build "$root/examples/embedding/heat" heat
  for count in 1 2 3; do bash "$here/../interop/mpi/launch.sh" "$count" heat/heat >"heat_$count"; done
  grep unevenness heat_1
  cmp heat_1 heat_2
  cmp heat_1 heat_3
}

check_library
check_find_package
check_pkg_config
check_cpack
# A Debian package can only be made from libraries that Debian packages provide.
if dpkg -S "$hwy_dir" "$absl_dir" "$libzip" &>/dev/null; then
  check_deb
else
  echo "Skipping the Debian package: weir's dependencies were not installed with dpkg."
fi
check_examples
check_population
check_manual
if [[ -f $lib/libweir_mpi.a ]]; then check_ranks; fi
