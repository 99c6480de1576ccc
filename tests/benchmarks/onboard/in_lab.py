"""A first run and a re-run, by this collection or by k3s-ansible, each in a lab of its own."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path

import yaml

from tests.benchmarks.against import collection_variables
from tests.lab import cgroups, install_script
from tests.lab.lab import STABLE, Host, Lab, Site
from tests.lab.machine import write

from .work import Work, settings

FIRST, RERUN = "first run", "re-run"


@dataclass(frozen=True)
class Collection:
    name: str
    root: Path

    def commands(self, lab: Lab) -> list[list]:
        sources = [f"--inventory={lab.inventory(site)}" for site in lab.sites]
        return [["accelfleet.core.onboard", *sources, f"--extra-vars=k3s_version={STABLE}"]]

    @property
    def has_verify(self) -> bool:
        return (self.root / "ansible_collections/accelfleet/core/playbooks/verify.yml").exists()

    def variables(self) -> dict[str, str]:
        return collection_variables(self.root)

    def verify(self, lab: Lab, rerun: Work) -> None:
        """A failed registration fails no host, and would make the run look cheap."""
        ask = ["ansible", "localhost", "--module-name=accelfleet.core.cluster_info"]
        stored = lab.controller(ask, env=self.variables(), cwd="/", check=True).stdout
        if missing := [site for site in lab.sites if f'"{site}"' not in stored]:
            sys.exit(f"{self.name} did not register {', '.join(missing)}.")
        if rerun.changed:
            sys.exit(f"The re-run of {self.name} changed something.")


@dataclass(frozen=True)
class K3sAnsible:
    checkout: Path
    name: str = "k3s-ansible"
    has_verify: bool = False

    def commands(self, lab: Lab) -> list[list]:
        """It makes one cluster a run. Its air-gapped way is the one that needs no internet."""
        folder = lab.directory / "k3s-ansible"
        write(folder / "k3s-install.sh", install_script.offline_script())
        shutil.copy(lab.mirror.asset(STABLE), folder / "k3s")
        for site in lab.sites.values():
            write(folder / f"{site.name}.yml", yaml.safe_dump(_their_inventory(site, lab.key_file(site), folder)))
        return [[self.checkout / "playbooks/site.yml", f"--inventory={folder / site}.yml"] for site in lab.sites]

    def variables(self) -> dict[str, str]:
        return {"ANSIBLE_ROLES_PATH": str(self.checkout / "roles"), "ANSIBLE_HOST_KEY_CHECKING": "false"}

    def verify(self, lab: Lab, rerun: Work) -> None:
        """It registers nothing, and restarts every node in each run."""


Side = Collection | K3sAnsible


def measure(side: Side, sites: int, agents: int, runs: int, log: Path) -> Iterator[tuple[str, Work]]:
    """The first run, its `verify` as a playbook of its own, and then the cheapest of `runs` re-runs."""
    with Lab([_site(number, agents) for number in range(sites)]) as lab:
        commands = side.commands(lab)

        def run(*more: str) -> Work:
            work = reduce(add, (_play(lab, [*command, *more], side.variables(), log) for command in commands))
            for site in lab.sites.values():
                _await_nodes(lab, site)
            return work

        yield FIRST, run(*["--extra-vars=onboard_verify=false"] * side.has_verify)
        if side.has_verify:
            yield "its verify", _play(lab, ["accelfleet.core.verify", *commands[0][1:]], side.variables(), log)
        rerun = min((run() for _ in range(runs)), key=lambda work: work.cpu)
        side.verify(lab, rerun)
    yield RERUN, rerun


def _play(lab: Lab, arguments: list, variables: dict[str, str], log: Path) -> Work:
    # The count starts at zero, and no run finds the connections of the one before.
    cgroups.destroy("controller")
    started = time.monotonic()
    with log.open("a") as output:
        options = {"env": settings(lab.directory) | variables, "cwd": "/", "stderr": subprocess.STDOUT}
        done = lab.controller(["ansible-playbook", *arguments], stdout=output, **options)
    if done.returncode:
        sys.exit(f"{arguments[0]} failed:\n{log.read_text()[-5000:]}")
    return Work.counted_in(lab.directory, time.monotonic() - started, cgroups.cpu_seconds("controller"))


def _await_nodes(lab: Lab, site: Site) -> None:
    nodes = [f"node/{host.name}" for host in site.hosts]
    for condition in ("create", "condition=Ready"):
        lab.kubectl(site.gateway, "wait", f"--for={condition}", "--timeout=120s", *nodes)


def _site(number: int, agents: int) -> Site:
    name = f"site-{number}"
    workers = [Host(f"{name}-agent-{n}", "plain", f"192.0.2.{11 + n}") for n in range(agents)]
    return Site(name, f"203.0.113.{10 + number}", (Host(f"{name}-gw", "plain", "192.0.2.1"), *workers))


def _their_inventory(site: Site, key: Path, airgap: Path) -> dict:
    gateway, *agents = site.hosts
    proxy = f"ssh -i {key} -o StrictHostKeyChecking=no -W %h:%p {gateway.user}@{site.public_address}"
    groups = {
        "server": {"hosts": {gateway.name: {"ansible_host": site.public_address}}},
        "agent": {
            "hosts": {host.name: {"ansible_host": host.address} for host in agents},
            "vars": {"ansible_ssh_common_args": f"-o ProxyCommand='{proxy}'"},
        },
    }
    variables = {
        "ansible_user": gateway.user,
        "ansible_ssh_private_key_file": str(key),
        "k3s_version": STABLE,
        "token": "lab-token",
        "api_endpoint": gateway.address,
        "cluster_context": site.name,
        "airgap_dir": str(airgap),
    }
    return {"k3s_cluster": {"children": groups, "vars": variables}}
