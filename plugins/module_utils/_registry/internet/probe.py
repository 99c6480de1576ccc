"""The probe of internet access: the Job that runs curl, and what its end means."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..._base.quantities import quantity
from ..._kube.objects import Manifest

REACHED, NO_ROUTE_OUT, NOT_STARTED = "reached", "no_route_out", "not_started"
SHORTEST_SECONDS, LONGEST_SECONDS = 5, 90
LABEL, CONTAINER = "accelfleet.io/internet-check", "probe"
_REQUESTS, _LIMITS = {"cpu": "10m", "memory": "16Mi"}, {"cpu": "200m", "memory": "64Mi"}
_NOBODY = 65534
_REPORT = re.compile(r"^status=(\d{3}) certificate=(\d+)$", re.MULTILINE)
# curl's exit codes that tell of the network. Any other is a fault of the probe's own.
_NETWORK_FAULTS = {
    5: "The proxy's name was not resolved",
    6: "The name was not resolved",
    7: "No connection came about",
    28: "No answer came in time",
    35: "The TLS handshake was broken off",
    **dict.fromkeys((1, 8), "What answered does not speak HTTP"),
    **dict.fromkeys((16, 52, 55, 56, 92), "The connection ended without an answer"),
}


@dataclass(frozen=True)
class Probe:
    url: str = "https://huggingface.co/"
    image: str = "quay.io/curl/curl:8.17.0"
    namespace: str = "default"
    timeout: int = LONGEST_SECONDS
    proxy: str | None = None


@dataclass(frozen=True)
class Result:
    outcome: str
    saw: str
    node: str | None = None


def job_for(probe: Probe, name: str, pull_secret: str | None, *, openshift: bool) -> Manifest:
    """It meets the restricted profile, and Kubernetes removes it even if we never come back."""
    arguments = [
        *("--disable", "--silent", "--show-error", "--globoff", "--head", "--output", "/dev/null"),
        # Nothing is sent or kept, so a certificate that does not pass is only remarked on.
        *("--insecure", "--write-out", r"\nstatus=%{http_code} certificate=%{ssl_verify_result}\n"),
        *("--max-time", f"{probe.timeout / 5:g}"),
        *(("--proxy", probe.proxy) if probe.proxy else ()),
        *("--url", probe.url),
    ]
    container = {
        "name": CONTAINER,
        "image": probe.image,
        "command": ["curl"],
        # Kubelet would put the environment's values in for $(NAME).
        "args": [argument.replace("$", "$$") for argument in arguments],
        "resources": {"requests": _REQUESTS, "limits": _LIMITS},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    # OpenShift picks the user from the namespace's range, and refuses any other.
    user = {} if openshift else {"runAsUser": _NOBODY, "runAsGroup": _NOBODY}
    pod = {
        "containers": [container],
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 0,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}, **user},
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
        "imagePullSecrets": [{"name": pull_secret}] if pull_secret else [],
    }
    labels = {"app.kubernetes.io/managed-by": "accelfleet", LABEL: name}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": probe.namespace, "labels": labels},
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": probe.timeout,
            "ttlSecondsAfterFinished": 30,
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }


def result_of(ended: Mapping[str, Any], output: str, node: str | None) -> Result:
    """From a container's `terminated` state. Its exit code decides even where its output could not be read."""
    code, report = ended.get("exitCode"), _REPORT.search(output)
    if report and int(report[1]):
        doubt = " Its certificate is not trusted, so a proxy or a portal may have answered." if int(report[2]) else ""
        return Result(REACHED, f"The server answered with HTTP {report[1]}.{doubt}", node)
    if code == 0:
        return Result(REACHED, "The server answered.", node)
    said = one_line(_REPORT.sub("", output))
    # Exit code 1 is also that of an image for another processor.
    if code in _NETWORK_FAULTS and (report or (code != 1 and not said)):
        return Result(NO_ROUTE_OUT, f"{_NETWORK_FAULTS[code]}: {said or f'curl ended with {code}'}", node)
    why = one_line(f"{ended.get('reason', 'Error')}, exit code {code}. {said}")
    return Result(NOT_STARTED, f"curl did not run to its end: {why}", node)


def full_quotas(quotas: Iterable[Manifest]) -> list[str]:
    """The lines of a namespace's ResourceQuotas that leave no room for the probe's pod."""
    needs = {
        **dict.fromkeys(("pods", "count/pods"), "1"),
        **{f"{prefix}{name}": amount for name, amount in _REQUESTS.items() for prefix in ("", "requests.")},
        **{f"limits.{name}": amount for name, amount in _LIMITS.items()},
    }
    lines = []
    for quota in quotas:
        status = quota.get("status", {})
        for name, hard in status.get("hard", {}).items():
            used = status.get("used", {}).get(name, "0")
            if name in needs and quantity(used) + quantity(needs[name]) > quantity(hard):
                lines.append(f"the quota {quota['metadata']['name']} has {used} of {hard} {name} in use")
    return lines


def one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text[:4000]).split())[:1000]
