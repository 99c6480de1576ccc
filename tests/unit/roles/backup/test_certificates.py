"""Which certificates are due, in which order they are renewed, and what the summary says."""

from datetime import UTC, datetime, timedelta

from ansible_collections.accelfleet.core.plugins.module_utils._roles.rules import decide
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.rollout import Team
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.steps import Step
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.roles.backup.disks import VERSION
from tests.unit.roles.site.rollouts import drive

CLOCK = datetime(2026, 12, 25, tzinfo=UTC)


def certificate(days, authority=False):
    key, name = ed25519.Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=k3s")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, datetime(2020, 1, 1))
    builder = builder.not_valid_after(CLOCK + timedelta(days=days))
    signed = builder.add_extension(x509.BasicConstraints(authority, None), True).sign(key, None)
    return signed.public_bytes(serialization.Encoding.PEM).decode()


def expiring(files, days):
    return decide("expiring_certificates", {"files": files, "days": days, "now": CLOCK.timestamp()})


def host(name, failure=None, **notes):
    return {"name": name, "role": "server" if name.startswith("s") else "agent", "failure": failure, "notes": notes}


def summary(*hosts, check_mode=False, **notes):
    clusters = [{"name": "oslo", "notes": notes, "hosts": hosts}]
    return decide("backup_summary", {"clusters": clusters, "stores": [], "check_mode": check_mode})


@given(st.integers(-400, 400), st.integers(0, 400))
def test_a_certificate_is_due_within_the_days_asked_for(left, days):
    assert [each["days"] for each in expiring({"a": certificate(left)}, days)] == [left] * (left < days)
    told = summary(host("pi", expiring=expiring({"a": certificate(left), "b": "noise"}, days)))
    assert len(told["failures"]) == (left < min(days, 30))


def test_the_summary_names_the_soonest_and_tells_authorities_apart():
    files = {"/a.crt": certificate(30), "/b.crt": certificate(-2), "/ca.crt": certificate(60, True)}
    lost = {"msg": "The connection was lost.", "code": "unreachable"}
    hosts = host("one", expiring=expiring(files, 90)), host("pi", lost, expiring=expiring({"/c.crt": "noise"}, 90))
    told = summary(*hosts, backup={"path": "/b.tar.gz", "datastore": "etcd", "version": VERSION, "notes": []})
    assert told["lines"] == [
        f"Cluster oslo: backed up to /b.tar.gz (etcd, {VERSION})",
        "  one: the certificate b.crt expired on 2026-12-23, and 1 more",
        "  one: the certificate authority ca.crt expires on 2027-02-23",
        "  pi: the certificate c.crt cannot be read",
        "  To renew certificates, set backup_renew_certificates to true.",
        "  Certificate authorities are not renewed here: see `k3s certificate rotate-ca`.",
        "  one: FAILED",
        "    A certificate has less than 30 days left, and K3s stops with it.",
        "  pi: FAILED",
        "    The connection was lost.",
    ]


def test_a_backup_that_was_not_taken_fails_its_host_and_a_renewal_in_check_mode_counts():
    soon = expiring({"a": certificate(3)}, 90)
    server = host("s1", expiring=[], renewed=True, no_backup={"msg": "No server is healthy.", "code": "refused"})
    told = summary(server, host("pi", expiring=soon, renewed=True), check_mode=True)
    assert told["clusters"]["oslo"]["failed"] == {"s1": ["No server is healthy."]}
    assert (told["clusters"]["oslo"]["renewed"], [*told["failures"]]) == (["s1", "pi"], ["s1"])


SERVERS, AGENTS = ["s1", "s2", "s3"], ["a1", "a2"]
some_hosts = st.sets(st.sampled_from(SERVERS + AGENTS))


def renewals(due, healthy, **events):
    hosts = [host(name, may_renew=True, expiring=[{"authority": name not in due}]) for name in SERVERS + AGENTS]
    states = {name: {"healthy": name in healthy} for name in SERVERS}
    steps = decide("backup_steps", {"cluster": {"hosts": hosts}, "states": states, "snapshot": True})
    team = Team(SERVERS + AGENTS, "s1", SERVERS)
    taken, failures = drive({"oslo": team}, {"oslo": [Step(**step) for step in steps]}, at="backup/renew", **events)
    assert taken[0]["oslo"] == ("backup/cluster", ["s1"])
    return [each["oslo"][1] for each in taken[1:]], failures


@given(some_hosts, some_hosts)
def test_servers_renew_one_by_one_while_there_is_a_quorum_to_keep_and_then_the_agents(due, healthy):
    servers, agents = sorted(due & {*SERVERS}), sorted(due & {*AGENTS})
    singly = [[name] for name in sorted(servers, key=healthy.__contains__)]
    turns = [*(singly if healthy & {*SERVERS} else [servers]), agents]
    assert renewals(due, healthy) == ([turn for turn in turns if turn], {})


@given(some_hosts, some_hosts, some_hosts)
def test_a_failure_stops_the_renewals_and_the_next_run_takes_the_rest(due, healthy, broken):
    whole, _ = renewals(due, healthy)
    stop = next((number for number, turn in enumerate(whole) if broken & {*turn}), len(whole))

    turns, failures = renewals(due, healthy, fails=dict.fromkeys(broken, "refused"))

    assert turns == whole[: stop + 1]
    assert all(failures[name].origin == "blocked" for turn in whole[stop + 1 :] for name in turn)
    assert renewals({name for turn in whole[stop:] for name in turn}, healthy)[0] == whole[stop:]
