"""Times markers from each language, and `raddle stat` beside `perf stat`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from sim import print_heading, print_row

HERE = Path(__file__).resolve().parent
BINDINGS = HERE.parent / "bindings"
# Those that markers.c reads by itself.
EVENTS = "task-clock,page-faults,minor-faults,major-faults"
PYTHON = """
import raddle, statistics, timeit
def pair():
    with raddle.region("solver"): pass
print(1e9 * statistics.median(timeit.repeat(pair, number=20000, repeat=21)) / 20000)
"""
JULIA = """
using Raddle
pairs() = for _ in 1:20000 @marker "solver" nothing end
println(1e9 * sort([@elapsed pairs() for _ in 1:21])[11] / 20000)
"""


def numbers(command: list[str], **variables: str) -> list[float]:
    run = subprocess.run(command, capture_output=True, env=os.environ | variables, check=True)
    return [float(word) for word in run.stdout.split()]


def time_markers(raddle: Path, julia: Path, prefix: Path) -> None:
    subprocess.run([raddle, "install", "--prefix", prefix], check=True, capture_output=True)
    library, program = prefix / "lib/raddle/api", str(prefix / "markers")
    flags = [f"-I{prefix}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lraddle"]
    subprocess.run(["cc", "-O2", "-fopenmp", HERE / "markers.c", "-o", program, *flags], check=True)
    os.environ["RADDLE_LIBRARY"] = str(library / "libraddle.so")
    cases = [
        ("C", [program, "20000"], {"OMP_NUM_THREADS": "1"}),
        ("C, on all CPUs at once", [program, "20000"], {}),
        ("Python", [sys.executable, "-c", PYTHON], {"PYTHONPATH": str(BINDINGS / "python")}),
    ]
    if julia.exists():
        cases.append(("Julia", [str(julia), f"--project={BINDINGS}/julia", "-e", JULIA], {}))
    else:
        print(f"SKIPPED Julia: there is no {julia}")
    print_heading("A start and a stop", ["From"], ["Off (ns)", "Counted", "Two reads", "Ratio"])
    for name, command, variables in cases:
        off = numbers(command, **variables)[0]
        counted, *bare = numbers([str(raddle), "stat", "-m", "-e", EVENTS, *command], **variables)
        beside = [f"{bare[0]:.0f}", f"{counted / bare[0]:.2f}"] if bare else ["", ""]
        print_row(name, f"{off:.1f}", f"{counted:.0f}", *beside)


def milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stderr=subprocess.DEVNULL, check=True)
    return 1e3 * (time.perf_counter() - start)


def time_launches(raddle: Path, rounds: int) -> None:
    print_heading("Whole runs", ["Command"], ["raddle (ms)", "perf (ms)", "Speed-up"])
    for options in ([], ["-e", EVENTS], ["-a"]):
        commands = [[tool, "stat", *options, "--", "true"] for tool in (str(raddle), "perf")]
        pairs = [[milliseconds(command) for command in commands] for _ in range(rounds)]
        ours, theirs = (median(times) for times in zip(*pairs, strict=True))
        name = " ".join(["stat", *options[:1], "true"])
        print_row(f"`{name}`", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raddle", type=Path, required=True, help="the raddle binary")
    parser.add_argument("--julia", type=Path, required=True, help="the julia binary")
    parser.add_argument("--rounds", type=int, default=200, help="of each whole run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        time_markers(options.raddle.resolve(), options.julia, Path(scratch))
    time_launches(options.raddle.resolve(), options.rounds)


if __name__ == "__main__":
    main()
