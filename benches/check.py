"""Scores `raddle check` on outside suites, and times it beside `raddle sim`."""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from sim import HUGE, SOURCE, Case, print_heading, print_row

CORRECT = "Correct"
STUCK = {"collective-mismatch", "deadlock", "buffering-deadlock", "unreceived-message"}
# By the end of an MBI label: its category, and the kinds of finding that count.
MBI_LABELS = {
    "OK": (CORRECT, set()),
    "IHCallMatching": ("Input hazard", STUCK),
    "CallMatching": ("Call ordering", STUCK),
    "DatatypeMatching": ("Parameter matching", {"type-mismatch", "collective-mismatch"}),
    "OperatorMatching": ("Parameter matching", {"collective-mismatch"}),
    "RootMatching": ("Parameter matching", {"collective-mismatch"}),
    "Matching": ("Parameter matching", STUCK),
    "Leak": ("Resource leak", {"leak"}),
    "MissingStart": ("Request lifecycle", {"unstarted-request"}),
    "MissingWait": ("Request lifecycle", {"unfinished", "freed-active-request"}),
    "Epoch": ("Epoch lifecycle", {"epoch"}),
    "LocalConcurrency": ("Local concurrency", {"buffer-in-use", "buffer-overlap"}),
    "GlobalConcurrency": ("Global concurrency", {"rma-race"}),
    "MessageRace": ("Message race", {"deadlock", "failing-order"}),
    "BufferingHazard": ("Buffering", {"buffering-deadlock"}),
    "": ("Invalid parameter", {"invalid-argument", "stale-handle", "buffer-overlap"}),
}
RACES = {"rma-race", "buffer-in-use", "buffer-overlap"}
LIMIT_SECONDS = 60

TIMED = [
    Case("startup", "", 4),
    Case("startup", "", 4096),
    Case("pingpong", "", 2, 2_000_000),
    Case("pingpong", "", 2, 50, HUGE),
    Case("ring", "", 16, 200_000),
    Case("ring", "", 4096, 500),
    Case("halo", "", 16, 20_000),
    Case("halo", "", 1024, 200),
    Case("halo_unequal", "", 64, 200),
    Case("master_worker", "", 256, 5000),
    Case("allreduce", "", 256, 2000),
    Case("alltoall", "", 256, 20),
    Case("bcast", "", 4, 1_000_000, 8),
    Case("nonblocking", "", 16, 10_000),
    Case("strided", "", 16, 5000, 1024),
    Case("put", "", 64, 2000),
    Case("get", "", 64, 10_000),
    Case("accumulate", "", 64, 10_000),
]


@dataclass(frozen=True)
class Test:
    category: str
    kinds: set[str]
    options: list[str]
    command: list[str]


def mbi_tests(folder: Path) -> Iterator[Test]:
    for source in sorted(folder.glob("*.c")):
        header = source.read_text().split("END_MBI_TESTS")[0]
        runs = re.findall(r"\$ mpirun -np (\d+)(.*)\$\{EXE\}(.*)\n\s*\| (?:ERROR: )?(\w+)", header)
        for ranks, buffering, arguments, label in runs:
            category, kinds = next(MBI_LABELS[end] for end in MBI_LABELS if label.endswith(end))
            options = ["-n", ranks, "--explore", "--strict"]
            options += ["--assume-buffering"] if "infty" in buffering else []
            yield Test(category, kinds, options, [str(source.with_suffix("")), *arguments.split()])


def race_tests(folder: Path) -> Iterator[Test]:
    for source in sorted(folder.glob("*.c")):
        if ranks := re.search(r'"NPROCS": (\d+)', source.read_text()):
            category = source.name.split("-")[2] if source.stem.endswith("yes") else CORRECT
            yield Test(category, RACES, ["-n", ranks[1]], [str(source.with_suffix(""))])


