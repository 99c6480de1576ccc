"""The two halves of the autoscale playbook. Between them it onboards the machines that are to join."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ..._base.awx import under_awx
from ..._base.errors import FleetError, InvalidInput, Refused, Timeout
from ..._base.names import folded, is_label_value
from ..._base.quantities import seconds
from ..._capacity.registered_cluster import RegisteredCluster, needing
from ..._capacity.release import refresh
from ..._clusters.access.permissions import lacks
from ..._clusters.connect import reach
from ..._clusters.running_machines import in_words, recorded, unclaimed
from ..._fleet.cloud_nodes import ensure_node
from ..._input.options import read_option
from ..._kube.client import Client
from ..._kube.tenancy import POOL_LABEL
from ..._projects.sync import sync_clusters
from ..._providers.clouds.contract import NoCapacity, OverQuota
from ..._providers.devices.new_hosts import hosts_of
from ..._providers.machines.logins import check_login
from ..._providers.records import DEVICE, MACHINE
from ..._resources import sync
from ..._resources.instance_types import OUR_LABEL
from ..._scaling.model import Why
from ..._scaling.node_states import FAILED, JOINING, LOST
from ..._scaling.offerings import Offerings
from ..._scaling.options import Patterns, merged, read_request
from ..._scaling.paid_machines import as_unclaimed, note_reasons, with_reasons
from ..._scaling.planner import UNREADY_SECONDS
from ..._scaling.policy import edit_policy
from ..._scaling.results import ScalePlan
from ..._scaling.runs import SHORTAGE_SECONDS, Run
from ..._scaling.scale_plan import plan_scaling
from ..._store.store import Store
from .inventory import check_agreement, new_hosts
from .removal import Remover

View = dict[str, Any]

_MOST_PLANS = 5
# Beside the time to join: one machine's start or end, or one drain.
_STEP_SECONDS = 600


class Autoscaler:
    def __init__(self, cluster: RegisteredCluster, client: Client, options: Mapping[str, Any]) -> None:
        self.store, self._cluster, self._client, self._options = cluster.store, cluster, client, options
        self.policy = cluster.ledger().autoscale
        self._request = read_request(self.policy)
        drain = read_option(options, "drain_timeout", seconds)
        self.run = Run(
            self.store, cluster.name, options["run"], self._request.policy.join_timeout + drain + _STEP_SECONDS
        )
        self.remover = Remover(cluster, client, self.run, drain, self.plan)
        self.bought: list[View] = []
        self.quotas: list[str] = []
        self.failures = self.remover.failures
        self._refused: set[str] = set()

    def plan(self, held: str = "") -> ScalePlan:
        return plan_scaling(self.store, {"cluster": self._cluster.name}, self._client, held)

    def carry_out(self) -> ScalePlan:
        """Returns the last plan."""
        self.remover.resume()
        plan = self.plan()
        if self._clear_away(plan):
            plan = self.plan()
        for name in self._joining(plan):
            if not self.store.get(DEVICE, name) and (record := self.store.get(MACHINE, name)):
                self._buy(name, record.body["launch"])
        for _ in range(_MOST_PLANS):
            if self.run.paused_for or self._buy_all(plan):
                break
            plan = self.plan()
        for node in plan["scale_down"]:
            self.remover.remove_unneeded(node["name"])
        return plan

    def to_onboard(self, plan: ScalePlan) -> list[str]:
        unfit = {each["name"] for each in plan["kept"] if each["code"] in ("held", FAILED, LOST)}
        again = {*self.run.body.get("unfinished", ())} - unfit - {*self.run.body.get("leaving", ())}
        names = {*self._joining(plan), *(each["name"] for each in self.bought), *again}
        return sorted(name for name in names if self.store.get(DEVICE, name))

    def note_plan(self, plan: ScalePlan) -> None:
        kept = {each["name"]: Why(each["code"], each["reason"]) for each in plan["kept"]}
        kept |= {each["name"]: Why("leaving", "Its room is not needed.") for each in plan["scale_down"]}
        self.note(kept | {each["name"]: Why(JOINING, "It has just been bought.") for each in self.bought})

    def note(self, kept: Mapping[str, Sequence[str]]) -> None:
        now = {**kept, **self.remover.kept}
        note_reasons(
            self.run, {name: why for name, why in now.items() if name not in self.remover.removed}, time.time()
        )

    def outcome(self) -> View:
        cluster = self._cluster.name
        return {
            "removed": self.remover.removed,
            "machines": with_reasons(self.store, cluster, recorded(self.store, cluster)),
            "paused_seconds": round(self.run.paused_for),
            "errors": list({str(error): {"msg": str(error), "code": error.code} for error in self.failures}.values()),
        }

    def tidy(self) -> None:
        store, cluster = self.store, self._cluster.name
        refresh(store, cluster, self._client)
        if sync.is_due(store, self._cluster.record):
            sync.sync_cluster(store, cluster, self._client, sync.WAIT_SECONDS)

    def admit(self) -> None:
        """New nodes get their flavors' labels, and the projects learn of cards that only now are known."""
        if any(quota.enforced for quota in self._cluster.ledger().quotas.values()):
            _, failures = sync_clusters(self.store, [self._cluster.record])
            self.store.warnings += [f"The projects were not brought up to date. {why}" for why in failures.values()]

    def _joining(self, plan: ScalePlan) -> list[str]:
        """Those that other hands made are left to them."""
        names = [name for name in plan["joining"] if name.startswith(f"{self._cluster.name}-auto-")]
        return [name for name in names if name not in self.run.body.get("leaving", ())]

    def _clear_away(self, plan: ScalePlan) -> bool:
        remover, late = self.remover, []
        for node in plan["overdue"]:
            if node["goes"] and remover.remove_idle(node["name"], "it did not join in time"):
                late.append(node["name"])
        if late:
            self.run.note_failure()
        for name in late:
            self.failures.append(Timeout(f"{name} did not join within join_timeout. An earlier run's log may say why."))
        for node in (*plan["overdue"], *plan["lost"]):
            name = node["name"]
            if not node["removable"] or name in remover.removed:
                continue
            if remover.remove_if_gone(name, "the cloud has taken its machine back"):
                continue
            if not node["goes"]:
                self.store.warnings.append(f"{name} does not work, and is still paid for. {node['reason']}")
            elif node in plan["lost"]:
                remover.remove_lost(name, f"it was not Ready for {UNREADY_SECONDS // 60} minutes")
        return bool(remover.removed)

    def _buy_all(self, plan: ScalePlan) -> bool:
        """False if a type could not be had, so that its pods must be planned again. No order stops another."""
        before = self.run.shortages
        for order in plan["scale_up"]:
            for _ in range(order["count"]):
                place = _place(order)
                if place in self._refused or Patterns([*self.run.shortages]).match(place):
                    break
                self._buy(f"{self._cluster.name}-auto-{secrets.token_hex(3)}", order)
        return self.run.shortages.keys() <= before.keys()

    def _buy(self, name: str, order: Mapping[str, Any]) -> None:
        self.run.save()
        kind = {key: order[key] for key in ("instance_type", "zone", "spot")}
        own_label = {OUR_LABEL: kind["instance_type"]} if is_label_value(kind["instance_type"]) else {}
        node = {
            **kind,
            **{key: self.policy[key] for key in ("provider", "image", "root_disk") if key in self.policy},
            "cluster": self._options["inventory_cluster"],
            "k3s_role": "agent",
            "labels": {**self._request.labels, **own_label, POOL_LABEL: "true"},
        }
        try:
            ensure_node(self.store, name, {**node, "max_attempts": 1, "force": False, "timeout": _STEP_SECONDS})
        except OverQuota as error:
            self._leave_out(f"{each}@*" for each in {order["instance_type"], *error.instance_types})
            self.quotas.append(str(error).rpartition("\n- ")[2])
            self.store.warnings.append(f"Left out for a while, with the types of the same quota: {self.quotas[-1]}")
        except NoCapacity as error:
            self._leave_out([_place(order)])
            self.store.warnings.append(f"Left out for a while: {str(error).rpartition('- ')[2]}")
        except FleetError as error:
            self._refused.add(_place(order))
            self.failures.append(error)
        else:
            self.bought.append({"name": name, **kind, "price": order.get("price")})

    def _leave_out(self, places: Iterable[str]) -> None:
        self.run.save(shortages=self.run.shortages | dict.fromkeys(places, time.time() + SHORTAGE_SECONDS))


