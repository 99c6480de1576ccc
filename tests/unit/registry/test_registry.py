"""The registry's rules, and the connection test against servers that are no good registry."""

import base64
import json

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError, InvalidInput, Refused
from ansible_collections.accelfleet.core.plugins.module_utils._registry.address import Address, parse_address
from ansible_collections.accelfleet.core.plugins.module_utils._registry.fields import edited_registry, read_registry
from ansible_collections.accelfleet.core.plugins.module_utils._registry.pull_secrets import Wanted, place
from ansible_collections.accelfleet.core.plugins.module_utils._registry.records import Account
from ansible_collections.accelfleet.core.plugins.module_utils._registry.sign_in import SignIn, challenges
from hypothesis import given
from hypothesis import strategies as st

from tests.lab.k3s import pki
from tests.lab.registry import web_server

pytestmark = pytest.mark.usefixtures("fleet")
ACCOUNT = Account("puller", "pull-Pa55")
FIRST = {"address": "r.example/team", "username": "puller", "password": "pull-Pa55"}
SEGMENTS = st.lists(st.sampled_from(["a", "0", "v3", "team-1", "a.b_c-d"]), max_size=3)


def edit(*edits):
    state = {}, {}
    for options in edits:
        state = edited_registry(*state, read_registry(options))
    return state


def sign_in(server):
    return SignIn(Address(server.host), None, plain_http=True).attempt(ACCOUNT)


def cause(server):
    with pytest.raises(FleetError) as caught:
        sign_in(server)
    assert "Pa55" not in str(caught.value)
    return caught.value.details["cause"]


@given(st.sampled_from(["r.example", "localhost", "r:5000", "192.0.2.1:65535", "[2001:db8::1]:5000"]), SEGMENTS)
def test_an_address_has_one_spelling(host, segments):
    assert parse_address("/".join([host.upper(), *segments, ""])) == Address(host, "/".join(segments))


@given(st.text("aZ09./:@-_[] \n\u212a", max_size=20))
def test_any_text_is_refused_or_reads_back_the_same(text):
    try:
        address = parse_address(text)
    except InvalidInput:
        return
    assert parse_address(str(address)) == address and str(address).isascii()


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("https://r.example/team", "set plain_http"),
        ("r.example/team:1.0", "holds a tag"),
        ("r.example/team@sha256:ab", "digest"),
        ("me:Pa55@r.example", "login"),
        ("r.example/Team", "lower-case"),
        ("r.example/a..b", "lower-case"),
        ("r.example//b", "lower-case"),
        ("r.example:70000/a", "must start with a host"),
        ("team/images", "Docker Hub"),
        ("r.example/v2/", "Leave it out"),
        ("r.example/" + "a" * 300, "longer than"),
    ],
)
def test_a_bad_address_is_told_why(address, words):
    with pytest.raises(InvalidInput, match=f"^address .*{words}") as caught:
        read_registry({"address": address})
    assert "Pa55" not in str(caught.value)


def test_the_secret_is_keyed_as_images_are_named():
    def keys(address):
        return [*json.loads(base64.b64decode(Wanted(frozenset(), parse_address(address), ACCOUNT).data))["auths"]]

    assert keys("r.example:443/team") == ["r.example/team", "r.example:443/team"]
    assert keys("index.docker.io/team") == ["docker.io/team"]
    assert parse_address("docker.io/team").api_host == "registry-1.docker.io"


def test_input_as_people_save_it_reads_as_clean_input(tmp_path):
    pem = pki.Authority(tmp_path, "ca").text
    clean = FIRST | {"ca_cert": pem, "namespaces": ["a", "b"]}
    typed = {"address": " R.Example/team/ ", "username": "puller\n", "password": "\ufeffpull-Pa55\r\n"}
    for saved in ("\ufeff" + pem.replace("\n", "\r\n"), f"# ours\n{pem}", base64.b64encode(pem.encode()).decode()):
        assert edit(typed | {"ca_cert": saved, "namespaces": ["B; a", " b"]}) == edit(clean)


