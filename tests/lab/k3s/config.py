"""config.yaml, its drop-ins and the command line, merged as K3s merges them."""

import os
import socket
import time
from functools import cached_property
from ipaddress import ip_address, ip_network
from pathlib import Path

import yaml

from . import flags, interfaces
from .journal import Fatal, log

CONFIG_FILE = Path("/etc/rancher/k3s/config.yaml")
TOKEN_FILE_PATIENCE = 240


class Config:
    """`words` are the arguments after the last flag."""

    def __init__(self, command, arguments):
        known = flags.OF_COMMAND[command]
        given, self.words = _parse_arguments(arguments, command)
        file = dict(given).get("config") or os.environ.get("K3S_CONFIG_FILE") or CONFIG_FILE
        self._values = _read_files(Path(file)) if command in ("server", "agent", "etcd-snapshot") else {}
        for key in [key for key in self._values if key not in known]:
            if command == "agent":
                raise Fatal(f"flag provided but not defined: -{key}")
            log("warning", f"Unknown flag --{key} found in config.yaml, skipping")
            del self._values[key]
        for key, value in given:
            self._values.setdefault(key, []).append(value)
        for key, variable in flags.VARIABLES.items():
            if key in known and os.environ.get(variable):
                self._values.setdefault(key, [os.environ[variable]])
        self.data_dir = Path(self.get("data-dir", "/var/lib/rancher/k3s"))
        self.node_name = self.get("node-name", socket.gethostname()).lower()

    def get(self, key, default=None):
        values = self.list(key)
        return values[-1] if values else default

    def list(self, key):
        return self._values.get(key, [])

    def split(self, key):
        return [item for value in self.list(key) for item in value.split(",") if item]

    def is_on(self, key):
        return self.get(key, "").lower() in ("true", "t", "1")

    def server_url(self):
        if (url := self.get("server")) and not url.startswith("https://"):
            raise Fatal(f"only https:// URLs are supported, invalid scheme: {url}")
        return url

    def cluster_cidrs(self):
        return self._networks("cluster-cidr", {4: "10.42.0.0/16", 6: "fd00:42::/56"})

    def service_cidrs(self):
        return self._networks("service-cidr", {4: "10.43.0.0/16", 6: "fd00:43::/112"})

    def secret(self, key):
        """A token, whose file comes first."""
        if not (file := self.get(f"{key}-file")):
            return self.get(key)
        deadline = time.monotonic() + TOKEN_FILE_PATIENCE
        while not Path(file).exists():
            if time.monotonic() > deadline:
                raise Fatal(f"Timeout while trying to read the file {file}")
            log("info", f'Waiting for file "{file}" to be created')
            time.sleep(2)
        return Path(file).read_text().strip()

    @cached_property
    def node_ips(self):
        """Those that are set, or else one of each family."""
        named, found = self.get("flannel-iface"), []
        for family in (4, 6):
            if interface := named or interfaces.default_interface(family):
                found += [each["local"] for each in interfaces.addresses(interface, family)[:1]]
        try:
            addresses = [str(ip_address(each)) for each in self.split("node-ip") or found]
        except ValueError as error:
            raise Fatal(f"invalid node-ip: {error}") from None
        if not addresses:
            raise Fatal(f"can't find ip for interface {named}" if named else "no default routes found")
        return addresses

    def node_ip(self):
        return self.node_ips[0]

    def _networks(self, key, defaults):
        try:
            ranges = self.split(key) or [defaults[ip_address(self.node_ip()).version]]
            return [ip_network(each, strict=False) for each in ranges]
        except ValueError as error:
            raise Fatal(f"invalid {key}: {error}") from None


def _read_files(file):
    drop_ins = sorted(path for path in Path(f"{file}.d").glob("*") if path.suffix in (".yaml", ".yml"))
    values = {}
    for path in filter(Path.is_file, [file, *drop_ins]):
        try:
            document = yaml.safe_load(path.read_text()) or {}
        except yaml.YAMLError as error:
            raise Fatal(f"yaml: {path}: {error}") from None
        if not isinstance(document, dict):
            raise Fatal(f"yaml: {path}: cannot unmarshal into a map")
        for key, value in document.items():
            items = [_flag_text(item) for item in (value if isinstance(value, list) else [value])]
            name = str(key).removesuffix("+")
            values[name] = items if name == key else values.get(name, []) + items
    return values


def _flag_text(value):
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _parse_arguments(arguments, command):
    given, remaining = [], list(arguments)
    while remaining and remaining[0].startswith("-"):
        typed, equals, value = remaining.pop(0).lstrip("-").partition("=")
        key = flags.ALIASES[command].get(typed, typed)
        if key not in flags.OF_COMMAND[command]:
            raise Fatal(f"flag provided but not defined: -{typed}")
        if not equals and key not in flags.SWITCHES and not remaining:
            raise Fatal(f"flag needs an argument: -{typed}")
        given.append((key, value if equals else "true" if key in flags.SWITCHES else remaining.pop(0)))
    return given, remaining
