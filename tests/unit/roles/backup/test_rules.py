"""Who does what in a restore, and which certificates are due."""

from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._roles.rules import decide
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.roles.backup.disks import CA, MANIFEST, VERSION, config_of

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
        "cgroup": {"version": 2},
        "firewall": {"ufw": None, "firewalld": None},
        "network": {
            "addresses": [{"address": address or ADDRESSES[name], "prefix": 24, "interface": "eth1"}],
            "routes": [],
        },
    }
    unset = dict.fromkeys(("node_ip", "site_cidrs", "previous"))
    return {"name": name, "node_name": name, "facts": facts, "record": record or {}, **unset}


def record(stage, **more):
    return {"attempt": EARLIER, "backup": f"{MANIFEST['time']} {'f' * 64}", "founder": "one", "stage": stage, **more}


def plan(manifest, *reached, servers=("one",), agents=("pi",), **changes):
    options = {"without": [], "again": False, "other_cluster": False, "now": NOW} | changes
    members = {"servers": [*servers], "members": [*servers, *agents], "reached": reached}
    return decide("restore_plan", {"manifest": manifest, **members, **options})


def hosts_of(made, phase):
    return [each["hosts"] for each in made["phases"] if each["name"] == phase]


def problems(made):
    return " ".join(f"{each['check']}: {each['problem']} {each['remedy']}" for each in made["findings"])


def summary(made, *rows, finished=True, check_mode=False):
    backup = {"archive": "/b.tar.gz", "manifest": SQLITE}
    state = {"remaining": [*ADDRESSES], "strays": [], "finished": finished, "check_mode": check_mode}
    return decide("restore_summary", {"cluster": "oslo", "backup": backup, "plan": made, "hosts": rows, **state})


@pytest.mark.parametrize(
    ("typed", "cluster"), [(" Oslo\r\n", "oslo"), (7, "7"), ("", None), (True, None), (None, None)]
)
def test_only_a_clusters_name_confirms(typed, cluster):
    found = decide("restore_confirmed", {"confirm": typed, "clusters": ["oslo", "7"]})
    assert (found["cluster"], len(found["findings"])) == (cluster, cluster is None)


def test_a_reimaged_server_gets_the_backups_release_and_config():
    made = plan(SQLITE, host("one", **BLANK), host("pi"))
    assert made["tasks"]["one"]["config"] == SQLITE["servers"]["one"]
    assert {name: task["architecture"] for name, task in made["tasks"].items()} == {"one": "arm64", "pi": None}
    assert made["forget_passwords"] == ["pi"]
    assert summary(made, check_mode=True)["lines"][2:] == [
        "  one would take the backup's data",
        "  K3s would restart on one, pi",
        f"  K3s {VERSION} would be installed on one",
    ]
    assert f"  K3s {VERSION} was installed on one" in summary(made, finished=True)["lines"]


def test_adopted_nodes_keep_names_that_the_inventory_does_not_give():
    manifest = SQLITE | {"node": "box", "hosts": {"one": "box"}, "servers": {"box": config_of("box", "192.0.2.1")}}
    made = plan(manifest, host("one", **BLANK), host("pi", config={"node-name": "raspberrypi"}))
    assert (made["tasks"]["one"]["config"]["node-name"], made["forget_passwords"]) == ("box", ["raspberrypi"])


def test_agents_follow_a_server_to_its_new_address():
    tasks = plan(SQLITE, host("one", address="192.0.2.9", **BLANK), host("pi"))["tasks"]
    assert tasks["one"]["config"] == config_of("one", "192.0.2.9")
    assert tasks["pi"]["config"] == {"server": "https://192.0.2.9:6443"}


def test_three_servers_stop_together_and_join_the_source_one_by_one():
    joined = config_of("two", "192.0.2.2", server="https://192.0.2.1:6443")
    founding = config_of("one", "192.0.2.1", **{"cluster-init": True})
    reached = host("one", config=founding), host("two", config=joined), host("three", **BLANK), host("pi")
    made = plan(ETCD | {"node": "two"}, *reached, servers=THREE)

    assert hosts_of(made, "stop") == [["two", "one", "three", "pi"]]
    assert hosts_of(made, "start") == [["two"], ["one"], ["three"], ["pi"]]
    joins = {name: [made["tasks"][name]["config"].get(key) for key in ("cluster-init", "server")] for name in THREE}
    url = "https://192.0.2.2:6443"
    assert joins == {"two": [True, None], "one": [None, url], "three": [None, url]}


