"""Sizes, times, the catalog's layers and the search, as pure rules."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._base.quantities import as_size, mebibytes, moment
from ansible_collections.accelfleet.core.plugins.module_utils._input.locations import Place
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.fields import read_entries
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.model import (
    Catalog,
    Discovered,
    offering_from,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.offerings import (
    Accelerator,
    Image,
    Offering,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.search import (
    Requirements,
    cheapest_first,
    is_model,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.vgpus import with_vgpu
from ansible_collections.accelfleet.core.plugins.module_utils._providers.machines.placement import candidates
from ansible_collections.accelfleet.core.plugins.module_utils._providers.profiles.model import Profile, Zone
from hypothesis import given
from hypothesis import strategies as st

NOW = datetime(2026, 3, 8, tzinfo=UTC)
PROFILE = Profile(Place(""), "p", "aws", "r", (Zone("a"), Zone("b", default=True), Zone("c", enabled=False)))
SCOPE = {"platform": "aws", "region": "r"}
CARDS = st.builds(
    Accelerator,
    kind=st.sampled_from(["gpu", "fpga", "neuron"]),
    count=st.integers(1, 4),
    model=st.sampled_from(["L4", "L40S"]),
    fraction=st.sampled_from([1, 0.25]),
)
OFFERINGS = st.lists(
    st.builds(
        Offering,
        name=st.sampled_from("tuvw"),
        zone=st.sampled_from("abc"),
        vcpus=st.none() | st.integers(1, 8),
        architecture=st.sampled_from([None, "amd64", "arm64"]),
        accelerators=st.tuples() | st.tuples(CARDS),
        price=st.none() | st.floats(0, 5),
    ),
    unique_by=lambda offering: (offering.name, offering.zone),
)
FIELDS = st.sampled_from(["name", "ram", "price", "gpu", "count", "unit", "spot", "zone", "zoneOfferings", "memory"])
WORDS = st.none() | st.sampled_from(["", "1", "0.5", "2.5", "4GB", "true", "1e-3", "x"])
TREES = st.recursive(WORDS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=4))


@pytest.mark.parametrize(
    ("text", "mib"),
    [("16Gi", 16384), ("16GB", 16384), ("16 gib", 16384), ("0.5Gi", 512), ("1G", 954), ("1073741824", 1024), ("0", 0)],
)
def test_sizes(text, mib):
    assert mebibytes(text) == mib


@pytest.mark.parametrize("text", ["16", "1,5GB", "-1Gi", "Ampere", "", "1e3Mi"])
def test_sizes_that_are_unclear_are_refused(text):
    with pytest.raises(InvalidInput):
        mebibytes(text)


@given(st.integers(0, 10**8))
def test_a_size_reads_back_as_written(mib):
    assert mebibytes(as_size(mib)) == mib


@pytest.mark.parametrize("text", ["7d", "1W", "168 h", "2026-03-01", "2026-03-01t00:00z", "2026-03-01 01:00:00+01:00"])
def test_moments(text):
    assert moment(text, NOW) == NOW - timedelta(days=7)


@given(st.lists(TREES, max_size=3))
def test_an_entry_is_either_reported_or_usable(items):
    problems = []
    entries = read_entries("instance_types", items, problems, "list")
    assert problems or all(offering_from(entry).name for entry in entries)


@pytest.mark.parametrize(
    ("wanted", "model", "matches"),
    [
        *((wanted, "L4", True) for wanted in ("l4", "NVIDIA L4", "nvidia-l4")),
        *[("Tesla T4", "T4", True), ("A100", "A100-80GB", True), ("Jetson AGX Orin", "JetsonAGXOrin", True)],
        *[("L4", "L40S", False), ("A10", "A10G", False), ("T4", "T4g", False), ("A100 80GB", "A100-40GB", False)],
        *[("AMD L4", "L4", False), ("-", "L4", False), ("-", None, False)],
    ],
)
def test_models_match_by_whole_words(wanted, model, matches):
    assert is_model(wanted, Accelerator("gpu", 1, "NVIDIA", model)) == matches


@given(OFFERINGS, st.integers(0, 8), st.sampled_from([None, 0.25, 2]))
def test_a_search_gives_all_that_fit_and_no_others_with_the_unpriced_last(offerings, vcpus, gpus):
    def l4s(offering):
        return sum(
            each.count * each.fraction for each in offering.accelerators if (each.kind, each.model) == ("gpu", "L4")
        )

    found = cheapest_first(Requirements(min_vcpus=vcpus, gpu_model="L4", min_gpus=gpus), offerings)
    assert set(found) == {each for each in offerings if (each.vcpus or 0) >= vcpus and l4s(each) >= (gpus or 1)}
    prices = [each.price for each in found]
    assert prices == sorted(price for price in prices if price is not None) + [None] * prices.count(None)


@given(OFFERINGS)
def test_an_entry_changes_only_what_it_says_and_disabled_zones_offer_nothing(offerings):
    catalog = Catalog(Discovered("", SCOPE, tuple(offerings), ())).with_entries(
        "instance_types", [{"name": "t", "price": "7"}, {"name": "new", "vcpus": 3}]
    )
    expected = {replace(each, price=7.0) if each.name == "t" else each for each in offerings if each.zone != "c"}
    expected |= {Offering("new", zone, vcpus=3) for zone in "ab"}
    assert {replace(each, vgpu=None) for each in catalog.offerings(PROFILE)} == expected
    assert catalog.offerings(replace(PROFILE, enabled=False)) == []
    assert {each.name for each in catalog.offerings(replace(PROFILE, region="elsewhere"))} == {"t", "new"}


def needs_no_image_of_its_own(offering):
    return offering.zone != "c" and not with_vgpu(PROFILE.platform, offering).vgpu


@given(OFFERINGS.filter(lambda offerings: any(map(needs_no_image_of_its_own, offerings))))
def test_every_candidate_has_an_image_of_its_architecture(offerings):
    images = [
        Image(f"ubuntu-{release}", f"{release}-{cpu}", architecture=cpu)
        for release, cpu in (("26.04", "amd64"), ("24.04", "amd64"), ("22.04", "arm64"), ("26.04", "arm64"))
    ]
    chosen = candidates(PROFILE, Catalog(Discovered("", SCOPE, tuple(offerings), tuple(images))), Requirements(), None)
    assert {offering for offering, _ in chosen} == set(filter(needs_no_image_of_its_own, offerings))
    for offering, image in chosen:
        assert image.name == ("26.04-arm64" if offering.architecture == "arm64" else "24.04-amd64")
