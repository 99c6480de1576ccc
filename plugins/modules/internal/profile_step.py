#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: profile_step
short_description: The work of the profile_run role
version_added: 0.3.0
description:
  - With O(command), runs it under the profile, from the lease to its release.
  - With O(tasks), takes the lease and leaves it renewed, until a second call with O(outcome).
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core.store
  - accelfleet.core._fleet.host_store
options:
  folder:
    description: The private folder from M(accelfleet.core.internal.run_directory).
    type: path
    required: true
  playbook:
    description: The process id of ansible-playbook.
    type: int
    required: true
  host:
    description: The inventory host, which becomes a part of the lease's owner.
    type: str
    default: localhost
  base:
    description: Where relative paths start.
    type: path
    default: .
  outcome:
    description: How the task file ended. With it, the lease is released and the folder is wiped.
    type: str
    choices: [success, failure]
  profile:
    description: The cluster profile. It is required.
    type: str
  command:
    description: "The command: a text for /bin/sh, or a list of words. It starts in the playbook's folder."
    type: raw
  tasks:
    description: A task file, in place of a command. A relative path starts at the playbook, here and below.
    type: str
  org:
    description: The organisation that the job belongs to. It is required, but for a Konflux tenant.
    type: str
  repo:
    description: The job's repository in that organisation.
    type: str
  branch:
    description: The job's branch. It decides on IP pools, and on a set's exceptions.
    type: str
  variant:
    description: The job's variant, for a set's exceptions.
    type: str
  test:
    description: The job's name, for a set's exceptions.
    type: str
  tenant:
    description: The job's Konflux tenant, in place of an organisation.
    type: str
  tenant_cluster:
    description: The Konflux cluster that the tenant runs on.
    type: str
  count:
    description: How many resources to lease, all or none.
    type: int
    default: 1
  wait:
    description: How long to wait in the queue for them, as 90, 10m or 1h30m.
    type: str
    default: 30m
  ttl:
    description: How long the lease lasts after its last renewal. At least 4 s.
    type: str
    default: 5m
  timeout:
    description: How long the command or the task file may take. At most 30 days.
    type: str
    default: 4h
  release:
    description: "What the resources become: free, dirty or dirty_on_failure."
    type: str
    default: free
    choices: [free, dirty, dirty_on_failure]
  env:
    description: More environment variables. They show at -vvv, so keep secrets in the profile.
    type: dict
  pass_env:
    description: Names of the controller's environment variables that the job gets, beyond PATH and a few others.
    type: list
    elements: str
  shared_dir:
    description: A folder for SHARED_DIR, which is kept. By default, a private one that is wiped.
    type: str
  kubeconfig:
    description: A file for KUBECONFIG. By default, the secret's key kubeconfig, if it has one.
    type: str
  image_format:
    description: IMAGE_FORMAT. By default, the profile's.
    type: str
  cluster:
    description: A registered cluster on which to run the command as a pod.
    type: str
  image:
    description: That pod's image.
    type: str
  namespace:
    description: That pod's namespace.
    type: str
  node_selector:
    description: Labels that the pod's node must have.
    type: dict
  limits:
    description: The limits of the pod's step, by resource, such as nvidia.com/gpu or memory.
    type: dict
  run_as_user:
    description: The user id of the pod's step. By default, the image's.
    type: int
"""

EXAMPLES = r"""
- name: Run a command under a profile
  accelfleet.core.internal.profile_step:
    folder: "{{ made.path }}"
    playbook: "{{ made.playbook }}"
    profile: aws
    org: openshift
    command: make e2e
"""

RETURN = r"""
rc:
  description: The command's exit status.
  returned: once the command has run
  type: int
stdout:
  description: The end of its output, with the secret's values masked.
  returned: once the command has run
  type: str
stderr:
  description: The same of its errors.
  returned: once the command has run
  type: str
lease:
  description: The lease's C(type), C(names), C(owner) and C(request).
  returned: once it was taken
  type: dict
ip_lease:
  description: The same of the IP pool's lease, or null.
  returned: once the lease was taken
  type: dict
environment:
  description: The variables that were set.
  returned: once the lease was taken
  type: dict
withheld:
  description: The names of the controller's variables that are emptied for the tasks.
  returned: with O(tasks), once the lease was taken
  type: list
  elements: str
tasks:
  description: The task file that is to run now, or null.
  returned: success
  type: str
"""

import signal
import threading
from functools import partial
from pathlib import Path
from typing import Any

from ...module_utils._base import run_directory
from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.profile_run import run
from ...module_utils._roles.profile_run.request import read_request
from ...module_utils._roles.profile_run.run_folder import RunFolder
from ...module_utils._store.opening import open_store
from ...module_utils._store_module import HOST_STORE_OPTIONS, STORE_OPTIONS, store_choice

ARGUMENT_SPEC = {
    "folder": {"type": "path", "required": True},
    "playbook": {"type": "int", "required": True},
    "host": {"type": "str", "default": "localhost"},
    "base": {"type": "path", "default": "."},
    "outcome": {"type": "str", "choices": ["success", "failure"]},
    "profile": {"type": "str"},
    "command": {"type": "raw"},
    "tasks": {"type": "str"},
    "org": {"type": "str"},
    "repo": {"type": "str"},
    "branch": {"type": "str"},
    "variant": {"type": "str"},
    "test": {"type": "str"},
    "tenant": {"type": "str"},
    "tenant_cluster": {"type": "str"},
    "count": {"type": "int", "default": 1},
    "wait": {"type": "str", "default": "30m"},
    "ttl": {"type": "str", "default": "5m"},
    "timeout": {"type": "str", "default": "4h"},
    "release": {"type": "str", "default": "free", "choices": ["free", "dirty", "dirty_on_failure"]},
    "env": {"type": "dict"},
    "pass_env": {"type": "list", "elements": "str", "no_log": False},
    "shared_dir": {"type": "str"},
    "kubeconfig": {"type": "str"},
    "image_format": {"type": "str"},
    "cluster": {"type": "str"},
    "image": {"type": "str"},
    "namespace": {"type": "str"},
    "node_selector": {"type": "dict"},
    "limits": {"type": "dict"},
    "run_as_user": {"type": "int"},
    **HOST_STORE_OPTIONS,
    **STORE_OPTIONS,
}

_CANCELLED = threading.Event()


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    # Not one open store, as in other modules: the renewer, a thread or a process, needs its own.
    opener = partial(open_store, *store_choice(options), check_mode=check_mode)
    folder = RunFolder(Path(options["folder"]), options["playbook"], _CANCELLED)
    goes_on = False
    try:
        if options["outcome"]:
            failed = options["outcome"] == "failure"
            return Outcome({}, True, warnings=run.end_tasks(opener, folder, options["release"], failed))
        request = read_request(options)
        if check_mode:
            run.check(opener, request)
            return Outcome({"rc": 0, "stdout": "", "stderr": "", "lease": None, "tasks": None}, True)
        if request.tasks:
            result = run.begin_tasks(opener, request, folder, options["host"])
            goes_on = True
            return Outcome(result | {"tasks": str(request.tasks)}, True)
        result, warnings = run.run_command(opener, request, folder, options["host"])
        return Outcome(result | {"tasks": None}, True, warnings=warnings)
    finally:
        if not goes_on:
            run_directory.wipe(folder.path)


def main() -> None:
    # A job that is cancelled still stops its command with care, and gives its lease or its place in the queue back.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: _CANCELLED.set())
    run_module(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
