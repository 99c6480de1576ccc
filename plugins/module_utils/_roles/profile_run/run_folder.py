"""A run's private folder, and the ansible-playbook that it belongs to."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass, field
from pathlib import Path

from ..._base.files import text_or_empty


@dataclass(frozen=True)
class RunFolder:
    path: Path
    playbook: int  # its process id
    cancelled: threading.Event = field(default_factory=threading.Event)  # by a signal, such as Ctrl-C's

    def is_orphaned(self) -> bool:
        """Workers and modules outlive a killed playbook, and the playbook is a zombie until its parent notices."""
        try:
            os.kill(self.playbook, 0)
        except OSError:
            return True
        return text_or_empty(Path(f"/proc/{self.playbook}/stat")).rpartition(") ")[2].startswith("Z")

    def is_abandoned(self) -> bool:
        """The role also wipes the folder when it gives up on a task, as after Ansible's own `timeout`."""
        return self.cancelled.is_set() or self.is_orphaned() or not self.path.is_dir()
