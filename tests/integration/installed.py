"""A cluster as onboard leaves it on plain hosts, made without Ansible for tests that begin after it."""

import secrets
import shlex
from concurrent.futures import ThreadPoolExecutor

from ansible_collections.accelfleet.core.plugins.module_utils._k3s import labels
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import layout

from tests.integration.runs import ready_nodes
from tests.lab.by_hand import eventually
from tests.lab.lab import STABLE

ENCRYPTED = {"secrets-encryption": True}


def install(lab, servers, agents=(), version=STABLE, etcd=None, settings=ENCRYPTED):
    """Takes host names. With one server the datastore is SQLite, unless `etcd` is true. Servers get `settings`."""
    first, password = servers[0], secrets.token_hex(32)
    url = f"https://{_place(lab, first)[1].address}:6443"
    (lab.directory / "images/k3s").write_bytes(lab.mirror.asset(version).read_bytes())
    founding = {"cluster-init": True} if etcd or len(servers) > 1 else {}
    _start(lab, first, "server", founding | settings, {layout.AGENT_TOKEN: f"{password}\n"}, schedulable=not agents)
    server_token, agent_token = (
        lab.on(first, f"cat {layout.DEFAULT_DATA_DIR}/server/{name}").stdout for name in ("token", "agent-token")
    )
    for server in servers[1:]:
        tokens = {layout.AGENT_TOKEN: f"{password}\n", layout.SERVER_TOKEN: server_token}
        _start(
            lab, server, "server", {"server": url, "token-file": layout.SERVER_TOKEN, **settings}, tokens, not agents
        )
    with ThreadPoolExecutor() as pool:
        joining = ("agent", {"server": url}, {layout.AGENT_TOKEN: agent_token}, True)
        list(pool.map(lambda agent: _start(lab, agent, *joining), agents))
    eventually(lambda: ready_nodes(lab, first) >= {*servers, *agents}, timeout=120)


def _place(lab, name):
    return next((site, host) for site in lab.sites.values() for host in site.hosts if host.name == name)


def _start(lab, name, role, way_in, tokens, schedulable):
    site, host = _place(lab, name)
    is_gateway = host == site.gateway
    config = {"node-name": name, "node-ip": [host.address], "flannel-iface": "eth1" if is_gateway else "eth0", **way_in}
    if role == "server":
        config |= {
            "advertise-address": host.address,
            "tls-san": [site.public_address if is_gateway else host.address],
            "cluster-cidr": ["10.42.0.0/16"],
            "service-cidr": ["10.43.0.0/16"],
        }
    config["agent-token-file" if role == "server" else "token-file"] = layout.AGENT_TOKEN
    files = {
        layout.CONFIG: layout.render_config(config),
        layout.REGISTRATION_CONFIG: layout.render_config({} if schedulable else {"node-taint+": [labels.NO_WORKLOADS]}),
        layout.unit_path(role): layout.render_unit(role),
        **tokens,
    }
    script = [
        f"mkdir -p {layout.CONFIG}.d",
        f"install /opt/lab/images/k3s {layout.BINARY}",
        *(f"ln -s {layout.BINARY} /usr/local/bin/{link}" for link in ("kubectl", "crictl", "ctr")),
        *(f"(umask 077; printf %s {shlex.quote(text)} > {path})" for path, text in files.items()),
        f"chmod 644 {layout.unit_path(role)}",
        f"systemctl --quiet enable --now {layout.UNITS[role]}",
    ]
    lab.on(name, "bash -e", input="\n".join(script), timeout=180)
