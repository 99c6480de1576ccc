"""The order of K3s's releases, and which moves between them Kubernetes and etcd allow."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from .._base.findings import Finding

_TAG = re.compile(r"v1\.(\d{1,4})\.(\d{1,4})(?:-rc\.?(\d{1,4}))?(?:\+k3s(\d{1,4}))?(?:[-+][\w.+-]{0,60})?")
_NOT_A_CANDIDATE = 10_000
_KUBELET_LAG = 3
_NAMES_SHOWN = 10


@dataclass(frozen=True, order=True)
class Release:
    minor: int
    patch: int
    candidate: int
    build: int
    tag: str = field(compare=False)

    def __str__(self) -> str:
        return self.tag


def parse(tag: str | None) -> Release | None:
    if not (found := _TAG.fullmatch(tag or "")):
        return None
    return Release(int(found[1]), int(found[2]), int(found[3] or _NOT_A_CANDIDATE), int(found[4] or 0), found[0])


def release(tag: str) -> Release:
    """For a tag that is known to be one."""
    parsed = parse(tag)
    if not parsed:
        raise AssertionError(f"{tag} is no release.")
    return parsed


@dataclass(frozen=True)
class EtcdStep:
    """Releases past `last` may bring etcd `brings`, which is safe only after `needs`. `firsts` first had that."""

    brings: str
    needs: str
    last: Release
    firsts: tuple[Release, ...]
    stop: str
    dropped_flags: str | None = None

    def is_crossed(self, running: Release, target: Release) -> bool:
        return running <= self.last < target

    def is_skipped(self, running: Release, target: Release) -> bool:
        is_fit = any(running.minor == first.minor and running >= first for first in self.firsts)
        return self.is_crossed(running, target) and not is_fit


_LAST_WITH_ETCD_35 = release("v1.33.7+k3s3")
_ETCD_STEPS = (
    # Later releases of 1.33 have 3.6 themselves, so this stop is one release.
    EtcdStep("3.6", "3.5.26", _LAST_WITH_ETCD_35, (release("v1.32.11+k3s3"), _LAST_WITH_ETCD_35), "v1.33.7+k3s3"),
    EtcdStep("3.7", "3.6.11", release("v1.36.9999"), (release("v1.36.2+k3s1"),), "v1.36", "experimental-"),
)
_NEWEST_KNOWN_MINOR = 37


def path(running: Release, target: Release, etcd: bool) -> list[str]:
    """What to give upgrade_version, run by run. A minor's channel stands for its newest release."""
    stops = {minor: f"v1.{minor}" for minor in range(running.minor + 1, target.minor)}
    stops |= {step.last.minor: step.stop for step in _ETCD_STEPS if etcd and step.is_skipped(running, target)}
    return [*(stops[minor] for minor in sorted(stops)), target.tag]


def is_reversible(role: str, before: Release, target: Release, etcd: bool) -> bool:
    """Whether the old binary can run on what the new one has written. A server's new minor may rewrite its data."""
    moves_etcd = etcd and any(step.is_crossed(before, target) for step in _ETCD_STEPS)
    return role == "agent" or (before.minor == target.minor and not moves_etcd)


def check_etcd_flags(target: Release, server: str, arguments: Sequence[str]) -> Iterator[Finding]:
    for step in (step for step in _ETCD_STEPS if step.dropped_flags and target > step.last):
        names = [each.lstrip("-").partition("=")[0] for each in arguments]
        if gone := [name for name in names if name.startswith(step.dropped_flags or "")]:
            problem = f"{target} has etcd {step.brings}, which lacks {', '.join(gone)} in {server}'s etcd-arg"
            yield Finding("etcd", problem, "Take it out of k3s_config or give its new name, and run onboard first.")


def remarks(target: Release, servers: Mapping[str, Release]) -> Iterator[str]:
    if target.minor > max(_NEWEST_KNOWN_MINOR, min(servers.values()).minor):
        yield (
            f"This collection knows the steps that upgrades need only up to v1.{_NEWEST_KNOWN_MINOR}. "
            f"Read K3s's release notes for v1.{target.minor} first."
        )


def check(
    target: Release, servers: Mapping[str, Release], agents: Mapping[str, Release], moving: Collection[str], etcd: bool
) -> Iterator[Finding]:
    """`servers` and `agents` are all Nodes of the cluster, and `moving` those that the run takes to the target."""
    versions = {**servers, **agents}
    ahead = [name for name, own in versions.items() if own > target and (name in moving or name in servers)]
    if ahead:
        yield Finding(
            "downgrade",
            f"{target} is older than what runs on {_with_versions(ahead, versions)}",
            f"Ask for {max(versions[name] for name in ahead)} or newer. "
            "The only way back is the restore playbook, with a snapshot from before the upgrade.",
        )
        return
    if ahead := [name for name, own in agents.items() if own.minor > target.minor]:
        problem = f"a kubelet may not be newer than its servers, and {_with_versions(ahead, versions)} would be"
        yield Finding("skew", problem, "Upgrade the servers to that minor, or remove the node.")
    oldest = min(servers.values())
    stops = path(oldest, target, etcd)
    in_steps = f"Run upgrade once for each of these, in this order: {', '.join(stops)}."
    if target.minor > oldest.minor + 1:
        yield Finding("skipped minor", f"a server cannot go from {oldest} to {target} in one step", in_steps)
    elif len(stops) > 1:
        step = next(step for step in _ETCD_STEPS if step.is_skipped(oldest, target))
        problem = f"{target} may bring etcd {step.brings}, which is safe only after {step.needs}"
        problem += f", and {oldest} has an older one"
        yield Finding("etcd", problem, in_steps)
    else:
        yield from _check_kubelets(target, servers, agents, moving)


def _check_kubelets(
    target: Release, servers: Mapping[str, Release], agents: Mapping[str, Release], moving: Collection[str]
) -> Iterator[Finding]:
    staying = [name for name, own in servers.items() if own < target and name not in moving]
    if staying and any(name in moving and own < target for name, own in agents.items()):
        problem = f"servers go before agents, and this run leaves out {_with_versions(staying, servers)}"
        yield Finding("skew", problem, "Run again with all servers in the inventory, and in --limit.")
    behind = [name for name, own in agents.items() if own.minor < target.minor - _KUBELET_LAG]
    if behind and any(name in moving and own.minor < target.minor for name, own in servers.items()):
        yield Finding(
            "skew",
            f"a kubelet may be {_KUBELET_LAG} minors older than its servers, and {_with_versions(behind, agents)} "
            f"would be further behind {target}",
            f"First run upgrade on those nodes with upgrade_version={min(servers.values())}, or remove them.",
        )


def some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _with_versions(names: Sequence[str], versions: Mapping[str, Release]) -> str:
    return some([f"{name} ({versions[name]})" for name in names])
