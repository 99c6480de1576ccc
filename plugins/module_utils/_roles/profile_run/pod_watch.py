"""One step's Job on a cluster: making it, following it to its end, and removing it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from ..._base.errors import FleetError, InvalidInput, NotFound, Refused, Timeout, Unreachable
from ..._base.polling import poll
from ..._clusters.access.purposes import ADD_PURPOSE
from ..._kube import pods
from ..._kube.client import Client, is_forbidden
from ..._kube.objects import Manifest, path_of
from ..._registry.internet.probe import one_line
from .pod_job import CLIENT, GRACE_SECONDS, LABEL, NO_TUNNEL, STEP, PodPlace, owned_by
from .pod_logs import last_words, step_log
from .step import Ended, Step

_QUICK_POLL, _SLOW_POLL = 0.1, 2.0
# A client that ends with the step may be reported a moment before it.
_REPORT_LAG = 2.0
_CLIENT_FAREWELL = 4.0
_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_HOPELESS = (*_NO_IMAGE, "CreateContainerConfigError", "CreateContainerError")
_NOT_RUN = ("StartError", "ContainerCannotRun")
_ENFORCE = "pod-security.kubernetes.io/enforce"


class _ClientDied(FleetError):
    """No Unreachable, which is waited out."""

    code = Unreachable.code


class PodWatch:
    """`verdict` waits for the caller's next word: None to go on, or why the step must be stopped."""

    def __init__(
        self, client: Client, step: Step, place: PodPlace, job: Manifest, verdict: Callable[[], str | None]
    ) -> None:
        self._client, self._step, self._place, self._job, self._verdict = client, step, place, job, verdict
        self._name = job["metadata"]["name"]
        self._title = f"{place.namespace}/{self._name}"
        self._core = f"/api/v1/namespaces/{place.namespace}"
        self._start = self._pushed = time.monotonic()
        self._first_seen: dict[str, float] = {}
        self._pod: Manifest | None = None
        self._may_exist = False

    def run(self, secret: Manifest) -> Ended:
        try:
            self._create(secret)
            with _needs("jobs"):
                ended = self._follow()
        except FleetError as error:
            if left := self._remove():
                error.args = (f"{error} {left}",)
            raise
        except BaseException:
            self._remove()
            raise
        return replace(ended, stderr="\n".join(filter(None, (ended.stderr, self._remove()))))

    def _create(self, secret: Manifest) -> None:
        try:
            # A login that could not follow the Job, or give it its files, makes none.
            with _needs("jobs"):
                self._pods()
            with _needs("secrets"):
                self._client.create(f"{self._core}/secrets?dryRun=All", {**secret, "data": {}})
            self._may_exist = True
            with _needs("jobs"):
                job = self._client.create(path_of(self._job).rpartition("/")[0], self._job)
        except NotFound:
            raise NotFound(f"The cluster has no namespace {self._place.namespace}. Name one that exists.") from None
        except Refused as error:
            self._may_exist &= error.details.get("http_status") not in (400, 401, 403, 422)
            if error.details.get("http_status") in (400, 422):
                raise InvalidInput(f"The cluster does not accept the step's pod. {error}") from None
            raise
        # Second, so that it is never without an owner. The kubelet waits for it.
        self._client.create(f"{self._core}/secrets", owned_by(secret, job))

    def _follow(self) -> Ended:
        slowest = min(_SLOW_POLL, self._place.unattended / 6)
        while not (reason := self._verdict()):
            try:
                if ended := self._look():
                    return ended
                self._push_deadline()
            except Unreachable as error:
                if time.monotonic() - self._pushed > self._place.unattended + GRACE_SECONDS:
                    raise Unreachable(f"The step {self._title} was out of reach for too long. {error}") from None
            time.sleep(min(max((time.monotonic() - self._start) / 50, _QUICK_POLL), slowest))
        return self._ended(None, reason)

    def _push_deadline(self) -> None:
        """The dead man's switch. The Job began after our clock did, so it gets no less than it is meant to."""
        now = time.monotonic()
        if now - self._pushed > self._place.unattended / 6:
            seconds = math.ceil(now - self._start) + self._place.unattended
            with suppress(NotFound):  # The next look tells.
                self._client.merge_patch(path_of(self._job), {"spec": {"activeDeadlineSeconds": seconds}})
            self._pushed = now

    def _look(self) -> Ended | None:
        found = self._pods()
        if not found or "deletionTimestamp" in found[0]["metadata"]:
            job = self._client.find(path_of(self._job))
            if job and any(each.get("reason") == "DeadlineExceeded" for each in job["status"].get("conditions", [])):
                return self._ended(
                    None, f"the cluster heard nothing from this controller for {self._place.unattended} s"
                )
            if found or self._pod or not job or job["status"].get("failed"):
                return self._ended(None, f"the pod of {self._title} was deleted or evicted")
            self._check_admission(tried="startTime" in job["status"])
            return None
        pod = self._pod = found[0]
        step, client = _state(pod, STEP), _state(pod, CLIENT)
        if pod["status"].get("phase") == "Failed" and (said := pod["status"].get("message")):
            return self._ended(None, f"its node ended the pod: {one_line(said)}")
        if "terminated" in step:
            return self._finished(pod, step["terminated"], client.get("terminated"))
        self._check_start(pod)
        if self._lasts("client's end", "terminated" in client, _REPORT_LAG):
            raise self._client_died(pod, client["terminated"])
        if self._step.timeout and self._lasts("run", "running" in step, self._step.timeout):
            return self._ended(None, f"it ran past its timeout of {self._step.timeout:g} s")
        return None

    def _finished(self, pod: Manifest, step: Mapping[str, Any], client: Mapping[str, Any] | None) -> Ended:
        if step.get("reason") in _NOT_RUN:
            raise self._not_started(f"{step.get('message')}. Its image needs /bin/sh")
        no_tunnel = str(step.get("message")).strip() == NO_TUNNEL
        # The times are in whole seconds, and sort as text.
        if client and (no_tunnel or (step["exitCode"] and str(client["finishedAt"]) < str(step["finishedAt"]))):
            raise self._client_died(pod, client)
        if no_tunnel and self._step.vpn:
            self._check_start(pod)
            raise Timeout(
                f"The VPN client did not create /tmp/vpn/up within its wait_timeout of {self._step.vpn.wait_timeout:g} "
                f"s. Check its server, or raise wait_timeout in vpn.yaml. {last_words(self._client, pod, self._step)}"
            )
        if self._step.vpn:
            with suppress(FleetError):
                poll(self._pods, _clients_ended, _CLIENT_FAREWELL, _QUICK_POLL * 2)
        return self._ended(step["exitCode"], None, "It ran out of memory." * (step.get("reason") == "OOMKilled"))

    def _check_admission(self, *, tried: bool) -> None:
        """The job controller says why it makes no pod in an event alone, which the purpose jobs may not read."""
        namespace = self._place.namespace
        if not tried and time.monotonic() - self._start < self._place.start_timeout:
            return
        level, late = None, time.monotonic() - self._start > self._place.schedule_timeout
        with suppress(Refused):
            level = self._client.get(self._core)["metadata"].get("labels", {}).get(_ENFORCE)
        if self._step.vpn and level in ("baseline", "restricted"):
            why = f"Pod Security is {level} in {namespace}, which refuses the VPN's client NET_ADMIN and /dev/net/tun"
            why += f". Use a namespace with the label {_ENFORCE}=privileged"
        elif level == "restricted" and not self._place.run_as_user:
            why = f"Pod Security is restricted in {namespace}. "
            why += "Name a user other than root in profile_run_run_as_user, or another namespace"
        elif late:
            why = "Kubernetes made no pod" + (
                pods.last_warning(self._client, namespace, self._name)
                or f". A quota or an admission rule may have refused it: `kubectl -n {namespace} get events` tells, "
                "and so does this message if the login has the purpose events"
            )
        else:
            return
        if not self._pods():
            raise self._not_started(why)

    def _check_start(self, pod: Manifest) -> None:
        states = [_state(pod, each) for each in ((CLIENT, STEP) if self._step.vpn else (STEP,))]
        for waiting in (state.get("waiting", {}) for state in states):
            if (reason := waiting.get("reason")) in _HOPELESS:
                advice = ". Name an image that the nodes can pull" if reason in _NO_IMAGE else ""
                raise self._not_started(f"{reason}: {str(waiting.get('message', '')).rstrip('.')}{advice}")
        if all("running" in state or "terminated" in state for state in states):
            return
        unplaced = pods.condition(pod, "PodScheduled").get("status") == "False"
        if time.monotonic() - self._start > (self._place.schedule_timeout if unplaced else self._place.start_timeout):
            # Without the containers' states, lest it quote the client's log.
            status = {key: value for key, value in pod["status"].items() if key != "containerStatuses"}
            raise self._not_started(pods.explain(self._client, {**pod, "status": status}))

    def _client_died(self, pod: Manifest, ended: Mapping[str, Any]) -> FleetError:
        if ended.get("reason") in _NOT_RUN:
            return self._not_started(f"{ended.get('message')}. The VPN's image needs bash")
        return _ClientDied(
            f"The VPN client ended with status {ended['exitCode']}, so the command could not go on. "
            f"Check its script and its server. {last_words(self._client, pod, self._step)}"
        )

    def _not_started(self, why: str) -> Refused:
        return Refused(f"The step {self._title} did not start: {one_line(why).rstrip('.')}.")

    def _ended(self, rc: int | None, stopped: str | None, cause: str = "") -> Ended:
        state = _state(self._pod, STEP) if self._pod else {}
        has_log = "running" in state or "terminated" in state
        log, remark = step_log(self._client, self._pod) if self._pod and has_log else ("", "")
        return Ended(rc, log, f"{cause} {remark}".strip(), stopped)

    def _remove(self) -> str:
        """Says what may be left. It waits, since the lease must cover the pod for as long as that runs."""

        def gone() -> bool:
            for path in (path_of(self._job), f"{self._core}/secrets/{self._name}"):
                with suppress(NotFound):
                    self._client.delete(path, propagationPolicy="Background")
            return not self._pods()

        try:
            if not self._may_exist or poll(gone, bool, GRACE_SECONDS * 3, _QUICK_POLL * 2):
                return ""
            why = "Its node has not confirmed that it ended."
        except FleetError as error:
            why = str(error)
        return f"The Job {self._title} or its pod may still be there. Kubernetes removes both by itself. {why}"

    def _lasts(self, what: str, holds: bool, seconds: float) -> bool:
        return holds and time.monotonic() - self._first_seen.setdefault(what, time.monotonic()) > seconds

    def _pods(self) -> list[dict[str, Any]]:
        return list(self._client.items(f"{self._core}/pods", labelSelector=f"{LABEL}={self._name}"))


@contextmanager
def _needs(purpose: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        if not is_forbidden(error):
            raise
        said = f"The cluster's login needs the purpose {purpose}. {ADD_PURPOSE} {error}"
        raise Refused(said, **error.details) from None


def _clients_ended(found: list[dict[str, Any]]) -> bool:
    return all("running" not in _state(pod, CLIENT) for pod in found)


def _state(pod: Manifest, container: str) -> Mapping[str, Any]:
    statuses = pod["status"].get("containerStatuses", [])
    return next((each.get("state", {}) for each in statuses if each["name"] == container), {})
