"""`--against=REV`: the same jobs with this tree's collection and with another revision's, taking turns."""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.hub import Hub
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.hub_setup import install

from tests.lab.control_plane import ControlPlane

from .fleet import write_fleet
from .inventory import Cost, measure
from .store import apply, module, read

REPOSITORY = Path(__file__).parents[2]
MOST_RATIO = 1.2
_COLLECTION = "ansible_collections/accelfleet/core"
_WHERE = "import ansible_collections.accelfleet.core.plugins.module_utils._module as it; print(it.__file__)"

# By name, in the order in which they must run. Each side has a folder of its own.
Jobs = dict[str, Callable[[Path], Cost]]


def _loaded(result: tuple[Cost, dict], devices: int) -> Cost:
    if len(result[1]["hosts"]) != devices:
        sys.exit(f"The inventory gave {len(result[1]['hosts'])} hosts, not {devices}.")
    return result[0]


def _inventory_jobs(devices: int, _stack: ExitStack) -> Jobs:
    return {"from files": lambda folder: _loaded(measure(folder / "fleet.devices.yml", "auto"), devices)}


def _jobs_on(label: str, store: Callable[[Path], dict], devices: int) -> Jobs:
    return {
        f"{label}: first apply": lambda folder: apply(folder, store(folder), devices),
        f"{label}: second apply": lambda folder: apply(folder, store(folder), 0),
        f"{label}: inventory": lambda folder: _loaded(read(folder, "devices", store(folder)), devices),
        f"{label}: backup": lambda it: module(it, "fleet_store", copy_to=str(it / f"{label}.db"), **store(it))[0],
    }


def _store_jobs(devices: int, _stack: ExitStack) -> Jobs:
    return _jobs_on("SQLite", lambda folder: {"store": str(folder / "fleet.db")}, devices)


def _hub_jobs(devices: int, stack: ExitStack) -> Jobs:
    plane = stack.enter_context(ControlPlane(controllers=""))

    def store(folder: Path) -> dict:
        install(Hub(plane.admin, folder.name), dry=False)
        return {"store": f"kubernetes://{folder.name}", "store_kubeconfig": str(plane.kubeconfig)}

    return _jobs_on("hub", store, devices)


COMPARABLE = {"inventory": _inventory_jobs, "store": _store_jobs, "hub": _hub_jobs}


def collection_variables(root: Path) -> dict[str, str]:
    return {"PYTHONPATH": str(root), "ANSIBLE_COLLECTIONS_PATH": str(root)}


@contextmanager
def _collection_in(root: Path) -> Iterator[None]:
    with mock.patch.dict(os.environ, collection_variables(root)):
        yield


def unpacked(root: Path, revision: str | None) -> Path:
    """Both sides are compiled copies, so that they start alike. Without a revision, it is the working tree."""
    (target := root / _COLLECTION).mkdir(parents=True)
    parts = ["galaxy.yml", "meta", "playbooks", "plugins", "roles"]
    pack = ["git", "archive", revision, *parts] if revision else ["tar", "-c", "--exclude=__pycache__", *parts]
    archive = subprocess.run(pack, cwd=REPOSITORY, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"--against takes a revision of this repository, and {revision} cannot be read.")
    subprocess.run(["tar", "-x", "-C", target], input=archive.stdout, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", target], check=True)
    with _collection_in(root):
        if not subprocess.check_output([sys.executable, "-c", _WHERE], cwd="/", text=True).startswith(str(root)):
            sys.exit(f"Python does not take the collection from {root}.")
    return root


def report(revision: str, names: list[str], devices: int, runs: int) -> bool:
    """The least of each figure over `runs` fresh processes a side. Which side goes first alternates."""
    costs: dict[str, dict[str, list[Cost]]] = defaultdict(partial(defaultdict, list))
    with tempfile.TemporaryDirectory(prefix="bench-") as temporary, ExitStack() as stack:
        top = Path(temporary)
        sides = {"ours": unpacked(top / "ours", None), "theirs": unpacked(top / "theirs", revision)}
        jobs = {job: act for name in names for job, act in COMPARABLE[name](devices, stack).items()}
        for run in range(runs):
            for side in sides:
                write_fleet(top / f"{side}-{run}", devices)
            for job, act in jobs.items():
                for side in sorted(sides, reverse=bool(run % 2)):
                    with _collection_in(sides[side]):
                        costs[job][side].append(act(top / f"{side}-{run}"))
    print(f"{devices:,} devices, this tree / {revision}\n{'':<22}{'seconds':>24}{'CPU s':>24}{'peak MiB':>24}")
    worst = 0.0
    for job, measured in costs.items():
        fields = ("seconds", "cpu", "mib")
        pairs = [[min(getattr(cost, field) for cost in measured[side]) for side in sides] for field in fields]
        print(
            f"{job:<22}"
            + "".join(f"{f'{ours:.2f} / {theirs:.2f} = {ours / theirs:.2f}':>24}" for ours, theirs in pairs)
        )
        worst = max(worst, *(ours / theirs for ours, theirs in pairs))
    print(f"Target (each at most {MOST_RATIO} times that of {revision}): {'met' if worst <= MOST_RATIO else 'MISSED'}")
    return worst <= MOST_RATIO
