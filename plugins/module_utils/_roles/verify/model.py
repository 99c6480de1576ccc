"""What `verify` is asked, and what it finds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from ..._base.errors import InvalidInput
from ..._base.names import is_subdomain, shown

Json = Mapping[str, Any]

PODS, LOGS, EXEC, POD_TO_POD, PACKET_SIZE = "pods", "logs", "exec", "pod_to_pod", "packet_size"
SERVICE, DNS, OUTSIDE_DNS, API = "service", "dns", "outside_dns", "api"
HOST_TO_SERVICE, NETWORK_POLICY, CUDA, GPU_ISOLATION = "host_to_service", "network_policy", "cuda", "gpu_isolation"
IP_FORWARD = "ip_forward"
# Those that the probes in a node's pods answer.
PROBED = (POD_TO_POD, PACKET_SIZE, SERVICE, DNS, API, HOST_TO_SERVICE, NETWORK_POLICY)
# Ordinary pods can work though these do not pass, so they fail no node.
_ONLY_WARN = (HOST_TO_SERVICE, NETWORK_POLICY, IP_FORWARD)


@dataclass(frozen=True)
class Settings:
    """`timeout` is for pods and devices to come up, and `patience` for a probe that fails to pass after all."""

    namespace: str = "kube-system"
    image: str | None = None
    cuda_image: str | None = None
    outside_name: str | None = None
    timeout: float = 300
    patience: float = 60

    @classmethod
    def of(cls, options: Json) -> Settings:
        texts = {name: (options[name] or "").strip() for name in ("namespace", "image", "cuda_image", "outside_name")}
        for name in ("namespace", "outside_name"):
            if texts[name] and not is_subdomain(texts[name].lower().removesuffix(".")):
                raise InvalidInput(f"verify_{name} is {shown(texts[name])}. Use letters, digits, '-' and '.'.")
        if options["timeout"] < 1 or options["patience"] < 0:
            raise InvalidInput("verify_timeout must be at least 1, and verify_patience at least 0.")
        given = {name: text for name, text in texts.items() if text}
        return cls(**given, timeout=options["timeout"], patience=options["patience"])

    @property
    def probed(self) -> tuple[str, ...]:
        return (*PROBED, *((OUTSIDE_DNS,) if self.outside_name else ()))


class Check(TypedDict):
    """`passed` is None for what could not be tried, and `problem` then says why. `cause` is a stable word."""

    name: str
    passed: bool | None
    warning: bool
    cause: str | None
    problem: str | None
    remedy: str | None


def passed(name: str) -> Check:
    return Check(name=name, passed=True, warning=False, cause=None, problem=None, remedy=None)


def failed(name: str, cause: str, problem: str, remedy: str) -> Check:
    return Check(name=name, passed=False, warning=name in _ONLY_WARN, cause=cause, problem=problem, remedy=remedy)


def untried(name: str, cause: str, problem: str, remedy: str | None = None) -> Check:
    return Check(name=name, passed=None, warning=False, cause=cause, problem=problem, remedy=remedy)


def after(name: str, earlier: str) -> Check:
    return untried(name, "depends", f"the check {earlier} did not pass")


def is_failure(check: Check) -> bool:
    return check["passed"] is False and not check["warning"]
