"""A launcher for check mode: it asks the cloud what it can without changing anything, and imagines the rest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from .contract import GONE, RUNNING, Ingress, Launch, Launcher, Machine


class DryRun:
    def __init__(self, real: Launcher) -> None:
        self._real = real
        self._imagined: dict[str, Machine] = {}
        self.eventually_consistent = real.eventually_consistent

    def identity(self) -> str:
        return self._real.identity()

    def check(self, launch: Launch) -> None:
        self._real.check(launch)

    def launch(self, launch: Launch) -> str:
        self.check(launch)
        machine = Machine("not-yet-made", launch.attempt, RUNNING, tags=launch.all_tags)
        self._imagined[machine.id] = machine
        return machine.id

    def find(self, name: str, owner: str) -> list[Machine]:
        return list(({machine.id: machine for machine in self._real.find(name, owner)} | self._imagined).values())

    def get(self, machine_id: str) -> Machine | None:
        return self._imagined.get(machine_id) or self._real.get(machine_id)

    def of_store(self, store_id: str) -> list[Machine]:
        return self._real.of_store(store_id)

    def retag(self, machine: Machine, tags: Mapping[str, str | None]) -> None:
        """Nothing is changed."""

    def ingress(self, launch: Launch) -> list[Ingress] | None:
        return self._real.ingress(launch)

    def namesakes(self, name: str) -> list[Machine]:
        return [self._imagined.get(machine.id, machine) for machine in self._real.namesakes(name)]

    def connect(self, machine: Machine, launch: Launch) -> Machine:
        return machine

    def terminate(self, machine: Machine) -> None:
        self._imagined[machine.id] = replace(machine, state=GONE)

    def release(self, owner: str) -> None:
        """Nothing is removed."""
