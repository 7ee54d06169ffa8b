"""Times raddle's OpenMP runtime beside libgomp and libomp, interleaved, and prints tables."""

from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from harness import (
    BOUND,
    COMPILERS,
    LATENCY_CLASSES,
    Contender,
    build,
    interleaved,
    new_samples,
    print_table,
    setting,
    sort_by_latency,
    time_programs,
)

HEADLINE_CASES = ["parallel", "reduction", "barrier", "static_for", "single"]
OTHER_CASES = [
    "critical",
    "contended_lock",
    "free_lock",
    "ordered",
    "dynamic_iteration",
    "dynamic_16",
    "dynamic_1024",
    "guided_1024",
    "thread_num",
]
CROWDED_CASES = ["parallel", "barrier"]


def time_constructs(field: Sequence[Contender], rounds: int, scratch: Path) -> None:
    programs = build("constructs.c", scratch)
    cases = HEADLINE_CASES + OTHER_CASES
    classes = {name: new_samples() for name in LATENCY_CLASSES}
    crowded = new_samples()
    for contender in interleaved(field, rounds):
        program = programs[contender.compiler]
        sort_by_latency(contender.run([program, *cases], BOUND)[0], contender, classes)
        output, _ = contender.run([program, *CROWDED_CASES], {"OMP_NUM_THREADS": "8"})
        for case, nanoseconds, *_ in map(str.split, output.splitlines()):
            crowded[case][contender].append(float(nanoseconds) / 1000)

    for distance, samples in classes.items():
        if not samples:
            continue
        in_order = {case: samples[case] for case in cases}
        speedups = print_table(f"2 threads, {distance} (ns)", in_order, paired=False)
        for compiler in COMPILERS:
            headline = [speedups.get((case, compiler), 0) for case in HEADLINE_CASES]
            mean = f"{geometric_mean(headline):.2f}" if all(headline) else "too few samples"
            print(f"\nGeometric mean of the first five cases, {compiler}: {mean}")
    print_table("8 threads on 2 CPUs (µs)", crowded, paired=True)


def time_start(field: Sequence[Contender], rounds: int, scratch: Path) -> None:
    programs = build("one_region.c", scratch)
    samples = new_samples()
    for contender in interleaved(field, 10 * rounds):
        _, elapsed = contender.run([programs[contender.compiler]], {})
        samples["one region"][contender].append(elapsed * 1000)
    print_table("Start to exit (ms)", samples, paired=True)


def main() -> None:
    parts = ["constructs", "start", "programs"]
    with setting(__doc__, parts, rounds=200) as (options, field, scratch):
        for part in options.only:
            if part == "constructs":
                time_constructs(field, options.rounds, scratch)
            elif part == "start":
                time_start(field, options.rounds, scratch)
            else:
                time_programs(field, options.program_rounds, options.programs)


if __name__ == "__main__":
    main()
