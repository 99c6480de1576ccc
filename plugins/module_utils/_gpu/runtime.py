"""How a pod gets to NVIDIA's container runtime, and whom that runtime obeys."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._base.findings import Finding
from .._node.facts.model import NodeFacts

# The keys of K3s's config that bear on it.
K3S_KEYS = ("docker", "container-runtime-endpoint", "default-runtime")
_BY_MOUNTS = "accept-nvidia-visible-devices-as-volume-mounts"
_BY_VARIABLE = "accept-nvidia-visible-devices-envvar-when-unprivileged"
_ENGINES = {"docker": "Docker", "containerd": "containerd", "crio": "CRI-O"}


def switches(facts: NodeFacts, isolation: bool) -> dict[str, str]:
    """Those that must change. CUDA images set NVIDIA_VISIBLE_DEVICES=all, so the device plugin asks by mounts."""
    present = {_BY_VARIABLE: "true", **facts["nvidia"]["runtime_switches"]}
    wanted = {_BY_MOUNTS: "true", _BY_VARIABLE: "false" if isolation else "true"}
    return {key: value for key, value in wanted.items() if present.get(key) != value}


def is_isolating(facts: NodeFacts) -> bool:
    return facts["nvidia"]["runtime_switches"].get(_BY_VARIABLE) == "false"


def check_other_users(facts: NodeFacts, sharers: Sequence[str]) -> list[Finding]:
    """For a host that is isolated by default."""
    others = [*["Docker"] * facts["runtimes"]["docker"], *sharers]
    return [cut_off(others)] if others else []


def cut_off(others: Sequence[str]) -> Finding:
    problem = (
        "the runtime is set to ignore NVIDIA_VISIBLE_DEVICES in unprivileged containers, on the whole host, "
        f"so those of {' and '.join(others)} may start with no GPU"
    )
    remedy = "Set nvidia_toolkit_isolation to false if they need one, or to true if they do not."
    return Finding("isolation", problem, remedy, blocking=False)


def can_be_made_default(facts: NodeFacts, config: Mapping[str, Any]) -> bool:
    """K3s's default-runtime reaches only its own containerd, and a default that someone has chosen stays."""
    return not (_engine(config) or facts["runtimes"]["own_template"] or _other_default(facts, config))


def check_default(facts: NodeFacts, config: Mapping[str, Any], is_installed: bool) -> list[Finding]:
    """What is the user's to do. It takes the toolkit, so the host stops only once that `is_installed`."""
    runtimes = facts["runtimes"]
    after = "" if is_installed else "This run installs the toolkit, and then stops. "
    if engine := _engine(config):
        if runtimes["defaults"].get(engine) == "nvidia":
            return []
        if engine not in _ENGINES:
            problem = f"K3s uses the runtime at {engine}, which is yours to set up"
            return [Finding("runtime", problem, "Pods get a GPU only if it defaults to NVIDIA's.", blocking=False)]
        problem = f"K3s uses the host's {_ENGINES[engine]}, whose default runtime is not NVIDIA's, so no pod gets a GPU"
        remedy = f"Run `nvidia-ctk runtime configure --runtime={engine} --set-as-default`, and restart {engine}."
        return [Finding("runtime", problem, after + remedy, blocking=is_installed)]
    if template := runtimes["own_template"]:
        problem = f"{template} does not make NVIDIA's runtime the default, so no pod gets a GPU"
        remedy = 'Have it extend K3s\'s own, with `{{ template "base" . }}`, or set default_runtime_name there.'
        return [Finding("runtime", problem, remedy)] * (runtimes["defaults"]["template"] != "nvidia")
    if other := _other_default(facts, config):
        problem = f"the default runtime stays {other}, so GPU pods here need runtimeClassName: nvidia"
        findings = [Finding("runtime", problem, "To spare them that, take default-runtime out.", blocking=False)]
        if facts["k3s"]["active"] and not runtimes["k3s_has_nvidia"]:
            remedy = f"{after}Restart K3s, and run again."
            findings.append(Finding("runtime", "K3s has yet to see NVIDIA's runtime", remedy, blocking=is_installed))
        return findings
    return []


def _engine(config: Mapping[str, Any]) -> str | None:
    """None for K3s's own containerd. One that is not known goes by its endpoint."""
    if str(config.get("docker")).lower() == "true":
        return "docker"
    endpoint = str(config.get("container-runtime-endpoint") or "")
    if "/run/k3s/containerd/" in endpoint:
        return None
    return next((engine for engine in _ENGINES if engine in endpoint), endpoint or None)


def _other_default(facts: NodeFacts, config: Mapping[str, Any]) -> str | None:
    running = facts["k3s"]["default_runtime"]
    chosen = config.get("default-runtime") or (None if running == "runc" else running)
    return None if chosen in (None, "nvidia") or facts["k3s"]["nvidia_config"] else str(chosen)
