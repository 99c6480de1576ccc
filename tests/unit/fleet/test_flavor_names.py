"""gpu_flavor."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.named_flavors import Price, prices

from tests.unit.hardware.nodes import A100, gpu_node

from .granting import discovered

SMALL_A100 = "NVIDIA-A100-SXM4-40GB"


@pytest.fixture
def fleet(fleet):
    discovered(fleet, "prod", gpu_node("big-1"), gpu_node("l4-1", "NVIDIA-L4"))
    discovered(fleet, "test", gpu_node("small-1", SMALL_A100))
    return fleet


def stored_prices(fleet):
    with fleet.opened() as store:
        return prices(store)


def test_a_names_life(fleet):
    options = {"name": "Big", "flavor": "a100 80gb", "hourly_price": 1.8}
    assert fleet.gpu_flavor(**options, check_mode=True)["changed"] and not stored_prices(fleet)
    made = fleet.gpu_flavor(**options)["flavor"]
    assert made == {"name": "big", "flavor": A100, "hourly_price": 1.8, "currency": "USD"}
    assert not fleet.gpu_flavor(**options)["changed"] and not fleet.gpu_flavor(name="big")["changed"]
    fleet.gpu_flavor(name="big", currency="eur")
    fleet.gpu_flavor(name="slice", flavor="A100-80GB/1g.10gb", hourly_price=0)
    assert stored_prices(fleet) == {A100: Price(1.8, "EUR"), f"{A100}/1g.10gb": Price(0, "EUR")}
    assert fleet.gpu_flavor(name="big", hourly_price="")["flavor"] == made | {"hourly_price": None, "currency": None}
    removed = fleet.gpu_flavor(name="slice", state="absent")
    assert (removed["flavor"], [each["name"] for each in removed["flavors"]]) == (None, ["big"])
    assert not fleet.gpu_flavor(name="slice", state="absent")["changed"] and not stored_prices(fleet)


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        ({}, "invalid_input", "needs flavor"),
        ({"flavor": "A100"}, "invalid_input", f"could be {SMALL_A100} or {A100}"),
        ({"flavor": "H100"}, "not_found", "There are: "),
        ({"flavor": "L4/1g.10gb"}, "not_found", "No discovered node"),
        ({"flavor": "L4", "hourly_price": "1,80"}, "invalid_input", "is not a price"),
        ({"flavor": "L4", "hourly_price": -1}, "invalid_input", "is not a price"),
        ({"flavor": "L4", "hourly_price": 1, "currency": "$"}, "invalid_input", "three letters"),
        ({"flavor": A100, "hourly_price": 1}, "conflict", "has a price under the name big"),
        ({"name": "A100", "flavor": "L4"}, "invalid_input", "that of another flavor"),
        ({"name": "nvidia-l4", "flavor": A100}, "invalid_input", "that of another flavor"),
    ],
)
def test_what_could_not_be_granted_or_charged_is_refused(fleet, options, code, said):
    fleet.gpu_flavor(name="big", flavor=A100, hourly_price=2)
    assert said in fleet.refusal("gpu_flavor", code, **{"name": "new", **options})