def describe(store: Store, options: Mapping[str, Any]) -> View:
    """The hosts that a run might add, for the inventory to say what it would give them."""
    cluster = RegisteredCluster(store, options["cluster"])
    name = _in_inventory(cluster, options)
    offerings = Offerings(store, cluster, read_request(merged(cluster.ledger().autoscale, options)))
    return {"hosts": new_hosts(offerings.profile, name)}


def begin(store: Store, options: Mapping[str, Any]) -> View:
    cluster = RegisteredCluster(store, options["cluster"])
    options = {**options, "inventory_cluster": _in_inventory(cluster, options)}
    if not store.check_mode:
        store.refuse_if_unaccepted(f"autoscale of {cluster.name}, within the limits that the backup had")
    store.warnings += check_agreement(merged(cluster.ledger().autoscale, options), options["new_hosts"])
    edit_policy(cluster, options, in_run=True)
    with _holding(cluster, options, keep=True) as scaler:
        if not scaler:
            return {"cluster": cluster.name, "busy": True, "to_onboard": [], "errors": []}
        scaler.run.save(inventory=options["new_hosts"])
        if options["resume"]:
            scaler.run.forget_failures()
        plan = scaler.plan() if store.check_mode else scaler.carry_out()
        if store.check_mode and plan["scale_up"]:
            check_login(store, plan["provider"], scaler.policy.get("image"))
        scaler.note_plan(plan)
        if strays := unclaimed(store, plan["provider"]):
            store.warnings.append(f"No record claims these machines, and nothing here ends them: {in_words(strays)}.")
        return {
            **scaler.outcome(),
            "cluster": cluster.name,
            "busy": False,
            "plan": plan,
            "bought": scaler.bought,
            "quotas": scaler.quotas,
            "unclaimed": as_unclaimed(strays),
            "to_onboard": [] if store.check_mode else scaler.to_onboard(plan),
            "node_taints": scaler.policy.get("node_taints"),
        }


