"""Six sites, one of them behind NAT and one offline for a while, run by one person. The tests follow each other."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.integration import ailments
from tests.integration.rotations import authorized, certificates, encryption_keys, passwords
from tests.integration.runs import get, onboard, play, ready_nodes, set_variables, starts
from tests.integration.upgrades import binary, upgrade
from tests.lab import aging, app_chart
from tests.lab.by_hand import await_parts
from tests.lab.lab import OLD, STABLE, Host, Lab, Site

pytestmark = pytest.mark.lab

NAMES = ("bern", "cork", "faro", "graz", "oslo", "van")
CANARY, OFFLINE = "oslo", "faro"
SITES = [
    Site(
        name,
        f"203.0.113.{n}",
        (Host(f"{name}-gw", "plain", "192.0.2.1"),),
        **{"nat": True, "relay_port": 2201} if name == "van" else {},
    )
    for n, name in enumerate(NAMES, 10)
]
GATEWAYS = [f"{name}-gw" for name in NAMES]
WAVES = {"rollout_waves": f"site_{CANARY}, 40%, 100%"}
MARK = "/etc/rancher/k3s/unproven.json"
CLOSED = f"{datetime.now(UTC) + timedelta(days=3):%a} UTC"


@pytest.fixture(scope="module")
def lab():
    with Lab(SITES) as lab:
        with lab.visiting(SITES[-1]):
            run = onboard(lab, onboard_register=True, k3s_version=OLD, rollout_window=CLOSED, k3s_start_timeout=240)
        assert "Wave" not in run.output
        yield lab


def waves(run):
    return re.findall(r"(?m)^(?:Wave \d|Left for|Would be left).*", run.output)


def roll_out(lab, *arguments, version, behaviour=app_chart.GOOD, lasts=15, **variables):
    charts = [app_chart.entry(lab.directory, version, behaviour, lasts=lasts)]
    return play(lab, "addons", *arguments, addons_charts=charts, **{"addons_settle": 1, **WAVES, **variables})


def serving(lab, names=NAMES):
    """By site, the version that its app answers with."""

    def version(gateway):
        pods = get(lab, gateway, "pods", "--namespace=app")["items"]
        asked = (pod["status"].get("podIP") for pod in pods if not pod["metadata"].get("deletionTimestamp"))
        fetch = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().split()[0].decode())"
        return "".join(lab.on(gateway, ["python3", "-c", fetch, f"http://{it}:8080"]).stdout.strip() for it in asked)

    return {name: version(f"{name}-gw") for name in names}


def marked(lab):
    return [name for name in NAMES if lab.on(f"{name}-gw", ["test", "-e", MARK], check=False).returncode == 0]


def test_an_app_is_rolled_out_in_waves_past_a_site_that_is_offline(lab):
    lab.power_off(f"{OFFLINE}-gw")
    expected = ["Wave 1: oslo", "Wave 2: bern, cork", "Wave 3: graz, van"]
    assert waves(roll_out(lab, "--check", version="1.0.0", succeeds=False))[:3] == expected

    run = roll_out(lab, version="1.0.0", succeeds=False, rollout_soak=3)

    assert waves(run) == [*(f"{it}. Passed" for it in expected[:2]), expected[2], "Left for a later run: faro: offline"]
    assert run.failed == {f"{OFFLINE}-gw"}
    online = [name for name in NAMES if name != OFFLINE]
    assert serving(lab, online) == dict.fromkeys(online, "1.0.0")


def test_the_offline_site_catches_up(lab):
    lab.power_on(f"{OFFLINE}-gw")
    await_parts(lab, f"{OFFLINE}-gw")
    assert roll_out(lab, version="1.0.0").changed == {f"{OFFLINE}-gw"}
    assert (serving(lab), marked(lab)) == (dict.fromkeys(NAMES, "1.0.0"), [])


@pytest.mark.parametrize(
    ("version", "behaviour", "options", "said"),
    [
        ("2.0.0", app_chart.BAD, {"addons_timeout": 20}, "cannot start"),
        ("3.0.0", app_chart.LATE, {"rollout_soak": 60}, "did not stay healthy: Deployment app/app"),
    ],
    ids=["at once", "in the soak"],
)
def test_a_bad_version_stops_at_the_canary_which_goes_back(lab, version, behaviour, options, said):
    run = roll_out(lab, version=version, behaviour=behaviour, succeeds=False, **options)

    assert waves(run) == [
        "Wave 1: oslo. FAILED: oslo",
        "Left for a later run: bern, cork, faro, graz, van: oslo failed in an earlier wave",
    ]
    assert (run.failed, run.changed, said in run.output) == ({f"{CANARY}-gw"}, {f"{CANARY}-gw"}, True)
    assert (serving(lab), marked(lab)) == (dict.fromkeys(NAMES, "1.0.0"), [CANARY])


def test_a_setting_waits_for_the_unproven_canary_and_for_its_window(lab):
    for name in ("bern", "cork"):
        set_variables(lab, f"{name}-gw", k3s_config={"kubelet-arg": ["max-pods=77"]})
    set_variables(lab, "graz-gw", k3s_config={"kubelet-arg": ["max-pods=77"]}, rollout_window=CLOSED)
    before = starts(lab, GATEWAYS)

    run = onboard(lab, k3s_version=OLD, rollout_soak=3)

    *taken, left = waves(run)
    assert taken == [
        "Wave 1: oslo, which an earlier run left unproven. Passed",
        "Wave 2: bern. Passed",
        "Wave 3: cork. Passed",
    ]
    assert left.startswith(f"Left for a later run: graz: outside its window ({CLOSED}), which opens on")
    assert "Cluster graz: its changes wait for a later run" in run.output
    assert [host for host, start in starts(lab, GATEWAYS).items() if start != before[host]] == ["bern-gw", "cork-gw"]
    assert marked(lab) == []


def test_a_new_node_joins_a_site_whose_own_change_waits_for_its_window(lab):
    lab.add_host("graz", Host("graz-new", "plain", "192.0.2.11"))
    before = starts(lab, ["graz-gw"])

    run = onboard(lab, "--limit=site_graz", k3s_version=OLD)

    assert waves(run)[0].startswith("Left for a later run: graz: outside its window")
    assert (ready_nodes(lab, "graz-gw"), starts(lab, ["graz-gw"])) == ({"graz-gw", "graz-new"}, before)


def test_a_patch_reboots_one_site_after_the_other_and_none_outside_its_window(lab):
    set_variables(lab, "graz-gw", rollout_window=CLOSED)
    reboot = {"patch_packages": "none", "patch_reboot": "always", "patch_drain_emptydir": True}
    before = starts(lab, GATEWAYS)

    run = play(lab, "patch", "--limit=site_cork,site_graz,site_van", **reboot, rollout_soak=3)

    *taken, left = waves(run)
    assert taken == ["Wave 1: cork. Passed", "Wave 2: van. Passed"]
    assert left.startswith("Left for a later run: graz: outside its window")
    assert [host for host, start in starts(lab, GATEWAYS).items() if start != before[host]] == ["cork-gw", "van-gw"]


def test_status_names_the_cause_at_each_of_five_broken_sites(lab):
    broken = {"bern": ailments.K3S_STOPPED, "cork": ailments.BAD_FLAG, "van": ailments.DISK_FULL}
    for name, ailment in broken.items():
        lab.on(f"{name}-gw", ailment.script)
    aging.age_certificates(lab, "graz-gw", 10)
    lab.power_off("faro-gw")
    try:
        _, clusters = ailments.status(lab, succeeds=False, status_timeout=10)
    finally:
        lab.power_on("faro-gw")
        for name, ailment in broken.items():
            lab.on(f"{name}-gw", ailment.cure)
        for name in ("bern", "cork", "faro"):
            await_parts(lab, f"{name}-gw")

    expected = {name: (ailment.kind, ailment.words) for name, ailment in broken.items()}
    expected |= {"graz": ("certificate_urgent", "expires on"), "faro": ("host_unreachable", "connect to host")}
    for name, (kind, words) in expected.items():
        assert words in ailments.causes(clusters[name], "critical")[kind, f"{name}-gw"]
    assert [name for name, each in clusters.items() if each["healthy"]] == [CANARY] == [*clusters][-1:]


def test_all_is_rotated_and_outlasts_two_restarts_of_every_server(lab):
    def secrets():
        return {
            it
            for host in GATEWAYS
            for it in (*passwords(lab, host), *encryption_keys(lab, host), *certificates(lab, host))
        }

    before, logins = secrets(), {host: authorized(lab, host).split()[1] for host in GATEWAYS}
    options = {"rollout_window": "always", "rotate_timeout": 240, "verify_timeout": 240}

    run = play(lab, "rotate", rotate_secrets="tokens,encryption,certificates,ssh_key", **options)

    assert run.output.count("tokens, encryption, certificates, ssh_key rotated") == len(NAMES)
    assert not before & secrets()
    assert [host for host, old in logins.items() if old in authorized(lab, host)] == []
    for _ in range(2):
        for host in GATEWAYS:
            lab.on(host, "systemctl restart --no-block k3s")
        for host in GATEWAYS:
            lab.on(host, "systemctl start k3s")
            await_parts(lab, host)
    verified = re.findall(r"(\d) of \1 nodes in this run verified", play(lab, "verify", verify_timeout=240).output)
    assert len(verified) == len(NAMES)
    assert serving(lab) == dict.fromkeys(NAMES, "1.0.0")


def test_a_release_that_crashes_the_first_site_reaches_no_other(lab):
    lab.mirror.add_release(STABLE, broken_on=["bern-gw"])

    run = upgrade(lab, k3s_version=STABLE, succeeds=False, rollout_window="always", upgrade_drain_emptydir=True)

    assert waves(run)[0] == "Wave 1: bern. FAILED: bern"
    assert run.failed == {"bern-gw"}
    assert {binary(lab, host) for host in GATEWAYS[1:]} == {OLD}
    assert ready_nodes(lab, "cork-gw") == {"cork-gw"}