def is_right(raddle: Path, test: Test) -> bool:
    """A crash or a time-out is wrong for any test."""
    with tempfile.NamedTemporaryFile() as result:
        command = [str(raddle), "check", *test.options, "--json", result.name, "--", *test.command]
        try:
            run = subprocess.run(command, capture_output=True, input=b"", timeout=LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            return False
        if run.returncode != 66:
            return run.returncode == 0 and test.category == CORRECT
        found = {
            finding["kind"] for finding in json.loads(Path(result.name).read_text())["findings"]
        }
    return test.category != CORRECT and bool(found & test.kinds)


def score(raddle: Path, title: str, tests: list[Test]) -> None:
    if not tests:
        print(f"\nSKIPPED {title}: no folder of its programs was given")
        return
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(lambda test: is_right(raddle, test), tests))
    print_heading(title, ["Category"], ["Right", "Of"])
    totals = Counter(test.category for test in tests)
    wrong = [test for test, right in zip(tests, outcomes, strict=True) if not right]
    misses = Counter(test.category for test in wrong)
    for category in sorted(totals):
        print_row(category, totals[category] - misses[category], totals[category])
    errors = len(tests) - totals[CORRECT]
    print_row("All errors", errors - len(wrong) + misses[CORRECT], errors)
    print("\nWrong:", ", ".join(Path(test.command[0]).name for test in wrong) or "none")


def seconds(command: Sequence[str]) -> float:
    start = time.perf_counter()
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode != 0:
        sys.exit(f"{shlex.join(command)} ended with {run.returncode}: {run.stderr}")
    return time.perf_counter() - start


def time_both(raddle: Path, name: str, ranks: int, program: list[str], samples: int) -> None:
    commands = [[str(raddle), tool, "-n", str(ranks), "--", *program] for tool in ("sim", "check")]
    pairs = [[seconds(command) for command in commands] for _ in range(samples)]
    plain, checked = (median(times) for times in zip(*pairs, strict=True))
    print_row(name, ranks, f"{plain:.3g}", f"{checked:.3g}", f"{checked / plain:.2f}")


def time_all(raddle: Path, options: argparse.Namespace) -> None:
    print_heading("Time", ["Program"], ["Ranks", "sim (s)", "check (s)", "Ratio"])
    for ranks, *program in map(shlex.split, options.application):
        time_both(raddle, Path(program[0]).name, int(ranks), program, options.rounds)
    with tempfile.TemporaryDirectory() as scratch:
        patterns = f"{scratch}/patterns"
        subprocess.run(["mpicc.mpich", "-O2", SOURCE, "-o", patterns], check=True)
        for case in (case for case in TIMED if re.search(options.patterns, case.pattern)):
            name = case.pattern + (f", {case.message_bytes} B" if case.message_bytes else "")
            time_both(raddle, name, case.ranks, [patterns, *case.arguments()], options.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raddle", type=Path, required=True, help="the raddle binary")
    parser.add_argument("--only", choices=["mbi", "races", "time"], action="append")
    parser.add_argument("--mbi", type=Path, help="MBI's sources, each with its program beside it")
    parser.add_argument("--races", type=Path, help="the same of RMARaceBench's MPI tests")
    parser.add_argument(
        "--application", action="append", default=[], help="ranks and a command, to time too"
    )
    parser.add_argument("--patterns", default="", help="a regular expression for those to time")
    parser.add_argument("--rounds", type=int, default=3, help="samples of each time")
    options = parser.parse_args()
    raddle, parts = options.raddle.resolve(), options.only or ["mbi", "races", "time"]
    if "mbi" in parts:
        score(raddle, "MBI", list(mbi_tests(options.mbi.resolve())) if options.mbi else [])
    if "races" in parts:
        tests = list(race_tests(options.races.resolve())) if options.races else []
        score(raddle, "RMARaceBench", tests)
    if "time" in parts:
        time_all(raddle, options)


if __name__ == "__main__":
    main()
