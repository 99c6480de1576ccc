"""Kernels and systems that people run, read from file trees and judged before any change."""

import os

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused
from ansible_collections.accelfleet.core.plugins.module_utils._k3s.plan import Plan
from ansible_collections.accelfleet.core.plugins.module_utils._node.facts import network
from ansible_collections.accelfleet.core.plugins.module_utils._roles.preflight import checks, kernel
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.node.trees import ORIN, ROCKY, blocking, facts_of

RELEASE = os.uname().release
MATCHES = {
    f"xt_{name}" for name in ("comment", "conntrack", "mark", "addrtype", "multiport", "statistic", "MASQUERADE")
}
LEGACY, POLICIES = {"ip_tables", "iptable_filter", "iptable_nat"}, {"ip_set", "xt_set"}
CORE = {"overlay", "veth", "vxlan", "nf_conntrack", "nf_tables"}
FULL = CORE | MATCHES | LEGACY | POLICIES | {"br_netfilter", "nft_compat"}
JETPACK_6 = FULL - POLICIES - {"nft_compat"}
ORACLE = {"etc/os-release": 'ID="ol"\nID_LIKE="fedora"\nVERSION_ID="9.5"\nPLATFORM_ID="platform:el9"\n'}
SELINUX = {"sys/fs/selinux/enforce": "1"}
PLAN = Plan([], "agent")


def host(root, modules, *trees, iptables="iptables-nft", **sections):
    listing = "".join(f"kernel/net/{name}.ko.xz: kernel/lib/crc.ko.xz\n" for name in sorted(modules))
    if iptables:
        (root / "etc/alternatives").mkdir(parents=True)
        (root / "etc/alternatives/iptables").symlink_to(f"/nowhere/{iptables}")
    return facts_of(root, {f"lib/modules/{RELEASE}/modules.dep": listing}, *trees, **sections)


def said(facts, plan=PLAN, bundled=False):
    return [(finding.blocking, str(finding)) for finding in kernel.check(facts, plan, bundled)]


@pytest.mark.parametrize(
    ("modules", "iptables", "tree"),
    [
        (FULL, "iptables-nft", {}),
        (set(), "iptables-nft", {}),
        (FULL - LEGACY, None, {}),
        (FULL - {"nft_compat"}, None, {}),
        (FULL - {"nft_compat"}, "iptables-legacy", {}),
        (FULL - {"xt_MASQUERADE"} | {"ipt_MASQUERADE"}, "xtables-nft-multi", {}),
        (FULL - {"veth"}, "iptables-nft", {f"lib/modules/{RELEASE}/modules.builtin": "kernel/drivers/net/veth.ko\n"}),
        (FULL - {"vxlan"}, "iptables-nft", {"proc/modules": "vxlan 81920 0 - Live 0x0\n"}),
    ],
    ids=["full", "no list", "own nft", "own legacy", "legacy", "linux 4", "built in", "loaded"],
)
def test_a_kernel_that_will_do_has_no_finding(tmp_path, modules, iptables, tree):
    facts = host(tmp_path, modules, tree, iptables=iptables)
    assert (said(facts), kernel.mend(facts, PLAN, False)) == ([], None)


def test_jetpack_6_gets_the_legacy_back_end_unless_something_runs_on_the_other(tmp_path):
    facts = host(tmp_path, JETPACK_6, ORIN)
    (blocks, switch), (blocks_too, policies) = said(facts)
    assert (blocks, blocks_too, kernel.mend(facts, PLAN, True)) == (False, False, {"package": None, "modules": []})
    assert "no nft_compat module. This run will switch iptables" in switch
    assert "no ip_set module, so no NetworkPolicy is enforced" in policies
    for section, change, stops in (("firewall", {"ufw": {"rules": []}}, True), ("k3s", {"joined": True}, False)):
        busy = facts | {section: facts[section] | change}
        assert (kernel.mend(busy, PLAN, False), said(busy)[0][0]) == (None, stops)
        assert "update-alternatives --set iptables /usr/sbin/iptables-legacy" in said(busy)[0][1]


def test_rhel_10_gets_the_running_kernels_modules_unless_it_has_no_way_out(tmp_path):
    facts = host(tmp_path, CORE, ROCKY)
    mend = kernel.mend(facts, PLAN, False)
    assert set(mend["modules"]) == MATCHES | {"br_netfilter", "nft_compat"}
    assert [(blocks, f"will install {mend['package']}" in text) for blocks, text in said(facts)] == [(False, True)]
    assert f"Install {mend['package']}" in blocking(kernel.check(facts, PLAN, bundled=True))[0]


