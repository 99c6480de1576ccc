"""`onboard --check` on more bare hosts than the lab could boot. The programs in simulation/ stand in for them."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks.against import collection_variables
from tests.benchmarks.processes import run_measured
from tests.lab import image, inventory, machine
from tests.lab.lab import STABLE, Host, Site
from tests.lab.machine import SYSTEM_PATH, write

from .work import Work, settings

SUBNET_SIZE = 25
_PROGRAMS = Path(__file__).with_name("simulation")


def measure(collection: Path, hosts: int, firewall: bool, log: Path) -> tuple[Work, float]:
    """The work and the peak MiB. With a firewall all subnets are one cluster, and without each is a site."""
    sites = _sites(hosts, hosts if firewall else SUBNET_SIZE)
    with (
        tempfile.TemporaryDirectory(prefix="bench-") as temporary,
        _devices(folder := Path(temporary), sites, firewall),
    ):
        ssh = (_PROGRAMS / "ssh.py").read_text()
        write(folder / "bin/ssh", f"#!{sys.executable} -IS\n{ssh}", 0o755)
        environment = {
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "PATH": f"{folder / 'bin'}:{Path(sys.executable).parent}:{SYSTEM_PATH}",
            "ANSIBLE_SSH_TRANSFER_METHOD": "piped",
            "SIMULATION_SOCKET": str(folder / "shared/socket"),
        }
        playbook = ["ansible-playbook", "accelfleet.core.onboard", "--check", f"--extra-vars=k3s_version={STABLE}"]
        # With no network, so that nothing can try the hosts' addresses for real.
        command = ["unshare", "--net", *playbook, f"--inventory={_write_inventory(folder, sites)}"]
        cost, output = run_measured(command, environment | settings(folder) | collection_variables(collection))
        log.write_text(output)
        work = Work.counted_in(folder, cost.seconds, cost.cpu)
    if min(work.modules, work.changed) < hosts:
        sys.exit(f"--check did not foresee the work on all {hosts} hosts:\n{output[-3000:]}")
    return work, cost.mib


def _sites(hosts: int, site_size: int) -> list[Site]:
    # As root, since there is no sudo to ask.
    fleet = [
        Host(f"host-{n:04}", "plain", f"10.100.{n // SUBNET_SIZE}.{n % SUBNET_SIZE + 1}", user="root")
        for n in range(hosts)
    ]
    starts = enumerate(range(0, hosts, site_size))
    return [Site(f"site-{n}", f"203.0.113.{10 + n}", fleet[start : start + site_size]) for n, start in starts]


def _write_inventory(folder: Path, sites: list[Site]) -> Path:
    machine.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"])
    for site in sites:
        inventory.write_manifests(site, folder / "key", folder / "sites" / site.name)
    return write(folder / "fleet.devices.yml", "plugin: accelfleet.core.devices\nmanifests: [sites]\n")


@contextmanager
def _devices(folder: Path, sites: list[Site], firewall: bool) -> Iterator[None]:
    """Their process is no descendant of the measured one, so their CPU is not counted."""
    machine.install_prerequisites()
    by_login_address = {
        site.public_address if host == site.gateway else host.address: (host.name, host.address, site.gateway.address)
        for site in sites
        for host in site.hosts
    }
    write(folder / "shared/hosts.json", json.dumps(by_login_address))
    write(folder / "shared/devices.py", (_PROGRAMS / "devices.py").read_text())
    apart = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child"]
    boot = [*apart, "sh", _PROGRAMS / "boot.sh", image.build(), "yes" if firewall else "no"]
    options = {"cwd": folder, "env": {"PATH": SYSTEM_PATH, "HOME": "/root", "LANG": "C.UTF-8"}}
    with subprocess.Popen(boot, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, **options) as process:
        try:
            if not process.stdout.readline():
                sys.exit("The simulated hosts did not start.")
            yield
        finally:
            process.kill()