def test_an_edit_keeps_what_it_leaves_out_and_clears_what_is_empty():
    full = FIRST | {"push_username": "pusher", "push_password": "push", "namespaces": ["a"], "plain_http": True}
    assert edit(full, {"password": ""}) == edit(full)
    assert edit(full, {"address": "r.example/other"})[1] == {"password": "pull-Pa55", "push_password": "push"}
    assert edit(full, {"push_username": "", "namespaces": [], "plain_http": False}) == edit(FIRST)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"address": "elsewhere.example/team"}, "sent to no other host"),
        ({"username": "other"}, "Give password again"),
        ({"address": ""}, "needs address"),
        ({"username": "", "password": "x"}, "password needs username"),
        ({"push_username": "pusher"}, "push_username needs push_password"),
        ({"push_username": "puller", "push_password": "pull-Pa55"}, "can only pull"),
        ({"username": "puller:pull-Pa55"}, "no ':'"),
        ({"password": "Pa55" * 5000}, "longer than"),
        ({"namespaces": ["a.b"]}, "cannot name a namespace"),
        ({"namespaces": [f"n{n}" for n in range(2001)]}, "more than 2000"),
        ({"ca_cert": "/etc/ca.pem"}, "holds no certificate"),
    ],
)
def test_a_bad_edit_is_told_why(change, words):
    with pytest.raises(InvalidInput, match=words) as caught:
        edit(FIRST, change)
    assert "Pa55" not in str(caught.value)


@given(st.dictionaries(st.sampled_from(["realm", "service", "scope"]), st.text('ab ,="\\:/', max_size=12)))
def test_a_challenge_gives_back_its_parameters(parameters):
    header = ", ".join(f"{name.title()}={json.dumps(value)}" for name, value in parameters.items())
    assert challenges(f"Basic realm=x, BEARER {header}") == {"basic": {"realm": "x"}, "bearer": parameters}


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ((200, {}, b"<html>Welcome</html>"), "not_a_registry"),
        ((404, {}, b""), "not_a_registry"),
        ((401, {"WWW-Authenticate": "Negotiate"}, b""), "not_a_registry"),
        ((401, {"WWW-Authenticate": 'Bearer realm="file:///token"'}, b""), "not_a_registry"),
        ((401, {"WWW-Authenticate": 'Basic realm="x"'}, b"pull-Pa55 is wrong"), "wrong_password"),
        ((503, {}, b""), "unreachable"),
    ],
)
def test_what_is_no_registry_is_told_apart(answer, expected):
    with web_server(lambda _: answer) as server:
        assert cause(server) == expected


@pytest.mark.parametrize("scheme", ["Basic", "Bearer"])
def test_a_password_follows_no_redirect(scheme):
    def answer(request):
        if request.headers["Authorization"]:
            return 307, {"Location": f"{other.url}/v2/"}, b""
        return 401, {"WWW-Authenticate": f'{scheme} realm="{server.url}/token"'}, b""

    with web_server(lambda _: (200, {}, b"{}")) as other, web_server(answer) as server:
        assert cause(server) == "redirect" and other.requests == []


@pytest.mark.parametrize("granted", [b'{"access_token": "abc"}', b"[]", b"<html>", b'{"token": "a\\nb"}'])
def test_a_token_service_on_plain_http_is_used_where_that_was_chosen(granted):
    def answer(request):
        if request.path == "/token?tenant=1&account=puller":
            return 200, {}, granted
        if request.headers["Authorization"] == "Bearer abc":
            return 200, {}, b"{}"
        return 401, {"WWW-Authenticate": f'Bearer realm="{server.url}/token?tenant=1"'}, b""

    with web_server(answer) as server:
        assert sign_in(server) == "token" if b"abc" in granted else cause(server) == "not_a_registry"


def test_a_refusal_that_quotes_the_secret_is_cut_short():
    class Quoting:
        def find(self, path):
            return None if "secrets" in path else {"metadata": {}}

        def create(self, _, body):
            raise Refused(f"denied: {json.dumps(body['data'])[:70]}", http_status=400)

    placement = place(Quoting(), Wanted(frozenset("a"), Address("r.example"), ACCOUNT), ["a"], dry=False)
    assert [*map(str, placement.failures)] == ['denied: {".dockerconfigjson": "(the rest quotes the secret)']
