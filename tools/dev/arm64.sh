# shellcheck shell=bash
# Cross-compiles weir for AArch64, and runs the layers' tests under qemu-user.

readonly arm64_packages=(libabsl-dev libdlpack-dev libhwy-dev libzip-dev libgtest-dev libgmock-dev
  nlohmann-json3-dev libstdc++6)

# Regular expressions for the start of a test's name.
readonly arm64_excluded_tests=(
  # These measure the resident memory of the process, which includes qemu's own.
  'ResidentMemory\.'
  Seeds/RandomAllocation.StaysInBounds
  # qemu ignores a program's limits on address space and data.
  DefaultBudget.HonoursTheLimitsOnAddressSpaceAndData
  # These count the threads of the process, and qemu has a thread of its own.
  Guest.StartsNoThreadIfOneIsAskedFor
  Guest.StartsNoThreadBesideTheHostsOwn
  Guest.FollowsTheAffinityMask
  # qemu 7.2 aborts if a program with several threads forks and the child starts a thread.
  Guest.WorksInAForkedChild
  Guest.WorksInAChildThatIsForkedAfterParallelWork
  # Each of these takes 2 to 9 seconds natively, and emulation is 10 to 100 times slower.
  Reaction.IsTiledThroughItsLoops
  Reaction.IsCheckpointedWhenItsRingsAreCoupled
  LoopCases.L7AHundredThousandUnrolledOperations
  'Shard/RandomPrograms.FitEveryBudgetThatIsAccepted/[1357]'
  'Shard/RandomPrograms.WithShiftsAndRunningSums.*/[13567]'
  TimeTiling.GivesTheBitsOfSingleStepsForRandomStencils
  HostOperation.IsAStepOfADifferentiatedLoop
  Callback.RunsOnceAStepUnderEveryDerivative
  Save.UsesZip64ForLargeSizesAndOffsets
  Nuts.FindsTheMomentsOfANormalWithScalesFarApart
  Nuts.IsExactWithoutWarmupAtAnyStepSize
)

# make_arm64_sysroot FOLDER: unpacks Debian's arm64 packages, and all that they depend on, in a
# folder. apt gets package lists and an empty package database of its own, so the host's packages
# stay as they are. The list of packages marks a finished sysroot.
make_arm64_sysroot() {
  local archive state=$1/apt
  if [[ -f $1/packages.txt && $(<"$1/packages.txt") == "${arm64_packages[*]}" ]]; then return; fi
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
    -o "APT::Sandbox::User=$(id -un)")
  say "Unpacking the arm64 builds of ${arm64_packages[*]} in $1"
  rm -rf "$1"
  mkdir -p "$state"/{lists,archives}/partial "$1/usr/lib"
  touch "$state/status"
  "${apt[@]}" update || say "apt-get update failed. Going on with the lists at hand."
  "${apt[@]}" install -y --download-only --no-install-recommends "${arm64_packages[@]}" ||
    die "The arm64 packages could not be fetched. apt's sources must serve that architecture."
  # Newer packages put the dynamic loader in /usr/lib, and programs look for it in /lib.
  ln -s usr/lib "$1/lib"
  for archive in "$state"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$archive" | tar -x --keep-directory-symlink -C "$1"
  done
  rm -rf "$state"
  echo "${arm64_packages[*]}" >"$1/packages.txt"
}

# configure_arm64 FOLDER
configure_arm64() {
  local sysroot=$PWD/$1/sysroot
  need arm64
  make_arm64_sysroot "$sysroot"
  configure_with_tests "$1" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ "-DCMAKE_SYSROOT=$sysroot" \
    -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY \
    -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER \
    "-DCMAKE_CROSSCOMPILING_EMULATOR=$PWD/tools/dev/emulate_arm64.sh;$sysroot" \
    -DWEIR_USE_CUDA=OFF -DWEIR_USE_MPI=OFF -DWEIR_BUILD_EXAMPLES=OFF -DWEIR_INSTALL=OFF
}

step_arm64() {
  local excluded
  printf -v excluded '%s|' "${arm64_excluded_tests[@]}"
  configure_arm64 build-arm64
  labelled_tests build-arm64 "core scheduler backends runtime ops interop solvers stats" \
    --exclude-regex "^(${excluded%|})"
}
