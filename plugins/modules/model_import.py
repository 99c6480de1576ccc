#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: model_import
short_description: Make an OCI image of a model, in a cluster's registry or in a folder
version_added: 0.5.0
description:
  - Takes a Hugging Face model or a folder. The image has its files under C(/models), one layer for each, as KServe's
    modelcars do. The same files give the same digest, wherever they come from.
  - It fetches and pushes from the host where the task runs, and never contacts the cluster.
  - Files are checked against the publisher's checksums. Layers that are there are not sent, and a download or a push
    that was cut goes on.
  - Check mode downloads no file, so it does not know the digest of a model that it has yet to fetch.
notes:
  - The image is for amd64, arm64 and arm/v7, or for those of them that O(base_image) has. It holds no time, name,
    revision or token, and at most 400 files. Its tag is the start of its digest.
  - From a folder to O(dest), it needs no network, store or other program. Links may not lead out of the folder, except
    within huggingface_hub's cache, and a pointer of Git LFS is refused.
  - A folder is refused if it lacks a shard, if a file of weights is empty, or if a safetensors, GGUF, ONNX or zip file,
    such as PyTorch's, is cut off. Only headers and indexes are read, so damage within the weights is not found, nor a
    cut within GGUF's last tensor. One above 16 MiB, or 64 MiB for GGUF, is passed over.
  - On the controller, a relative O(model), O(dest) or O(cache) starts in the playbook's folder.
  - With C(delegate_to), that host needs Python 3.11, this collection's libraries and the store, which is easiest on a
    hub. On a node of an air-gapped cluster it takes only a folder, and a base from that cluster's registry.
  - Files come over plain HTTPS, one at a time, and not through Xet. Hugging Face may refuse one above 50 GB. A run
    gives up after a minute of tries that get no further.
  - Layers are pushed in chunks of 32 MiB. Distribution 2.8 drops a layer whose chunk was cut, so that one starts again.
  - On the controller, a line every 10 s shows the progress.
  - Nothing is ever deleted from a registry, from O(dest) or from the cache.
requirements:
  - olot
  - huggingface_hub 2 or later, for a model that is no folder
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  model:
    description:
      - A folder or, if there is none of that name, an id on Hugging Face such as V(org/name) or V(org/name@revision),
        or the model's URL there, without a login. E(HF_ENDPOINT) names a mirror.
      - Of a model's folder in huggingface_hub's cache, C(models--ORG--NAME), the snapshot of O(revision) is taken.
    type: raw
    required: true
  revision:
    description: >-
      A branch, tag or commit, by default V(main). For a plain folder, any text, which is only recorded. A number is
      refused, since YAML reads V(1.10) as V(1.1), so put it in quotes.
    type: raw
  include:
    description:
      - The files to take, as patterns such as V(*.json), or folders. By default all but hidden ones.
        One that matches nothing is refused, and so is a choice of only some shards. For an image without weights,
        name each file in full.
      - Where safetensors are taken, pickles and other frameworks' files of the same name are left out, and so is a
        trainer's state, such as C(optimizer.pt), C(scaler.pt) and C(training_args.bin). A file that is named here in
        full stays. A warning names the pickles that remain and, for a folder, what was left out.
    type: list
    elements: raw
  cluster:
    description: The cluster to whose registry it goes, with the push account of M(accelfleet.core.image_registry).
    type: str
  dest:
    description: In place of O(cluster), the folder of an OCI layout. Images add up in it.
    type: path
  name:
    description: The image's name after the registry's address. By default V(models/) and the model's, in lower case.
    type: raw
  base_image:
    description: >-
      An image to put the files on, for a shell. It must be public and on TLS or, with O(cluster), in that cluster's
      registry. Give its digest too, or a moved tag changes the model's.
    type: str
  token_secret:
    description:
      - The name of a secret of M(accelfleet.core.fleet_secret), whose key C(token) opens a gated or private model.
      - Without it, the host's E(HF_TOKEN) or login is used if there is one.
    type: str
  cache:
    description: >-
      The folder for downloads, by default C(~/.cache/accelfleet/models). It needs room for the model, and may be
      deleted between runs.
    type: path
