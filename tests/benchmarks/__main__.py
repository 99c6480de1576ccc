"""`make bench`: print the figures, and fail if the inventory misses its target."""

import argparse
import sys
import tempfile
from pathlib import Path

from .inventory import compare

SIZES = (1_000, 10_000)
TIMES_FASTER = 5
SHARE_OF_MEMORY = 0.25


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--runs", type=int, default=1, choices=range(1, 10), help="runs a side; the fastest counts")
    runs = parser.parse_args().runs
    print(f"Whole processes, best of {runs}. At {SIZES[-1]:,} the YAML inventory needs a minute or two and 2.5 GiB.")
    print(f"{'devices':>8}  {'inventory':<10}{'seconds':>9}{'CPU s':>9}{'peak MiB':>10}", flush=True)
    for size in SIZES:
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            ours, peer = compare(Path(folder), size, runs)
        for name, cost in (("devices", ours), ("yaml", peer)):
            print(f"{size:>8,}  {name:<10}{cost.seconds:>9.2f}{cost.cpu:>9.2f}{cost.mib:>10.0f}")
        faster, share = peer.seconds / ours.seconds, ours.mib / peer.mib
        print(f"{'':>10}{faster:.1f} times faster, in {share:.0%} of the memory", flush=True)
    met = faster >= TIMES_FASTER and share <= SHARE_OF_MEMORY
    target = f"at least {TIMES_FASTER} times faster, in at most {SHARE_OF_MEMORY:.0%} of the memory"
    print(f"Target at {SIZES[-1]:,} ({target}): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
