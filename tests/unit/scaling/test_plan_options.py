"""The options of a scale plan, and the nodes that a catalog's machines would become."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError, InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.registered_cluster import RegisteredCluster
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER
from ansible_collections.accelfleet.core.plugins.module_utils._providers.records import CATALOG, MACHINE
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.headroom_option import read_headroom
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.model import Headroom, Limits, Taint
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.node_states import read_node
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.offerings import Offerings
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.options import read_request
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.hardware.nodes import node

from .machines import DONGLE, GPU

UNITS = ((2, {"cpu": 500, "memory": 2 << 30, DONGLE: 1}),)
TYPES = [
    {"name": "m.large", "vcpus": 2, "ram": "8GB", "price": 0.1, "spot": {"price": 0.03}},
    {"name": "a.large", "vcpus": 2, "ram": "8GB", "price": 0.08, "architecture": "arm64"},
    {"name": "g.t4", "vcpus": 4, "ram": "16GB", "price": 0.5, "gpu": {"manufacturer": "NVIDIA", "model": "T4"}},
    {"name": "g.part", "vcpus": 2, "ram": "8GB", "price": 0.2, "gpu": {"manufacturer": "NVIDIA", "count": 0.25}},
    {"name": "f.u250", "vcpus": 8, "ram": "64GB", "price": 1.6, "fpga": {"manufacturer": "Xilinx", "model": "U250"}},
    {"name": "x.new", "vcpus": 2, "ram": "8GB"},
    {"name": "t.micro", "vcpus": 2, "ram": "1GB", "price": 0.01, "burstable": True},
    {"name": "g.amd", "vcpus": 4, "ram": "16GB", "price": 0.3, "gpu": {"manufacturer": "AMD", "model": "V520"}},
    {"name": "u.huge", "vcpus": 448, "ram": "18432GB", "price": 163.8},
]


@pytest.mark.parametrize(
    "given",
    [
        [{"units": 2, "cpu": 0.5, "memory": "2Gi", "resources": {DONGLE: 1}}, "10%"],
        {"Units": "2", "CPU": "500m", "memory": "2GB", DONGLE: "1", "percent": 10},
        f"units=2, cpu=500m, memory=2Gi, {DONGLE}=1; 10%",
        f"\ufeffunits: 2 cpu: 0.5 memory: 2 Gi {DONGLE}: 1  # for bursts\r\n10 %\r\n",
        f"- units: 2\n  cpu: 500m\n  memory: 2Gi\n  {DONGLE}: 1\n- 10%\n",
        f'[{{"units": 2, "cpu": "500m", "memory": "2Gi", "{DONGLE}": 1}}, "10%"]',
        {"numOfUnits": 2, "cpuPerUnit": 500, "memoryPerUnit": 2048, DONGLE: 1, "autoHeadroomPercentage": 10},
    ],
)
def test_headroom_is_read_as_people_write_it(given):
    assert read_headroom(given) == Headroom(UNITS, Fraction(10))


@pytest.mark.parametrize("given", [None, "", 0, "0%", [], {}, {"units": 0, "cpu": 1}])
def test_headroom_can_be_none(given):
    assert read_headroom(given) == Headroom()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"headroom": 10}, "Write it as 10%"),
        ({"headroom": "201%"}, "more than 200%"),
        ({"headroom": "5%; 6%"}, "more than one percentage"),
        ({"headroom": {"units": 2}}, "hold nothing"),
        ({"headroom": {"units": 10_001, "cpu": 1}}, "more than 10,000 units"),
        ({"headroom": {"memroy": "1Gi"}}, "Did you mean memory?"),
        ({"headroom": {"memory": 512}}, "Write 512Mi"),
        ({"headroom": {"resources": {"dongle": 1}}}, "reads like example.com/dongle"),
        ({"headroom": f"{DONGLE}=0.5"}, "no whole number"),
        ({"max_nodes": "-1"}, "max_nodes '-1' is not a whole number"),
        ({"max_hourly_cost": "1,5"}, "with '.' for decimals"),
        ({"min_age": "soon"}, "min_age 'soon' is not a length of time"),
        ({"avoid": ["@"]}, "Write TYPE, TYPE@ZONE or @ZONE"),
        ({"architectures": ["sparc"]}, "architectures"),
        ({"node_taints": "a=b:Never"}, "node_taints holds"),
        ({"reserve": "lots"}, "Write it as cpu=100m"),
        ({"pods_per_node": "0"}, "Give 1 to 10,000"),
        ({"removable_selector": "a b"}, "removable_selector has"),
    ],
)
def test_a_wrong_option_is_named_with_its_remedy(options, said):
    with pytest.raises(InvalidInput, match=re.escape(said)):
        read_request(options)


WORDS = st.sampled_from(["units", "cpu", "resources", "percent", DONGLE, "1", "10%", "=", ";", ", ", "[", "{", "-1"])
TEXTS = st.lists(WORDS, max_size=6).map("".join) | st.text(max_size=8)


@given(
    st.recursive(
        TEXTS | st.integers() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=5
    )
)
def test_any_headroom_is_read_or_refused(given):
    with suppress(InvalidInput):
        assert all(count > 0 and min(amounts.values()) > 0 for count, amounts in read_headroom(given).units)


def test_a_limit_of_zero_is_a_limit_and_an_empty_option_is_none():
    request = read_request({"max_nodes": 0, "max_vcpus": " ", "max_hourly_cost": 2.5, "zones": [], "scale_down": False})
    assert request.limits == Limits(0, None, 2.5) and request.zones.allow("any") and not request.policy.scale_down


@pytest.fixture
def offerings(fleet):
    fleet.provider_profile(
        name="cloud", platform="openstack", region="r", zones=[{"name": "a", "default": True}, {"name": "b"}]
    )
    fleet.provider_catalog(provider="cloud", instance_types=TYPES)
    with fleet.opened() as store:
        store.write(CLUSTER, "prod", None, {"api_url": "https://127.0.0.1:1"})

        def made(nodes=(), asked=(), **options):
            store.warnings.clear()
            read = {each.name: each for each in map(read_node, nodes)}
            return Offerings(store, RegisteredCluster(store, "prod"), read_request(options), read, asked)

        made.store = store
        yield made


def add_machine(store, name, instance_type="m.large", cluster="prod", age=3600, **offering):
    body = {"provider": "cloud", "cluster": cluster, "asked": time.time() - age, "owner": name}
    launch = {"instance_type": instance_type, "zone": "a", "image": "ubuntu", "spot": False}
    offering = {"name": instance_type, "zone": "a", "vcpus": 2, "memory_mib": 8192, **offering}
    store.write(MACHINE, name, None, {**body, "launch": launch, "offering": offering})


def first(offerings, name):
    return next(each for each in offerings.catalog if each.instance_type == name)


def test_a_new_node_has_what_onboard_and_the_operators_would_give_it(offerings):
    made = offerings(
        node_labels="team=a", node_taints="team=a:noschedule", reserve="cpu=100m memory=1Gi", root_disk="50"
    )
    card = first(made, "g.t4")
    assert card.allocatable == {"cpu": 3900, "memory": 14390 << 20, "pods": 110, "ephemeral-storage": 40 << 30, GPU: 1}
    assert card.taints == (Taint("team", "a", "NoSchedule"),)
    labels = {"team": "a", "topology.kubernetes.io/zone": "a", "accelfleet.io/instance-type": "g.t4"}
    of_card = {"product": "Tesla-T4", "family": "turing", "memory": "15360", "compute.major": "7", "replicas": "1"}
    assert card.labels.items() >= (labels | {f"{GPU}.{key}": value for key, value in of_card.items()}).items()


def test_an_fpga_has_one_name_which_is_the_clusters_if_it_has_such_a_card(offerings):
    shell = "amd.com/xilinx_u250_gen3x16_xdma_shell_4_1-0"
    asked = ("xilinx/u200", "xilinx/u250")
    for nodes, name in (([], "xilinx/u250"), ([node("edge", resources={shell: 1})], shell)):
        card = first(offerings(nodes, asked), "f.u250")
        assert [key for key in card.allocatable if "/" in key] == [name]
        assert card.labels["fpga.accelfleet.io/xilinx-u250"] == "true"


def test_a_node_of_the_type_corrects_the_estimate(offerings):
    add_machine(offerings.store, "one", "g.t4")
    real = node("one", "3500m", "14Gi", {"nvidia.com/gpu.family": "turing", "rack": "a"})
    card = first(offerings([real]), "g.t4")
    assert (card.allocatable["cpu"], card.allocatable["memory"]) == (3500, 14 << 30)
    assert card.labels["nvidia.com/gpu.family"] == "turing" and "rack" not in card.labels


@pytest.mark.parametrize(
    ("options", "offered"),
    [
        ({"zones": ["A"]}, "a.large@a f.u250@a g.t4@a m.large@a"),
        ({"instance_types": ["*.LARGE"], "architectures": ["aarch64"]}, "a.large@a a.large@b"),
        ({"instance_types": ["g.*; m.large"], "avoid": ["g.t4@a", "m.*"]}, "g.t4@b"),
        ({"instance_types": ["g.part"], "avoid": ["@b"], "image": "with-grid"}, "g.part@a"),
        ({"instance_types": ["g.part", "g.t4"], "zones": ["a"]}, "g.t4@a"),
        ({"instance_types": ["t.*", "u.huge", "g.*"], "zones": ["a"]}, "g.t4@a"),
        (
            {"instance_types": ["t.micro", "g.amd", "u.*"], "zones": ["a"], "max_hourly_cost": 1},
            "g.amd@a t.micro@a u.huge@a",
        ),
        ({"spot": True}, "m.large@a m.large@b"),
    ],
)
def test_options_narrow_what_is_bought(offerings, options, offered):
    assert " ".join(sorted(f"{each.instance_type}@{each.zone}" for each in offerings(**options).templates)) == offered


def test_a_type_that_no_image_boots_or_that_has_no_price_is_not_bought(offerings, fleet):
    fleet.provider_catalog(provider="cloud", images=[{"name_label": "ubuntu-24.04", "name": "noble"}])
    made = offerings()
    assert (
        "no image boots it" in first(made, "a.large").barred.reason and first(made, "x.new").barred.code == "unpriced"
    )
    assert "with no price are not bought: x.new." in offerings.store.warnings[0]


def test_old_prices_are_used_with_a_warning(offerings):
    record = offerings.store.get(CATALOG, "cloud")
    at = (datetime.now(UTC) - timedelta(days=2)).isoformat()
    found = {"at": at, "scope": {"platform": "openstack", "region": "r"}, "offerings": [], "images": [], "unread": []}
    offerings.store.write(CATALOG, "cloud", record, {**record.body, "discovered": found})
    for spot, price in ((False, 0.1), (True, 0.03)):
        assert offerings(spot=spot, instance_types=["m.large"]).templates[0].price == price
        assert [f"is from {at[:10]}" in each for each in offerings.store.warnings] == [True] * spot


def test_a_misspelt_type_or_an_unclear_provider_is_refused(offerings, fleet):
    with pytest.raises(FleetError, match=r"Did you mean m\.large\?"):
        assert offerings(instance_types=["m.lagre"]).templates
    fleet.provider_profile(name="other", platform="openstack", region="r", zones=[{"name": "a"}])
    with pytest.raises(InvalidInput, match=r"Say which provider prod buys from\. There are: cloud, other"):
        offerings()
    assert offerings(provider="other").templates == [] and "Nothing can be bought" in offerings.store.warnings[0]


def test_only_this_clusters_machines_count_each_at_the_price_that_it_was_bought_for(offerings):
    add_machine(offerings.store, "auto-1", price=0.07)
    add_machine(offerings.store, "auto-2")
    add_machine(offerings.store, "by-hand", "x.new")
    add_machine(offerings.store, "auto-3", cluster="pro-d")
    made = offerings(
        [node("auto-2", labels={"keep": "yes"})], removable=["auto-*"], removable_selector="!keep", max_hourly_cost=9
    )
    found = [(each.name, each.priced and each.template.price, each.removable) for each in made.cloud_nodes()]
    assert found == [("auto-1", 0.07, True), ("auto-2", 0.1, False), ("by-hand", False, False)]


def test_without_a_limit_in_money_a_dear_type_is_not_bought_and_the_most_is_said(offerings):
    barred = first(offerings(max_nodes=3), "u.huge").barred
    assert barred.code == "limit" and "163.8 an hour. Above 10, max_hourly_cost must allow it" in barred.reason
    for limits, said in (
        ({"max_nodes": 3}, ["up to 4.8 an hour in all"]),
        ({"max_nodes": 3, "max_vcpus": 10}, ["up to 2 an hour in all"]),
        ({}, ["up to 1.6 an hour each"]),
        ({"max_hourly_cost": 5}, []),
    ):
        offerings(**limits).warn_of_cost()
        assert re.findall(r"up to [^ ]+ an hour [a-z ]+", str(offerings.store.warnings)) == said


ARM, SERVER = {"kubernetes.io/arch": "arm64"}, {"node-role.kubernetes.io/control-plane": "true"}


@pytest.mark.parametrize(
    ("nodes", "options", "foreign"),
    [
        ([], {}, ["a.large"]),
        ([node("gateway", labels=SERVER), node("jetson", labels=ARM)], {}, ["m.large"]),
        ([node("alone", labels=SERVER | ARM)], {}, ["m.large"]),
        ([node("worker"), node("prod-auto-0a1b2c", labels=ARM)], {}, ["a.large"]),
        ([node("worker"), node("jetson", labels=ARM)], {}, []),
        ([node("worker")], {"architectures": ["amd64", "arm64"]}, []),
    ],
)
def test_an_architecture_that_no_worker_has_is_foreign(offerings, nodes, options, foreign):
    templates = offerings(nodes, instance_types=["*.large"], zones=["a"], **options).templates
    assert [each.instance_type for each in templates if each.foreign] == foreign
