"""Times `raddle sim` beside SimGrid's SMPI, and compares the times that they predict."""

import argparse
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median

SOURCE = Path(__file__).with_name("patterns.c")
POINT_TO_POINT = ["pingpong", "ring", "halo", "halo_unequal", "master_worker"]
PATTERNS = [*POINT_TO_POINT, "allreduce", "alltoall"]
PLATFORMS = ["flat", "backbone", "fat_tree"]
SPEED_RANKS = [16, 256, 1024, 4096]
MOST_ALLTOALL_RANKS = 1024
STARTUP_RANKS = [4096]
SCALE_RANKS = [1024, 16384]
AGREEMENT_RANKS = [16, 64]
# Sends of 65,536 bytes or more wait for their receiver.
AGREEMENT_BYTES = [8, 1024, 20_000, 65_535, 65_536, 200_000, 1_000_000]
AGREEMENT_ROUNDS = 5
SCALE_MESSAGES = 6_000_000
LEAST_STARTUPS = 20
AIMED_STARTUPS = 25

COMMON_SETTINGS = ["--cfg=smpi/wtime:0", "--cfg=smpi/alltoall:pair", "--cfg=smpi/allreduce:rdb"]
SMPI_AT_ITS_FASTEST = [
    "--cfg=smpi/simulate-computation:no",
    "--cfg=smpi/privatization:no",
    "--cfg=contexts/stack-size:128",
    "--cfg=contexts/guard-size:0",
    "--log=root.thres:error",
]


@dataclass(frozen=True)
class Case:
    pattern: str
    platform: str
    ranks: int
    rounds: int = 1
    message_bytes: int | None = None

    def arguments(self) -> list[str]:
        size = [] if self.message_bytes is None else [str(self.message_bytes)]
        return [self.pattern, str(self.rounds), *size]

    def startup(self) -> "Case":
        return Case("startup", self.platform, self.ranks)


@dataclass(frozen=True)
class Outcome:
    """A run that was stopped at its time limit has no messages and no simulated time."""

    seconds: float
    stopped: bool = False
    messages: int = 0
    simulated_seconds: float = math.nan


HUGE = 64 << 20
FEATURES = [
    Case("put", "flat", 64, 200),
    Case("get", "flat", 64, 1000),
    Case("accumulate", "flat", 64, 1000),
    Case("nonblocking", "flat", 16, 1000),
    Case("strided", "flat", 16, 2000, 1024),
    Case("strided", "flat", 16, 500, 65536),
    Case("split", "flat", 4096, 4),
    Case("pingpong", "flat", 2, 50, HUGE),
    Case("bcast", "flat", 4, 20, HUGE),
    Case("allreduce", "flat", 4, 5, HUGE),
    Case("alltoall", "flat", 4, 3, HUGE),
]


def platform_xml(platform: str, hosts: int) -> str:
    hosts_to_a_leaf = math.isqrt(hosts - 1) + 1
    while hosts % hosts_to_a_leaf:
        hosts_to_a_leaf += 1
    leaves, spines = hosts // hosts_to_a_leaf, max(hosts_to_a_leaf // 2, 1)
    network = {
        "flat": "",
        "backbone": 'bb_bw="100GBps" bb_lat="1us"',
        "fat_tree": (
            f'topology="FAT_TREE" topo_parameters="2;{hosts_to_a_leaf},{leaves};1,{spines};1,1"'
        ),
    }[platform]
    return f"""<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-{hosts - 1}" speed="1Gf"
           bw="10GBps" lat="1us" {network}/>
</platform>
"""


