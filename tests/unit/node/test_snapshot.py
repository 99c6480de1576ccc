"""A server that keeps its snapshots to its own folder, as with etcd-snapshot-restrictions."""

from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import snapshot


def test_a_snapshot_in_the_servers_own_folder_is_taken_and_deleted_and_no_other(monkeypatch, tmp_path):
    own, deleted = tmp_path / "snapshots", []
    own.mkdir()
    (own / "accelfleet-gw-1").write_text("the user's")

    def k3s(arguments, _):
        if arguments[1] == "save":
            (own / "accelfleet-gw-2").write_text("new")
        else:
            deleted.append(arguments[-1])

    monkeypatch.setattr(snapshot, "run_k3s", k3s)
    (tmp_path / "work").mkdir()
    saved = snapshot._save_etcd(tmp_path, tmp_path / "work", "/data", {"etcd-snapshot-dir": "/snapshots"})
    assert (saved.read_text(), deleted) == ("new", ["accelfleet-gw-2"])
    assert [path.name for path in own.iterdir()] == ["accelfleet-gw-1"]
