"""Log lines in the form that K3s writes them, and its two ways to fail."""

import json
import os
import sys
import time


class Fatal(Exception):
    """A fault before the parts start. K3s exits with 1."""


class Shutdown(Exception):
    """A part has failed. K3s exits with 0."""


def log(level, message):
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    _write(f'time="{now}" level={level} msg={json.dumps(message)}')


def klog(severity, place, message):
    """As the parts from Kubernetes and flannel log."""
    _write(f"{severity}{time.strftime('%m%d %H:%M:%S', time.gmtime())}.000000 {os.getpid():7} {place}] {message}")


def _write(line):
    sys.stderr.write(f"{line}\n")
    sys.stderr.flush()
