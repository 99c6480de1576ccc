"""The probes that busybox runs in a pod, many to one exec, and what their answers mean."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

PORT, GUARDED_PORT = 8080, 8081
_LARGE = 1 << 20
# So many full-size packets came through that the link is slow, not broken.
_ENOUGH = 1 << 16
LONGEST_SECONDS = 25
_LONGEST_ANSWER = 200

# $1 is the node's name, and $2 the pod's lifetime. An image need not have a /tmp.
SERVE = f"""\
set -e
mkdir /dev/shm/www && cd /dev/shm/www
echo "$1" > node
ip link show eth0 | sed -n 's/.* mtu \\([0-9]*\\).*/\\1/p' > mtu
seq 200000 | head -c {_LARGE} > large
httpd -p {PORT}
httpd -p {GUARDED_PORT}
exec sleep "$2"
"""
IDLE = 'echo "$1"; exec sleep "$2"'

# Each probe is three arguments, and answers in one line: its number, its exit status and what it said.
_SCRIPT = """\
get() { timeout "$1" wget -q -Y off -O "$2" "http://$3"; }
fetch() { get 4 - "$1/node"; }
connect() { timeout 6 nc -w 4 "$1" "$2" </dev/null; }
resolve() { timeout 4 nslookup "-type=$2" "$1."; }
service() { resolve "$1.$(tr ' ' '\\n' </etc/resolv.conf | grep -m1 '^svc\\.' || echo svc.cluster.local)" "$2"; }
size() {
  mtu=$(get 4 - "$1/mtu") || return
  own=$(ip link show eth0 | sed -n 's/.* mtu \\([0-9]*\\).*/\\1/p')
  [ "$own" -lt "$mtu" ] && mtu=$own
  case $2 in *:*) headers=48 ;; *) headers=28 ;; esac
  echoed=unknown
  if ping -c 2 -i 0.1 -W 2 "$2"; then
    ping -c 3 -i 0.1 -W 2 -s $((mtu - headers)) "$2" && echoed=yes || echoed=no
  fi >/dev/null 2>&1
  file=/dev/shm/large.$$.$number
  : >"$file"
  get 10 "$file" "$1/large" 2>/dev/null
  echo "$mtu $echoed $(wc -c <"$file") $(md5sum <"$file")"
  rm "$file"
}
number=0
while [ $# -gt 0 ]; do
  { said=$("$1" "$2" "$3" 2>&1); echo "$number $? $(echo "$said" | tail -c 1000 | tr '\\t\\n' '  ')"; } &
  number=$((number + 1))
  shift 3
done
wait
"""
# As a shell reports a command that `timeout` has ended.
_TIMED_OUT = (124, 143)


@dataclass(frozen=True)
class Probe:
    """`expected` is the name of the node that should answer, or the address that a name should have."""

    kind: Literal["fetch", "size", "connect", "service", "resolve"]
    target: str
    option: str = ""
    expected: str = ""


@dataclass(frozen=True)
class Answer:
    """`passed` is None if the probe got no further than another does, and so says nothing of its own."""

    passed: bool | None
    said: str = ""


def fetch(address: str, node: str, port: int = PORT) -> Probe:
    return Probe("fetch", _authority(address, port), expected=node)


def size(address: str) -> Probe:
    return Probe("size", _authority(address, PORT), address)


def connect(address: str, port: int) -> Probe:
    return Probe("connect", address, str(port))


def look_up_service(name: str, namespace: str, address: str) -> Probe:
    return Probe("service", f"{name}.{namespace}", "aaaa" if ":" in address else "a", address)


def look_up(name: str) -> Probe:
    return Probe("resolve", name.rstrip("."), "a")


def command(probes: Sequence[Probe]) -> list[str]:
    return ["sh", "-c", _SCRIPT, "probes", *(word for each in probes for word in (each.kind, each.target, each.option))]


def read(probes: Sequence[Probe], output: str) -> list[Answer]:
    lines = {}
    for line in output.splitlines():
        number, status, *said = [*line.split(), "", ""]
        if status.isascii() and status.isdigit() and len(status) < 4:
            lines[number] = (int(status), [word for word in said if word])
    silent = Answer(False, "the probe gave no answer")
    return [_answer(each, *lines[str(n)]) if str(n) in lines else silent for n, each in enumerate(probes)]


def _answer(probe: Probe, status: int, words: list[str]) -> Answer:
    said = " ".join(words)[-_LONGEST_ANSWER:]
    if probe.kind == "size":
        return Answer(None) if status else _size(words)
    if status:
        return Answer(False, "no answer" if status in _TIMED_OUT else said or "no answer")
    if probe.kind == "fetch" and words != [probe.expected]:
        return Answer(False, f"the answer was {said!r}")
    if probe.kind in ("service", "resolve"):
        # The server's own address comes before the name.
        found = words[words.index("Name:") :] if "Name:" in words else []
        if not found or (probe.expected and probe.expected not in found):
            return Answer(False, said or "no answer")
    return Answer(True)


def _size(words: list[str]) -> Answer:
    try:
        mtu, echoed, length, checksum = words[0], words[1], int(words[2]), words[3]
    except (IndexError, ValueError):
        return Answer(None)
    if length < _ENOUGH:
        return Answer(False, f"a download stalled after {length} bytes, at an MTU of {mtu}")
    if hashlib.md5(_large()[:length], usedforsecurity=False).hexdigest() != checksum:
        return Answer(False, "a download arrived damaged")
    return Answer(False, f"a ping of {mtu} bytes was lost") if echoed == "no" else Answer(True)


@cache
def _large() -> bytes:
    return "".join(f"{number}\n" for number in range(1, 200_001)).encode()[:_LARGE]


def _authority(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
