"""Runs clang-tidy in parallel on the sources that have not yet passed as they are now.

A source that passes leaves a stamp, named by a hash of all that its findings depend on. The
repository's own path is left out of the hash, so that clones share their stamps.
"""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path.cwd()
STAMPS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weir" / "clang-tidy"
STAMP_LIFETIME_S = 30 * 24 * 3600


def read_flags(build: Path) -> dict[Path, list[str]]:
    """Each source's compiler flags, without its input and output."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"]).resolve()] = words[1 : words.index("-o")]
    return flags


def flags_for(source: Path, known: dict[Path, list[str]]) -> list[str]:
    """A source that CMake does not build, such as a fuzzer, takes its nearest neighbour's flags."""
    if source in known:
        return known[source]
    nearest = max(known, key=lambda other: len(Path(os.path.commonpath([source, other])).parts))
    return known[nearest]


@dataclass(frozen=True)
class Linter:
    clang_tidy: str
    clang: str
    version: bytes
    flags: dict[Path, list[str]]
    use_stamps: bool

    def stamp(self, source: Path, flags: list[str]) -> Path:
        # Unlike plain -E, this keeps the comments and macros, which clang-tidy reads too.
        expand = [self.clang, *flags, "-w", "-E", "-frewrite-includes", str(source)]
        parts = [self.version, "\0".join(flags).encode()]
        parts.append(subprocess.run(expand, capture_output=True, check=False).stdout)
        configs = (folder / ".clang-tidy" for folder in source.parents)
        parts += [config.read_bytes() for config in configs if config.is_file()]
        return STAMPS / hashlib.sha256(b"\0".join(parts).replace(bytes(ROOT), b"")).hexdigest()

    def passes(self, name: Path) -> bool:
        source = name.resolve()
        flags = flags_for(source, self.flags)
        stamp = self.stamp(source, flags)
        if self.use_stamps and stamp.exists():
            stamp.touch()
            return True
        start = time.monotonic()
        command = [self.clang_tidy, "--quiet", str(source), "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        passed = result.returncode == 0
        findings = "" if passed else result.stdout + result.stderr
        print(f"{name}: {time.monotonic() - start:.0f} s\n{findings}", end="", flush=True)
        # A source that was edited meanwhile has not been checked as it was hashed.
        if passed and stamp == self.stamp(source, flags):
            stamp.touch()
        return passed


def drop_old_stamps() -> None:
    for stamp in STAMPS.iterdir():
        if time.time() - stamp.stat().st_mtime > STAMP_LIFETIME_S:
            stamp.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--build", type=Path, required=True, help="holds compile_commands.json")
    parser.add_argument("--clang-tidy", default="clang-tidy")
    parser.add_argument("--clang", default="clang++")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--all", action="store_true", help="ignore the stamps")
    args = parser.parse_args()

    STAMPS.mkdir(parents=True, exist_ok=True)
    drop_old_stamps()
    version = subprocess.check_output([args.clang_tidy, "--version"])
    linter = Linter(args.clang_tidy, args.clang, version, read_flags(args.build), not args.all)
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = list(pool.map(linter.passes, args.sources))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
