"""Layouts, mig-parted files, demands and final grants, as people write them."""

import json
import textwrap

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError, InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.cards import card_for
from ansible_collections.accelfleet.core.plugins.module_utils._mig.parted import Group
from ansible_collections.accelfleet.core.plugins.module_utils._mig.requests import (
    CardRequest,
    read_cards,
    read_demand,
    read_entry,
)
from ansible_collections.accelfleet.core.plugins.module_utils._roles.repartition.final_grants import read_final_grants
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.hardware.nodes import A100

H100 = "NVIDIA-H100-80GB-HBM3"
CARDS = {product: card_for(product) for product in (A100, H100)}
FILE = """\
version: v1
mig-configs:
  all-disabled:
    - {devices: all, mig-enabled: false}
  mine:
    - device-filter: ["0x20B210DE"]
      devices: [0, 1]
      mig-enabled: true
      mig-devices: {"1g.10gb": 7}
    - devices: [2]
      mig-enabled: false
"""
GROUPS = [Group([0, 1], ["20b2"], (("1g.10gb", 7),)), Group([2], (), None)]
ANYTHING = st.recursive(
    st.none() | st.integers() | st.text("01-,=/ gb.Al{[:", max_size=12) | st.booleans(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["index", "slices", "placements", "whole", "tenant", "gpus", "members"]), inner
        )
    ),
    max_leaves=8,
)


@pytest.mark.parametrize(
    "text",
    [
        FILE,
        "\ufeff# Ours\r\n---\r\n---\r\n" + FILE.replace("\n", "\r\n"),
        FILE.replace('["0x20B210DE"]', "0x20b210de").replace(": 7", ': "7"').replace("true", "True"),
        "kind: Namespace\n---\nkind: ConfigMap\ndata:\n  config.yaml: |\n" + textwrap.indent(FILE, "    "),
        json.dumps(yaml.safe_load(FILE)),
    ],
)
def test_a_mig_parted_file_reads_the_same_however_it_is_saved(tmp_path, text):
    (path := tmp_path / "mig.yaml").write_text(text, newline="")
    assert read_entry(path, None) == read_entry(path, "mine") == GROUPS


@pytest.mark.parametrize(
    ("text", "entry", "said"),
    [
        (FILE, "mien", "has no entry 'mien'. Did you mean mine?"),
        (FILE + "  other: []\n", None, "has several entries"),
        (FILE.replace("mig-devices", "mig-device"), "mine", "line 1: mine: unknown field"),
        (FILE.replace("true", "false"), "mine", "has mig-devices, but mig-enabled is false"),
        (FILE + "---\n" + FILE, "mine", "is there twice"),
        ("kind: Pod\n", None, "has no mig-configs"),
        ("mig-configs: [", None, "not valid YAML"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, entry, said):
    (path := tmp_path / "mig.yaml").write_text(text)
    with pytest.raises(FleetError, match=r"mig\.yaml") as caught:
        read_entry(path, entry)
    assert said in str(caught.value)


def test_cards_can_be_data_or_a_surveys_text():
    requests = [CardRequest([0, 1, 2, 5], {"1g.10gb": 7}), CardRequest(None, None)]
    assert read_cards([{"index": "0-2, 5", "slices": {"1g.10gb": 7.0}}, {"Index": "ALL", "whole": True}]) == requests
    assert read_cards("- {index: [0, 1, 2, 5], slices: 1g.10gb=7}\r\n- {index: all, whole: yes}") == requests
    with pytest.raises(InvalidInput, match=r"The text was '\[\{index:'. If it was cut off at a space"):
        read_cards("[{index:")
    assert read_cards({"index": 0, "slices": {}, "whole": False}) == [CardRequest([0], {})]
    for bad in (
        [{"index": 0}],
        [{"index": 0, "whole": True, "slices": {"1g.10gb": 1}}],
        [{"index": -1, "whole": True}],
        [],
    ):
        with pytest.raises(InvalidInput, match="cards"):
            read_cards(bad)


def test_a_demand_names_flavors_as_briefly_as_is_clear():
    assert read_demand("a100/1G.10gb=7;H100 = 2\r\nl4=1, A100/mig-3g.40gb=1,", CARDS, ["NVIDIA-L4"]) == {
        f"{A100}/1g.10gb": 7,
        H100: 2,
        "NVIDIA-L4": 1,
        f"{A100}/3g.40gb": 1,
    }
    assert read_demand({"nvidia.com/mig-1g.10gb.me": 1}, {A100: CARDS[A100]}, []) == {f"{A100}/1g.10gb+me": 1}
    for text, said in {
        "1g.10gb=1": "Write PRODUCT/1g.10gb",
        "80GB/1g.10gb=1": "which could be",
        "A100/1g.5gb=1": "That is a profile of: a100-40gb",
        "A100=1,a100=2": "twice",
        "A100=-1": "negative",
        " ": "is empty",
    }.items():
        with pytest.raises(FleetError, match=said):
            read_demand(text, CARDS, [])


@given(ANYTHING)
def test_no_request_ends_in_a_traceback(value):
    readers = (
        read_cards,
        lambda it: read_demand(it, CARDS, []),
        lambda it: read_final_grants({"envelopes": it}),
        lambda it: read_final_grants({"quotas": [{"project": "p", "members": it, "gpus": it, "isolate": it}]}),
    )
    for read in readers:
        try:
            assert read(value)
        except FleetError as error:
            assert error.code in ("invalid_input", "not_found", "invalid_layout")
