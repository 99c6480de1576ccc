import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.offerings import (
    GPU,
    OTHER,
    Accelerator,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.gcp import prices, types
from hypothesis import given
from hypothesis import strategies as st

from tests.clouds.gcp_data import MACHINE_TYPES, REGION, SKUS, ZONES, machine_type, series, sku

MACHINES = [types.machine_type(item) for item in MACHINE_TYPES[ZONES[0]]]


def price(item, skus, spot=False):
    return prices.price(types.machine_type(item), prices.rates(skus, REGION), spot=spot)


@given(st.lists(st.sampled_from(SKUS), min_size=20), st.booleans())
def test_any_part_of_the_list_gives_the_whole_price_or_none(skus, spot):
    some, whole = prices.rates(skus, REGION), prices.rates(SKUS, REGION)
    for machine in MACHINES:
        assert prices.price(machine, some, spot=spot) in (None, prices.price(machine, whole, spot=spot))


@given(st.integers(1, 10**8))
def test_units_and_nanos_add_up(millionths):
    skus = [sku("Small Instance with 1 VCPU running in EMEA", millionths / 1e6)]
    assert price(machine_type("g1-small", 1, 1.7, isSharedCpu=True), skus) == millionths / 1e6


@pytest.mark.parametrize(
    ("name", "described"),
    [
        ("n1-standard-2", "N1 Predefined Instance"),
        ("n2d-standard-2", "N2D AMD Instance"),
        ("c2-standard-2", "Compute optimized"),
        ("c2-standard-2", "Compute optimized Instance"),
        ("m1-megamem-2", "Memory-optimized Instance"),
        ("m3-megamem-2", "M3 Memory-optimized Instance"),
        ("m4-ultramem-224", "M4Ultramem224 Instance"),
        ("q9-standard-2", "Q9 Instance"),
    ],
)
def test_a_series_is_found_under_its_description(name, described):
    assert price(machine_type(name, 2, 8), series(described, 1, 0.1)) == 2.8


def test_m2_costs_m1_and_a_premium():
    m2, base = machine_type("m2-megamem-2", 2, 8), series("Memory-optimized Instance", 1, 0.1)
    assert price(m2, base) is None
    assert price(m2, base + series("Memory Optimized Upgrade Premium for Memory-optimized Instance", 0.5, 0.1)) == 4.6


def test_spot_parts_filed_under_on_demand_and_a_card_under_another_name():
    skus = [
        *series("Spot Preemptible A3Plus Instance", 1, 0.1),
        sku("Nvidia H100 80GB Plus GPU attached to Spot Preemptible VMs running in Tokyo", 3),
        sku(
            "SSD backed Local Storage attached to Spot Preemptible VMs in Tokyo", 0.73, unit="GiBy.mo", usage="OnDemand"
        ),
    ]
    mega = machine_type("a3-megagpu-8g", 2, 8, "nvidia-h100-mega-80gb", 8, ssds=16)
    assert (price(mega, skus), price(mega, skus, spot=True)) == (None, 32.8)


def test_what_is_not_understood_has_no_price():
    assert price(machine_type("n2-standard-4-lssd", 4, 16), SKUS) is None
    assert price(machine_type("e2-nano", 2, 1, isSharedCpu=True), SKUS) is None
    assert price(machine_type("n2-standard-4", 4, 16), series("N2 Instance", 1, 1, "TiBy.d")) is None
    assert price(machine_type("n2-standard-4", 4, 16), series("N2 Instance", 1, 0)) is None


@pytest.mark.parametrize(
    ("name", "partitions", "gib"),
    [
        ("c3-standard-8-lssd", 2, 750),
        ("z3-highmem-14-standardlssd", 1, 3000),
        ("z3-highmem-192-highlssd-metal", 12, 72000),
        ("a3-highgpu-8g", 0, None),
        ("a3-edgegpu-8g-nolssd", 0, 0),
    ],
)
def test_local_ssd(name, partitions, gib):
    assert types.machine_type(machine_type(name, 1, 1, ssds=partitions)).local_ssd_gib == gib


def test_architecture_follows_the_series_where_it_is_not_stated():
    names = ["t2a", "t2d", "c4a", "n4a", "a2", "a4", "a4x", "tpu7x"]
    machines = [types.machine_type(machine_type(f"{name}-standard-4", 4, 16)) for name in names]
    assert [each.series for each in machines if each.architecture == "arm64"] == ["t2a", "c4a", "n4a", "a4x"]


@pytest.mark.parametrize(
    ("name", "card", "expected"),
    [
        ("a9-highgpu-1g", "nvidia-z100-500gb", (Accelerator(GPU, 1, "NVIDIA", "Z100"),)),
        ("ct6e-standard-8t", None, (Accelerator(OTHER, 8, "Google", "TPU v6e", 1, 32768),)),
        ("x4-480-6t-metal", None, ()),
    ],
)
def test_accelerators_that_the_table_or_the_api_leaves_out(name, card, expected):
    assert types.machine_type(machine_type(name, 1, 1, card)).accelerators == expected
