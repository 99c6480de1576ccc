"""config.yaml, its drop-ins and the command line, merged as K3s merges them."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path

import yaml

from . import flags
from .journal import Fatal, log

CONFIG_FILE = Path("/etc/rancher/k3s/config.yaml")
TOKEN_FILE_PATIENCE = 240


class Config:
    def __init__(self, role, arguments):
        known = flags.SERVER if role == "server" else flags.AGENT
        self._values = _read_files()
        for key in [key for key in self._values if key not in known]:
            if role == "agent":
                raise Fatal(f"flag provided but not defined: -{key}")
            log("warning", f"Unknown flag --{key} found in config.yaml, skipping")
            del self._values[key]
        for key, value in _parse_arguments(arguments):
            if key not in known:
                raise Fatal(f"flag provided but not defined: -{key}")
            self._values.setdefault(key, []).append(value)
        self.data_dir = Path(self.get("data-dir", "/var/lib/rancher/k3s"))
        self.node_name = self.get("node-name", socket.gethostname()).lower()

    def get(self, key, default=None):
        values = self.list(key)
        return values[-1] if values else default

    def list(self, key):
        return self._values.get(key, [])

    def split(self, key):
        return [item for value in self.list(key) for item in value.split(",") if item]

    def secret(self, key):
        """A token: from its file, the configuration or the environment."""
        if not (file := self.get(f"{key}-file")):
            return self.get(key) or os.environ.get(f"K3S_{key.upper().replace('-', '_')}")
        deadline = time.monotonic() + TOKEN_FILE_PATIENCE
        while not Path(file).exists():
            if time.monotonic() > deadline:
                raise Fatal(f"Timeout while trying to read the file {file}")
            log("info", f'Waiting for file "{file}" to be created')
            time.sleep(2)
        return Path(file).read_text().strip()

    def node_ip(self):
        interface = self.get("flannel-iface")
        address = _address_of(interface) if interface else None
        if configured := self.split("node-ip"):
            return configured[0]
        if address:
            return address
        if not (routes := _ip("route", "show", "default")):
            raise Fatal("no default routes found")
        return _address_of(routes[0]["dev"])


def _read_files():
    drop_ins = sorted(path for path in Path(f"{CONFIG_FILE}.d").glob("*") if path.suffix in (".yaml", ".yml"))
    values = {}
    for path in filter(Path.is_file, [CONFIG_FILE, *drop_ins]):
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


def _parse_arguments(arguments):
    remaining = list(arguments)
    while remaining:
        key, equals, value = remaining.pop(0).lstrip("-").partition("=")
        if not equals:
            value = remaining.pop(0) if remaining and not remaining[0].startswith("-") else "true"
        yield key, value


def _ip(*arguments):
    return json.loads(subprocess.run(["ip", "-j", "-4", *arguments], capture_output=True).stdout or "[]")


def _address_of(interface):
    for link in _ip("address", "show", "dev", interface):
        for address in link.get("addr_info", []):
            return address["local"]
    raise Fatal(f"unable to find interface {interface}: no such network interface")
