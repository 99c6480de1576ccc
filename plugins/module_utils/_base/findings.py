"""What a check found on a host, and how to mend it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    check: str
    problem: str
    remedy: str
    blocking: bool = True
    code: str = "refused"

    def __str__(self) -> str:
        """A failure that is only passed on has neither a check nor a remedy of its own."""
        return f"{self.check}: {self.problem.rstrip('.')}. {self.remedy}".strip() if self.check else self.problem
