"""The shapes of what the MIG modules return. None stands for what is not known."""

from __future__ import annotations

from typing import TypedDict


class Span(TypedDict):
    """The memory slices that one instance takes."""

    profile: str
    start: int
    size: int


class CardLayout(TypedDict):
    """`placements` is one way to place the counts, and None if the card or a profile is not known."""

    index: int
    whole: bool
    slices: dict[str, int]
    placements: list[Span] | None


class CardView(CardLayout):
    slots: int | None
    board: str


class CardChange(CardLayout):
    before: str
    after: str


class MigNodeView(TypedDict):
    name: str
    gpu: str | None
    cards: int | None
    partitioning: str | None
    configuration: str | None
    state: str | None
    drifted: bool
    drift: str | None
    plan_saved: bool
    plan_id: str | None
    plan_stale: bool
    managed: bool
    strategy: str | None
    driver: str | None
    machine: str | None
    geometry: str | None
    evidence: str | None
    slices: dict[str, int] | None
    layout: list[CardView] | None
    planned: list[CardView] | None
    paused_operands: list[str]
    unfinished: bool


class PodView(TypedDict):
    namespace: str
    pod: str
    controller: str | None
    stateful: bool


class GpuPodView(PodView):
    gpus: dict[str, int]


class NodeChangeView(TypedDict):
    node: str
    plan_id: str
    cards: list[CardChange]
    capacity_before: dict[str, int]
    capacity_after: dict[str, int]


class PlanView(NodeChangeView):
    gpu: str
    strategy: str | None
    workloads: list[GpuPodView] | None
    warnings: list[str]
    entry: str
    override_reason: str | None


class AppliedPlan(NodeChangeView):
    name: str
    outcome: str


class PlanResult(TypedDict):
    plan_id: str | None
    plans: list[PlanView]
    config: str
    proven: bool
    gap: str
    pool: dict[str, dict[str, int]]
    summary: list[str]
