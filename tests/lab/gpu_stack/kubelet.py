"""The kubelet's part in the life of a pod. Nothing is run."""

from contextlib import suppress
from datetime import UTC, datetime

from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Conflict, NotFound

_CONDITIONS = ("PodScheduled", "Initialized", "ContainersReady", "Ready")


def path_of(pod):
    return "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])


def is_ending(pod):
    return "deletionTimestamp" in pod["metadata"]


def tend(client, pod):
    """Both writes name what was seen, so they spare a newer status and a new pod of the same name."""
    with suppress(NotFound, Conflict):
        if is_ending(pod):
            client.delete(path_of(pod), gracePeriodSeconds=0, uid=pod["metadata"]["uid"])
        elif pod["status"]["phase"] == "Pending":
            seen = {"resourceVersion": pod["metadata"]["resourceVersion"]}
            client.merge_patch(f"{path_of(pod)}/status", {"metadata": seen, "status": _running(pod)})


def _running(pod):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    started = {"ready": True, "started": True, "restartCount": 0, "state": {"running": {"startedAt": now}}}
    return {
        "phase": "Running",
        "startTime": now,
        "conditions": [{"type": kind, "status": "True", "lastTransitionTime": now} for kind in _CONDITIONS],
        "containerStatuses": [
            {"name": each["name"], "image": each["image"], "imageID": "", **started}
            for each in pod["spec"]["containers"]
        ],
    }
