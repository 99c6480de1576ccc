"""A backup of a server that another installer set up describes it as adoption would, so that restore can use it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._base.errors import Refused
from ..._k3s.adoption import settings
from ..._k3s.adoption.takeover import Takeover
from ..._node.facts.model import NodeFacts
from ..._node.k3s import layout
from ..._node.k3s.originals import Originals


def states(known: Mapping[str, Any], server: str, originals: Originals | None, facts: NodeFacts) -> dict[str, Any]:
    """`known` has each server's facts about K3s, and `originals` and `facts` are of `server`."""
    if not originals:
        return dict(known)
    adopted = settings.read(originals, "server")
    if adopted.findings:
        raise Refused(
            f"{server} cannot be backed up, since {adopted.findings[0].problem}. {adopted.findings[0].remedy}"
        )
    config = Takeover(adopted, "server", facts, adopted.settings, (), {}).k3s["config"]
    tokens = {"agent-token-file": layout.AGENT_TOKEN, "token-file": layout.SERVER_TOKEN}
    return {**known, server: {**known[server], "config": config | tokens}}
