import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import NotFound, Refused
from ansible_collections.accelfleet.core.plugins.module_utils._k3s import release

VERSION = "v1.34.3+k3s1"
BUILDS = {"amd64": ("k3s", "amd64"), "arm64": ("k3s-arm64", "arm64"), "armhf": ("k3s-armhf", "arm")}


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "mirror" / VERSION
    folder.mkdir(parents=True)
    for binary, suffix in BUILDS.values():
        (folder / binary).write_text(binary)
        listing = (
            f"{'0' * 64}  {binary}-airgap-images.tar\r\n{hashlib.sha256(binary.encode()).hexdigest()}  {binary}\r\n"
        )
        (folder / f"sha256sum-{suffix}.txt").write_text(listing)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder.parent)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://me:hunter2@127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("architecture", BUILDS)
def test_each_build_is_downloaded_once_and_again_if_the_cache_rots(tmp_path, mirror, architecture):
    download = partial(release.download, tmp_path, VERSION, architecture, mirror)
    cached = release.cached_path(tmp_path, VERSION, architecture)
    assert [download(), download()] == [True, False]
    cached.write_text("rotten")
    assert download()
    assert cached.read_text() == BUILDS[architecture][0]


def test_a_bad_download_leaves_nothing(tmp_path, mirror):
    (tmp_path / "mirror" / VERSION / "k3s").write_text("truncat")
    with pytest.raises(Refused, match="does not match its checksum"):
        release.download(tmp_path, VERSION, "amd64", mirror)
    assert list((tmp_path / "k3s" / VERSION).iterdir()) == []


def test_an_unknown_release_or_channel_is_named_without_the_mirrors_password(tmp_path, mirror):
    for attempt in (
        partial(release.download, tmp_path, "v1.99.0+k3s1", "amd64", mirror),
        partial(release.resolve, "stabel", mirror, tmp_path),
    ):
        with pytest.raises(NotFound, match=r"127\.0\.0\.1.*404.*k3s_version") as refusal:
            attempt()
        assert "hunter2" not in str(refusal.value)
