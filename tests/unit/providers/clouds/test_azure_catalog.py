import logging
import os
from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import (
    InvalidInput,
    NotFound,
    Refused,
    Unreachable,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.offerings import (
    FPGA,
    GPU,
    Accelerator,
    Image,
    Offering,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.azure.catalog import discover
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.contract import ON_DEMAND, SPOT, Account

from tests.clouds.azure import FakeAzure, error
from tests.clouds.azure_data import REGION_WITHOUT_ZONES, sku
from tests.clouds.server import Reply


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr("time.sleep", seconds.append)
    return seconds


@pytest.fixture
def azure(waits):
    with FakeAzure() as fake:
        os.environ.update(fake.trust())
        yield fake


def found(azure, **changes):
    return discover(replace(Account(azure.REGION, azure.ZONES, None, azure.secret(), azure.endpoints), **changes))


def test_sizes_come_in_the_zones_that_the_subscription_may_use(azure):
    zones = {}
    for each in found(azure, zones=("default", "2", "1")).offerings:
        zones.setdefault(each.name.removeprefix("Standard_"), []).append(each.zone)
    everywhere = ["B1ls", "D4ps_v5", "D4s_v5", "E8-2s_v5", "NC4as_T4_v3", "NV4as_v4", "NV6ads_A10_v5"]
    assert zones == {name: ["1", "2", "default"] for name in everywhere} | {
        "A2_v2": ["default"],
        "NC24ads_A100_v4": ["2", "default"],
        "NP10s": ["1", "default"],
    }
    assert list(zones) == sorted(zones)


def test_what_sizes_are_made_of_and_cost(azure):
    discovery = found(azure, region="East US", zones=("eastus-1",))
    offered = {each.name.removeprefix("Standard_"): each for each in discovery.offerings}
    assert offered["D4s_v5"] == Offering(
        "Standard_D4s_v5", "eastus-1", None, 4, 16384, "amd64", (), 0.192, True, 0.04, "USD", "V1,V2"
    )
    assert offered["D4ps_v5"].architecture == "arm64"
    assert offered["E8-2s_v5"].vcpus == 2
    assert (offered["B1ls"].memory_mib, offered["B1ls"].spot, offered["B1ls"].spot_price) == (512, False, None)
    assert offered["NV6ads_A10_v5"].accelerators == (Accelerator(GPU, 1, "NVIDIA", "A10", 1 / 6, 4096),)
    assert offered["NV4as_v4"].accelerators == (Accelerator(GPU, 1, "AMD", "MI25", 1 / 8, 2048),)
    assert offered["NP10s"].accelerators == (Accelerator(FPGA, 1, "Xilinx", "U250", 1, 65536),)
    assert (offered["NP10s"].price, offered["NP10s"].currency) == (None, None)
    assert (discovery.warnings, discovery.unread) == ((), {})


def test_a_region_without_zones_has_only_the_default_one(azure):
    with pytest.raises(InvalidInput, match=r"no zone 1, 2\. Its zones are default,"):
        found(azure, region=REGION_WITHOUT_ZONES)
    offerings = found(azure, region=REGION_WITHOUT_ZONES, zones=("default",)).offerings
    assert [(each.name, each.zone, each.price) for each in offerings] == [("Standard_D4s_v5", "default", 0.224)]


def test_accelerators_that_are_hidden_or_unknown_get_a_warning(azure):
    azure.skus += [sku("Standard_NV12s_v3", zones="", GPUs=1), sku("Standard_ND8s_Z1_v9", GPUs=2)]
    hidden, unknown = found(azure).warnings
    assert "Standard_NV12s_v3. Add a zone named default" in hidden
    assert "Standard_ND8s_Z1_v9" in unknown
    assert found(azure, zones=("default",)).warnings == (unknown,)


def test_china_has_no_price_list(azure):
    azure.skus.append(sku("Standard_D4s_v5", location="chinanorth3"))
    discovery = found(azure, region="chinanorth3", endpoints={"management": azure.url, "login": azure.url})
    assert "does not cover chinanorth3" in discovery.warnings[0]
    assert (discovery.offerings[0].price, discovery.unread) == (None, {})


def test_images_are_the_newest_versions_that_the_region_has(azure):
    images = found(azure).images
    assert [each.name for each in images] == [
        "Canonical:ubuntu-22_04-lts:server:22.04.202609010",
        "Canonical:0001-com-ubuntu-server-jammy:22_04-lts-arm64:22.04.202608010",
        "Canonical:ubuntu-24_04-lts:server:24.04.202609020",
        "Canonical:ubuntu-24_04-lts:server-arm64:24.04.202609020",
    ]
    urn = "Canonical:ubuntu-24_04-lts:server-arm64"
    assert images[-1] == Image("ubuntu-24.04", f"{urn}:24.04.202609020", None, "arm64", "ubuntu", f"{urn}:latest", "V2")


def test_passing_faults_are_retried_and_no_wait_is_endless(azure, waits):
    whole = found(azure)
    azure.throttle("token", times=1)
    azure.throttle("types", wait=86400, times=4, after=1)
    azure.throttle("prices", times=2, after=1)
    azure.cut_short("image", times=1)
    assert found(azure) == whole
    assert max(waits) == 60


@pytest.mark.parametrize(
    ("fault", "call", "kind", "words"),
    [
        ("refuse", "types", Refused, "AuthorizationFailed.*Microsoft.Compute/skus/read"),
        ("refuse", "image", Refused, "Canonical:ubuntu-22_04-lts:server.*versions/read"),
        ("throttle", "types", Unreachable, "TooManyRequests.*tried 6 times"),
        ("throttle", "token", Unreachable, "Could not get a token"),
        ("cut_short", "types", Unreachable, "Resource SKUs - List for eastus"),
    ],
)
def test_what_cannot_be_read_whole_is_an_error(azure, fault, call, kind, words):
    getattr(azure, fault)(call, after=call == "types")
    with pytest.raises(kind, match=words):
        found(azure)


@pytest.mark.parametrize("call", ["types", "image"])
@pytest.mark.parametrize("body", [{}, "<html>", [1], {"value": [1]}])
def test_a_reply_of_the_wrong_shape_is_an_error(azure, call, body):
    azure.spoil(call, lambda _: Reply(body), after=1)
    with pytest.raises(Unreachable):
        found(azure)


def test_a_missing_resource_provider_is_not_registered(azure):
    message = "The subscription is not registered to use namespace 'Microsoft.Compute'"
    azure.spoil("types", lambda _: error(409, "MissingSubscriptionRegistration", message))
    with pytest.raises(Refused, match=r"Microsoft\.Compute registered"):
        found(azure)
    assert [each.path for each in azure.requests if "register" in each.path] == []


def test_links_that_repeat_or_lead_elsewhere_are_not_followed(azure):
    with FakeAzure() as other:
        azure.spoil("prices", lambda reply: Reply(reply.body | {"NextPageLink": f"{other.url}/api/retail/prices"}))
        assert "another host" in str(found(azure).unread[ON_DEMAND])
        azure.spoil("types", lambda reply: Reply(reply.body | {"nextLink": other.url}))
        with pytest.raises(Unreachable, match="another host"):
            found(azure)
    assert other.requests == []
    again = f"{azure.url}/subscriptions/{azure.SUBSCRIPTION}/providers/Microsoft.Compute/skus?api-version=2021-07-01"
    azure.spoil("types", lambda reply: Reply(reply.body | {"nextLink": again}))
    with pytest.raises(Unreachable, match="came twice"):
        found(azure)


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (FakeAzure.refuse, Refused),
        (FakeAzure.throttle, Unreachable),
        (FakeAzure.cut_short, Unreachable),
        (lambda azure, call, after: azure.spoil(call, lambda _: Reply({"Items": [{}]}), after=after), Unreachable),
    ],
)
def test_a_price_list_that_fails_midway_gives_no_prices(azure, spoil, kind):
    spoil(azure, "prices", after=1)
    discovery = found(azure)
    assert {name: type(failure) for name, failure in discovery.unread.items()} == {ON_DEMAND: kind, SPOT: kind}
    assert {(each.price, each.spot_price, each.currency) for each in discovery.offerings} == {(None, None, None)}


