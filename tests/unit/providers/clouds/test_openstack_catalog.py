import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput, Refused, Unreachable
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.offerings import (
    GPU,
    OTHER,
    Accelerator,
    Image,
    Offering,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.openstack.catalog import discover

from tests.clouds.openstack import flavor, id_of
from tests.clouds.openstack_fixtures import account, cloud_fixture  # noqa: F401
from tests.clouds.server import Reply

NAMES = ["a1.medium", "c1.diskless", "g1.a100", "g1.t4", "m1.large", "m1.small"]
CALLS = ["auth/tokens", "os-availability-zone", "flavors/detail", "v2/images"]


@pytest.mark.parametrize(("microversion", "one_by_one"), [(96, 3), (61, 3), (60, 6), (None, 6)])
def test_flavors_on_old_and_new_clouds(cloud, microversion, one_by_one):
    cloud.microversion = microversion
    aliases = {"A100": Accelerator(GPU, 1, "NVIDIA", "A100", memory_mib=81920)}
    found = discover(account(cloud, zones=("nova", "default"), aliases=aliases))
    assert [(each.name, each.zone) for each in found.offerings] == [(n, z) for n in NAMES for z in ("default", "nova")]
    by_name = {each.name: each for each in found.offerings}
    assert by_name["m1.small"] == Offering("m1.small", "nova", vcpus=1, memory_mib=2048, accelerators=(), spot=False)
    assert by_name["a1.medium"].architecture == "arm64"
    assert by_name["g1.a100"].accelerators == (Accelerator(GPU, 2, "NVIDIA", "A100", memory_mib=81920),)
    assert by_name["g1.t4"].accelerators == (Accelerator(OTHER, 1, model="t4"),)
    assert found.unread == {}
    assert len(cloud.calls("os-extra_specs")) == one_by_one


def test_a_cloud_that_hides_novas_version(cloud):
    cloud.refuse("GET /compute(/v2.1)?/?$")
    assert [each.name for each in discover(account(cloud)).offerings if each.accelerators] == ["g1.a100", "g1.t4"]


def test_images(cloud):
    assert discover(account(cloud)).images == (
        Image("ubuntu-22.04", id_of("ubuntu-22.04"), None, None, "ubuntu", "ubuntu-22.04"),
        Image("ubuntu-24.04", id_of("Ubuntu 24.04"), None, "amd64", "ubuntu", "Ubuntu 24.04"),
        Image("ubuntu-24.04", id_of("Ubuntu 24.04 ARM"), None, "arm64", "ubuntu", "Ubuntu 24.04 ARM"),
    )


def test_one_warning_for_each_unmapped_alias(cloud):
    cloud.flavors.append(flavor("g2.t4", specs={"pci_passthrough:alias": "T4:2"}))
    (warning,) = discover(account(cloud, zones=cloud.ZONES, aliases={"a100": None})).warnings
    assert "g1.t4, g2.t4" in warning
    assert "`accelerators`, such as {t4: {kind: gpu" in warning


def test_zones_that_are_unknown_or_down(cloud):
    with pytest.raises(InvalidInput, match=r"no availability zone moon.*default, edge, nova"):
        discover(account(cloud, zones=("nova", "moon")))
    cloud.zones["edge"] = False
    assert "zone edge is not available" in discover(account(cloud, zones=("edge",))).warnings[0]


@pytest.mark.parametrize("call", CALLS)
def test_passing_trouble_is_waited_out(cloud, call):
    whole = discover(account(cloud))
    cloud.throttle(call, times=1)
    cloud.cut_short(call, times=1)
    cloud.fail(call, Reply("Bad gateway", 502, {"Retry-After": 3600}), times=1)
    assert discover(account(cloud)) == whole
    assert cloud.waits == [1, 2, 30]


@pytest.mark.parametrize("trouble", ["throttle", "cut_short"])
@pytest.mark.parametrize("call", CALLS)
def test_lasting_trouble_gives_no_catalog(cloud, call, trouble):
    getattr(cloud, trouble)(call)
    with pytest.raises(Unreachable, match=call.removeprefix("v2")):
        discover(account(cloud))
    assert len(cloud.calls(call)) == 6


@pytest.mark.parametrize(
    ("call", "right"),
    [
        ("os-availability-zone", "os-availability-zone:list"),
        ("extra_specs", "extra-specs:index"),
        ("images", "get_images"),
    ],
)
def test_a_refusal_names_the_right(cloud, call, right):
    cloud.microversion = 60
    cloud.refuse(call)
    with pytest.raises(Refused, match=rf"Policy doesn't allow this to be performed\. .*{right}") as caught:
        discover(account(cloud))
    assert "<" not in str(caught.value)


@pytest.mark.parametrize(
    "body", ["<html>Sign in</html>", [], {}, {"images": {}, "flavors": {}}, {"images": [{}], "flavors": [{}]}]
)
@pytest.mark.parametrize("call", ["flavors/detail", "v2/images"])
def test_a_later_page_of_the_wrong_shape(cloud, call, body):
    cloud.fail(call, Reply(body), after=1)
    with pytest.raises(Unreachable, match="unexpected shape"):
        discover(account(cloud))


@pytest.mark.parametrize("call", ["auth/tokens", "os-availability-zone"])
def test_another_reply_of_the_wrong_shape(cloud, call):
    cloud.fail(call, Reply({"hello": 1}))
    with pytest.raises(Unreachable):
        discover(account(cloud))


def test_a_page_that_repeats(cloud):
    cloud.fail("v2/images", Reply({"images": cloud.images, "next": "/v2/images?marker=same"}))
    with pytest.raises(Unreachable, match="about images"):
        discover(account(cloud))


def test_a_token_that_expires_midway_is_renewed(cloud):
    cloud.fail("flavors/detail", Reply({"error": {"message": "Expired"}}, 401), times=1, after=1)
    assert [each.name for each in discover(account(cloud)).offerings] == NAMES
    assert len(cloud.calls("auth/tokens")) == 2
