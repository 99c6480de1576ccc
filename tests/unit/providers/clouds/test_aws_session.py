import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput, NotFound, Refused
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.aws.machines import launcher

from tests.clouds import aws_data
from tests.clouds.aws_fixtures import account, aws_fixture  # noqa: F401


@pytest.fixture
def ambient(aws, monkeypatch):
    for name, value in aws.environment().items():
        monkeypatch.setenv(name, value)


def write_config(home, text):
    (home / ".aws").mkdir(exist_ok=True)
    (home / ".aws/config").write_text(text)


def test_ambient_credentials_and_endpoint(aws, ambient):
    assert launcher(account(aws, credentials=None, endpoints={})).identity() == aws_data.ACCOUNT


def test_a_named_profile(aws, tmp_path):
    write_config(tmp_path, "[profile edge]\n" + "".join(f"{name} = {value}\n" for name, value in aws.secret().items()))
    assert launcher(account(aws, credentials=None, name="edge")).identity() == aws_data.ACCOUNT
    with pytest.raises(NotFound, match=r"\(egde\) could not be found"):
        launcher(account(aws, credentials=None, name="egde"))


def test_credentials_that_are_missing_or_broken(aws, tmp_path):
    with pytest.raises(Refused, match="no credentials for AWS"):
        launcher(account(aws, credentials=None))
    for text in ("[default]\ncredential_process = echo hunter2\n", "hunter2", "[default]\naws_access_key_id = x\n"):
        write_config(tmp_path, text)
        with pytest.raises(Refused, match="cannot be loaded") as caught:
            launcher(account(aws, credentials=None))
        assert "hunter2" not in str(caught.value)


def test_a_secret_never_falls_back_to_ambient_credentials(aws, ambient):
    for name in aws.secret():
        with pytest.raises(Refused, match=r"AuthFailure.*Check the credentials"):
            launcher(account(aws, credentials=aws.secret() | {name: "WRONG"})).find("n", "o")
        with pytest.raises(InvalidInput, match=f"lacks {name}\\."):
            launcher(account(aws, credentials=aws.secret() | {name: " "}))
    with pytest.raises(InvalidInput, match="lacks aws_access_key_id and aws_secret_access_key"):
        launcher(account(aws, credentials={}))


def test_no_message_holds_a_secret(aws):
    secret = aws.secret() | {"aws_session_token": "token/of+the=session"}
    echo = f"Bad: {' '.join(secret.values())}. The Canonical String was x-amz-security-token:refreshed"
    aws.fail("GetCallerIdentity", "SignatureDoesNotMatch", 403, echo)
    with pytest.raises(Refused, match=r"SignatureDoesNotMatch: Bad: \*\*\* \*\*\* \*\*\*\. Check"):
        launcher(account(aws, credentials=secret)).identity()
    assert aws.requests[-1].headers["X-Amz-Security-Token"] == "token/of+the=session"
    with pytest.raises(InvalidInput, match="line break") as caught:
        launcher(account(aws, credentials=secret | {"aws_session_token": "folded\ntoken"}))
    assert "folded" not in str(caught.value)


def test_bad_settings(aws):
    for changes, words in [
        ({"endpoints": {"s3": aws.url}}, "no endpoint called s3. Use ec2, pricing, sts"),
        ({"endpoints": {"ec2": "not a url"}}, "Invalid endpoint"),
        ({"region": "us east"}, "'us east'"),
    ]:
        with pytest.raises(InvalidInput, match=words):
            launcher(account(aws, **changes))
