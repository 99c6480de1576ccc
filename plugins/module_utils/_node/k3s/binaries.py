"""Changing K3s's binary so that a kill at any point leaves one that is whole, and a way back."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping

from ..._base.errors import Refused
from ..._base.files import text_or_empty, write_text
from .. import commands
from . import layout

# Beside the binary, since a rename cannot leave its file system.
NEXT = "/usr/local/bin/.k3s-next"
PREVIOUS = "/usr/local/bin/.k3s-previous"
# Exists from before the switch until the node is in service again. It serves where the Node's journal cannot be read.
TRIAL = "/etc/rancher/k3s/upgrade.json"


def _with_settings(config: str, settings: Mapping[str, Any]) -> str:
    merged = {**layout.parse_config(config), **settings}
    return layout.render_config({key: value for key, value in merged.items() if value is not None})


class Binaries:
    def __init__(self, root: Path, check_mode: bool) -> None:
        self._binary, self._next, self._previous, self._trial, self._config, self._start_record = (
            root / path.lstrip("/")
            for path in (layout.BINARY, NEXT, PREVIOUS, TRIAL, layout.CONFIG, layout.START_RECORD)
        )
        self._check_mode = check_mode

    def trial(self) -> dict[str, Any]:
        try:
            return dict(json.loads(text_or_empty(self._trial)))
        except (ValueError, TypeError):
            return {}

    def check_staged(self, version: str) -> None:
        """A checksum does not show that the device can run it."""
        try:
            found = _version_in(commands.run(str(self._next), "--version"))
        except Refused as error:
            raise Refused(f"The binary of {version} does not run on this device: {error}") from None
        if found != version:
            raise Refused(f"The binary of {version} says that it is {found}. Mend the mirror or the bundle.")

    def switch(
        self, before: str, version: str, settings: Mapping[str, Any], reversible: bool, snapshot: str | None
    ) -> bool:
        with self._locked():
            installed, trial, old_config = self._installed(), self.trial(), text_or_empty(self._config)
            config = _with_settings(old_config, settings) if settings else old_config
            changed = installed != version or config != old_config
            if self._check_mode:
                return changed
            if installed != version:
                self.check_staged(version)
                # With one release on trial and another asked for, the way back is still to the last that worked.
                if trial.get("before") != before or installed == before:
                    _link(self._binary, self._previous)
                    # A run that was killed may have written the new config already.
                    kept = trial.get("config") if trial.get("before") == before else None
                    trial = {"before": installed, "config": kept or (old_config if settings else None)}
                trial = {**trial, "reversible": reversible and trial.get("reversible", True), "snapshot": snapshot}
                write_text(self._trial, json.dumps(trial), 0o600)
            # First, since the old release takes the new settings, and the new one may not start without them.
            if config != old_config:
                write_text(self._config, config, 0o600)
            if installed != version:
                self._next.replace(self._binary)
            self._make_fit_to_start()
            return changed

    def go_back(self) -> dict[str, Any]:
        """`before` is the version that is in place again, or None. `stuck` says that going back is not safe."""
        with self._locked():
            trial = self.trial()
            if not trial or _version_in(commands.ask(str(self._previous), "--version")) != trial["before"]:
                return {"before": None, "stuck": False, "changed": False}
            is_back = self._binary.samefile(self._previous)
            if not (trial["reversible"] or is_back or self._last_start_was_old()):
                return {"before": None, "stuck": True, "changed": False}
            if not self._check_mode:
                _link(self._previous, self._binary)
                if trial["config"]:
                    write_text(self._config, trial["config"], 0o600)
                self._make_fit_to_start()
            return {"before": trial["before"], "stuck": False, "changed": not is_back}

    def settle(self) -> bool:
        """The previous binary stays: a restore on a site with no route out has no other."""
        with self._locked():
            remaining = [path for path in (self._next, self._trial) if path.exists()]
            for path in () if self._check_mode else remaining:
                path.unlink()
            return bool(remaining)

    def _installed(self) -> str | None:
        return _version_in(commands.ask(str(self._binary), "--version"))

    def _last_start_was_old(self) -> bool:
        digest = hashlib.sha256(self._previous.read_bytes()).hexdigest()
        return f"{digest}  {layout.BINARY}" in text_or_empty(self._start_record).splitlines()

    def _make_fit_to_start(self) -> None:
        # A file keeps its SELinux label when it is renamed, and K3s's policy goes by the label.
        commands.ask("restorecon", str(self._binary))
        for path in (self._binary, self._binary.parent, self._config.parent):
            with _opened(path) as descriptor:
                os.fsync(descriptor)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The task of a killed run may still be at work."""
        with _opened(self._binary.parent) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _link(source: Path, dest: Path) -> None:
    """Give `source` a second name in one step. That takes no disk space, so a full disk cannot stop a rollback."""
    draft = dest.with_name(".k3s-link")
    draft.unlink(missing_ok=True)
    os.link(source, draft)
    draft.replace(dest)
    # A rename between two names of one file does nothing.
    draft.unlink(missing_ok=True)


def _version_in(output: str) -> str | None:
    found = re.search(r"k3s version (\S+)", output)
    return found.group(1) if found else None
