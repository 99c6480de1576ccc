"""A run of status on clusters and hosts that are given as data."""

from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Unreachable
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.facts import Host, Live, Machines
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.failures import Failure
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.state import Reading
from ansible_collections.accelfleet.core.plugins.module_utils._roles.status import judging

from tests.typed import checked
from tests.unit.hardware.nodes import node
from tests.unit.roles.report.fleets import NOW, at, cluster, just_read

NO_CARDS = {"on_bus": [], "cards": [], "log": [], "boot_id": "1"}
NO_CARDS |= dict.fromkeys(("smi_error", "driver_loaded", "driver_installed", "fabric_manager"))


def host(name="w", state="runs", said="", k3s=None, reach="open", clock=0, disk=None, **status):
    own = {"role": "agent", "healthy": False, "config": {}, "forwarding_off": False, "datastore": None}
    facts = {"k3s": own | {"other_units": {}, "rotating": False} | (k3s or {}), "time": clock}
    service = {"unit": "k3s.service", "state": state, "restarts": 0, "said": said, "remedy": "Mend it."}
    room = {"path": "/var", "free_bytes": 1 << 30, "free_share": 0.5, "free_inodes_share": None, "read_only": False}
    answer = {"service": state and service, "file_systems": [room | (disk or {})], "gpus": NO_CARDS}
    answer |= {"certificates": {}, "reboot_reasons": [], "reboot_obstacles": []} | status
    return Host(name, name, Reading(facts, {}, 0, 1, {"address": "192.0.2.1", "answers": {"6443": reach}}), answer)


def silent(name="w", is_behind=False):
    return Host(name, name, None, Failure("unreachable: no route. Check it.", "unreachable"), is_behind)


def site(*hosts, name="oslo", ready=True, **live):
    return just_read(node("w", ready=ready), name=name, hosts=hosts, live=Live(backed_up=at(), **live))


def down(*hosts, name="oslo"):
    return cluster(node("w", ready=False), name=name, hosts=hosts, live=Live(failure=Unreachable("No route.")))


def judged(*fleet, machines=(), gaps=(), ignore=(), whole=True):
    judgement = judging.judge(fleet, Machines(machines, gaps, whole), None, NOW, 7, judging.read_ignored(ignore))
    checked(judgement.results, judging.Results)
    return judgement
