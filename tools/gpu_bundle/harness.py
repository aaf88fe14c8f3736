"""Running a group's commands within its time, and writing down what comes of them."""

import math
import os
import shlex
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

HERE = Path(__file__).resolve().parent
PROBE = str(HERE / "bin/weir-cuda-probe")
BENCH = str(HERE / "bin/weir-bench")
TESTS = str(HERE / "bin/cuda_tests")

SIMULATED = dict.fromkeys(
    ("WEIR_CUDA_DRIVER", "WEIR_CUBLAS", "WEIR_CUSOLVER", "WEIR_CUFFT"),
    str(HERE / "lib/libweir_simulated_cuda.so"),
)

# "note" and "skipped" do not count against the run.
Verdict: TypeAlias = Literal["ok", "note", "skipped", "FAILED", "UNFINISHED"]


def library_path() -> str:
    return ":".join(filter(None, (str(HERE / "lib"), os.environ.get("LD_LIBRARY_PATH"))))


@dataclass
class Outcome:
    status: int | None  # None if the time ran out.
    out: str = ""
    errors: str = ""

    def trouble(self) -> str:
        if self.status is None:
            return "its time ran out"
        lines = self.errors.strip().splitlines()
        return f"status {self.status}" + (f": {lines[-1][:300]}" if lines else "")


@dataclass
class Host:
    """What the groups share."""

    out: Path
    rehearsing: bool
    variables: dict[str, str]  # For weir's programs, and not for JAX.
    jobs: int = 1  # How many tests run at once.

    def time_limit(self, seconds: float) -> float:
        """The limit for a command that is stuck if it takes so long on a GPU."""
        return 10 * seconds if self.rehearsing else seconds

    @property
    def summary(self) -> Path:
        return self.out / f"{self.prefix}summary.md"

    def log_of(self, group: str) -> Path:
        return self.out / f"{self.prefix}{group}.log"

    @property
    def prefix(self) -> str:
        return "SIMULATED-" if self.rehearsing else ""

    def say(self, text: str) -> None:
        print(text, flush=True)
        with self.summary.open("a") as file:
            print(text, file=file)

    def heading(self, title: str) -> None:
        self.say(f"\n## {title}{' (SIMULATED, not a GPU)' if self.rehearsing else ''}\n")

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        for cells in (columns, ["---"] * len(columns), *rows):
            self.say(f"| {' | '.join(cells)} |")


class Group:
    """Its methods may be called from several threads."""

    def __init__(self, host: Host, name: str, seconds: float) -> None:
        self.host = host
        self.verdicts: Counter[Verdict] = Counter()
        self._deadline = time.monotonic() + seconds
        self._log = host.log_of(name)
        self._log.write_text("")
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[str]] = set()

    def run(
        self, command: Sequence[str], variables: Mapping[str, str], most: float = math.inf
    ) -> Outcome:
        """Each command is a process of its own, since a fault on a GPU ruins its process."""
        start = time.monotonic()
        seconds = min(most, self.seconds_left())
        if seconds < 1:
            return Outcome(None)
        # Unlike Popen's timeout, this also ends the command's children, and outlives this script.
        with subprocess.Popen(
            ["timeout", "--kill-after=2", f"{seconds:.1f}", *command],
            env={**os.environ, **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as process:
            self._running.add(process)
            out, errors = process.communicate()
            self._running.discard(process)  # Not after an interrupt, so that stop() ends it.
        took = time.monotonic() - start
        late = process.returncode != 0 and took > seconds - 0.1
        with self._lock, self._log.open("a") as log:
            settings = [f"{name}={value}" for name, value in variables.items()]
            print(f"$ {shlex.join([*settings, *command])}\n{out}{errors}", end="", file=log)
            print(f"[status {process.returncode} after {took:.1f} s]\n", file=log)
        return Outcome(None if late else process.returncode, out, errors)

    def run_weir(
        self,
        command: Sequence[str],
        variables: Mapping[str, str] | None = None,
        most: float = math.inf,
    ) -> Outcome:
        return self.run(command, {**self.host.variables, **(variables or {})}, most)

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def stop(self) -> None:
        self._deadline = -math.inf
        for process in list(self._running):
            process.terminate()

    def record(self, verdict: Verdict, text: str = "") -> None:
        with self._lock:
            self.verdicts[verdict] += 1
            if text:
                self.host.say(f"- {text}" if verdict == "ok" else f"- {verdict}: {text}")

    def succeeded(self, what: str, outcome: Outcome) -> bool:
        """Records the failure, if there is one."""
        if outcome.status != 0:
            verdict: Verdict = "UNFINISHED" if outcome.status is None else "FAILED"
            self.record(verdict, f"{what}: {outcome.trouble()}")
        return outcome.status == 0

    def passed(self) -> bool:
        return self.verdicts["FAILED"] + self.verdicts["UNFINISHED"] == 0
