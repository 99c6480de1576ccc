"""The rules that bound what a cloud node may cost."""

from contextlib import suppress

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import NotFound
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.running_machines import RunningMachine, in_words
from ansible_collections.accelfleet.core.plugins.module_utils._input.locations import Place
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.bursting import with_bursting
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.model import Catalog, Discovered
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.offerings import (
    Accelerator,
    Image,
    Offering,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.search import (
    DEFAULT_MAX_PRICE,
    Requirements,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.aws import errors
from ansible_collections.accelfleet.core.plugins.module_utils._providers.machines.placement import to_try
from ansible_collections.accelfleet.core.plugins.module_utils._providers.profiles.model import Profile, Zone
from hypothesis import given, settings
from hypothesis import strategies as st

IMAGES = tuple(Image("ubuntu-24.04", each, architecture=each) for each in ("amd64", "arm64"))
OFFERINGS = st.builds(
    Offering,
    name=st.text("abc", min_size=3, max_size=3),
    zone=st.just("z"),
    vcpus=st.integers(1, 8),
    architecture=st.sampled_from(["amd64", "amd64", "arm64"]),
    accelerators=st.sampled_from([(), (Accelerator("gpu", 1, "NVIDIA"),), (Accelerator("gpu", 1, "AMD"),)]),
    price=st.sampled_from([None, 0.1, 0.2, 0.3, 9, 11]),
    burstable=st.sampled_from([None, None, True]),
)


def tried(platform, offerings, needs):
    profile = Profile(Place(""), "p", platform, "r", (Zone("z"),))
    catalog = Catalog(Discovered("", {"platform": platform, "region": "r"}, tuple(offerings), IMAGES))
    with suppress(NotFound):
        return [offering for offering, _ in to_try(profile, catalog, needs, None, {"amd64"})]
    return []


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(OFFERINGS, min_size=1, max_size=12, unique_by=lambda each: each.name), st.sampled_from([None, 1]))
def test_by_default_every_try_is_usable_and_bounded_and_the_cheapest_such_type_comes_first(offerings, gpus):
    usable = [
        each
        for each in offerings
        if each.architecture == "amd64" and not each.burstable and (each.price or 99) <= DEFAULT_MAX_PRICE
        if [card.manufacturer for card in each.accelerators] == (["NVIDIA"] if gpus else [])
    ]
    chosen = tried("aws", offerings, Requirements(min_vcpus=1, min_gpus=gpus))
    if usable or gpus:
        least = min((each.price for each in usable), default=0)
        assert set(chosen) == {each for each in usable if each.price <= 2 * least}
    assert all(chosen[0].price <= each.price <= min(2 * chosen[0].price, DEFAULT_MAX_PRICE) for each in chosen)


def test_flavors_with_no_price_are_bounded_in_size():
    flavors = [Offering(f"m{vcpus}", "z", vcpus=vcpus) for vcpus in (1, 2, 4, 8)]
    assert [each.name for each in tried("openstack", flavors, Requirements(min_vcpus=2))] == ["m2", "m4"]


@pytest.mark.parametrize(
    ("platform", "name", "burstable", "cost"),
    [
        *(("aws", "t4g.micro", True, 1.072), ("aws", "t3a.micro", True, 1.09), ("aws", "t9.large", True, 1.1)),
        *(("aws", "trn1.2xlarge", None, 1), ("gcp", "e2-small", True, 1), ("gcp", "e2-standard-2", None, 1)),
        *(("azure", "Standard_B2ats_v2", True, 1), ("azure", "Standard_D2s_v5", None, 1)),
        ("openstack", "t3.micro", None, 1),
    ],
)
def test_burstable_types_and_their_cost_at_full_load(platform, name, burstable, cost):
    offering = with_bursting(platform, Offering(name, vcpus=2, price=1))
    assert (offering.burstable, offering.hourly_cost(spot=False), offering.hourly_cost(spot=True)) == (
        burstable,
        cost,
        None,
    )


def test_a_quota_of_aws_bars_its_own_families_and_admits_what_is_smaller():
    sizes = {"g6.xlarge": 4, "gr6.4xlarge": 16, "vt1.3xlarge": 12, "p5.48xlarge": 192, "m5.large": 2, "m5.4xlarge": 16}
    sizes |= {"i3.4xlarge": 16, "inf2.8xlarge": 32, "trn1.32xlarge": 128, "dl1.24xlarge": 96, "u-6tb1.56xlarge": 224}
    types = {name: Offering(name, vcpus=vcpus) for name, vcpus in sizes.items()}

    def barred(refused, code="VcpuLimitExceeded", said=""):
        quota = errors.quota(code, said, refused)
        return [name for name, each in types.items() if quota.bars(each, types[refused])]

    all_of_g = ["g6.xlarge", "gr6.4xlarge", "vt1.3xlarge"]
    assert barred("gr6.4xlarge", said="your current vCPU limit of 0 allows") == all_of_g
    assert barred("gr6.4xlarge", said="your current vCPU limit of 8 allows") == all_of_g[1:]
    assert barred("gr6.4xlarge", "MaxSpotInstanceCountExceeded") == all_of_g
    assert barred("m5.4xlarge") == ["m5.4xlarge", "i3.4xlarge"]
    assert errors.quota("VolumeLimitExceeded", "", "m5.large") is None


def test_a_machine_with_no_price_is_never_said_to_be_free():
    priced, unpriced = (RunningMachine("n", "p", "c", "i", "m5", "z", False, cost, "USD") for cost in (0.1, None))
    assert in_words([unpriced]) == "n (m5), at a price that the catalog lacks"
    assert in_words([priced, priced, unpriced]).endswith("at 0.2 USD an hour, not counting 1 with no price")
