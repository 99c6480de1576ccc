"""Bringing K3s's unit, config, token and links to what they should be."""

from __future__ import annotations

import re
import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Mapping, Sequence

from ..._base.files import text_or_empty, write_text
from .. import commands
from . import layout, originals, unit_files

_LINKS = ("kubectl", "crictl", "ctr")
_MERGED = f"(merged into config.yaml, and kept in {layout.ORIGINALS})\n"


@dataclass(frozen=True)
class File:
    """`text` is None for a file that should not exist. `shown` is for a diff, in place of its two texts."""

    path: Path
    text: str | None
    secret: bool = False
    mode: int = 0o600
    shown: tuple[str, str] | None = None


def wanted_files(options: Mapping[str, Any]) -> list[File]:
    role, inherited = options["role"], options["inherited"]
    tokens = token_files(role, options["config"], options["token"], options["server_token"])
    config, *drop_ins, unit = settings_files(options, has_server_token=tokens[1].text is not None)
    merged = []
    # A comment may hold a password, so a diff says only that there are some.
    comments = "# (comments)\n"
    if options["adopts"] is not None:
        merged, comments = originals.merged_drop_ins(Path("/"), role), f"# (comments, kept in {layout.ORIGINALS})\n"
        old, new = _compared(options["adopts"], [config, *drop_ins])
        text = text_or_empty(config.path)
        has_comments = not text.startswith(layout.HEADER) and re.search(r"(^\ufeff?|\s)#", text)
        config = replace(config, shown=(comments + old if has_comments else old, new))
    if options.get("unit"):
        text = text_or_empty(unit.path).replace(layout.HEADER, "")
        old = (comments if re.search(r"(?m)^\ufeff?[ \t]*[#;]", text) else "") + _masked(text, role)
        unit = replace(unit, shown=(old, _masked(options["unit"], role)))
    return [
        # The config is first, since it marks the installation as ours for a run that follows a killed one.
        config,
        *drop_ins,
        *tokens,
        *_optional(Path(layout.REGISTRIES), options["registries"], "registries" in inherited),
        *_optional(Path(layout.environment_path(role)), options["environment"], "environment" in inherited),
        *(File(Path(path), None, secret=True, shown=(_MERGED, "")) for path in merged),
        # Last, since an adoption counts as unfinished while the unit is not ours.
        unit,
    ]


def settings_files(options: Mapping[str, Any], has_server_token: bool) -> list[File]:
    """Those that follow from the options alone: the config, its drop-ins and the unit."""
    role = options["role"]
    registration = {"node-label+": options["labels"], "node-taint+": options["taints"]}
    secret_config = layout.parse_config(options["secret_config"])
    tokens = {"agent-token-file" if role == "server" else "token-file": layout.AGENT_TOKEN}
    if role == "server" and has_server_token:
        tokens["token-file"] = layout.SERVER_TOKEN
    unit = options.get("unit") or layout.render_unit(role)
    may_be_secret = "(hidden)" in _masked(unit, role) if options.get("unit") else False
    return [
        File(Path(layout.CONFIG), layout.render_config({**options["config"], **tokens})),
        File(Path(layout.SECRET_CONFIG), layout.render_config(secret_config) if secret_config else None, secret=True),
        File(Path(layout.REGISTRATION_CONFIG), layout.render_config({k: v for k, v in registration.items() if v})),
        File(Path(layout.unit_path(role)), unit, mode=0o600 if may_be_secret else 0o644),
    ]


def token_files(role: str, config: Mapping[str, Any], token: str, server_token: str) -> list[File]:
    """The agents' token and the servers'. What is not given stays as the device has it."""
    held = Path(config.get("data-dir", layout.DEFAULT_DATA_DIR), "server")
    server_token = server_token.strip() or text_or_empty(Path(layout.SERVER_TOKEN)).strip()
    # An adopted server's environment may have an outdated token, which only another setting overrides.
    if role == "server" and config.keys() & {"server", layout.ADOPTED}:
        server_token = server_token or text_or_empty(held / "token").strip()
    return [
        File(Path(layout.AGENT_TOKEN), _agent_token(role, token, held), secret=True),
        File(Path(layout.SERVER_TOKEN), f"{server_token}\n" if server_token else None, secret=True),
    ]


