import json

import boto3
import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.at_hand import NoKeysError, with_keys
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.contract import Account

from tests.unit.providers.devices.sites import write

CONFIG, SHARED, ADC = ".aws/config", ".aws/credentials", ".config/gcloud/application_default_credentials.json"
VARIABLES = {"AWS_ACCESS_KEY_ID": "variables", "AWS_SECRET_ACCESS_KEY": "s"}
PRINCIPAL = {"AZURE_TENANT_ID": "t", "AZURE_CLIENT_ID": "c", "AZURE_CLIENT_SECRET": "s"}


def keys(title, key_id):
    return f"[{title}]\naws_access_key_id = {key_id}\naws_secret_access_key = 100%s\n"


@pytest.fixture
def found(tmp_path, monkeypatch):
    def find(platform, files, variables, name=None):
        write(tmp_path, files)
        for variable, value in variables.items():
            monkeypatch.setenv(variable, value)
        return with_keys(platform, Account("r", ("a",), name))

    return find


@pytest.mark.parametrize(
    ("files", "variables", "name", "key_id"),
    [
        ({SHARED: keys("default", "shared")}, VARIABLES, None, "variables"),
        ({SHARED: keys("default", "shared"), CONFIG: keys("default", "config")}, {}, None, "shared"),
        ({CONFIG: keys("default", "config") + "s3 =\n  max_queue_size = 1\n"}, {}, None, "config"),
        ({SHARED: keys("default", "shared") + keys("ml", "ml")}, {"AWS_PROFILE": "ml"}, None, "ml"),
        ({CONFIG: keys("profile ml", "ml").replace("\n", "\r\n")}, VARIABLES, "ml", "ml"),
        ({"other": keys("default", "other")}, {"AWS_SHARED_CREDENTIALS_FILE": "~/other"}, None, "other"),
    ],
)
def test_the_keys_for_aws_are_those_that_boto3_takes(found, files, variables, name, key_id):
    ours = found("aws", files, variables, name).credentials
    its = boto3.Session(profile_name=name).get_credentials()
    assert (ours["aws_access_key_id"], ours["aws_secret_access_key"]) == (key_id, its.secret_key)
    assert its.access_key == key_id


@pytest.mark.parametrize(
    ("platform", "files", "variables"),
    [
        *((platform, {}, {}) for platform in ("aws", "gcp", "azure")),
        *(
            ("aws", {SHARED: keys("default", "source"), CONFIG: f"[default]\n{login} = x\n"}, {})
            for login in ("role_arn", "sso_session", "credential_process")
        ),
        ("aws", {SHARED: keys("default", "shared")}, {"AWS_WEB_IDENTITY_TOKEN_FILE": "token"}),
        ("aws", {SHARED: keys("default", "shared")}, {"AWS_PROFILE": "ml"}),
        ("aws", {SHARED: "no section"}, {}),
        ("aws", {SHARED: b"\xff\xfe"}, {}),
        ("aws", {}, {"AWS_ACCESS_KEY_ID": "half"}),
        *(
            ("gcp", {ADC: text}, {})
            for text in ('{"type": "external_account"}', '{"type": "authorized_user"}', "[", "1")
        ),
        ("azure", {}, PRINCIPAL | {"AZURE_CLIENT_SECRET": ""}),
    ],
)
def test_a_login_and_what_cannot_be_read_are_not_at_hand(found, platform, files, variables):
    with pytest.raises(NoKeysError):
        found(platform, files, variables)


@pytest.mark.parametrize(
    ("platform", "files", "variables", "said"),
    [
        ("aws", {}, {}, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
        ("aws", {}, {"AWS_ACCESS_KEY_ID": "hush"}, "Set AWS_SECRET_ACCESS_KEY beside AWS_ACCESS_KEY_ID"),
        ("aws", {}, {"AWS_SECRET_ACCESS_KEY": "hush"}, r"or set AWS_ACCESS_KEY_ID\."),
        ("aws", {SHARED: keys("default", "hush")}, {"AWS_PROFILE": "ml"}, "for the profile 'ml'"),
        ("aws", {SHARED: "aws_secret_access_key = hush"}, {}, "credentials is not in the form"),
        ("gcp", {}, {}, "Set GOOGLE_APPLICATION_CREDENTIALS"),
        ("gcp", {}, {"GOOGLE_APPLICATION_CREDENTIALS": "nope.json"}, "'nope.json', cannot be read: No such file"),
        ("gcp", {}, {"GOOGLE_APPLICATION_CREDENTIALS": '{"private_key": "BEGIN PRIVATE KEY hush"}'}, "cannot be read"),
        ("gcp", {ADC: "hush"}, {}, "is no JSON"),
        ("azure", {}, PRINCIPAL | {"AZURE_TENANT_ID": ""}, "Set AZURE_TENANT_ID beside"),
    ],
)
def test_what_is_missing_is_named_and_no_key_is(found, platform, files, variables, said):
    with pytest.raises(NoKeysError, match=said) as caught:
        found(platform, files, variables)
    assert "hush" not in str(caught.value)


def test_the_project_and_the_login_host_come_along(found):
    key = json.dumps({"type": "service_account"})
    google = found("gcp", {ADC: key}, {"GOOGLE_CLOUD_PROJECT": "mine"})
    assert (google.name, google.credentials) == ("mine", {"configs": key})
    azure = found("azure", {}, PRINCIPAL | {"AZURE_AUTHORITY_HOST": "login.example"})
    assert azure.credentials["AZURE_AUTHORITY_HOST"] == "https://login.example"
