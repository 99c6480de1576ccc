"""Folders that an interrupted copy leaves, and choices of files that no server could load."""

import io
import json
import struct
import tracemalloc
import zipfile

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._registry.models import formats
from ansible_collections.accelfleet.core.plugins.module_utils._registry.models.building import Model
from ansible_collections.accelfleet.core.plugins.module_utils._registry.models.cache import Cache
from ansible_collections.accelfleet.core.plugins.module_utils._registry.models.request import read_request
from hypothesis import given, settings
from hypothesis import strategies as st

from .conftest import MODEL, folder_of, safetensors, safetensors_header

SMALL = safetensors(bytes(100))
ONE, TWO, INDEX = "m-00001-of-00002.safetensors", "m-00002-of-00002.safetensors", "model.safetensors.index.json"


def index(*shards):
    return json.dumps({"weight_map": dict(enumerate(shards))}).encode()


def gguf():
    """With a list of texts, a number, and two tensors of which the last has one bit a weight."""

    def text(content):
        return struct.pack("<Q", len(content)) + content

    values = text(b"tokens") + struct.pack("<IIQ", 9, 8, 2) + text(b"a") + text(b"bc")
    values += text(b"layers") + struct.pack("<II", 4, 2)
    tensors = text(b"a") + struct.pack("<IQIQ", 1, 16, 0, 0) + text(b"b") + struct.pack("<IQQIQ", 2, 8, 32, 99, 64)
    return b"GGUF" + struct.pack("<IQQ", 3, 2, 2) + values + tensors + bytes(64 + 32)


def zipped():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("archive/data.pkl"), bytes(100))
    return content.getvalue()


WHOLE = {"w.safetensors": SMALL, "w.gguf": gguf(), "w.pt": zipped(), "w.onnx": b"\x08\x07\x3a\xc8\x01" + bytes(200)}


def model_of(tmp_path, files, **options):
    return Model(read_request({"model": folder_of(tmp_path / "m", files), **options}, tmp_path), None, Cache())


@pytest.mark.parametrize("name", WHOLE)
def test_a_file_is_refused_wherever_it_was_cut(tmp_path, name):
    assert model_of(tmp_path, {name: WHOLE[name]}).selection.taken == [name]
    for length in (0, *range(4, len(WHOLE[name]))):
        (tmp_path / name).write_bytes(WHOLE[name][:length])
        assert formats.fault_of(tmp_path / name), length


@pytest.mark.parametrize(
    ("files", "include", "said"),
    [
        (
            {"w.safetensors": SMALL[:-1]},
            [],
            f"has {len(SMALL) - 1} bytes, and by its header needs at least {len(SMALL)}",
        ),
        ({"w.safetensors": b""}, ["w.safetensors"], "w.safetensors is empty"),
        ({"w.safetensors": SMALL * 2}, [], "by its header only"),
        ({"w.safetensors": b"<html>Access denied</html>"}, [], "has no safetensors header"),
        ({"w.safetensors": bytes(1000)}, [], "has no safetensors header"),
        ({ONE: SMALL, INDEX: index(ONE, TWO)}, [], f"names {TWO}, which the folder lacks"),
        ({"vae/w.safetensors": SMALL, f"unet/{INDEX}": index(ONE, TWO)}, [], f"names unet/{ONE}"),
        ({ONE: SMALL, TWO: SMALL, INDEX: index(ONE, TWO)[:-3]}, [], "is no valid JSON"),
        ({ONE: SMALL}, [], "only 1 of the 2 shards"),
        ({ONE: SMALL, TWO: SMALL}, [ONE], f"only some shards .* Add {TWO}"),
        ({"w.safetensors": SMALL, "a.json": b"{}", "tokenizer.model": b"a"}, ["*.json", "tok*"], "none of the weights"),
        ({"config.json": b"{}", "LICENSE": b"MIT"}, [], "but no weights"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_no_server_could_load_is_refused(tmp_path, files, include, said):
    with pytest.raises(InvalidInput, match=said):
        model_of(tmp_path, files, include=include)


@pytest.mark.parametrize(
    ("files", "include"),
    [
        pytest.param({ONE: SMALL, TWO: SMALL, INDEX: index(ONE, TWO)}, [], id="shards"),
        pytest.param({ONE: SMALL, INDEX: index(ONE)}, [], id="a number is skipped"),
        pytest.param({"model.safetensors": SMALL, INDEX: index(ONE, TWO)}, [], id="a stale index"),
        pytest.param({"w.safetensors": SMALL, "old/w.safetensors": b""}, ["w.*"], id="what is broken is not taken"),
        pytest.param({"w.safetensors": SMALL, "tokenizer.json": b"{}"}, ["tokenizer.json"], id="named in full"),
        pytest.param({"xgboost.json": b"{}"}, [], id="weights as JSON"),
        pytest.param({"config.json": b"{}", "model.plan": b"a"}, [], id="an unknown format"),
    ],
)
def test_what_is_sound_is_taken(tmp_path, files, include):
    assert model_of(tmp_path, files, include=include).warnings == []


def test_a_choice_without_weights_is_refused_before_a_download(fleet, hub, tmp_path):
    options = {"model": MODEL, "include": ["*.json"], "dest": str(tmp_path / "out")}
    assert "none of the weights" in fleet.refusal("model_import", "invalid_input", **options) and not hub.downloads()


@pytest.mark.parametrize(
    "start", [safetensors_header(1 << 30), struct.pack("<Q", 1 << 29) + b"{"], ids=["data", "head"]
)
def test_memory_does_not_grow_with_a_file_or_its_header(tmp_path, start):
    with (file := tmp_path / "w.safetensors").open("wb") as stream:
        stream.truncate(stream.write(start) + (1 << 30))
    tracemalloc.start()
    try:
        assert formats.fault_of(file) is None and tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@settings(max_examples=150)
@given(st.sampled_from(sorted(WHOLE)), st.integers(0, 130), st.binary(min_size=1, max_size=9))
def test_any_damage_is_a_fault_or_passes(tmp_path_factory, name, at, damage):
    (file := tmp_path_factory.getbasetemp() / name).write_bytes(WHOLE[name][:at] + damage + WHOLE[name][at + 1 :])
    assert isinstance(formats.fault_of(file), str | None)
