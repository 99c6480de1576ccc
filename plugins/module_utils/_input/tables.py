"""A table as rows of text, whichever program saved it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from .._base.errors import InvalidInput

MAX_COLUMNS = 1000
MAX_CELLS = 2_000_000
TOO_MANY_CELLS = f"spans more than {MAX_CELLS:,} cells. Copy only the devices' rows and columns to a new file."
ROWS_SEARCHED_FOR_HEADER = 50
SEPARATORS = ",;\t"
# What a failed formula shows, in any language: #REF!, #NAME?, #BEZUG!, #N/A, #NV, and LibreOffice's Err:502.
_FORMULA_ERROR = re.compile(r"#[^\sa-z]+[!?]|#N/?[ADVB]|Err:\d{3}")


class Unusable(str):
    """A workbook's cell whose value cannot be known. Its text says why, and follows a column's name."""

    __slots__ = ()


@dataclass(frozen=True)
class Table:
    """`separator` is None for a workbook's sheet, and `sheet` for text."""

    rows: list[list[str]]
    separator: str | None = None
    sheet: str | None = None
    hidden: bool = False


class BadRow(InvalidInput):
    def __init__(self, number: int, problem: str) -> None:
        super().__init__(problem)
        self.number = number


def problem_of(cell: str) -> str | None:
    if type(cell) is Unusable:
        return cell
    return f"shows the error {cell}. Mend its formula." if _FORMULA_ERROR.fullmatch(cell) else None


def split_table(text: str, known_titles: Callable[[Sequence[str]], int]) -> Table:
    """The separator is the one under which a row has the most known titles."""
    separator = max(SEPARATORS, key=lambda each: max(map(known_titles, first_rows(text, each)), default=0))
    rows: list[list[str]] = []
    left = MAX_CELLS
    try:
        for cells in _rows(text, separator, strict=True):
            if (left := left - (len(cells) or 1)) < 0:
                raise InvalidInput(TOO_MANY_CELLS)
            rows.append(cells)
    except csv.Error as error:
        raise BadRow(len(rows) + 1, f"not valid CSV: {error}. Check the quotes.") from None
    return Table(rows, separator)


def first_rows(text: str, separator: str) -> Iterator[list[str]]:
    try:
        yield from islice(_rows(text, separator, strict=False), ROWS_SEARCHED_FOR_HEADER)
    except csv.Error:
        return  # Read with the wrong separator, a quote can swallow the rest of the file.


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    for cells in csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True, strict=strict):
        yield [cell.strip() for cell in cells]
