"""`load.py SOURCE OUTPUT`: load one inventory as Ansible does, and save the cost and the contents as JSON."""

import json
import sys
import time
from pathlib import Path

from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader

NAMES_THE_SOURCE = ("inventory_file", "inventory_dir")


def peak_mib() -> float:
    # Unlike ru_maxrss, this does not start from the size of the parent process.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def main(source: str, output: str) -> None:
    init_plugin_loader()
    inventory = InventoryManager(DataLoader(), [source])
    cost = {"loaded_at": time.monotonic(), "cpu": time.process_time(), "mib": peak_mib()}
    contents = {
        "hosts": {
            name: {key: value for key, value in host.vars.items() if key not in NAMES_THE_SOURCE}
            for name, host in inventory.hosts.items()
        },
        "groups": {
            name: {"hosts": sorted(host.name for host in group.hosts), "vars": group.vars}
            for name, group in inventory.groups.items()
        },
    }
    Path(output).write_text(json.dumps({**cost, "contents": contents}))


if __name__ == "__main__":
    main(*sys.argv[1:])
