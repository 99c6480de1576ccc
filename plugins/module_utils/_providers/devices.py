"""A device as its owner declared it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .findings import Place

GATEWAY, WORKER = "gateway", "worker"
SERVER, AGENT = "server", "agent"


@dataclass(frozen=True, slots=True)
class SecretKey:
    """Where a private key is kept. `file` is known once the Secret has been found."""

    name: str
    key: str
    file: str = ""


@dataclass(frozen=True, slots=True)
class Device:
    """None stands for "not said". A required text is empty only where a fault has been reported for it."""

    place: Place
    name: str = ""
    provider: str = ""
    type: str = ""
    private_ip: str = ""
    username: str = ""
    zone: str | None = None
    public_ip: str | None = None
    secret: SecretKey | None = None
    private_key_file: str | None = None
    cluster: str | None = None
    k3s_role: str | None = None
    schedulable: bool | None = None
    jump: bool | None = None
    ssh_port: int | None = None
    host_key: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    configs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def cluster_name(self) -> str:
        return self.cluster or self.provider

    @property
    def role(self) -> str:
        return self.k3s_role or (SERVER if self.type == GATEWAY else AGENT)
