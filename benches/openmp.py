"""Times raddle's OpenMP runtime beside libgomp and libomp, interleaved, and prints tables."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

SOURCES = Path(__file__).parent
COMPILERS = {"gcc": "gcc", "clang": "clang-22"}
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
# A virtual machine's CPUs move between sharing a cache and not, so samples are classed by latency.
LATENCY_CLASSES = {"near": 80.0, "far": 280.0, "remote": float("inf")}
FEWEST_SAMPLES = 5


@dataclass(frozen=True)
class Contender:
    """A runtime under the programs of one compiler."""

    compiler: str
    name: str
    launcher: tuple[str, ...] = ()
    library_folder: Path | None = None

    def run(self, command: Sequence[str], settings: Mapping[str, str]) -> tuple[str, float]:
        """Returns the output and the wall time in seconds."""
        foreign = ("OMP_", "GOMP_", "KMP_", "LD_")
        env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        env |= {"OMP_NUM_THREADS": "2", **settings}
        if self.library_folder:
            env["LD_LIBRARY_PATH"] = str(self.library_folder)
        start = time.perf_counter()
        done = subprocess.run([*self.launcher, *command], env=env, capture_output=True, text=True)
        elapsed = time.perf_counter() - start
        if done.returncode != 0 or done.stderr:
            sys.exit(f"{command[0]} on {self.name} ended with {done.returncode}: {done.stderr}")
        return done.stdout, elapsed


Samples = dict[str, dict[Contender, list[float]]]


def new_samples() -> Samples:
    return defaultdict(lambda: defaultdict(list))


def contenders(raddle: Path, peers: Path, scratch: Path) -> list[Contender]:
    def under_both_names(library: str) -> Path:
        folder = scratch / library
        folder.mkdir()
        for name in ("libgomp.so.1", "libomp.so.5"):
            (folder / name).symlink_to((peers / "lib" / library).resolve(strict=True))
        return folder

    launcher = (str(raddle.resolve()), "run", "--")
    libomp = under_both_names("libomp.so")
    return [
        Contender("gcc", "raddle", launcher),
        Contender("gcc", "system libgomp"),
        Contender("gcc", "libgomp 16", library_folder=under_both_names("libgomp.so.1.0.0")),
        Contender("gcc", "libomp 23", library_folder=libomp),
        Contender("clang", "raddle", launcher),
        Contender("clang", "libomp 23", library_folder=libomp),
    ]


def interleaved(field: Sequence[Contender], rounds: int) -> Iterator[Contender]:
    order = random.Random(0)
    for _ in range(rounds):
        yield from order.sample(field, len(field))


def build(source: str, scratch: Path) -> dict[str, str]:
    programs = {name: str(scratch / f"{source}.{name}") for name in COMPILERS}
    for name, compiler in COMPILERS.items():
        command = [compiler, "-O2", "-fopenmp", str(SOURCES / source), "-o", programs[name]]
        subprocess.run(command, check=True)
    return programs


def print_table(title: str, samples: Samples, paired: bool) -> dict[tuple[str, str], float]:
    """Prints medians, and returns raddle's speed-up for each case and compiler.

    With one sample from each round, the speed-up is the median of the rounds' own ratios, which
    cancels slow changes of the machine. Otherwise it is the ratio of the medians.
    """

    def speedup(own: Sequence[float], peer: Sequence[float]) -> float:
        if paired:
            return median(theirs / ours for ours, theirs in zip(own, peer, strict=True))
        return median(peer) / median(own)

    print(f"\n### {title}\n\n| Case | Compiler | raddle | Best peer | | Speed-up |")
    print("|---|---|--:|--:|---|--:|")
    speedups = {}
    for case, results in samples.items():
        for compiler in COMPILERS:
            field = {
                contender.name: values
                for contender, values in results.items()
                if contender.compiler == compiler and len(values) >= FEWEST_SAMPLES
            }
            own = field.pop("raddle", None)
            if own and field:
                least, peer = min((speedup(own, values), name) for name, values in field.items())
                speedups[case, compiler] = least
                times = [f"{float(f'{median(values):.3g}'):g}" for values in (own, field[peer])]
                print(f"| {' | '.join([case, compiler, *times, peer, f'{least:.2f}'])} |")
    return speedups


def latency_class(nanoseconds: float) -> str:
    return next(name for name, bound in LATENCY_CLASSES.items() if nanoseconds < bound)


def time_constructs(field: Sequence[Contender], rounds: int, scratch: Path) -> None:
    programs = build("constructs.c", scratch)
    cases = HEADLINE_CASES + OTHER_CASES
    classes = {name: new_samples() for name in LATENCY_CLASSES}
    crowded = new_samples()
    bound = {"OMP_PLACES": "threads", "OMP_PROC_BIND": "close"}
    for contender in interleaved(field, rounds):
        program = programs[contender.compiler]
        for line in contender.run([program, *cases], bound)[0].splitlines():
            case, nanoseconds, *latencies = line.split()
            distances = {latency_class(float(latency)) for latency in latencies}
            if len(distances) == 1:
                classes[distances.pop()][case][contender].append(float(nanoseconds))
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


def time_programs(field: Sequence[Contender], rounds: int, folder: Path) -> None:
    samples = new_samples()
    for compiler in COMPILERS:
        own_field = [contender for contender in field if contender.compiler == compiler]
        for program in sorted(folder.resolve().glob(f"*.{compiler}")):
            arguments = program.with_suffix(".args")
            command = [str(program), *(arguments.read_text().split() if arguments.exists() else [])]
            for contender in interleaved(own_field, rounds):
                samples[program.stem][contender].append(contender.run(command, {})[1])
    print_table("Programs, whole run (s)", samples, paired=True)


def main() -> None:
    parts = ["constructs", "start", "programs"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raddle", type=Path, required=True, help="the raddle binary")
    parser.add_argument("--peers", type=Path, required=True, help="a prefix with the peers in lib/")
    parser.add_argument(
        "--programs",
        type=Path,
        help="a folder of prebuilt NAME.gcc and NAME.clang, with arguments in NAME.args",
    )
    parser.add_argument("--rounds", type=int, default=200, help="samples of each construct")
    parser.add_argument("--program-rounds", type=int, default=11, help="runs of each program")
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    if missing := [compiler for compiler in COMPILERS.values() if not shutil.which(compiler)]:
        parser.error(f"cannot find {' or '.join(missing)}")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        field = contenders(options.raddle, options.peers, scratch)
        for part in options.only or parts:
            if part == "constructs":
                time_constructs(field, options.rounds, scratch)
            elif part == "start":
                time_start(field, options.rounds, scratch)
            elif options.programs:
                time_programs(field, options.program_rounds, options.programs)
            else:
                print("\nSKIPPED: whole programs, since no --programs folder was given")


if __name__ == "__main__":
    main()
