"""Where a record was written down, and what is wrong with it."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._base.errors import InvalidInput

_MOST_SHOWN = 100


def capped(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_SHOWN
    return [*lines[:_MOST_SHOWN], f"... and {more:,} more."] if more > 0 else lines


@dataclass(frozen=True, slots=True)
class Place:
    file: str
    part: str = ""

    def __str__(self) -> str:
        return f"{self.file}, {self.part}" if self.part else self.file


@dataclass
class Findings:
    """Collects faults, so that one run reports them all."""

    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Once something could not be read, "there is no such profile" or "no server" may well be untrue.
    all_read: bool = True

    def fault(self, place: Place, problem: str) -> None:
        self.faults.append(f"{place}: {problem}")

    def faults_of(self, place: Place, name: str, problems: list[str]) -> None:
        for problem in problems:
            self.fault(place, f"{name}: {problem}" if name else problem)

    def unreadable(self, place: Place, problem: str) -> None:
        self.fault(place, problem)
        self.all_read = False

    def missing(self, place: Place, problem: str) -> None:
        if self.all_read:
            self.fault(place, problem)

    def copy(self) -> Findings:
        return Findings(list(self.faults), list(self.warnings), self.all_read)

    def raise_faults(self) -> None:
        if len(self.faults) == 1:
            raise InvalidInput(self.faults[0], faults=self.faults)
        if self.faults:
            shown = self.faults[:_MOST_SHOWN]
            first = f", of which these are the first {len(shown)}" if len(shown) < len(self.faults) else ""
            title = f"Nothing was changed. There are {len(self.faults)} faults{first}:"
            raise InvalidInput("\n- ".join([title, *shown]), faults=shown)

    def warn(self, place: Place, problem: str) -> None:
        self.warnings.append(f"{place}: {problem}")
