"""What a test has asked to go wrong on this host. tests/lab/k3s_faults.py writes it."""

from pathlib import Path

DIRECTORY = Path("/opt/lab/k3s-faults")


def asked(name):
    """The fault's words, or none."""
    return (DIRECTORY / name).read_text().split() if (DIRECTORY / name).exists() else []
