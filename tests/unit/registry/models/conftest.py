import io
import json
import random
import tarfile

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._registry.models import hub as downloads
from ansible_collections.accelfleet.core.plugins.module_utils._registry.models import pushing
from ansible_collections.accelfleet.core.plugins.module_utils._registry.records import REGISTRY, SETTINGS
from huggingface_hub import constants

from tests.lab.machine import write
from tests.lab.model_hub import ModelHub
from tests.lab.registry import PUSH, Registry
from tests.unit.fleet.granting import discovered

MODEL = "Acme/Tiny-LM"


def safetensors_header(size):
    """Of a file with one tensor of that many bytes."""
    header = json.dumps({"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    return len(header).to_bytes(8, "little") + header


def safetensors(data):
    return safetensors_header(len(data)) + data


WEIGHTS = safetensors(random.Random(1).randbytes(1 << 20))
TAKEN = {
    "README.md": b"---\nlicense: apache-2.0\n---\n# Tiny\n",
    "config.json": b"{}",
    "1_Pooling/a b#ü.json": b"[]",
    "empty": b"",
    "model.safetensors": WEIGHTS,
}
FILES = TAKEN | {"pytorch_model.bin": b"a pickle", ".gitattributes": b"*.bin filter=lfs"}


def folder_of(path, files=FILES):
    for name, content in files.items():
        write(path / name, content)
    return str(path)


def register(fleet, registry, *nodes, host=None, account=PUSH, **settings):
    """The cluster prod, which nothing answers for."""
    discovered(fleet, "prod", *nodes)
    body = {"cluster": "prod", "address": f"{host or registry.host}/team", "push_username": account["username"]}
    with fleet.opened() as store:
        tls = settings or {"plain_http": True}
        store.write(REGISTRY, "prod", None, SETTINGS | body | tls, {"push_password": account["password"]})


def unpacked(layout, digest):
    """The files of the first platform's image, by the tar module alone."""

    def blob(each):
        return (layout / "blobs" / each.replace(":", "/")).read_bytes()

    files = {}
    for layer in json.loads(blob(json.loads(blob(digest))["manifests"][0]["digest"]))["layers"]:
        with tarfile.open(fileobj=io.BytesIO(blob(layer["digest"]))) as archive:
            (member,) = (each for each in archive if each.isfile())
            files[member.name] = archive.extractfile(member).read()
    return files


@pytest.fixture(autouse=True)
def _briefly(monkeypatch):
    monkeypatch.setattr(pushing, "CHUNK", 1 << 17)
    for module in (pushing, downloads):
        monkeypatch.setattr(module, "_PAUSES", (0, 0))


@pytest.fixture
def hub(fleet, monkeypatch):
    """The library has read its environment by now."""
    with ModelHub() as hub:
        hub.commit = hub.publish(MODEL, FILES)
        monkeypatch.delenv("HF_TOKEN", raising=False)
        files = hub.url + constants.HUGGINGFACE_CO_URL_TEMPLATE.removeprefix(constants.ENDPOINT)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(fleet.folder / "no-token"))
        yield hub


@pytest.fixture
def registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as running:
        yield running
