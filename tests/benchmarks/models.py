"""model_import of a generated 5 GB folder, against copying and hashing it. It needs 10 GB of free disk."""

import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

from tests.clouds.isolation import isolated
from tests.fleet import MODULES, Fleet
from tests.lab.registry import Registry
from tests.unit.registry.models.conftest import register, safetensors_header

from .processes import run_measured
from .targets import verdict

# In units of 10 MB.
SHARDS = (300, 100, 100)
MOST_MIB = 300
_COPY_AND_HASH = """
import hashlib, pathlib, shutil, sys
for path in pathlib.Path(shutil.copytree(*sys.argv[1:])).iterdir():
    hashlib.file_digest(path.open("rb"), "sha256")
"""


def generate(folder: Path) -> None:
    folder.mkdir()
    for number, blocks in enumerate(SHARDS, 1):
        block = random.Random(number).randbytes(10_000_000)
        with (folder / f"model-{number:05}-of-{len(SHARDS):05}.safetensors").open("wb") as stream:
            stream.write(safetensors_header(blocks * len(block)))
            stream.writelines(block for _ in range(blocks))


def report(_runs: int) -> bool:
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        top, costs, digests = Path(name), {}, set()
        generate(model := top / "model")

        def measure(title, sends, **options):
            (top / "options").write_text(json.dumps({"ANSIBLE_MODULE_ARGS": {"model": str(model), **options}}))
            command = [sys.executable, "-m", f"{MODULES}.model_import", top / "options"]
            costs[title], output = run_measured(command, isolated(top))
            result = json.loads(output)
            digests.add(result["digest"])
            assert (result["sent"] > result["size"]) if sends else result["sent"] == 0

        costs["copy and hash"], _ = run_measured([sys.executable, "-c", _COPY_AND_HASH, model, top / "copy"], {})
        shutil.rmtree(top / "copy")
        measure("to dest", True, dest=str(top / "dest"))
        measure("to dest, again", False, dest=str(top / "dest"))
        shutil.rmtree(top / "dest")
        with Registry(top) as registry:
            register(Fleet(top), registry)
            measure("to a registry", True, cluster="prod")
            measure("to it, again", False, cluster="prod")
    assert len(digests) == 1
    base = costs["copy and hash"]
    print(f"{sum(SHARDS) / 100:g} GB{'':<12}{'seconds':>9}{'ratio':>7}{'CPU s':>8}{'ratio':>7}{'peak MiB':>10}")
    for title, cost in costs.items():
        times = f"{cost.seconds:>9.1f}{cost.seconds / base.seconds:>7.2f}{cost.cpu:>8.1f}{cost.cpu / base.cpu:>7.2f}"
        print(f"{title:<16}{times}{cost.mib:>10.0f}", flush=True)
    return verdict(f"under {MOST_MIB} MiB", max(cost.mib for cost in costs.values()) < MOST_MIB)
