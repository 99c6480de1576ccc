"""Sums and means of values that may be missing. Of none at all, they are missing too."""

from __future__ import annotations

from collections.abc import Iterable


def total(values: Iterable[float | None], digits: int = 1) -> float | None:
    known = [value for value in values if value is not None]
    return round(sum(known), digits) if known else None


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(sum(known) / len(known), 1) if known else None


def weighted_mean(pairs: Iterable[tuple[float | None, float | None]]) -> float | None:
    """Of values and their weights."""
    known = [(value, weight) for value, weight in pairs if value is not None and weight]
    return round(sum(value * weight for value, weight in known) / sum(each for _, each in known), 1) if known else None


def in_cards(shares: Iterable[float]) -> float:
    return round(sum(shares), 3)
