import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._base.names import is_label_key
from ansible_collections.accelfleet.core.plugins.module_utils._fpga import hosts, plugins, settings
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.fpgas import labelled_cards, labels_for
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.nodes import describe
from ansible_collections.accelfleet.core.plugins.module_utils._roles.onboard.summary import summarise
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.resources import kind_of
from hypothesis import given
from hypothesis import strategies as st

from tests.fleet import REPOSITORY
from tests.unit.hardware.nodes import node
from tests.unit.node.trees import INACCEL_RUNTIME, U250_SHELL, XRT, alveo, facts_of, fpga_node, pci

DEVICES = "sys/bus/pci/devices/0000"
DEFAULTS = yaml.safe_load((REPOSITORY / "roles/fpga_operator/defaults/main.yml").read_text())
PAC = pci("5e:00.0", "8086", "09c4", "120000")
GOLDEN = pci("3b:00.0", "10ee", "d004", "120000") | {f"{DEVICES}:3b:00.0/rom.m.0/VBNV": "xilinx_u250_GOLDEN_9\n"}
U250, F1 = ("xilinx", "u250"), ("aws", "f1")


def boards(cards):
    return [f"{card['vendor']} {card['board']}" for card in cards]


def f1_slot(number, vendor="1d0f", device="1042"):
    return pci(f"00:{number:02x}.0", vendor, device, "058000") | pci(f"00:{number + 1:02x}.0", "1d0f", "1041", "058000")


def f2_slot(bus, vendor="1d0f", device="9048"):
    return pci(f"{bus}:00.0", vendor, device, "058000") | pci(f"{bus}:00.1", "1d0f", "9248", "058000")


def u30_chip(bus, serial):
    tree = alveo(bus, ("503c", "503d"), "xilinx_u30_gen3x4_base_2")
    return tree | {f"{DEVICES}:{bus}:00.1/xmc.u.1/serial_num": serial}


def read(**variables):
    return settings.read({name.removeprefix("fpga_operator_"): value for name, value in DEFAULTS.items()} | variables)


@pytest.mark.parametrize(
    ("vendor", "devices", "expected"),
    [
        ("10ee", "5000 5001 d000 5004 5005 d004", ["xilinx u200"] * 3 + ["xilinx u250"] * 3),
        ("10ee", "500c d00c 5020 d020 505c", ["xilinx u280"] * 2 + ["xilinx u50"] * 2 + ["xilinx u55c"]),
        ("8086", "09c4 0b2b 0b30 bcce", ["intel pac_a10", "intel pac_s10", "intel pac_n3000", "intel ofs"]),
        ("8086", "bcbd bcc0 bcbf bcc1", ["intel integrated"] * 4),
        ("8086", "09c5 0b2c bccf", ["intel pac_a10", "intel pac_s10", "intel ofs"]),
        ("1c2c", "1000 1001", ["silicom n5010", "silicom n5011"]),
        ("12ba", "0070 0071", ["bittware agilex"] * 2),
        ("1d0f", "1042 f000 f001 f010 9048", ["aws f1"] * 4 + ["aws f2"]),
    ],
)
def test_cards_are_known_by_their_ids(tmp_path, vendor, devices, expected):
    trees = (pci(f"{bus}0:00.0", vendor, device, "ff0000") for bus, device in enumerate(devices.split()))
    assert boards(facts_of(tmp_path, *trees)["fpgas"]) == expected


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        (alveo("3b") | alveo("d8", ("5020", "5021"), xrt=False), ["xilinx u250", "xilinx u50"]),
        (f1_slot(0x0F) | f1_slot(0x11, device="f010") | f1_slot(0x13, "10ee", "9038"), ["aws f1"] * 3),
        (f2_slot("9f") | f2_slot("a1", device="f010") | f2_slot("a3", "1234", "abcd"), ["aws f2"] * 3),
        (pci("00:1e.0", "1d0f", "1041", "058000"), ["aws f1"]),
        (u30_chip("07", "A") | u30_chip("08", "A") | u30_chip("09", "B") | u30_chip("0a", "B"), ["xilinx u30"] * 2),
        (alveo(ids=("5094", "5095"), xrt=False), ["xilinx 5094"]),
        (pci("3b:00.0", "10ee", "5094", "ff0000") | {f"{DEVICES}:3b:00.0/mgmt_pf": ""}, ["xilinx 5094"]),
        (pci("3b:00.0", "13fe", "0065", "ff0000") | {f"{DEVICES}:3b:00.0/user_pf": ""}, ["xilinx 0065"]),
        (pci("4f:00.0", "8086", "bcce", "120000") | pci("4f:00.1", "12ba", "0070", "120000"), ["intel ofs"]),
    ],
)
def test_a_card_counts_once_whatever_its_functions_and_image(tmp_path, tree, expected):
    found = facts_of(tmp_path, tree)
    assert (boards(found["fpgas"]), found["possible_fpgas"]) == (expected, [])


