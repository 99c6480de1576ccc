"""remove_nodes and reset where no device answers, which needs no lab."""

from tests.integration.test_without_devices import ansible

HOSTS = "[k3s_servers]\nhub k3s_cluster=core\ngw k3s_cluster=edge\n[k3s_agents]\nbox k3s_cluster=edge\n"


def failing(folder, playbook, *arguments):
    (folder / "hosts.ini").write_text(HOSTS)
    result = ansible(folder, "ansible-playbook", f"accelfleet.core.{playbook}", "-i", "hosts.ini", *arguments)
    assert result.returncode == 2
    return result.stdout


def test_a_removal_needs_a_server_that_stays_and_leaves_other_clusters_alone(tmp_path):
    output = failing(tmp_path, "remove_nodes", "-e", "remove_nodes_names=box")
    assert "REFUSED; nothing was changed\n    servers: none of those that are to stay is healthy" in output
    assert "fatal: [hub" not in output


def test_a_reset_fails_where_no_device_of_a_cluster_answers(tmp_path):
    output = failing(tmp_path, "reset", "-e", "reset_confirm=core,edge")
    for host in ("hub", "gw", "box"):
        assert f"  {host}: NOT REACHED" in output
        assert f"fatal: [{host}]" in output
