import copy
import json

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._input.files import MAX_FILE_BYTES
from ansible_collections.accelfleet.core.plugins.module_utils._input.locations import Findings
from ansible_collections.accelfleet.core.plugins.module_utils._input.yaml_documents import read_documents
from hypothesis import given
from hypothesis import strategies as st

from .sites import HOST_KEY, gateway, hosts_of, load, only_fault, profile, secret, worker

SITE = [profile(), gateway(), worker(configs={"vcpus": 8})]
TEXT = yaml.safe_dump_all(SITE)
TREES = st.recursive(
    st.none() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab: #'", max_size=4), inner, max_size=3),
    max_leaves=8,
)


def parsed(text):
    findings = Findings()
    return [document for _, document in read_documents(text, "f", findings)], findings.faults


@given(TREES, st.booleans())
def test_the_reader_reads_what_pyyaml_writes(tree, flow):
    document = {"a": tree, "alias": tree}
    assert parsed(yaml.safe_dump(document, default_flow_style=flow)) == ([document], [])


def test_merges_follow_yaml_and_scalars_stay_text():
    documents, _ = parsed("a: &a {x: 007, y: no}\nb: &b {y: 2, z: 'null'}\nc: {x: ~, <<: [*a, *b]}")
    assert documents[0]["c"] == {"x": None, "y": "no", "z": "null"}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        "# a comment\n---\n---\n" + TEXT + "---\n# nothing\n",
        TEXT.replace("privateIp", "private_ip").replace("publicIp", "publicIP").replace("kind", "Kind"),
        TEXT.replace("gateway", "Gateway").replace("DeviceNode", "devicenode").replace(": mill", ": Mill"),
        TEXT.replace("vcpus: 8", 'vcpus: "8"'),
        TEXT + "---\nkind: Deployment\nspec: {replicas: 1}\n---\nsome: values\n---\n[a, b]\n",
        yaml.safe_dump({"kind": "List", "items": [{**document, "status": {"x": 1}} for document in SITE]}),
        json.dumps(SITE, indent="\t"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_hosts(tmp_path, text):
    assert hosts_of(tmp_path, {"site.yaml": text}) == hosts_of(tmp_path, SITE)


def test_json_escapes_are_read(tmp_path):
    name = "\N{CAMERA} \\ud83d\\udcf7 / é"
    hosts = hosts_of(tmp_path, {"site.json": json.dumps([profile(), gateway(configs={"name": name})])})
    assert hosts["gw"]["accelfleet_device"]["configs"]["name"] == name


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a: 1\n---\nb: 1\nb: 2\n", "document 2, line 4: 'b' is repeated"),
        ("a:\n\tb: 1\n", "line 2: not valid YAML"),
        ("stringData:\n  id: 'hunter2\n", "not valid YAML"),
        ("password: *hunter2\n", "no anchor"),
        ("a: &a [*a]\n", "no anchor"),
        ("a: {<<: hunter2}\n", "not a mapping"),
        ("a: {{ hunter2 }}\n", "placeholder"),
        ("hunter2\n", "is plain text"),
        ("a: \x07\n", "control character"),
        pytest.param("- " * 101 + "a", "nested more than 100", id="just too deep"),
        pytest.param("[" * 100_000, "nested more than 100", id="deep"),
        pytest.param(LAUGHS, "aliases stand for more than", id="aliases"),
        ("a: é".encode("cp1252"), "is not UTF-8"),
        ("a: b".encode("utf-16")[:-1], "is not UTF-8"),
        ("$ANSIBLE_VAULT;1.1;AES256\n3030\n", "Ansible Vault"),
    ],
)
def test_an_unreadable_file_is_the_only_fault_and_is_not_quoted(tmp_path, content, expected):
    fault = only_fault(tmp_path, {"bad.yaml": content, "lonely.yaml": [worker()]})
    assert fault.startswith("bad.yaml")
    assert expected in fault
    assert "hunter2" not in fault


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "huge.yaml").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    assert "larger than 64 MiB" in only_fault(tmp_path, SITE)


def test_folders_are_searched_once_and_selectively(tmp_path):
    passed_over = ["test.devices.yml", ".hidden.yaml", ".git/x.yml", "group_vars/all.yml", "a/host_vars/w.yml", "x.md"]
    (tmp_path / "loop").symlink_to(tmp_path)
    files = {"a/b/site.YML": SITE, **dict.fromkeys(passed_over, "{")}
    assert list(hosts_of(tmp_path, files, manifests=[".", "a/b/site.YML"])) == ["gw", "w1"]


@pytest.mark.parametrize(
    ("manifests", "expected"), [(["gone"], "no such file"), (["x.docx"], "Save it as"), ([], "manifests is missing")]
)
def test_what_is_named_must_be_usable(tmp_path, manifests, expected):
    assert expected in only_fault(tmp_path, {"x.docx": "x"}, manifests=manifests)


def slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


@given(st.data(), TREES)
def test_any_value_anywhere_gives_faults_or_whole_hosts(tmp_path_factory, data, junk):
    documents = copy.deepcopy([profile(), secret(), gateway(key="login", settings={"host-key": HOST_KEY}), SITE[2]])
    places = list(slots(documents))
    node, key = places[data.draw(st.integers(0, len(places) - 1))]
    node[key] = junk
    hosts, findings = load(tmp_path_factory.mktemp("junk"), documents)
    required = ("name", "provider", "platform", "region", "zone", "type", "private_ip")
    whole = all(host["accelfleet_device"][field] for host in hosts.values() for field in required)
    assert findings.faults or (hosts and whole)
