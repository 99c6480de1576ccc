"""The options of a scale plan, read and checked before anything is asked of a store or a cluster."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from .._base.errors import InvalidInput
from .._base.names import plain_name, shown
from .._base.quantities import seconds
from .._capacity.fields import size
from .._input.fields import Fields, Nested, flag, number, whole_number
from .._input.option_specs import CLUSTER, Spec
from .._input.options import read_options
from .._input.variables import items, structured
from .._k3s.labels import one_per_key_and_effect, read_labels, read_taints
from .._kube.selectors import Labels, selector
from .._providers.catalog.fields import known_architecture
from .._providers.profiles.settings import NODE_DEFAULTS
from .headroom_option import millicores, pairs, read_headroom
from .model import CPU, MEMORY, Limits, Policy, Taint

_LISTS = ("instance_types", "zones", "architectures", "avoid", "removable")
_MOST_ITEMS = 10_000
PLAN_OPTIONS: Spec = {
    **CLUSTER,
    **{name: {"type": "str"} for name in ("provider", "image", "root_disk", "pods_per_node", "removable_selector")},
    **{name: {"type": "str"} for name in ("max_nodes", "max_vcpus", "max_hourly_cost", "min_age", "join_timeout")},
    **{name: {"type": "raw"} for name in ("headroom", "node_labels", "node_taints", "reserve")},
    **{name: {"type": "list", "elements": "str"} for name in _LISTS},
    **{name: {"type": "bool"} for name in ("spot", "scale_down")},
}


class Patterns:
    """Names and shell patterns, in any letter case."""

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts
        self.names = {text.lower() for text in texts}
        self._wild = [text for text in self.names if re.search(r"[*?\[]", text)]

    def match(self, name: str) -> bool:
        return name.lower() in self.names or any(fnmatchcase(name.lower(), each) for each in self._wild)

    def allow(self, name: str) -> bool:
        return not self.texts or self.match(name)


@dataclass(frozen=True)
class Request:
    """`avoid` matches TYPE@ZONE. `root_disk` is in GiB. `inventory` has by zone what onboarding gives a new node."""

    policy: Policy
    provider: str | None
    instance_types: Patterns
    zones: Patterns
    architectures: list[str]
    avoid: Patterns
    spot: bool
    image: str | None
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    reserve: Mapping[str, int]
    pods_per_node: int
    root_disk: int | None
    removable: Patterns
    removable_selector: Callable[[Labels], bool]
    inventory: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def limits(self) -> Limits:
        return self.policy.limits

    def labels_in(self, zone: str) -> dict[str, str]:
        return {**self.labels, **self.inventory.get(zone, {}).get("labels", {})}

    def taints_in(self, zone: str) -> tuple[Taint, ...]:
        return self.taints or _taints(self.inventory.get(zone, {}).get("taints", []))


def merged(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """An option that is left out keeps its value, and an empty one clears it."""
    both = {**stored, **{name: given[name] for name in PLAN_OPTIONS if name in given and name != "cluster"}}
    return {name: value for name, value in both.items() if value not in ("", [], [""], {})}


def _taints(texts: list[str]) -> tuple[Taint, ...]:
    return tuple(Taint(*re.split("[=:]", each)) for each in one_per_key_and_effect(texts))


def _names(data: Any) -> list[str]:
    """Ansible has split a text at its commas, and left the rest."""
    names = [part for item in items(data) for part in item.strip("\ufeff").split(";") if part]
    if len(names) > _MOST_ITEMS:
        raise InvalidInput(f"has more than {_MOST_ITEMS:,} items. Use patterns, such as m5.*.")
    return names


def _place(text: str) -> str:
    instance_type, _, zone = text.partition("@")
    if "@" in zone or not (instance_type or zone):
        raise InvalidInput(f"has {shown(text)}. Write TYPE, TYPE@ZONE or @ZONE.")
    return f"{instance_type or '*'}@{zone or '*'}"


def _pod_slots(text: str) -> int:
    if not 0 < (count := whole_number(text)) <= 10_000:
        raise InvalidInput(f"is {count}. Give 1 to 10,000.")
    return count


_FIELDS = Fields(
    {
        "provider": plain_name,
        "max_nodes": whole_number,
        "max_vcpus": whole_number,
        "max_hourly_cost": number,
        "min_age": seconds,
        "join_timeout": seconds,
        **dict.fromkeys(("instance_types", "zones", "removable"), Nested(_names)),
        "architectures": Nested(lambda data: list(map(known_architecture, _names(data)))),
        "avoid": Nested(lambda data: list(map(_place, _names(data)))),
        "spot": flag,
        "scale_down": flag,
        "image": str,
        "root_disk": NODE_DEFAULTS["root_disk"],
        "pods_per_node": _pod_slots,
        "reserve": Fields({CPU: millicores, MEMORY: size}),
        "removable_selector": selector,
    }
)


def read_request(options: Mapping[str, Any]) -> Request:
    reserve = structured(options.get("reserve"))
    if isinstance(reserve, str) and reserve.strip():
        reserve = pairs(reserve, "reserve", "Write it as cpu=100m, memory=256Mi.")
    own = {name: options.get(name) for name in _FIELDS.names} | {"reserve": reserve}
    given = {name: value for name, value in read_options(_FIELDS, own).items() if value is not None}
    labels, label_faults = read_labels("node_labels", options.get("node_labels"))
    taints, taint_faults = read_taints("node_taints", options.get("node_taints"))
    if faults := label_faults + taint_faults:
        raise InvalidInput("\n".join(f"{each.problem}. {each.remedy}" for each in faults))
    policy = Policy(
        read_headroom(options.get("headroom")),
        Limits(given.get("max_nodes"), given.get("max_vcpus"), given.get("max_hourly_cost")),
        **{name: given[name] for name in ("min_age", "join_timeout", "scale_down") if name in given},
    )
    chosen: dict[str, Any] = {name: given.get(name) for name in ("provider", "image", "root_disk")}
    chosen |= {name: Patterns(given.get(name, [])) for name in ("instance_types", "zones", "avoid", "removable")}
    return Request(
        policy=policy,
        **chosen,
        architectures=given.get("architectures", []),
        spot=given.get("spot", False),
        labels=labels,
        taints=_taints(taints),
        reserve=given.get("reserve", {}),
        pods_per_node=given.get("pods_per_node", 110),
        removable_selector=given.get("removable_selector", lambda _: True),
    )
