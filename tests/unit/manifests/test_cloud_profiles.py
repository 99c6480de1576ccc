"""fleet_apply discovers the catalogs of clouds' profiles, on the fake clouds."""

import json
import os
import sys
from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog import refreshing
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds import adapters
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.clouds.aws_fixtures import aws_fixture  # noqa: F401
from tests.clouds.azure import FakeAzure
from tests.clouds.gcp import FakeGcp
from tests.clouds.openstack_fixtures import cloud_fixture  # noqa: F401
from tests.unit.manifests.documents import CAMPUS, SMALL, images, instance_types
from tests.unit.providers.devices.sites import profile, write


@pytest.fixture
def gcp():
    with FakeGcp() as fake:
        yield fake


def document(platform, fake, zones=None, **settings):
    zones = [{"name": zone, "defaultZone": not index} for index, zone in enumerate(zones or fake.ZONES)]
    made = profile(platform, platform=platform, region=fake.REGION, zones=zones)
    settings["endpoints"] = json.dumps(fake.endpoints)
    made["metadata"]["annotations"] = {f"accelfleet.io/{name}": value for name, value in settings.items()}
    return made


def outcomes(result):
    return {each["name"]: (each["outcome"], each["ready"]) for each in result["catalogs"]}


def shown(fleet):
    (only,) = fleet.provider_profile_info()["profiles"]
    return only


def readiness(fleet):
    return [shown(fleet)[key] for key in ("ready", "images_ready", "instance_types_ready")]


def test_each_cloud_is_read_once_with_the_keys_at_hand(fleet, aws, gcp):
    with FakeAzure() as azure:
        fakes = {"aws": aws, "gcp": gcp, "azure": azure}
        files = {"definition": [*CAMPUS, *(document(*each) for each in fakes.items())]}

        def requests():
            return sum(len(fake.requests) for fake in fakes.values())

        keyless = fleet.fleet_apply(**files)
        assert outcomes(keyless) == dict.fromkeys(fakes, ("no_credentials", False))
        assert "No keys are at hand for aws" in keyless["warnings"][0]
        assert all(each in str(keyless["warnings"]) for each in ("AWS_ACCESS_KEY_ID", "GOOGLE_APP", "AZURE_TENANT_ID"))
        for fake in fakes.values():
            os.environ.update(fake.environment())
        dry = fleet.fleet_apply(**files, check_mode=True)
        assert dry["changed"] and outcomes(dry) == dict.fromkeys(fakes, ("would_discover", False))
        assert not fleet.fleet_apply(**files, discover=False)["changed"] and requests() == 0

        assert outcomes(fleet.fleet_apply(**files)) == dict.fromkeys(fakes, ("discovered", True))
        asked = requests()
        for options in ({}, {"check_mode": True}, {"prune": True}, {"discover": True}):
            again = fleet.fleet_apply(**files, **options)
            assert (again["changed"], again["catalogs"], again["warnings"], requests()) == (False, [], [], asked)


def test_a_failure_is_stored_and_told_until_a_discovery_works(fleet, gcp):
    fleet.fleet_store()
    secret = {"kind": "Secret", "metadata": {"name": "key"}, "stringData": gcp.secret()}
    write(fleet.folder / "site", [document("gcp", gcp, credentials="key"), secret])
    files = {"src": [str(fleet.folder / "site")]}
    assert outcomes(fleet.fleet_apply(**files, check_mode=True)) == {"gcp": ("would_discover", False)}
    gcp.refuse("types")
    failed = fleet.fleet_apply(**files)
    assert outcomes(failed) == {"gcp": ("failed", False)} and "compute.machineTypes.list" in failed["warnings"][0]
    assert readiness(fleet) == [False] * 3 and "compute.machineTypes.list" in shown(fleet)["reason"]
    assert refreshing.due([], [shown(fleet)]) == ["gcp"]
    gcp.mend()
    gcp.refuse("region")
    assert not fleet.fleet_apply(**files)["changed"] and "compute.regions.get" in shown(fleet)["reason"]
    gcp.mend()
    assert outcomes(fleet.fleet_apply(**files)) == {"gcp": ("discovered", True)}
    assert readiness(fleet) == [True] * 3 and shown(fleet)["discovery_error"] is None


def test_an_edit_whose_discovery_fails_keeps_the_catalog_and_is_not_ready(fleet, gcp):
    os.environ.update(gcp.environment())
    fleet.fleet_apply(definition=document("gcp", gcp))
    assert fleet.fleet_apply(definition=document("gcp", gcp, gcp.ZONES[:1]))["catalogs"] == []
    misspelt = document("gcp", gcp, [gcp.ZONES[0], "nowhere"])
    assert outcomes(fleet.fleet_apply(definition=misspelt)) == {"gcp": ("failed", False)}
    assert "nowhere" in shown(fleet)["reason"] and shown(fleet)["instance_types"] > 0
    fleet.provider_catalog(provider="gcp", instance_types=[{"name": "e2-small", "price": 1}])
    assert readiness(fleet) == [False] * 3
    fleet.fleet_apply(definition=document("gcp", gcp))
    assert readiness(fleet) == [True] * 3


