"""A launcher for check mode: it asks the cloud what it can without changing anything, and imagines the rest."""

from __future__ import annotations

from dataclasses import replace

from .contract import GONE, RUNNING, Launch, Launcher, Machine


class DryRun:
    def __init__(self, real: Launcher) -> None:
        self._real = real
        self._imagined: dict[str, Machine] = {}

    def identity(self) -> str:
        return self._real.identity()

    def check(self, launch: Launch) -> None:
        self._real.check(launch)

    def launch(self, launch: Launch) -> str:
        self.check(launch)
        machine = self._imagined["not-yet-made"] = Machine("not-yet-made", launch.attempt, RUNNING)
        return machine.id

    def find(self, name: str, owner: str) -> list[Machine]:
        return list(({machine.id: machine for machine in self._real.find(name, owner)} | self._imagined).values())

    def namesakes(self, name: str) -> list[Machine]:
        return [self._imagined.get(machine.id, machine) for machine in self._real.namesakes(name)]

    def connect(self, machine: Machine, launch: Launch) -> Machine:
        return machine

    def terminate(self, machine: Machine) -> None:
        self._imagined[machine.id] = replace(machine, state=GONE)

    def release(self, owner: str) -> None:
        """Nothing is removed."""
