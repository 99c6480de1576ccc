"""K3s's own controllers for Nodes: their passwords, and their etcd members. Every server runs them."""

import hashlib
import time
from base64 import b64encode
from contextlib import suppress

from .etcd_client import Etcd, EtcdError
from .journal import log

NODES = "/api/v1/nodes"
SECRETS = "/api/v1/namespaces/kube-system/secrets"
ETCD_LABEL = "node-role.kubernetes.io/etcd"
FINALIZER = "wrangler.cattle.io/managed-etcd-controller"
NAME, ADDRESS, REMOVE, REMOVED = (
    f"etcd.k3s.cattle.io/{key}" for key in ("node-name", "node-address", "remove", "removed-node-name")
)
# The source of the `kubernetes` Service's endpoints, and of the agents' list of servers.
API_ADDRESS = "lab.invalid/api-address"
VOTER = ("True", "MemberNotLearner", "Node is a voting member of the etcd cluster")
UNHEALTHY = ("False", "Unhealthy", "Node is unhealthy")
UNJOINED = ("False", "NotAMember", "Node is not a member of the etcd cluster")


class Nodes:
    """`member` is this server's etcd member, or None with SQLite."""

    def __init__(self, api, member):
        self._api, self._member = api, member
        self._nodes = {}
        self._owners = set()

    def claim_name(self, name, password):
        """A name belongs to the first password seen with it, until its Secret goes. None if the API does not answer."""
        data = {"hash": b64encode(hashlib.sha256(password.encode()).hexdigest().encode()).decode()}
        secret = {"metadata": {"name": _secret(name)}, "type": "k3s.cattle.io/node-password", "data": data}
        known = self._api.ensure(SECRETS, secret)
        if name in self._nodes:
            self._owners.discard(self._nodes[name]["metadata"]["uid"])
        return known and known["data"] == data

    def forget_password(self, name):
        self._api.call("DELETE", f"{SECRETS}/{_secret(name)}")

    def server_addresses(self):
        addresses = (_annotations(node).get(API_ADDRESS) for node in list(self._nodes.values()))
        return sorted(filter(None, addresses))

    def mark_server(self, name, api_address):
        metadata = {
            "labels": {"node-role.kubernetes.io/control-plane": "true"},
            "annotations": {API_ADDRESS: api_address},
        }
        if self._member:
            metadata["labels"][ETCD_LABEL] = "true"
            metadata["annotations"] |= {NAME: self._member.name, ADDRESS: self._member.address, REMOVED: None}
            metadata["finalizers"] = [FINALIZER]
        return self._patch(name, metadata) and (not self._member or self._set_condition(name, VOTER))

    def follow(self):
        while True:
            # A new watch starts with every Node, so it retries whatever failed.
            with suppress(EtcdError):
                for change, node in self._api.watch(NODES):
                    if not self._handle(change, node):
                        break
            time.sleep(1)

    def report_members(self):
        while True:
            time.sleep(5)
            with suppress(EtcdError):
                status = self._member.client.call("maintenance/status")
                if status.get("leader") == status["header"]["member_id"]:
                    self._report({member.get("name"): member for member in self._member.client.members()})

    def _handle(self, change, node):
        metadata = node["metadata"]
        name, uid = metadata["name"], metadata["uid"]
        if change == "DELETED":
            self._nodes.pop(name, None)
            return True
        self._nodes[name] = node
        if uid not in self._owners:
            # The garbage collector then deletes the Secret with its Node.
            owners = [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid}]
            self._api.call("PATCH", f"{SECRETS}/{_secret(name)}", {"metadata": {"ownerReferences": owners}})
            self._owners.add(uid)
        if not self._member or FINALIZER not in metadata.get("finalizers", []):
            return True
        member_name = _annotations(node).get(NAME)
        if "deletionTimestamp" in metadata:
            release = {"$deleteFromPrimitiveList/finalizers": [FINALIZER]}
            return self._remove_member(member_name) and self._patch(name, release)
        if member_name and _annotations(node).get(REMOVE, "").lower() == "true":
            done = {REMOVED: member_name, NAME: None, ADDRESS: None} if self._remove_member(member_name) else {}
            return self._patch(name, {"annotations": {REMOVE: None, **done}})
        return True

    def _remove_member(self, name):
        """False for the last voter, which cannot go."""
        members = self._member.client.members()
        for member in members:
            if name and member.get("name") == name:
                if all(other.get("isLearner") for other in members if other is not member):
                    log("error", "etcdserver: re-configuration failed due to not enough started members")
                    return False
                log("info", f"Removing name={name} id={member['ID']} from etcd")
                self._member.client.call("cluster/member/remove", ID=member["ID"])
        return True

    def _report(self, members):
        for name, node in list(self._nodes.items()):
            if ETCD_LABEL in node["metadata"].get("labels", {}):
                member = members.get(_annotations(node).get(NAME, ""))
                state = UNJOINED if not member else VOTER if Etcd(member["clientURLs"][0]).revision() else UNHEALTHY
                if state[1] not in [condition.get("reason") for condition in node["status"]["conditions"]]:
                    self._set_condition(name, state)

    def _set_condition(self, name, state):
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        condition = dict(zip(("status", "reason", "message"), state, strict=True))
        condition |= {"type": "EtcdIsVoter", "lastHeartbeatTime": now, "lastTransitionTime": now}
        return self._api.call("PATCH", f"{NODES}/{name}/status", {"status": {"conditions": [condition]}})

    def _patch(self, name, metadata):
        return self._api.call("PATCH", f"{NODES}/{name}", {"metadata": metadata})


def promote_learners(etcd):
    while True:
        with suppress(EtcdError):
            for member in etcd.members():
                if member.get("isLearner") and member.get("name"):
                    etcd.call("cluster/member/promote", ID=member["ID"])
                    log("info", f"Promoted learner {member['name']}")
        time.sleep(1)


def _annotations(node):
    return node["metadata"].get("annotations", {})


def _secret(name):
    return f"{name}.node-password.k3s"
