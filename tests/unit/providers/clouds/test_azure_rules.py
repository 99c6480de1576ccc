import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.offerings import FPGA, GPU, Accelerator
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.azure import prices, session, types
from azure.mgmt.compute.models import ResourceSku
from hypothesis import given
from hypothesis import strategies as st

from tests.clouds.azure_data import REGION, price, restriction, sku

ZONES = st.sets(st.sampled_from("123"))


@given(ZONES, ZONES, st.booleans())
def test_usable_zones_are_those_listed_and_not_restricted(listed, barred, barred_here):
    restrictions = [restriction(location=REGION if barred_here else "westus"), *map(restriction, barred)]
    size = types.size(ResourceSku(sku("Standard_D2_v5", zones=listed, restrictions=restrictions)), REGION)
    available = not barred_here and (not listed or bool(listed - barred))
    assert size.usable == ((listed - barred) | {"default"} if available else set())


def test_a_size_of_another_region_is_left_out():
    assert types.size(ResourceSku(sku("Standard_D2_v5", location="eastus2")), REGION) is None


@pytest.mark.parametrize(
    ("name", "reported", "expected"),
    [
        ("NC24r_Promo", 4, (GPU, 4, "NVIDIA", "K80", 1, 12288)),
        ("NC24rs_v3", 4, (GPU, 4, "NVIDIA", "V100", 1, 16384)),
        ("NC64as_T4_v3", 4, (GPU, 4, "NVIDIA", "T4", 1, 16384)),
        ("ND96asr_v4", 8, (GPU, 8, "NVIDIA", "A100", 1, 40960)),
        ("ND96amsr_A100_v4", 8, (GPU, 8, "NVIDIA", "A100", 1, 81920)),
        ("NCC40ads_H100_v5", 1, (GPU, 1, "NVIDIA", "H100", 1, 96256)),
        ("NC36lds_xl_RTXPRO6000BSE_v6", 1, (GPU, 1, "NVIDIA", "RTX PRO 6000", 0.25, 24576)),
        ("NV72ads_A10_v5", 2, (GPU, 2, "NVIDIA", "A10", 1, 24576)),
        ("ND128isr_NDR_GB200_v6", 0, (GPU, 4, "NVIDIA", "GB200", 1, 196608)),
        ("ND96is_MI300X_v5", 0, (GPU, 8, "AMD", "MI300X", 1, 196608)),
        ("NV8ads_V710_v5", 1, (GPU, 1, "AMD", "V710", 1 / 3, 8192)),
        ("NG16ads_V620_v1", 1, (GPU, 1, "AMD", "V620", 0.5, 16384)),
        ("NP40s", 4, (FPGA, 4, "Xilinx", "U250", 1, 65536)),
        ("NP8s_v9", 1, (FPGA, 1)),
        ("ND8s_Z1_v9", 2, (GPU, 2)),
    ],
)
def test_accelerators(name, reported, expected):
    assert types.accelerators(f"Standard_{name}", reported) == (Accelerator(*expected),)


def test_a_count_is_never_guessed():
    assert types.accelerators("Standard_ND96isr_H100_v5", 0) is None


_LINUX = [price("Standard_D2_v5", 0.1), price("Standard_D2_v5", 0.02, "Spot")]
_OTHERS = [
    *(price("Standard_D2_v5", 9, product=name) for name in ("Windows", "Win", "Cloud Services", "CloudServices")),
    price("Standard_D2_v5", 9, "Spot", "Windows"),
    price("Standard_D2_v5", 9, "Low Priority"),
    price("Standard_D2_v5", 9, type="DevTestConsumption"),
    price("Standard_D2_v5", 9, unitOfMeasure="1/Month"),
    price("Standard_D2_v5", 9, effectiveStartDate="2020-01-01T00:00:00Z"),
    price("Standard_D2_v5", 9, effectiveStartDate="2026-02-01T00:00:00Z"),
    price("Standard_D4_v5", 0),
    price("", 9),
]


@given(st.permutations(_LINUX + _OTHERS))
def test_only_the_current_linux_prices_count_in_any_order(items):
    assert prices.prices(items, "2026-01-15") == {("standard_d2_v5", False): 0.1, ("standard_d2_v5", True): 0.02}


def test_a_link_may_spell_out_the_default_port():
    assert session._origin("https://prices.example:443/a?b") == session._origin("https://prices.example/a")
