"""What one run of a playbook costs, and the settings that all sides run with."""

import json
from dataclasses import astuple, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Work:
    seconds: float
    cpu: float
    tasks: float
    results: float  # One for each host of a task, skipped or not, or for each item of its loop.
    modules: float  # Only those on other machines.
    changed: float

    @classmethod
    def counted_in(cls, folder: Path, seconds: float, cpu: float) -> "Work":
        return cls(seconds, cpu, **json.loads((folder / "counts.json").read_text()))

    def __add__(self, other: "Work") -> "Work":
        return Work(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    def beyond(self, other: "Work", hosts: int) -> "Work":
        """For each of the `hosts` that this run had more than the other."""
        return Work(*((ours - theirs) / hosts for ours, theirs in zip(astuple(self), astuple(other), strict=True)))


def settings(folder: Path) -> dict[str, str]:
    """An empty configuration file keeps out the checkout's own, and the machine's."""
    (folder / "ansible.cfg").touch()
    return {
        "ANSIBLE_CONFIG": str(folder / "ansible.cfg"),
        "ANSIBLE_FORKS": "10",
        "ANSIBLE_PIPELINING": "true",
        "ANSIBLE_PYTHON_INTERPRETER": "auto_silent",
        "ANSIBLE_CALLBACK_PLUGINS": str(Path(__file__).with_name("callback_plugins")),
        "ANSIBLE_CALLBACKS_ENABLED": "count_work",
        "COUNT_WORK_FILE": str(folder / "counts.json"),
    }