def test_a_cluster_that_has_grown_since_starts_on_sqlite_and_grows_again():
    task = plan(SQLITE, *map(host, THREE), servers=THREE)["tasks"]["one"]
    assert ("cluster-init" in task["config"], task["grown_config"]["cluster-init"]) == (False, True)


def test_a_missing_server_must_be_named():
    reached = host("two"), host("three"), host("pi")
    assert "could come back with the old data" in problems(plan(ETCD, *reached, servers=THREE))
    assert "restore_without names uno" in problems(plan(ETCD, *reached, servers=THREE, without="uno"))
    assert "no server (one)" in problems(plan(SQLITE, host("pi"), without="one"))

    made = plan(ETCD, *reached, servers=THREE, without=" one,")

    assert (made["founder"], made["tasks"]["pi"]["config"]["server"]) == ("two", "https://192.0.2.2:6443")
    assert "two" in made["forget_passwords"]
    assert summary(made, ["one", {"msg": "unreachable"}, [], ""])["result"]["failed"] == {}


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
    assert made["phases"] == []


def test_another_cluster_is_replaced_on_request_and_takes_the_backups_ranges():
    config = config_of("one", "192.0.2.1", **{"cluster-cidr": ["10.9.0.0/16"], "debug": True})
    made = plan(SQLITE, host("one", ca_hash="cd" * 32, config=config), other_cluster=True)
    assert made["tasks"]["one"]["config"] == config_of("one", "192.0.2.1", debug=True)


def test_a_setting_that_the_backups_data_was_written_without_is_dropped():
    bound = {"secrets-encryption": True, "secrets-encryption-provider": "secretbox", "cluster-domain": "other"}
    made = plan(SQLITE, host("one", config=config_of("one", "192.0.2.1", debug=True, **bound)))
    assert made["tasks"]["one"]["config"] == config_of("one", "192.0.2.1", debug=True)


def test_the_summary_says_where_replaced_data_is_and_whether_it_is_sealed():
    told = summary(plan(SQLITE, host("one")), ["one", {}, [], "/b/x.age"], ["two", {}, ["/d/before-restore-1"], ""])
    assert told["result"]["replaced"] == {"one": "/b/x.age", "two": "/d/before-restore-1"}
    assert "  one: the replaced data is sealed in /b/x.age" in told["lines"]
    assert "  two: replaced data is still there, unsealed: /d/before-restore-1" in told["lines"]


@given(st.integers(30, 40), st.integers(0, 12))
def test_servers_get_the_backups_version_and_no_agent_stays_newer(minor, patch):
    version = f"v1.{minor}.{patch}+k3s1"
    tasks = plan(SQLITE, host("one", version=version), host("pi", version=version))["tasks"]
    assert bool(tasks["one"]["architecture"]) == (version != VERSION)
    assert bool(tasks["pi"]["architecture"]) == ((minor, patch) > (34, 3))


def test_the_binary_that_an_upgrade_kept_spares_the_download():
    made = plan(SQLITE, host("one", version="v1.35.0+k3s1") | {"previous": VERSION})
    assert (made["tasks"]["one"]["installs"], hosts_of(made, "release")) == (True, [])


def test_a_reimaged_servers_firewall_is_opened_to_the_site():
    server = host("one", **BLANK)
    server["facts"]["firewall"]["ufw"] = {"rules": [], "last_denial": 0}
    openings = plan(ETCD, server)["tasks"]["one"]["firewall"]["firewall"]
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
    assert (made["state"], made["attempt"], hosts_of(made, "stop")) == ("new", EARLIER, [["one", "pi"]])


