"""The packages that we brought to a device, which a reset may take away again."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..._base.files import text_or_empty, write_text
from .. import commands

RECORD = Path("/var/lib/accelfleet/installed-packages")
APT_INSTALL = ("install", "--yes", "--no-install-recommends", "--allow-downgrades", "--allow-change-held-packages")


def new_with_apt(names: Sequence[str], options: Sequence[str] = ()) -> list[str]:
    """Dependencies included. The line of a package that is only upgraded has its old version in brackets."""
    plan = commands.run("apt-get", *options, "--simulate", *APT_INSTALL, "--", *names)
    return re.findall(r"^Inst ([^\s:]+)\S* \(", plan, re.MULTILINE)


def new_with_dnf(specs: Sequence[str]) -> list[str]:
    """dnf itself knows which dependencies came with a package, and removes them with it."""
    new = []
    for spec in (spec for spec in specs if not spec.startswith("@")):
        # Kernel headers of several versions lie side by side, so those keep their version.
        name = spec if re.match(r"kernel-(.*-)?devel-", spec) else re.sub(r"-\d.*", "", spec)
        if not commands.ask("rpm", "--query", name):
            new.append(name)
    return new


def add(names: Iterable[str], check_mode: bool, record: Path = RECORD) -> bool:
    known = text_or_empty(record).split()
    lines = list(dict.fromkeys([*known, *names]))
    if lines != known and not check_mode:
        record.parent.mkdir(0o755, parents=True, exist_ok=True)
        write_text(record, "".join(f"{line}\n" for line in lines), 0o644)
    return lines != known
