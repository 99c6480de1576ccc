import shlex

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._k3s import plan
from ansible_collections.accelfleet.core.plugins.module_utils._k3s.adoption import arguments, k3s_ansible
from ansible_collections.accelfleet.core.plugins.module_utils._node.facts import k3s
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import layout, originals
from hypothesis import given
from hypothesis import strategies as st

from tests.lab.install_script import UNIT
from tests.unit.node.trees import blocking, facts_of

from ..test_plan import V34, request

SECRET = "their-Pa55"


def installed_by_script(root, words=(), config=None, environment="", drop_ins=None, data="/var/lib/rancher/k3s"):
    quoted = "".join(f"\t'{word}' \\\n" for word in words)
    files = {
        "etc/systemd/system/k3s.service": UNIT.format(unit="k3s", role="server", arguments=quoted),
        "etc/systemd/system/k3s.service.env": environment,
        f"{data[1:]}/server/token": f"K10{'a' * 64}::server:{SECRET}",
        **({"etc/rancher/k3s/config.yaml": config} if config else {}),
        **{f"etc/rancher/k3s/config.yaml.d/{name}": text for name, text in (drop_ins or {}).items()},
    }
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, newline="")


def planned(root, **changes):
    found = originals.read(root, "server")
    facts = facts_of(root) | {"k3s": k3s.describe(root, lambda *_: "") | {"version": V34}}
    return plan.plan_node(request(originals=found, node_name=found["hostname"].lower(), **changes), facts, None)


def test_every_source_of_settings_is_carried_on_in_k3ss_own_order(tmp_path):
    installed_by_script(
        tmp_path,
        ["--disable", "traefik", "-d", "/srv/k3s", "--token", SECRET, "--cluster-init", "--a-newer-flag=1"],
        config="\ufeff# mine\r\n---\r\ndisable: [servicelb]\r\nwrite-kubeconfig-mode: 0644\r\ndata-dir: /no\r\n",
        environment=f"K3S_KUBECONFIG_MODE='600'\nK3S_SELINUX='true'\nK3S_AGENT_TOKEN='{SECRET}'\n",
        drop_ins={"more.yml": "disable+: metrics-server\netcd-s3-secret-key: their-Pa55\n"},
        data="/srv/k3s",
    )

    made = planned(tmp_path)

    assert made.findings == []
    assert made.config["disable"] == ["servicelb", "metrics-server", "traefik"]
    kept = ("data-dir", "write-kubeconfig-mode", "cluster-init", "selinux", "a-newer-flag")
    assert [made.config[key] for key in kept] == ["/srv/k3s", "420", True, True, "1"]
    # K3s followed the default route, where a new installation would take the private side.
    assert made.config["node-ip"] == ["8.8.4.10"]
    assert SECRET not in str(made)


def test_k3s_config_replaces_or_drops_an_adopted_setting_but_not_a_fixed_one(tmp_path):
    installed_by_script(tmp_path, ["--disable=traefik", "--debug", "--cluster-cidr=10.8.0.0/16"])
    made = planned(tmp_path, config={"disable": "servicelb", "debug": None, "service-cidr": "10.43.0.0/16"})
    assert (made.config["disable"], "debug" in made.config, blocking(made.findings)) == (["servicelb"], False, [])
    assert "cannot become" in blocking(planned(tmp_path, config={"cluster-cidr": "10.9.0.0/16"}).findings)[0]


def test_the_originals_are_read_from_their_copy_once_ours_replace_them(tmp_path):
    installed_by_script(tmp_path, ["--debug"], drop_ins={"a.yaml": "v: 2\n"})
    before = originals.read(tmp_path, "server")
    originals.keep(tmp_path, "server")
    installed_by_script(tmp_path, ["--debug"], config=layout.HEADER, drop_ins={"later.yaml": "v: 3\n"})
    originals.keep(tmp_path, "server")
    assert originals.read(tmp_path, "server") == before
    assert originals.merged_drop_ins(tmp_path, "server") == ["/etc/rancher/k3s/config.yaml.d/a.yaml"]


@pytest.mark.parametrize(
    ("made_with", "expected"),
    [
        ({"words": ["--with-node-id"]}, "it runs with with-node-id"),
        ({"words": ["--token", "${TOKEN}"]}, "uses a variable"),
        ({"config": f"token: [{SECRET}\n"}, "config.yaml is not YAML at line 2"),
        ({"words": ["--debug", SECRET]}, "a word that is no flag, after debug"),
    ],
)
def test_what_cannot_be_adopted_is_named_without_its_secrets(tmp_path, made_with, expected):
    installed_by_script(tmp_path, **made_with)
    findings = "\n".join(blocking(planned(tmp_path).findings))
    assert expected in findings and SECRET not in findings


@given(st.lists(st.tuples(st.text(min_size=1).filter(lambda text: not text.startswith("--")), st.booleans())))
def test_any_value_survives_the_command_line(values):
    values = [(text, joined) for text, joined in values if "\\\n" not in text and "\r" not in text]
    words = [
        word for text, joined in values for word in ([f"--kubelet-arg={text}"] if joined else ["--kubelet-arg", text])
    ]
    assert arguments.from_command("it", shlex.join(words)).get("kubelet-arg", []) == [text for text, _ in values]


@given(st.text())
def test_any_text_gives_settings_or_a_message(text):
    for read in (arguments.from_command, arguments.from_yaml):
        try:
            assert isinstance(read("the source", text), dict)
        except InvalidInput as error:
            assert str(error).startswith("the source ")


def test_k3s_ansibles_variables_become_ours():
    theirs = {
        "token": SECRET,
        "api_endpoint": "lb.example",
        "api_port": 7443,
        "extra_server_args": "--disable traefik --node-name=one",
        "extra_agent_args": "--debug",
        "server_config_yaml": "disable:\n  - servicelb\n",
        "registries_config_yaml": "configs:\n  r: {tls: {insecure_skip_verify: true}}\n",
        "manage_firewall": False,
        "airgap_dir": "/images",
        "systemd_dir": "/etc/systemd/system",
    }
    translated = k3s_ansible.translate(theirs, "server", ["192.0.2.1"])
    assert k3s_ansible.beneath(translated.variables, {"k3s_config": {"v": 2}, "k3s_api_address": "own"}) == {
        "k3s_token": SECRET,
        "k3s_node_name": "one",
        "k3s_config": {"tls-san": ["lb.example"], "disable": ["servicelb", "traefik"], "v": 2},
        "k3s_fixed_address": "lb.example:7443",
        "k3s_registries": {"configs": {"r": {"tls": {"insecure_skip_verify": True}}}},
        "k3s_manage_firewall": False,
    }
    assert [(finding.problem, finding.blocking) for finding in translated.findings] == [
        ("airgap_dir is not honoured", False)
    ]
    assert "k3s_fixed_address" not in k3s_ansible.translate(theirs, "agent", ["lb.example"]).variables
