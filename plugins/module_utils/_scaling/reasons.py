"""Why nothing is bought for a pod."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import compress

from .._capacity.amounts import in_words
from .._kube.node_resources import is_fpga
from .._resources.instance_types import OUR_LABEL
from .._resources.names import is_a_plugins, is_extended
from .free_capacity import FreeCapacity
from .matching import untolerated
from .model import ARCH, DISK, MEMORY, NodeTemplate, Requirement, Rules, Shape, Why


class Reasons:
    """`defined` are the resources of the definitions that are attached to the cluster."""

    def __init__(self, templates: Sequence[NodeTemplate], capacity: FreeCapacity, defined: Collection[str]) -> None:
        self._templates, self._defined = templates, defined
        self._offered = {name for template in templates for name, amount in template.allocatable.items() if amount}
        self._capacity = capacity.copy()
        self._capacity.open[:] = True
        self._usual = self._capacity.copy()
        self._capacity.foreign = None

    def unhostable(self, shape: Shape) -> Why:
        capacity, templates = self._capacity, self._templates
        if not templates:
            return Why("no_type", "The provider offers no instance type.")
        if barred := self._barred(shape):
            return barred
        if missing := [name for name, _ in shape.requests if name not in self._offered]:
            return self._not_offered(missing[0])
        selected = capacity.selected(shape.rules)
        if not selected.any():
            unmet = self._unmet(shape.rules)
            by_type = "node.kubernetes.io/instance-type" in unmet
            remedy = f"Under K3s, select a type by {OUR_LABEL}" if by_type else "node_labels gives new nodes labels"
            return Why("selector", f"No new node would {unmet}. {remedy}.")
        if not capacity.admitted(shape.rules).any():
            key, value, effect = untolerated(templates[int(selected.argmax())].taints, shape.rules.tolerations)[0]
            return Why("taint", f"It does not tolerate {key}={value}:{effect}, which new nodes get.")
        welcoming = capacity.welcoming(shape)
        if not welcoming.any():
            return Why("no_type", "A DaemonSet would take its host port on every new node.")
        for name, amount in shape.requests:
            if amount > (most := max(0, int(capacity.free[name][welcoming].max()))):
                has = f"the most that a node it may run on would have free is {_amount(name, most)}"
                return Why("too_large", f"It asks for {_amount(name, amount)} of {name}, and {has}.")
        asked = ", ".join(f"{name} {_amount(name, amount)}" for name, amount in shape.requests)
        return Why("too_large", f"No type that it may run on has all of this at once: {asked}.")

    def _barred(self, shape: Shape) -> Why | None:
        """Of the types that would do, the cheapest of those that come nearest to being bought."""
        found = [
            (why.code == "no_type", bool(template.barred), not is_usual, template.price, why)
            for template, is_usual in compress(
                zip(self._templates, self._usual.fitting(shape), strict=True), self._capacity.fitting(shape)
            )
            if (why := template.barred if is_usual else _foreign(template))
        ]
        return min(found)[-1] if found else None

    def _not_offered(self, name: str) -> Why:
        if name in self._defined:
            return Why("no_type", f"The definition of {name} gives it to no type in the catalog. Mend its mapping.")
        if is_extended(name) and not is_a_plugins(name) and not is_fpga(name):
            remedy = "Add one with extended_resource_definition, and attach it with the cluster's extended_resources."
            return Why("no_definition", f"It asks for {name}, for which the cluster has no definition. {remedy}")
        return Why("no_type", f"It asks for {name}, which no type in the catalog would have as a new node.")

    def _unmet(self, rules: Rules) -> str:
        terms = rules.affinity or ()
        for each in (*rules.selector, *(terms[0] if len(terms) == 1 else ())):
            if not self._capacity.selected(Rules((each,))).any():
                return f"meet {_requirement(each)}"
        return "meet all of its node selector and affinity"


def _foreign(template: NodeTemplate) -> Why:
    architecture = template.labels[ARCH]
    return Why(
        "no_type",
        f"{template.instance_type} in {template.zone} would do, but it is {architecture}, "
        "and no worker of the cluster is. "
        f"If the image runs on it, let the pod select {ARCH}={architecture}, or add that to architectures.",
    )


def _requirement(requirement: Requirement) -> str:
    key, operator, values = requirement
    return f"{key}={values[0]}" if operator == "In" and len(values) == 1 else f"{key} {operator} {list(values[:5])}"


def _amount(name: str, amount: int) -> str:
    return in_words(MEMORY if name == DISK else name, amount)
