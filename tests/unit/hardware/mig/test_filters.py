import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.accelfleet.core.plugins.filter.mig_layout import mig_layout
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.counts import read_counts
from ansible_collections.accelfleet.core.plugins.test.mig_fits import mig_fits
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.hardware.mig.test_geometry import OWN

A100 = "NVIDIA-A100-SXM4-80GB"
PLACED = [
    *({"profile": "1g.10gb", "start": start, "size": 1} for start in range(4)),
    {"profile": "3g.40gb", "start": 4, "size": 4},
]


@pytest.mark.parametrize(
    "layout",
    [
        {"3g.40gb": 1, "1g.10gb": 4},
        {"nvidia.com/mig-1g.10gb": "4", "3G.40GB": 1.0, "7g.80gb": 0},
        "3g.40gb=1, 1g.10gb=4",
        "3g.40gb=1 MIG 1g.10gb = '4';",
        "\ufeff# for vision, mostly\r\n3g.40gb: 1\r\n\r\n1g.10gb: 4  # small\r\n",
        '{"3g.40gb": 1, "1g.10gb": "4"}',
        PLACED[::-1],
        [{"Profile": f"mig-{each['profile']}", "start": str(each["start"])} for each in PLACED],
    ],
)
def test_a_layout_is_read_however_it_is_written(layout):
    assert mig_layout(layout, A100) == PLACED
    assert mig_fits(layout, A100) is True


@pytest.mark.parametrize(
    ("driver", "expected"),
    [(None, True), ("", True), (525, True), ("R535", True), (515.65, False), ("470.82.01", False)],
)
def test_the_driver_is_a_major_or_full_version(driver, expected):
    assert mig_fits({"1g.20gb": 1}, A100, driver=driver) is expected


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (({}, "A100"), "can mean several cards. Use one of: a100-40gb, a100-80gb."),
        (({}, "H100"), "Use one of: h100-80gb, h100-94gb, h100-96gb."),
        (({}, "NVIDIA A100-SMX4-80GB"), "Did you mean NVIDIA A100-SXM4-80GB? If it is another card"),
        (({}, "Tesla T4"), "describe it in geometry"),
        (({},), "product is missing"),
        ((None, A100), "layout is missing"),
        ((" ", A100), "layout is missing"),
        ((7, A100), "layout has '7', but must give each profile one count"),
        (({"1g.10gb": -1}, A100), "whose count '-1' is not a whole number"),
        (({"1g.10gb": True}, A100), "whose count 'true' is not a whole number"),
        (({"1g.10gb": None}, A100), "must give each profile one count"),
        (("1g.10gb=1, 1g.10gb=2", A100), "names '1g.10gb' twice"),
        (("1g.10gb=1, mig-1g.10gb=2", A100), "names 1g.10gb twice"),
        ((["1g.10gb"], A100), "must be a list such as"),
        (([{"profile": "1g.10gb"}], A100), "[0].start is missing"),
        (([{"profile": "1g.10gb", "start": 0}] * 257, A100), "more than 256 entries"),
        (({}, A100, "12.4"), "driver '12.4' is no driver version"),
        (({}, A100, None, [{"id": "x"}]), "geometry has a fault: [0].profiles is missing"),
    ],
)
def test_an_unknown_card_or_unreadable_input_is_an_error_for_both(arguments, words):
    for plugin in (mig_layout, mig_fits):
        with pytest.raises(AnsibleFilterError) as caught:
            plugin(*arguments)
        assert words in str(caught.value)


@given(st.text() | st.text("1g.0b=:, \n"))
def test_any_text_is_read_or_refused(text):
    try:
        counts = read_counts(text)
    except InvalidInput:
        return
    assert read_counts(", ".join(f"{name}={count}" for name, count in counts.items())) == counts


def test_a_playbook_uses_both(fleet):
    facts = {
        "placed": "{{ counts | accelfleet.core.mig_layout('A100 80GB', driver='550.54.15') }}",
        "fitting": "{{ [counts, {'7g.80gb': 2}] | select('accelfleet.core.mig_fits', 'H100 SXM') }}",
        "own": "{{ '1g.36gb=2' is accelfleet.core.mig_fits('NVIDIA-RTX-PRO-5000-72GB-Blackwell', geometry=cards) }}",
    }
    bad = {"msg": "{{ {'3g.40gb': 2, '1g.10gb': 1} | accelfleet.core.mig_layout('0x20B2') }}"}
    counts = {"3g.40gb": 1, "1g.10gb": 4}
    results, output = fleet.play(
        [{"set_fact": facts, "register": "good"}, {"debug": bad, "ignore_errors": True}],
        vars={"counts": counts, "cards": [OWN]},
    )
    assert results["good"]["ansible_facts"] == {"placed": PLACED, "fitting": [counts], "own": True}
    assert "and there are 8. Ask for fewer or smaller instances. (cause: memory)" in output
    assert "Traceback" not in output