def process_tree(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from process_tree(int(child))


def kilobytes_in_use(pid: int) -> int:
    """Resident sizes would count a shared page once for each rank, and page tables not at all."""
    total = 0
    for process in process_tree(pid):
        for file, field in (("smaps_rollup", "Pss:"), ("status", "VmPTE:")):
            with suppress(OSError):
                lines = Path(f"/proc/{process}/{file}").read_text().splitlines()
                total += sum(int(line.split()[1]) for line in lines if line.startswith(field))
    return total


class Simulators:
    """Builds the patterns for each simulator, and runs cases on them."""

    def __init__(self, raddle: Path, scratch: Path) -> None:
        self.raddle, self.scratch = raddle.resolve(), scratch
        for compiler in ("mpicc.mpich", "smpicc"):
            subprocess.run([compiler, "-O2", SOURCE, "-o", self.program(compiler)], check=True)

    def program(self, compiler: str) -> str:
        return str(self.scratch / f"patterns.{compiler}")

    def cluster_files(self, case: Case) -> tuple[str, str]:
        platform = self.scratch / f"{case.platform}-{case.ranks}.xml"
        hosts = platform.with_suffix(".hosts")
        platform.write_text(platform_xml(case.platform, case.ranks))
        hosts.write_text("".join(f"node{host}\n" for host in range(case.ranks)))
        return str(platform), str(hosts)

    def on_raddle(self, case: Case, watch: Callable[[int], None] | None = None) -> Outcome:
        platform, hosts = self.cluster_files(case)
        command = [str(self.raddle), "sim", "-n", str(case.ranks), "--platform", platform]
        command += ["--hostfile", hosts, "--compute", "off", *COMMON_SETTINGS]
        command += ["--", self.program("mpicc.mpich")]
        return self.run([*command, *case.arguments()], None, watch)

    def on_smpi(self, case: Case, limit: float | None = None) -> Outcome:
        platform, hosts = self.cluster_files(case)
        command = ["smpirun", "-np", str(case.ranks), "-platform", platform, "-hostfile", hosts]
        command += [*COMMON_SETTINGS, *SMPI_AT_ITS_FASTEST, self.program("smpicc")]
        return self.run([*command, *case.arguments()], limit, None)

    def run(
        self, command: Sequence[str], limit: float | None, watch: Callable[[int], None] | None
    ) -> Outcome:
        """Calls `watch` with the process id again and again while the command runs."""

        def keep_watching() -> None:
            while watch and process.returncode is None:
                watch(process.pid)
                time.sleep(0.02)

        start, pipe = time.perf_counter(), subprocess.PIPE
        with subprocess.Popen(
            command, cwd=self.scratch, stdout=pipe, stderr=pipe, text=True, process_group=0
        ) as process:
            if watch:
                threading.Thread(target=keep_watching, daemon=True).start()
            try:
                output, errors = process.communicate(timeout=limit)
            except subprocess.TimeoutExpired:
                return Outcome(time.perf_counter() - start, stopped=True)
            finally:
                # smpirun is a script, so its whole group must go.
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
        seconds = time.perf_counter() - start
        if process.returncode != 0:
            sys.exit(f"{' '.join(command)} ended with {process.returncode}: {errors}")
        messages, simulated_seconds = output.split()[:2]
        return Outcome(seconds, False, int(messages), float(simulated_seconds))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(title: str, labels: Sequence[str], figures: Sequence[str]) -> None:
    print(f"\n### {title}\n")
    print_row(*labels, *figures)
    print("|" + "---|" * len(labels) + "--:|" * len(figures))


def median_seconds(run: Callable[[Case], Outcome], case: Case, samples: int) -> float:
    return median(run(case).seconds for _ in range(samples))


def calibrate(
    simulators: Simulators, case: Case, startup: float, limit: float
) -> tuple[Case, Outcome]:
    """Adds rounds until SMPI's run is long enough to count, and gives that run too."""
    while True:
        outcome = simulators.on_smpi(case, limit)
        if outcome.stopped or outcome.seconds >= LEAST_STARTUPS * startup:
            return case, outcome
        # A run that is nearly all start-up says little, so the next is only a longer probe.
        work = outcome.seconds - startup
        growth = (AIMED_STARTUPS - 1) * startup / work if work > startup else 4
        case = replace(case, rounds=math.ceil(case.rounds * growth))


def time_patterns(simulators: Simulators, options: argparse.Namespace) -> None:
    figures = ["Ranks", "Rounds", "Messages", "SMPI (s)", "raddle (s)", "Speed-up"]
    print_heading("Whole runs", ["Pattern", "Platform"], figures)
    speedups, left_out = [], []
    for ranks, platform in product(options.ranks or SPEED_RANKS, options.platforms):
        startup = median_seconds(simulators.on_smpi, Case("startup", platform, ranks), 3)
        # A run that is stopped has still lasted long enough to count.
        limit = max(options.limit, AIMED_STARTUPS * startup)
        for pattern in options.patterns:
            if pattern == "alltoall" and ranks > MOST_ALLTOALL_RANKS and not options.ranks:
                left_out.append(f"{pattern} on {platform} at {ranks}")
                continue
            case, first = calibrate(simulators, Case(pattern, platform, ranks), startup, limit)
            theirs, ours = [first], [simulators.on_raddle(case)]
            for _ in range(options.rounds - 1):
                theirs.append(simulators.on_smpi(case, limit))
                ours.append(simulators.on_raddle(case))
            peer, own = (median(run.seconds for run in runs) for runs in (theirs, ours))
            bound = "over " if any(run.stopped for run in theirs) else ""
            speedups.append(peer / own)
            times = [f"{bound}{peer:.3g}", f"{own:.3g}", f"{bound}{peer / own:.1f}"]
            print_row(pattern, platform, ranks, case.rounds, ours[0].messages, *times)
    print(f"\nGeometric mean {geometric_mean(speedups):.1f}, least {min(speedups):.1f}.")
    print('A speed-up marked "over" is a lower bound, and counts as that bound.')
    if left_out:
        print(f"Left out, as one round takes SMPI minutes: {', '.join(left_out)}.")


def time_features(simulators: Simulators, options: argparse.Namespace) -> None:
    figures = ["Ranks", "Bytes", "Rounds", "SMPI (s)", "raddle (s)", "Speed-up"]
    print_heading("Other features", ["Pattern"], figures)
    for case in FEATURES:
        times = compare(simulators, case, options.rounds)
        print_row(case.pattern, case.ranks, case.message_bytes or "", case.rounds, *times)


def compare(simulators: Simulators, case: Case, samples: int) -> list[str]:
    """SMPI's time, raddle's and their ratio, from runs in turn."""
    pairs = [
        (simulators.on_smpi(case).seconds, simulators.on_raddle(case).seconds)
        for _ in range(samples)
    ]
    peer, own = (median(times) for times in zip(*pairs, strict=True))
    return [f"{peer:.3g}", f"{own:.3g}", f"{peer / own:.2f}"]


def time_startup(simulators: Simulators, options: argparse.Namespace) -> None:
    print_heading("Start-up", ["Platform"], ["Ranks", "SMPI (s)", "raddle (s)", "Speed-up"])
    for ranks, platform in product(options.ranks or STARTUP_RANKS, options.platforms):
        case = Case("startup", platform, ranks)
        print_row(platform, ranks, *compare(simulators, case, max(options.rounds, 5)))


def peak_kilobytes(simulators: Simulators, case: Case) -> int:
    """Takes a run of its own, because reading the memory maps slows their owner."""
    readings = [0]
    simulators.on_raddle(case, lambda pid: readings.append(kilobytes_in_use(pid)))
    return max(readings)


def measure_scale(simulators: Simulators, options: argparse.Namespace) -> None:
    figures = ["Ranks", "Start-up (s)", "µs a message", "Over the fewest ranks'", "kB a rank"]
    print_heading("Scale, raddle alone", ["Pattern", "Platform"], figures)
    messages_a_rank = {"ring": 1, "halo": 6}
    patterns = [pattern for pattern in options.patterns if pattern in messages_a_rank]
    for pattern, platform in product(patterns, options.platforms):
        costs = []
        for ranks in sorted(options.ranks or SCALE_RANKS):
            messages_a_round = ranks * messages_a_rank[pattern]
            case = Case(pattern, platform, ranks, math.ceil(SCALE_MESSAGES / messages_a_round))
            startup = median_seconds(simulators.on_raddle, case.startup(), options.rounds)
            whole = median_seconds(simulators.on_raddle, case, options.rounds)
            costs.append((whole - startup) * 1e6 / (case.rounds * messages_a_round))
            cost = [f"{startup:.3g}", f"{costs[-1]:.3g}", f"{costs[-1] / costs[0]:.2f}"]
            memory = peak_kilobytes(simulators, case) / ranks
            print_row(pattern, platform, ranks, *cost, f"{memory:.0f}")


def check_agreement(simulators: Simulators, options: argparse.Namespace) -> None:
    figures = ["Ranks", "Bytes", "SMPI (s)", "raddle (s)", "Error"]
    print_heading("Simulated time", ["Pattern", "Platform"], figures)
    patterns = [pattern for pattern in options.patterns if pattern in POINT_TO_POINT]
    errors: dict[Case, float] = {}
    for pattern, platform, ranks, size in product(
        patterns, options.platforms, options.ranks or AGREEMENT_RANKS, AGREEMENT_BYTES
    ):
        case = Case(pattern, platform, ranks, AGREEMENT_ROUNDS, size)
        peer = simulators.on_smpi(case).simulated_seconds
        own = simulators.on_raddle(case).simulated_seconds
        errors[case] = abs(own / peer - 1)
        times = [f"{peer:.6g}", f"{own:.6g}", f"{own / peer - 1:+.3%}"]
        print_row(pattern, platform, ranks, size, *times)
    if errors:
        worst = max(errors, key=errors.__getitem__)
        print(
            f"\nWorst error {errors[worst]:.3%}: {worst.pattern} on {worst.platform}, "
            f"{worst.ranks} ranks, {worst.message_bytes} bytes."
        )


PARTS = {
    "speed": time_patterns,
    "features": time_features,
    "startup": time_startup,
    "scale": measure_scale,
    "agreement": check_agreement,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raddle", type=Path, required=True, help="the raddle binary")
    parser.add_argument("--rounds", type=int, default=1, help="samples of each case")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--patterns", choices=PATTERNS, nargs="+", default=PATTERNS)
    parser.add_argument("--platforms", choices=PLATFORMS, nargs="+", default=PLATFORMS)
    parser.add_argument("--ranks", type=int, nargs="+", help="in place of each table's own")
    parser.add_argument(
        "--limit",
        type=float,
        default=20,
        help=f"seconds after which SMPI is stopped, if it has also run {AIMED_STARTUPS} start-ups",
    )
    options = parser.parse_args()
    if missing := [tool for tool in ("mpicc.mpich", "smpicc", "smpirun") if not shutil.which(tool)]:
        parser.error(f"cannot find {' or '.join(missing)}")
    with tempfile.TemporaryDirectory() as scratch:
        simulators = Simulators(options.raddle, Path(scratch))
        for part in options.only or PARTS:
            PARTS[part](simulators, options)


if __name__ == "__main__":
    main()
