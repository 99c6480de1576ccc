"""Bursts, and autoscale's two steps, on the real API server and the fake AWS. The test plays the kubelets."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access import purposes
from ansible_collections.accelfleet.core.plugins.module_utils._kube import drains, holds
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds import adapters
from ansible_collections.accelfleet.core.plugins.module_utils._providers.records import DEVICE, MACHINE
from ansible_collections.accelfleet.core.plugins.module_utils._providers.snapshot import Snapshot
from ansible_collections.accelfleet.core.plugins.module_utils._roles.autoscale import removal
from ansible_collections.accelfleet.core.plugins.module_utils._roles.autoscale.summary import summarise
from ansible_collections.accelfleet.core.plugins.module_utils._scaling import runs

from tests.clouds.aws_fixtures import aws_fixture  # noqa: F401
from tests.unit.fleet.test_cloud_nodes import _no_pauses, east  # noqa: F401
from tests.unit.hardware.nodes import gpu_node, node
from tests.unit.roles.report.fleets import ASSETS
from tests.unit.scaling.machines import DONGLE, GPU
from tests.unit.scaling.pods import HOSTNAME, pod
from tests.unit.store.backends import Killed

from .logins import eventually, login
from .members import BORROWED, Member, pod_spec
from .scheduler_judge import PODS, daemon_set

PURPOSES = ("discovery", "projects", "autoscale", "drain")
INVENTORY = {"inventory_clusters": ["prod"], "inventory_reads_store": True}
BIG = "1500m"
VOLUMES = "/api/v1/persistentvolumes"


@pytest.fixture
def prod(fleet, plane, east, monkeypatch):  # noqa: F811
    # Each step would make botocore's clients anew, which is half of these tests' time.
    with fleet.opened() as store:
        cloud = adapters.launcher(store, Snapshot(store).profile("east"))
    monkeypatch.setattr(adapters, "launcher", lambda *_: cloud)
    monkeypatch.setattr(drains, "_BINDING_SECONDS", 0)
    fleet.cluster(name="prod", **login(plane, *PURPOSES))
    fleet.autoscale_policy(cluster="prod", max_nodes=2, min_age="0", instance_types=["m5.large"])
    return fleet


@pytest.fixture
def step(prod, tmp_path):
    def step(name, run="one", **options):
        (tmp_path / run).mkdir(exist_ok=True)
        given = {"cluster": "prod", "step": name, "run": str(tmp_path / run), **INVENTORY, **options}
        return prod.autoscale_step(**given)["outcome"]

    return step


def ask_for(plane, *names):
    for name in names:
        plane.admin.create(PODS, pod(name, BIG, owner=None))


def joined(step, plane):
    """A machine that was bought for a pod that has gone again."""
    ask_for(plane, "gone")
    (name,) = step("begin")["to_onboard"]
    plane.admin.delete(f"{PODS}/gone", gracePeriodSeconds=0)
    plane.add_nodes(node(name, "2", "7Gi"))
    step("finish", joined=[name])
    return name


def is_at_work(plane, name):
    found = plane.admin.get(f"/api/v1/nodes/{name}")
    return not found["spec"].get("unschedulable") and not holds.hold_of(found)


def reasons(outcome):
    return [(each["code"], each["reason"]) for each in outcome["machines"]]


def go_silent(plane, name, minutes):
    since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 60 * minutes))
    silent = {"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown", "lastTransitionTime": since}
    plane.admin.merge_patch(f"/api/v1/nodes/{name}/status", {"status": {"conditions": [silent]}})


@pytest.fixture
def add_volume(plane):
    """As K3s's local-path makes one."""
    made = []

    def add(home, key=HOSTNAME):
        term = {"matchExpressions": [{"key": key, "operator": "In", "values": [home]}]}
        spec = {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": "/var/lib/rancher/k3s/storage/results"},
            "claimRef": {"namespace": "default", "name": "results"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        }
        made.append(plane.admin.create(VOLUMES, {"metadata": {"generateName": "results-"}, "spec": spec}))

    yield add
    for path in (f"{VOLUMES}/{each['metadata']['name']}" for each in made):
        plane.admin.merge_patch(path, {"metadata": {"finalizers": None}})
        plane.admin.delete(path)


def test_a_burst_lets_a_tenants_pod_pend_and_is_bounded_by_the_limits(prod, plane):
    prod.extended_resource_definition(name="dongles", resource=DONGLE, mapping={"m5.large": 2})
    prod.cluster(name="prod", extended_resources=["dongles"])
    team = {"cluster": "prod", "tenant": "vision"}
    too_much = prod.refusal("tenant_envelope", "exceeds_pool", **team, burst=f"{DONGLE}=5")
    assert "5 would be granted (vision 5), out of 4" in too_much
    assert prod.tenant_envelope(**team, burst=f"CPU=4; {DONGLE}=4")["envelope"]["burst"]["resources"] == {DONGLE: 4}
    prod.refusal("project_quota", "exceeds_envelope", **team, project="bursting", burst={"cpu": 5})

    prod.project_quota(**team, project="bursting", burst={"cpu": 2, "resources": {DONGLE: 3}})

    hard = plane.admin.get("/api/v1/namespaces/bursting/resourcequotas/accelfleet")["spec"]["hard"]
    assert hard[f"requests.{DONGLE}"] == "3" and "requests.cpu" not in hard
    assert prod.capacity_info(cluster="prod")["shortfall"] == []
    assert "2 cpu, 2 example.com/dongle more than" in str(
        prod.autoscale_policy(cluster="prod", max_nodes=1)["warnings"]
    )
    assert prod.tenant_envelope(**team, burst=f"cpu=3, {DONGLE}=3")["changed"]
    prod.refusal("autoscale_policy", "in_use", cluster="prod", state="absent")
    prod.refusal("autoscale_policy", "invalid_input", cluster="prod", max_nodes="")


def test_a_bursts_pod_gets_the_card_that_is_bought_for_it_and_a_borrower_neither_buys_nor_keeps_one(step, prod, plane):
    prod.autoscale_policy(cluster="prod", instance_types=["g6.xlarge"])
    member, team = Member(plane, "bursting-cards"), {"cluster": "prod", "tenant": "vision", "burst": "L4=1"}
    prod.tenant_envelope(**team)
    prod.project_quota(**team, project=member.project, members=[member.subject], borrow=1)
    own = pod_spec({GPU: 1}, terminationGracePeriodSeconds=0)
    member.settled().create(own | {"priorityClassName": BORROWED}, "lent")
    plan = step("begin", check_mode=True)["plan"]
    assert (plan["scale_up"], [each["code"] for each in plan["unschedulable"]]) == ([], ["borrows"])

    member.client.delete(f"{member.pods}/lent")
    member.settled(used=0).create(own, "own")
    (name,) = step("begin")["to_onboard"]
    labels = prod.device_node_info(name=name)["devices"][0]["labels"]
    plane.add_nodes(gpu_node(name, "NVIDIA-L4", 1, cpu="4", memory="15Gi", labels=labels))
    assert eventually(lambda: member.node_of("own")) == name
    step("finish", joined=[name])
    assert "flavor.accelfleet.io/nvidia.com_gpu" in plane.admin.get(f"/api/v1/nodes/{name}")["metadata"]["labels"]

    member.client.delete(f"{member.pods}/own")
    assert member.run(own | {"priorityClassName": BORROWED}) == name
    assert list(step("begin")["removed"]) == [name]


def test_runs_at_once_buy_once_and_never_past_the_limit(step, plane, east, tmp_path):  # noqa: F811
    ask_for(plane, "a", "b", "c")
    assert step("begin", check_mode=True)["plan"]["scale_up"][0]["count"] == 2 and east.instances() == []

    with ThreadPoolExecutor() as pool:
        outcomes = dict(zip("xyz", pool.map(lambda run: step("begin", run), "xyz"), strict=True))

    (winner,) = (run for run, outcome in outcomes.items() if not outcome["busy"])
    assert len(east.instances()) == len(outcomes[winner]["to_onboard"]) == 2
    assert [each["code"] for each in outcomes[winner]["plan"]["unschedulable"]] == ["limit"]
    # Its playbook is killed. The next run takes up its machines.
    (tmp_path / winner).rmdir()
    later = step("begin", "later")
    assert (later["bought"], later["to_onboard"]) == ([], outcomes[winner]["to_onboard"])


def test_a_machine_that_fails_to_join_is_removed_and_buying_pauses(step, prod, plane, east):  # noqa: F811
    ask_for(plane, "a")
    names = step("begin")["to_onboard"]

    assert list(step("finish", not_joined=names)["removed"]) == names

    assert east.instances() == [] and prod.device_node_info()["devices"] == []
    assert step("begin")["bought"] == [] and 590 < step("finish")["paused_seconds"] <= 600
    names = step("begin", resume=True)["to_onboard"]
    assert len(east.instances()) == 1
    # No run came back for it.
    foreseen = step("begin", join_timeout="0", check_mode=True)
    about_it = [line for line in summarise(foreseen, foreseen, {}, True)["lines"] if names[0] in line]
    assert [line.partition(":")[0] for line in about_it] == [f"  would remove {names[0]}"]
    later = step("begin", join_timeout="0")
    assert list(later["removed"]) == names and east.instances() == []
    assert [error["code"] for error in later["errors"]] == ["timeout"]


def test_a_typo_is_named_before_anything_is_bought(prod):
    assert "Did you mean ubuntu-24.04?" in prod.refusal(
        "autoscale_policy", "not_found", cluster="prod", image="ubuntu-24.4"
    )
    assert "Did you mean cpu?" in prod.refusal(
        "tenant_envelope", "exceeds_pool", cluster="prod", tenant="vision", burst="cpus=1"
    )
    assert "avoid has m5.lrge," in str(prod.autoscale_policy(cluster="prod", avoid=["m5.lrge", "c5.*"])["warnings"])


def test_a_definition_for_a_type_that_is_yet_to_be_bought_is_not_called_wrong(prod, plane):
    plane.add_nodes(node("own", "2", "7Gi"))
    prod.cluster(name="prod", **login(plane, *PURPOSES, "extended_resources"))
    prod.extended_resource_definition(name="dongles", resource=DONGLE, mapping={"m5.large": 2})
    prod.cluster(name="prod", extended_resources=["dongles"])
    prod.autoscale_policy(cluster="prod", instance_types=["c5.large"])
    assert "Mend the mapping" in str(prod.extended_resource_sync(cluster="prod"))
    prod.autoscale_policy(cluster="prod", instance_types=["m5.large"])
    assert "Mend the mapping" not in str(prod.extended_resource_sync(cluster="prod"))


def test_a_type_that_is_out_of_stock_is_bought_in_another_zone(step, plane, east):  # noqa: F811
    ask_for(plane, "a")
    east.fail("RunInstances", "InsufficientInstanceCapacity", status=400, times=1)
    assert [each["zone"] for each in step("begin")["bought"]] == ["us-east-1b"]
    assert len(east.instances()) == 1


def test_a_reclaimed_machine_loses_its_node_and_record_but_a_silent_one_stays(step, prod, plane, east):  # noqa: F811
    name = joined(step, plane)
    go_silent(plane, name, 1)
    # Without its tags it is still the same machine.
    east.client().delete_tags(Resources=[east.instances()[0]["id"]], Tags=[{"Key": "accelfleet-owner"}])
    assert step("begin")["removed"] == {}
    east.client().terminate_instances(InstanceIds=[east.instances()[0]["id"]])

    assert "taken its machine back" in step("begin")["removed"][name]

    assert not plane.admin.find(f"/api/v1/nodes/{name}") and prod.device_node_info()["devices"] == []


@pytest.mark.parametrize("killed_in", ["release_from_pool", "end_machine"])
def test_a_removal_that_was_killed_is_finished(step, plane, east, monkeypatch, killed_in):  # noqa: F811
    name = joined(step, plane)

    def die(*_, **__):
        raise Killed

    with monkeypatch.context() as patch, suppress(Killed):
        patch.setattr(removal, killed_in, die)
        step("begin")
    assert plane.admin.get(f"/api/v1/nodes/{name}")["spec"]["unschedulable"]

    assert list(step("begin")["removed"]) == [name]

    assert east.instances() == [] and eventually(lambda: not plane.admin.find(f"/api/v1/nodes/{name}"))


def test_a_removal_that_0_4_0_began_is_finished_unless_the_node_is_in_use(step, prod, plane):
    name = joined(step, plane)

    def removed_after(*fields):
        plane.admin.merge_patch(f"/api/v1/nodes/{name}", {"spec": {"unschedulable": True}})
        with prod.opened() as store:
            store.write(runs.RUN, "prod", store.get(runs.RUN, "prod"), {field: [name] for field in fields})
        removed = list(step("begin", min_age="1h")["removed"])
        with prod.opened() as store:
            assert not runs.last_run(store, "prod").keys() & set(fields)
        return removed

    assert removed_after("cordoned") == [] and is_at_work(plane, name)
    plane.admin.create(PODS, pod("late", on=name, owner=None))
    assert removed_after("cordoned", "leaving") == [] and is_at_work(plane, name)
    plane.admin.delete(f"{PODS}/late", gracePeriodSeconds=0)
    assert removed_after("cordoned", "leaving") == [name]


def test_a_pod_moves_and_its_node_goes_once_the_login_may_list_volumes(step, prod, plane, east, monkeypatch):  # noqa: F811
    def hosts():
        return [each["spec"].get("nodeName") for each in plane.admin.items(PODS)]

    with monkeypatch.context() as patch:
        for name in ("autoscale", "drain"):
            rules = tuple(rule for rule in purposes.PURPOSES[name].rules if "persistentvolumes" not in rule.resources)
            patch.setitem(purposes.PURPOSES, name, replace(purposes.PURPOSES[name], rules=rules))
        # An account of its own, as the tokens are kept by their purposes.
        prod.cluster(name="prod", **login(plane, "drain", "autoscale", "discovery"))
    name = joined(step, plane)
    scratch = {"volumes": [{"name": "scratch", "emptyDir": {}}], "terminationGracePeriodSeconds": 0}
    replicas = daemon_set("cache", pod("cache", **scratch)["spec"])
    replicas["spec"]["template"]["metadata"]["annotations"] = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
    plane.admin.create("/apis/apps/v1/namespaces/default/replicasets", replicas)
    assert eventually(lambda: hosts() == [name])
    plane.add_nodes(node("own"))
    ((code, reason),) = reasons(step("begin"))
    assert code == "volumes_unknown" and "Run onboard or cluster_access again" in reason and hosts() == [name]
    prod.cluster(name="prod", **login(plane, *PURPOSES))

    assert list(step("begin")["removed"]) == [name]

    assert east.instances() == [] and eventually(lambda: hosts() == ["own"])


def test_a_local_volume_keeps_its_machine_whatever_becomes_of_the_node(step, plane, east, add_volume):  # noqa: F811
    name = joined(step, plane)
    add_volume(name)
    said = "It has local data: the volume of default/results can be on no other node."
    assert reasons(step("begin")) == [("local_data", said)]
    go_silent(plane, name, 21)
    assert reasons(step("begin")) == [("lost", f"Its Node's condition Ready is Unknown. {said}")]
    plane.admin.delete(f"/api/v1/nodes/{name}")
    outcome = step("begin", join_timeout="0")
    assert said in reasons(outcome)[0][1] and len(east.instances()) == 1 and not outcome["paused_seconds"]


def test_what_happens_between_the_plan_and_the_cordon_keeps_the_node(step, plane, east, add_volume, monkeypatch):  # noqa: F811
    name, take = joined(step, plane), holds.take

    def after(change):
        with monkeypatch.context() as patch:
            patch.setattr(holds, "take", lambda *given: (change(), take(*given))[1])
            ((code, reason),) = reasons(step("begin"))
        assert len(east.instances()) == 1
        return f"{code}: {reason}"

    def refuse():
        raise Refused("An admission webhook denied the request.")

    with monkeypatch.context() as patch:
        patch.setattr(drains, "drain_while_ready", lambda *_: refuse())
        assert "admission webhook" in step("begin")["errors"][0]["msg"] and is_at_work(plane, name)
    assert "no_controller: default/late" in after(lambda: plane.admin.create(PODS, pod("late", on=name, owner=None)))
    assert is_at_work(plane, name)
    plane.admin.delete(f"{PODS}/late", gracePeriodSeconds=0)
    assert "held by upgrade" in after(lambda: take(plane.admin, name, holds.UPGRADE, "a test"))
    assert reasons(step("begin"))[0][0] == "held"
    holds.release(plane.admin, name, holds.UPGRADE)
    assert "local_data" in after(lambda: add_volume(name)) and is_at_work(plane, name)


def test_a_node_whose_onboarding_failed_stays_while_it_works_and_goes_once_dead(step, plane, east, add_volume):  # noqa: F811
    ask_for(plane, "a")
    (name,) = step("begin")["to_onboard"]
    plane.add_nodes(node(name, "2", "7Gi", {"topology.kubernetes.io/zone": "a"}))
    assert eventually(lambda: plane.admin.get(f"{PODS}/a")["spec"].get("nodeName"))

    outcome = step("finish", not_joined=[name])

    assert reasons(outcome) == [("unfinished", "It runs default/a. The next run onboards it again.")]
    assert len(east.instances()) == 1 and is_at_work(plane, name) and step("begin")["to_onboard"] == [name]
    step("finish", joined=[name])
    assert step("begin")["to_onboard"] == []
    add_volume("a", "topology.kubernetes.io/zone")
    go_silent(plane, name, 21)
    assert step("begin")["removed"] == {name: "it was not Ready for 20 minutes"} and east.instances() == []


def test_one_familys_quota_stops_no_other(step, prod, plane, east):  # noqa: F811
    prod.autoscale_policy(cluster="prod", max_nodes=5, instance_types=["g4dn.*", "g6.*", "m5.large"])
    east.vcpu_limits = {"g": 0}
    plane.admin.create(PODS, pod("card", "4", {GPU: 1}, owner=None))
    ask_for(plane, "a")

    outcome = step("begin")

    assert [each["type"] for each in east.instances()] == ["m5.large"] and not outcome["errors"]
    assert [each["code"] for each in outcome["plan"]["unschedulable"]] == ["avoided"]
    assert "VcpuLimitExceeded" in outcome["quotas"][0] and len(east.calls("RunInstances")) == 2


def test_the_plan_has_the_inventorys_taints_and_labels(step, prod, plane, tmp_path):
    hosts = step("describe")["hosts"]
    assert hosts["us-east-1b"]["groups"] == ["workers", "k3s_agents", "site_east", "platform_aws", "zone_us_east_1b"]
    given = {zone: {"labels": {"at": zone}, "taints": ["team=a:NoSchedule"]} for zone in hosts}
    ask_for(plane, "a")
    welcome = {"tolerations": [{"key": "team", "operator": "Exists"}], "nodeSelector": {"at": "us-east-1b"}}
    plane.admin.create(PODS, pod("b", BIG, owner=None, **welcome))

    assert [each["zone"] for each in step("begin", new_hosts=given)["bought"]] == ["us-east-1b"]

    assert [each["code"] for each in prod.scale_plan_info(cluster="prod")["unschedulable"]] == ["taint"]
    begin = {"cluster": "prod", "step": "begin", "run": str(tmp_path), "new_hosts": given, **INVENTORY}
    for differing in ({"node_taints": "team=b:NoSchedule"}, {"node_labels": "at=home"}):
        assert "Make them the same" in prod.refusal("autoscale_step", "invalid_input", **begin, **differing)


def test_every_machine_shows_with_its_cost_and_why_it_stays(step, prod, plane, tmp_path):
    name = joined(step, plane)
    for other, cluster in (("mine", "prod"), ("forgotten", "prod"), ("apart", "elsewhere")):
        prod.cloud_node(name=other, provider="east", instance_type="m5.large", cluster=cluster, k3s_role="agent")
    with prod.opened() as store:
        for kind in (DEVICE, MACHINE):
            store.remove(kind, store.get(kind, "forgotten"))
    plane.add_nodes(node("mine"))

    def reported():
        result = prod.fleet_report(dest=str(tmp_path / "report"), assets=str(ASSETS))
        assert result["summary"]["hourly_cost"] == {"USD": 0.384}
        rows = json.loads((tmp_path / "report/report.json").read_text())["machines"]
        return {row["machine"]: (row["code"], *row["attention"]) for row in rows}

    summary = summarise(step("begin", min_age="1h"), step("finish"), {}, False)

    assert [line.split()[0] for line in summary["lines"][2:]] == ["forgotten", "mine", name, "3"]
    assert summary["lines"][-2].endswith("min_age is 3600 s. (m5.large, at 0.096 USD an hour)")
    assert summary["lines"][-1] == "  3 machines in all, at 0.288 USD an hour"
    others = {"mine": ("by_hand",), "apart": ("by_hand",), "forgotten": ("unclaimed", "machine_unclaimed")}
    assert reported() == others | {name: ("too_young",)}
    warnings = prod.autoscale_policy(cluster="prod", state="absent")["warnings"]
    assert f"{name} (m5.large), at 0.192 USD an hour" in str(warnings)
    assert reported() == others | {name: ("no_policy", "machine_unattended")}
    assert "forgotten,east,i-" in (tmp_path / "report/csv/machines.csv").read_text()


def test_a_machine_made_by_hand_is_never_removed(step, prod, plane, east):  # noqa: F811
    prod.cloud_node(name="mine", provider="east", instance_type="m5.large", cluster="prod", k3s_role="agent")
    plane.add_nodes(node("mine", "2", "7Gi"))
    outcome = step("begin")
    assert outcome["removed"] == {} and [each["code"] for each in outcome["plan"]["kept"]] == ["not_removable"]


def test_nothing_is_bought_that_could_not_join_or_be_given_back(prod, plane, east, tmp_path):  # noqa: F811
    ask_for(plane, "a")
    begin = {"cluster": "prod", "step": "begin", "run": str(tmp_path)}
    assert "no server of a cluster called prod" in prod.refusal("autoscale_step", "invalid_input", **begin)
    assert "from_store" in prod.refusal("autoscale_step", "invalid_input", **begin, inventory_clusters=["prod"])
    east.close_ssh()
    assert "Nobody could log in" in prod.refusal("autoscale_policy", "refused", cluster="prod", provider="east")
    assert prod.autoscale_policy(cluster="prod", max_nodes=1)["changed"]
    assert "Nobody could log in" in prod.autoscale_step(**begin, **INVENTORY)["outcome"]["errors"][0]["msg"]
    prod.cluster(name="prod", **login(plane, "discovery", "autoscale"))
    assert "lacks the purpose drain" in prod.refusal("autoscale_step", "refused", **begin, **INVENTORY)
    prod.fleet_store(copy_to=str(tmp_path / "backup.db"))
    prod.autoscale_policy(cluster="prod", max_nodes=0)
    prod.fleet_store(store=str(tmp_path / "backup.db"), copy_to=str(prod.path), overwrite=True)
    assert "accept_restore" in prod.refusal("autoscale_step", "conflict", **begin, **INVENTORY)
    assert east.instances() == []


def test_a_run_on_another_controller_holds_the_cluster_until_its_time_is_up(prod, monkeypatch):
    with prod.opened() as store:
        first, second = (runs.Run(store, "prod", folder, 60) for folder in ("/elsewhere/a", "/here/b"))
        monkeypatch.setattr(runs, "process_table", lambda: "there")
        assert first.take()
        monkeypatch.setattr(runs, "process_table", lambda: "here")
        assert not second.take()
        later = time.time() + 61
        monkeypatch.setattr(runs.time, "time", lambda: later)
        assert second.take()
        with pytest.raises(Exception, match="Another run has taken over"):
            first.save()
