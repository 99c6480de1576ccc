import gzip

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._gpu import branches

from tests.lab.registry import web_server

PACKAGES = b"".join(
    b"Package: %s\nVersion: 1\n\n" % name
    for name in (b"nvidia-driver-pinning-595", b"nvidia-driver-pinning-590", b"nvidia-driver-pinning-590.44.01")
)
PRIMARY = b'<name>nvidia-open</name>\n<arch>noarch</arch>\n<version epoch="3" ver="580.95.05" rel="1.el9"/>'
LISTING = b'<location href="repodata/0a-primary.xml.gz"/>'


@pytest.mark.parametrize(
    ("family", "files", "expected"),
    [
        ("debian", {"/Packages.gz": gzip.compress(PACKAGES)}, [590, 595]),
        ("debian", {"/Packages": PACKAGES}, [590, 595]),
        ("debian", {}, []),
        ("debian", {"/Packages.gz": gzip.compress(PACKAGES)[:30]}, None),
        ("debian", {"/Packages.gz": b"<html>Log in</html>"}, None),
        ("rhel", {"/repodata/repomd.xml": LISTING, "/repodata/0a-primary.xml.gz": gzip.compress(PRIMARY)}, [580]),
        ("rhel", {"/repodata/repomd.xml": LISTING.replace(b".gz", b".zst")}, None),
    ],
    ids=["packed", "plain", "absent", "cut", "portal", "rpm", "zstd"],
)
def test_an_index_tells_the_branches_or_nothing(family, files, expected):
    with web_server(lambda asked: (200, {}, files[asked.path]) if asked.path in files else (404, {}, b"")) as server:
        assert branches.offered(server.url, family) == expected
