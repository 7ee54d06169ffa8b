"""Runs the same programs on raddle's OpenMP runtime and its peers in turn, and prints tables."""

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
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

SOURCES = Path(__file__).parent
HEADERS = SOURCES.parent / "crates/launch/include"
COMPILERS = {"gcc": "gcc", "clang": "clang-22"}
BOUND = {"OMP_PLACES": "threads", "OMP_PROC_BIND": "close"}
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
        flags = ["-O2", "-fopenmp", f"-I{HEADERS}"]
        subprocess.run([compiler, *flags, SOURCES / source, "-o", programs[name]], check=True)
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


def sort_by_latency(output: str, contender: Contender, classes: Mapping[str, Samples]) -> None:
    """Files the lines of timing.h, but for those during which the latency changed."""
    for case, nanoseconds, *latencies in map(str.split, output.splitlines()):
        distances = {latency_class(float(latency)) for latency in latencies}
        if len(distances) == 1:
            classes[distances.pop()][case][contender].append(float(nanoseconds))


def prebuilt(folder: Path, compiler: str) -> dict[str, list[str]]:
    """Each program's command, by its name."""
    commands = {}
    for program in sorted(folder.resolve().glob(f"*.{compiler}")):
        arguments = program.with_suffix(".args")
        commands[program.stem] = [
            str(program),
            *(arguments.read_text().split() if arguments.exists() else []),
        ]
    return commands


def time_programs(field: Sequence[Contender], rounds: int, folder: Path | None) -> None:
    if folder is None:
        print("\nSKIPPED: whole programs, since no --programs folder was given")
        return
    samples = new_samples()
    for compiler in COMPILERS:
        own_field = [contender for contender in field if contender.compiler == compiler]
        for program, command in prebuilt(folder, compiler).items():
            for contender in interleaved(own_field, rounds):
                samples[program][contender].append(contender.run(command, {})[1])
    print_table("Programs, whole run (s)", samples, paired=True)


@contextmanager
def setting(
    description: str | None, parts: Sequence[str], rounds: int
) -> Iterator[tuple[argparse.Namespace, list[Contender], Path]]:
    """Gives the options, the contenders and a scratch folder, on two CPUs."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--raddle", type=Path, required=True, help="the raddle binary")
    parser.add_argument("--peers", type=Path, required=True, help="a prefix with the peers in lib/")
    parser.add_argument(
        "--programs",
        type=Path,
        help="a folder of prebuilt NAME.gcc and NAME.clang, with arguments in NAME.args",
    )
    parser.add_argument("--rounds", type=int, default=rounds, help="samples of each case")
    parser.add_argument("--program-rounds", type=int, default=11, help="runs of each program")
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    options.only = options.only or parts
    if missing := [compiler for compiler in COMPILERS.values() if not shutil.which(compiler)]:
        parser.error(f"cannot find {' or '.join(missing)}")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

    with tempfile.TemporaryDirectory() as name:
        yield options, contenders(options.raddle, options.peers, Path(name)), Path(name)
