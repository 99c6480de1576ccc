"""Installations as people make them: each setting in any of the places where K3s finds one, with decoys around it."""

import json
import shlex
from dataclasses import dataclass, field

from hypothesis import strategies as st

from tests.lab.install_script import UNIT
from tests.unit.node.trees import ROCKY

from . import judge
from .devices import DATA, SECRET, network

_VARIABLE_OF = {key: name for name, key in judge.BOUND.items()}
_ANY_NODE = {
    "debug": ["true"],
    "docker": ["true"],
    "selinux": ["false"],
    "data-dir": ["/srv/k3s"],
    "resolv-conf": ["/etc/k3s resolv.conf"],
    "pause-image": ["mirror/pause:3"],
    "flannel-iface": ["eth1"],
    "kubelet-arg": ["max-pods=50", "eviction-hard=nodefs.available<5%,memory.available<1Gi"],
    "node-label": ["rack=4", "svccontroller.k3s.cattle.io/enablelb=false"],
    "node-taint": ["gpu=yes:NoExecute"],
}
_SERVERS = {
    "disable": ["traefik", "servicelb"],
    "tls-san": ["z.example", "api.example"],
    "node-external-ip": ["203.0.113.9"],
    "https-listen-port": ["7443"],
    "flannel-backend": ["none"],
    "write-kubeconfig-mode": ["0640"],
    "write-kubeconfig-name": ["edge"],
    "etcd-s3-secret-key": [f"s3-{SECRET}"],
    "a-newer-flag": ["it's $5"],
}
_OWNERS_LINES = [
    ("Unit", "RequiresMountsFor=/var/lib/rancher"),
    ("Unit", "After=wg-quick@wg0.service"),
    ("Service", f"ExecStartPre=/usr/local/bin/wait-for-vpn --key {SECRET}"),
    ("Service", f'Environment="HTTPS_PROXY=http://me:{SECRET}@192.0.2.9:3128" GOGC=50'),
    ("Service", "ExecStopPost=/usr/local/bin/k3s-killall.sh"),
    ("Service", "LimitMEMLOCK=infinity"),
    ("Service", "Type=exec"),
    ("Install", "RequiredBy=plant.target"),
]
_UNREAD = ["K3S_CLUSTER_CIDR=10.60.0.0/16", "K3S_DISABLE=coredns", "export K3S_DEBUG=true", "#K3S_SELINUX=true"]
# What cannot be carried over, by the word with which a refusal names it.
_OBSTACLES = ["with-node-id", "variable", "specifier", "ExecStart of its own", "K3S_KUBECONFIG_OUTPUT"]


@dataclass
class Install:
    role: str
    network: dict
    obstacle: str | None
    data: str = DATA
    datastore: str = "state.db"
    flags: list = field(default_factory=list)
    lines: list = field(default_factory=list)
    files: dict = field(default_factory=dict)

    @property
    def unit(self):
        return f"/etc/systemd/system/{'k3s' if self.role == 'server' else 'k3s-agent'}.service"

    def add(self, path, line):
        self.files[path] = f"{self.files.get(path, '')}{line}\n"

    def put(self, draw, key, value, place):
        """A later place overrides an earlier one, or adds to it."""
        if place == "flag":
            short = next((f"-{letter}" for letter, name in judge.ALIASES.items() if name == key), f"--{key}")
            joined = key in judge.SWITCHES or draw(st.booleans())
            words = [f"--{key}={value}"] if joined else [short, value]
            self.flags += [shlex.quote(word.replace("%", "%%").replace("$", "$$")) for word in words]
        elif place in ("config", "drop-in"):
            path = "/etc/rancher/k3s/config.yaml" + ".d/50-site.YML" * (place == "drop-in")
            bare = value in ("true", "false") or value.isdecimal()
            self.add(path, f"{key}: {value if bare and draw(st.booleans()) else json.dumps(value)}")
        elif place == "unit":
            self.lines.append(("Service", f'Environment="{_VARIABLE_OF[key]}={value}"'))
        elif place == "override":
            self.add(f"{self.unit}.d/{key}.conf", f'[Service]\nEnvironment="{_VARIABLE_OF[key]}={value}"')
        else:
            self.add(f"{self.unit}.env" if place == "file" else "/etc/site.env", f"{_VARIABLE_OF[key]}='{value}'")

    def spread(self, draw, key, values):
        if key in judge.REPEATABLE:
            cut = draw(st.integers(0, len(values)))
            where = draw(st.sampled_from(["config.yaml", "config.yaml.d/60-more.yaml"]))
            self.add(f"/etc/rancher/k3s/{where}", f"{key}{'+' * ('.d' in where)}: {json.dumps(values[:cut])}")
            for value in values[cut:]:
                self.put(draw, key, value, "flag")
            return
        places = ["unit", "override", "file", "site"] * (key in _VARIABLE_OF) + ["config", "drop-in", "flag"]
        *weaker, place = sorted(draw(st.sets(st.sampled_from(places), min_size=1, max_size=2)), key=places.index)
        decoy = {"true": "false", "false": "true"}.get(values[0], "1")
        for each in weaker:
            self.put(draw, key, decoy, each)
        self.put(draw, key, values[0], place)

    def tree(self, draw):
        name = self.unit.rpartition("/")[2].partition(".")[0]
        text = UNIT.format(unit=name, role=self.role, arguments="".join(f"\t{flag} \\\n" for flag in self.flags))
        for line in draw(st.sets(st.sampled_from(["Restart=always\n", "LimitNOFILE=1048576\n", "Delegate=yes\n"]))):
            text = text.replace(line, "")
        lines = [*self.lines, *[("Service", "EnvironmentFile=/etc/site.env")] * ("/etc/site.env" in self.files)]
        tree = {self.unit: text + "".join(f"[{section}]\n{line}\n" for section, line in lines), **self.files}
        if draw(st.booleans()):
            tree = {path: text.replace("\n", "\r\n") for path, text in tree.items()}
        return tree | ({**ROCKY, "sys/fs/selinux/enforce": "1"} if draw(st.booleans()) else {})


