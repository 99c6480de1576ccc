"""`make bench`: print the figures, and fail if any misses its target."""

import argparse
import sys
import tempfile
from pathlib import Path

from . import against, grants, lending, mig, models, scaling, status, telemetry
from .discovery import measure_discovery
from .inventory import Cost, compare
from .onboard import report as onboard
from .report import report as report_page
from .store import measure_store
from .targets import verdict

SIZES = SMALL, LARGE = (1_000, 10_000)
TIMES_FASTER = 5
SHARE_OF_MEMORY = 0.25
HEADING = f"{'devices':>8}  {'':<14}{'seconds':>9}{'CPU s':>9}{'peak MiB':>10}"


def show(size: int, name: str, cost: Cost) -> None:
    print(f"{size:>8,}  {name:<14}{cost.seconds:>9.2f}{cost.cpu:>9.2f}{cost.mib:>10.0f}", flush=True)


def inventory(runs: int) -> bool:
    print(f"At {LARGE:,} the YAML inventory needs a minute or two and 2.5 GiB.\n{HEADING}", flush=True)
    for size in SIZES:
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            ours, peer = compare(Path(folder), size, runs)
        show(size, "devices", ours)
        show(size, "yaml", peer)
        faster, share = peer.seconds / ours.seconds, ours.mib / peer.mib
        print(f"{'':>10}{faster:.1f} times faster, in {share:.0%} of the memory", flush=True)
    target = f"at {LARGE:,}, at least {TIMES_FASTER} times faster, in at most {SHARE_OF_MEMORY:.0%} of the memory"
    return verdict(target, faster >= TIMES_FASTER and share <= SHARE_OF_MEMORY)


def store(runs: int) -> bool:
    print(HEADING, flush=True)
    costs = {}
    # The smallest fleet shows what it costs to start, which would hide how the rest grows.
    for size in (50, *SIZES):
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            costs[size] = measure_store(Path(folder), size, max(runs, 3))
        for job, cost in costs[size].items():
            show(size, job, cost)

    def each_device(size: int, job: str) -> float:
        return (costs[size][job].seconds - costs[50][job].seconds) / (size - 50)

    growth = {job: each_device(LARGE, job) / each_device(SMALL, job) for job in costs[LARGE]}
    for job, ratio in growth.items():
        print(f"{job}: a device takes {each_device(LARGE, job) * 1000:.2f} ms, {ratio:.2f} times that at {SMALL:,}")
    shares = [costs[size]["from store"].seconds / costs[size]["from files"].seconds for size in SIZES]
    print(f"From the store, the inventory takes {' and '.join(f'{share:.0%}' for share in shares)} of the time")
    linear = verdict("linear: ten times the fleet at most doubles a device's time", max(growth.values()) <= 2)
    return verdict("the store is no slower than files", max(shares) <= 1) and linear


def discovery(runs: int) -> bool:
    print(HEADING.replace("devices", "  nodes"), flush=True)
    speeds = {}
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        for size, ours, peer in measure_discovery(Path(folder), (500, 5_000), runs):
            show(size, "discover", ours)
            show(size, "k8s_info", peer)
            faster, share = peer.seconds / ours.seconds, ours.mib / peer.mib
            print(f"{'':>10}{faster:.1f} times faster, in {share:.0%} of the memory", flush=True)
            speeds[size] = faster
    ahead = verdict("at 500, faster", speeds[500] > 1)
    target = "at 5,000, at least 4 times faster, in at most a third of the memory"
    return verdict(target, faster >= 4 and share <= 1 / 3) and ahead


def mig_plans(runs: int) -> bool:
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        return mig.report(mig.measure_mig(Path(folder), (100, 1_000), runs))


def main() -> int:
    benchmarks = {"inventory": inventory, "store": store, "discovery": discovery}
    benchmarks |= {"mig": mig_plans, "telemetry": telemetry.report, "scaling": scaling.report}
    benchmarks |= {"grants": grants.report, "report": report_page}
    benchmarks |= {"lending": lending.report, "models": models.report, "status": status.report}
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--runs", type=int, default=1, choices=range(1, 10), help="runs a side; the fastest counts")
    parser.add_argument("--only", action="append", choices=[*benchmarks, "hub", "onboard"], help="may be repeated")
    comparable = [*against.COMPARABLE, "onboard"]
    parser.add_argument("--against", metavar="REV", help=f"compare {', '.join(comparable)} with a revision")
    parser.add_argument("--devices", type=int, choices=SIZES, default=LARGE, help="with --against")
    onboard.add_options(parser)
    arguments = parser.parse_args()
    known = comparable if arguments.against else [*benchmarks, "onboard"]
    if stray := set(arguments.only or ()) - set(known):
        parser.error(f"{', '.join(sorted(stray))} does not run {'with' if arguments.against else 'without'} --against")
    chosen = [name for name in known if name in (arguments.only or known) and name != "onboard"]
    if arguments.against and chosen:
        met = [against.report(arguments.against, chosen, arguments.devices, arguments.runs)]
    else:
        met = [benchmarks[name](arguments.runs) for name in chosen]
    if "onboard" in (arguments.only or known):
        met.append(onboard.report(arguments))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