def hosts(store: Store, options: Mapping[str, Any]) -> View:
    """Each device's name, groups and variables. The variables are a list, for a task to loop over."""
    if not under_awx():
        return {"hosts": []}  # An inventory that was read again has its own reason to leave a machine out.
    location, key_file = options.get("host_store") or store.backend.location, options.get("host_master_key_file", "")
    found = hosts_of(store, options["names"], location, key_file)
    passed_on = {"accelfleet_store": options.get("host_store"), "accelfleet_master_key_file": key_file}
    for host in found:
        variables = host["variables"] | {name: value for name, value in passed_on.items() if value}
        host["variables"] = [{"key": name, "value": value} for name, value in variables.items()]
    return {"hosts": found}


def finish(store: Store, options: Mapping[str, Any]) -> View:
    """`joined` and `not_joined` are what became of begin's `to_onboard`."""
    with _holding(RegisteredCluster(store, options["cluster"]), options, keep=False) as scaler:
        if not scaler:
            raise Refused("Another run has taken over, as this one took too long. That one sees to the new machines.")
        run, remover = scaler.run, scaler.remover
        if options["not_joined"]:
            run.note_failure()
        elif options["joined"]:
            run.forget_failures()
        for name in options["not_joined"]:
            if not remover.remove_idle(name, "it failed to join", is_new=True) and (why := remover.kept.get(name)):
                run.mark("unfinished", name)
                remover.kept[name] = Why("unfinished", f"{why.reason} The next run onboards it again.")
        run.save(unfinished=[name for name in run.body.get("unfinished", ()) if name not in options["joined"]])
        scaler.note(run.body.get("kept", {}) | dict.fromkeys(options["joined"], Why("joined", "It has just joined.")))
        if not store.check_mode:
            scaler.tidy()
            if options["joined"]:
                scaler.admit()
        return scaler.outcome()


@contextmanager
def _holding(cluster: RegisteredCluster, options: Mapping[str, Any], *, keep: bool) -> Iterator[Autoscaler | None]:
    """None while another run holds the cluster."""
    with reach(cluster.store, cluster.record) as client:
        _check_rights(cluster, client)
        # Another cluster would show every machine as idle.
        with needing(cluster, "discovery"):
            cluster.check_owner(client)
        scaler = Autoscaler(cluster, client, options)
        if not scaler.run.take():
            yield None
            return
        try:
            yield scaler
        except FleetError:
            scaler.run.give_back()
            raise
        if not keep:
            scaler.run.give_back()


def _place(order: Mapping[str, Any]) -> str:
    return f"{order['instance_type']}@{order['zone']}"


def _check_rights(cluster: RegisteredCluster, client: Client) -> None:
    """Before anything is bought: a machine that could not be advertised or given back would be paid for in vain."""
    due = [sync.PURPOSE] * sync.is_due(cluster.store, cluster.record)
    # A login from before the purposes had the right to list volumes is told so by the plan.
    needed = ("autoscale", "drain", *due)
    if missing := [purpose for purpose in needed if lacks(client, purpose, apart_from=("persistentvolumes",))]:
        raise Refused(
            f"The login of {cluster.name} lacks the purpose {' and '.join(missing)}. "
            "Add that to onboard_purposes and run onboard, or to cluster_access."
        )


def _in_inventory(cluster: RegisteredCluster, options: Mapping[str, Any]) -> str:
    """The cluster's name in an inventory that will list the new machines."""
    names: Sequence[str] = [name for name in options["inventory_clusters"] if folded(name) == folded(cluster.name)]
    if not names:
        raise InvalidInput(
            f"The inventory has no server of a cluster called {cluster.name}, so a new machine could not join. "
            "Pass the inventory that onboard takes."
        )
    if not options["inventory_reads_store"]:
        raise InvalidInput(
            "The inventory does not read the store, so it would not list a new machine. "
            "Set from_store to true in its devices.yml."
        )
    return names[0]
