from __future__ import annotations

DOCUMENTATION = r"""
module: access_step
short_description: Take one step of giving or revoking a person's access to a cluster
version_added: 0.5.0
description:
  - V(check) refuses a place that cannot take the kubeconfig. V(grant) brings the cluster and the store to the request,
    and leaves the token beside O(kubeconfig). V(deliver) puts that into the person's kubeconfig, or takes it out.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core._common.internal
  - accelfleet.core.store
  - accelfleet.core._fleet.host_store
options:
  step:
    description: Which.
    type: str
    choices: [check, grant, deliver]
    required: true
  request:
    description: From the rule C(access_request).
    type: dict
    required: true
  dest:
    description: The person's kubeconfig. Without it, a secret of the store.
    type: path
  cluster:
    description: The cluster's name in the inventory.
    type: str
  kubeconfig:
    description: The administrator's, in the run's private folder.
    type: path
  api_url:
    description: The API's address for the person, unless it is behind SSH.
    type: str
  hops:
    description: Else the hosts on the way.
    type: list
    elements: dict
    default: []
  admitted:
    description: The results of admitting the person's key on them.
    type: list
    elements: dict
    default: []
  clusters:
    description: All of the inventory, so that each has its own port for a tunnel.
    type: list
    elements: str
    default: []
"""

RETURN = r"""
role:
  description: With V(grant), what the person has there. Null for nothing.
  type: str
  returned: success
expires:
  description: With V(grant), when that ends.
  type: str
  returned: success
ssh_key:
  description: With V(grant), the public key to admit. It may be that of an earlier run.
  type: str
  returned: success
stays:
  description: With V(grant) on a cluster that lacks the project, what the person has there from before.
  type: str
  returned: success
holders:
  description: With V(grant), if there was nothing to revoke, those who do have access there.
  type: list
  returned: success
"""

import base64
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...module_utils._base.files import text_or_empty, write_text
from ...module_utils._kube.kubeconfig.client import client_for
from ...module_utils._kube.kubeconfig.merge import read_admin
from ...module_utils._module import Outcome
from ...module_utils._roles.access import grant, papers
from ...module_utils._roles.access.delivery import Place
from ...module_utils._roles.access.request import Request
from ...module_utils._roles.access.ways import Hop
from ...module_utils._store.store import Store
from ...module_utils._store_module import HOST_STORE_OPTIONS, STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "step": {"type": "str", "choices": ["check", "grant", "deliver"], "required": True},
    "request": {"type": "dict", "required": True},
    **{name: {"type": "path"} for name in ("dest", "kubeconfig")},
    **{name: {"type": "str"} for name in ("cluster", "api_url")},
    **{name: {"type": "list", "elements": "dict", "default": []} for name in ("hops", "admitted")},
    "clusters": {"type": "list", "elements": "str", "default": []},
    **HOST_STORE_OPTIONS,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    request = Request(**options["request"])
    place = Place(store, request.name, Path(options["dest"]) if "dest" in options else None)
    if options["step"] == "check":
        place.check()
        return Outcome()
    return (_grant if options["step"] == "grant" else _deliver)(place, request, Path(options["kubeconfig"]), options)


def _grant(place: Place, request: Request, kubeconfig: Path, options: dict[str, Any]) -> Outcome:
    admin, cluster = client_for(kubeconfig), options["cluster"]
    if request.present:
        own, ca_cert = place.entries().get(cluster), base64.b64decode(read_admin(kubeconfig).ca).decode()
        done = grant.grant(place.store, admin, ca_cert, request, cluster, own.token if own else None)
    else:
        done = grant.revoke(place.store, admin, request.name, cluster)
    write_text(kubeconfig.with_suffix(".access"), done.token or "", 0o600)
    values = {name: getattr(done, name) for name in ("role", "expires", "ssh_key", "stays", "holders")}
    return Outcome(values, bool(done.differences), done.differences)


def _deliver(place: Place, request: Request, kubeconfig: Path, options: dict[str, Any]) -> Outcome:
    cluster, keys = options["cluster"], {it["item"]["host"]: it.get("host_keys", []) for it in options["admitted"]}
    hops = tuple(replace(Hop(**hop), host_keys=keys.get(hop["host"], [])) for hop in options["hops"])

    def entry(entries: dict[str, papers.Entry]) -> papers.Entry | None:
        server = options.get("api_url") or papers.tunnel_url(cluster, options["clusters"], entries)
        token = text_or_empty(kubeconfig.with_suffix(".access"))
        return (
            papers.Entry(server, read_admin(kubeconfig).ca, token, request.project, hops) if request.present else None
        )

    return Outcome(changed=place.update(cluster, entry, kubeconfig.parent))


if __name__ == "__main__":
    run_with_store(ARGUMENT_SPEC, act)
