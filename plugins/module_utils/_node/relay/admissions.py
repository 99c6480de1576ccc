"""The relay's file of keys: one line for each gateway, which may listen on its own port. No I/O.

A gateway is `joining` until a first login through its port has worked, and `moving` until one through a new port has.
Until then it keeps its earlier port too, so that a change that is undone on the gateway finds the old way open.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..._base.errors import Conflict
from .. import authorized_keys
from ..authorized_keys import Entry
from .server import ACCOUNT

_STAGES = _SETTLED, _JOINING, _MOVING = "relay", "joining", "moving"


@dataclass(frozen=True)
class Admission:
    key: str
    ports: list[int]
    stage: str

    @property
    def settled(self) -> bool:
        return self.stage == _SETTLED

    @property
    def has_dialled_in(self) -> bool:
        return self.stage != _JOINING


def admitted(text: str) -> dict[str, Admission]:
    found = {}
    for line in authorized_keys.lines_of(text):
        stage, _, name = (line.name or "").partition(":")
        if stage in _STAGES:
            ports = [int(port) for port in re.findall(r'permitlisten="127\.0\.0\.1:(\d+)"', line.options)]
            found[name] = Admission(line.key, ports, stage)
    return found


def with_gateway(text: str, name: str, key: str, port: int, settle: bool) -> str:
    known, key = admitted(text), authorized_keys.public_key(key)
    for other, theirs in known.items():
        if other != name and (port in theirs.ports or key == theirs.key):
            what = f"the port {port}" if port in theirs.ports else "this key"
            raise Conflict(
                f"The relay has {what} for {other}. Give {name} a relay_port of its own or, if {other} is gone, "
                f"delete its line from {ACCOUNT.keys} on the relay."
            )
    own = known.get(name)
    earlier = own.ports if own and own.key == key else []
    settled = settle or bool(own and own.settled and earlier == [port])
    ports = [port] if settled else sorted({*earlier, port})
    options = ["restrict", "port-forwarding", *(f'permitlisten="127.0.0.1:{each}"' for each in ports)]
    stage = _SETTLED if settled else _MOVING if own and earlier and own.has_dialled_in else _JOINING
    entries = [Entry(f"{stage}:{name}", key, options), *(Entry(f"{it}:{name}") for it in _STAGES if it != stage)]
    return authorized_keys.edited([text], entries)[0]


def without_gateway(text: str, name: str) -> str:
    return authorized_keys.edited([text], [Entry(f"{stage}:{name}") for stage in _STAGES])[0]
