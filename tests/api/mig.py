"""What the MIG tests share: a registered cluster of simulated GPU nodes, and ways to look at it."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._mig.journal import JOURNAL

from tests.unit.hardware.nodes import A100

from .logins import login

PROD = {"cluster": "prod"}
SMALL, LARGE = f"{A100}/1g.10gb", f"{A100}/3g.40gb"
SEVEN, TWO = {"1g.10gb": 7}, {"3g.40gb": 2}
PURPOSES = "discovery", "projects", "mig_read", "mig_write", "drain"


def register(fleet, plane, stack, purposes=PURPOSES, **options):
    """With every GPU node in the pool."""
    stack.mount_delay, stack.reaction_delay, stack.advertise_delay = 0, 0.05, 0.1
    fleet.fleet_store()
    fleet.cluster(name="prod", **{"allow_repartitioning": True, **login(plane, *purposes), **options})
    fleet.serving_pool(**PROD, nodes=list(stack.nodes))


def cards(*layouts):
    return [{"index": n, **({"whole": True} if it is None else {"slices": it})} for n, it in enumerate(layouts)]


def plan(fleet, node, *layouts, **options):
    return fleet.mig_plan(**PROD, node=node, cards=cards(*layouts), **options)


def failure(call, **options):
    with pytest.raises(FleetError) as caught:
        call(**PROD, **options)
    return caught.value


def info(fleet, node):
    return fleet.mig_info(**PROD, node=node)["nodes"][0]


def held(plane, node):
    """Whether it is cordoned, and whether it has a journal."""
    found = plane.admin.get(f"/api/v1/nodes/{node}")
    return found["spec"].get("unschedulable", False), JOURNAL in found["metadata"].get("annotations", {})


def label(plane, node, name, value):
    plane.admin.merge_patch(f"/api/v1/nodes/{node}", {"metadata": {"labels": {f"nvidia.com/{name}": value}}})


def start(plane, pod):
    return plane.admin.create(f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods", pod)
