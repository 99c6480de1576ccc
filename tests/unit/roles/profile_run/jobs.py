"""A store with a profile, and the role's module called in this process."""

import os
import time
from pathlib import Path

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.accelfleet.core.plugins.module_utils._base import run_directory
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools.records import stored_pool
from ansible_collections.accelfleet.core.plugins.modules.internal import profile_step

ACCESS_KEY = "wJalrXUtnFEMI-K7MDENG-bPxRfiCY"
SECRET = {
    ".awscred": f"[default]\naws_access_key_id=AKIAIOSFODNN7\naws_secret_access_key = {ACCESS_KEY}\n",
    "kubeconfig": "token: sha256~0123456789\n",
}
EAST, WEST = "us-east-1--aws-quota-slice-0", "us-west-2--aws-quota-slice-0"


def add_profile(fleet, name="aws", names=(EAST,), secret=SECRET, **options):
    fleet.fleet_store()
    fleet.fleet_secret(name=f"cluster-secrets-{name}", data=secret)
    fleet.lease_pool(type=f"{name}-quota-slice", names=list(names))
    fleet.cluster_profile(name=name, cluster_type=name, **options)


def pool(fleet, type_="aws-quota-slice"):
    with fleet.opened() as store:
        return stored_pool(store, type_)


def run(fleet, check_mode=False, **options):
    """The result, or the failure's details with its `code` and `msg`."""
    folder = run_directory.create(os.getpid())
    given = {"folder": str(folder), "playbook": os.getpid(), "base": str(fleet.folder), "profile": "aws", "org": "acme"}
    checked = ArgumentSpecValidator(profile_step.ARGUMENT_SPEC).validate(fleet.options | given | options)
    assert checked.error_messages == []
    try:
        outcome = profile_step.act(checked.validated_parameters, check_mode)
        return {**outcome.values, "code": None, "warnings": outcome.warnings}
    except FleetError as error:
        return {**error.details, "code": error.code, "msg": str(error)}
    finally:
        assert not folder.exists()


def role(**variables):
    named = {f"profile_run_{name}": value for name, value in {"profile": "aws", "org": "acme", **variables}.items()}
    return {"ansible.builtin.include_role": {"name": "accelfleet.core.profile_run"}, "vars": named}


def until(condition):
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def processes_with(text):
    """Those whose environment holds the text. A zombie has none."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            if text.encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found