def test_the_openstack_of_this_machines_variables_is_read_only_on_request(fleet, cloud):
    os.environ.update(cloud.environment())
    files = {"definition": [*CAMPUS, document("openstack", cloud)]}
    assert (outcomes(fleet.fleet_apply(**files)), cloud.requests) == ({}, [])
    assert outcomes(fleet.fleet_apply(**files, discover=True)) == {"openstack": ("discovered", True)}


def test_a_catalog_that_is_whole_by_hand_needs_no_discovery(fleet, gcp):
    files = [document("gcp", gcp, ["hall"]), images("ubuntu-24.04", provider="gcp")]
    files += [instance_types(SMALL, provider="gcp")]
    assert fleet.fleet_apply(definition=files)["warnings"] == []
    os.environ.update(gcp.environment())
    assert (outcomes(fleet.fleet_apply(definition=files)), gcp.requests) == ({}, [])
    assert outcomes(fleet.fleet_apply(definition=files, discover=True)) == {"gcp": ("failed", True)}
    assert refreshing.due([], [shown(fleet)]) == []


def test_keys_go_unasked_to_no_endpoint_that_a_file_names(fleet, gcp):
    os.environ.update(gcp.environment())
    theirs = document("gcp", gcp)
    named = json.dumps(gcp.endpoints).replace("http://127.0.0.1", "https://127.0.0.2").replace("127.0.0.1", "127.0.0.2")
    theirs["metadata"]["annotations"]["accelfleet.io/endpoints"] = named
    assert (outcomes(fleet.fleet_apply(definition=theirs)), gcp.requests) == ({"gcp": ("no_credentials", False)}, [])


def test_other_keys_never_stand_in_for_a_secret_that_is_missing(fleet, gcp):
    os.environ.update(gcp.environment())
    result = fleet.fleet_apply(definition=document("gcp", gcp, credentials="key"))
    assert outcomes(result) == {"gcp": ("no_credentials", False)} and gcp.requests == []
    assert "the secret key" in shown(fleet)["reason"] and "a stored secret" not in str(result["warnings"])


def test_prices_that_were_refused_are_fetched_by_the_next_run(fleet, aws):
    os.environ.update(aws.environment())
    aws.refuse("GetProducts")
    files = {"definition": document("aws", aws)}
    for is_first in (True, False):
        done = fleet.fleet_apply(**files)
        assert "No on-demand prices for aws" in done["warnings"][0] and "refresh_catalogs" in done["warnings"][0]
        assert done["changed"] == is_first and shown(fleet)["unpriced"] == shown(fleet)["instance_types"]
    aws.mend()
    assert fleet.fleet_apply(**files)["changed"] and shown(fleet)["unpriced"] < shown(fleet)["instance_types"]
    assert fleet.fleet_apply(**files)["catalogs"] == []


def test_a_refresh_with_a_wrong_key_shows_until_the_file_is_applied_with_a_right_one(fleet, gcp):
    os.environ.update(gcp.environment())
    fleet.fleet_apply(definition=document("gcp", gcp))
    key = Path(os.environ["GOOGLE_APPLICATION_CREDENTIALS"])
    right = key.read_text()
    other = rsa.generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    key.write_text(json.dumps(json.loads(right) | {"private_key": other.decode()}))
    with pytest.raises(Refused):
        fleet.provider_catalog(provider="gcp", discover=True)
    reason = shown(fleet)["reason"]
    assert readiness(fleet) == [False] * 3 and "Invalid JWT Signature. Renew" in reason
    key.write_text(right)
    assert outcomes(fleet.fleet_apply(definition=document("gcp", gcp))) == {"gcp": ("discovered", True)}


def test_a_login_program_runs_only_on_request(fleet, aws):
    ran, (key_id, secret_key) = fleet.folder / "ran", aws.secret().values()
    answer = json.dumps({"Version": 1, "AccessKeyId": key_id, "SecretAccessKey": secret_key})
    config = f"[default]\ncredential_process = /bin/sh {fleet.folder}/login\n"
    write(fleet.folder, {"login": f"touch {ran}; echo '{answer}'", ".aws/config": config})
    files = {"definition": document("aws", aws)}
    assert outcomes(fleet.fleet_apply(**files)) == {"aws": ("no_credentials", False)} and not ran.exists()
    assert outcomes(fleet.fleet_apply(**files, discover=True)) == {"aws": ("discovered", True)} and ran.exists()


def test_a_missing_library_is_the_reason(fleet, gcp, monkeypatch):
    os.environ.update(gcp.environment())
    monkeypatch.setitem(sys.modules, f"{adapters.__package__}.gcp.catalog", None)
    assert "pip install google-api-python-client" in fleet.fleet_apply(definition=document("gcp", gcp))["warnings"][0]
    assert "The library for gcp is missing" in shown(fleet)["reason"]


def test_a_profile_that_is_removed_during_its_discovery_gets_no_catalog(fleet, gcp):
    def remove(reply):
        fleet.provider_profile(name="gcp", state="absent")
        return reply

    os.environ.update(gcp.environment())
    gcp.spoil("region", remove)
    fleet.fleet_apply(definition=document("gcp", gcp))
    assert fleet.records() == {}
