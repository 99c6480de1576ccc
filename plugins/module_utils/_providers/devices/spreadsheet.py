"""Devices from a table. A row that may hold one is read or named, since `prune` deletes what is missing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import is_label_value, shown
from ..._input.fields import Fields
from ..._input.files import WORKBOOKS, path_from, read_table_text
from ..._input.locations import Findings, Place
from ..._input.tables import (
    ROWS_SEARCHED_FOR_HEADER,
    SEPARATORS,
    BadRow,
    Table,
    Unusable,
    first_rows,
    problem_of,
    split_table,
)
from ..._input.workbooks import read_workbook
from ..ssh.values import file_path
from .columns import COLUMNS, REQUIRED, Header, known_titles, read_header
from .model import GATEWAY, WORKER, Device

_ROW = Fields(COLUMNS, (*REQUIRED, "site"))
_BLANKS = frozenset(("", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a"))
_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}(?:/\d+)?|(?=.*::|(?:.*:){7})[0-9a-fA-F:]{3,39}")
_BETWEEN_CELLS = re.compile(rf'[{SEPARATORS}\n"|]')
_NUMBER = re.compile(r"[0-9.]+")
_NO_GPU = frozenset(("none", "no", "no gpu", "0", "false"))
_COUNTED_MODEL = re.compile(r"(?i)(\d{1,2}) ?[x\N{MULTIPLICATION SIGN}] ?(\S.*)")
_NO_HEADER = (
    f"has no header row. Add one with the columns {', '.join(REQUIRED)}, "
    f"among the first {ROWS_SEARCHED_FOR_HEADER} rows."
)
_SKIP_SHEET = "To have the sheet passed over, start its name with #."


def read_devices(path: Path, findings: Findings) -> list[Device]:
    try:
        if path.suffix.lower() in WORKBOOKS:
            tables = list(_sheets_of_devices(read_workbook(path), path, findings))
        else:
            tables = [split_table(read_table_text(path), known_titles)]
    except InvalidInput as error:
        findings.unreadable(Place(str(path), f"row {error.number}" if isinstance(error, BadRow) else ""), str(error))
        return []
    return [device for table in tables for device in _devices(table, path, findings, alone=len(tables) == 1)]


def is_table_of_devices(path: Path) -> bool:
    try:
        text = read_table_text(path)
    except InvalidInput:
        return False
    return any(_is_header(row) or _holds_device(row) for each in SEPARATORS for row in first_rows(text, each))


def _is_header(cells: Sequence[str]) -> bool:
    return known_titles(cells) >= len(REQUIRED)


def _holds_device(cells: Sequence[str]) -> bool:
    """Whether it has a type and an address, in whichever cells and however they are separated."""
    parts = {part.strip().lower() for cell in cells for part in _BETWEEN_CELLS.split(cell)}
    return bool(parts & {GATEWAY, WORKER}) and any(map(_is_address, parts))


def _is_address(text: str) -> bool:
    return len(text) < 50 and bool(_ADDRESS.fullmatch(text))


def _place(path: Path, table: Table, row: int | None = None) -> Place:
    parts = (table.sheet is not None and f"sheet {shown(table.sheet)}", row and f"row {row}")
    return Place(str(path), ", ".join(part for part in parts if part))


def _sheets_of_devices(sheets: list[Table], path: Path, findings: Findings) -> Iterator[Table]:
    for sheet in sheets:
        has_header = any(map(_is_header, sheet.rows[:ROWS_SEARCHED_FOR_HEADER]))
        if has_header or any(_is_address(cell) for row in sheet.rows for cell in row):
            if sheet.hidden:
                findings.unreadable(_place(path, sheet), f"is hidden, and may hold devices. Unhide it. {_SKIP_SHEET}")
            else:
                yield sheet
        elif any(map(any, sheet.rows)):
            findings.warn(_place(path, sheet), "is passed over, since it has no header of devices and no address.")


def _devices(table: Table, path: Path, findings: Findings, *, alone: bool) -> Iterator[Device]:
    top = table.rows[:ROWS_SEARCHED_FOR_HEADER]
    titles = max(top, key=known_titles, default=[])
    if known_titles(titles) < 2:
        findings.unreadable(_place(path, table), f"{_NO_HEADER} {_SKIP_SHEET}" if table.sheet else _NO_HEADER)
        return
    start = top.index(titles) + 1
    at_header = _place(path, table, start)
    # A sheet's row ends with its last value, so the header may be the shortest.
    width = max(map(len, table.rows)) if table.sheet else len(titles)
    header = read_header([*titles, *[""] * (width - len(titles))], at_header, findings)
    if not header:
        return
    default = {} if "site" in header.columns else {"site": path.stem}
    if default and not (alone and is_label_value(path.stem)):
        why = f"the file's name {shown(path.stem)} cannot name one" if alone else "several sheets hold devices"
        findings.unreadable(at_header, f"there is no column site, and {why}. Add the column.")
        return
    for number, cells in enumerate(table.rows[: start - 1], 1):
        if _holds_device(cells) and not cells[0].startswith("#"):
            findings.unreadable(
                _place(path, table, number), f"holds a device above the header. Move it below row {start}."
            )
    filled: set[int] = set()
    for number, cells in enumerate(table.rows[start:], start + 1):
        if not any(cells) or cells == titles:
            continue
        place = _place(path, table, number)
        try:
            row = _row(cells, header, table.separator)
        except InvalidInput as error:
            findings.unreadable(place, str(error))
            continue
        if row:
            filled.update(index for index in header.unread if index < len(cells) and cells[index])
            yield _device(row | default, header, place, findings)
    _warn_of_unread(header, filled, default.get("site"), at_header, findings)


def _warn_of_unread(header: Header, filled: set[int], site: str | None, place: Place, findings: Findings) -> None:
    titles = [
        shown(header.titles[index]) if header.titles[index] else f"number {index + 1}" for index in sorted(filled)
    ]
    default = f" With no column site, every device is in the site {site.lower()}." if site else ""
    if titles:
        remedy = "Start a title with # to say that this is meant."
        findings.warn(place, f"these columns are not read: {', '.join(titles)}.{default} {remedy}")


def _row(cells: Sequence[str], header: Header, separator: str | None) -> dict[str, str]:
    """The cells that are read, by column. None at all for a row that is surely no device's."""
    row = {column: cells[index] for column, index in header.columns.items() if index < len(cells)}
    row = {column: cell for column, cell in row.items() if cell.lower() not in _BLANKS}
    # A table need not start in the first column.
    margin = next(index for index, title in enumerate(header.titles) if title)
    first = next((index for index, cell in enumerate(cells[: margin + 1]) if cell), margin)
    if first < len(cells) and cells[first].startswith("#") and not problem_of(cells[first]):
        if first not in header.columns.values() and (_holds_device(cells) or _is_address(row.get("private_ip", ""))):
            raise InvalidInput(
                f"starts with {shown(cells[first])} in a column that is not read, so it may be a device or a comment. "
                "For a device, drop the # or move that column to the right. Otherwise delete the row."
            )
        return {}
    if separator and any(_holds_device([line]) for cell in cells if "\n" in cell for line in cell.split("\n")[1:]):
        raise InvalidInput("has a quote that is not closed until a later device's row. Close it in its own cell.")
    if not row and _holds_device(cells):
        raise InvalidInput("holds a device outside the columns that are read. Line its cells up with the header.")
    if row and separator and any(cells[len(header.titles) :]):
        raise InvalidInput(f"has more cells than the header. Quote any cell that holds {separator!r}.")
    if len(said := [cell for cell in row.values() if type(cell) is not Unusable]) == 1:
        raise InvalidInput(f"has only {shown(said[0])}. Fill in the device or, for a remark, start the row with #.")
    if problems := [f"{column} {problem}" for column, cell in row.items() if (problem := problem_of(cell))]:
        raise InvalidInput(" ".join(problems))
    return row


