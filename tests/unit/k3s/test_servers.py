import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._k3s import plan, servers
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import quorum
from ansible_collections.accelfleet.core.plugins.module_utils._roles.onboard.steps import server_turns
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.node.trees import blocking, facts_of

from .test_plan import V34, request

EMPTY = {
    "joined": False,
    "active": False,
    "healthy": False,
    "config": {},
    "adopted": False,
    "registries": None,
    "ca_hash": None,
    "datastore": None,
}
EMPTY |= {"role": None, "version": None, "members": []}
HEALTHY = EMPTY | {"joined": True, "active": True, "healthy": True, "ca_hash": "ours", "datastore": "etcd"}
HEALTHY |= {"role": "server", "version": V34, "config": {"advertise-address": "192.168.7.2"}, "members": list("abc")}
STOPPED = HEALTHY | {"active": False, "healthy": False, "members": []}
TOLD_TO_FOUND = EMPTY | {"config": {"cluster-init": True}}


def decide(states, in_play=None, joined_agents=()):
    in_play = list(states) if in_play is None else in_play
    lead = servers.choose(states, in_play, [])
    return lead, servers.check_cluster(states, lead, in_play, joined_agents)


@given(st.lists(st.sampled_from([None, EMPTY, TOLD_TO_FOUND, HEALTHY, STOPPED]), min_size=1, max_size=5), st.data())
def test_a_cluster_is_founded_only_when_every_server_is_known_to_be_empty(answers, data):
    states = dict(zip("abcde", answers, strict=False))
    in_play = data.draw(st.lists(st.sampled_from(list(states)), unique=True))
    lead, findings = decide(states, in_play)
    if not findings and not states[lead]["joined"]:
        assert all(state and not state["joined"] for state in states.values())
        assert lead in in_play
        assert TOLD_TO_FOUND not in answers or states[lead] == TOLD_TO_FOUND
    if HEALTHY in answers:
        assert (states[lead], findings) == (HEALTHY, [])


@pytest.mark.parametrize(
    ("states", "more", "expected"),
    [
        ({"a": None, "b": EMPTY, "c": EMPTY}, {}, "a could not be asked"),
        ({"a": HEALTHY, "b": HEALTHY | {"ca_hash": "theirs"}}, {}, "different clusters"),
        ({"a": EMPTY}, {"joined_agents": ["w"]}, "Run restore"),
        ({"a": EMPTY}, {"in_play": []}, "Run again with it in the play"),
        ({"a": HEALTHY | {"datastore": "sqlite"}, "b": EMPTY}, {"in_play": ["b"]}, "from SQLite to etcd"),
    ],
)
def test_clusters_that_nobody_can_lead(states, more, expected):
    (finding,) = decide(states, **more)[1]
    assert expected in str(finding)


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ({"a": EMPTY, "b": EMPTY, "c": EMPTY}, "a b c"),
        ({"a": EMPTY, "b": HEALTHY, "c": HEALTHY}, "a b c"),
        ({"a": EMPTY, "b": HEALTHY, "c": HEALTHY | {"healthy": False, "members": []}}, "a c b"),
        ({"new": EMPTY, "b": HEALTHY, "c": STOPPED}, "c b new"),
        ({"a": STOPPED, "b": STOPPED, "c": STOPPED}, "a+b+c"),
    ],
)
def test_what_adds_to_the_quorum_starts_first(states, expected):
    turns = server_turns(states, decide(states)[0], {name: name for name in states})
    assert " ".join("+".join(turn) for turn in turns) == expected


def test_a_restart_needs_a_majority_of_the_others():
    assert [quorum.needed_beside(size) for size in range(1, 6)] == [0, 1, 2, 3, 3]


def test_an_even_number_is_refused_only_where_it_would_be_made():
    assert blocking(servers.check_count({"a": HEALTHY, "b": EMPTY}, external=False))
    assert [finding.blocking for finding in servers.check_count({"a": HEALTHY, "b": HEALTHY}, False)] == [False]
    assert servers.check_count({"a": HEALTHY, "b": EMPTY}, external=True) == []


def test_a_default_agrees_with_its_absence():
    same = {"a": {"flannel-backend": "vxlan", "disable": ["traefik"], "embedded-registry": False}, "b": {"debug": True}}
    assert servers.check_agreement(same) == []
    (finding,) = servers.check_agreement({"a": {"disable": ["traefik,servicelb"]}, "b": {"debug": True}})
    assert "disabling servicelb: a yes, b no" in finding.problem


@pytest.fixture
def bare(tmp_path):
    return facts_of(tmp_path)


LEAD = plan.Server({"advertise-address": "192.168.7.2", "cluster-init": True, "service-cidr": ["10.9.0.0/16"]}, HEALTHY)
LEAD.config["cluster-cidr"] = ["10.8.0.0/16"]
THREE = {"server_states": {"a": EMPTY, "b": HEALTHY, "c": HEALTHY}, "server_addresses": ["192.168.7.3"]}


def test_a_joining_server_never_founds_and_takes_the_clusters_ranges(bare):
    made = plan.plan_node(request(**THREE, config={"cluster-init": True}, fixed_address="API.example"), bare, LEAD)
    assert made.findings == [] and "cluster-init" not in made.config
    assert (made.config["server"], made.config["cluster-cidr"]) == ("https://192.168.7.2:6443", ["10.8.0.0/16"])
    assert made.config["tls-san"] == ["8.8.4.10", "api.example"]


def encrypts(facts, lead=None, **changes):
    return plan.plan_node(request(**{"server_states": {"gw": facts["k3s"]}} | changes), facts, lead).config.get(
        "secrets-encryption"
    )


def test_only_a_cluster_that_is_being_founded_encrypts_its_secrets_unasked(bare):
    def having(**k3s):
        return bare | {"k3s": bare["k3s"] | k3s}

    assert encrypts(bare) is True
    assert encrypts(bare, config={"secrets-encryption": "no"}) is False
    assert encrypts(bare, config={"kube-apiserver-arg": ["encryption-provider-config=/etc/kms.yaml"]}) is None
    assert encrypts(bare, config={"datastore-endpoint": "postgres://db.example"}) is None
    for used in ({"joined": True}, {"datastore": "sqlite"}, {"foreign_files": ["/etc/rancher/k3s/config.yaml"]}):
        assert encrypts(having(**used)) is None
    for config in ({"node-name": "gw"}, {"node-name": "gw", "secrets-encryption": True}):
        assert encrypts(having(joined=True, config=config)) is config.get("secrets-encryption")


def test_a_new_server_encrypts_as_its_cluster_does(bare):
    assert encrypts(bare, LEAD, **THREE) is None
    chosen = {"secrets-encryption": True, "secrets-encryption-provider": "secretbox"}
    made = plan.plan_node(request(**THREE), bare, plan.Server(LEAD.config | chosen, HEALTHY))
    assert chosen.items() <= made.config.items()


@pytest.mark.parametrize(("named", "expected"), [("192.168.7.3", "192.168.7.3"), ("192.168.7.99", "192.168.7.2")])
def test_an_agent_keeps_its_server_while_the_inventory_has_it(bare, named, expected):
    k3s = {
        "joined": True,
        "version": V34,
        "role": "agent",
        "config": {"node-name": "gw", "server": f"https://{named}:6443"},
    }
    made = plan.plan_node(request(**THREE, role="agent"), bare | {"k3s": bare["k3s"] | k3s}, LEAD)
    assert made.config["server"] == f"https://{expected}:6443"
