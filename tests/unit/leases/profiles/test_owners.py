"""Who may use a cluster profile."""

import signal

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput, NotOwner
from ansible_collections.accelfleet.core.plugins.module_utils._leases.profiles import patterns
from ansible_collections.accelfleet.core.plugins.module_utils._leases.profiles.model import (
    Caller,
    Exempt,
    Konflux,
    Owner,
    Profile,
)
from ansible_collections.accelfleet.core.plugins.module_utils._leases.profiles.owners import check_caller
from hypothesis import given, settings
from hypothesis import strategies as st

GROUPS = {"staging": ("stg-1", "stg-2")}
OWNERS = (
    Owner("openshift", ("installer",)),
    Owner("Acme"),
    Owner("quay", ("builder",)),
    Owner("nobody", ()),
    Owner(konflux=Konflux("ml", ("prod-1",), ("staging", "unknown"))),
)


def refusal(owners, caller, sets=()):
    try:
        check_caller(Profile("aws", "aws", "aws-quota-slice", owners=tuple(owners)), caller, GROUPS, sets)
    except NotOwner as error:
        return str(error)
    return None


def set_with(*rows):
    return [Profile("any-aws", "aws", "any", set_members=("aws",), tests_exceptions=tuple(Exempt(*r) for r in rows))]


@pytest.mark.parametrize(
    ("caller", "allowed"),
    [
        (Caller("openshift", "installer"), True),
        (Caller("openshift", "console"), False),
        (Caller("openshift"), False),
        (Caller("Acme"), True),
        (Caller("Acme", "anything"), True),
        (Caller("acme", "anything"), False),
        (Caller("nobody", "anything"), False),
        (Caller("openshift-priv", "installer"), True),
        (Caller("openshift-priv", "quay-builder"), True),
        (Caller("openshift-priv", "builder"), False),
        (Caller("openshift-priv", "Acme-anything"), True),
        (Caller("openshift-priv"), False),
        (Caller(tenant="ml", cluster="prod-1"), True),
        (Caller(tenant="ml", cluster="stg-2"), True),
        (Caller(tenant="ml", cluster="unknown"), False),
        (Caller(tenant="ml"), False),
        (Caller(tenant="web", cluster="prod-1"), False),
        (Caller("ml"), False),
        (Caller(), False),
    ],
)
def test_owners(caller, allowed):
    assert (refusal(OWNERS, caller) is None) == allowed


def test_without_owners_any_organisation_may_but_no_tenant():
    assert refusal((), Caller("anyone")) is None
    assert "Give org" in refusal((), Caller())
    assert "no Konflux tenant" in refusal((), Caller(tenant="ml", cluster="prod-1"))


def test_a_refusal_says_who_may():
    assert refusal(OWNERS, Caller("acme", "web")) == (
        "The cluster profile aws is not for 'acme/web'. Its owners are: Acme (every repository); "
        "openshift (installer); quay (builder); nobody (no repository); "
        "the Konflux tenant ml (on prod-1, stg-1, stg-2, the undefined group unknown). "
        "Letter case counts. Name one of those, or add an owner with cluster_profile."
    )
    assert "(installer), so the repository must be named" in refusal(OWNERS, Caller("openshift"))
    many = [Owner(f"org{number}", ("a",)) for number in range(50)]
    assert "are: org49 (a); org0 (a);" in refusal(many, Caller("org49", "b"))
    assert "org8 (a) and 40 more." in refusal(many, Caller("org49", "b"))


def test_a_member_is_named_directly_only_by_an_exception_or_its_own_tenant():
    sets = set_with(("openshift(-priv)?/installer", ".+", ".*", ".+-ipv4.*"), ("intruder/.*", ".*", ".*", ".*"))
    assert refusal(OWNERS, Caller("openshift", "installer", "main", None, "e2e-ipv4-pool"), sets) is None
    assert refusal(OWNERS, Caller(tenant="ml", cluster="prod-1"), sets) is None
    assert "Use any-aws" in refusal(OWNERS, Caller("openshift", "installer", "main", None, "e2e"), sets)
    assert "Use any-aws" in refusal(OWNERS, Caller("openshift", "installer", None, None, "e2e-ipv4"), sets)
    assert "Use any-aws" in refusal((), Caller("openshift", "installer-x", "main", None, "e2e-ipv4"), sets)
    assert "Its owners are" in refusal(OWNERS, Caller("intruder", "x"), sets)


def test_an_expression_that_backtracks_for_ever_is_stopped(monkeypatch):
    monkeypatch.setattr(patterns, "_CPU_SECONDS", 0.05)
    with pytest.raises(InvalidInput, match="take too long"):
        refusal((), Caller("a", "b", test="a" * 60), set_with((".*", ".*", ".*", "(a+)+b")))
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)
    assert signal.getsignal(signal.SIGVTALRM) == signal.SIG_DFL


words = st.sampled_from(["a", "b", "a-b", "openshift", "openshift-priv", "stg-1", "staging"])
some_words = st.lists(words, max_size=3).map(tuple)
owners = st.builds(Owner, words, st.none() | some_words) | st.builds(
    Owner, konflux=st.builds(Konflux, words, some_words, some_words)
)
maybe = st.none() | words
callers = st.builds(Caller, maybe, maybe, tenant=maybe, cluster=maybe)


@settings(max_examples=60)
@given(st.lists(owners, min_size=1, max_size=4), callers)
def test_several_owners_admit_just_those_whom_one_of_them_admits(several, caller):
    assert (refusal(several, caller) is None) == any(refusal([each], caller) is None for each in several)


@settings(max_examples=60)
@given(st.lists(owners, max_size=4), callers)
def test_an_exception_never_admits_whom_the_owners_refuse(several, caller):
    assert refusal(several, caller, set_with((".*",) * 4)) == refusal(several, caller)