"""

EXAMPLES = r"""
- name: Put a model into the site's registry
  accelfleet.core.model_import:
    model: sentence-transformers/all-MiniLM-L6-v2
    include: [model.safetensors, "*.json", "*.txt"]
    cluster: prod
  register: minilm

- name: Make an image of our own weights, with no network
  accelfleet.core.model_import:
    model: /srv/training/detector
    dest: /srv/images
"""

RETURN = r"""
image:
  description: The image, pinned by digest. In O(dest) its host is V(accelfleet.invalid). Null where RV(digest) is.
  returned: success
  type: str
digest:
  description: The image's digest. Null in check mode, if that takes a download.
  returned: success
  type: str
revision:
  description: The commit on the hub, or of a snapshot in its cache. For another folder, O(revision).
  returned: success
  type: str
license:
  description: As the model's card names it, or null.
  returned: success
  type: str
size:
  description: The bytes of the files.
  returned: success
  type: int
files:
  description: Their paths under C(/models).
  returned: success
  type: list
  elements: str
left_out:
  description: The files that safetensors have replaced, and training state.
  returned: success
  type: list
  elements: str
downloaded:
  description: The bytes of the model that this run fetched.
  returned: success
  type: int
sent:
  description: The bytes that this run pushed, or wrote to O(dest). Null where RV(digest) is.
  returned: success
  type: int
"""

from pathlib import Path
from typing import Any

from ..module_utils._base.errors import InvalidInput
from ..module_utils._module import Outcome, run_module
from ..module_utils._registry.models.building import token_of
from ..module_utils._registry.models.cache import Cache
from ..module_utils._registry.models.importing import into_folder, into_registry
from ..module_utils._registry.models.request import read_request
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, with_store

ARGUMENT_SPEC = {
    # As `str`, Ansible would make "1.1" of 1.10.
    "model": {"type": "raw", "required": True},
    "revision": {"type": "raw"},
    "include": {"type": "list", "elements": "raw"},
    "cluster": {"type": "str"},
    "dest": {"type": "path"},
    "name": {"type": "raw"},
    "base_image": {"type": "str"},
    "token_secret": {"type": "str", "no_log": False},
    "cache": {"type": "path"},
    **STORE_OPTIONS,
}


def _import(store: Store | None, options: dict[str, Any], check_mode: bool) -> Outcome:
    request, cache = read_request(options, Path.cwd()), Cache(options.get("cache") and Path(options["cache"]))
    if store and options.get("cluster"):
        done = into_registry(store, request, options["cluster"], cache)
    else:
        token = token_of(store, request) if store else None
        done = into_folder(request, token, Path(options["dest"]).absolute(), cache, check_mode)
    model = done.model
    values: dict[str, Any] = {"image": done.image, "digest": done.digest}
    values |= {"revision": model.revision, "license": model.license}
    values |= {"files": model.selection.taken, "left_out": model.selection.replaced}
    values |= {"size": model.size, "downloaded": model.downloaded, "sent": done.sent}
    diff = [(done.image or done.name, "", "".join(f"/models/{path}\n" for path in model.selection.taken))]
    return Outcome(values, done.changed, diff if done.changed else [], [*model.warnings, *done.warnings])


def run(options: dict[str, Any], check_mode: bool) -> Outcome:
    """A host that only makes an image needs no store."""
    if bool(options["cluster"]) == bool(options["dest"]):
        raise InvalidInput("Give either cluster, for its registry, or dest, for a folder.")
    if options["cluster"] or options["token_secret"]:
        return with_store(lambda store, given: _import(store, given, check_mode), options, check_mode)
    return _import(None, options, check_mode)


def main() -> None:
    run_module(ARGUMENT_SPEC, run)


if __name__ == "__main__":
    main()
