"""Chains of the stand-in's own, which it keeps in place."""

import subprocess
import threading
import time

from .journal import klog

RESYNC_SECONDS = 10


class Chains:
    """`jumps` are (table, "-A" or "-I", built-in chain, our chain)."""

    def __init__(self, jumps):
        self._jumps = jumps
        self._tables = None
        self.lock = threading.RLock()

    def set(self, tables):
        """`tables` has each table's chains, and each chain's rules."""
        with self.lock:
            if tables != self._tables:
                self._tables = tables
                self._write()

    def keep(self):
        """A firewall that starts or reloads may flush them."""
        while True:
            time.sleep(RESYNC_SECONDS)
            with self.lock:
                if not _is_there(*self._jumps[0]):
                    self._write()

    def _write(self):
        lines = []
        for table, chains in self._tables.items():
            lines += [f"*{table}", *(f":{chain} - [0:0]" for chain in chains)]
            lines += [f"-A {chain} {rule}" for chain, rules in chains.items() for rule in rules]
            missing = [jump for jump in self._jumps if jump[0] == table and not _is_there(*jump)]
            lines += [*(f"{how} {hook} -j {chain}" for _, how, hook, chain in missing), "COMMIT\n"]
        restore = ["iptables-restore", "--wait", "--noflush"]
        result = subprocess.run(restore, input="\n".join(lines), capture_output=True, text=True)
        if result.returncode:
            klog("E", "iptables.go:445", f"Failed to ensure iptables rules: {result.stderr.strip()}")


def _is_there(table, _, hook, chain):
    check = ["iptables", "--wait", "--table", table, "--check", hook, "--jump", chain]
    return subprocess.run(check, capture_output=True).returncode == 0
