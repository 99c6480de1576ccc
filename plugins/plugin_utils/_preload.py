"""Ansible forks a worker for each task on each host, and a worker loads every plugin that its parent has not."""

from __future__ import annotations

import gc
import os

from ansible.plugins.loader import filter_loader, lookup_loader, test_loader
from ansible.utils.collection_loader import AnsibleCollectionConfig

# One filter brings all that come from the same place: Ansible, Jinja and this collection.
_FILTERS = ("default", "length", "accelfleet.core.decide")


def preload_plugins() -> None:
    """In ansible-playbook itself, this spares hundreds of workers compiling the roles' rules again."""
    if AnsibleCollectionConfig.collection_finder is None:  # Imported by plain Python, where no filter can be found.
        return
    for name in _FILTERS:
        filter_loader.get(name)
    test_loader.get("defined")
    lookup_loader.get("accelfleet.core.internal.run", class_only=True)
    # A worker that collected garbage would walk, and so copy, all that its parent knows of every host.
    os.register_at_fork(after_in_child=gc.freeze)
