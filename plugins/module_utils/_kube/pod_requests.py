"""What a pod asks for, as the scheduler and a ResourceQuota count it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from .._base.errors import InvalidInput
from .._base.quantities import quantity

# In thousandths, the finest that Kubernetes keeps. `+` sums two of them, and `|` takes the larger of each resource.
_Amounts = Counter[str]
_MOST = (2**63 - 1) * 1000
# The field selector for pods that hold their resources.
UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


def is_finished(pod: Mapping[str, Any]) -> bool:
    """Such a pod holds nothing. One that is being deleted still does."""
    return (pod.get("status") or {}).get("phase") in ("Succeeded", "Failed")


def requests_of(pod: Mapping[str, Any]) -> dict[str, int]:
    """CPU in thousandths, the rest in units or bytes. A request of 0 is left out."""
    spec = pod.get("spec") or {}
    total = _of_containers(spec, pod.get("status") or {})
    own = spec.get("resources") or {}
    for name, amount in _amounts(own.get("limits")).items():
        if name not in total or name.startswith("hugepages-"):
            total[name] = amount
    for name, amount in _amounts(own.get("requests")).items():
        total[name] = amount
    total += _amounts(spec.get("overhead"))
    return {name: amount if name == "cpu" else -(-amount // 1000) for name, amount in total.items()}


def _of_containers(spec: Mapping[str, Any], status: Mapping[str, Any]) -> _Amounts:
    """The most at any time: an init container runs beside the sidecars before it, the others beside all of them."""
    states = {
        each["name"]: each for key in ("containerStatuses", "initContainerStatuses") for each in status.get(key) or ()
    }
    infeasible = any(
        each.get("type") == "PodResizePending" and each.get("reason") == "Infeasible"
        for each in status.get("conditions") or ()
    )

    def held_by(container: Mapping[str, Any]) -> _Amounts:
        """While it is resized in place, the larger of old and new, unless the node has refused the new."""
        state = states.get(container.get("name"), {})
        if "resources" not in state:
            return _asked_by(container)
        given = _amounts(state["resources"].get("requests")) | _amounts(state.get("allocatedResources"))
        return given if infeasible else given | _asked_by(container)

    running: _Amounts = Counter()
    starting: _Amounts = Counter()
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            running += held_by(container)
        else:
            starting |= running + _asked_by(container)
    for container in spec.get("containers") or ():
        running += held_by(container)
    running |= starting
    return running


def _asked_by(container: Mapping[str, Any]) -> _Amounts:
    resources = container.get("resources") or {}
    return _amounts({**(resources.get("limits") or {}), **(resources.get("requests") or {})})


def _amounts(quantities: Mapping[str, Any] | None) -> _Amounts:
    return Counter({name: _thousandths(str(text)) for name, text in (quantities or {}).items()})


@lru_cache(maxsize=4096)
def _thousandths(text: str) -> int:
    try:
        return min(math.ceil(quantity(text) * 1000), _MOST)
    except InvalidInput:
        # The API takes 1e200, and one such pod must not keep the others from being counted.
        return _MOST
