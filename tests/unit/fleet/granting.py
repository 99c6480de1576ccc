"""A registered and discovered cluster that is only in the store."""

from ansible_collections.accelfleet.core.plugins.module_utils._capacity.registered_cluster import RegisteredCluster
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER, NODES, STATUS, NodeList
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.nodes import describe


def discovered(fleet, name, *nodes):
    fleet.fleet_store()
    listed = NodeList()
    for node in nodes:
        listed.add(describe(node))
    with fleet.opened() as store:
        store.write(CLUSTER, name, None, {"cluster": name, "api_url": "https://unused.invalid", "login": "token"})
        store.write(STATUS, name, None, {"cluster": name})
        store.write(NODES, name, None, listed.body(name))


def change_ledger(fleet, name, edit):
    with fleet.opened() as store:
        RegisteredCluster(store, name).change_ledger(edit)
