"""Making any ssh command fit for a job of AWX: each hop checks host keys in one file, and may use the job's agent."""

from __future__ import annotations

import getopt
import re
import shlex
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from ..._base.errors import InvalidInput
from ..._base.names import shown

# ssh's own flags. Those with a colon take a value.
_FLAGS = "1246ab:c:e:fgi:kl:m:no:p:qstvxAB:CD:E:F:GI:J:KL:MNO:P:Q:R:S:TVw:W:XYy"
_OPTION = re.compile(r"\s*(\w*)[\s=]*(.*)", re.DOTALL)
_RUNS_SSH = re.compile(r"(\s*(?:exec\s+)?(?:\S*/)?ssh)(\s.*)", re.DOTALL)
_SETTING_OF_FLAG = {"-p": "port", "-J": "proxyjump"}
_NAME = re.compile(r"[\w.:\[\]@-]+", re.ASCII)


@dataclass(frozen=True)
class _Login:
    """The words after `ssh`."""

    flags: list[tuple[str, str]]
    operands: list[str]

    @classmethod
    def of(cls, words: Sequence[str]) -> _Login:
        try:
            return cls(*getopt.gnu_getopt(list(words), _FLAGS))
        except getopt.GetoptError as error:
            raise InvalidInput(f"The ssh arguments cannot be read: {error}. Correct them in the inventory.") from None

    def settings(self) -> Iterator[tuple[str, str]]:
        """For each flag, the option that it sets, in lower case, and the value."""
        for flag, value in self.flags:
            option = _OPTION.fullmatch(value) if flag == "-o" else None
            yield (option[1].lower(), option[2]) if option else (_SETTING_OF_FLAG.get(flag, ""), value)

    def get(self, wanted: str) -> str | None:
        return next((value for name, value in self.settings() if name == wanted), None)

    @property
    def name(self) -> str | None:
        """What its host key is filed under. None if the command itself has the key."""
        if self.get("knownhostscommand"):
            return None
        name = self.get("hostkeyalias")
        if not name:
            destination = "".join(self.operands[:1])
            host, port = _host_and_port(destination) if "://" in destination else (destination.split("@")[-1], None)
            port = self.get("port") or port or "22"
            name = host if port == "22" else f"[{host}]:{port}"
        return key_name(name)

    @property
    def proxy(self) -> tuple[str, str] | None:
        """If another ssh leads to it: that program, and the rest of the command as ProxyCommand has it."""
        kind, value = next((each for each in self.settings() if each[0] in ("proxycommand", "proxyjump")), ("", ""))
        if kind == "proxyjump" and value.lower() != "none":
            return "ssh", _jump_as_command(value)
        found = _RUNS_SSH.fullmatch(value) if kind == "proxycommand" else None
        return (found[1], found[2]) if found else None


def key_name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise InvalidInput(f"{shown(text)} is no name for a host key. Use one such as gate.harbour.accelfleet.")
    return text.lower()


def key_names(words: Sequence[str]) -> list[str | None]:
    """Of each hop, the destination first. `words` are those after `ssh`."""
    login = _Login.of(words)
    return [login.name, *(key_names(_split(login.proxy[1])) if login.proxy else ())]


def checked(words: Sequence[str], name: str | None, known_hosts: str, known: Container[str]) -> list[str]:
    """`words` may be only some of the options of the login to `name`. ssh keeps the first value that it gets."""
    login = _Login.of(words)
    result = _as_words(_options(login, name, known_hosts, known))
    if login.proxy:
        result += ["-o", f"ProxyCommand={_checked_proxy(*login.proxy, known_hosts, known)}"]
    for (flag, value), (setting, _) in zip(login.flags, login.settings(), strict=True):
        if not (login.proxy and setting in ("proxycommand", "proxyjump")):
            result += [flag, value] if f"{flag[1]}:" in _FLAGS else [flag]
    return [*result, "--", *login.operands] if login.operands else result


def _checked_proxy(program: str, rest: str, known_hosts: str, known: Container[str]) -> str:
    """The rest is a shell's text, which splitting and joining would change, so ours only goes before it."""
    login = _Login.of(_split(rest))
    options = _options(login, login.name, known_hosts, known)
    if login.proxy:
        if any(flag == "-J" for flag, _ in login.flags):
            raise InvalidInput("A ProxyCommand with -J cannot be checked under AWX. List all hops in one ProxyJump.")
        options.append(f"ProxyCommand={_checked_proxy(*login.proxy, known_hosts, known)}")
    return f"{program} {shlex.join(_as_words(options)).replace('%', '%%')}{rest}"


def _options(login: _Login, name: str | None, known_hosts: str, known: Container[str]) -> list[str]:
    # The machine credential is only in the agent, and a key file that the inventory names may be on someone's laptop.
    options = ["IdentitiesOnly=no"]
    if name:
        files = [f'"{known_hosts.replace("%", "%%")}"', login.get("userknownhostsfile") or "~/.ssh/known_hosts"]
        strict = name in known or (login.get("stricthostkeychecking") or "").lower() in ("yes", "true")
        options += [
            f"StrictHostKeyChecking={'yes' if strict else 'accept-new'}",
            f"HostKeyAlias={name}",
            f"UserKnownHostsFile={' '.join(each for each in files if each != 'none')}",
            *("HashKnownHosts=no", "UpdateHostKeys=no", "CheckHostIP=no"),
        ]
    return options


def _jump_as_command(jumps: str) -> str:
    """ProxyJump passes no options to its own ssh. A hop that names no user gets the destination's."""
    earlier, _, last = jumps.rpartition(",")
    user, _, place = last.removeprefix("ssh://").rpartition("@")
    host, port = _host_and_port(f"ssh://{place}")
    words = [*(["-o", f"ProxyJump={earlier}"] if earlier else []), *(["-p", port] if port else []), "--", host]
    user = shlex.quote(user).replace("%", "%%") if user else "%r"
    return f' -o BatchMode=yes -l {user} -W "[%h]:%p" {shlex.join(words).replace("%", "%%")}'


def _host_and_port(url: str) -> tuple[str, str | None]:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", str(parts.port) if parts.port else None
    except ValueError:
        raise InvalidInput(f"{shown(url)} is no SSH address. Write it as user@host:port.") from None


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command.replace("%%", "%"))
    except ValueError as error:
        raise InvalidInput(f"A ProxyCommand cannot be read: {error}. Correct it in the inventory.") from None


def _as_words(options: Sequence[str]) -> list[str]:
    return [word for option in options for word in ("-o", option)]
