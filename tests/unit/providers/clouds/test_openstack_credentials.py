import os
import subprocess
import sys
from dataclasses import replace

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import (
    InvalidInput,
    NotFound,
    Refused,
    Unreachable,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.openstack.catalog import discover
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.openstack.machines import launcher

from tests.clouds.openstack import APPLICATION_ID, APPLICATION_SECRET, PASSWORD, PROJECT, TOKEN, FakeOpenStack
from tests.clouds.openstack_fixtures import account, cloud_fixture  # noqa: F401
from tests.clouds.server import Reply
from tests.unit.providers.clouds.test_openstack_machines import LAUNCH

DISCOVER = """
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds import contract
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.openstack import catalog

print(len(catalog.discover(contract.Account("scinet", ("default",))).offerings))
"""


def entry(cloud, **more):
    return {"auth": cloud.secret() | {"user_domain_name": "Default", "project_domain_name": "Default"}, **more}


def clouds_yaml(**entries):
    return {"clouds.yaml": yaml.safe_dump({"clouds": entries})}


def identity(cloud, **changes):
    return launcher(account(cloud, **changes)).identity()


def test_variables_work_in_a_child_process_which_prints_no_warning(cloud, tmp_path):
    # keystoneauth logs a warning for a redirect that leads nowhere, and the SDK warns of these two settings.
    cloud.fail("GET /compute/v2.1/$", lambda reply: replace(reply, status=302))
    noisy = {"OS_INSECURE": "true", "OS_CACERT": "/unused"}
    environment = os.environ | cloud.environment() | noisy
    done = subprocess.run([sys.executable, "-c", DISCOVER], env=environment, cwd=tmp_path, capture_output=True)
    assert (done.stdout, done.stderr) == (b"6\n", b"")


def test_account_chooses_among_the_entries_of_a_clouds_yaml(cloud, tmp_path, monkeypatch):
    path = tmp_path / "clouds.yaml"
    path.write_text(clouds_yaml(lab=entry(cloud), broken={"auth_type": "nonsense"})["clouds.yaml"])
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(path))
    assert identity(cloud, credentials=None, name="lab") == PROJECT
    with pytest.raises(InvalidInput, match=r"several entries.*broken, lab"):
        identity(cloud, credentials=None)
    with pytest.raises(InvalidInput, match=r"no entry prod.*broken, lab"):
        identity(cloud, credentials=None, name="prod")
    monkeypatch.setenv("OS_CLOUD", "lab")
    assert identity(cloud, credentials=None) == PROJECT


def test_no_credentials_at_all(cloud):
    with pytest.raises(Refused, match="no OpenStack credentials"):
        identity(cloud, credentials=None)
    assert cloud.requests == []


def test_flat_keys_in_any_spelling(cloud):
    assert identity(cloud, credentials={key: f" {value}\n" for key, value in cloud.environment().items()}) == PROJECT
    older = {"Auth-URL": f"{cloud.url}/identity", "user_name": "fleet", "PASSWORD": PASSWORD, "tenant_id": PROJECT}
    assert identity(cloud, credentials=older | {"note": "{unrelated"}, name="ignored") == PROJECT


@pytest.mark.parametrize(
    "named_by", [{"application_credential_id": APPLICATION_ID}, {"application_credential_name": "ci"}]
)
def test_an_application_credential_asks_for_no_project(cloud, named_by):
    keys = cloud.secret() | named_by | {"OS_APPLICATION_CREDENTIAL_SECRET": APPLICATION_SECRET}
    assert identity(cloud, credentials=keys | {"password": ""}) == PROJECT


def test_a_stored_clouds_yaml_with_settings_for_each_region(cloud):
    auth = {"application_credential_id": APPLICATION_ID, "application_credential_secret": APPLICATION_SECRET}
    regions = [
        {"name": "Elsewhere", "values": {"auth": {"auth_url": f"{cloud.url}/elsewhere/v3"}}},
        {"name": "SciNet", "values": {"auth": {"auth_url": f"{cloud.url}/identity/v3"}}},
    ]
    secret = clouds_yaml(lab={"auth_type": "v3applicationcredential", "auth": auth, "regions": regions})
    assert identity(cloud, credentials=secret) == PROJECT
    with pytest.raises(InvalidInput, match=r"no region mars.*Elsewhere, SciNet"):
        identity(cloud, credentials=secret, region="mars")


def test_the_profiles_region_outweighs_that_of_the_credentials(cloud):
    assert discover(account(cloud, credentials=clouds_yaml(lab=entry(cloud, region_name="Elsewhere")))).offerings
    assert cloud.calls("/elsewhere") == []


def test_an_unknown_region_lists_the_clouds(cloud):
    with pytest.raises(InvalidInput, match=r"no region mars.*Elsewhere, SciNet"):
        identity(cloud, region="mars")


