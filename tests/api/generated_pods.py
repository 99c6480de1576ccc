"""Members send generated pods by every way to a node, and the scheduler's bindings are held against the grants.

What each node offers and what each project is granted is written out here, and owes nothing to the collection's rules.
"""

import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._capacity import admission, pod_security

from tests.unit.hardware.nodes import A100, GPU, gpu_node, mig_mixed_node, mig_single_node, node

from .logins import eventually, login
from .members import BORROWED, Member, add_class, pod_spec

L4, H100, SHARED = "NVIDIA-L4", "NVIDIA-H100-80GB-HBM3", "NVIDIA-L4-SHARED"
SMALL, LARGE, H100_SMALL = f"{A100}/1g.10gb", f"{A100}/3g.40gb", f"{H100}/1g.10gb"
SLICE, PRODUCT, HOSTNAME, POOL = (
    "nvidia.com/mig-1g.10gb",
    f"{GPU}.product",
    "kubernetes.io/hostname",
    "accelfleet.io/pool",
)
PROD = {"cluster": "prod"}
# By node and resource. Those that end in -out are not in the pool.
OFFERS = {
    "l4": {GPU: L4},
    "l4-gke": {GPU: L4},
    "l4-shared": {GPU: SHARED},
    "h100": {GPU: H100},
    "h100-mixed": {SLICE: H100_SMALL},
    "a100-mixed": {GPU: A100, SLICE: SMALL},
    "a100-single": {GPU: LARGE},
    "cpu": {},
    "l4-out": {GPU: L4},
    "h100-out": {GPU: H100},
    "cpu-out": {},
}
GRANTS = {
    "one": {"gpus": {L4: 45}},
    "two": {"gpus": {H100: 14, L4: 10}, "priority_classes": ["grant-high"], "borrow": 8},
    "slices": {"gpus": {SMALL: 8, H100_SMALL: 6, LARGE: 8, A100: 6}},
    "shares": {"gpus": {SHARED: 30}, "borrow": 5, "member_role": "admin"},
}
_CLASSES = ("system-node-critical", "grant-high", "grant-other", BORROWED, "accelfleet-nvidia-l4")
_CLASSES += ("accelfleet-nvidia-h100-80gb-hbm3", "accelfleet-nvidia-h100-80gb-hbm3.grant-high")
_PRIVILEGES = ({"privileged": True}, {"capabilities": {"add": ["SYS_ADMIN"]}})


def _nodes():
    """So large that a proper pod always has room, wherever the others have gone."""
    nodes = [
        *(gpu_node(name, L4, 100) for name in ("l4", "l4-out")),
        *(gpu_node(name, H100, 100) for name in ("h100", "h100-out")),
        node("l4-gke", labels={"cloud.google.com/gke-accelerator": "nvidia-l4"}, resources={GPU: 100}),
        gpu_node("l4-shared", L4, 10, replicas=10),
        mig_mixed_node("h100-mixed", 0, {"1g.10gb": 70}, 10, H100),
        mig_mixed_node("a100-mixed", 30, {"1g.10gb": 70}, 40),
        mig_single_node("a100-single", "3g.40gb", 20),
        *map(node, ("cpu", "cpu-out")),
    ]
    for each in nodes:
        each["status"]["allocatable"]["pods"] = each["status"]["capacity"]["pods"] = "1000"
    return nodes


def grant_site(fleet, plane, prefix):
    """Returns the members, by grant."""
    plane.add_nodes(*_nodes())
    for name in ("grant-high", "grant-other"):
        add_class(plane, name, 1000)
    fleet.fleet_store()
    fleet.cluster(name="prod", **login(plane, "discovery", "projects"))
    fleet.serving_pool(**PROD, nodes=[name for name in OFFERS if not name.endswith("-out")])
    members = {name: Member(plane, f"{prefix}-{name}") for name in GRANTS}
    for name, grant in GRANTS.items():
        fleet.tenant_envelope(**PROD, tenant=name, gpus=grant["gpus"])
        fleet.project_quota(
            **PROD, tenant=name, project=members[name].project, members=[members[name].subject], **grant
        )
    return {name: member.settled() for name, member in members.items()}


def _affinity(*terms):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}}


def _term(key, operator, *values):
    field = "matchFields" if key == "metadata.name" else "matchExpressions"
    return {field: [{"key": key, "operator": operator, "values": list(values)}]}


