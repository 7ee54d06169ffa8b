"""Runs each kernel of `raddle bench` in turn with every variant that likwid-bench has of it."""

import argparse
import json
import random
import re
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from sim import print_heading, print_row

CACHED = ["load", "store", "copy", "stream", "triad"]
STREAMING = [f"{kernel}_mem" for kernel in CACHED[1:]]
CASES = {"24kB": [*CACHED, "peakflops"], "1GB": CACHED + STREAMING}
OWN = "raddle"


@dataclass(frozen=True)
class Sample:
    rate: float
    """In GFLOP/s for `peakflops`, and otherwise in GB/s."""
    seconds: float
    """Of the whole process."""


def timed(command: list[str]) -> tuple[str, float]:
    start = time.perf_counter()
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    return run.stdout, time.perf_counter() - start


def run_raddle(raddle: Path, kernel: str, size: str) -> Sample:
    options = ["--size", size, "--pin", "N:0", "--json", "-"]
    output, seconds = timed([str(raddle), "bench", kernel, *options])
    result = json.loads(output)["results"][0]
    return Sample(result["gflop_per_s" if kernel == "peakflops" else "gb_per_s"], seconds)


def run_likwid(variant: str, size: str) -> Sample | None:
    """None for a variant that crashes, as those do whose instructions this CPU lacks."""
    output, seconds = timed(["likwid-bench", "-t", variant, "-W", f"N:{size}:1"])
    unit = "MFlops/s" if variant.startswith("peakflops") else "MByte/s"
    found = re.search(rf"^{unit}:\s*([\d.]+)", output, re.MULTILINE)
    return Sample(float(found[1]) / 1e3, seconds) if found else None


def variants(kernel: str) -> list[str]:
    listing, _ = timed(["likwid-bench", "-a"])
    return re.findall(rf"^({kernel}(?:_sse|_avx|_avx512)?(?:_fma)?) ", listing, re.MULTILINE)


def compare(raddle: Path, kernel: str, size: str, rounds: int) -> None:
    """All variants run once. The best two then take turns with raddle."""
    first = {name: sample for name in variants(kernel) if (sample := run_likwid(name, size))}
    field = [OWN, *sorted(first, key=lambda name: first[name].rate)[-2:]]
    samples: dict[str, list[Sample]] = defaultdict(list)
    order = random.Random(0)
    for _ in range(rounds):
        for name in order.sample(field, len(field)):
            sample = run_raddle(raddle, kernel, size) if name == OWN else run_likwid(name, size)
            samples[name] += [sample] if sample else []
    rates = {name: median(sample.rate for sample in its) for name, its in samples.items()}
    best = max(field[1:], key=rates.__getitem__)
    seconds = [median(sample.seconds for sample in samples[name]) for name in (OWN, best)]
    print_row(
        f"`{kernel}`",
        f"`{best}`",
        f"{rates[OWN]:.1f}",
        f"{rates[best]:.1f}",
        f"**{rates[OWN] / rates[best]:.2f}**",
        f"{seconds[0]:.2f}, {seconds[1]:.1f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raddle", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sizes", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("kernels", nargs="*", help="only these")
    options = parser.parse_args()
    for size in options.sizes:
        figures = ["raddle", "likwid-bench", "Ratio", "Seconds"]
        print_heading(f"In {size}", ["Kernel", "Best variant"], figures)
        for kernel in CASES[size]:
            if kernel in options.kernels or not options.kernels:
                compare(options.raddle, kernel, size, options.rounds)


if __name__ == "__main__":
    main()
