"""Devices as file trees, which onboarding's plan and the module k3s_files really read and write."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import drift, files, originals
from ansible_collections.accelfleet.core.plugins.module_utils._roles.k3s.files import options
from ansible_collections.accelfleet.core.plugins.module_utils._roles.onboard.hosts import OTHER_VARIABLES, Host
from ansible_collections.accelfleet.core.plugins.module_utils._roles.onboard.plan import Planner
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site import survey
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.state import Cluster, Lead, Reading

from tests.lab.install_script import UNIT
from tests.unit.node.trees import facts_of

from ..test_plan import V34

SECRET = "their-Pa55"
TOKEN = f"K10{'a' * 64}::server:{SECRET}\n"
DATA = "/var/lib/rancher/k3s"
_DEFAULTS = dict.fromkeys(OTHER_VARIABLES) | {
    name: value
    for file in Path(__file__).parents[4].glob("roles/*/defaults/main.yml")
    for name, value in (yaml.safe_load(file.read_text()) or {}).items()
}


def network(number, ipv4=True, ipv6=False):
    """The default route is on eth0, and SSH arrives there too."""
    subnets = [("eth0", "192.168.1.", 24), ("eth1", "192.168.7.", 24)] * ipv4
    subnets += [("eth0", "fd01::", 64), ("eth1", "fd07::", 64)] * ipv6
    return {
        "addresses": [{"interface": name, "address": f"{net}{number}", "prefix": bits} for name, net, bits in subnets],
        "routes": [{"interface": "eth0", "to": "default", "via": None, "ours": False}] * ipv4,
        "ipv6_default": "eth0" if ipv6 else None,
        "managed": None,
        "nameservers": ["192.168.1.53"],
    }


@dataclass
class Device:
    root: Path
    role: str
    network: dict
    hostname: str = "Box"
    variables: dict = field(default_factory=dict)

    @property
    def unit(self):
        return "k3s" if self.role == "server" else "k3s-agent"

    def write(self, tree):
        for path, text in tree.items():
            (file := self.root / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, newline="")
        return self

    def has_run(self, data=DATA, datastore="state.db"):
        held = {"server/token": TOKEN, f"server/db/{datastore}": ""} if self.role == "server" else {}
        return self.write({f"{data}/{name}": text for name, text in {**held, "agent/client-kubelet.crt": ""}.items()})

    def by_script(self, flags="", tree=None, **state):
        unit = UNIT.format(unit=self.unit, role=self.role, arguments=flags)
        return self.write({f"/etc/systemd/system/{self.unit}.service": unit, **(tree or {})}).has_run(**state)

    def read(self):
        system = self.root / "etc/os-release"
        kept = {"etc/os-release": system.read_text()} if system.exists() else {}
        facts = facts_of(self.root, kept, network=self.network, hostname=self.hostname)
        runs = facts["k3s"]["joined"]
        facts["k3s"] |= {"version": V34 if runs else None, "active": runs, "healthy": runs, "ca_hash": None}
        password = drift.password_digest("key", TOKEN) if runs else None
        return Reading(facts, {"digests": {}, "agent_token": None, "password": password, "settled": False}, 0, 0)

    def apply(self, plan, name, check_mode=False):
        """The differences, by each file's name."""
        from_server = {"token": TOKEN} if self.role == "agent" else None
        given = options(plan.hosts[name].k3s, plan.secrets[name], self.read().facts, V34, from_server)
        with self._as_itself(), mock.patch.object(files, "Path", self._path):
            if given["adopts"] is not None and not check_mode:
                originals.keep(self.root, self.role)
            wanted = files.wanted_files({"token": "", "registries": None, "environment": None} | given)
            return {Path(path).name: (old, new) for path, old, new in files.converge(wanted, check_mode)}

    def originals(self):
        with self._as_itself():
            return originals.read(self.root, self.role)

    def _path(self, *parts):
        return self.root / re.sub(r"^/", "", str(Path(*parts)))

    def _as_itself(self):
        return mock.patch.object(originals.socket, "gethostname", return_value=self.hostname)


def planned(**devices):
    """The plan of a run of the role k3s on these devices. The first is the leading server."""
    servers = [name for name, device in devices.items() if device.role == "server"]
    addresses = {name: device.network["addresses"][0]["address"] for name, device in devices.items()}
    cluster = Cluster("c", servers, [*map(addresses.get, servers)], [*devices], (*addresses.values(),), [*devices])
    hosts = {}
    for name, device in devices.items():
        given = _DEFAULTS | {"ansible_host": addresses[name], "k3s_originals": {"originals": device.originals()}}
        given |= device.variables
        hosts[name] = Host(name, given, True, survey.place(name, cluster, given.get, 22), device.read())
    lead = Lead(servers[0], True, {name: hosts[name].facts["k3s"] for name in servers})
    return Planner(cluster, lead, hosts, {}, ["k3s"], False, "key").plan()


def said(plan, name):
    return "\n".join(map(str, plan.hosts[name].findings))
