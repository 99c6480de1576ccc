#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_store
short_description: Set up the store and its master key, rotate the key, or back up, restore or move the store
version_added: 0.2.0
description:
  - Makes the store and the master key where they are missing. Only secrets need the key. No other module makes one.
  - On a hub it also installs the definitions, the namespace and the roles C(accelfleet-reader) and
    C(accelfleet-writer). The first time, that takes an administrator's login.
  - It checks every record, and fails if one is damaged or has vanished.
  - It never makes a key for a store that holds secrets, and it fails if the key at hand does not open the store.
  - A rotation takes effect in one write. If it is killed, either the old key or the new one opens everything, and the
    same task finishes the work.
notes:
  - If a copy fails or is killed, a file keeps the earlier copy whole. A hub cannot be opened until the same task has
    finished the copy. A target with changes that the source lacks is a C(conflict), and a damaged one is C(refused),
    unless O(overwrite) is set.
  - A restore keeps a damaged file as C(fleet.db.damaged-TIME), and a hub's damaged object as the FleetRecord
    C(damaged.ID). It and O(salvage) are recorded in the audit trail.
  - Until a restore is accepted, C(autoscale), C(repartition), M(accelfleet.core.mig_apply) and new leases stop. So do
    grants, M(accelfleet.core.project_sync) and C(discover) where they would add a member, raise a quota, end a
    project's isolation or write a pull secret. They compare with the cluster itself, so this also holds when the old
    store is lost, and a grant that the cluster already has can be made again.
  - Each record has a checksum, and any task that reads a damaged one fails with C(refused). An empty file counts as
    damaged. Records that version 0.4.0 wrote get their checksums when this module runs or, in a file, at its first
    change.
  - On a hub, C(fleetdevices) holds the devices, C(fleetclusters) each cluster's last discovery, C(fleetparts)
    catalogs and discovered nodes in pieces of 700 kB, C(fleetaudits) the audit trail at about one object for 500 kB
    of events, and C(fleetrecords) the rest. A record whose name Kubernetes would refuse gets a name that ends in a
    hash. Right after the set-up, run C(kubectl api-resources) so that kubectl learns of them.
  - Parts that a killed writer left on a hub are collected after an hour, by this module or the next large write.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  rotate_to:
    description:
      - The file of the new master key. It is made if it does not exist.
      - Afterwards only that key opens the store, so point O(master_key_file) at it or move it into place.
    type: path
  rotate_to_key:
    description: The new master key itself, for one that is kept in a vault. Instead of O(rotate_to).
    type: str
  copy_to:
    description:
      - Copy the store as it is at one moment to this file or C(kubernetes://NAMESPACE), and verify the copy.
        Others may write meanwhile. The copy opens with the same master key, which copying does not need.
      - The copy can only be read, unless it is made with O(move) or restored with O(overwrite).
      - It takes the place of an earlier copy. A damaged store is never copied, and another store never overwritten.
    type: str
    version_added: 0.4.0
  copy_to_kubeconfig:
    description: The kubeconfig for O(copy_to). By default the login is the same as for O(store).
    type: path
    version_added: 0.4.0
  copy_to_context:
    description: The context for O(copy_to).
    type: str
    version_added: 0.4.0
  move:
    description:
      - With O(copy_to), close the old store, so that every run on it fails and names the new one.
      - If the new store is lost, restore the closed one, with O(take_over) if that was a hub.
    type: bool
    default: false
    version_added: 0.4.0
  overwrite:
    description:
      - With O(copy_to), restore the backup that O(store) names, also over a later state or a damaged store. What is
        damaged is kept beside it, and the audit trail keeps the later events. RV(undone) has what the restore undoes.
      - It also restores a store that has moved, and lets a copy replace a backup that is damaged or has changes.
    type: bool
    default: false
    version_added: 0.4.0
  take_over:
    description:
      - With O(overwrite), restore a hub's store to another place, because the hub is lost for good. Should it come
        back, delete its namespace, or both stores could grant the same GPUs.
      - Without this, a restore is refused if the store has moved to a hub, the backup is a hub's, or
        E(ACCELFLEET_STORE) names one, and O(copy_to) is not that hub.
      - A restore beside a file on this controller in which the store is still in use is always refused.
    type: bool
    default: false
    version_added: 0.5.0
  accept_restore:
    description:
      - Accept a restore. Until then, no grant or sync adds a member, raises a quota or writes a pull secret.
    type: bool
    default: false
    version_added: 0.5.0
  salvage:
    description: For a damaged store with no backup. Keep what can be read, and give up the rest, which is set aside.
    type: bool
    default: false
    version_added: 0.5.0
"""

EXAMPLES = r"""
- name: Set up the store
  accelfleet.core.fleet_store:

- name: Change the master key
  accelfleet.core.fleet_store:
    rotate_to: ~/.config/accelfleet/next.key

- name: Move the store to a hub
  accelfleet.core.fleet_store:
    copy_to: kubernetes://accelfleet
    store_kubeconfig: ~/.kube/hub.yaml
    move: true

- name: Back the hub up
  accelfleet.core.fleet_store:
    store: kubernetes://accelfleet
    copy_to: /srv/backups/fleet.db

- name: Restore it
  accelfleet.core.fleet_store:
    store: /srv/backups/fleet.db
    copy_to: kubernetes://accelfleet
    overwrite: true
"""

RETURN = r"""
store:
  description:
    - Its C(location), C(id), C(format), C(master_key_file) (null for a key given as text) and C(key_generation),
      and under C(records) how many it holds of each kind.
  returned: success
  type: dict
copy:
  description: The same of the copy, and C(read_only).
  returned: with O(copy_to)
  type: dict
  version_added: 0.4.0
undone:
  description:
    - The records that a restore changes, also in check mode. Each has C(kind), C(name), C(cluster), C(action) (revived,
      reverted or removed), and in C(before) and C(after) the fields that differ, as far as the audit trail has them.
  returned: with O(copy_to)
  type: list
  elements: dict
  version_added: 0.5.0
damage:
  description: What is wrong with the store.
  returned: with O(salvage), and on failure because of damage
  type: list
  elements: str
  version_added: 0.5.0
kept:
  description: Where the damaged file is now or, on a hub, each damaged object.
  returned: with O(copy_to) or O(salvage)
  type: list
  elements: str
  version_added: 0.5.0
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from ..module_utils._base.errors import InvalidInput, NotFound
from ..module_utils._kube.objects import Difference
from ..module_utils._module import Outcome, run_module
from ..module_utils._store.backends.hub_setup import install
from ..module_utils._store.copying import Copy, copy_store
from ..module_utils._store.locations import HubLocation, located
from ..module_utils._store.master_key import KeySource
from ..module_utils._store.opening import key_source, open_backend, place_of, usual_location
from ..module_utils._store.salvage import salvage
from ..module_utils._store.store import Store
from ..module_utils._store.upkeep import described, examined, set_up
from ..module_utils._store.wrapper import UNACCEPTED
from ..module_utils._store_module import STORE_OPTIONS, with_store

ARGUMENT_SPEC = {
    "rotate_to": {"type": "path"},
    "rotate_to_key": {"type": "str", "no_log": True},
    "copy_to": {"type": "str"},
    "copy_to_kubeconfig": {"type": "path"},
    "copy_to_context": {"type": "str"},
    "move": {"type": "bool", "default": False},
    "overwrite": {"type": "bool", "default": False},
    "take_over": {"type": "bool", "default": False},
    "accept_restore": {"type": "bool", "default": False},
    "salvage": {"type": "bool", "default": False},
    **STORE_OPTIONS,
}
_OF_A_COPY = ("copy_to_kubeconfig", "copy_to_context", "move", "overwrite", "take_over")


def run(options: dict[str, Any], check_mode: bool) -> Outcome:
    jobs = [name for name in ("rotate_to", "rotate_to_key", "copy_to", "accept_restore", "salvage") if options[name]]
    if len(jobs) > 1:
        raise InvalidInput(f"Give {jobs[0]} or {jobs[1]}, not both.")
    if options["copy_to"]:
        return _copy(options, check_mode)
    if stray := next(filter(options.get, _OF_A_COPY), None):
        raise InvalidInput(f"{stray} belongs to copy_to. Give that too.")
    if options["salvage"]:
        return _salvage(options, check_mode)
    installed = _install(place_of(options["store"], options["store_kubeconfig"], options["store_context"]), check_mode)
    outcome = with_store(act, options, check_mode)
    return replace(outcome, changed=outcome.changed or bool(installed), diff=[*installed, *outcome.diff])


def act(store: Store, options: dict[str, Any]) -> Outcome:
    file, text = options.get("rotate_to"), options.get("rotate_to_key")
    new_key = KeySource(Path(file).absolute() if file else None, text, "rotate_to_key") if file or text else None
    image = examined(store)
    if options["accept_restore"] and not store.exists:
        raise NotFound(f"There is no store at {store.backend.location}, and so no restore to accept. Check `store`.")
    if options["accept_restore"]:
        store.accept_restore()
    changed = not options["accept_restore"] and set_up(store, new_key, image)
    head = (store.last_head or store.head()).body
    if UNACCEPTED in head:
        store.warnings.append(
            f"The restore from {head[UNACCEPTED]} is not accepted yet. accept_restore: true does that."
        )
    found = described(store.backend.location, head, image.live.values(), new_key or store.key)
    return Outcome({"store": found}, changed)


def _install(place: Path | HubLocation, check_mode: bool) -> list[Difference]:
    if isinstance(place, Path):
        return []
    with open_backend(place) as hub:
        return install(hub, dry=check_mode)


def _copy(options: dict[str, Any], check_mode: bool) -> Outcome:
    """Not through an open store, since one that has moved does not open, and can still be copied."""
    login = options["store_kubeconfig"], options["store_context"]
    here = place_of(options["store"], *login)
    if options["copy_to_kubeconfig"] or options["copy_to_context"]:
        login = options["copy_to_kubeconfig"] or login[0], options["copy_to_context"]
    there = located(options["copy_to"], *login, option="copy_to")
    if isinstance(there, Path) and (options["copy_to_kubeconfig"] or options["copy_to_context"]):
        raise InvalidInput(
            f"copy_to names the file {there}, but copy_to_kubeconfig and copy_to_context are for a hub. "
            "Write kubernetes://NAMESPACE, or leave them out."
        )
    if isinstance(there, Path):
        _check_target(there, options["copy_to"])
    said: list[str] = []
    with open_backend(here, said.append) as source, open_backend(there, said.append) as target:
        prepare = partial(install, target, dry=check_mode)
        how = {name: options[name] for name in ("move", "overwrite", "take_over")}
        copy = copy_store(source, target, prepare, **how, dry=check_mode, usual=usual_location())
    key = key_source(options["master_key"], options["master_key_file"])
    found = described(source.location, copy.image.body, copy.image.live.values(), key)
    undone = copy.restore.undone if copy.restore else []
    diff = [*copy.installed, *([(target.location, "", f"a copy of {source.location}\n")] if copy.changed else [])]
    changes = ((f"{it['kind']} {it['name']}", _text(it["before"]), _text(it["after"])) for it in undone)
    made = found | {"location": target.location, "read_only": copy.is_read_only}
    values = {"store": found, "copy": made, "undone": undone, "kept": copy.kept}
    return Outcome(
        values, copy.changed, chain(diff, changes), [*dict.fromkeys(said), *_warnings(copy, target.location)]
    )


def _check_target(path: Path, as_given: str) -> None:
    if path.is_dir() or (as_given.endswith("/") and not path.exists()):
        raise InvalidInput(f"copy_to names the folder {path}. Name a file, such as {path / 'fleet.db'}.")
    # Else it would be set aside as a damaged store, with the advice to delete it.
    if KeySource(path).holds_a_key():
        raise InvalidInput(f"copy_to names {path}, which holds a master key. Name another file.")


def _text(fields: dict[str, Any] | None) -> str:
    return yaml.safe_dump(fields) if fields else ""


def _warnings(copy: Copy, target: str) -> list[str]:
    said = copy.restore.warnings() if copy.restore else []
    if copy.changed and copy.is_read_only and copy.image.is_copy:
        said.append(f"{target} is one more copy, which can only be read. To restore the backup, set overwrite: true.")
    return said + _where(copy.kept)


def _where(kept: Sequence[str]) -> list[str]:
    return [f"What was damaged is kept as {', '.join(kept[:10])}. Delete it when all is well."] if kept else []


def _salvage(options: dict[str, Any], check_mode: bool) -> Outcome:
    with open_backend(place_of(options["store"], options["store_kubeconfig"], options["store_context"])) as backend:
        done = salvage(backend, dry=check_mode)
    key = key_source(options["master_key"], options["master_key_file"])
    found = described(backend.location, done.image.body, done.image.live.values(), key)
    lost = [f"The store goes on without what is damaged: {'; '.join(done.damage[:20])}."] if done.damage else []
    values = {"store": found, "damage": done.damage, "kept": done.kept}
    return Outcome(values, bool(done.damage), warnings=lost + _where(done.kept))


def main() -> None:
    run_module(ARGUMENT_SPEC, run)


if __name__ == "__main__":
    main()
