import base64
import shutil

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput, InvalidLayout
from ansible_collections.accelfleet.core.plugins.module_utils._base.plain import plain
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.cards import CARDS, card_for
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.custom_cards import read_geometry
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.layouts import maximal_counts, place
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.lookup import cards_from, find_card
from hypothesis import given
from hypothesis import strategies as st

from tests.fleet import REPOSITORY

MANUAL = (REPOSITORY / "docs/mig-cards.md").read_text()
HALF = {"name": "1g.36gb", "compute_slices": 1, "memory_slices": 1, "start_slots": [0, 1], "max_instances": 2}
WHOLE = {"name": "2g.72gb", "compute_slices": 2, "memory_slices": 2, "start_slots": [0], "max_instances": 1}
OWN = {"id": "rtx-pro-5000-72gb", "product_names": ["NVIDIA RTX PRO 5000 72GB Blackwell"], "profiles": [HALF, WHOLE]}


def own_cards(*entries):
    return cards_from(read_geometry(list(entries)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A100 80GB", "a100-80gb"),
        ("NVIDIA A100 40GB PCIe", "a100-40gb"),
        ("Tesla A100 SXM 80 GB", "a100-80gb"),
        ("H100 SXM", "h100-80gb"),
        ("H100 SXM5 80GB HBM3", "h100-80gb"),
        ("H100 NVL 94GB", "h100-94gb"),
        ("NVIDIA H200 Tensor Core GPU", "h200"),
        ("H20 141G", "h20-3e"),
        ("RTX PRO 6000", "rtx-pro-6000-blackwell"),
        *((text, None) for text in ("", "A100", "A100 PCIe", "H100", "GH200", "80GB", "A10", "A100 20GB", "RTX 6000")),
        ("NVIDIA-RTX-PRO-5000-72GB-Blackwell", None),
    ],
)
def test_an_everyday_name_finds_a_card_if_it_can_mean_only_one(text, expected):
    assert getattr(find_card(text), "id", None) == expected


def test_discoverys_lookup_stays_exact():
    assert card_for("H100 SXM") is None


@given(st.text())
def test_any_text_can_be_looked_up(text):
    assert find_card(text) in (None, *CARDS)


def test_own_cards_win_by_name_pci_id_or_id():
    own = own_cards(OWN | {"pci_device_ids": ["10de:2bb3"]}, {"id": "gb200", "profiles": [HALF, WHOLE]})
    assert find_card("NVIDIA-RTX-PRO-5000-72GB-Blackwell-MIG-1g.36gb", own) is own[0]
    assert find_card("0x2BB3", own) is own[0]
    assert find_card("0x2941", own) is own[1]
    assert find_card("RTX PRO 5000 Blackwell", own).id == "rtx-pro-5000-blackwell-48gb"
    assert maximal_counts(own[0], ["1g.36gb", "2g.72gb"]) == [{"1g.36gb": 2}, {"2g.72gb": 1}]


@pytest.mark.parametrize("card", CARDS, ids=lambda card: card.id)
def test_each_built_in_card_could_be_supplied(card):
    keys = (
        "id",
        "product_names",
        "pci_device_ids",
        "profiles",
        "at_most_one_of",
        "alternate_profile_names",
        "evidence",
    )
    stored = read_geometry([{key: plain(getattr(card, key)) for key in keys}])
    assert read_geometry(stored) == stored
    (own,) = cards_from(stored)
    assert (set(own.profiles), own.memory_slices) == (set(card.profiles), card.memory_slices)
    assert (set(own.pci_device_ids), set(own.product_names)) == (set(card.pci_device_ids), set(card.product_names))
    assert own.alternate_profile_names == card.alternate_profile_names


def test_a_card_is_read_however_it_is_typed():
    typed = """
    - ID: RTX-PRO-5000-72GB
      productNames: NVIDIA RTX PRO 5000 72GB Blackwell
      pci-device-ids: [0x2BB3, 2bb3, 0x2BB310DE, 2330]
      notes: [read off one card]
      profiles:
        - {name: 2G.72GB, compute_slices: "2", memory_slices: 2.0, start_slots: 0, max_instances: 1}
        - {name: 1g.36gb, compute_slices: 1, memory_slices: 1, start_slots: "1, 0", max_instances: 2}
    """
    assert read_geometry(yaml.safe_load(typed)) == [OWN | {"pci_device_ids": ["0x2330", "0x2BB3"]}]


SMALL = [HALF | {"name": f"1g.{size}gb", "max_instances": 16} for size in range(8)]


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ([OWN] * 65, "at most 64 cards"),
        ([OWN, OWN | {"id": "other"}], "two cards, rtx-pro-5000-72gb and other"),
        ([OWN | {"product_name": "x"}], "Did you mean product_names?"),
        ([OWN | {"pci_device_ids": ["2bb"]}], "[0].pci_device_ids '2bb' is no PCI device ID"),
        ([OWN | {"at_most_one_of": ["1g.36gb+me"]}], "1g.36gb+me is not among its profiles"),
        ([OWN | {"profiles": [HALF]}], "add the profile that fills the card"),
        ([OWN | {"profiles": [WHOLE, WHOLE]}], "2g.72gb is there twice"),
        ([OWN | {"profiles": [WHOLE | {"name": "half"}]}], "[0].profiles[0].name 'half' is no profile name"),
        ([OWN | {"profiles": [WHOLE | {"start_slots": []}]}], "2g.72gb has no start_slots"),
        ([OWN | {"profiles": [WHOLE | {"memory_slices": 0}]}], "memory_slices is 0. Give 1 to 16"),
        ([OWN | {"profiles": [*SMALL, WHOLE | {"compute_slices": 16, "memory_slices": 16}]}], "more than 2000 ways"),
    ],
)
def test_a_faulty_card_is_refused(entries, words):
    with pytest.raises(InvalidInput) as caught:
        read_geometry(entries)
    assert words in str(caught.value)


def test_counts_within_the_sums_may_still_overlap_on_an_own_card():
    (card,) = own_cards(OWN | {"profiles": [HALF | {"start_slots": [0]}, WHOLE]})
    with pytest.raises(InvalidLayout) as caught:
        place(card, {"1g.36gb": 2})
    assert caught.value.details == {"cause": "overlap"}


def test_a_cluster_keeps_its_cards_until_they_are_cleared(fleet):
    fleet.path.parent.mkdir(parents=True)
    shutil.copyfile(REPOSITORY / "tests/unit/store/released/format-1-clusters.db", fleet.path)
    fleet.options["master_key"] = base64.b64encode(bytes(32)).decode()
    assert fleet.cluster_info()["clusters"][0]["mig_geometry"] == []
    assert [fleet.cluster(name="prod", mig_geometry=[OWN])["changed"] for _ in range(2)] == [True, False]
    fleet.cluster(name="prod", home=True)
    assert fleet.cluster_info()["clusters"][0]["mig_geometry"] == [OWN]
    message = fleet.refusal("cluster", "invalid_input", name="prod", mig_geometry=[{"id": "x"}])
    assert message == "mig_geometry has a fault: [0].profiles is missing. Add it."
    assert fleet.cluster(name="prod", mig_geometry=[])["cluster"]["mig_geometry"] == []


def test_the_manual_counts_the_cards_as_the_code_has_them():
    assert f"the {len(CARDS)} built-in ones" in MANUAL


def test_the_manuals_own_card_can_be_read():
    (task,) = yaml.safe_load(MANUAL.rpartition("```yaml")[2].partition("```")[0])
    assert read_geometry(task["accelfleet.core.cluster"]["mig_geometry"]) == [OWN]
