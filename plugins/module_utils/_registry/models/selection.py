"""Which of a model's files go into its image."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from ..._base.errors import InvalidInput, NotFound
from ..._base.names import shown, some_of

# Each is a layer, and the paths of all layers must fit into the 4 KiB of one mount's options.
MOST_FILES = 400
_CLUTTER = {"__macosx", "__pycache__", "lost+found", "thumbs.db", "desktop.ini"}
# OpenVINO's and ggml's .bin are no pickles.
_PICKLE = re.compile(r".*\.(pt|pth|ckpt|pkl|pickle|joblib)|(.*pytorch_.*|adapter_model.*|training_args)\.bin")
_WEIGHTS = re.compile(
    r"(?P<stem>.+)\.(?P<format>safetensors|bin|pt|pth|ckpt|h5|msgpack|ot)(\.index(?P<variant>\.\w+)?\.json)?"
)
_OF_TRAINING = re.compile(r"training_args\.bin|(optimizer|scheduler|scaler)\.pt|rng_state(_\d+)?\.pth")
# Without one of these beside it, a scaler or a scheduler may be a part of the model.
_OF_A_TRAINER = ("optimizer.pt", "trainer_state.json", "training_args.bin")


@dataclass(frozen=True)
class Selection:
    """`replaced` were asked for, but safetensors stand for them, or they are the state of their training."""

    taken: list[str]
    replaced: list[str]

    @property
    def pickles(self) -> list[str]:
        return [path for path in self.taken if _PICKLE.fullmatch(PurePosixPath(path).name)]


def is_clutter(name: str) -> bool:
    """Of one part of a path. What is hidden may be a login, as in .git/config or .env."""
    return name.startswith(".") or name.lower() in _CLUTTER


def select(model: str, paths: Collection[str], include: Sequence[str]) -> Selection:
    """A file that `include` names in full is taken, whatever else there is."""
    offered = sorted(path for path in paths if not any(map(is_clutter, path.split("/"))))
    if not offered:
        raise NotFound(f"{model} has no files.")
    for pattern in include:
        if not any(_matches(path, pattern) for path in offered):
            raise NotFound(f"include has {shown(pattern)}, which no file of {model} matches: {some_of(offered, 20)}.")
    asked = [path for path in offered if not include or any(_matches(path, pattern) for pattern in include)]
    safe = {_weights(path) for path in asked if path.endswith(".safetensors")}
    replaced = {path for path in asked if path not in include and _is_replaced(path, safe, paths)}
    taken = [path for path in asked if path not in replaced]
    if len(taken) > MOST_FILES:
        raise InvalidInput(
            f"{model} has {len(taken):,} files, and a node mounts an image of at most {MOST_FILES}. "
            "Choose among them with include."
        )
    return Selection(taken, sorted(replaced))


def _matches(path: str, pattern: str) -> bool:
    return path == pattern or fnmatchcase(path, pattern) or path.startswith(pattern.rstrip("/") + "/")


def _weights(path: str) -> tuple[str, str] | None:
    """The folder, and what all formats and shards of the same weights are called there."""
    folder, _, name = path.rpartition("/")
    if not (found := _WEIGHTS.fullmatch(name)):
        return None
    stem = re.sub(r"-\d+-of-\d+|\.\d\d$|(pytorch|tf|flax|rust)_(?=model)", "", found["stem"])
    return folder, stem + (found["variant"] or "")


def _is_replaced(path: str, safe: Collection[tuple[str, str] | None], paths: Collection[str]) -> bool:
    folder, _, name = path.rpartition("/")
    if ".safetensors" in name or not (weights := _weights(path)):
        return False
    folders = {each[0] for each in safe if each}
    if folder == "original" and "" in folders:
        # Where Llama and its like keep the checkpoint that their safetensors were made from.
        return bool(_PICKLE.fullmatch(name))
    has_trained = any(path.removesuffix(name) + each in paths for each in _OF_A_TRAINER)
    if folder in folders and _OF_TRAINING.fullmatch(name) and (has_trained or name.startswith("rng_state")):
        return True
    return weights in safe and not _is_of_another_runtime(path, paths)


def _is_of_another_runtime(path: str, paths: Collection[str]) -> bool:
    """The .bin of OpenVINO, ncnn or CTranslate2 belongs with a file beside it, which is taken."""
    file = PurePosixPath(path)
    partners = [file.with_suffix(".xml"), file.with_suffix(".param")]
    if file.name == "model.bin":
        partners += [file.with_name(f"{of}vocabulary.{end}") for of in ("", "shared_") for end in ("json", "txt")]
    return file.suffix == ".bin" and any(str(each) in paths for each in partners)
