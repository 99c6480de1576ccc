"""The benchmark `onboard`: its options, figures and targets."""

import argparse
import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

from tests.benchmarks.against import unpacked
from tests.benchmarks.targets import verdict

from . import in_lab, simulated
from .in_lab import Collection, K3sAnsible, Side
from .work import Work

OURS, PEER = "this tree", "k3s-ansible"
# Sites, and the agents beside each one's server.
LAYOUTS = {"site": (1, 3), "agents": (1, 7), "fleet": (4, 4)}
PARTS = (*LAYOUTS, "check")
MOST_GROWTH = 12
HEADING = f"{'':<26}{'seconds':>9}{'CPU s':>9}{'tasks':>9}{'results':>9}{'modules':>9}{'changed':>9}"


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("onboard")
    group.add_argument("--k3s-ansible", type=_checkout, metavar="PATH", help="compare with this checkout")
    parts = "site: 4 hosts; agents: 8 as well, for the difference; fleet: 20; check: simulated. May be repeated"
    group.add_argument("--part", action="append", choices=PARTS, help=parts)
    group.add_argument("--simulated", type=int, default=1_000, metavar="HOSTS", help="against a tenth as many")
    group.add_argument("--logs", type=Path, metavar="FOLDER", help="keep the playbooks' output there")


def report(options: argparse.Namespace) -> bool:
    if os.geteuid():
        print("onboard needs root, for its hosts' namespaces: sudo .venv/bin/python -m tests.benchmarks --only=onboard")
        return not options.only
    parts = options.part or PARTS
    with tempfile.TemporaryDirectory(prefix="bench-") as temporary:
        top = Path(temporary)
        (logs := options.logs or top).mkdir(parents=True, exist_ok=True)
        ours = Collection(OURS, unpacked(top / "ours", None))
        sides: list[Side] = [ours]
        if options.against:
            sides.append(Collection(options.against, unpacked(top / "theirs", options.against)))
        if options.k3s_ansible:
            sides.append(K3sAnsible(options.k3s_ansible))
        met = []
        if "site" in parts or "agents" in parts:
            _, small = _compare("site", sides, options.runs, logs)
            met.append(_share("re-run at 4 hosts", small, PEER, 1 / 2))
        if "agents" in parts:
            met += _further_agent(small, _compare("agents", sides, options.runs, logs)[1], options.against)
        if "fleet" in parts:
            met.append(_share("first run at 20 hosts", _compare("fleet", sides, options.runs, logs)[0], PEER, 1))
        if "check" in parts:
            met += [_growth(ours.root, options.simulated, firewall, logs) for firewall in (False, True)]
    return all(met)


def _checkout(text: str) -> Path:
    if not Path(text, "playbooks/site.yml").is_file():
        raise argparse.ArgumentTypeError(f"{text} has no playbooks/site.yml. Name a checkout of k3s-io/k3s-ansible.")
    if not find_spec("netaddr"):
        raise argparse.ArgumentTypeError("it needs the package netaddr, which `make bench` installs.")
    return Path(text).resolve()


def _show(label: str, work: Work, more: str = "") -> None:
    counts = "".join(f"{count:>9g}" for count in (work.tasks, work.results, work.modules, work.changed))
    print(f"{label:<26}{work.seconds:>9.2f}{work.cpu:>9.2f}{counts}{more}", flush=True)


def _show_ratios(label: str, works: dict[str, Work]) -> None:
    for name, work in works.items():
        if name != OURS:
            print(f"{label}: {works[OURS].cpu / work.cpu:.2f} times the CPU of {name}", flush=True)


def _compare(part: str, sides: list[Side], runs: int, logs: Path) -> tuple[dict[str, Work], dict[str, Work]]:
    """The first runs and the re-runs, by side."""
    sites, agents = LAYOUTS[part]
    print(f"\n{sites * (1 + agents)} hosts: {sites} x (1 server, {agents} agents)\n{HEADING}", flush=True)
    firsts, reruns = {}, {}
    for number, side in enumerate(sides):
        log = logs / f"{part}-{number}.log"
        log.write_text(f"{side.name}\n")
        measured = {}
        for run, work in in_lab.measure(side, sites, agents, runs, log):
            measured[run] = work
            _show(f"{side.name}, {run}", work)
        firsts[side.name], reruns[side.name] = measured[in_lab.FIRST], measured[in_lab.RERUN]
    if sites > 1 and PEER in firsts:
        print(f"{PEER} makes one cluster a run, so its figures are the sums of {sites} runs.")
    _show_ratios("First run", firsts)
    _show_ratios("Re-run", reruns)
    return firsts, reruns


def _share(what: str, works: dict[str, Work], other: str | None, most: float) -> bool:
    target = f"{what}, at most {most:g} times the CPU of {other or 'a revision'}"
    if other not in works:
        print(f"Target ({target}): not measured without {'--k3s-ansible' if other else '--against'}", flush=True)
        return True
    return verdict(target, works[OURS].cpu <= most * works[other].cpu)


def _further_agent(small: dict[str, Work], large: dict[str, Work], revision: str | None) -> list[bool]:
    further = LAYOUTS["agents"][1] - LAYOUTS["site"][1]
    each = {name: large[name].beyond(small[name], further) for name in large}
    print(f"\nEach further agent of a re-run\n{HEADING}")
    for name, work in each.items():
        _show(name, work)
    _show_ratios("Each further agent", each)
    return [
        verdict("each further agent, at most 15 results", each[OURS].results <= 15),
        verdict("each further agent, at most 1 remote module", each[OURS].modules <= 1),
        _share("each further agent", each, revision, 1 / 5),
    ]


def _growth(collection: Path, most: int, firewall: bool, logs: Path) -> bool:
    kind = "with a firewall and many subnets" if firewall else "plain"
    print(f"\n--check on simulated hosts, {kind}\n{HEADING}{'':>2}peak MiB", flush=True)
    costs = []
    for hosts in (most // 10, most):
        log = logs / f"check-{hosts}{'-firewall' if firewall else ''}.log"
        work, mib = simulated.measure(collection, hosts, firewall, log)
        _show(f"{hosts:,} hosts", work, f"{mib:>10.0f}")
        costs.append((work.cpu, mib))
    cpu, memory = (large / small for small, large in zip(*costs, strict=True))
    print(f"Ten times the hosts: {cpu:.1f} times the CPU, {memory:.1f} times the memory")
    return verdict(f"{kind}, CPU and memory grow at most {MOST_GROWTH} times", max(cpu, memory) <= MOST_GROWTH)
