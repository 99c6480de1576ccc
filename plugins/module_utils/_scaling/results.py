"""The shape of a scale plan, as scale_plan_info returns it and autoscale carries it out."""

from __future__ import annotations

from typing import TypedDict


class Reason(TypedDict):
    code: str
    reason: str


class NewNode(TypedDict):
    pods: list[str]
    headroom_units: int


class Order(TypedDict):
    instance_type: str
    zone: str
    price: float
    count: int
    spot: bool
    vcpus: int
    architecture: str
    resources: dict[str, int]
    nodes: list[NewNode]


class Unschedulable(Reason):
    pod: str


class NotModelled(TypedDict):
    pod: str
    constraints: list[str]


class MissingHeadroom(Reason):
    units: int


class HeadroomView(TypedDict):
    units: int
    missing: int
    reasons: list[MissingHeadroom]


class ScaleUpView(TypedDict):
    scale_up: list[Order]
    hourly_cost: float
    placed: dict[str, list[str]]
    unschedulable: list[Unschedulable]
    not_modelled: list[NotModelled]
    headroom: HeadroomView


class MachineView(TypedDict):
    name: str
    provider: str
    instance_type: str
    zone: str
    price: float | None


class UnneededMachine(MachineView):
    pods: list[str]
    in_pool: bool


class KeptMachine(MachineView, Reason):
    pass


class BrokenMachine(TypedDict):
    name: str
    reason: str
    removable: bool
    goes: bool
    has_node: bool


class Totals(TypedDict):
    nodes: float
    vcpus: float
    hourly_cost: float | None


class ScaleDownView(TypedDict):
    scale_down: list[UnneededMachine]
    hourly_saving: float
    kept: list[KeptMachine]
    joining: list[str]
    overdue: list[BrokenMachine]
    lost: list[BrokenMachine]
    totals: dict[str, Totals]


class ScalePlan(ScaleUpView, ScaleDownView):
    provider: str
    currency: str | None
