"""Running the probe on a cluster, within its time, and removing it."""

from __future__ import annotations

import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from ..._base.errors import FleetError, NotFound, Refused, Timeout
from ..._base.polling import poll
from ..._kube import pods
from ..._kube.client import Client, is_forbidden
from ..._kube.objects import Manifest, path_of
from .probe import CONTAINER, LABEL, LONGEST_SECONDS, NOT_STARTED, Result, full_quotas, one_line, result_of

# Shares of the timeout. A pod that cannot be made or placed gets the first to recover. Then come the ends of the wait
# for the pod, of reading what it saw, and of the clean-up. The rest is for Ansible and the store.
_GRACE, _WAIT, _READ, _CLEAN_UP = 0.12, 0.7, 0.8, 0.95
_POLL_SECONDS = 0.25
_LONGER = f"a longer timeout (at most {LONGEST_SECONDS})"
_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_HOPELESS = (*_NO_IMAGE, "CreateContainerConfigError", "CreateContainerError")


class _OutOfTime(BaseException):
    """No Exception, so that nothing on its way takes it for a failure that it may pass over."""


class ProbeRun:
    """For the main thread only, since an alarm holds it to its time however slowly the API answers."""

    def __init__(self, client: Client, job: Manifest) -> None:
        self.warnings: list[str] = []
        self._client, self._job = client, job
        self._name, self._namespace = job["metadata"]["name"], job["metadata"]["namespace"]
        self._start, self._seconds = time.monotonic(), int(job["spec"]["activeDeadlineSeconds"])
        self._may_exist = False

    def result(self) -> Result:
        try:
            with self._until(_READ):
                return self._create() or self._read(self._await_pod())
        finally:
            if self._may_exist:
                self._clean_up()

    def _create(self) -> Result | None:
        """A result only if the Job is not admitted."""
        if not self._client.exists(f"/api/v1/namespaces/{self._namespace}"):
            raise NotFound(f"There is no namespace {self._namespace}. Name one that exists.")
        # A login that could not follow the Job makes none.
        self._pods()
        self._may_exist = True
        try:
            self._client.create(path_of(self._job).rpartition("/")[0], self._job)
        except Refused as error:
            status = error.details.get("http_status")
            self._may_exist = status not in (400, 401, 403, 422)
            if status not in (400, 403, 422) or is_forbidden(error):
                raise
            return Result(NOT_STARTED, one_line(str(error)))
        return None

    def _await_pod(self) -> Manifest | None:
        grace_ends = time.monotonic() + self._seconds * _GRACE

        def decided(found: list[dict[str, Any]]) -> bool:
            if not found:
                # Until the Job has a start time, its controller is only slow.
                tried = time.monotonic() > grace_ends and "startTime" in self._client.get(path_of(self._job))["status"]
                return tried and not self._pods()
            if pods.condition(found[0], "PodScheduled").get("status") == "False":
                return time.monotonic() > grace_ends
            state = _state(found[0])
            hopeless = state.get("waiting", {}).get("reason") in _HOPELESS
            return hopeless or "terminated" in state or found[0]["status"].get("phase") == "Failed"

        return next(iter(poll(self._pods, decided, self._left(_WAIT), _POLL_SECONDS)), None)

    def _read(self, pod: Manifest | None) -> Result:
        if not pod:
            return Result(NOT_STARTED, one_line(f"Kubernetes made no pod{self._why_no_pod()}"))
        state, node = _state(pod), pod["spec"].get("nodeName")
        if ended := state.get("terminated"):
            return result_of(ended, ended.get("message") or self._log(pod), node)
        if "running" in state:
            remedy = f"Run again, as the node now has the image, or with {_LONGER}."
            return Result(NOT_STARTED, f"The pod started too late to finish on {node}. {remedy}", node)
        why = one_line(pods.explain(self._client, pod)).rstrip(".")
        if not node:
            remedy = "It needs a ready Linux node with room, and with no taint but nvidia.com/gpu."
        elif state.get("waiting", {}).get("reason") in _NO_IMAGE:
            remedy = f"Set image to a copy that the nodes can pull. It was on the node {node}."
        else:
            remedy = (
                f"Check the kubelet, container runtime and pod network of the node {node}: "
                f"`kubectl describe node {node}`. If it is only slow to pull the image, run again with {_LONGER}."
            )
        return Result(NOT_STARTED, f"The {why}. {remedy}", node)

    def _log(self, pod: Manifest) -> str:
        """It only adds detail, so a kubelet that the API server cannot reach must not cost the result."""
        with suppress(FleetError), self._until(_READ):
            path = f"/api/v1/namespaces/{self._namespace}/pods/{pod['metadata']['name']}/log"
            return self._client.text(path, container=CONTAINER, limitBytes=4096)
        return ""

    def _why_no_pod(self) -> str:
        """The job controller says why in an event alone, which the purpose jobs may not read."""
        if said := pods.last_warning(self._client, self._namespace, self._name):
            return said
        with suppress(Refused):
            if full := full_quotas(self._client.items(f"/api/v1/namespaces/{self._namespace}/resourcequotas")):
                return f": {'; '.join(full)}. Choose another namespace."
        return (
            f". An admission rule may have refused it: `kubectl -n {self._namespace} get events` tells, "
            "and so does this check once events is added to the purposes that the login has, or to onboard_purposes."
        )

    def _clean_up(self) -> None:
        def gone() -> bool:
            with suppress(NotFound):
                self._client.delete(path_of(self._job), propagationPolicy="Background")
            return not self._pods()

        try:
            with self._until(_CLEAN_UP):
                poll(gone, bool, self._seconds, _POLL_SECONDS / 2)
        except FleetError as error:
            self.warnings.append(
                f"The Job {self._namespace}/{self._name} or its pod may still be there. Kubernetes removes both by "
                f"itself. {error}"
            )

    def _pods(self) -> list[dict[str, Any]]:
        selector = f"{LABEL}={self._name}"
        return list(self._client.items(f"/api/v1/namespaces/{self._namespace}/pods", labelSelector=selector))

    def _left(self, share: float) -> float:
        return self._start + self._seconds * share - time.monotonic()

    @contextmanager
    def _until(self, share: float) -> Iterator[None]:
        def ring(*_: object) -> None:
            raise _OutOfTime

        previous = signal.signal(signal.SIGALRM, ring)
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, max(self._left(share), 0.001))
                yield
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except _OutOfTime:
            raise Timeout(f"The API at {self._client.url} was too slow for a check of {self._seconds} s.") from None
        finally:
            signal.signal(signal.SIGALRM, previous)


def _state(pod: Manifest) -> Mapping[str, Any]:
    """By name, since a mesh may have added containers."""
    statuses = pod["status"].get("containerStatuses", [])
    return next((each.get("state", {}) for each in statuses if each["name"] == CONTAINER), {})
