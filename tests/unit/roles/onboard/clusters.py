"""A cluster as onboarding's planner sees it, from a few words about each host."""

import copy
from functools import cache

import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import drift
from ansible_collections.accelfleet.core.plugins.module_utils._roles.onboard.hosts import OTHER_VARIABLES, Host
from ansible_collections.accelfleet.core.plugins.module_utils._roles.onboard.plan import Planner
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.state import Cluster, Lead, Place, Reading

from tests.unit.node.trees import facts_of
from tools.manual.source import ROOT

ROLES = ("preflight", "network", "k3s")


@cache
def defaults():
    files = ROOT.glob("roles/*/defaults/main.yml")
    return dict.fromkeys(OTHER_VARIABLES) | {
        k: v for file in files for k, v in yaml.safe_load(file.read_text()).items()
    }


class Site:
    """The first host is the server."""

    def __init__(self, folder):
        self._bare = facts_of(folder)
        self.facts, self.variables, self.notes = {}, {}, {}

    def add(self, name, *addresses, device=None, **variables):
        """Each address is `INTERFACE ADDRESS/PREFIX`. The first has the default route, and the last is the node's."""
        parts = [each.replace("/", " ").split() for each in addresses]
        facts = self.facts[name] = copy.deepcopy(self._bare)
        facts["network"] |= {
            "addresses": [{"interface": link, "address": own, "prefix": int(prefix)} for link, own, prefix in parts],
            "routes": [{"interface": parts[0][0], "to": "default", "via": None}],
            **{"managed": None, "nameservers": []},
        }
        own = {"ansible_host": parts[0][1], "k3s_node_ip": parts[-1][1], "accelfleet_device": device}
        self.variables[name] = defaults() | {"preflight_min_disk_gib": 0} | own | variables
        return facts

    def planner(self, limit=None, visited=(), check_mode=False):
        names, playing = [*self.facts], limit or [*self.facts]
        peers = tuple(given["k3s_node_ip"] or given["ansible_host"] for given in self.variables.values())
        hosts = {}
        for name, facts in self.facts.items():
            role, now = "agent" if names.index(name) else "server", facts["time"]
            installed = drift.describe({**facts["k3s"], "joined": False}, "key")
            is_read = name in (*playing, names[0], *visited)
            place = Place("site", role, names[:1], name, True, None, None)
            reading = Reading(facts, installed, now, now) if is_read else None
            hosts[name] = Host(name, self.variables[name], name in playing, place, reading, self.notes.get(name, {}))
        cluster = Cluster("site", names[:1], [*peers[:1]], names, peers, playing)
        lead = Lead(names[0], names[0] in playing, {names[0]: self.facts[names[0]]["k3s"]})
        return Planner(cluster, lead, hosts, {}, ROLES, check_mode, "key")

    def questions(self, **options):
        planner, asked = self.planner(**options), {}
        while question := planner.question(asked):
            asked[question.name] = question
        return asked

    def plan(self, **options):
        return self.planner(**options).plan()

    def findings(self, host, *checks, **options):
        return [each for each in self.plan(**options).hosts[host].findings if each.check in checks]

    def onboard(self):
        """Leaves the facts as a run would."""
        for name, plan in self.plan().hosts.items():
            state = {"joined": True, "version": "v1.34.3+k3s1", "active": True, "healthy": True, "ca_hash": "ours"}
            self.facts[name]["k3s"] |= state | {"role": plan.k3s.role, "config": plan.k3s.config}
            if plan.port_filter is not None:
                installed = {"settings": plan.port_filter, "in_force": True}
                self.facts[name]["filtering"]["ours"] = installed if plan.port_filter else None
        self.notes.clear()
