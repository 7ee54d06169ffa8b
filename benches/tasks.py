"""Times raddle's tasks beside libgomp's and libomp's, and what recording them costs."""

import json
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean, median

from harness import (
    BOUND,
    COMPILERS,
    LATENCY_CLASSES,
    Contender,
    build,
    interleaved,
    new_samples,
    prebuilt,
    print_table,
    setting,
    sort_by_latency,
    time_programs,
)

HEADLINE_CASES = ["fib", "chain", "wavefront", "cholesky"]
MICROSECOND_CASES = ["wavefront_1us", "cholesky_1us", "independent_1us"]
GRAPHS = [*HEADLINE_CASES[1:], "independent", *MICROSECOND_CASES]
CASES = ["fib", *GRAPHS, "region_of_one_task"]
# No peer can replay, so these are compared with the peers' ordinary tasks.
REPLAYS = {f"replay_{case}": case for case in GRAPHS}
IDEAL_NANOSECONDS = 500
LARGE_ROUNDS = 3


def time_graphs(field: Sequence[Contender], rounds: int, scratch: Path) -> None:
    programs = build("tasks.c", scratch)
    classes = {name: new_samples() for name in LATENCY_CLASSES}
    for contender in interleaved(field, rounds):
        cases = [*CASES, *(REPLAYS if contender.name == "raddle" else [])]
        output, _ = contender.run([programs[contender.compiler], *cases], BOUND)
        sort_by_latency(output, contender, classes)

    for distance, samples in classes.items():
        if not samples:
            continue
        for replay, case in REPLAYS.items():
            samples[replay] |= {
                peer: values for peer, values in samples[case].items() if peer.name != "raddle"
            }
        in_order = {case: samples[case] for case in [*CASES, *REPLAYS]}
        speedups = print_table(f"2 threads, {distance} (ns a task)", in_order, paired=False)
        for compiler in COMPILERS:
            headline = [speedups.get((case, compiler), 0) for case in HEADLINE_CASES]
            mean = f"{geometric_mean(headline):.2f}" if all(headline) else "too few samples"
            print(f"\nGeometric mean of the first four cases, {compiler}: {mean}")
            for case, results in in_order.items():
                for contender, values in results.items():
                    if case.endswith("_1us") and (contender.compiler, contender.name) == (
                        compiler,
                        "raddle",
                    ):
                        share = IDEAL_NANOSECONDS / median(values)
                        print(f"{case}: {share:.1%} of the ideal, {len(values)} samples")


def time_spreading(field: Sequence[Contender], scratch: Path) -> None:
    programs = build("large_graphs.c", scratch)
    print("\n### 100,000 empty tasks and then eight of 100 ms: one thread's time over two's\n")
    for contender in (contender for contender in field if contender.name == "raddle"):
        for case in ("mixed", "replay_mixed"):
            command = [programs[contender.compiler], case]
            speedups = [
                float(contender.run(command, {"OMP_NUM_THREADS": "1"})[0])
                / float(contender.run(command, {})[0])
                for _ in range(LARGE_ROUNDS)
            ]
            print(
                f"{case}, {contender.compiler}: {median(speedups):.2f}, least {min(speedups):.2f}"
            )


def time_recording(raddle: Path, scratch: Path) -> None:
    """The cost is the time that the program gains, by its own clock."""
    programs, result = build("large_graphs.c", scratch), scratch / "graph.json"

    def run(arguments: Sequence[str], threads: int) -> tuple[float, float]:
        start = time.perf_counter()
        command = ["env", f"OMP_NUM_THREADS={threads}", str(raddle), *arguments]
        done = subprocess.run(command, capture_output=True, check=True)
        return float(done.stdout), time.perf_counter() - start

    print("\n### Recording ten million tasks\n")
    print("| Case | Compiler | Threads | ns a task | Bytes a task | Whole command (s) |")
    print("|---|---|--:|--:|--:|--:|")
    for case in ("fib", "independent", "chain"):
        for compiler, program in programs.items():
            for threads in (1, 2):
                costs, totals = [], []
                for _ in range(LARGE_ROUNDS):
                    plain, _ = run(["run", program, case], threads)
                    recorded, total = run(
                        ["graph", "--cores", "2", "--json", str(result), program, case], threads
                    )
                    costs.append(recorded - plain)
                    totals.append(total)
                graph = json.loads(result.read_text())
                cost, size = (
                    median(costs) * 1e9 / graph["tasks"],
                    graph["recorded_bytes"] / graph["tasks"],
                )
                figures = f"{cost:.0f} | {size:.0f} | {median(totals):.1f}"
                print(f"| {case} | {compiler} | {threads} | {figures} |")


def check_predictions(raddle: Path, rounds: int, folder: Path | None, scratch: Path) -> None:
    if folder is None:
        print("\nSKIPPED: predictions, since no --programs folder was given")
        return
    result = scratch / "graph.json"
    own = Contender("", "raddle", (str(raddle), "run", "--"))
    print("\n### Two threads' time, predicted from a run on one (s)\n")
    print("| Program | Predicted | Measured | Error |\n|---|--:|--:|--:|")
    for program, command in prebuilt(folder, "gcc").items():
        predicted, measured = [], []
        for _ in range(rounds):
            graph = [
                "env",
                "OMP_NUM_THREADS=1",
                str(raddle),
                "graph",
                "--cores",
                "2",
                "--json",
                str(result),
            ]
            subprocess.run([*graph, *command], capture_output=True, check=True)
            predicted.append(json.loads(result.read_text())["predicted_s"]["2"])
            measured.append(own.run(command, {})[1])
        guess, truth = median(predicted), median(measured)
        print(f"| {program} | {guess:.3f} | {truth:.3f} | {guess / truth - 1:+.0%} |")


def main() -> None:
    parts = ["graphs", "spreading", "recording", "programs", "predictions"]
    with setting(__doc__, parts, rounds=20) as (options, field, scratch):
        for part in options.only:
            if part == "graphs":
                time_graphs(field, options.rounds, scratch)
            elif part == "spreading":
                time_spreading(field, scratch)
            elif part == "recording":
                time_recording(options.raddle, scratch)
            elif part == "programs":
                time_programs(field, options.program_rounds, options.programs)
            else:
                check_predictions(options.raddle, options.program_rounds, options.programs, scratch)


if __name__ == "__main__":
    main()
