import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.cards import (
    CARDS,
    Profile,
    as_in_kubernetes,
    as_in_mig,
    card_for,
)
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NVIDIA-A100-SXM4-80GB", "a100-80gb"),
        ("NVIDIA-A100-SXM4-40GB-MIG-1g.5gb-SHARED", "a100-40gb"),
        ("A100-SXM4-40GB", "a100-40gb"),
        ("nvidia a100 80gb pcie", "a100-80gb"),
        ("H100 80GB", "h100-80gb"),
        ("NVIDIA H100", "h100-94gb"),
        ("NVIDIA-H20-SHARED", "h20"),
        ("B200", "b200"),
        ("0x20B7", "a30"),
        ("10de:2335", "h200"),
        ("0x233D10DE", "h100-96gb"),
    ],
)
def test_a_card_is_found_by_any_of_its_names(text, expected):
    assert card_for(text).id == expected


@pytest.mark.parametrize("text", ["", "NVIDIA", "A100", "H100", "NVIDIA H100 80", "Tesla-T4", "0x20B3"])
def test_a_family_or_a_card_without_mig_is_not_found(text):
    assert card_for(text) is None


def test_the_h200_is_as_a_real_one_lists_itself():
    """From `nvidia-smi mig -lgip` and `-lgipp` on a card with the PCI ID 2335, under driver 580.178.04."""
    listed = {
        "1g.18gb": (7, (0, 1, 2, 3, 4, 5, 6), 1),
        "1g.18gb+me": (1, (0, 1, 2, 3, 4, 5, 6), 1),
        "1g.35gb": (4, (0, 2, 4, 6), 2),
        "2g.35gb": (3, (0, 2, 4), 2),
        "3g.71gb": (2, (0, 4), 4),
        "4g.71gb": (1, (0,), 4),
        "7g.141gb": (1, (0,), 8),
    }
    card = card_for("NVIDIA H200")
    assert card is card_for("2335")
    assert {each.name: (each.max_instances, each.start_slots, each.memory_slices) for each in card.profiles} == listed


@pytest.mark.parametrize("card", CARDS, ids=lambda card: card.id)
def test_each_card_is_consistent(card):
    assert all(card_for(text) is card for text in (card.id, *card.product_names, *card.pci_device_ids))
    assert card.evidence in ("real-lgipp", "nvidia-mock", "inferred")
    assert [each.id for each in CARDS].count(card.id) == 1
    assert all(map(card.profile, (*card.at_most_one_of, *card.alternate_profile_names.values())))
    for profile in card.profiles:
        assert max(profile.start_slots) + profile.memory_slices <= card.memory_slices
        assert profile.max_instances * profile.compute_slices <= card.compute_slices
        assert profile.max_instances <= len(profile.start_slots)
        assert as_in_mig(as_in_kubernetes(profile.name)) == profile.name


def test_a_name_has_a_shape_only_on_its_card():
    assert card_for("a100-40gb").profile("1g.10gb") == Profile("1g.10gb", 1, 2, (0, 2, 4, 6), 4, 525)
    assert card_for("h100-80gb").profile("1g.10gb") == Profile("1g.10gb", 1, 1, (0, 1, 2, 3, 4, 5, 6), 7)
    assert card_for("a30").profile("2g.12gb+me") == Profile("2g.12gb+me", 2, 2, (0, 2), 1, 525)
    assert card_for("2bb5").profile("1g.24gb-me") == Profile("1g.24gb-me", 1, 3, (0, 3, 6, 9), 4)
    assert card_for("gb200").profile("7g.189gb").name == "7g.186gb"
    assert card_for("a30").profile("1g.10gb") is None


def test_a_product_narrows_the_pci_ids():
    card = card_for("a100-40gb")
    assert card.pci_ids_of("NVIDIA-A100-SXM4-40GB") == ("20b0",)
    assert card.pci_ids_of("NVIDIA-A100-PCIE-40GB") == ("20f1",)
    assert card.pci_ids_of("A100 40GB") == ("20b0", "20b1", "20f1")


@given(st.text())
def test_any_text_can_be_looked_up(text):
    assert card_for(text) in (None, *CARDS)


def test_a_card_that_only_the_driver_names_is_known_only_if_its_profiles_can_be_inferred():
    assert (card_for("20bd").id, card_for("NVIDIA-A800-SXM4-40GB").evidence) == ("a800-40gb", "inferred")
    assert [card_for(pci_id) for pci_id in ("230e", "20b3", "20fd")] == [None] * 3
