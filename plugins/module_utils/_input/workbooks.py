"""An .xlsx workbook's sheets as tables, with each cell as its text would be in a CSV file."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from .._base.errors import InvalidInput
from .files import MAX_FILE_BYTES, read_bytes
from .tables import MAX_CELLS, TOO_MANY_CELLS, Table, Unusable

_UNCOMPUTED = Unusable("is a formula that was never computed. Open the workbook, recalculate it and save it.")
_DATE = Unusable("was turned into a date or a time. Format the cell as text, and type it again.")
_MERGED = Unusable("is merged with the cell to its left. Give each column its own cell.")
_NAMESPACE = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_ASKS_FOR_RECALCULATION = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


def read_workbook(path: Path) -> list[Table]:
    """Every sheet but those whose name starts with `#`."""
    # Only a run that has a workbook pays for this import.
    from openpyxl import load_workbook

    stream = io.BytesIO(read_bytes(path))
    try:
        stale = _check_archive(stream)
        # openpyxl warns of what it could not write back, such as data validation.
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            return list(_tables([sheet for sheet in book.worksheets if not sheet.title.startswith("#")], stale))
    except InvalidInput:
        raise
    except Exception:  # For a damaged part openpyxl raises whatever its parsers do.
        raise InvalidInput(
            "is not a workbook, is damaged, or has a password. Open it, and save it as .xlsx with no password."
        ) from None


def _check_archive(stream: io.BytesIO) -> bool:
    """Whether its writer says that the formulas' stored values are not to be trusted."""
    with zipfile.ZipFile(stream) as archive:
        # zipfile gives no more of a part than its stated size.
        if sum(part.file_size for part in archive.infolist()) > MAX_FILE_BYTES:
            raise InvalidInput(f"unpacks to more than {MAX_FILE_BYTES >> 20} MiB. Copy the devices to a new workbook.")
        cluster = (name for name in archive.namelist() if name.endswith("workbook.xml"))
        return any(_ASKS_FOR_RECALCULATION.search(archive.read(name)) for name in cluster)


def _tables(sheets: list[Any], stale: bool) -> Iterator[Table]:
    left = MAX_CELLS

    def spend(cells: int) -> None:
        nonlocal left
        if (left := left - cells) < 0:
            raise InvalidInput(TOO_MANY_CELLS)

    for sheet in sheets:
        # Some programs state a size that leaves out rows.
        sheet.reset_dimensions()
        rows = []
        for cells in sheet.iter_rows():
            spend(len(cells) or 1)
            rows.append([_text(cell) for cell in cells])
        for reference, uncomputed in _unseen_by_openpyxl(sheet, stale):
            spend(_fill(rows, reference, uncomputed))
        yield Table(rows, sheet=sheet.title, hidden=sheet.sheet_state != "visible")


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return (value or "").strip()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date | time | timedelta):
        return _DATE
    # A spreadsheet shows 15 digits, and a format such as 000 shows 7 as 007.
    text = f"{value:.15g}"
    return text if cell.number_format.strip("0") else text.zfill(len(cell.number_format))


def _unseen_by_openpyxl(sheet: Any, stale: bool) -> Iterator[tuple[str, bool]]:
    """Formulas with no value, then merged ranges. Reading row by row, openpyxl gives both as empty cells."""
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag == f"{_NAMESPACE}mergeCell":
                yield element.attrib["ref"], False
            elif element.tag == f"{_NAMESPACE}c" and element.find(f"{_NAMESPACE}f") is not None:
                value = element.findtext(f"{_NAMESPACE}v")
                # A library that writes formulas computes none, and stores nothing or 0. Computed text may be empty.
                if value is None or (not value and element.get("t") != "str") or (stale and value == "0"):
                    yield element.attrib["r"], True
            elif element.tag == f"{_NAMESPACE}row":
                element.clear()


def _fill(rows: list[list[str]], reference: str, uncomputed: bool) -> int:
    """A merged cell counts for each of its rows. Returns how many cells that spans."""
    from openpyxl.utils import range_boundaries

    first, top, last, bottom = (int(each or 1) for each in range_boundaries(reference))
    covered = rows[top - 1 : bottom]
    value = _UNCOMPUTED if uncomputed else next(iter(covered[0][first - 1 :]), "") if covered else ""
    size = 0 if uncomputed else len(covered) * last
    for row in covered if value and size <= MAX_CELLS else ():
        row += [""] * (last - len(row))
        row[first - 1 : last] = [value, *[_MERGED if any(map(str.isalnum, value)) else ""] * (last - first)]
    return size
