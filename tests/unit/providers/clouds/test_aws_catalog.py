import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput, Refused, Unreachable
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.offerings import (
    FPGA,
    GPU,
    NEURON,
    Accelerator,
    Image,
    Offering,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.aws.catalog import discover
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.contract import ON_DEMAND, SPOT

from tests.clouds import aws_data
from tests.clouds.aws_fixtures import account, aws_fixture  # noqa: F401
from tests.clouds.server import Reply

A, B = aws_data.ZONES
NEEDED = ["DescribeAvailabilityZones", "DescribeInstanceTypeOfferings", "DescribeInstanceTypes", "DescribeImages"]


def in_zone(found, zone=A):
    return {each.name: each for each in found.offerings if each.zone == zone}


def test_types_prices_and_images(aws, capfd):
    found = discover(account(aws))
    offered = {(name, zone) for name in aws_data.TYPES for zone in aws.ZONES} - aws_data.NOT_OFFERED
    assert [(each.name, each.zone) for each in found.offerings] == sorted(offered)
    assert (found.warnings, found.unread) == ((), {})
    types = in_zone(found)
    slice_of_l4 = Accelerator(GPU, 1, "NVIDIA", "L4", 0.125, 2861)
    assert types["g6f.large"] == Offering(
        "g6f.large", A, "use1-az6", 2, 8192, "amd64", (slice_of_l4,), 0.202, True, 0.0808, "USD"
    )
    assert types["inf2.xlarge"].accelerators == (Accelerator(NEURON, 1, "AWS", "Inferentia2", 1, 32768),)
    assert types["f2.6xlarge"].accelerators == (Accelerator(FPGA, 1, "Xilinx", "VU47P", 1, 81920),)
    assert (types["t2.micro"].architecture, types["t2.micro"].accelerators) == ("amd64", ())
    assert (types["mac2.metal"].architecture, types["mac2.metal"].spot) == ("arm64_mac", False)
    for each in found.offerings:
        assert each.price == (aws_data.PRICES[each.name] or None)
        assert each.spot_price == aws_data.spot_price(each.name, each.zone)
        assert each.currency == ("USD" if each.price else None)

    assert {(each.name_label, each.architecture): each.name for each in found.images} == aws_data.UBUNTU
    name = "ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-amd64-server-20260501"
    assert found.images[0] == Image("ubuntu-22.04", "ami-0000000000002204a", None, "amd64", "ubuntu", name)
    assert len(aws.calls("DescribeInstanceTypes")) == 3
    assert capfd.readouterr() == ("", "")


def test_zones(aws):
    assert {each.zone for each in discover(account(aws, zones=(B,))).offerings} == {B}
    assert discover(account(aws, zones=())).offerings == ()
    with pytest.raises(InvalidInput, match=r"no zone us-east-1z in us-east-1 .* us-east-1a, us-east-1b"):
        discover(account(aws, zones=(A, "us-east-1z")))


def test_a_local_zone_is_priced_from_its_own_list(aws):
    zone = "<zoneName>us-east-1-bos-1a</zoneName><networkBorderGroup>us-east-1-bos-1</networkBorderGroup>"
    listed = Reply(f"<R><availabilityZoneInfo><item>{zone}</item></availabilityZoneInfo></R>")
    aws.intercept("DescribeAvailabilityZones", lambda _: listed)
    discover(account(aws, zones=("us-east-1-bos-1a",)))
    assert {call.parameters["Filters"][0]["Value"] for call in aws.calls("GetProducts")} == {"us-east-1-bos-1"}


def test_china_has_its_own_owner_price_service_and_currency(aws):
    found = discover(account(aws, region="cn-north-1", zones=("cn-north-1a",)))
    large = in_zone(found, "cn-north-1a")["m5.large"]
    assert (large.price, large.spot_price, large.currency) == (0.672, 0.2688, "CNY")
    assert [each.name for each in found.images] == [aws_data.OTHER_IMAGES["china"]]
    assert {call.region for call in aws.calls("GetProducts")} == {"cn-northwest-1"}


def test_govcloud_has_spot_prices_only(aws):
    found = discover(account(aws, region="us-gov-west-1", zones=("us-gov-west-1a",)))
    large = in_zone(found, "us-gov-west-1a")["m5.large"]
    assert (large.price, large.spot_price, large.currency) == (None, 0.0384, "USD")
    assert [each.name for each in found.images] == [aws_data.OTHER_IMAGES["gov"]]
    assert (found.unread, aws.calls("GetProducts")) == ({}, [])
    assert "no price service for us-gov-west-1" in found.warnings[0]


def test_another_partition_has_types_only(aws):
    listed = "<R><availabilityZoneInfo><item><zoneName>eusc-de-east-1a</zoneName></item></availabilityZoneInfo></R>"
    aws.intercept("DescribeAvailabilityZones", lambda _: Reply(listed))
    found = discover(account(aws, region="eusc-de-east-1", zones=("eusc-de-east-1a",)))
    assert (len(found.offerings), found.images, {each.price for each in found.offerings}) == (15, (), {None})
    assert "Add them by hand" in found.warnings[0]


def test_a_type_that_is_offered_but_not_described_is_a_warning(aws):
    aws.intercept("DescribeInstanceTypes", lambda _: Reply(aws.moto.describe_types(aws_data.TYPES[1:])))
    found = discover(account(aws))
    assert "c5.large" not in in_zone(found)
    assert found.warnings == ("Left out, because AWS offers but does not describe them: c5.large.",)


def test_passing_trouble_changes_nothing(aws):
    calm = discover(account(aws))
    for action in [*NEEDED, "GetProducts", "DescribeSpotPriceHistory"]:
        aws.throttle(action, times=2)
        aws.cut_short(action, times=1, after=2)
    assert discover(account(aws)) == calm


def test_a_refusal_names_the_right(aws):
    for action in reversed(NEEDED):
        aws.refuse(action)
        with pytest.raises(Refused, match=f"not authorized .* Grant the right ec2:{action}\\."):
            discover(account(aws))


def test_a_list_that_cannot_be_read_whole_raises(aws):
    def page(token):
        return Reply(f"<R><instanceTypeSet/><nextToken>{token}</nextToken></R>")

    def half(call):
        return Reply(aws.serve(call).body[:500])

    for reply_to, words in [
        (lambda call: call.error("RequestLimitExceeded", 503, "Slow down"), "RequestLimitExceeded: Slow down"),
        (lambda _: None, "did not answer"),
        (half, "cannot be read"),
        (lambda _: Reply("<html>Welcome</html>"), "cannot be read.*InstanceTypes"),
        (lambda _: Reply("<R><instanceTypeSet><item/></instanceTypeSet></R>"), "cannot be read"),
        (lambda _: page("same"), "token came twice"),
        (lambda call: page("b" if call.parameters["NextToken"] == "a" else "a"), "token came twice"),
    ]:
        aws.mend()
        aws.intercept("DescribeInstanceTypes", reply_to, after=1)
        with pytest.raises(Unreachable, match=f"{words}") as caught:
            discover(account(aws))
        assert "ec2:DescribeInstanceTypes in us-east-1" in str(caught.value)


def test_a_price_list_that_fails_midway_is_not_used_at_all(aws):
    aws.refuse("GetProducts", after=2)
    found = discover(account(aws))
    assert list(found.unread) == [ON_DEMAND]
    assert isinstance(found.unread[ON_DEMAND], Refused) and "pricing:GetProducts" in str(found.unread[ON_DEMAND])
    assert {each.price for each in found.offerings} == {None}
    assert (in_zone(found)["m5.large"].spot_price, in_zone(found)["m5.large"].currency) == (0.0384, "USD")

    aws.mend()
    aws.cut_short("DescribeSpotPriceHistory", after=1)
    found = discover(account(aws))
    assert list(found.unread) == [SPOT] and isinstance(found.unread[SPOT], Unreachable)
    assert {each.spot_price for each in found.offerings} == {None}
    assert (in_zone(found)["m5.large"].price, in_zone(found)["m5.large"].spot) == (0.096, True)


def test_a_price_list_of_the_wrong_shape_is_unread(aws):
    for body in ("<html/>", {}, [], {"PriceList": ['{"product":']}, {"PriceList": ["[]"]}):
        aws.mend()
        aws.intercept("GetProducts", lambda _, body=body: Reply(body))
        assert "cannot be read" in str(discover(account(aws, zones=(A,))).unread[ON_DEMAND])
