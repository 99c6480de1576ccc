import json
import os
from dataclasses import replace
from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import (
    InvalidInput,
    NotFound,
    Refused,
    Unreachable,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.offerings import (
    GPU,
    OTHER,
    Accelerator,
    Image,
    Offering,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.contract import ON_DEMAND, SPOT, Account
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.gcp.catalog import discover
from googleapiclient.discovery_cache import get_static_doc

from tests.clouds.gcp import FakeGcp, error, private_key
from tests.clouds.server import FakeServer, Reply

A, B = FakeGcp.ZONES


@pytest.fixture
def gcp(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    # google-auth reads NO_GCE_CHECK when it is imported, which may be before the environment is isolated.
    monkeypatch.setattr("google.auth._default._get_gce_credentials", lambda *_, **__: (None, None))
    with FakeGcp() as fake:
        yield fake


def found(gcp, **changes):
    return discover(replace(Account(gcp.REGION, gcp.ZONES, None, gcp.secret(), gcp.endpoints), **changes))


def test_current_types_come_once_for_each_zone_in_order(gcp):
    offerings = found(gcp, zones=(B, A, "us-central1-f")).offerings
    assert [each.name for each in offerings if each.zone == B] == [
        "e2-micro",
        "f1-micro",
        "g2-standard-4",
        "n2-standard-4",
    ]
    keys = [(each.name, each.zone) for each in offerings]
    assert keys == sorted(set(keys))
    assert len(keys) == 15
    l4 = Accelerator(GPU, 1, "NVIDIA", "L4", 1, 24576)
    assert Offering("g2-standard-4", B, None, 4, 16384, "amd64", (l4,), 0.708, True, 0.276, "USD") in offerings


def test_accelerators_and_architectures(gcp):
    offered = {each.name: each for each in found(gcp).offerings}
    assert offered["a2-ultragpu-2g"].accelerators == (Accelerator(GPU, 2, "NVIDIA", "A100", 1, 81920),)
    assert offered["g4-standard-12"].accelerators == (Accelerator(GPU, 1, "NVIDIA", "RTX PRO 6000", 0.25, 24576),)
    assert offered["ct5lp-hightpu-4t"].accelerators == (Accelerator(OTHER, 4, "Google", "TPU v5e", 1, 16384),)
    assert offered["n2-standard-4"].accelerators == ()
    assert [name for name, each in offered.items() if each.architecture != "amd64"] == ["t2a-standard-2"]


def test_prices_are_whole_or_unknown(gcp):
    offerings = found(gcp).offerings
    assert {each.name: (each.price, each.spot_price) for each in offerings} == {
        "a2-ultragpu-2g": (9.955, None),  # Its local SSD has no spot price.
        "a3-ultragpu-8g": (None, None),  # Only its GPUs have a price.
        "a4-highgpu-8g": (None, 39.6),
        "c4d-standard-8-lssd": (0.448144, None),
        "ct5lp-hightpu-4t": (4.8, None),
        "e2-micro": (0.008376, None),
        "f1-micro": (0.0076, None),
        "g2-standard-4": (0.708, 0.276),
        "g4-standard-12": (1.3, None),
        "n2-standard-4": (0.194236, 0.048),
        "t2a-standard-2": (0.077, None),
    }
    assert [each.name for each in offerings if each.currency != "USD"] == ["a3-ultragpu-8g"]


def test_images_are_the_families_that_exist(gcp):
    images = found(gcp).images
    assert [(each.name_label, each.architecture) for each in images] == [
        (f"ubuntu-{release}", architecture) for release in ("22.04", "24.04") for architecture in ("amd64", "arm64")
    ]
    name = "ubuntu-2404-noble-arm64-v20260902"
    path = f"projects/ubuntu-os-cloud/global/images/{name}"
    assert images[-1] == Image("ubuntu-24.04", path, None, "arm64", "ubuntu", f"Canonical, {name}")


def test_passing_faults_are_retried(gcp):
    whole = found(gcp)
    gcp.throttle("token", times=1)
    gcp.throttle("types", times=3, after=1)
    gcp.throttle("prices", times=2, after=2)
    gcp.cut_short("image", times=1)
    gcp.spoil("region", lambda _: None, times=1)
    assert found(gcp) == whole


@pytest.mark.parametrize(
    ("fault", "call", "kind", "words"),
    [
        ("refuse", "region", Refused, "does not have permission.*compute.regions.get"),
        ("refuse", "types", Refused, "compute.machineTypes.list"),
        ("refuse", "image", Refused, "images.getFromFamily for ubuntu-2204-lts"),
        ("throttle", "types", Unreachable, "Rate Limit Exceeded. It was tried 6 times"),
        ("throttle", "token", Unreachable, "token service"),
        ("cut_short", "types", Unreachable, "machineTypes.list for us-central1-a"),
    ],
)
def test_what_cannot_be_read_whole_is_an_error(gcp, fault, call, kind, words):
    getattr(gcp, fault)(call, after=call == "types")
    with pytest.raises(kind, match=words):
        found(gcp)


@pytest.mark.parametrize("call", ["region", "types", "image"])
@pytest.mark.parametrize("reply", [Reply({}), Reply("<html>"), Reply([1]), error(503, "backendError", "Down")])
def test_a_reply_of_the_wrong_shape_is_an_error(gcp, call, reply):
    gcp.spoil(call, lambda _: reply)
    with pytest.raises(Unreachable):
        found(gcp)


def test_a_page_token_that_repeats_ends_the_paging(gcp):
    gcp.spoil("types", lambda reply: Reply(reply.body | {"nextPageToken": "5"}))
    with pytest.raises(Unreachable, match="token came twice"):
        found(gcp)
    assert gcp.count("types") == 2


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (FakeGcp.refuse, Refused),
        (FakeGcp.throttle, Unreachable),
        (FakeGcp.cut_short, Unreachable),
        (lambda gcp, call, after: gcp.spoil(call, lambda _: Reply({}), after=after), Unreachable),
    ],
)
def test_a_price_list_that_fails_midway_gives_no_prices(gcp, spoil, kind):
    spoil(gcp, "prices", after=3)
    discovery = found(gcp)
    assert {name: type(failure) for name, failure in discovery.unread.items()} == {ON_DEMAND: kind, SPOT: kind}
    assert {(each.price, each.spot_price, each.currency) for each in discovery.offerings} == {(None, None, None)}


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"zones": (A, "us-east1-b")}, InvalidInput, "no zone us-east1-b. Its zones are us-central1-a, us-central1-b"),
        ({"region": "us-central9"}, InvalidInput, "Unknown region"),
        ({"region": "US Central"}, InvalidInput, "not a GCP region"),
        ({"name": "other-project"}, NotFound, "projects/other-project"),
        ({"name": "My Project"}, InvalidInput, "not a GCP project ID"),
        ({"endpoints": {"ec2": "http://127.0.0.1"}}, InvalidInput, "compute and billing"),
        ({"credentials": None}, Refused, "application-default login"),
    ],
)
def test_bad_input_is_named(gcp, changes, kind, words):
    with pytest.raises(kind, match=words):
        found(gcp, **changes)


