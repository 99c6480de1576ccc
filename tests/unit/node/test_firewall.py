"""The changes that bring ufw and firewalld to the wanted rules. tests/integration has the real ones."""

from ipaddress import ip_address, ip_network

from ansible_collections.accelfleet.core.plugins.module_utils._node.firewall import rules
from ansible_collections.accelfleet.core.plugins.module_utils._node.firewall.rules import Rule
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.node.trees import facts_of

PORTS = ["22", "6443"]
SOURCES = ["10.0.0.0/30", "10.0.0.0/31", "10.0.0.1/32", "10.0.0.2/32"]
RULE = st.builds(Rule, st.sampled_from(SOURCES), st.sampled_from(PORTS), st.just("tcp"))
OURS, ALLOWED, DENIED = ("allow", rules.UFW_COMMENT), ("allow", ""), ("deny", "")
OPENINGS = {"sources": ["10.0.0.5/32"], "ports": ["10250/tcp"], "ranges": [], "api_clients": [], "api_port": 6443}


def ufw_facts(table):
    listed = [
        rule._asdict() | {"source": rule.source.removesuffix("/32"), "position": n, "action": action, "comment": note}
        for n, (rule, (action, note)) in enumerate(table, 1)
    ]
    return {"rules": listed, "last_denial": max((it["position"] for it in listed if it["action"] == "deny"), default=0)}


def admitted(table):
    """ufw's first match decides."""
    verdicts = {}
    for rule, (action, _) in reversed(table):
        verdicts |= {(address, rule.port): action for address in ip_network(rule.source)}
    return {packet for packet, action in verdicts.items() if action == "allow"}


def tables_on_the_way(wanted, table):
    for change in rules.ufw_changes(wanted, ufw_facts(table)):
        place = (change.position or len(table) + 1) - 1
        if change.verb == "add":
            table = [*table[:place], (change.rule, OURS), *table[place:]]
        else:
            table = [entry for entry in table if entry[0] != change.rule]
        yield table


@given(st.sets(RULE), st.dictionaries(RULE, st.sampled_from([OURS, ALLOWED, DENIED])))
def test_ufw_ends_with_the_wanted_rules_and_the_owners(wanted, present):
    *_, table = [list(present.items()), *tables_on_the_way(wanted, list(present.items()))]
    owners = {rule: kind for rule, kind in present.items() if kind != OURS}
    assert dict(table) == dict.fromkeys(wanted, OURS) | owners
    assert [rule for rule, kind in table if kind != OURS] == list(owners)
    assert rules.ufw_changes(wanted, ufw_facts(table)) == []


@given(st.sets(RULE), st.lists(RULE, unique=True))
def test_ufw_never_shuts_out_a_peer_that_stays_even_with_a_later_denial(wanted, ours):
    before = [*((rule, OURS) for rule in ours), (Rule("10.0.0.0/29", "6443", "tcp"), DENIED)]
    staying = admitted(before) & admitted([(rule, OURS) for rule in wanted])
    for table in tables_on_the_way(wanted, before):
        assert staying <= admitted(table)


def test_ufws_own_record_is_read_with_each_rules_position(tmp_path):
    saved = (
        "### tuple ### allow tcp 22 0.0.0.0/0 any 0.0.0.0/0 OpenSSH - in\n"
        f"### tuple ### allow tcp 10250 0.0.0.0/0 any 10.0.0.5 in comment={b'accelfleet'.hex()}\n"
        "### tuple ### deny any any 0.0.0.0/0 any 0.0.0.0/0 in_eth0\n"
    )
    tree = {"etc/ufw/ufw.conf": "ENABLED=yes\n", "usr/sbin/ufw": "", "etc/ufw/user.rules": saved}
    firewalls = facts_of(tmp_path, tree)["firewall"]
    assert not rules.differ(OPENINGS, firewalls)
    wider = OPENINGS | {"sources": ["10.0.0.4/31"]}
    assert rules.differ(wider, firewalls)
    changes = rules.ufw_changes(rules.wanted(wider), firewalls["ufw"])
    assert [(change.verb, change.position) for change in changes] == [("add", 2), ("remove", None)]


def test_firewalld_gets_many_rules_a_call_and_the_new_ones_first():
    old = rules.rich_rule(rules.FIREWALLD_PREFIX, "10.0.0.5/32", "10250", "tcp")
    zones = {"public": {"interfaces": ["eth0"], "sources": [], "rules": [old, 'rule priority="4243" accept']}}
    wanted = rules.wanted(OPENINGS | {"sources": [f"{ip_address('10.1.0.0') + n}/32" for n in range(150)]})
    changes = rules.firewalld_changes(wanted, {"default_zone": "public", "runtime": zones, "permanent": {}})
    assert [(change.view, change.verb, len(change.values), len(change.calls())) for change in changes] == [
        ("runtime", "add", 150, 2),
        ("runtime", "remove", 1, 1),
        ("permanent", "add", 150, 2),
    ]