def test_the_price_list_gets_no_token(azure):
    found(azure)
    assert {each.headers["Authorization"] for each in azure.requests if "retail" in each.path} == {None}


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"zones": ("1", "4")}, InvalidInput, "no zone 4. Its zones are 1, 2, 3, default"),
        ({"region": "eastus9"}, NotFound, "no VM sizes in eastus9"),
        ({"region": "eastus' or"}, InvalidInput, "not an Azure region"),
        ({"name": FakeAzure.TENANT}, NotFound, "SubscriptionNotFound"),
        ({"name": "Pay-As-You-Go"}, InvalidInput, "GUID"),
        ({"endpoints": {"compute": "https://127.0.0.1"}}, InvalidInput, "management, login, prices"),
        ({"endpoints": {"login": "http://127.0.0.1"}}, InvalidInput, "https URL"),
        ({"credentials": None, "name": FakeAzure.SUBSCRIPTION}, Refused, "az login"),
    ],
)
def test_bad_input_is_named(azure, changes, kind, words):
    with pytest.raises(kind, match=words):
        found(azure, **changes)


def test_credentials_come_from_the_environment_or_either_form_of_secret(azure):
    whole, prices = found(azure), {"prices": azure.url}
    flat = {"AZURE_TENANT_ID": azure.TENANT, "client-id": azure.CLIENT, "Secret": f"{azure.PASSWORD}\n"}
    assert found(azure, credentials=flat, name=azure.SUBSCRIPTION) == whole
    routed = azure.secret(activeDirectoryEndpointUrl=azure.url, resourceManagerEndpointUrl=f"{azure.url}/")
    assert found(azure, credentials=routed, endpoints=prices) == whole
    os.environ.update(azure.environment())
    assert found(azure, credentials=None, endpoints=prices | {"management": azure.url}) == whole