def secret_file(path: Path, text: str) -> File:
    """An empty text means no file."""
    body = text.replace(layout.HEADER, "")
    return File(path, layout.HEADER + body if body else None, secret=True)


def converge(files: Sequence[File], check_mode: bool) -> list[tuple[str, str, str]]:
    """Write what differs, and return each difference as (path, before, after)."""
    differences = []
    for file in files:
        before = text_or_empty(file.path) if file.path.exists() else None
        mode = file.path.stat().st_mode & 0o777 if before is not None else file.mode
        if (before, mode) == (file.text, file.mode):
            continue
        if before == file.text:
            differences.append((str(file.path), f"mode {mode:04o}\n", f"mode {file.mode:04o}\n"))
        elif file.shown:
            differences.append((str(file.path), *file.shown))
        elif file.secret:
            hidden = ("(secret)\n" if before else "", "(new secret)\n" if file.text else "")
            differences.append((str(file.path), *hidden))
        else:
            # Another installer's file may hold a token.
            shown = "(another installer's file)\n" if before and not before.startswith(layout.HEADER) else before
            differences.append((str(file.path), shown or "", file.text or ""))
        if not check_mode:
            _write(file)
    return differences


def add_links(check_mode: bool) -> list[tuple[str, str, str]]:
    """Link kubectl, crictl and ctr to the binary, where the device has no such command."""
    links = [Path(layout.BINARY).with_name(name) for name in _LINKS if not commands.find(name)]
    missing = [link for link in links if not link.is_symlink() and not link.exists()]
    for link in () if check_mode else missing:
        link.symlink_to(layout.BINARY)
    return [(str(link), "", f"link to {layout.BINARY}\n") for link in missing]


def _compared(ran_with: Mapping[str, Any], settings: Sequence[File]) -> tuple[str, str]:
    """All that K3s runs with, before and after an adoption."""
    after = {
        key.rstrip("+"): "(secret)" if file.secret else value
        for file in settings
        for key, value in layout.parse_config(file.text or "").items()
    }
    comments = {layout.ADOPTED, layout.LEFT_TO_K3S, *after.get(layout.LEFT_TO_K3S, ())}
    sides = (ran_with, {key: value for key, value in after.items() if key not in comments})
    old, new = (layout.render_config(side).replace(layout.HEADER, "") for side in sides)
    return old, new


def _masked(unit: str, role: str) -> str:
    """An owner's unit may hold passwords."""
    return unit_files.masked(unit, harmless=unit_files.parse(layout.render_unit(role)))


def _write(file: File) -> None:
    if file.text is None:
        file.path.unlink()
    else:
        file.path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        write_text(file.path, file.text, file.mode)


def _agent_token(role: str, given: str, held: Path) -> str:
    """A server makes the agents' password once. Without one, K3s would hand agents the server's own token.

    `held` is K3s's own folder. A cluster that is there keeps its password, since K3s fails after a change.
    """
    known = given or text_or_empty(Path(layout.AGENT_TOKEN))
    if role == "agent":
        # An agent is given none only in check mode, while its server has yet to start.
        return f"{known.strip().replace('::server:', '::node:', 1) or 'to come'}\n"
    known = known or text_or_empty(held / "agent-token") or text_or_empty(held / "token") or secrets.token_hex(32)
    # K3s takes a server's setting as the password itself, whatever its form.
    return re.sub(r"^K10[0-9a-f]{64}::(node|server):", "", known.strip()) + "\n"


def _optional(path: Path, text: str | None, inherited: bool) -> list[File]:
    """None leaves the file as it is and "" removes it. What comes from the server never replaces a user's file."""
    users_own = path.exists() and not text_or_empty(path).startswith(layout.HEADER)
    return [] if text is None or (users_own and inherited) else [secret_file(path, text)]
