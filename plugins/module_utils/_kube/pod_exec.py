"""Running a command in a pod, as `kubectl exec` does."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import closing
from urllib.parse import urlencode

import websocket

from .._base.errors import Refused, Timeout, Unreachable
from .client import Client, message_of

_PROTOCOL = "v4.channel.k8s.io"
# Each message begins with the number of its stream. The last has the command's Status.
_STDOUT, _STATUS = b"\x01", b"\x03"
_MOST_BYTES = 1 << 20


def output_of(client: Client, pod_path: str, command: Sequence[str], seconds: float) -> str:
    """Raises Refused unless the command was started and ended with 0."""
    deadline, output, status = time.monotonic() + seconds, b"", b""
    query = urlencode({"command": command, "stdout": "true"}, doseq=True)
    url = f"{client.url.replace('http', 'ws', 1)}{pod_path}/exec?{query}"
    connection, headers = client.own_connection()
    try:
        with closing(connection):
            connection.settimeout(seconds)
            stream = websocket.create_connection(
                url,
                seconds,
                socket=connection,
                header=headers,
                subprotocols=[_PROTOCOL],
                suppress_origin=True,
                redirect_limit=0,
            )
            while not status and len(output) < _MOST_BYTES:
                connection.settimeout(max(deadline - time.monotonic(), 0.01))
                opcode, message = stream.recv_data()
                if opcode == websocket.ABNF.OPCODE_CLOSE:
                    break
                output += message[1:] if message[:1] == _STDOUT else b""
                status = message[1:] if message[:1] == _STATUS else b""
    except websocket.WebSocketBadStatusException as error:
        said = message_of((error.resp_body or b"").decode(errors="replace"))
        raise Refused(f"The API answered with {error.status_code}: {said}") from None
    except (websocket.WebSocketTimeoutException, TimeoutError):
        raise Timeout(f"No answer within {seconds:g} s.") from None
    except (websocket.WebSocketException, OSError) as error:
        raise Unreachable(f"The connection through {client.url} failed: {error}") from None
    if b'"Success"' not in status:
        raise Refused(message_of(status.decode(errors="replace")) or "The command's end was not reported.")
    return output.decode(errors="replace")
