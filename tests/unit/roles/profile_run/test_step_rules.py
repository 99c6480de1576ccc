import base64
import json
import subprocess
import textwrap

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run.masking import (
    CUT,
    MASK,
    MAX_SHOWN,
    masked,
)
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run.orphans import stop_orphans
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run.step import Vpn
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run.variables import (
    branch_has_ip_pools,
    leased_resource,
)
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run.vpn_file import read_vpn
from hypothesis import given
from hypothesis import strategies as st

VPN = "image: example.test/vpn:1\ncommands: client.sh\nwait_timeout: 1m30s\n"


def test_a_lease_name_is_split_as_ci_operator_does():
    names = ["cn-north-1", "us-east-1--aws-2-quota-slice-00", "aws--us-west-2--quota-slice-0", "a--b--c--d"]
    assert [leased_resource(name) for name in names] == ["cn-north-1", "us-east-1", "us-west-2", "b"]


def test_only_main_and_recent_releases_have_ip_pools():
    assert all(map(branch_has_ip_pools, ["main", "master", "release-4.16", "openshift-4.100", "release-5.0"]))
    assert not any(map(branch_has_ip_pools, [None, "release-4.15", "release-4.9", "release-4.x", "feature"]))


@pytest.mark.parametrize("text", [VPN, "\ufeff" + VPN.replace("\n", "\r\n"), f"---\n# ours\n{VPN}...\n"])
def test_vpn_yaml_is_read_as_people_save_it(text):
    assert read_vpn("s", {"vpn.yaml": text, "client.sh": "true"}) == Vpn("example.test/vpn:1", "client.sh", 90)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "must be one mapping"),
        (f"{VPN}---\n{VPN}", "must be one mapping"),
        (VPN + "port: 1", "unknown field 'port'"),
        (VPN + "image: b", "'image' is repeated"),
        ("commands: client.sh", "image is missing"),
        (VPN.replace("client.sh", "login hunter2"), "commands must name the key"),
        (VPN.replace("client.sh", "vpn.yaml"), "commands must name the key"),
        (VPN.replace("1m30s", "soon"), "wait_timeout 'soon' is not a length of time"),
        (VPN.replace("1m30s", "0s"), "wait_timeout '0s' is no time at all"),
    ],
)
def test_vpn_yaml_is_strict(text, problem):
    with pytest.raises(InvalidInput) as caught:
        read_vpn("s", {"vpn.yaml": text, "client.sh": "true"})
    assert problem in str(caught.value)
    assert "vpn.yaml of the secret s" in str(caught.value)
    assert "hunter2" not in str(caught.value)


@given(st.lists(st.text("abc", min_size=4, max_size=7), max_size=3), st.text("abc \n", max_size=60))
def test_no_value_survives_and_other_text_does(values, text):
    shown = masked(text, [value.encode() for value in values])
    assert not any(value in shown for value in values)
    assert (shown == text) == (not any(value in text for value in values))


def test_the_parts_of_a_value_are_masked():
    values = [b'[x]\r\nkey = "first-one"\r\n', b'{"a":{"auth":"second=="}}', b"http://me:third-one@proxy", b"1"]
    text = f"first-one, second==, third-one; 1 {base64.b64encode(values[0]).decode()}"
    assert masked(text, values) == f"{MASK}, {MASK}, {MASK}; 1 {MASK}"
    assert masked("abcdef", [b"abcd", b"cdef"]) == MASK
    assert masked("x" * MAX_SHOWN + "end", []) == CUT + "x" * (MAX_SHOWN - 3) + "end"


@given(st.text("abc=\n", max_size=150), st.sampled_from([b"", b"\n"]), st.sampled_from([10, 64, 76]))
def test_base64_is_masked_however_it_is_wrapped(text, end, width):
    value = f"key={text}z".encode()
    lines = textwrap.wrap(base64.b64encode(value + end).decode(), width)
    for stored in (value, value + b"\n"):
        assert masked("<" + "\r\n  ".join(lines) + ">", [stored]) == f"<{MASK}>"


def test_single_lines_of_base64_and_of_a_json_string_are_masked():
    key = "-----BEGIN KEY-----\nMIIEvQIBADANBg\nkqhkiG9w0BAQEF\nAA==\n-----END KEY-----\n"
    value = json.dumps({"private_key": key, "more": ["in-a-list"]}).encode()
    assert masked(f"{key}kqhkiG9w0BAQEF in-a-list private_key", [value]) == f"{MASK}\n{MASK} {MASK} private_key"
    assert masked(base64.encodebytes(value).decode().splitlines()[1], [value]) == MASK


def test_only_the_jobs_own_processes_are_stopped(tmp_path):
    name = "CLUSTER_PROFILE_DIR"
    environments = [{name: f"{tmp_path}"}, {name: f"{tmp_path}2"}, {f"OUTER_{name}": f"{tmp_path}"}]
    processes = [subprocess.Popen(["/bin/sleep", "60"], env=each) for each in environments]
    try:
        stop_orphans(str(tmp_path), 5, lambda: False)
        assert [process.poll() for process in processes] == [-15, None, None]
    finally:
        for process in processes:
            process.kill()
            process.wait()
