"""Predicts runs on two CPUs from one, as 2 ranks and as 2 threads, beside the real runs.

The folder of programs has a `programs.toml` with a table for each: `ranks` and `threads` are
its commands for the two ways to run it, and `seconds` is a pattern for the time that it prints.
"""

import argparse
import os
import re
import shlex
import subprocess
import tempfile
import tomllib
from pathlib import Path
from statistics import median

from sim import print_heading, print_row

HERE = Path(__file__).resolve().parent
CPUS = sorted(os.sched_getaffinity(0))[:2]
TWO_RANKS = ["mpiexec.mpich", "-n", "2", "-bind-to", f"user:{CPUS[0]},{CPUS[-1]}"]
WAYS = {"ranks": "2 ranks", "threads": "2 threads"}


def seconds(command: list[str], pattern: str, folder: Path) -> float:
    variables = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder, env=variables)
    found = re.search(pattern, done.stdout)
    if done.returncode or not found:
        raise SystemExit(f"{shlex.join(command)} gave no time:\n{done.stdout}{done.stderr}")
    return float(found[1])


def launchers(raddle: str, platform: Path, way: str) -> list[list[str]]:
    """For the real run, and for its prediction."""
    simulated = ["taskset", "-c", str(CPUS[0]), raddle, "sim", "--platform", str(platform)]
    if way == "ranks":
        return [[*TWO_RANKS, raddle, "run", "--"], [*simulated, "-n", "2", "--"]]
    real = ["env", "OMP_NUM_THREADS=2", raddle, "run", "--pin", ",".join(map(str, CPUS)), "--"]
    return [real, [*simulated, "-n", "1", "--threads", "2", "--"]]


def calibrate(raddle: str, platform: Path) -> None:
    subprocess.run([raddle, "bench"], capture_output=True, check=True)
    network = [*TWO_RANKS, raddle, "bench", "network", "-o", str(platform)]
    subprocess.run(network, capture_output=True, check=True)


def own_programs(scratch: Path) -> dict[str, dict[str, str]]:
    solver = {"seconds": r"seconds ([\d.]+)"}
    for way, flags in {"ranks": [], "threads": ["-fopenmp"]}.items():
        solver[way] = str(scratch / f"solver-{way}")
        source = str(HERE / "solver.c")
        subprocess.run(["mpicc.mpich", "-O2", *flags, source, "-o", solver[way]], check=True)
    return {"`solver.c`": solver}


def spread(samples: list[float]) -> str:
    return f"{(max(samples) - min(samples)) / median(samples):.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raddle", type=Path, required=True)
    parser.add_argument("--programs", type=Path, help="a folder of prebuilt programs")
    parser.add_argument("--platform", type=Path, help="this machine, if it is calibrated already")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("names", nargs="*", help="only the programs with these in their names")
    options = parser.parse_args()
    raddle = str(options.raddle.resolve())
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        platform = (options.platform or scratch / "here.toml").resolve()
        if not options.platform:
            calibrate(raddle, platform)
        programs = own_programs(scratch)
        if options.programs:
            programs |= tomllib.loads((options.programs / "programs.toml").read_text())
        else:
            print("SKIPPED: outside programs, since no --programs folder was given")
        figures = ["Real (s)", "Spread", "Predicted (s)", "Spread", "Error"]
        print_heading("Two CPUs, predicted from one", ["Program", "As"], figures)
        errors = []
        for name, program in programs.items():
            is_wanted = not options.names or any(part in name for part in options.names)
            for way in (way for way in WAYS if way in program and is_wanted):
                command, folder = shlex.split(program[way]), options.programs or scratch
                real: list[float] = []
                predicted: list[float] = []
                for _ in range(options.rounds):
                    for launcher, samples in zip(
                        launchers(raddle, platform, way), (real, predicted), strict=True
                    ):
                        samples.append(seconds(launcher + command, program["seconds"], folder))
                errors.append(median(predicted) / median(real) - 1)
                cells = (
                    cell
                    for row in (real, predicted)
                    for cell in (f"{median(row):.3f}", spread(row))
                )
                print_row(name, WAYS[way], *cells, f"{errors[-1]:+.1%}")
        print(f"\nMedian error {median(map(abs, errors)):.1%}, worst {max(errors, key=abs):+.1%}")


if __name__ == "__main__":
    main()