def test_a_run_killed_later_keeps_what_was_loaded():
    reached = host("one", record("loaded")), host("two", record("loaded")), host("three", record("stopped")), host("pi")
    made = plan(ETCD, *reached, servers=THREE)
    assert (made["state"], hosts_of(made, "stop"), hosts_of(made, "stage")) == ("unfinished", [["three", "pi"]], [])
    assert "one, which took it, is gone" in problems(plan(ETCD, host("one", **BLANK), *reached[1:], servers=THREE))


def test_a_finished_restore_is_not_repeated_unasked():
    upgraded = host("one", record("done", pending=[]), version="v1.35.0+k3s1")
    made = plan(SQLITE, upgraded, host("pi"))
    assert (made["state"], made["phases"], summary(made)["result"]["state"]) == ("done", [], "already_restored")
    assert "set restore_again" in problems(plan(SQLITE, host("one", record("done", pending=[]), healthy=False)))
    for fresh in (plan(SQLITE, upgraded, again=True), plan(SQLITE | {"time": EARLIER}, upgraded)):
        assert (fresh["state"], fresh["attempt"], hosts_of(fresh, "stop")) == ("new", NOW, [["one"]])
    assert plan(SQLITE, upgraded, again=True, now="2020-01-01T00:00:00Z")["attempt"] > EARLIER


def test_an_agent_that_was_away_is_brought_back_later_without_touching_the_rest():
    first = plan(SQLITE, host("one"), host("pi"), agents=["pi", "orin"])
    assert "  orin: outside this run: run it again with them" in summary(first)["lines"]
    server = host("one", record("done", pending=["orin"]))
    later = plan(SQLITE, server, host("pi"), host("orin"), agents=["pi", "orin"])
    assert hosts_of(later, "stop") == hosts_of(later, "start") == [["orin"]]


CLOCK = datetime(2026, 12, 25, tzinfo=UTC)


def certificate(days, authority=False):
    key, name = ed25519.Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=k3s")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, datetime(2020, 1, 1))
    builder = builder.not_valid_after(CLOCK + timedelta(days=days))
    signed = builder.add_extension(x509.BasicConstraints(authority, None), True).sign(key, None)
    return signed.public_bytes(serialization.Encoding.PEM).decode()


def expiring(files, days):
    return decide("expiring_certificates", {"files": files, "days": days, "now": CLOCK.timestamp()})


@given(st.integers(-400, 400), st.integers(0, 400))
def test_a_certificate_is_due_within_the_days_asked_for(left, days):
    assert [each["days"] for each in expiring({"a": certificate(left)}, days)] == [left] * (left < days)
    failures = decide("urgent_certificates", {"found": expiring({"a": certificate(left), "b": "noise"}, days)})
    assert len(failures) == (left < min(days, 30))


def test_the_summary_names_the_soonest_and_tells_authorities_apart():
    files = {"/a.crt": certificate(30), "/b.crt": certificate(-2), "/ca.crt": certificate(60, True)}
    hosts = [
        ["one", "oslo", {"path": "/b.tar.gz", "datastore": "etcd", "version": VERSION}, expiring(files, 90), False, []],
        ["pi", "oslo", {}, expiring({"/c.crt": "noise"}, 90), False, []],
    ]
    assert decide("backup_summary", {"hosts": hosts, "stores": [], "remaining": ["one"], "check_mode": False})[
        "lines"
    ] == [
        f"Cluster oslo: backed up to /b.tar.gz (etcd, {VERSION})",
        "  one: the certificate b.crt expired on 2026-12-23, and 1 more",
        "  one: the certificate authority ca.crt expires on 2027-02-23",
        "  pi: the certificate c.crt cannot be read",
        "  To renew certificates, set backup_renew_certificates to true.",
        "  Certificate authorities are not renewed here: see `k3s certificate rotate-ca`.",
        "  pi: FAILED",
        "    The connection to it was lost.",
    ]


@pytest.mark.parametrize(("healthy", "turns"), [(True, [0, 1, 2, 1000]), (False, [0, 0, 0, 1000])])
def test_servers_renew_one_by_one_while_there_is_a_quorum_to_keep(healthy, turns):
    states = {"one": None, "two": {"healthy": healthy}, "three": {"healthy": False}}
    assert [decide("renewal_turn", {"host": name, "states": states}) for name in [*THREE, "pi"]] == turns