def test_credentials_come_from_the_environment_or_any_lone_key(gcp):
    whole, text = found(gcp), gcp.secret()["configs"]
    assert found(gcp, credentials={"key.json": f"\n{text}\n"}) == whole
    assert found(gcp, credentials={"CONFIGS": text, "note": "x"}) == whole
    with pytest.raises(InvalidInput, match="name no project"):
        found(gcp, credentials=gcp.secret(project_id=None))
    os.environ.update(gcp.environment())
    assert found(gcp, credentials=None) == whole


def test_a_bad_secret_is_not_quoted_and_not_passed_over(gcp):
    os.environ.update(gcp.environment())
    key = private_key()[0]
    for secret, kind in [
        ({}, InvalidInput),
        ({"a": key, "b": key}, InvalidInput),
        ({"configs": key}, InvalidInput),
        ({"configs": "[]"}, InvalidInput),
        (gcp.secret(private_key=key[:300]), InvalidInput),
        (gcp.secret(type="external_account"), InvalidInput),
        (gcp.secret(private_key=private_key("wrong")[0]), Refused),
    ]:
        with pytest.raises(kind, match=r"configs|Invalid JWT Signature") as raised:
            found(gcp, credentials=secret)
        assert "MII" not in str(raised.value)
    assert gcp.count("region") == 0


@pytest.mark.parametrize("text", ["[]", "{", '{"type": "service_account", "private_key": "MIIsecret"}'])
def test_a_bad_ambient_file_is_not_quoted(gcp, text):
    os.environ.update(gcp.environment())
    Path(os.environ["GOOGLE_APPLICATION_CREDENTIALS"]).write_text(text)
    with pytest.raises(Refused, match="application default") as raised:
        found(gcp, credentials=None)
    assert "MII" not in str(raised.value)


def test_the_proxy_variables_are_obeyed(gcp):
    with FakeServer() as proxy:
        proxy.answer = gcp.answer
        os.environ.update(http_proxy=proxy.url, no_proxy="")
        assert len(found(gcp).offerings) == 15
    assert proxy.requests
    assert gcp.requests == []


def _mismatches(value, schema, schemas):
    schema = schemas.get(schema.get("$ref"), schema)
    kinds = {"object": dict, "array": list, "string": str, "integer": int, "number": int | float, "boolean": bool}
    if not isinstance(value, kinds[schema["type"]]) or value not in schema.get("enum", [value]):
        yield value
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _mismatches(each, schema["properties"][key], schemas)
    elif isinstance(value, list):
        for each in value:
            yield from _mismatches(each, schema["items"], schemas)


def test_the_fake_answers_as_the_discovery_documents_say(gcp):
    found(gcp)
    compute, billing = (json.loads(get_static_doc(name, "v1"))["schemas"] for name in ("compute", "cloudbilling"))
    for call, name in {
        "region": "Region",
        "types": "MachineTypeList",
        "image": "Image",
        "prices": "ListSkusResponse",
    }.items():
        schemas = billing if call == "prices" else compute
        bodies = [reply.body for made, reply in gcp.replies if made == call and reply.status == 200]
        assert bodies
        assert [bad for body in bodies for bad in _mismatches(body, schemas[name], schemas)] == []
