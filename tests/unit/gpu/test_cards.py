import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._gpu import cards as rules
from ansible_collections.accelfleet.core.plugins.module_utils._gpu import toolkit
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.node.trees import ORIN, blocking, dpkg, facts_of

from .hosts import IDS, INSTALLED, LOADED, MARK, REQUEST, cards, plan_for, system, warnings

FIRST = "sys/bus/pci/devices/0000:10:00.0"


@pytest.mark.parametrize(
    ("names", "package", "served", "left_out"),
    [
        (["A100", "V100"], "cuda-drivers", 2, None),
        (["P400", "PRO6000"], "nvidia-open", 1, "10de:1cb3 at 0000:10:00.0 is older than Turing"),
        (["RTX5090", "GTX1080"], "nvidia-open", 1, "10de:1b06 at 0000:11:00.0 is older than Turing"),
        (["GT710", "L4"], "nvidia-open", 1, "10de:128b at 0000:10:00.0 is too old"),
        (["GT710", "V100"], "cuda-drivers", 1, "10de:128b at 0000:10:00.0 is too old"),
    ],
)
def test_the_driver_serves_the_newest_card_and_the_rest_is_named(tmp_path, names, package, served, left_out):
    plan = plan_for(tmp_path, cards(*names))
    assert (plan.driver_transactions[-1], plan.cards, blocking(plan.findings)) == ([package], served, [])
    assert [left_out in each for each in warnings(plan)] == [True] * bool(left_out)


def test_a_host_whose_only_card_is_too_old_is_refused_until_that_is_ignored(tmp_path):
    assert "too old" in blocking(plan_for(tmp_path, cards("GT710")).findings)[0]
    assert plan_for(tmp_path, asked={"ignored_cards": ["128b"]}) == toolkit.Plan()


@pytest.mark.parametrize("name", ["10de:1cb3", "1CB3", "0x1cb3", "0000:10:00.0", "10:00.0", "00000000:10:00.0"])
def test_an_ignored_card_has_no_say(tmp_path, name):
    plan = plan_for(tmp_path, cards("P400", "A100"), asked={"ignored_cards": [name]})
    assert (plan.driver_transactions[-1], plan.cards, plan.findings) == (["nvidia-open"], 1, [])


def test_ignoring_says_what_it_cannot_do(tmp_path):
    def said(name):
        return str(*plan_for(tmp_path, cards("T400", "A100"), asked={"ignored_cards": [name]}).findings)

    assert "the device plugin will offer it" in said("1fb2")
    assert "names none of its cards" in said("1cb3")
    # As YAML reads 17:00.0 without quotes.
    assert "in quotes" in said("1020.0")


def test_a_present_driver_is_held_against_each_card(tmp_path):
    plan = plan_for(tmp_path, cards("GTX1080", "RTX5090"), LOADED, nvidia=INSTALLED | {"open_modules": False})
    assert plan.cards == 1 and "10de:2b85 at 0000:11:00.0 needs the open kernel modules" in warnings(plan)[0]
    assert (
        plan_for(
            tmp_path, cards("GT710", "A100"), nvidia={"driver_installed": "470.256.02", "driver_loaded": None}
        ).cards
        == 2
    )


def test_a_card_that_the_loaded_driver_has_not_taken_stops_the_host(tmp_path):
    facts_of(tmp_path, cards("A100", "A100"), LOADED)
    (tmp_path / FIRST / "driver").symlink_to("../../drivers/nvidia")
    assert (
        "has not taken the card 10de:20b2 at 0000:11:00.0" in blocking(plan_for(tmp_path, nvidia=INSTALLED).findings)[0]
    )


def test_a_card_for_virtual_machines_or_beside_a_jetson_is_named(tmp_path):
    assert "on a Jetson only the integrated GPU" in warnings(plan_for(tmp_path / "igx", ORIN, cards("L4")))[0]
    facts_of(tmp_path, cards("A100"))
    (tmp_path / FIRST / "driver").symlink_to("../../drivers/vfio-pci")
    plan = plan_for(tmp_path)
    assert (plan.kind, plan.due) == (None, False) and "bound to vfio-pci" in warnings(plan)[0]


def config_space(signature, last=0):
    """A power management capability, and then the vendor's."""
    space = ["\0"] * 128
    space[0x34], space[0x40:0x42], space[0x68:0x6D] = "\x40", "\x01\x68", f"\x09{chr(last)}\x1b{signature}"
    return "".join(space)


@pytest.mark.parametrize(
    ("name", "files", "is_vgpu"),
    [
        ("A10", {"subsystem_device": "0x1482\n", "config": config_space("\x01\0")}, False),
        ("A10", {"subsystem_device": "0x14bf\n"}, True),
        ("L4", {"subsystem_device": "0x16ca\n", "config": "\0" * 0x34 + "\x34\x34"}, False),
        ("L4", {"subsystem_device": "0x1733\n"}, True),
        ("A100", {"config": config_space("VF")}, True),
    ],
    ids=["A10", "azure", "looping", "g6f", "any"],
)
def test_a_vgpu_gets_no_data_centre_driver(tmp_path, name, files, is_vgpu):
    plan = plan_for(tmp_path, cards(name), {f"{FIRST}/{file}": text for file, text in files.items()})
    assert ["is a vGPU" in each for each in blocking(plan.findings)] == [True] * is_vgpu
    assert plan_for(tmp_path, LOADED, nvidia=INSTALLED).findings == []
    ours = plan_for(tmp_path, MARK, dpkg(("nvidia-open", "580.95.05-1", "hold")), nvidia=INSTALLED)
    assert len(blocking(ours.findings)) == is_vgpu


def test_no_card_is_dropped_or_given_a_wrong_driver_without_being_named(tmp_path):
    bare = {name: facts_of(tmp_path, system("debian", name)) for name in ("12", "13")}

    @settings(derandomize=True, max_examples=200, deadline=None)
    @given(st.lists(st.sampled_from(sorted(IDS)), min_size=1, max_size=4), st.sampled_from(sorted(bare)))
    def check(names, version):
        gpus = [
            {"address": f"0000:1{n}:00.0", "device_id": IDS[it], "driver": None, "vgpu": False}
            for n, it in enumerate(names)
        ]
        plan = toolkit.plan_toolkit(REQUEST, bare[version] | {"gpus": gpus})
        said = " ".join(map(str, plan.findings))
        unnamed = [name for name, card in zip(names, gpus, strict=True) if card["address"] not in said]
        if not blocking(plan.findings):
            is_open = plan.driver_transactions[-1] == ["nvidia-open"]
            cannot = {"GT710", *(("GTX1080", "P400", "V100") if is_open else ("B200", "RTX5090", "PRO6000"))}
            assert plan.cards == len(unnamed) > 0 and not cannot.intersection(unnamed)

    check()


@pytest.mark.parametrize(
    ("names", "driver", "fits"),
    [(["A100"], None, True), (["A100", "GT710"], None, True), (["V100"], None, False), (["A100"], "570.1", False)],
)
def test_where_the_operators_cuda_sample_can_run(tmp_path, names, driver, fits):
    assert rules.fits_sample(facts_of(tmp_path, cards(*names), nvidia={"driver_installed": driver})) is fits