@st.composite
def clusters(draw):
    """A server and an agent, each as an Install and its files."""
    families = draw(st.sampled_from([(True, False), (True, True), (False, True)]))
    made = []
    for number, role in enumerate(("server", "agent"), 1):
        obstacle = draw(st.sampled_from([None] * 30 + _OBSTACLES[: 5 if role == "server" else 4]))
        iptables = {"iptables": draw(st.sampled_from(["1.8.4", "1.8.10"]))}
        install = Install(role, network(number, *families) | iptables, obstacle)
        settings = _settings(draw, install, number, families)
        for key, values in settings.items():
            install.spread(draw, key, values)
        install.lines += draw(st.lists(st.sampled_from(_OWNERS_LINES), unique=True, max_size=3))
        for line in draw(st.lists(st.sampled_from(_UNREAD), max_size=2)):
            install.add(f"{install.unit}.env", line)
        _obstruct(draw, install)
        made.append((install, install.tree(draw)))
    return made


def _settings(draw, install, number, families):
    choices = _ANY_NODE | (_SERVERS if install.role == "server" else {})
    choices["node-name"] = [f"Named-{number}"]
    choices["node-ip"] = [",".join([f"192.168.7.{number}"] * families[0] + [f"fd07::{number}"] * families[1])]
    keys = draw(st.lists(st.sampled_from(sorted(choices)), unique=True, max_size=7))
    settings = {key: choices[key] for key in keys}
    install.data = settings.get("data-dir", [DATA])[0]
    if install.role == "agent":
        server = draw(st.sampled_from(["192.168.7.1:6443", "lb.example:8443"]))
        return settings | {"server": [f"https://{server}"], "token": [SECRET]}
    if all(families) and draw(st.booleans()):
        settings |= {"cluster-cidr": ["10.42.0.0/16,fd42::/56"], "service-cidr": ["10.43.0.0/16,fd43::/112"]}
    datastore = draw(st.sampled_from(["sqlite", "etcd", "etcd without its flag", "external"]))
    install.datastore = "etcd/member" if "etcd" in datastore else "state.db"
    settings |= {"cluster-init": ["true"]} if datastore == "etcd" else {}
    settings |= {"datastore-endpoint": [f"postgres://k3s:{SECRET}@db/k3s"]} if datastore == "external" else {}
    return settings | ({"token": [SECRET]} if draw(st.booleans()) else {})


def _obstruct(draw, install):
    words = {"with-node-id": "--with-node-id", "variable": "$MORE", "specifier": "--node-label=host=%H"}
    if install.obstacle in words:
        install.flags.append(words[install.obstacle])
    elif install.obstacle == "ExecStart of its own":
        install.add(f"{install.unit}.d/z.conf", f"[Service]\nExecStart=\nExecStart=/usr/local/bin/k3s {install.role}")
    elif install.obstacle:
        install.put(draw, "write-kubeconfig", "/home/me/k3s.yaml", "file")
        install.put(draw, "write-kubeconfig", "/etc/rancher/k3s/k3s.yaml", "flag")
