"""A step: one command with a profile's secret and variables, wherever it runs, and how it ended."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Vpn:
    image: str
    commands: str  # the key of the secret that holds the client's script
    wait_timeout: float | None  # seconds; with None, only the step's own timeout ends the wait for the tunnel


@dataclass(frozen=True)
class Step:
    argv: Sequence[str]
    environment: Mapping[str, str]  # without the variables that name folders or files, which differ by place
    files: Mapping[str, bytes] = field(repr=False)  # the secret
    shared_dir: Path
    vpn: Vpn | None
    timeout: float | None


@dataclass(frozen=True)
class Ended:
    rc: int | None
    stdout: str
    stderr: str
    stopped: str | None  # why it was stopped, if it was
