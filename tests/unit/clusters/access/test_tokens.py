"""Reading what a token says about itself."""

import base64
import json
from datetime import UTC, datetime

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access.accounts import Account
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access.tokens import Claims, claims
from hypothesis import given
from hypothesis import strategies as st

VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.integers())


def jwt(payload):
    content = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return f"e30.{base64.urlsafe_b64encode(content).decode().rstrip('=')}.c2ln"


@pytest.mark.parametrize("name", ["a", "ab", "abc"])
def test_a_bound_token_tells_its_times_and_account_whatever_padding_it_lost(name):
    token = jwt({"exp": 1_800_000_000, "iat": 1_799_999_400, "sub": f"system:serviceaccount:ops:{name}"})
    assert claims(token) == Claims(
        datetime(2027, 1, 15, 8, tzinfo=UTC), datetime(2027, 1, 15, 7, 50, tzinfo=UTC), Account("ops", name)
    )


def test_a_long_lived_token_has_an_account_and_no_expiry():
    assert claims(jwt({"sub": "system:serviceaccount:ops:old"})) == Claims(account=Account("ops", "old"))


@pytest.mark.parametrize(
    "token",
    [
        "",
        "sha256~opaque",
        "abcdef.0123456789abcdef",
        "a.b.c",
        "é.é.é",
        jwt([1]),
        jwt(b"\xff\xfe\xfd"),
        pytest.param(jwt(b"[" * 100_000), id="deep"),
        jwt({"exp": True, "iat": "1800000000", "sub": "alice"}),
        jwt({"exp": 10**30, "iat": float("nan"), "sub": "system:serviceaccount:../..:x"}),
    ],
)
def test_any_other_token_says_nothing(token):
    assert claims(token) == Claims(None, None, None)


@given(st.text() | st.binary().map(jwt) | st.fixed_dictionaries(dict.fromkeys(("exp", "iat", "sub"), VALUES)).map(jwt))
def test_no_token_raises_and_every_time_is_aware(token):
    said = claims(token)
    assert all(moment is None or moment.tzinfo is UTC for moment in (said.expires, said.issued))
