"""The capacity rules as a state machine, beside a model that only adds up; and the grammars that feed them."""

from dataclasses import replace
from fractions import Fraction

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import (
    ExceedsEnvelope,
    ExceedsPool,
    InvalidInput,
)
from ansible_collections.accelfleet.core.plugins.module_utils._base.names import registered_name
from ansible_collections.accelfleet.core.plugins.module_utils._base.quantities import (
    as_quantity,
    quantity,
    size_in_bytes,
)
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.flavors import resolve
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.ledger import Ledger, Quota, check_change
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.fields import cluster_name
from ansible_collections.accelfleet.core.plugins.module_utils._kube.selectors import selector
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from kubernetes.utils import parse_quantity

KEYS = ("cpu", "gpus:A100", "gpus:A100/1g.10gb", "resources:example.com/fpga")
NODES, TENANTS, PROJECTS = (st.sampled_from([f"{kind}{n}" for n in range(3)]) for kind in "ntp")


def amounts(most):
    return st.dictionaries(st.sampled_from(KEYS), st.integers(0, most), max_size=3)


class Capacity(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.offers = {f"n{n}": dict.fromkeys(KEYS, 3) for n in range(3)}
        self.ledger = Ledger(pool={"n0": self.offers["n0"]})
        self.lost = dict.fromkeys(KEYS, 0)

    def short(self, ledger, key):
        held = sum(envelope.get(key, 0) for envelope in ledger.envelopes.values())
        return max(held - sum(self.offers.get(node, {}).get(key, 0) for node in ledger.pool), 0)

    @staticmethod
    def quotas_fit(ledger):
        return all(
            sum(quota.amounts.get(key, 0) for quota in ledger.quotas.values() if quota.tenant == tenant)
            <= ledger.envelopes.get(tenant, {}).get(key, 0)
            for tenant in ("t0", "t1", "t2")
            for key in KEYS
        )

    def attempt(self, **fields):
        after = replace(self.ledger, **fields)
        worse = any(self.short(after, key) > self.short(self.ledger, key) for key in KEYS)
        expected = ExceedsEnvelope if not self.quotas_fit(after) else ExceedsPool if worse else None
        if expected:
            with pytest.raises(expected):
                check_change("c", self.ledger, after, self.offers)
        else:
            check_change("c", self.ledger, after, self.offers)
            self.ledger = after

    @rule(nodes=st.sets(NODES))
    def set_pool(self, nodes):
        self.attempt(pool={node: self.offers.get(node, {}) for node in nodes})

    @rule(tenant=TENANTS, held=amounts(5))
    def set_envelope(self, tenant, held):
        self.attempt(envelopes={**self.ledger.envelopes, tenant: held})

    @precondition(lambda self: self.ledger.envelopes)
    @rule(project=PROJECTS, data=st.data(), held=amounts(2))
    def set_quota(self, project, data, held):
        tenant = data.draw(st.sampled_from(sorted(self.ledger.envelopes)))
        self.attempt(quotas={**self.ledger.quotas, project: Quota(tenant, held)})

    @rule(node=NODES, offer=st.none() | amounts(4))
    def discover(self, node, offer):
        before = self.offers.pop(node, {})
        self.offers |= {} if offer is None else {node: offer}
        for key in KEYS if node in self.ledger.pool else ():
            self.lost[key] += max(before.get(key, 0) - (offer or {}).get(key, 0), 0)

    @invariant()
    def nothing_is_promised_but_what_exists_or_was_lost(self):
        assert self.quotas_fit(self.ledger)
        shortfall = self.ledger.shortfall(self.offers)
        assert shortfall == {key: short for key in KEYS if (short := self.short(self.ledger, key))}
        assert all(short <= self.lost[key] for key, short in shortfall.items())


TestCapacity = Capacity.TestCase


@given(st.from_regex(r"[0-9]{1,6}(\.[0-9]{1,3})?(m|k|M|G|T|Ki|Mi|Gi|Ti|e[0-9])?", fullmatch=True))
def test_a_quantity_is_what_kubernetes_library_makes_of_it(text):
    assert quantity(text) == Fraction(parse_quantity(text))


@given(st.integers(1 << 20, 10**18 - 1) | st.integers(0, 5000).map(lambda mib: mib << 20))
def test_a_size_is_written_exactly(size):
    assert quantity(as_quantity(size)) == size_in_bytes(as_quantity(size)) == size


@given(st.from_regex(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}", fullmatch=True))
def test_every_inventorys_cluster_gets_a_name_that_can_be_registered(cluster):
    assert cluster_name(registered_name(cluster))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("nvidia-a100-sxm4-80gb", "NVIDIA-A100-SXM4-80GB"),
        ("A100 80GB", "NVIDIA-A100-SXM4-80GB"),
        ("A100/1G.10GB", "NVIDIA-A100-SXM4-80GB/1g.10gb"),
        ("L4-shared", "NVIDIA-L4-SHARED"),
        *((unknown, unknown) for unknown in ("L4", "A10", "A100/2g.20gb")),
    ],
)
def test_flavors_by_short_names(text, expected):
    known = ["NVIDIA-A100-SXM4-80GB", "NVIDIA-A100-SXM4-80GB/1g.10gb", "NVIDIA-A100-PCIE-40GB", "NVIDIA-L4-SHARED"]
    assert resolve(text, known) == expected
    with pytest.raises(InvalidInput, match="could be NVIDIA-A100-PCIE-40GB or NVIDIA-A100-SXM4-80GB"):
        resolve("A100", known)


TERMS = {
    "a=x": lambda labels: labels.get("a") == "x",
    "a == y": lambda labels: labels.get("a") == "y",
    "b!=x": lambda labels: labels.get("b") != "x",
    "a": lambda labels: "a" in labels,
    "!b": lambda labels: "b" not in labels,
    "b=": lambda labels: labels.get("b") == "",
    "a in (x, y)": lambda labels: labels.get("a") in ("x", "y"),
    "b notin (x,y)": lambda labels: labels.get("b") not in ("x", "y"),
}


@given(
    st.lists(st.sampled_from(sorted(TERMS)), min_size=1),
    st.dictionaries(st.sampled_from("ab"), st.sampled_from(["x", "y", "z", ""])),
)
def test_a_selector_wants_all_its_terms(terms, labels):
    assert selector(", ".join(terms))(labels) == all(TERMS[term](labels) for term in terms)


@pytest.mark.parametrize("text", ["", "a=x,", "!a=x", "a in x", "a=x y", "a>1"])
def test_a_selector_that_is_unclear_is_refused(text):
    with pytest.raises(InvalidInput):
        selector(text)