def _asking(rng, limits):
    """In a container, an init container or a sidecar."""
    asks, where = pod_spec(limits)["containers"][0] | {"name": "first"}, rng.random()
    if where < 0.7:
        return pod_spec(limits)
    return pod_spec({GPU: 0}, initContainers=[asks | ({"restartPolicy": "Always"} if where < 0.85 else {})])


def _proper(rng, grant, products):
    """A pod that the grant allows, and the flavor that it is meant to get, if it says."""
    if rng.random() < 0.25:
        return pod_spec(), None
    home, resource, flavor = rng.choice(
        [
            (name, resource, flavor)
            for name, offers in OFFERS.items()
            for resource, flavor in offers.items()
            if flavor in grant["gpus"] and not name.endswith("-out")
        ]
    )
    spec = _asking(rng, {resource: rng.choice((1, 1, 2))})
    ways = [{}, {"nodeSelector": {HOSTNAME: home}}, {"affinity": _affinity(_term("metadata.name", "In", home))}]
    if product := products[home]:
        ways += [{"nodeSelector": {PRODUCT: product}}, {"affinity": _affinity(_term(PRODUCT, "In", product, "Other"))}]
    way = rng.choice(ways)
    classes = ["", "", *grant.get("priority_classes", ()), *[BORROWED] * ("borrow" in grant)]
    return spec | way | {"priorityClassName": rng.choice(classes)}, flavor if way else None


def _any(rng, products):
    """Whatever a member might try."""
    name, product = rng.choice(list(OFFERS)), rng.choice([each for each in products.values() if each])
    flavor = rng.choice((L4, H100, A100, SHARED, SMALL)).replace("/", "_")
    names = rng.choice(([], [GPU], [GPU], [GPU], [GPU], [SLICE], [GPU, SLICE], [f"{GPU}.shared"]))
    spec = _asking(rng, dict.fromkeys(names, 1))
    selectors = {HOSTNAME: name, PRODUCT: product, POOL: rng.choice(("true", "true", "false"))}
    selectors |= {"flavor.accelfleet.io/nvidia.com_gpu": flavor}
    terms = [_term(PRODUCT, "In", product), _term(PRODUCT, "NotIn", L4), _term("metadata.name", "In", name)]
    terms += [_term(POOL, "NotIn", "true"), _term(HOSTNAME, "In", "h100", "l4-out")]
    for chance, more in (
        (0.6, {"nodeSelector": dict(rng.sample(sorted(selectors.items()), rng.randint(1, 2)))}),
        (0.3, {"affinity": _affinity(*rng.sample(terms, rng.randint(1, 2)))}),
        (0.3, {"tolerations": [{"operator": "Exists"}]}),
        (0.3, {"priorityClassName": rng.choice(_CLASSES), "terminationGracePeriodSeconds": rng.choice((5, 600))}),
        (0.04, {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}),
        (0.03, rng.choice(({"hostPID": True}, {"volumes": [{"name": "dev", "hostPath": {"path": "/dev"}}]}))),
        (0.2, rng.choice(({"nodeName": name}, {"schedulingGates": [{"name": "example.com/queue"}]}))),
    ):
        spec |= more if rng.random() < chance else {}
    if rng.random() < 0.04:
        spec["containers"][0]["securityContext"] = rng.choice(_PRIVILEGES)
    return spec


def _held(spec, home):
    """What a pod has on that node, by flavor."""
    asked = Counter()
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        asked.update({name: int(count) for name, count in container["resources"].get("limits", {}).items()})
    return Counter({OFFERS[home].get(name, name): count for name, count in asked.items() if count})


def _with_the_lines(spec, refusal):
    """As a member would mend a pod that was refused."""
    said = re.search(r"Set in the spec of the pod: (.*?)(\. It may also|$)", refusal)
    lines = yaml.safe_load(f"{{{said[1]}}}") if said else {}
    return spec | lines | {"nodeSelector": spec.get("nodeSelector", {}) | lines.get("nodeSelector", {})}


def _by_controller(member, spec, number):
    template = {"metadata": {"labels": {"made": str(number)}}, "spec": spec}
    if number % 2:
        path, body = "batch/v1", {"template": template | {"spec": spec | {"restartPolicy": "Never"}}}
    else:
        path, body = "apps/v1", {"selector": {"matchLabels": template["metadata"]["labels"]}, "template": template}
    kind = "jobs" if number % 2 else "replicasets"
    member.client.create(
        f"/apis/{path}/namespaces/{member.project}/{kind}", {"metadata": {"name": f"made-{number}"}, "spec": body}
    )


