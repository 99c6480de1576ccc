"""A held lock, with the real dpkg on a database of its own; and K3s's note of the archives that it has imported."""

import fcntl
import shutil
import threading

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import image_archives
from ansible_collections.accelfleet.core.plugins.module_utils._node.packages import manager


@pytest.mark.skipif(not shutil.which("dpkg"), reason="It takes dpkg.")
def test_a_held_lock_is_waited_for_and_then_named(tmp_path, monkeypatch):
    monkeypatch.setattr(manager, "_RETRY_SECONDS", 0.05)
    (tmp_path / "updates").mkdir()
    (tmp_path / "status").touch()
    command = ["dpkg", f"--admindir={tmp_path}", f"--log={tmp_path}/log", "--force-not-root", "--configure", "-a"]
    with (tmp_path / "lock-frontend").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        refused = manager.run(command, 0.1)
        assert (refused.returncode, "site_package_lock_timeout" in refused.stderr) == (2, True)
        threading.Timer(0.3, fcntl.lockf, (lock, fcntl.LOCK_UN)).start()
        assert manager.run(command, 60).returncode == 0


@pytest.mark.parametrize(
    ("version", "running", "cache", "has_data", "change"),
    [
        ("v1.36.3+k3s1", None, None, False, "empty"),
        ("v1.37.0+k3s1", "v1.36.3+k3s1", None, True, "empty"),
        ("v1.36.2+k3s1", None, None, False, None),
        ("v1.33.13+k3s1", None, None, False, None),
        ("v1.34.10+k3s1", "v1.34.9+k3s1", None, True, None),
        ("v1.36.3+k3s1", "v1.36.3+k3s1", "{}", True, None),
        ("v1.36.3+k3s1", "v1.36.3+k3s1", "{}", False, "empty"),
        ("v1.36.3+k3s1", "v1.36.3+k3s1", "", False, None),
        ("v1.36.2+k3s1", "v1.36.3+k3s1", "{}", True, "remove"),
        ("v1.36.2+k3s1", "v1.36.2+k3s1", "{}", True, None),
    ],
)
def test_archives_are_imported_once_only_where_their_images_stay_pinned(
    tmp_path, version, running, cache, has_data, change
):
    image_archives.make_folder(tmp_path)
    if cache is not None:
        (tmp_path / "agent/images/.cache.json").write_text(cache)
    if has_data:
        (tmp_path / "agent/containerd").mkdir()
    assert image_archives.cache_change(tmp_path, version, running) == change
