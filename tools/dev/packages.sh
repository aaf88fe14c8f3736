# shellcheck shell=bash
# Finds and installs system packages and Python tools.

has_apt() { have apt-get && have dpkg-query; }

# The versions of LLVM are fixed where they can be, because formatting and findings change from one
# version to the next. clang-tidy has a later one, which is faster since it skips system headers.
llvm=16
tidy_llvm=22

# first_llvm VERSIONS...: prints the first of these that is installed or that apt can install.
first_llvm() {
  local version
  for version; do
    if have "clang-tidy-$version" ||
      { has_apt && [[ $(apt-cache madison "clang-tidy-$version" 2>/dev/null) ]]; }; then
      echo "$version"
      return
    fi
  done
  echo "$1"
}

# llvm_tool NAME [VERSION]: prints the command for an LLVM tool, such as clang-format-16.
llvm_tool() { if have "$1-${2:-$llvm}"; then echo "$1-${2:-$llvm}"; else echo "$1"; fi; }

# Prints the Debian packages of a group.
packages_of() {
  case $1 in
    library) echo cmake ninja-build g++ ccache libabsl-dev libdlpack-dev libhwy-dev libxbyak-dev libzip-dev libopenblas0-pthread ;;
    examples) echo libcli11-dev nlohmann-json3-dev libhdf5-dev zlib1g-dev ;;
    tests) echo libgtest-dev libgmock-dev python3 git gfortran libeigen3-dev pkg-config libopenmpi-dev dpkg-dev file ;;
    python) echo python3 python3-venv ;;
    lint) echo git shellcheck "clang-format-$llvm" "clang-$tidy_llvm" "clang-tidy-$tidy_llvm" ;;
    clang) echo "clang-$llvm" "libclang-rt-$llvm-dev" ;;
    avx512) echo bochs bochs-term bochsbios vgabios cpio genisoimage ;;
    arm64) echo cmake ninja-build ccache g++-aarch64-linux-gnu qemu-user ;;
  esac
}

# Whether a package need not be installed. A program counts even if apt did not install it.
is_present() {
  case $1 in
    ninja-build) have ninja ;;
    g++) have "${CXX:-c++}" ;;
    g++-aarch64-linux-gnu) have aarch64-linux-gnu-g++ ;;
    qemu-user) have qemu-aarch64 ;;
    python3-venv) python3 -c 'import ensurepip' &>/dev/null ;;
    *-dev | libopenblas* | bochs-term | bochsbios | vgabios) dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -x installed >/dev/null ;;
    *) have "$1" ;;
  esac
}

apt_get() {
  local sudo=()
  if (($(id -u) != 0)); then
    have sudo || die "Installing packages takes root or sudo. Have them installed, and try again."
    sudo=(sudo)
  fi
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
}

update_package_lists() {
  [[ -z ${lists_updated:-} ]] || return 0
  lists_updated=1
  # One unreachable source is no reason to stop: the install fails if it matters.
  apt_get update || say "apt-get update failed. Going on with the lists at hand."
}

choose_llvm() {
  if has_apt && ! { have "clang-format-$llvm" && have "clang-tidy-$tidy_llvm"; }; then
    update_package_lists
  fi
  llvm=$(first_llvm {16..30})
  tidy_llvm=$(first_llvm {22..30} {21..16})
}

# Installs the missing packages of these groups. Without apt, CMake reports what is missing.
need() {
  local group package missing=()
  if [[ " $* " =~ \ (lint|clang)\  ]]; then choose_llvm; fi
  has_apt || return 0
  for group; do
    for package in $(packages_of "$group"); do
      is_present "$package" || [[ " ${missing[*]:-} " == *" $package "* ]] || missing+=("$package")
    done
  done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  update_package_lists
  apt_get install -y --no-install-recommends "${missing[@]}"
}

# make_venv FOLDER REQUIREMENTS: the copy of the requirements marks a finished install.
make_venv() {
  if cmp -s "$2" "$1/requirements.txt" && "$1/bin/python" -c '' 2>/dev/null; then return; fi
  say "Installing $(grep -v '^#' "$2" | xargs) in $1"
  python3 -m venv --clear "$1"
  "$1/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile --requirement "$2"
  cp "$2" "$1/requirements.txt"
}
