"""Three servers and an agent get new secrets, through a power cut and kills. The tests run in order."""

import json

import pytest

from tests.integration.installed import install
from tests.integration.rotations import (
    HELD,
    authorized,
    certificates,
    encryption_keys,
    encryption_status,
    leftovers,
    lets_in,
    passwords,
    rotate,
    rotate_until,
    text,
)
from tests.integration.runs import get, onboard, play, starts
from tests.lab.by_hand import await_parts
from tests.lab.lab import Host, Lab
from tests.soak.test_growing import SERVERS, SITE

pytestmark = pytest.mark.lab

HOSTS = [*SERVERS, "worker"]


@pytest.fixture(scope="module")
def lab():
    with Lab([SITE]) as lab:
        lab.add_host(SITE, Host("worker", "plain", "192.0.2.11"))
        install(lab, SERVERS, ["worker"])
        lab.kubectl("s1", "create", "secret", "generic", "before", "--from-literal=a=b")
        yield lab


@pytest.fixture(scope="module")
def old(lab):
    return {
        "passwords": passwords(lab, "s1"),
        "keys": encryption_keys(lab, "s1"),
        "certificates": {host: certificates(lab, host) for host in HOSTS},
        "login": lab.key_file(SITE).with_suffix(".pub").read_text().split()[1],
    }


def test_a_power_cut_between_the_two_tokens_leaves_a_server_that_starts(lab, old):
    """Its cred/passwd is then newer than the datastore's, with which K3s would refuse to start."""
    rotate_until(lab, "tokens", lambda: passwords(lab, "s1")[1] != old["passwords"][1])
    lab.power_off("s1")
    lab.power_on("s1")

    await_parts(lab, "s1")
    assert passwords(lab, "s1")[0] == old["passwords"][0]
    assert "leads a rotation that is not finished" in onboard(lab, "--limit=s1", succeeds=False).output
    refused = play(lab, "backup", succeeds=False).output
    assert "no backup was taken" in refused and "leads a rotation that is not finished" in refused


def test_a_kill_after_the_datastore_has_the_new_token_is_finished_by_a_run_that_is_killed_in_turn(lab, old):
    rotate_until(lab, "tokens", lambda: passwords(lab, "s1")[0] != old["passwords"][0])
    # It has only the old token, so it stays down.
    lab.on("s3", "systemctl restart --no-block k3s")

    def is_writing_with_the_new_key():
        journal = json.loads(text(lab, "s1", f"{HELD}/cred/accelfleet-rotation.json") or "{}")
        return journal.get("encryption", {}).get("reached") == 2

    said = rotate_until(lab, "tokens,encryption", is_writing_with_the_new_key)

    new = passwords(lab, "s1")
    assert "Finishing a rotation that has left a server down" in said
    assert len({*old["passwords"], *new}) == 4 and not [it for it in (*old["passwords"], *new) if it in said]
    # In the middle, what one server writes the others can read.
    for writer, reader in (("s1", "s3"), ("s3", "s1")):
        lab.kubectl(writer, "create", "secret", "generic", f"by-{writer}", "--from-literal=a=b")
        assert get(lab, reader, "secret", f"by-{writer}")["data"] == {"a": "Yg=="}


def test_the_next_run_finishes_that_and_does_the_rest(lab, old):
    run = rotate(lab, "certificates,ssh_key")

    assert "encryption, certificates, ssh_key rotated" in run.output
    assert "Verified by running pods: s1, s2, s3, worker" in run.output
    for host in HOSTS:
        assert not certificates(lab, host) & old["certificates"][host]
        assert old["login"] not in authorized(lab, host) and not leftovers(lab, host)


def test_every_server_starts_twice_on_the_new_secrets_and_the_cluster_passes_verify(lab, old):
    for server in (*SERVERS, *SERVERS):
        lab.on(server, "systemctl restart k3s", timeout=90)
        await_parts(lab, server)

    new, keys = passwords(lab, "s1"), encryption_keys(lab, "s1")
    assert len(keys) == 1 and keys != old["keys"] and encryption_status(lab, "s1")["hashmatch"]
    for server in SERVERS:
        assert (passwords(lab, server), encryption_keys(lab, server)) == (new, keys)
        assert (lets_in(lab, server, old["passwords"][0]), lets_in(lab, server, new[0])) == (False, True)
        assert [it["data"] for it in get(lab, server, "secret", "before", "by-s1", "by-s3")["items"]] == [
            {"a": "Yg=="}
        ] * 3
    assert text(lab, "worker", "/etc/rancher/k3s/agent-token").endswith(new[1])
    play(lab, "verify")


def test_onboard_does_not_put_the_old_token_back(lab, old):
    new = passwords(lab, "s1")

    run = onboard(lab, k3s_token=old["passwords"][0])

    assert [passwords(lab, server) for server in SERVERS] == [new] * 3
    assert text(lab, "s2", "/etc/rancher/k3s/server-token").endswith(new[0])
    assert "take k3s_token out" in " ".join(run.output.split())


def test_nothing_begins_while_a_server_is_down(lab):
    lab.on("s3", "systemctl stop k3s")
    before = starts(lab, HOSTS), passwords(lab, "s1")

    run = rotate(lab, "tokens", succeeds=False)

    assert "K3s is not healthy on s3" in run.output
    assert (starts(lab, HOSTS), passwords(lab, "s1")) == before
