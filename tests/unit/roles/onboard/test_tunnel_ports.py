import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._kube.kubeconfig import merge
from ansible_collections.accelfleet.core.plugins.module_utils._roles.onboard import summary, tunnel_ports
from hypothesis import given
from hypothesis import strategies as st

ADMIN = merge.Admin("https://127.0.0.1:6443", "Y2E=", {"token": "t"})
TWINS = ["edge-12", "edge-25"]


def deliver(folder, cluster, clusters, given=None):
    file = folder / f"{cluster}.yaml"
    port, others = tunnel_ports.choose(cluster, clusters, given, [file], folder)
    merge.deliver(ADMIN, cluster, tunnel_ports.url(port), file, merge=False, check_mode=False)
    return port, others


@given(st.sets(st.integers(0, 2000), min_size=1, max_size=300))
def test_no_two_clusters_have_one_port_and_a_name_without_a_rival_keeps_its_own(numbers):
    names = [f"site{number}" for number in numbers]
    ports, alone = tunnel_ports.by_name(names), {name: tunnel_ports.by_name([name])[name] for name in names}
    assert len(set(ports.values())) == len(names)
    assert all(ports[name] == port for name, port in alone.items() if [*alone.values()].count(port) == 1)


@pytest.mark.parametrize("order", [TWINS, TWINS[::-1]], ids=" ".join)
def test_twins_of_one_inventory_get_the_same_ports_in_any_order(tmp_path, order):
    assert {name: deliver(tmp_path, name, TWINS) for name in order} == {"edge-12": (19032, []), "edge-25": (19033, [])}


@pytest.mark.parametrize("inventory", [TWINS, ["edge-12"]], ids=["one inventory", "two"])
def test_a_delivered_kubeconfig_keeps_its_port_when_its_twin_arrives(tmp_path, inventory):
    (tmp_path / "broken.yaml").write_text("server: [https://127.0.0.1:19032")
    assert deliver(tmp_path, "edge-25", ["edge-25"]) == (19032, [])
    assert deliver(tmp_path, "edge-12", inventory)[0] != 19032
    assert deliver(tmp_path, "edge-25", TWINS) == (19032, [])


def test_a_clash_that_is_already_delivered_stays_and_is_named(tmp_path):
    for name in TWINS:
        deliver(tmp_path, name, [name], given=19032)
    port, others = deliver(tmp_path, "edge-12", TWINS)
    assert (port, others) == (19032, ["edge-25"])
    notes = {
        "access": {"api_url": tunnel_ports.url(port), "tunnel": "ssh", "same_port": others},
        **{"kubeconfigs": [], "kubeconfig_secret": "sealed", "version": "v1", "key_in_secret": False},
    }
    lines = summary.summarise([{"name": "edge-12", "hosts": [], "notes": notes}], False)["lines"]
    assert "  That port is also the one of edge-25. Give one its own with onboard_tunnel_port." in lines
    assert deliver(tmp_path, "edge-12", TWINS, given=17000) == (17000, [])


@pytest.mark.parametrize("check_mode", [False, True])
def test_only_a_run_that_writes_the_kubeconfig_says_how_to_use_it(check_mode):
    notes = {
        "access": {"api_url": "https://192.0.2.1:6443", "tunnel": None, "same_port": []},
        "kubeconfigs": [{"path": "/own.yaml", "context": "c"}, {"path": "/merged", "context": "c"}],
        **{"kubeconfig_secret": None, "version": "v1", "key_in_secret": False},
    }
    said = str(summary.summarise([{"name": "c", "hosts": [], "notes": notes}], check_mode)["lines"])
    assert ["/own.yaml" in said, "/merged" in said] == [not check_mode] * 2
    assert ("is in the way" in said) == check_mode
