"""Each cluster's state, what is printed of it, and its metrics."""

from dataclasses import replace
from datetime import timedelta

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput, Refused
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.facts import Gap, Live
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.usage import LIVE_PARTS
from ansible_collections.accelfleet.core.plugins.module_utils._roles.status import metrics, summary
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from prometheus_client.parser import text_string_to_metric_families

from tests.lab.dcgm_exporter import Card
from tests.unit.hardware.nodes import GPU, gpu_node, mig_mixed_node, node
from tests.unit.roles.report import fleets
from tests.unit.roles.report.fleets import NOW, cluster, just_read, machine, report_of
from tests.unit.roles.report.test_document import CASES

from .runs import NO_CARDS, down, host, judged, silent, site


def certificate(days):
    key, name = ed25519.Ed25519PrivateKey.generate(), x509.Name([])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, NOW - timedelta(400), NOW + timedelta(days))
    return {"/agent/client.crt": builder.sign(key, None).public_bytes(serialization.Encoding.PEM).decode()}


def found(judgement):
    return {each["kind"]: each for one in judgement.results["clusters"] for each in one["problems"]}


FELL = NO_CARDS | {"log": [(5.0, "NVRM: Xid (PCI:0000:17:00): 79, GPU has fallen off the bus.")]}
OF_HOSTS = [
    ("k3s_down", site(host(state="stopped")), "k3s.service is stopped"),
    ("k3s_down", site(host(state="loops", said="bad flag")), "keeps failing. Its journal says: bad flag"),
    ("k3s_down", down(host(k3s={"role": "server"}, said="no quorum")), "API is not ready. Its journal says: no quorum"),
    ("k3s_down", site(host(reach="silent"), ready=False), "cannot reach its server at 192.0.2.1:6443"),
    ("k3s_down", site(host(state="starting", said="wrong token"), ready=False), "its start. Its journal says: wrong"),
    ("k3s_down", site(host("other")), "the cluster has no Node other"),
    ("host_unreachable", site(silent(), ready=False), "no route"),
    ("host_unread", site(silent()), "no route"),
    ("not_onboarded", site(host("new", state=None, k3s={"role": None})), "not installed"),
    ("disk_full", site(host(disk={"free_share": 0.04})), "/var has 1.0 GiB free (4%)"),
    ("disk_full", site(host(disk={"free_inodes_share": 0.01})), "1% of its inodes"),
    ("disk_full", site(host(disk={"read_only": True})), "read-only"),
    ("disk_low", site(host(disk={"free_share": 0.05})), "(5%)"),
    ("certificate_urgent", site(host(certificates=certificate(-1))), "client.crt expired on 2026-02-28"),
    ("certificate_urgent", site(host(certificates=certificate(29))), "expires on 2026-03-30"),
    ("certificate_expiring", site(host(certificates=certificate(30))), "expires on 2026-03-31"),
    ("forwarding_off", site(host(k3s={"forwarding_off": True})), "ip_forward"),
    ("rotation_unfinished", site(host(k3s={"rotating": True})), "has not ended"),
    ("clock_wrong", site(host(clock=601)), "600 s ahead"),
    ("reboot_pending", site(host(reboot_reasons=["kernel 6.9"])), "for kernel 6.9"),
    ("reboot_unsafe", site(host(reboot_obstacles=["kernel 6.9 lacks vxlan. Install it"])), "lacks vxlan"),
    ("gpu_broken", down(host(gpus=FELL)), "card 0000:17:00.0: XID 79"),
    ("cluster_refused", site(host(), login_failure=Refused("401")), "401"),
    ("no_backup", just_read(node("w"), hosts=[host()]), "no backup"),
]


@pytest.mark.parametrize(("kind", "facts", "words"), OF_HOSTS, ids=[f"{it[0]}: {it[2]}" for it in OF_HOSTS])
def test_what_a_host_says_is_one_problem_with_a_remedy(kind, facts, words):
    problems = found(judged(facts))
    assert problems.keys() - {"node_not_ready", "cluster_down"} == {kind}
    assert words in problems[kind]["cause"] and problems[kind]["remedy"]


@pytest.mark.parametrize(
    ("facts", "kinds"),
    [
        (site(host(said="an error that did no harm", reach="silent", certificates=certificate(121))), set()),
        (down(host(state="starting", said="no server"), silent("x", is_behind=True)), {"cluster_down"}),
        (site(host("bare", k3s={"role": "server", "healthy": True, "config": {"disable-agent": True}})), set()),
    ],
)
def test_noise_and_what_follows_from_another_problem_are_left_out(facts, kinds):
    assert found(judged(facts)).keys() == kinds


@pytest.mark.parametrize("kind", [kind for kind in CASES if kind not in ("cluster_down", "cluster_refused")])
def test_status_finds_what_the_report_does_and_only_a_critical_one_is_unhealthy(kind):
    facts = replace(CASES[kind][0], live=replace(CASES[kind][0].live, nodes=CASES[kind][0].nodes))
    [item], [result] = report_of(facts)["attention"], judged(facts).results["clusters"]
    expected = [] if item["severity"] == "notice" else [(kind, item["severity"])]
    assert [(each["kind"], each["severity"]) for each in result["problems"]] == expected
    assert result["healthy"] is (item["severity"] != "critical")


