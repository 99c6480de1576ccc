"""Whether etcd can do without a member."""

from __future__ import annotations

from collections.abc import Set

from .._base.errors import Refused


def member_first(node: str, members: Set[str], healthy: Set[str]) -> bool:
    """Whether etcd needs this node's vote until it is no member. Refuses if the rest would have no quorum."""
    if node not in members:
        return False
    left = members - {node}
    votes = len(left & healthy)
    if votes < _quorum(len(left)):
        down = ", ".join(sorted(left - healthy))
        remedy = f"Mend {down} first, or remove that too." if down else "To end the cluster, run reset."
        raise Refused(
            f"Without {node}, etcd would have {votes} healthy of {len(left)} members, and lose its quorum of "
            f"{_quorum(len(left))}. {remedy}",
            quorum=True,
        )
    return votes < _quorum(len(members))


def _quorum(members: int) -> int:
    return members // 2 + 1
