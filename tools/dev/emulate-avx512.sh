#!/usr/bin/env bash
# Runs a program on an emulated Skylake-X processor, which has AVX-512 F, CD, VL, DQ and BW.
#
#   tools/dev/emulate-avx512.sh build/bin/backends_tests --gtest_filter='*AVX512*'
#
# Bochs boots Linux with one core, 2 GiB of memory and no network device. The guest holds only the
# program, the libraries that ldd lists and BusyBox, and it inherits the WEIR_* and GTEST_*
# variables. The script prints the program's stdout and stderr together and exits with its status,
# or with 125 if the emulation fails. There is no time limit, so run it under timeout(1).
#
# Bochs 2.7 does not suppress faults in the masked-off lanes of a widening load, such as vcvtph2ps
# or vpmovzxwd. A test that ends an array at a protected page can therefore crash only in Bochs.
#
# The script needs these Debian packages: bochs bochs-term bochsbios vgabios cpio genisoimage.
# The first run unpacks a kernel, BusyBox and ISOLINUX into ~/.cache/weir, without installing them.
set -euo pipefail

die() {
  printf 'emulate-avx512: %s\n' "$*" >&2
  exit 125
}

# Prints each argument in single quotes, because BusyBox's shell cannot be given Bash's own quoting.
quote() {
  local word
  for word; do printf "'%s' " "${word//\'/\'\\\'\'}"; done
}

(($#)) || die "Usage: $0 PROGRAM [ARGUMENTS...]"
program=$(type -P -- "$1") || die "$1 is not an executable file."
program=$(realpath -- "$program")
shift
for tool in bochs cpio genisoimage; do
  command -v "$tool" >/dev/null || die "$tool is missing. Install the packages listed atop $0."
done

cache=${XDG_CACHE_HOME:-$HOME/.cache}/weir/emulate-avx512
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill -KILL 2>/dev/null || true; rm -rf "$work"' EXIT
trap 'exit 125' ERR

# The cloud kernel boots soonest, since it has few drivers and is compressed with LZ4.
fill_cache() (
  mkdir -p "$work/packages" "$work/cache" "${cache%/*}"
  cd "$work/packages"
  kernel=$(apt-cache depends linux-image-cloud-amd64 | grep -o 'linux-image-[0-9].*') ||
    die "apt does not know linux-image-cloud-amd64. Run apt-get update, and try again."
  apt-get -qq download "$kernel" busybox-static isolinux syslinux-common ||
    die "The guest's packages could not be downloaded. Run apt-get update, and try again."
  for package in *.deb; do dpkg-deb --extract "$package" .; done
  cp boot/vmlinuz-* ../cache/linux
  find . -type f \( -path '*/bin/busybox' -o -name isolinux.bin -o -name ldlinux.c32 \) \
    -exec cp -t ../cache {} +
  # The rename is atomic, so a run at the same time never sees half a cache.
  mv ../cache "$cache.$$"
  mv -T "$cache.$$" "$cache" 2>/dev/null || rm -r "$cache.$$"
)
[[ -d $cache ]] || fill_cache

root=$work/root
mkdir -p "$root"/{bin,dev,lib,lib64,proc,sys,tmp} "$work/cd"
cp "$cache/busybox" "$root/bin"
ln -s busybox "$root/bin/sh"
install -D "$program" "$root/program/${program##*/}"
libraries=$(ldd "$program" 2>/dev/null) || true # A static program has none.
[[ $libraries != *'not found'* ]] || die "A library is missing:$(grep 'not found' <<<"$libraries")"
sed -nE 's/^\t(.* => )?(.*\/.*) \(0x.*/\2/p' <<<"$libraries" | xargs -rd '\n' cp -t "$root/lib"
ln -s ../lib/ld-linux-x86-64.so.2 "$root/lib64"

variables=(LD_LIBRARY_PATH=/lib TERM=dumb)
for name in $(compgen -e); do
  if [[ $name == WEIR_* || $name == GTEST_* ]]; then variables+=("$name=${!name}"); fi
done

# The first serial port carries the kernel's log and the status, and the second carries the output.
# stty waits until a port has sent everything. The reboot is a triple fault, which ends Bochs.
cat >"$root/init" <<END
#!/bin/sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
exec 3>/dev/ttyS1
stty 115200 raw <&3
cd /tmp
grep -q avx512vl /proc/cpuinfo && {
  env $(quote "${variables[@]}" "/program/${program##*/}" "$@") </dev/null >&3 2>&3 3>&-
  echo "weir-status \$?"
  dmesg | grep -E 'segfault|traps:|Code:|Out of memory' >&3
}
stty raw <&3
stty raw
reboot -f
END
chmod +x "$root/init"
(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0 >../cd/initrd)

# A guest second is this many instructions, which is about what Bochs runs in a real second.
ips=50000000
options=(
  "console=ttyS0,115200" quiet panic=-1 reboot=triple tsc=reliable "tsc_early_khz=$((ips / 1000))"
  # Linux saves the vector registers in the standard XSAVE format, not the compacted format.
  "clearcpuid=xsaves,xsavec"
  # The rest only save time.
  mitigations=off nokaslr nosmp acpi=off pci=off init_on_alloc=0 cryptomgr.notests ipv6.disable=1
  "initcall_blacklist=trace_eval_init,tracer_init_tracefs,init_blk_tracer,slab_sysfs_init,\
cubictcp_register,ftrace_check_for_weak_functions,init_kprobe_trace,bpf_tcp_ca_kfunc_init"
)
cp "$cache"/{linux,isolinux.bin,ldlinux.c32} "$work/cd"
echo "default linux initrd=initrd ${options[*]}" >"$work/cd/isolinux.cfg"
cd "$work"
genisoimage -quiet -o cd.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table cd

cat >bochsrc <<END
cpu: model=corei7_skylake_x, ips=$ips, reset_on_triple_fault=0
memory: guest=2048, host=2048
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
ata0-master: type=cdrom, path=cd.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console
com2: enabled=1, mode=file, dev=/dev/fd/3
clock: sync=none
display_library: term
vga: update_freq=1
sound: driver=dummy
speaker: enabled=0
info: action=ignore
error: action=ignore
panic: action=fatal
END

# Debian's Bochs starts in its debugger, which must be told to continue.
printf 'continue\nquit\n' >commands
# Bochs runs in the background, so that a signal to this script ends it at once through the trap.
mkfifo output
TERM=dumb bochs -f bochsrc -rc commands </dev/null 3>output >log 2>&1 &
cat output &
wait
status=$(grep -aoP 'weir-status \K\d+' console) ||
  die "The guest stopped without a status. The logs end:"$'\n'"$(tail -n 15 console log)"
exit "$status"