@pytest.mark.parametrize("gap", [Gap(LIVE_PARTS, "wrong_master_key", "Not it."), Gap("nodes", "no_permission", "No.")])
def test_a_cluster_that_was_not_read_is_neither_healthy_nor_as_last_discovered_and_fails_the_run(gap):
    stored = cluster(node("a", ready=False), view={"status": "Disconnected"}, live=Live(gaps=[gap]))
    results = judged(stored).results
    [result] = results["clusters"]
    assert (result["healthy"], result["nodes"], result["gpus"]) == (None, None, None)
    assert [each["severity"] for each in result["problems"]] == ["warning"]
    assert [str(each) for each in summary.findings(results)] == ["could not be read: prod. The summary above says why."]


def test_cards_are_counted_as_offered_however_they_are_shared():
    nodes = [
        gpu_node("shared", cards=2, replicas=4),
        gpu_node("short", resources={GPU: (7, 8)}),
        gpu_node("dead", cards=4, ready=False),
        mig_mixed_node("carved", whole=0, slices={"1g.10gb": 7}, cards=1),
    ]
    [result] = judged(just_read(*nodes)).results["clusters"]
    assert (result["gpus"], result["gpus_expected"]) == (2 + 7 + 0 + 1, 2 + 8 + 4 + 1)


def test_a_card_that_fell_off_the_bus_is_one_problem():
    short = gpu_node("a", cards=2, resources={GPU: (1, 2)}, annotations={"accelfleet.io/gpu-cards": "2"})
    health = fleets.judged([short], a=[Card(xid=79)])
    [result] = judged(just_read(short, live=Live(health=health))).results["clusters"]
    assert len(health["nodes"][0]["faults"]) == 3
    assert [each["cause"] for each in result["problems"]] == ["card 0: XID 79: it fell off the bus"]


def test_the_worst_come_first_and_a_warning_is_said_once_for_all():
    unsaved = [just_read(node("w"), name=name, is_onboarded=True) for name in ("bergen", "alta")]
    stray = machine("m", cluster=None, code="unclaimed", launched=None, as_of=None)
    fleet = [site(name="fine"), *unsaved, site(host(state="stopped"), ready=False), down(name="tromso")]
    lines = list(summary.lines(judged(*fleet, machines=[stray])))
    assert [" ".join(line.split()[:3]) for line in lines[1:6]] == [
        *("tromso UNREACHABLE ?", "oslo UNHEALTHY 0/1"),
        *("alta healthy 1/1", "bergen healthy 1/1", "fine healthy 1/1"),
    ]
    said = lines[lines.index("CRITICAL in oslo:") :]
    assert said[3:5] == [
        "  w: k3s.service is stopped [k3s_down]",
        f"    -> {found(judged(fleet[3]))['k3s_down']['remedy']}",
    ]
    assert {"  alta, bergen: no backup of it is known", "Warning (machine_unclaimed):"} <= {*said}


def test_a_stopped_server_comes_before_the_cluster_that_it_keeps_out_of_reach():
    assert [*found(judged(down(host(k3s={"role": "server"}, state="stopped"))))][:2] == ["k3s_down", "cluster_down"]


def test_a_thousand_dead_nodes_take_one_line_and_are_all_in_the_results():
    judgement = judged(just_read(*(node(f"n{number}", ready=False) for number in range(1000))))
    assert len(judgement.results["clusters"][0]["problems"]) == 1000
    assert "n9 and 990 more: not ready" in [*summary.lines(judgement)][4]


def test_a_known_problem_can_be_left_out_but_a_misspelt_kind_is_refused():
    fleet = [site(ready=False), site(ready=False, name="rome")]
    results = judged(*fleet, ignore=["NODE_*:Os*/W"]).results
    assert ([each["healthy"] for each in results["clusters"]], results["ignored"]) == ([False, True], 1)
    with pytest.raises(InvalidInput, match="Did you mean no_backup"):
        judged(ignore=["no_backups"])


def test_the_metrics_have_no_sample_for_the_unknown_and_keep_any_text(tmp_path):
    odd = 'a"b\\c\nd'
    unread = cluster(name="dark", live=Live(gaps=[Gap(LIVE_PARTS, "not_found", "No key.")]))
    judgement = judged(site(host(certificates=certificate(200)), silent(odd)), down(name="rome"), unread)
    metrics.write(path := tmp_path / "fleet.prom", judgement, NOW)
    families = text_string_to_metric_families(path.read_text())
    samples = {each.name.removeprefix("accelfleet_"): each.samples for each in families}

    def values(name):
        return {each.labels["cluster"]: each.value for each in samples[name]}

    assert (values("cluster_healthy"), values("cluster_up")) == ({"oslo": 0, "rome": 0}, {"oslo": 1, "rome": 0})
    assert (values("cluster_nodes"), values("host_certificate_left_seconds")) == ({"oslo": 1}, {"oslo": 200 * 86400})
    assert values("cluster_last_backup_timestamp_seconds") == {"oslo": NOW.timestamp()}
    assert odd in [each.labels["subject"] for each in samples["problem"]]
    assert (path.stat().st_mode & 0o777, [*path.parent.iterdir()]) == (0o644, [path])