def test_a_virtual_function_beside_its_card_is_no_second_card(tmp_path):
    facts_of(tmp_path, PAC, pci("5e:01.0", "8086", "09c5", "120000"))
    (tmp_path / f"{DEVICES}:5e:01.0/physfn").symlink_to("../0000:5e:00.0")
    assert boards(facts_of(tmp_path)["fpgas"]) == ["intel pac_a10"]


def test_other_products_are_no_fpgas_and_custom_designs_are_kept_apart(tmp_path):
    others = """10ee:3fc6:040100 10ee:3fc0:048000 10ee:0300:0c0900 10ee:d021:060400 10ee:903f:020000 1d0f:ec20:020000
        1d0f:efa1:020000 1d0f:8061:010802 1d0f:cd01:010802 1d0f:7064:088000 1d0f:7364:120000 8086:0cf8:020000
        8086:0d58:020000 8086:7d1d:120000 10ee:9038:058000 1172:e001:ff0000"""
    found = facts_of(tmp_path, *(pci(f"{bus:02x}:00.0", *ids.split(":")) for bus, ids in enumerate(others.split())))
    assert (found["fpgas"], boards(found["possible_fpgas"])) == ([], ["xilinx custom-9038", "altera custom-e001"])


def test_shells_and_xrt(tmp_path):
    assert facts_of(tmp_path)["xrt"] == {"installed": False, "loaded": False, "version": None}
    interface = {f"{DEVICES}:5e:00.0/fpga/intel-fpga-dev.0/intel-fpga-fme.0/pr/interface_id": "38d782e3\n"}
    found = facts_of(tmp_path, GOLDEN, PAC, interface, alveo("d8"))
    assert found["xrt"] == {"installed": True, "loaded": True, "version": "2.16.204"}
    assert [(card["address"], card["shell"], card["factory_image"], card["xrt"]) for card in found["fpgas"]] == [
        ("0000:3b:00.0", None, True, False),
        ("0000:5e:00.0", "38d782e3", False, False),
        ("0000:d8:00.0", U250_SHELL, False, True),
    ]


@pytest.mark.parametrize(
    ("tree", "plugin", "installs_xrt", "said"),
    [
        (alveo(), "amd", False, None),
        (alveo(xrt=False), "amd", False, "XRT is not installed"),
        (alveo(xrt=False) | {"usr/bin/xrt-smi": ""}, "amd", False, "xocl is not loaded"),
        (alveo(xrt=False) | XRT, "amd", False, "has not taken the card (its driver: none)"),
        (alveo(shell=None), "amd", False, "XRT finds no shell"),
        (GOLDEN, "inaccel", True, "only the factory image"),
        (alveo(xrt=False), "inaccel", True, None),
        (alveo(), "inaccel", False, "package inaccel-fpga"),
        (PAC | INACCEL_RUNTIME, "inaccel", False, None),
        (PAC, "amd", False, "all the same, set fpga_operator_plugin to inaccel"),
        (f2_slot("9f"), "inaccel", False, "Set fpga_operator_plugin to amd"),
        (pci("01:00.0", "1c2c", "1000", "120000"), "amd", False, "neither plugin"),
    ],
)
def test_what_a_card_lacks(tmp_path, tree, plugin, installs_xrt, said):
    host = hosts.Host(**fpga_node("a", facts_of(tmp_path, tree)))
    lines = hosts.describe_obstacles(host, hosts.obstacles(host, plugin, installs_xrt))
    assert [said in line for line in lines] == ([True] if said else [])


def test_a_card_with_no_shell_stops_amds_plugin_for_the_others(tmp_path):
    host = hosts.Host(**fpga_node("a", facts_of(tmp_path, alveo("3b"), alveo("5e"), alveo("d8", shell=None))))
    others, culprit = hosts.describe_obstacles(host, hosts.obstacles(host, "amd", False))
    assert others.startswith("xilinx u250 at 0000:3b:00.0, xilinx u250 at 0000:5e:00.0: AMD's device plugin offers no")
    assert culprit.startswith("xilinx u250 at 0000:d8:00.0: XRT finds no shell")


def test_the_plugin_follows_the_boards_and_goes_only_where_it_can_work():
    pac, custom = ("intel", "pac_a10"), ("xilinx", "custom-9038")
    fleets = ([U250, F1, ("aws", "f2")], [U250, pac], [pac], [custom, ("silicom", "n5010")], [])
    assert [plugins.by_default(each) for each in fleets] == ["amd", "amd", "none", "none", "none"]
    assert plugins.node_labels("inaccel", [pac], "amd64") == {"inaccel/fpga": "enabled"}
    assert plugins.node_labels("amd", [pac, custom], "amd64") == plugins.node_labels("amd", [U250], "arm64") == {}


@given(st.dictionaries(st.sampled_from([U250, F1, ("intel", "pac_a10"), ("altera", "custom-e001")]), st.integers(1, 8)))
def test_labels_remember_the_cards(cards):
    labels = labels_for(cards)
    assert labelled_cards(labels) == cards and all(map(is_label_key, labels))
    assert all(labels[f"fpga.accelfleet.io/{key}"] == "true" for each in cards for key in (each[0], "-".join(each)))