@pytest.mark.parametrize(
    ("release", "package"),
    [
        ("6.12.0-55.9.1.el10_0.x86_64", "kernel-modules-extra-6.12.0-55.9.1.el10_0.x86_64"),
        ("6.12.0-55.el10.aarch64+64k", "kernel-64k-modules-extra-6.12.0-55.el10.aarch64"),
        ("5.15.0-302.167.6.el9uek.x86_64", "kernel-uek-modules-extra-5.15.0-302.167.6.el9uek.x86_64"),
    ],
)
def test_the_package_names_the_release(release, package):
    assert kernel.extra_modules(release) == package


def test_a_kernel_that_an_update_has_replaced_needs_a_reboot_unless_it_is_a_containers(tmp_path):
    newer = {"lib/modules/99.0-newer/modules.dep": "kernel/fs/overlay.ko:\n"}
    assert "Reboot" in blocking(kernel.check(facts_of(tmp_path, newer), PLAN, False))[0]
    assert said(facts_of(tmp_path, newer, {"run/systemd/container": "lxc"})) == []


def test_only_the_parts_that_run_need_their_modules(tmp_path):
    facts = host(tmp_path, {"overlay", "veth"})
    bare = {"flannel-backend": "none", "disable-kube-proxy": True, "disable-network-policy": True}
    assert said(facts, Plan([], "agent", server_config=bare)) == []
    assert "xt_statistic" in said(facts, Plan([], "agent", server_config={"flannel-backend": "none"}))[0][1]
    assert (
        "xt_statistic" not in said(facts, Plan([], "agent", config={"kube-proxy-arg": ["proxy-mode=nftables"]}))[0][1]
    )
    tunnelled = Plan([], "agent", server_config={"flannel-backend": "wireguard-native"})
    assert "no wireguard module" in blocking(kernel.check(host(tmp_path / "b", FULL), tunnelled, False))[0]


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return facts_of(tmp_path_factory.mktemp("bare"))


@given(st.sets(st.sampled_from(sorted(FULL))), st.sampled_from(["debian", "rhel", None]), st.booleans())
def test_a_new_node_that_lacks_a_module_is_stopped_or_mended(bare, missing, family, bundled):
    facts = bare | {
        "kernel": {"release": "6.1", "missing_modules": sorted(missing), "replaced": False, "iptables": "nft"},
        "os": bare["os"] | {"family": family},
    }
    outcomes = [bool(blocking(kernel.check(facts, PLAN, bundled))), bool(kernel.mend(facts, PLAN, bundled))]
    assert sum(outcomes) == bool(missing - LEGACY - POLICIES)


def test_oracle_linux_is_of_the_rhel_family_and_amazons_is_not(tmp_path):
    facts = facts_of(tmp_path, ORACLE)
    assert (facts["os"]["family"], checks.check_system(facts)) == ("rhel", [])
    amazon = {"etc/os-release": 'ID="amzn"\nID_LIKE="fedora"\nPLATFORM_ID="platform:al2023"\n'}
    assert facts_of(tmp_path, amazon)["os"]["family"] is None


def test_with_selinux_the_disk_is_mounted_and_data_dir_refused(tmp_path):
    facts = facts_of(tmp_path, ROCKY, SELINUX)
    moved = Plan([], "agent", config={"selinux": True, "data-dir": "/mnt/k3s"}, data_dir="/mnt/k3s")
    assert "mount the disk at /var/lib/rancher/k3s" in blocking(checks.check_selinux(facts, moved))[0]
    assert blocking(checks.check_selinux(facts | {"k3s": {"joined": True}}, moved)) == []
    assert checks.check_selinux(facts, Plan([], "agent", config={"selinux": True})) == []
    assert checks.check_disk(facts, 1e9)[0].remedy == "Free some space, or mount a larger disk there."


def test_an_ip_command_that_knows_no_json_is_named(tmp_path):
    with pytest.raises(Refused, match="iproute2 is too old"):
        network.describe(tmp_path, lambda *argv: "default via 192.0.2.1 dev eth0" * (argv[0] == "ip"))
