"""The ends of the logs of a step's pod."""

from __future__ import annotations

from ..._base.errors import FleetError
from ..._kube.client import Client
from ..._kube.objects import Manifest
from ..._registry.internet.probe import one_line
from .masking import masked
from .pod_job import CLIENT, STEP
from .step import Step

MOST_LINES, MOST_BYTES = 10_000, 1 << 20
_CLIENT_LINES = 20


def step_log(client: Client, pod: Manifest) -> tuple[str, str]:
    """The log, and a remark if it is not whole. A kubelet that is out of reach must not cost the step's result."""
    lines = MOST_LINES
    try:
        # The API cuts bytes off the end, where a failure is told. So ask for fewer lines until they fit.
        while len((log := _log(client, pod, STEP, lines)).encode()) >= MOST_BYTES and lines > 1:
            lines //= 10
    except FleetError as error:
        return "", f"The step's log could not be read. {error}"
    return log, f"Only the end of the step's log is kept: {lines:,} lines." if log.count("\n") >= lines else ""


def last_words(client: Client, pod: Manifest, step: Step) -> str:
    """Of the VPN's client."""
    try:
        log = masked(_log(client, pod, CLIENT, _CLIENT_LINES), step.files.values())
    except FleetError as error:
        return f"Its log could not be read. {error}"
    lines = [one_line(line) for line in log.splitlines() if line.strip()]
    return "\n".join(["It printed:", *lines]) if lines else "It printed nothing."


def _log(client: Client, pod: Manifest, container: str, lines: int) -> str:
    path = "/api/v1/namespaces/{namespace}/pods/{name}/log".format(**pod["metadata"])
    return client.text(path, container=container, tailLines=lines, limitBytes=MOST_BYTES)
