#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_export
short_description: Write the store's records as SkyCluster manifests
version_added: 0.2.0
description:
  - Gives profiles, devices and the catalog entries made by hand as documents that M(accelfleet.core.fleet_apply) reads,
    or each provider's whole catalog as SkyCluster's labelled ConfigMap. Secrets are never exported.
  - Extended resource definitions come last, each as the body of a request to Ocean, with its id.
notes:
  - Each ConfigMap is in C(skycluster-system), with the keys C(images.yaml) and C(flavors.yaml), or C(gateway) and
    C(worker) on bare metal. There is no C(managed-k8s.yaml), as those prices are not discovered. One that passes
    Kubernetes' limit of 1 MiB gives a warning.
  - Cluster profiles and lease pools are not exported.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  kind:
    description:
      - Any of V(ProviderProfile), V(Image), V(InstanceType), V(DeviceNode), V(ExtendedResourceDefinition),
        V(ConfigMap) and V(Grants).
      - By default all that O(format) has. That leaves out V(Grants), which need their clusters to be registered.
    type: list
    elements: str
  format:
    description: V(manifests) for the records, or V(configmap) for the catalogs, discovered entries included.
    type: str
    choices: [manifests, configmap]
    default: manifests
  provider:
    description: Only this profile, with its devices and catalog, and no extended resource definitions.
    type: str
  cluster:
    description: Only this cluster's Grants.
    type: str
    version_added: 0.5.0
  dest:
    description:
      - A file to write, as JSON if its name ends in C(.json), else as YAML. Its folder must exist.
      - A file that is there is replaced only if it holds nothing but the kinds that are exported.
    type: path
"""

EXAMPLES = r"""
- name: Save the fleet as manifests
  accelfleet.core.fleet_export:
    dest: fleet.yaml

- name: Begin a cluster's grants file from what is granted now
  accelfleet.core.fleet_export:
    kind: Grants
    cluster: prod
    dest: grants.yml

- name: Get the catalogs as ConfigMaps
  accelfleet.core.fleet_export:
    format: configmap
  register: catalogs
"""

RETURN = r"""
documents:
  description: The documents.
  returned: success
  type: list
  elements: dict
"""

from pathlib import Path
from typing import Any

from ..module_utils._input.options import read_filter
from ..module_utils._manifests.export import CONFIG_MAP, RECORD_KINDS, documents, save
from ..module_utils._module import Outcome
from ..module_utils._providers.snapshot import Snapshot
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "kind": {"type": "list", "elements": "str"},
    "format": {"type": "str", "choices": ["manifests", "configmap"], "default": "manifests"},
    "provider": {"type": "str"},
    "cluster": {"type": "str"},
    "dest": {"type": "path"},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    kinds = [CONFIG_MAP] if options["format"] == "configmap" else options.get("kind") or RECORD_KINDS
    listed = list(documents(Snapshot(store), kinds, read_filter(options, "provider"), read_filter(options, "cluster")))
    diff = save(listed, Path(options["dest"]), check_mode=store.check_mode) if options.get("dest") else []
    return Outcome({"documents": listed}, bool(diff), diff)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
