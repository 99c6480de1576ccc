"""What a command costs."""

import subprocess
import sys
import time

from .inventory import Cost

# A child's peak memory starts from its parent's, so a small process starts it.
_WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
"""


def run_measured(command: list, environment: dict) -> tuple[Cost, str]:
    """Its cost and output. The memory is that of its largest process."""
    started = time.monotonic()
    watched = [sys.executable, "-c", _WATCHER, *command]
    done = subprocess.run(watched, env=environment, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout[-3000:]}")
    cpu, kib = map(float, done.stderr.split())
    return Cost(time.monotonic() - started, cpu, kib / 1024), done.stdout
