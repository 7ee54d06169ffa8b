"""Times raddle's view of a machine beside hwloc's, as whole processes, and prints tables."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

LARGEST_ROOTS = 5
# Each package of the generated machine has 512 CPUs.
GENERATED = "package:{} numa:4 l3:2 l2:32 l1d:1 l1i:1 core:1 pu:2"
GENERATED_COMMANDS = [
    "topo",
    "topo --format json",
    "topo --format svg",
    "topo --format xml",
    "places M:scatter",
    "run --dry-run --pin cores",
]


def run(command: Sequence[str], settings: Mapping[str, str]) -> tuple[float, float]:
    """Returns the wall time in ms and the peak memory in MiB."""
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    env = {**os.environ, **settings}
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], [*command], env, file_actions=quiet), 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return elapsed * 1000, usage.ru_maxrss / 1024


def compare(
    case: str, own: Sequence[str], peer: Sequence[str], settings: Mapping[str, str], rounds: int
) -> None:
    pairs = [(run(own, settings)[0], run(peer, settings)[0]) for _ in range(rounds)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    speedup = median(theirs / ours for ours, theirs in pairs)
    print(f"| {case} | {ours:.1f} | {theirs:.1f} | {speedup:.2f} |")


def unpacked_roots(archives: Path, scratch: Path) -> list[Path]:
    """The largest roots, by their number of CPUs."""
    for archive in archives.glob("*.tar.*"):
        folder = scratch / archive.name.split(".tar")[0]
        folder.mkdir()
        subprocess.run(["tar", "xf", archive, "-C", folder], check=True)
    roots = scratch.glob("*/*")
    by_size = sorted(roots, key=lambda root: len(list(root.glob("sys/devices/system/cpu/cpu*"))))
    return by_size[-LARGEST_ROOTS:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raddle", required=True, help="the raddle binary")
    parser.add_argument("--lstopo", required=True, help="hwloc's lstopo-no-graphics")
    parser.add_argument("--roots", type=Path, help="a folder of tar archives of captured roots")
    parser.add_argument("--rounds", type=int, default=100)
    options = parser.parse_args()
    raddle, lstopo, rounds = options.raddle, options.lstopo, options.rounds

    # First, since a child's peak memory starts from this process's own.
    sizes = [4, 16, 64]
    print(
        f"\n| Command | {' | '.join(f'{512 * size} CPUs' for size in sizes)} |\n|---|--:|--:|--:|"
    )
    for command in GENERATED_COMMANDS:
        cells = []
        for size in sizes:
            words = [raddle, *command.split(), "--input", GENERATED.format(size)]
            times, peaks = zip(*(run(words, {}) for _ in range(9)), strict=True)
            cells.append(f"{median(times):.0f} ms")
        print(f"| `{command}` | {' | '.join(cells)}, {max(peaks):.0f} MiB |")

    print("\n| Case | raddle (ms) | Peer (ms) | Speed-up |\n|---|--:|--:|--:|")
    compare("This machine, with I/O", [raddle, "topo"], [lstopo], {}, rounds)
    cpu = str(min(os.sched_getaffinity(0)))
    pinned = [raddle, "run", "--pin", cpu, "--", "true"]
    compare("`run --pin` against `taskset`", pinned, ["taskset", "-c", cpu, "true"], {}, rounds)
    if not options.roots:
        print("\nSKIPPED: captured roots, since no --roots folder was given")
        return
    with tempfile.TemporaryDirectory() as scratch:
        for root in unpacked_roots(options.roots, Path(scratch)):
            settings = {"HWLOC_FSROOT": str(root), "HWLOC_COMPONENTS": "linux,stop"}
            own = [raddle, "topo", "--input", str(root)]
            compare(f"`{root.parent.name}`", own, [lstopo], settings, rounds)


if __name__ == "__main__":
    main()
