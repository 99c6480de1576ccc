import io
import tarfile
from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s.models import pin_changes
from ansible_collections.accelfleet.core.plugins.module_utils._registry.models import layers
from ansible_collections.accelfleet.core.plugins.module_utils._registry.models.blobs import blob_of
from ansible_collections.accelfleet.core.plugins.module_utils._registry.models.request import read_request
from ansible_collections.accelfleet.core.plugins.module_utils._registry.models.selection import MOST_FILES, select
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.lab.model_hub import TOKEN

NOWHERE = Path("/nonexistent")


@pytest.mark.parametrize(
    ("taken", "replaced"),
    [
        ("model.safetensors", "pytorch_model.bin tf_model.h5 flax_model.msgpack rust_model.ot training_args.bin"),
        (
            "model-00001-of-00002.safetensors model-00002-of-00002.safetensors model.safetensors.index.json",
            "pytorch_model-00001-of-00003.bin pytorch_model.bin.index.json",
        ),
        ("model.safetensors original/params.json original/tokenizer.model", "original/consolidated.00.pth"),
        ("unet/diffusion_pytorch_model.fp16.safetensors", "unet/diffusion_pytorch_model.fp16.bin"),
        ("model.safetensors 2_Dense/pytorch_model.bin colbert_linear.pt openvino/openvino_model.bin", ""),
        ("adapter_model.safetensors pytorch_model.bin", "adapter_model.bin"),
        ("pytorch_model.bin tf_model.h5 training_args.bin", ""),
        ("model.safetensors model.xml model.bin scaler.pt scaler.pkl", ""),
        ("model.safetensors model.bin vocabulary.json", "model.pt"),
        ("model.safetensors trainer_state.json", "model.bin optimizer.pt scaler.pt scheduler.pt rng_state_0.pth"),
    ],
)
def test_safetensors_replace_only_copies_of_the_same_weights(taken, replaced):
    found = select("m", f"{taken} {replaced} .git/config a/.env".split(), ())
    assert (found.taken, found.replaced) == (sorted(taken.split()), sorted(replaced.split()))


def test_include_narrows_and_a_file_named_in_full_is_taken():
    paths = ["model.safetensors", "pytorch_model.bin", "onnx/model.onnx", "a/config.json"]
    assert select("m", paths, ["*.json", "onnx"]).taken == ["a/config.json", "onnx/model.onnx"]
    assert select("m", paths, ["*.bin"]).pickles == ["pytorch_model.bin"]
    assert select("m", paths, ["*.bin", "*.safetensors"]).pickles == []
    assert select("m", paths, ["pytorch_model.bin", "*.safetensors"]).pickles == ["pytorch_model.bin"]
    with pytest.raises(FleetError, match="which no file of m matches"):
        select("m", paths, ["*.json", "*.safetensor"])
    with pytest.raises(FleetError, match="Choose among them with include"):
        select("m", list(map(str, range(MOST_FILES + 1))), ())


@pytest.mark.parametrize(
    ("text", "revision"),
    [
        (" Acme/Tiny__LM ", None),
        ("hf://Acme/Tiny__LM@v1", "v1"),
        ("https://huggingface.co/Acme/Tiny__LM/tree/v1", "v1"),
        ("https://huggingface.co/Acme/Tiny__LM?library=transformers#usage", None),
        ("https://www.huggingface.co/Acme/Tiny__LM.git", None),
        ("git@hf.co:Acme/Tiny__LM", None),
        ("huggingface.co/Acme/Tiny__LM/discussions/3", None),
        ("https://huggingface.co/Acme/Tiny__LM/tree/refs%2Fpr%2F1/", "refs/pr/1"),
        ("https://huggingface.co/Acme/Tiny__LM/tree/refs/pr/1", "refs/pr/1"),
        ("https://huggingface.co/Acme/Tiny__LM/commit/5f8e", "5f8e"),
    ],
)
def test_an_id_may_be_written_as_people_copy_it(text, revision):
    request = read_request({"model": text}, NOWHERE)
    assert (request.model, request.revision, request.name) == ("Acme/Tiny__LM", revision, "models/acme/tiny-lm")


@pytest.mark.parametrize(
    ("end", "part"), [("blob/main/model.safetensors?download=true", "model.safetensors"), ("tree/main/a%20b", "a b")]
)
def test_the_address_of_a_part_is_answered_with_the_options_for_it(end, part):
    with pytest.raises(FleetError, match=rf"model: Acme/Tiny and revision: 'main', .* include: \['{part}'\]"):
        read_request({"model": f"https://huggingface.co/Acme/Tiny/{end}"}, NOWHERE)


@pytest.mark.parametrize(
    "options",
    [
        {"model": f"https://me:{TOKEN}@huggingface.co/acme/gated"},
        {"model": "https://me:OfNoOtherHub@mirror.example/acme/gated"},
        {"model": "me:OfNoOtherHub@huggingface.co/acme/gated"},
        {"model": f"https://huggingface.co/acme/gated?token={TOKEN}"},
        {"model": TOKEN},
        {"model": "acme/gated", "revision": TOKEN},
    ],
)
def test_a_pasted_token_is_not_repeated(options):
    with pytest.raises(FleetError, match="token_secret") as caught:
        read_request(options, NOWHERE)
    assert "OfNoOtherHub" not in str(caught.value)


@given(st.text(max_size=30), st.none() | st.text(max_size=10))
def test_any_text_is_a_request_or_is_refused(model, name):
    try:
        request = read_request({"model": model, "name": name}, NOWHERE)
    except FleetError:
        return
    assert request.name.isascii() and request.name == request.name.lower() and ".." not in request.name


@settings(max_examples=30)
@given(st.binary(max_size=1500), st.integers(0, 4000), st.integers(0, 4000), st.text("aü ", min_size=1, max_size=150))
def test_a_layer_is_a_tar_archive_that_can_be_read_from_anywhere(tmp_path_factory, content, start, length, name):
    (file := tmp_path_factory.getbasetemp() / "a-layers-file").write_bytes(content)
    blob = layers.layer_of(f"deep/{name}", file, lambda _: None).blob
    whole = blob.content()
    assert blob_of(whole).digest == blob.digest
    assert b"".join(blob.read(start, start + length)) == whole[start : start + length]
    with tarfile.open(fileobj=io.BytesIO(whole)) as archive:
        assert archive.getnames() == ["models", "models/deep", f"models/deep/{name}"]
        assert archive.extractfile(archive.getmembers()[-1]).read() == content


def test_a_model_is_released_only_once_the_one_that_replaces_it_is_there():
    there = ["a@1", "b@1"]
    assert pin_changes(["a@2"], there, there) == {}
    assert pin_changes(["a@2"], [*there, "a@2"], [*there, "a@2"]) == {"a@1": False}
    assert pin_changes(["a@1"], [*there, "a@2"], ["a@2", "b@1"]) == {"a@1": True, "a@2": False}