def test_images_are_pinned_and_one_variable_moves_them_all():
    found = read(registry=" https://Mirror.example:5000/fpga/\r\n", values="{coral: {logLevel: debug}}", plugin=" AMD")
    parts = [found.values[name] for name in ("coral", "daemon", "mkrt", "monitor", "reef")]
    assert all(part["tag"][0].isdigit() and part["pullPolicy"] == "IfNotPresent" for part in parts)
    assert all(
        part["image"].startswith("mirror.example:5000/fpga/inaccel/") for part in [*parts, found.values["driver"]]
    )
    assert (found.plugin, found.values["coral"]["logLevel"], found.installs_xrt) == ("amd", "debug", False)
    assert found.values["fpga-discovery"] == {"enabled": False}
    (container,) = found.daemon_set["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "mirror.example:5000/fpga/xilinx_dcg/k8s-device-plugin:1.3.0"


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"plugin": "inacel"}, "Did you mean inaccel?"),
        ({"state": "gone"}, "present, absent"),
        ({"registry": "me:Pa55@mirror.example"}, "k3s_registries"),
        ({"values": {"license": "Pa55"}}, "fpga_operator_license"),
        ({"values": ["a"]}, "not a dictionary"),
        ({"amd_image": ""}, "REGISTRY/NAME:TAG"),
    ],
)
def test_a_wrong_variable_is_named(variables, said):
    with pytest.raises(InvalidInput, match=f"fpga_operator_{next(iter(variables))}") as caught:
        read(**variables)
    assert said in str(caught.value) and "Pa55" not in str(caught.value)


@pytest.mark.parametrize(
    ("resource", "vendor", "board"),
    [
        ("xilinx/aws-vu9p-f1", "aws", "f1"),
        ("amd.com/xilinx_aws-vu9p-f1_shell-v04261818_201920_2-0", "aws", "f1"),
        ("xilinx/u280", "xilinx", "u280"),
        (f"amd.com/{U250_SHELL}-0", "xilinx", "u250"),
        ("xilinx.com/fpga-xilinx_u200_xdma_201830_2-1561465320", "xilinx", "u200"),
        ("amd.com/ama_u30", "xilinx", "u30"),
        ("amd.com/MA35", "xilinx", "ma35"),
        ("intel/pac_a10", "intel", "pac_a10"),
        ("bittware/ia840f", "bittware", "ia840f"),
        ("fpga.intel.com/region-69528db6", "intel", None),
    ],
)
def test_discovery_and_workloads_know_the_real_names(resource, vendor, board):
    found = describe(node("a", resources={resource: 2, "amd.com/gpu": 1, "intel.com/sriov": 8}))
    assert (found["fpgas"], found["gpu_cards"], found["resources"][resource]) == (2, 1, 2)
    assert found["fpga_boards"] == [
        {"vendor": vendor, "board": board, "cards": None, "resources": {resource: 2}, "unadvertised": 0}
    ]
    assert (kind_of(resource), kind_of("amd.com/gpu"), kind_of("amd.com/cpx_nps4")) == ("fpga", "card", "slice")


def test_discovery_shows_cards_that_are_labelled_but_not_advertised():
    def found(cards, resources):
        described = describe(node("a", labels=labels_for(cards), resources=resources))
        idle = [each["unadvertised"] for each in described["fpga_boards"]]
        return described["fpgas"], idle, described["derived"].get("fpgas")

    said = "Labels show {} x xilinx u250 that no device plugin advertises."
    assert found({U250: 2}, {"xilinx/u200": 0}) == (None, [2], said.format(2))
    assert found({U250: 2}, {"xilinx/u250": (1, 2)}) == (2, [1], said.format(1))
    assert found({U250: 1}, {"xilinx/u250": (0, 1)}) == (1, [1], said.format(1))
    assert found({}, {"xilinx/u250": (0, 1)}) == (1, [0], None)
    assert found({U250: 1, ("intel", "ofs"): 1}, {"bittware/ia840f": 1}) == (1, [0, 1], said.format(1))
    assert found({("xilinx", "custom-9038"): 1}, {"example.com/fpga": 1}) == (1, [0], None)


def test_the_summary_tells_of_a_ready_node_whose_cards_are_not():
    fpgas = {"devices": {"xilinx/u250": 1}, "problem": "it advertises 1 of 2 FPGAs.\nNo shell.", "code": "refused"}
    host = {"name": "a", "failure": None, "notes": {"fpgas": fpgas}}
    assert summarise([{"name": "edge", "notes": {}, "hosts": [host]}], False)["lines"][1:] == [
        "  a: ready, 1 x xilinx/u250",
        "    Its FPGAs are NOT ready:",
        "      it advertises 1 of 2 FPGAs.",
        "      No shell.",
    ]
