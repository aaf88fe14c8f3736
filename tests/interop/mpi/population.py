"""Runs weir-population, given as the argument, on one, two and three ranks."""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = str(Path(sys.argv[1]).resolve())
LAUNCH = str(Path(__file__).resolve().with_name("launch.sh"))
AT = "--at=3.4,1.1,5.08,4.8,86.9,0.039,33.7,3.6,2.9"
FILES = ["--events", "data/events.npz", "--injections", "data/injections.npz"]


def run(folder, ranks, *arguments, status=0):
    command = [PROGRAM, *arguments]
    if ranks:
        command = ["bash", LAUNCH, str(ranks), *command]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == status, (command, done.returncode, done.stdout, done.stderr)
    return done


def report(folder, ranks, *arguments):
    return json.loads(run(folder, ranks, *arguments, "--json").stdout)


def assert_same(ours, theirs, keys, tolerance):
    for key in keys:
        left, right = (x[key] if isinstance(x[key], list) else [x[key]] for x in (ours, theirs))
        for a, b in zip(left, right, strict=True):
            assert a == b or math.isclose(a, b, rel_tol=tolerance), (key, left, right)


def check_evaluate(folder, files):
    alone = report(folder, 0, "evaluate", *files, AT, "--repeat=1")
    keys = ["log_likelihood", "gradient", "variance", "xi", "events", "injections", "most_samples"]
    for ranks in (1, 2, 3):
        shared = report(folder, ranks, "evaluate", *files, AT, "--repeat=1")
        assert_same(shared, alone, keys, 1e-10)
    return alone, shared


def check_tables(folder):
    (folder / "pe").mkdir()
    for event in range(4):
        rows = "".join(f"{20 + 5 * event + row} 0.8 0.2\n" for row in range(1 + 3 * event))
        (folder / f"pe/{event}.txt").write_text("m1 q z\n" + rows)
    tables = ["--events", "pe", "--event-prior", "comoving", *FILES[2:]]
    check_evaluate(folder, tables)
    notes = report(folder, 3, "evaluate", *tables, "--at=3,1,20,1,80,0.1,35,4,3")["notes"]
    assert any("1 of the 4 events, the first in pe/0.txt" in note for note in notes), notes
    few = ["--events", "pe/0.txt", *tables[2:]]
    errors = run(folder, 2, "evaluate", *few, AT, status=1).stderr
    assert errors.count("more ranks than events") == 1, errors


def draws_in(folder):
    return [line for line in (folder / "chain_2.csv").read_text().splitlines() if line[0] != "#"]


def check_fit_and_sample(folder):
    fixed = {"mmin": 4, "delta_m": 4.8, "mmax": 87, "mu": 34, "sigma": 4, "lam": 0.04}
    (folder / "fixed.json").write_text(json.dumps(fixed))
    files = [*FILES, "--bounds", "fixed.json"]
    fits = [report(folder, ranks, "fit", *files) for ranks in (0, 2)]
    assert_same(*fits, ["estimate", "standard_error", "log_likelihood"], 1e-5)

    sample = ["sample", *files, "--warmup=30", "--max-depth=3"]
    assert run(folder, 2, *sample, "--draws=60", "--out=whole").stdout.count("\nrate_z02 ") == 1
    run(folder, 2, *sample, "--draws=20", "--out=parts")
    run(folder, 2, *sample, "--draws=60", "--out=parts", "--resume")
    assert len(draws_in(folder / "whole")) == 61
    assert draws_in(folder / "whole") == draws_in(folder / "parts")
    assert "<svg" in (folder / "whole/report.html").read_text()


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    run(scratch, 2, "simulate", "--out=data", "--detections=20", "--samples=300")
    whole, third = check_evaluate(scratch, FILES)
    assert third["data_bytes"] < 0.5 * whole["data_bytes"], (third, whole)
    check_tables(scratch)
    check_fit_and_sample(scratch)
