from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_finish
short_description: End an upgrade, and discover the cluster if the store has it
version_added: 0.4.0
description:
  - It removes the cluster's note of the upgrade once every node is there.
  - It also syncs the extended resources, if the cluster has any. What discovery finds is no change.
  - It makes no store where there is none.
options: {}
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core._common.internal
  - accelfleet.core._common.api
  - accelfleet.core.store
  - accelfleet.core._fleet.host_store
"""

RETURN = r"""
cluster:
  description: The cluster's name in the store, or null.
  type: str
  returned: success
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...module_utils._base.errors import FleetError
from ...module_utils._kube.kubeconfig.client import client_for
from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.upgrade import api
from ...module_utils._roles.upgrade.record import record
from ...module_utils._store.store import Store
from ...module_utils._store_module import HOST_STORE_OPTIONS, STORE_OPTIONS, with_store

ARGUMENT_SPEC = {"kubeconfig": {"type": "path", "required": True}, **HOST_STORE_OPTIONS, **STORE_OPTIONS}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    name, differences = record(store, client_for(Path(options["kubeconfig"])))
    return Outcome({"cluster": name}, bool(differences), differences)


def finish(options: dict[str, Any], check_mode: bool) -> Outcome:
    """The note goes first, so that a store that cannot be opened does not keep it."""
    has_ended = False
    # A note that stays does no harm, and the next run removes it.
    with suppress(FleetError):
        has_ended = api.end(client_for(Path(options["kubeconfig"])), dry=check_mode)
    outcome = with_store(act, options, check_mode)
    # Who upgrades without a store needs no warning that there is none.
    warnings = outcome.warnings if outcome.values["cluster"] else ()
    return replace(outcome, changed=outcome.changed or has_ended, warnings=warnings)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, finish)
