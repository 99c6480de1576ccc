"""Who does what in a restore."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._roles.rules import decide
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.rollout import Team
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.steps import Step
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.roles.backup.disks import CA, MANIFEST, VERSION, config_of
from tests.unit.roles.site.rollouts import drive

ADDRESSES = {"one": "192.0.2.1", "two": "192.0.2.2", "three": "192.0.2.3", "pi": "192.0.2.11", "orin": "192.0.2.12"}
THREE = ["one", "two", "three"]
SQLITE = MANIFEST | {"sha256": {"snapshot": "f" * 64}}
ETCD = SQLITE | {"datastore": "etcd", "servers": {name: config_of(name, ADDRESSES[name]) for name in THREE}}
EARLIER, NOW = "2026-12-25T09:00:00Z", "2026-12-25T10:00:00Z"
BLANK = {"role": None, "version": None, "ca_hash": None, "config": {}, "healthy": False, "datastore": "none"}


def host(name, record=None, address=None, **k3s):
    is_server = name in THREE
    state = {
        "role": "server" if is_server else "agent",
        "version": VERSION,
        "ca_hash": CA,
        "healthy": is_server,
        "datastore": "etcd",
        "foreign_files": [],
        "config": config_of(name, ADDRESSES[name]) if is_server else {"server": "https://192.0.2.1:6443"},
    }
    facts = {
        "k3s": state | k3s,
        "machine": "aarch64",
        "os": {"family": "debian"},
        "cgroup": {"version": 2},
        "firewall": {"ufw": None, "firewalld": None},
        "filtering": {"by_firewall": False, "ours": None},
        "network": {
            "addresses": [{"address": address or ADDRESSES[name], "prefix": 24, "interface": "eth1"}],
            "routes": [],
        },
    }
    unset = dict.fromkeys(("node_ip", "previous", "has_bundle"))
    return {"name": name, "node_name": name, "facts": facts, "record": record or {}, "firewall": {}, **unset}


def record(stage, **more):
    return {"attempt": EARLIER, "backup": f"{MANIFEST['time']} {'f' * 64}", "founder": "one", "stage": stage, **more}


def plan(manifest, *reached, servers=("one",), agents=("pi",), **changes):
    options = {"without": [], "again": False, "other_cluster": False, "check_mode": False, "now": NOW} | changes
    request = {"servers": [*servers], "members": [*servers, *agents], "reached": reached, **options}
    proposal = decide("restore_plan", {"manifest": manifest, "request": request})
    return proposal | (proposal["plan"] or {})


def hosts_of(made, name):
    return [each["hosts"] for each in made["steps"] if each["tasks"] == f"restore/{name}"]


def problems(made):
    return " ".join(f"{each['check']}: {each['problem']} {each['remedy']}" for each in made["findings"])


def summary(made, notes=None, failures=None, nodes=(), check_mode=False):
    notes = {made["founder"]: {"finished": True}} | (notes or {})
    hosts = [{"name": name, "notes": notes.get(name, {}), "failure": (failures or {}).get(name)} for name in ADDRESSES]
    noted = {"backup": {"archive": "/b.tar.gz", "manifest": SQLITE}, "plan": made["plan"], "nodes": nodes}
    cluster = {"name": "oslo", "notes": noted, "hosts": hosts}
    return decide("restore_summary", {"cluster": cluster, "check_mode": check_mode})


@pytest.mark.parametrize(
    ("typed", "cluster"), [(" Oslo\r\n", "oslo"), (7, "7"), ("", None), (True, None), (None, None)]
)
def test_only_a_clusters_name_confirms(typed, cluster):
    clusters = {name: {"hosts": [f"{name}-1", f"{name}-2"]} for name in ("oslo", "7")}
    found = decide("restore_confirmed", {"confirm": typed, "clusters": clusters, "playing": ["oslo-1", "7-1"]})
    assert (found["hosts"], len(found["findings"])) == ([f"{cluster}-1"] if cluster else [], cluster is None)


def test_a_reimaged_server_gets_the_backups_release_and_config():
    made = plan(SQLITE, host("one", **BLANK), host("pi"))
    assert made["parts"]["one"]["config"] == SQLITE["servers"]["one"]
    assert {name: task["architecture"] for name, task in made["parts"].items()} == {"one": "arm64", "pi": None}
    assert made["forget_passwords"] == ["pi"]
    assert summary(made, check_mode=True)["lines"][2:] == [
        "  one would take the backup's data",
        "  K3s would restart on one, pi, and all pods there would be killed and start anew",
        f"  K3s {VERSION} would be installed on one",
    ]
    assert f"  K3s {VERSION} was installed on one" in summary(made)["lines"]


def test_adopted_nodes_keep_names_that_the_inventory_does_not_give():
    manifest = SQLITE | {"node": "box", "hosts": {"one": "box"}, "servers": {"box": config_of("box", "192.0.2.1")}}
    made = plan(manifest, host("one", **BLANK), host("pi", config={"node-name": "raspberrypi"}))
    assert (made["parts"]["one"]["config"]["node-name"], made["forget_passwords"]) == ("box", ["raspberrypi"])


def test_agents_follow_a_server_to_its_new_address():
    tasks = plan(SQLITE, host("one", address="192.0.2.9", **BLANK), host("pi"))["parts"]
    assert tasks["one"]["config"] == config_of("one", "192.0.2.9")
    assert tasks["pi"]["config"] == {"server": "https://192.0.2.9:6443"}


def test_three_servers_stop_together_and_join_the_source_one_by_one():
    joined = config_of("two", "192.0.2.2", server="https://192.0.2.1:6443")
    founding = config_of("one", "192.0.2.1", **{"cluster-init": True})
    reached = host("one", config=founding), host("two", config=joined), host("three", **BLANK), host("pi")
    made = plan(ETCD | {"node": "two"}, *reached, servers=THREE)

    assert hosts_of(made, "stop") == [["two", "one", "three", "pi"]]
    assert hosts_of(made, "start") == [["two"], ["one"], ["three"], ["pi"]]
    joins = {name: [made["parts"][name]["config"].get(key) for key in ("cluster-init", "server")] for name in THREE}
    url = "https://192.0.2.2:6443"
    assert joins == {"two": [True, None], "one": [None, url], "three": [None, url]}


def test_a_cluster_that_has_grown_since_starts_on_sqlite_and_grows_again():
    task = plan(SQLITE, *map(host, THREE), servers=THREE)["parts"]["one"]
    assert ("cluster-init" in task["config"], task["etcd_config"]["cluster-init"]) == (False, True)


def test_a_missing_server_must_be_named():
    reached = host("two"), host("three"), host("pi")
    assert "could come back with the old data" in problems(plan(ETCD, *reached, servers=THREE))
    assert "restore_without names uno" in problems(plan(ETCD, *reached, servers=THREE, without="uno"))
    assert "no server (one)" in problems(plan(SQLITE, host("pi"), without="one"))

    made = plan(ETCD, *reached, servers=THREE, without=" one,")

    assert (made["founder"], made["parts"]["pi"]["config"]["server"]) == ("two", "https://192.0.2.2:6443")
    assert "two" in made["forget_passwords"]
    assert summary(made, failures={"one": {"msg": "unreachable", "origin": "own"}})["result"]["failed"] == {}


@pytest.mark.parametrize(
    ("k3s", "said"),
    [
        ({"ca_hash": "cd" * 32}, "restore_other_cluster"),
        ({"foreign_files": ["/etc/rancher/k3s/config.yaml"]}, "another installer"),
        ({"role": "agent"}, "it is an agent"),
        ({"datastore": "external"}, "external datastore"),
    ],
)
def test_a_server_that_is_not_this_clusters_is_refused(k3s, said):
    made = plan(SQLITE, host("one", **k3s))
    assert said in problems(made)
    assert (made["plan"], made["steps"]) == (None, [])


def test_another_cluster_is_replaced_on_request_and_takes_the_backups_ranges():
    config = config_of("one", "192.0.2.1", **{"cluster-cidr": ["10.9.0.0/16"], "debug": True})
    made = plan(SQLITE, host("one", ca_hash="cd" * 32, config=config), other_cluster=True)
    assert made["parts"]["one"]["config"] == config_of("one", "192.0.2.1", debug=True)


def test_a_setting_that_the_backups_data_was_written_without_is_dropped():
    bound = {"secrets-encryption": True, "secrets-encryption-provider": "secretbox", "cluster-domain": "other"}
    made = plan(SQLITE, host("one", config=config_of("one", "192.0.2.1", debug=True, **bound)))
    assert made["parts"]["one"]["config"] == config_of("one", "192.0.2.1", debug=True)


def test_the_summary_says_where_replaced_data_is_and_whether_it_is_sealed():
    told = summary(
        plan(SQLITE, host("one")), {"one": {"sealed": "/b/x.age"}, "two": {"replaced": ["/d/before-restore-1"]}}
    )
    assert told["result"]["replaced"] == {"one": "/b/x.age", "two": "/d/before-restore-1"}
    assert "  one: the replaced data is sealed in /b/x.age" in told["lines"]
    assert "  two: replaced data is still there, unsealed: /d/before-restore-1" in told["lines"]


@given(st.integers(30, 40), st.integers(0, 12))
def test_servers_get_the_backups_version_and_no_agent_stays_newer(minor, patch):
    version = f"v1.{minor}.{patch}+k3s1"
    tasks = plan(SQLITE, host("one", version=version), host("pi", version=version))["parts"]
    assert bool(tasks["one"]["architecture"]) == (version != VERSION)
    assert bool(tasks["pi"]["architecture"]) == ((minor, patch) > (34, 3))


def test_the_binary_that_an_upgrade_kept_spares_the_download():
    made = plan(SQLITE, host("one", version="v1.35.0+k3s1") | {"previous": VERSION})
    assert (made["parts"]["one"]["new_version"], hosts_of(made, "release")) == (VERSION, [])


def test_a_reimaged_server_is_closed_before_it_starts_and_the_others_let_its_new_address_in():
    server, other = host("one", address="198.51.100.1", **BLANK), host("two")
    server["firewall"] = {"api_allowed_cidrs": "203.0.113.7", "peers": ["192.0.2.77"]}
    other["facts"]["filtering"]["ours"] = {"settings": {"sources": ["192.0.2.0/24"]}, "in_force": True}
    parts = plan(ETCD, server, other, servers=("one", "two"))["parts"]
    closed = parts["one"]["port_filter"]
    assert {"198.51.100.0/24", "192.0.2.2/32", "192.0.2.77/32"} <= {*closed["sources"]}
    assert closed["api_clients"] == ["203.0.113.7/32"] and {"6443/tcp", "8472/udp"} <= {*closed["ports"]}
    assert parts["two"]["port_filter"]["sources"] == ["192.0.2.0/24", "198.51.100.1/32"]
    server["firewall"] = {"close_ports": "false"}
    assert plan(ETCD, server, other, servers=("one", "two"))["parts"]["one"]["port_filter"] is None


def test_a_reimaged_servers_firewall_is_opened_to_the_site():
    server = host("one", **BLANK)
    server["facts"]["firewall"]["ufw"] = {"rules": [], "last_denial": 0}
    openings = plan(ETCD, server)["parts"]["one"]["firewall"]
    assert openings["sources"] == ["192.0.2.0/24"]
    assert {port.partition("/")[0] for port in openings["ports"]} == {
        "6443",
        "2379",
        "2380",
        "8472",
        "10250",
    }


def test_a_blank_agent_is_left_to_onboard_with_its_name_free():
    made = plan(SQLITE, host("one"), host("pi", **BLANK))
    assert (made["to_onboard"], made["forget_passwords"], made["pending"]) == (["pi"], ["pi"], [])


def test_a_run_killed_before_the_data_was_loaded_begins_again_with_the_same_folder():
    made = plan(SQLITE, host("one", record("emptied"), ca_hash=None), host("pi"))
    assert (made["state"], made["record"]["attempt"], hosts_of(made, "stop")) == ("new", EARLIER, [["one", "pi"]])


def test_a_run_killed_later_keeps_what_was_loaded():
    reached = host("one", record("loaded")), host("two", record("loaded")), host("three", record("stopped")), host("pi")
    made = plan(ETCD, *reached, servers=THREE)
    assert (made["state"], hosts_of(made, "stop"), hosts_of(made, "stage")) == ("unfinished", [["three", "pi"]], [])
    assert "one, which took it, is gone" in problems(plan(ETCD, host("one", **BLANK), *reached[1:], servers=THREE))


def test_a_finished_restore_is_not_repeated_unasked():
    upgraded = host("one", record("done", pending=[]), version="v1.35.0+k3s1")
    made = plan(SQLITE, upgraded, host("pi"))
    assert (made["state"], summary(made)["result"]["state"]) == ("done", "already_restored")
    assert [step["tasks"] for step in made["steps"]] == ["restore/replaced", "verify/cluster"]
    assert "set restore_again" in problems(plan(SQLITE, host("one", record("done", pending=[]), healthy=False)))
    for fresh in (plan(SQLITE, upgraded, again=True), plan(SQLITE | {"time": EARLIER}, upgraded)):
        assert (fresh["state"], fresh["record"]["attempt"], hosts_of(fresh, "stop")) == ("new", NOW, [["one"]])
    assert plan(SQLITE, upgraded, again=True, now="2020-01-01T00:00:00Z")["record"]["attempt"] > EARLIER


def test_an_agent_that_was_away_is_brought_back_later_without_touching_the_rest():
    first = plan(SQLITE, host("one"), host("pi"), agents=["pi", "orin"])
    assert "  orin: outside this run: run it again with them" in summary(first)["lines"]
    server = host("one", record("done", pending=["orin"]))
    later = plan(SQLITE, server, host("pi"), host("orin"), agents=["pi", "orin"])
    assert hosts_of(later, "stop") == hosts_of(later, "start") == [["orin"]]


def test_check_mode_only_looks_into_the_bundle():
    made = plan(SQLITE, host("one", **BLANK) | {"has_bundle": True}, host("pi"), check_mode=True)
    assert [(step["tasks"], step["hosts"]) for step in made["steps"]] == [("restore/images", ["one"])]


def test_a_node_that_the_inventory_lacks_is_named_unless_it_may_be_an_agent_that_is_away():
    made = plan(SQLITE, host("one"), host("pi", config={"node-name": "berry"}), agents=["pi", "orin"])
    assert summary(made, nodes=["one", "berry", "orin", "old"])["lines"][-1].startswith("  old: in the backup but not")
    assert "in the backup but not" not in summary(made, nodes=["one", "berry", "jetson"])["lines"][-1]
    notes = decide("restore_not_back", {"plan": made["plan"], "reasons": {"berry": "it is silent"}})
    assert notes == {"pi": {"not_back": "it is silent"}}


@st.composite
def clusters(draw):
    """A manifest, and the hosts by name, of which some servers are re-imaged."""
    servers = draw(st.sampled_from([THREE[:1], THREE]))
    manifest = draw(st.sampled_from([SQLITE, *(ETCD | {"node": name} for name in servers)]))
    hosts = {name: host(name, **draw(st.sampled_from([{}, BLANK]))) for name in servers}
    return manifest, hosts | {name: host(name) for name in draw(st.sets(st.sampled_from(["pi", "orin"])))}


def run(manifest, hosts, **events):
    """The plan, the steps that the rollout takes as (file, hosts), and the failures."""
    servers = [name for name in hosts if name in THREE]
    made = plan(manifest, *hosts.values(), servers=servers, agents=sorted(hosts.keys() - THREE))
    assert made["findings"] == []
    steps = {"oslo": [Step(**step) for step in made["steps"]]}
    taken, failures = drive({"oslo": Team([*hosts], servers[0], servers)}, steps, **events)
    return made, [(tasks.partition("/")[2], some) for tasks, some in (each["oslo"] for each in taken)], failures


@given(clusters(), st.data())
def test_no_server_starts_beside_old_data_or_with_another_and_none_goes_past_a_failure(cluster, data):
    manifest, hosts = cluster
    servers = hosts.keys() & THREE
    made, whole, _ = run(manifest, hosts)
    at = data.draw(st.integers(0, len(whole) - 1))
    broken = data.draw(st.sampled_from(whole[at][1]))
    event = data.draw(st.sampled_from([{"fails": {broken: "refused"}}, {"loses": [broken]}]))

    _, taken, failures = run(manifest, hosts, at=f"restore/{whole[at][0]}", **event)

    stopped, started = set(), []
    for file, some in taken:
        stopped |= {*some} if file == "stop" else set()
        if file == "start":
            assert servers <= stopped and (len(some) == 1 or not servers & {*some})
            started += some
    assert started[:1] in ([], [made["founder"]])
    later = taken[at + 1 :]
    if broken not in servers:
        assert (failures.keys(), taken[-1][0]) == ({broken}, "finish")
    elif broken == made["founder"] or whole[at][0] != "start":
        assert later == []
    else:
        agents = sorted(hosts.keys() - servers)
        assert later == [("start", agents)] * bool(agents) + [("wait", [made["founder"]])]


@given(clusters(), st.data())
def test_a_run_that_is_killed_anywhere_is_finished_by_the_next_and_no_loaded_data_is_lost(cluster, data):
    manifest, hosts = cluster

    def take(made, file, name):
        if name in THREE and file in ("stop", "start", "finish"):
            assert file != "stop" or hosts[name]["record"].get("stage") in (None, "stopped")
            stage = {"stop": "stopped", "start": "loaded", "finish": "done"}[file]
            runs = {"config": made["parts"][name]["config"]} if file != "stop" else hosts[name]["facts"]["k3s"]
            hosts[name] = host(name, made["record"] | {"stage": stage, "pending": []}, **runs)
        if file == "start":
            started.add(name)

    started = set()
    made, whole, _ = run(manifest, hosts)
    events = [(file, name) for file, some in whole for name in some]
    for event in events[: data.draw(st.integers(0, len(events)))]:
        take(made, *event)
    again, rest, failures = run(manifest, hosts)
    for event in ((file, name) for file, some in rest for name in some):
        take(again, *event)

    assert (started, failures) == (hosts.keys(), {})
    assert again["state"] == "done" or again["founder"] == made["founder"]
    last, nothing, _ = run(manifest, hosts)
    assert (last["state"], nothing) == ("done", [])