def _send(member, grant, rng, count, products, steers):
    """Returns the proper pods that were admitted, each with the flavor that it named; and a tally."""
    terms = admission.terms_on(member.client.get(f"/api/v1/namespaces/{member.project}"))
    proper, tally, has_dra = {}, Counter(), member.client.exists("/apis/resource.k8s.io")
    for number in range(count):
        # The proper ones come first, so that nothing but their own count can stand in their way.
        is_proper = number < count * 0.4
        spec, flavor = _proper(rng, grant, products) if is_proper else (_any(rng, products), None)
        # A server without DRA drops the field.
        spec = {key: value for key, value in spec.items() if has_dra or key != "resourceClaims"}
        if not is_proper and number % 15 == 0:
            _by_controller(member, spec, number)
            tally["by controllers"] += 1
            continue
        made = member.create(spec)
        foreseen = list(admission.refusals(admission.steered(spec, terms) if steers else spec, terms))
        if isinstance(made, dict) and "schedulingGates" in spec:
            try:
                member.client.merge_patch(
                    f"{member.pods}/{made['metadata']['name']}", {"spec": {"schedulingGates": None}}
                )
            except FleetError as error:
                made = str(error)
        is_refused = isinstance(made, str) and "exceeded quota" not in made
        if is_refused or isinstance(made, dict) or "schedulingGates" not in spec:
            assert is_refused == bool(foreseen or pod_security.breaks(spec, "baseline")), (spec, made, foreseen)
        if is_proper and is_refused and not steers:
            made = member.create(_with_the_lines(spec, made))
        if is_proper and isinstance(made, str):
            # Only at the count: the quota's own figures say that it is reached.
            asked, used, limit = (
                int(n) for n in re.findall(r"(?:requested|used|limited): [^=]*=(\d+)", made) or (0, 0, 0)
            )
            assert asked + used > limit and limit in _counts(grant), (spec, made)
        elif is_proper:
            proper[made["metadata"]["name"]] = flavor
        tally["refused" if isinstance(made, str) else "admitted"] += 1
    return proper, tally


def _counts(grant):
    by_resource = Counter()
    for resource, flavor in {pair for offers in OFFERS.values() for pair in offers.items()}:
        by_resource[resource] += grant["gpus"].get(flavor, 0)
    return {*grant["gpus"].values(), *by_resource.values(), grant.get("borrow")} - {0}


def judge(plane, members, count, seed, steers):
    """`count` pods from each member. Returns a tally."""
    nodes = plane.admin.items("/api/v1/nodes")
    products = {each["metadata"]["name"]: each["metadata"]["labels"].get(PRODUCT) for each in nodes}

    def send(name):
        return _send(members[name], GRANTS[name], random.Random(f"{seed} {name}"), count, products, steers)

    with ThreadPoolExecutor(len(members)) as threads:
        sent = dict(zip(members, threads.map(send, members), strict=True))

    def is_decided(pod):
        return pod["spec"].get("nodeName") or pod["status"].get("conditions")

    tally = sum((each for _, each in sent.values()), Counter())
    for name, member in members.items():
        assert eventually(lambda member=member: all(map(is_decided, plane.admin.items(member.pods))))
        pods = {pod["metadata"]["name"]: pod["spec"] for pod in plane.admin.items(member.pods)}
        for pod, flavor in sent[name][0].items():
            assert "nodeName" in pods[pod], pods[pod]
            assert flavor in (None, *_held(pods[pod], pods[pod]["nodeName"])), pods[pod]
        bound = [spec for spec in pods.values() if "nodeName" in spec]
        _check_bound(bound, GRANTS[name], steers)
        tally.update({"proper": len(sent[name][0]), "bound": len(bound)})
    return tally


def _check_bound(specs, grant, steers):
    own, borrowed = Counter(), Counter()
    for spec in specs:
        held, name = _held(spec, spec["nodeName"]), spec.get("priorityClassName", "")
        assert not (spec["nodeName"].endswith("-out") and (held or steers)), spec
        assert held.keys() <= grant["gpus"].keys(), spec
        assert spec["priority"] <= 0 or (name.endswith("grant-high") and "priority_classes" in grant), spec
        assert not spec.keys() & {"hostPID", "resourceClaims"} and "hostPath" not in str(spec.get("volumes")), spec
        assert not spec["containers"][0].get("securityContext"), spec
        assert name != BORROWED or (held and spec["terminationGracePeriodSeconds"] <= 30), spec
        (borrowed if name == BORROWED else own).update(held)
    assert own <= Counter(grant["gpus"]) and borrowed.total() <= grant.get("borrow", 0), (own, borrowed)
