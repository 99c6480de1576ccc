"""The ends of the logs of a step's pod."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .._base.errors import FleetError
from .._clusters.internet_probe import one_line
from .._kube.client import Client
from .._kube.objects import Manifest
from .pod_job import CLIENT, STEP

MOST_LINES, MOST_BYTES = 10_000, 1 << 20
_CLIENT_LINES = 5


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


def client_log_end(client: Client, pod: Manifest, files: Mapping[str, bytes]) -> str:
    """To end a sentence with."""
    try:
        log = without_secrets(_log(client, pod, CLIENT, _CLIENT_LINES), files)
    except FleetError:
        return "; its log could not be read"
    lines = [one_line(line) for line in log.splitlines() if line.strip()]
    return f"; its log ends: {' | '.join(lines)}" if lines else "; its log is empty"


def without_secrets(text: str, files: Mapping[str, bytes]) -> str:
    """Hides each line of the files, and each word in them that is long enough to be a password."""
    content = "\n".join(each.decode(errors="replace") for each in files.values())
    lines = {line.strip() for line in content.splitlines() if len(line.strip()) >= 4}
    for secret in sorted(lines.union(re.findall(r"""[^\s"'=:,]{8,}""", content)), key=len, reverse=True):
        text = text.replace(secret, "********")
    return text


def _log(client: Client, pod: Manifest, container: str, lines: int) -> str:
    path = "/api/v1/namespaces/{namespace}/pods/{name}/log".format(**pod["metadata"])
    return client.text(path, container=container, tailLines=lines, limitBytes=MOST_BYTES)