def _device(row: dict[str, str], header: Header, place: Place, findings: Findings) -> Device:
    problems: list[str] = []
    values = _ROW.read(row, problems)
    if "private_key_file" in values:
        try:
            key_path = path_from(Path(place.file).parent, values["private_key_file"])
            values["private_key_file"] = file_path(str(key_path))
        except InvalidInput as error:
            problems.append(f"private_key_file {error}")
    for column in ("ram", "gpu_memory"):
        if _NUMBER.fullmatch(values.get(column, "")):
            values[column] += header.unit(column)
    configs: dict[str, Any] = {column: values.pop(column) for column in ("vcpus", "ram") if column in values}
    if gpu := {column[4:]: values.pop(column) for column in list(values) if column.startswith("gpu_")}:
        configs["gpu"] = _gpu(gpu, problems)
    findings.faults_of(place, values.get("name", ""), problems)
    if "site" not in values:
        findings.all_read = False
    return Device(place, provider=values.pop("site", ""), configs=configs, **values)


def _gpu(cells: dict[str, Any], problems: list[str]) -> dict[str, Any]:
    """People also write the count in the model's cell: "none", or "2x L4"."""
    gpu, model = dict(cells), cells.get("model", "")
    if model.lower() in _NO_GPU:
        count = 0
        del gpu["model"]
    elif (counted := _COUNTED_MODEL.fullmatch(model)) and "unit" not in gpu:
        count, gpu["model"] = int(counted[1]), counted[2]
    else:
        return {"enabled": gpu.get("count") != 0, **gpu}
    if gpu.setdefault("count", count) != count:
        problems.append(f"gpu_model {shown(model)} and gpu_count {gpu['count']} disagree. Correct one of them.")
    return {"enabled": count != 0, **gpu}
