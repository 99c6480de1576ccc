"""Running a step as a pod on a cluster."""

from __future__ import annotations

import os
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from ..._base.errors import InvalidInput, Refused
from ..._capacity.admission import refusals, steered, terms_on
from ..._capacity.pod_security import PRIVILEGED, breaks
from ..._kube.client import Client, is_forbidden
from ..._kube.objects import Manifest
from ..._kube.tenancy import POD_SECURITY_LABEL
from .pod_job import MOST_BYTES, PodPlace, job_for, secret_for
from .pod_watch import PodWatch
from .step import Ended, Step

__all__ = ["PodPlace", "run_in_pod"]

_TICK_SECONDS = 0.1
_MOST_SHARED_FILES = 1000


def run_in_pod(client: Client, step: Step, place: PodPlace, tick: Callable[[], str | None]) -> Ended:
    """Raises if the pod cannot start. `stdout` is the step's log, and `stderr` has remarks on it and on the clean-up.

    The API is spoken to from a second thread, so that a slow answer cannot keep `tick` from renewing the lease.
    """
    name, shared = f"accelfleet-step-{uuid.uuid4().hex[:12]}", _shared_files(step.shared_dir)
    job, secret = job_for(step, shared, name, place), secret_for(step, shared, name, place.namespace)
    if reason := tick():
        return Ended(None, "", "", reason)
    ticked = threading.Event()

    def verdict() -> str | None:
        # While tick hangs, the lease is not renewed, and so the Job's deadline is not pushed on either.
        if not reason:
            ticked.wait()
            ticked.clear()
        return reason

    with ThreadPoolExecutor(1) as thread:
        try:
            ended = thread.submit(
                lambda: PodWatch(client, step, place, _within_grant(client, job), verdict).run(secret)
            )
            while wait([ended], _TICK_SECONDS).not_done:
                said = tick()
                reason = reason or said
                ticked.set()
        finally:
            reason = reason or "the run was interrupted"
            ticked.set()
    return ended.result()


def _within_grant(client: Client, job: Manifest) -> Manifest:
    """In a project, the pod selects the pool and its model itself, since the cluster may not be able to steer it."""
    name, template = job["metadata"]["namespace"], job["spec"]["template"]
    try:
        namespace = client.find(f"/api/v1/namespaces/{name}")
    except Refused as error:
        if not is_forbidden(error):
            raise
        return job
    if not (terms := terms_on(namespace)):
        return job
    spec, level = steered(template["spec"], terms), namespace["metadata"]["labels"].get(POD_SECURITY_LABEL, PRIVILEGED)
    faults = list(refusals(spec, terms))
    if broken := breaks(spec, level):
        faults.append(f"breaks the Pod Security level {level} ({', '.join(broken)}), which pod_security sets")
    if faults:
        raise Refused(
            f"The project {name} would refuse the step's pod: it {' and '.join(faults)}. "
            "Change the step, or the grant with project_quota."
        )
    return {**job, "spec": {**job["spec"], "template": {**template, "spec": spec}}}


def _shared_files(folder: Path) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    room = MOST_BYTES
    for path in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
        if not path.is_file():
            continue
        room -= path.stat().st_size
        if room < 0 or len(files) == _MOST_SHARED_FILES:
            raise InvalidInput(
                f"SHARED_DIR ({folder}) holds more than a pod can be given, which is {_MOST_SHARED_FILES:,} files "
                f"and {MOST_BYTES:,} bytes. Put large files in the step's image."
            )
        try:
            files[str(path.relative_to(folder))] = path.read_bytes()
        except OSError as error:
            raise InvalidInput(f"{path} in SHARED_DIR cannot be read: {error.strerror}.") from None
    return files
