"""provider_catalog and provider_catalog_info, on the fake AWS."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused

from tests.clouds.aws_fixtures import aws_fixture  # noqa: F401


@pytest.fixture
def east(fleet, aws, monkeypatch):
    for name, value in aws.environment().items():
        monkeypatch.setenv(name, value)
    return {"name": "east", "platform": "aws", "region": aws.REGION, "zones": list(aws.ZONES), "discover": True}


def names(fleet, **options):
    return list(dict.fromkeys(each["name"] for each in fleet.provider_catalog_info(**options)["instance_types"]))


def test_a_profile_discovers_once_and_again_when_its_zones_change(fleet, aws, east):
    assert fleet.provider_profile(**east, check_mode=True)["profile"]["ready"] and not fleet.path.exists()
    first = fleet.provider_profile(**east | {"zones": [aws.ZONES[0]]})
    assert first["profile"]["ready"] and "no price for c5.large" in first["warnings"][0]
    calls = len(aws.requests)
    assert not fleet.provider_profile(**east | {"zones": [aws.ZONES[0]]})["changed"] and len(aws.requests) == calls
    assert "g5g.xlarge" not in names(fleet)
    fleet.provider_profile(**east)
    assert "g5g.xlarge" in names(fleet)
    assert not fleet.provider_catalog(provider="east", discover=True)["changed"]


def test_searches(fleet, east):
    fleet.provider_profile(**east)
    fleet.provider_profile(name="campus", platform="openstack", region="main", zones=["default"])
    own = {"name": "g1", "price": 0.5, "currency": "CAD", "gpu": {"model": "L4"}}
    fleet.provider_catalog(provider="campus", instance_types=[own])
    assert names(fleet, gpu_model="l4") == ["g1", "g6.xlarge", "g6.2xlarge"]
    assert "in CAD and USD" in fleet.provider_catalog_info(gpu_model="l4")["warnings"][0]
    assert names(fleet, provider="east", gpu_model="L4", min_gpus=0.1, limit=1) == ["g6f.large"]
    assert names(fleet, min_gpus=1, min_memory="32GB") == ["g6.2xlarge"]
    assert names(fleet, min_gpus=1, architecture="aarch64") == ["g5g.xlarge"]
    assert names(fleet, min_fpgas=1) == ["f2.6xlarge"]
    assert names(fleet)[-3:] == ["c5.large", "mac2.metal", "trn1.2xlarge"]
    spot = fleet.provider_catalog_info(instance_type="g6.xlarge", spot=True)["instance_types"]
    assert [each["zone"] for each in spot] == ["us-east-1b", "us-east-1a"]
    for query in ("[?fpgas > `0`].name", "instance_types[?fpgas > `0`].name"):
        assert fleet.provider_catalog_info(query=query)["instance_types"] == ["f2.6xlarge"]
    assert "query failed" in fleet.refusal("provider_catalog_info", "invalid_input", query="[?gpus >")
    assert "L4, T4, T4g" in fleet.provider_catalog_info(gpu_model="B200")["warnings"][0]
    assert "has no unit" in fleet.refusal("provider_catalog_info", "invalid_input", min_memory=16)


def test_entries_made_by_hand_survive_a_refresh(fleet, east):
    fleet.provider_profile(**east)
    entered = {
        "instance_types": [{"name": "c5.large", "price": 0.085}],
        "images": [{"nameLabel": "golden", "name": "ami-1"}],
    }
    assert [fleet.provider_catalog(provider="east", **entered)["changed"] for _ in range(2)] == [True, False]
    fleet.provider_catalog(provider="east", discover=True)
    found = fleet.provider_catalog_info(instance_type="c5.large")
    assert [(each["vcpus"], each["price"]) for each in found["instance_types"]] == [(2, 0.085)] * 2
    assert "golden" in [image["name_label"] for image in found["images"]]
    fleet.provider_catalog(provider="east", instance_types=["c5.large"], images=["golden"], state="absent")
    found = fleet.provider_catalog_info(instance_type="c5.large")
    assert [(each["vcpus"], each["price"]) for each in found["instance_types"]] == [(2, None)] * 2
    assert "golden" not in [image["name_label"] for image in found["images"]]


@pytest.mark.parametrize(
    ("fault", "action", "code"),
    [
        ("throttle", "DescribeInstanceTypes", "unreachable"),
        ("cut_short", "DescribeInstanceTypeOfferings", "unreachable"),
        ("refuse", "GetProducts", "refused"),
        ("throttle", "DescribeSpotPriceHistory", "unreachable"),
    ],
)
def test_a_failed_or_partial_discovery_keeps_the_last_catalog(fleet, aws, east, fault, action, code):
    fleet.provider_profile(**east)
    getattr(aws, fault)(action, after=1)
    message = fleet.refusal("provider_catalog", code, provider="east", discover=True)
    assert action in message and "The catalog is as it was" in message


def test_a_refused_refresh_keeps_the_catalog_and_is_not_ready_until_a_discovery_works(fleet, aws, east):
    good = fleet.provider_profile(**east)["profile"]
    aws.refuse("DescribeImages")
    for check_mode in (True, False):
        assert fleet.provider_profile_info()["profiles"][0]["ready"]
        with pytest.raises(Refused, match="The catalog is as it was"):
            fleet.provider_catalog(provider="east", discover=True, check_mode=check_mode)
    (shown,) = fleet.provider_profile_info()["profiles"]
    assert not shown["ready"] and "DescribeImages" in shown["reason"] and shown["reason"].count("failed") == 1
    assert (shown["offerings"], shown["images"]) == (good["offerings"], good["images"]) and names(fleet)
    aws.mend()
    assert fleet.provider_profile(**east)["profile"]["ready"]


def test_a_first_discovery_may_lack_prices_but_not_types(fleet, aws, east):
    aws.refuse("DescribeInstanceTypes")
    fleet.refusal("provider_profile", "refused", **east)
    aws.mend()
    aws.refuse("GetProducts")
    made = fleet.provider_profile(**east)
    assert made["profile"]["unpriced"] == made["profile"]["instance_types"] == 15
    assert "pricing:GetProducts" in made["warnings"][0] and "provider_catalog's" in made["warnings"][-1]
    assert "refresh_catalogs" in fleet.provider_profile(**east)["warnings"][0]
    assert not fleet.provider_catalog(provider="east", discover=True)["changed"]
    aws.refuse("DescribeSpotPriceHistory")
    assert fleet.provider_catalog(provider="east", discover=True, allow_partial=True)["changed"]
    assert {each["price_date"] for each in fleet.provider_catalog_info()["instance_types"]} == {None}


def test_a_price_for_a_misspelt_type_makes_no_type(fleet, east):
    fleet.provider_profile(**east)
    entered = fleet.provider_catalog(provider="east", instance_types=[{"name": "t3.micr", "price": 0.001}])
    assert "Did you mean t3.micro?" in entered["warnings"][0]
    assert names(fleet, limit=1) == ["t3.micro"]


def test_an_edit_that_outdates_the_catalog_says_so(fleet, aws, east):
    fleet.provider_profile(**east)
    assert fleet.provider_profile(name="east", zones=[aws.ZONES[0]])["warnings"] == []
    assert "Set discover: true" in fleet.provider_profile(name="east", zones=["us-east-1c"])["warnings"][0]
