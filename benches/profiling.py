"""Times programs under `raddle stat` beside `raddle run`, and the merging of many ranks."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from harness import prebuilt
from sim import print_heading, print_row

HERE = Path(__file__).resolve().parent
CASES = {
    "region": "An empty region",
    "barrier": "A barrier",
    "task": "A task and its `taskwait`",
    "message": "A message of MPICH, one way",
}
TWO_RANKS = ["mpiexec.mpich", "-n", "2"]
RANKS = 10_000
RANKS_A_NODE = 100


def output(command: list[str]) -> str:
    variables = os.environ | {"OMP_NUM_THREADS": "2"}
    return subprocess.run(command, capture_output=True, text=True, env=variables, check=True).stdout


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    output(command)
    return time.perf_counter() - start


def paired(
    measure: Callable[[list[str]], float], before: list[str], command: list[str], rounds: int
) -> tuple[float, float, float]:
    """The medians under `run` and under `stat`, and the median of each round's ratio."""
    pairs = []
    for nth in range(rounds):
        order = ("run", "stat") if nth % 2 else ("stat", "run")
        taken = {how: measure([*before, how, "--", *command]) for how in order}
        pairs.append((taken["run"], taken["stat"], taken["stat"] / taken["run"]))
    plain, profiled, ratio = (median(column) for column in zip(*pairs, strict=True))
    return plain, profiled, ratio


def time_constructs(raddle: str, program: str, rounds: int) -> None:
    print_heading("Constructs", ["Case"], ["`run` (ns)", "`stat` (ns)"])
    for case, name in CASES.items():
        before = [*(TWO_RANKS if case == "message" else []), raddle]
        plain, profiled, _ = paired(lambda run: float(output(run)), before, [program, case], rounds)
        print_row(name, f"{plain:.0f}", f"{profiled:.0f}")


def time_programs(raddle: str, folder: Path | None, rounds: int) -> None:
    if folder is None:
        print("\nSKIPPED: whole programs, since no --programs folder was given")
        return
    print_heading("Programs, whole run", ["Program"], ["`run` (s)", "`stat` (s)", "Overhead"])
    for name, command in prebuilt(folder, "gcc").items():
        plain, profiled, ratio = paired(seconds, [raddle], command, rounds)
        print_row(name, f"{plain:.3f}", f"{profiled:.3f}", f"{ratio - 1:+.1%}")


def time_merging(raddle: str, program: str, folder: Path) -> None:
    """The ranks are copies of two real ones, with 50 places of each call."""
    output([*TWO_RANKS, raddle, "stat", "-o", str(folder), program, "message"])
    pair = [json.loads((folder / f"rank-{rank}.json").read_text()) for rank in (0, 1)]
    for process in (part["processes"][0] for part in pair):
        process["calls"] = [
            call | {"source": call["source"] | {"line": line}}
            for call in process["calls"]
            for line in range(50)
        ]
    for part in pair:
        part["profile"]["calls"] *= 50
    for rank in range(RANKS):
        part = pair[rank % 2] | ({"activity": None, "machine": None} if rank >= 64 else {})
        part["part"] |= {"rank": rank, "ranks": RANKS}
        part["processes"][0] |= {"rank": rank, "host": f"node{rank // RANKS_A_NODE}"}
        (folder / f"rank-{rank}.json").write_text(json.dumps(part, separators=(",", ":")))
    megabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
    print_heading(f"Merging {RANKS:,} ranks, {megabytes:.0f} MB", ["Format"], ["Time (s)"])
    for form in ("text", "html"):
        taken = median(seconds([raddle, "report", "--format", form, str(folder)]) for _ in range(3))
        print_row(form, f"{taken:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raddle", type=Path, required=True, help="the raddle binary")
    parser.add_argument("--programs", type=Path, help="a folder of prebuilt NAME.gcc")
    parser.add_argument("--rounds", type=int, default=15, help="of each pair of runs")
    options = parser.parse_args()
    raddle = str(options.raddle.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        program = f"{scratch}/profiled"
        output(["mpicc.mpich", "-O2", "-g", "-fopenmp", f"{HERE}/profiled.c", "-o", program])
        time_constructs(raddle, program, options.rounds)
        time_merging(raddle, program, Path(scratch, "run"))
    time_programs(raddle, options.programs, options.rounds)


if __name__ == "__main__":
    main()