def test_a_secret_never_borrows_from_the_environment(cloud, monkeypatch):
    for name, value in cloud.environment().items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InvalidInput, match=r"lacks password, project_name.*clouds\.yaml"):
        identity(cloud, credentials={"auth_url": cloud.url, "username": "fleet"})
    with pytest.raises(InvalidInput, match="lacks auth_url"):
        identity(cloud, credentials={})
    assert cloud.requests == []
    with pytest.raises(Refused, match=r"Keystone's POST /auth/tokens answered 401"):
        identity(cloud, credentials=cloud.secret() | {"password": "wrong"})
    assert cloud.waits == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("clouds:\n  a:\n    password: 'hunter2\n", "not valid YAML near line"),
        ("hunter2", "no entries"),
        ("clouds: {a: hunter2}", "cannot use the settings"),
        ("clouds: {a: {auth: {password: hunter2}}}", "auth_url"),
        ("clouds: {a: {auth: {auth_url: '{hunter2}'}}}", "cannot use the settings"),
    ],
)
def test_a_bad_clouds_yaml_is_not_quoted(cloud, text, said):
    with pytest.raises(InvalidInput, match=said) as caught:
        identity(cloud, credentials={"clouds.yaml": text})
    assert "hunter2" not in str(caught.value)


def test_credentials_without_a_project(cloud):
    auth = {key: value for key, value in entry(cloud)["auth"].items() if not key.startswith("project")}
    with pytest.raises(InvalidInput, match="name no project"):
        identity(cloud, credentials=clouds_yaml(lab={"auth": auth}))


def test_secrets_that_the_cloud_echoes_are_hidden(cloud):
    cloud.fail("flavors", Reply({"badRequest": {"message": f"Bad {PASSWORD} and {TOKEN}"}}, 400))
    with pytest.raises(InvalidInput, match=r"Bad \*{8} and \*{8}\."):
        discover(account(cloud))


def test_endpoints_replace_those_of_the_credentials_and_the_catalog(cloud):
    with FakeOpenStack() as other:
        endpoints = {"identity": f"{cloud.url}/identity/v3", "compute": f"{other.url}/compute"}
        discover(account(cloud, credentials=other.secret(), endpoints=endpoints))
    assert {request.path.split("/")[1] for request in other.requests} == {"compute"}
    assert {request.path.split("/")[1] for request in cloud.requests} == {"identity", "image"}
    with pytest.raises(InvalidInput, match=r"no endpoint nova.*compute"):
        identity(cloud, endpoints={"nova": cloud.url})


def test_endpoints_with_and_without_a_version(cloud):
    for paths in (("", "/", ""), ("/v2.1/%(project_id)s", "/v2/", "/v2.0")):
        services = zip(("compute", "image", "network"), paths, strict=True)
        endpoints = {service: f"{cloud.url}/{service}{path}" for service, path in services}
        launcher(account(cloud, endpoints=endpoints)).check(LAUNCH)
        assert cloud.calls("flavors/detail")[-1].headers["X-OpenStack-Nova-API-Version"] == "2.61"


def test_clouds_yaml_brings_no_cache_retries_or_microversion(cloud, tmp_path, monkeypatch):
    lab = entry(cloud, compute_api_version="2.10", connect_retries=3, status_code_retries=3)
    cache = {"class": "dogpile.cache.memory", "expiration_time": 600, "expiration": {"compute.servers": 600}}
    path = tmp_path / "clouds.yaml"
    path.write_text(yaml.safe_dump({"clouds": {"lab": lab}, "cache": cache}))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(path))
    nova = launcher(account(cloud, credentials=None))
    cloud.after_launch = lambda _: True
    with pytest.raises(Unreachable):
        nova.launch(LAUNCH)
    assert len(cloud.servers()) == 1
    assert len(nova.namesakes(LAUNCH.name)) == 1
    cloud.servers()[0]["name"] = "renamed"
    assert nova.namesakes(LAUNCH.name) == []
    assert cloud.requests[-1].headers["X-OpenStack-Nova-API-Version"] == "2.96"


def test_an_interface_that_the_catalog_lacks(cloud):
    with pytest.raises(InvalidInput, match="no internal endpoint of Nova"):
        identity(cloud, credentials=cloud.secret() | {"interface": "internal"})


def test_a_keystone_that_hangs_up(cloud):
    cloud.fail("/identity", lambda _: None)
    with pytest.raises(Unreachable, match=r"GET .*/identity/v3 got no whole reply"):
        identity(cloud)
    assert cloud.waits == [1, 2, 4, 8, 16]


def test_a_wrong_auth_url_is_not_retried(cloud):
    with pytest.raises(NotFound, match=r"404.*Check auth_url"):
        identity(cloud, endpoints={"identity": f"{cloud.url}/identity/wrong"})
    assert cloud.waits == []


def test_a_tls_failure_is_not_retried(cloud):
    with pytest.raises(Unreachable, match="cacert"):
        identity(cloud, endpoints={"identity": f"{cloud.url.replace('http', 'https')}/identity/v3"})
    assert cloud.waits == []