def test_a_bad_secret_is_not_passed_over(azure):
    os.environ.update(azure.environment())
    for secret, kind, words in [
        ({}, InvalidInput, "no tenant_id, client_id, client_secret"),
        ({"configs": azure.PASSWORD}, InvalidInput, "not a JSON object"),
        (azure.secret(clientSecret=" "), InvalidInput, "no client_secret"),
        (azure.secret(tenantId="a/b"), InvalidInput, "tenant_id"),
        (azure.secret(tenantId="other"), Refused, "tenant"),
        (azure.secret(clientSecret="wrong"), Refused, "AADSTS7000215"),
    ]:
        with pytest.raises(kind, match=words):
            found(azure, credentials=secret)
    assert azure.count("types") == 0


@pytest.mark.parametrize("stored", [True, False])
def test_a_failed_login_prints_nothing_and_quotes_no_secret(azure, stored, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    os.environ.update({} if stored else azure.environment())
    azure.spoil("token", lambda _: Reply({"error": "invalid_client", "error_description": f"No {azure.PASSWORD}"}, 401))
    with pytest.raises(Refused, match=r"No \*\*\*") as raised:
        found(azure, credentials=azure.secret() if stored else None)
    assert azure.PASSWORD not in str(raised.value)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("stored", [True, False])
def test_an_unknown_certificate_is_not_trusted(azure, stored):
    os.environ.update(azure.environment())
    del os.environ["REQUESTS_CA_BUNDLE"]
    with pytest.raises(Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
        found(azure, credentials=azure.secret() if stored else None)
    assert azure.requests == []
