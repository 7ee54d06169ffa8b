"""Calibrates MPICH over rate-limited TCP, and compares raddle's predictions with real runs."""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from sim import print_heading, print_row

SOURCE = Path(__file__).with_name("traffic.c")
# In bytes a second. Shared memory's is only to choose the number of rounds.
LINKS = {"100mbit": 12.5e6, "1gbit": 125e6, "node": 500e6}
# None is a size that the calibration times, but for the one double.
PATTERNS = [
    ("halo", 3_000),
    ("halo", 80_000),
    ("allreduce", 8),
    ("allreduce", 400_000),
    ("bcast", 3_000_000),
    ("alltoall", 50_000),
    ("pipeline", 6_000),
    ("halo", 700),
    ("alltoall", 12_000),
    ("pipeline", 30_000),
]
PATTERN_SECONDS = 0.2
LEAST_ROUND_SECONDS = 10e-6
# One frame, which is as near as a token bucket comes to a wire.
BURST_BYTES = 1700
DEVICE = "wire"
OVER_TCP = ["UCX_TLS=tcp,self", f"UCX_NET_DEVICES={DEVICE}", "MPIR_CVAR_NOLOCAL=1"]
TIME_LIMIT = 120


@dataclass(frozen=True)
class Case:
    name: str
    command: Sequence[str]
    # Its group is the time in the output.
    timing: str
    folder: Path


def run(command: Sequence[str], folder: Path | None = None) -> str:
    serial = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        command, cwd=folder, env=serial, capture_output=True, text=True, timeout=TIME_LIMIT
    )
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} ended with {done.returncode}: {done.stdout}{done.stderr}")
    return done.stdout


@contextmanager
def two_nodes(link: str) -> Iterator[list[list[str]]]:
    """Gives, for each rank, the words that start a program on its node."""
    if link == "node":
        yield [[], []]
        return
    names = [f"raddle-{os.getpid()}-{node}" for node in range(2)]
    with ExitStack() as removals:
        for name in names:
            run(["ip", "netns", "add", name])
            removals.callback(run, ["ip", "netns", "delete", name])
        near, far = (f"name {DEVICE} netns {name}" for name in names)
        run(f"ip link add {near} type veth peer {far}".split())
        bucket = f"tbf rate {link} burst {BURST_BYTES} limit 16mb"
        for number, name in enumerate(names, 1):
            run(f"ip -n {name} address add 10.0.0.{number}/24 dev {DEVICE}".split())
            for device in ("lo", DEVICE):
                run(f"ip -n {name} link set {device} up".split())
            # Linux's usual choice, whatever this host's is.
            run(f"ip -n {name} route replace 10.0.0.0/24 dev {DEVICE} congctl cubic".split())
            run(f"tc -n {name} qdisc add dev {DEVICE} root {bucket}".split())
        # UCX passes over a device until the kernel calls it running, which takes up to a second.
        time.sleep(1.5)
        yield [["ip", "netns", "exec", name, "env", *OVER_TCP] for name in names]


def on_mpich(nodes: Sequence[Sequence[str]], command: Sequence[str]) -> list[str]:
    first, second = (["-n", "1", *node, *command] for node in nodes)
    return ["mpiexec.mpich", "-bind-to", "core", *first, ":", *second]


def patterns(link: str, program: Path) -> Iterator[Case]:
    for pattern, size in PATTERNS:
        rounds = max(round(PATTERN_SECONDS / (LEAST_ROUND_SECONDS + size / LINKS[link])), 2)
        command = [str(program), pattern, str(size), str(rounds)]
        yield Case(f"{pattern}, {size:,} B", command, r"seconds (\S+)", program.parent)


def programs(folder: Path | None) -> Iterator[Case]:
    if folder is None:
        print("SKIPPED: whole programs, since no --programs folder was given")
        return
    for timing in sorted(folder.resolve().glob("*.time")):
        program, arguments = timing.with_suffix(""), timing.with_suffix(".args")
        command = [str(program), *(arguments.read_text().split() if arguments.exists() else [])]
        yield Case(program.name, command, timing.read_text().strip(), program.parent)


def seconds(case: Case, command: Sequence[str]) -> float:
    found = re.search(case.timing, run(command, case.folder))
    return float(found[1]) if found else sys.exit(f"{case.name} printed no {case.timing}")


def compare(link: str, options: argparse.Namespace, program: Path) -> list[float]:
    """Prints a table, and returns its errors."""
    raddle, platform = str(options.raddle.resolve()), str(program.with_name(f"{link}.toml"))
    path, ranks_per_node = ("node", "2") if link == "node" else ("network", "1")
    simulate = [raddle, "sim", "-n", "2", "--platform", platform]
    simulate += ["--ranks-per-node", ranks_per_node, "--"]
    cases = [*patterns(link, program), *programs(options.programs)]
    calibrate = [raddle, "bench", "network", "--time", "3", "--path", path, "-o", platform]
    real, predicted = defaultdict(list), defaultdict(list)
    with two_nodes(link) as nodes:
        # A virtual machine's speeds drift, so each round has its own calibration.
        for _ in range(options.rounds):
            print(run(on_mpich(nodes, calibrate)).splitlines()[0], flush=True)
            for case in cases:
                real[case.name].append(seconds(case, on_mpich(nodes, case.command)))
            for case in cases:
                predicted[case.name].append(seconds(case, [*simulate, *case.command]))
    print_heading(link, ["Program"], ["Real (s)", "Spread", "Predicted (s)", "Error"])
    errors = []
    for name, times in real.items():
        truth, prediction = median(times), median(predicted[name])
        errors.append(prediction / truth - 1)
        spread = f"{(max(times) - min(times)) / truth:.0%}"
        print_row(name, f"{truth:#.3g}", spread, f"{prediction:#.3g}", f"{errors[-1]:+.1%}")
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raddle", type=Path, required=True, help="the raddle binary")
    parser.add_argument(
        "--programs",
        type=Path,
        help="a folder of prebuilt NAME and its inputs, with arguments in NAME.args, "
        "and in NAME.time a regular expression whose group is the seconds that it prints",
    )
    parser.add_argument("--rounds", type=int, default=3, help="runs of each case")
    parser.add_argument("--only", choices=LINKS, action="append")
    options = parser.parse_args()
    links = options.only or list(LINKS)
    if missing := [tool for tool in ("mpicc.mpich", "ip", "tc") if not shutil.which(tool)]:
        parser.error(f"cannot find {' or '.join(missing)}")
    if os.geteuid() != 0 and links != ["node"]:
        parser.error("making network namespaces takes root; without it, give --only node")
    # So that the namespaces are removed then too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "traffic")
        run(["mpicc.mpich", "-O2", str(SOURCE), "-o", str(program)])
        for link in links:
            errors = [abs(error) for error in compare(link, options, program)]
            print(f"\nMedian error {median(errors):.1%}, worst {max(errors):.1%}.\n")


if __name__ == "__main__":
    main()
