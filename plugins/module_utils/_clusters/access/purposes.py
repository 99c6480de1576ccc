"""What a cluster's token can be given rights for, and what each missing right costs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ..._base.errors import InvalidInput
from ..._base.names import folded, near_miss, shown
from . import policies

MEMBER_ROLES = ("admin", "edit", "view")
OUR_MIG_CONFIG_MAP = "accelfleet-mig-config"
# The GPU Operator's namespace varies and may not exist yet, so the right is held to names: ours, the operator's own,
# and those in NVIDIA's examples.
MIG_CONFIG_MAPS = (OUR_MIG_CONFIG_MAP, "default-mig-parted-config", "custom-mig-config", "custom-mig-parted-configs")
# cluster_access takes away the purposes that its list leaves out.
ADD_PURPOSE = (
    "Add that to the purposes that it has: in cluster_access, or in onboard_purposes for an onboarded cluster."
)

_RBAC = "rbac.authorization.k8s.io"
_READ = ("get", "list")
# A server-side apply is a patch, and a create as well if the object is new.
_APPLY = ("get", "create", "patch")
_CONVERGE = (*_APPLY, "delete")
_MANAGE = (*_CONVERGE, "list")
_POLICY_KINDS = tuple(
    f"{kind}admissionpolic{end}" for kind in ("validating", "mutating") for end in ("ies", "ybindings")
)
_NOT_ENFORCED = "Grants cannot be enforced, so none can be given."
_WRITE = (*_READ, "create", "patch", "update", "delete")


@dataclass(frozen=True)
class Rule:
    """`consequence` replaces the purpose's. With `only_if_served`, a cluster that lacks the group needs no right.

    The purpose's work goes on without a `dispensable` right, which a login of an earlier release lacks.
    """

    verbs: tuple[str, ...]
    resources: tuple[str, ...]
    group: str = ""
    names: tuple[str, ...] = ()
    consequence: str = ""
    only_if_served: bool = False
    dispensable: bool = False


@dataclass(frozen=True)
class Purpose:
    """With `on_own_account`, the rules reach one object, the service account that holds them."""

    consequence: str
    rules: tuple[Rule, ...]
    optional: bool = False
    on_own_account: bool = False


_ENDS_BORROWERS = Rule(
    ("delete",), ("pods",), consequence="A pod that borrows a card can hold its node up.", dispensable=True
)
PURPOSES = {
    "discovery": Purpose(
        "The cluster's nodes and GPUs cannot be discovered.",
        (
            Rule(_READ, ("nodes",)),
            Rule(
                ("get",), ("namespaces",), consequence="The cluster cannot be identified, so it cannot be registered."
            ),
            Rule(
                ("list",),
                ("namespaces", "persistentvolumeclaims", "resourcequotas"),
                consequence="What namespaces use of their quotas cannot be shown.",
            ),
            Rule(
                ("list",),
                ("resourceslices",),
                "resource.k8s.io",
                consequence="Cards that a DRA driver hands out are not counted.",
                only_if_served=True,
            ),
            Rule(
                ("list",),
                ("daemonsets",),
                "apps",
                consequence="What DaemonSets request is not taken off the pool.",
                dispensable=True,
            ),
            Rule(
                ("list",),
                ("deployments", "statefulsets"),
                "apps",
                consequence="Whether add-ons are ready stays unknown.",
                dispensable=True,
            ),
            Rule(
                _READ,
                ("clusterversions", "infrastructures", "ingresses"),
                "config.openshift.io",
                consequence="OpenShift's version, infrastructure and apps domain stay unknown.",
                only_if_served=True,
            ),
        ),
    ),
    "projects": Purpose(
        "A project's quota cannot be set on the cluster.",
        (
            Rule((*_APPLY, "list"), ("namespaces",)),
            Rule(_MANAGE, ("resourcequotas", "limitranges")),
            Rule(("list", "get", "patch"), ("nodes",), consequence=_NOT_ENFORCED),
            Rule(_MANAGE, ("priorityclasses",), "scheduling.k8s.io", consequence=_NOT_ENFORCED),
            Rule(("get",), _POLICY_KINDS, policies.GROUP, policies.NAMES, _NOT_ENFORCED),
            Rule(("list",), ("pods",), consequence="The pods that break a grant cannot be named."),
            Rule(
                _MANAGE,
                ("networkpolicies",),
                "networking.k8s.io",
                consequence="A project cannot be closed to other projects' traffic.",
            ),
            Rule(_MANAGE, ("rolebindings",), _RBAC, consequence="A project's members cannot be given access."),
            Rule(("bind",), ("clusterroles",), _RBAC, MEMBER_ROLES, "A project's members cannot be given access."),
        ),
    ),
    "serving": Purpose(
        "Model servers cannot be deployed with this token.",
        (
            Rule(_WRITE, ("deployments",), "apps"),
            Rule(_WRITE, ("services", "configmaps")),
            Rule(
                _WRITE,
                ("horizontalpodautoscalers",),
                "autoscaling",
                consequence="A model server cannot have a range of replicas.",
            ),
            Rule(_READ, ("pods",)),
            Rule(("get",), ("pods/log",), consequence="A model server's log cannot be read."),
            Rule(_READ, ("endpointslices",), "discovery.k8s.io"),
            Rule(_READ, ("customresourcedefinitions",), "apiextensions.k8s.io"),
        ),
    ),
    "jobs": Purpose(
        "Short-lived jobs, such as a check of internet access, cannot run.",
        (
            Rule((*_CONVERGE, "list"), ("jobs",), "batch"),
            Rule(_READ, ("pods",), consequence="What a job found, or why it did not start, cannot be read."),
            Rule(("get",), ("pods/log",), consequence="What a job found, or why it did not start, cannot be read."),
        ),
    ),
    "secrets": Purpose(
        "Pull secrets and other credentials cannot be placed in namespaces.",
        (Rule(_WRITE, ("secrets",)),),
    ),
    "vector_databases": Purpose(
        "Vector databases cannot be provisioned with this token.",
        (
            Rule(_WRITE, ("clusters",), "postgresql.cnpg.io"),
            Rule(
                _WRITE,
                ("scheduledbackups",),
                "postgresql.cnpg.io",
                consequence="A vector database's backups cannot be scheduled.",
            ),
        ),
        optional=True,
    ),
    "telemetry": Purpose(
        "GPU telemetry stays empty.",
        (
            Rule(_READ, ("pods",), consequence="GPU exporters and workloads cannot be found."),
            Rule(("watch",), ("pods",), consequence="GPU hours find deleted pods only in a slower way."),
            Rule(("list",), ("events",), consequence="GPU hours miss pods that came and went between samples."),
            Rule(("get",), ("pods/proxy",)),
            Rule(_READ, ("pods",), "metrics.k8s.io", consequence="Namespaces' live CPU and memory stay empty."),
        ),
    ),
    "events": Purpose(
        "No events can be recorded for `kubectl describe` to show.",
        (
            Rule(("create", "patch"), ("events",)),
            Rule(_READ, ("events",), consequence="The warnings that explain a stuck pod cannot be read."),
        ),
        optional=True,
    ),
    "mig_read": Purpose(
        "The GPU Operator's MIG strategy, and which MIG configuration it uses, cannot be read.",
        (
            Rule(_READ, ("clusterpolicies",), "nvidia.com"),
            Rule(("get",), ("configmaps",), "", MIG_CONFIG_MAPS, "How each card is partitioned cannot be read."),
            Rule(("list",), ("pods",), consequence="A MIG plan cannot name the workloads that it would stop."),
        ),
        optional=True,
    ),
    "mig_write": Purpose(
        "Partitioning can be shown and planned, but not applied.",
        (
            Rule(("get", "patch"), ("nodes",)),
            # To refuse a node that is busy.
            Rule(("list",), ("pods",)),
            _ENDS_BORROWERS,
            Rule(_APPLY, ("configmaps",), "", (OUR_MIG_CONFIG_MAP,), "No new MIG layout can be added."),
            Rule(
                ("patch",),
                ("clusterpolicies",),
                "nvidia.com",
                consequence="A GPU Operator that reads another MIG configuration cannot be switched to ours.",
            ),
        ),
        optional=True,
    ),
    "drain": Purpose(
        "node_hold cannot hold a node, and the repartition playbook cannot drain one.",
        (
            Rule(("get", "patch"), ("nodes",)),
            Rule(("list",), ("pods",)),
            Rule(("list",), ("persistentvolumes",), consequence="The volumes that are tied to a node cannot be seen."),
            Rule(("create",), ("pods/eviction",)),
            _ENDS_BORROWERS,
        ),
        optional=True,
    ),
    "autoscale": Purpose(
        "No scale plan can be made.",
        (
            Rule(("list",), ("pods",)),
            Rule(("list",), ("daemonsets",), "apps"),
            Rule(("list",), ("poddisruptionbudgets",), "policy"),
            Rule(
                ("list",),
                ("persistentvolumes",),
                consequence="The volumes that are tied to a node cannot be seen, so no node is given back.",
            ),
            Rule(("delete",), ("nodes",), consequence="The Node of a machine that is given back cannot be deleted."),
        ),
        optional=True,
    ),
    "extended_resources": Purpose(
        "Extended resources cannot be put on nodes, mended or taken away.",
        (Rule(("patch",), ("nodes/status",)),),
        optional=True,
    ),
    "renewal": Purpose(
        "The token cannot renew itself, so it must be replaced before it expires.",
        (Rule(("create",), ("serviceaccounts/token",)),),
        optional=True,
        on_own_account=True,
    ),
}


def purposes_from(names: Iterable[str]) -> tuple[str, ...]:
    """Each once, in the table's order."""
    asked = {purpose for name in names for purpose in _meant_by(str(name))}
    if not asked:
        raise InvalidInput(f"purposes is empty. Name `all`, or some of: {', '.join(PURPOSES)}.")
    return tuple(purpose for purpose in PURPOSES if purpose in asked)


def _meant_by(name: str) -> list[str]:
    if meant := [purpose for purpose in PURPOSES if folded(name) in (folded(purpose), "all")]:
        return meant
    known = (*PURPOSES, "all")
    close = near_miss(name, known)
    advice = f"Did you mean {close}?" if close else f"There are: {', '.join(known)}."
    raise InvalidInput(f"purposes has {shown(name)}, which is not a purpose. {advice}")
