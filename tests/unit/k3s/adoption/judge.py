"""What systemd and K3s make of a device's files. It shares no code with the product, and follows K3s's source."""

import shlex
from dataclasses import dataclass

import yaml

BOUND = {
    "K3S_URL": "server",
    "K3S_TOKEN": "token",
    "K3S_DATA_DIR": "data-dir",
    "K3S_DEBUG": "debug",
    "K3S_NODE_NAME": "node-name",
    "K3S_SELINUX": "selinux",
    "K3S_RESOLV_CONF": "resolv-conf",
    "K3S_CLUSTER_INIT": "cluster-init",
    "K3S_DATASTORE_ENDPOINT": "datastore-endpoint",
    "K3S_KUBECONFIG_MODE": "write-kubeconfig-mode",
    "K3S_KUBECONFIG_NAME": "write-kubeconfig-name",
    "K3S_KUBECONFIG_OUTPUT": "write-kubeconfig",
}
REPEATABLE = {"disable", "kubelet-arg", "tls-san", "node-ip", "node-external-ip", "node-label", "node-taint"}
REPEATABLE |= {"cluster-cidr", "service-cidr", "kube-apiserver-arg"}
SWITCHES = {"debug", "selinux", "cluster-init", "docker", "with-node-id", "secrets-encryption", "prefer-bundled-bin"}
SWITCHES |= {"disable-network-policy"}
ALIASES = {"d": "data-dir", "t": "token", "s": "server", "i": "node-ip"}
_OF_SERVERS = {"cluster-init", "datastore-endpoint", "write-kubeconfig-mode", "write-kubeconfig-name"}


@dataclass
class Running:
    settings: dict
    environment: dict
    # Each directive's values in their order, by section and key.
    unit: dict
    password: str


def running(root, role, hostname):
    name = "k3s" if role == "server" else "k3s-agent"
    unit = _unit(root, name)
    environment = _environment(root, unit, name)
    (command,) = unit.pop(("Service", "ExecStart"))
    program, subcommand, *flags = shlex.split(command.replace("%%", "%").replace("$$", "$"))
    assert (program, subcommand) == ("/usr/local/bin/k3s", role)
    given = {}
    for key, value in [*_from_files(root), *_from_flags(flags)]:
        given.setdefault(ALIASES.get(key, key), []).append(value)
    for variable, key in BOUND.items():
        if environment.get(variable) and (role == "server" or key not in _OF_SERVERS):
            given.setdefault(key, [environment[variable]])
    settings = {key: _value(key, values) for key, values in given.items() if _value(key, values) != []}
    settings["node-name"] = settings.get("node-name", hostname).lower()
    if settings.get("write-kubeconfig") == "/etc/rancher/k3s/k3s.yaml":
        del settings["write-kubeconfig"]
    return Running(settings, environment, unit, _passwords(root, role, settings))


def _at(root, path):
    return root / path.lstrip("/")


def _unit(root, name):
    folder, directives = _at(root, "/etc/systemd/system"), {}
    for file in [folder / f"{name}.service", *sorted((folder / f"{name}.service.d").glob("*.conf"))]:
        lines = [line for line in file.read_text().splitlines() if not line.lstrip().startswith(("#", ";"))]
        for line in filter(None, map(str.strip, "\n".join([*lines, ""]).replace("\\\n", " ").split("\n"))):
            if line.startswith("["):
                section = line[1:-1]
                continue
            key, value = map(str.strip, line.split("=", 1))
            directives[section, key] = [*directives.get((section, key), []), value] if value else []
    return directives


def _environment(root, unit, name):
    words = [word for line in unit.get(("Service", "Environment"), []) for word in shlex.split(line)]
    for value in unit.get(("Service", "EnvironmentFile"), []):
        file = _at(root, value.lstrip("-").replace("%N", name))
        lines = file.read_text().splitlines() if file.exists() else []
        words += [shlex.split(line)[0] for line in lines if line.strip() and not line.startswith(("#", "export "))]
    return dict(word.split("=", 1) for word in words)


def _from_files(root):
    main, merged = _at(root, "/etc/rancher/k3s/config.yaml"), {}
    drop_ins = sorted(it for it in main.parent.glob("config.yaml.d/*") if it.suffix.lower() in (".yaml", ".yml"))
    for file in [*[main] * main.exists(), *drop_ins]:
        for written, value in (yaml.safe_load(file.read_bytes()) or {}).items():
            key, members = written.removesuffix("+"), value if isinstance(value, list) else [value]
            merged[key] = members if key == written else merged.get(key, []) + members
    return [(key, _printed(member)) for key, members in merged.items() for member in members]


def _printed(value):
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _from_flags(flags):
    while flags:
        key, equals, value = flags.pop(0).lstrip("-").partition("=")
        yield key, value if equals else "true" if key in SWITCHES else flags.pop(0)


def _value(key, values):
    if key not in REPEATABLE:
        return values[-1]
    if key in ("cluster-cidr", "service-cidr", "node-ip"):
        return ",".join(values).split(",")
    return sorted(filter(None, values)) if key in ("tls-san", "node-label") else list(filter(None, values))


def _passwords(root, role, settings):
    """Takes the tokens out of `settings`. Where they are kept may change, but not what they are."""

    def take(key):
        file, token = settings.pop(f"{key}-file", None), settings.pop(key, "")
        return (_at(root, file).read_text() if file else token).strip().rpartition(":")[2]

    held = _at(root, settings.get("data-dir", "/var/lib/rancher/k3s")) / "server/token"
    own = take("token") or held.read_text().strip().rpartition(":")[2]
    return f"{own} {take('agent-token') or own}" if role == "server" else own
