"""What an autoscale run tells its user at the end."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict

from ..._base.findings import Finding
from ..._providers.machines.costs import cost_in_words

_SHOWN = 10
_IDLE = ("unclaimed", "lost", "failed", "not_removed")
_OF_AN_ORDER = ("instance_type", "zone", "count", "price")


class Summary(TypedDict):
    results: dict[str, Any]
    lines: list[str]
    findings: list[Finding]


def not_joined(machines: Sequence[str], failures: Mapping[str, str]) -> dict[str, str]:
    """Why each did not join. `failures` has those that the inventory lists, with an empty text for one that joined."""
    reasons = {name: failures.get(name, "the inventory does not list it; see its warnings") for name in machines}
    return {name: reason for name, reason in reasons.items() if reason}


def summarise(
    begun: Mapping[str, Any], finished: Mapping[str, Any], not_joined: Mapping[str, str], check_mode: bool
) -> Summary:
    """`not_joined` has the reason of each machine that failed to join."""
    if begun["busy"]:
        lines = [f"Cluster {begun['cluster']}: another run is at work on it, so this one did nothing."]
        return {"results": {"cluster": begun["cluster"], "busy": True}, "lines": lines, "findings": []}
    plan = begun["plan"]
    results = {
        **{key: begun[key] for key in ("cluster", "busy", "bought", "quotas", "unclaimed")},
        "joined": [name for name in begun["to_onboard"] if name not in not_joined],
        "not_joined": not_joined,
        "removed": begun["removed"] | finished["removed"],
        "machines": finished["machines"],
        "planned": [{key: order[key] for key in _OF_AN_ORDER} for order in plan["scale_up"]],
        "paused_seconds": finished["paused_seconds"],
        "unschedulable": dict(Counter(pod["code"] for pod in plan["unschedulable"])),
    }
    absent = [{"msg": f"{name} did not join: {why}", "code": "refused"} for name, why in not_joined.items()]
    errors = [*begun["errors"], *absent, *finished["errors"]]
    lines = list(_lines(results, plan, check_mode)) or [
        "The plan could not be carried out." if errors else "Nothing to buy or to give back."
    ]
    going = {each["name"] for each in (*plan["scale_down"], *_broken(plan))} if check_mode else set()
    lines += _machine_lines([each for each in results["machines"] if each["name"] not in going] + results["unclaimed"])
    return {
        "results": results,
        "lines": [f"Cluster {begun['cluster']}:", *(f"  {line}" for line in lines)],
        "findings": [Finding("", error["msg"], "", code=error["code"]) for error in errors],
    }


def _broken(plan: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [each for each in (*plan["overdue"], *plan["lost"]) if each["goes"]]


def _machine_lines(machines: list[dict[str, Any]]) -> Iterator[str]:
    """Those that do no work come first."""
    ranked = sorted(machines, key=lambda each: (each["code"] not in _IDLE, -(each["hourly_cost"] or 0)))
    for each in ranked[:_SHOWN]:
        yield f"{each['name']} stays: {each['reason']} ({each['instance_type']}, at {cost_in_words([each])})"
    if len(machines) > 1:
        listed = ", which autoscale_results lists" if len(machines) > _SHOWN else ""
        yield f"{len(machines)} machines in all{listed}, at {cost_in_words(machines)}"


def _lines(results: Mapping[str, Any], plan: Mapping[str, Any], check_mode: bool) -> Iterator[str]:
    def price(each: Mapping[str, Any]) -> str:
        return f" at {each['price']:g} {plan['currency'] or ''}".rstrip() + " an hour" if each["price"] else ""

    if check_mode:
        for order in () if results["paused_seconds"] else plan["scale_up"]:
            yield f"would buy {order['count']} x {order['instance_type']} in {order['zone']}{price(order)}"
        yield from (f"would remove {node['name']}" for node in plan["scale_down"])
        yield from (f"would remove {each['name']}: {each['reason']}" for each in _broken(plan))
    for node in results["bought"]:
        yield f"bought {node['name']}: {node['instance_type']} in {node['zone']}{price(node)}"
    yield from (f"{name} has joined" for name in results["joined"])
    yield from (f"removed {name}: {why}" for name, why in results["removed"].items())
    yield from (f"over a quota of the cloud: {quota}" for quota in results["quotas"])
    yield from (f"nothing for {pod['pod']}: {pod['reason']}" for pod in plan["unschedulable"][:_SHOWN])
    if len(plan["unschedulable"]) > _SHOWN:
        yield f"nor for {len(plan['unschedulable']) - _SHOWN} more pods, which scale_plan_info lists"
    if results["paused_seconds"]:
        yield (
            f"A machine failed to join, so nothing is bought for {math.ceil(results['paused_seconds'] / 60)} min. "
            "Once the cause is mended, autoscale_resume=true ends the pause."
        )
