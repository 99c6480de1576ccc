"""A spreadsheet of devices, saved as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from .._base.errors import InvalidInput
from .._base.names import folded, label_value, near_miss, node_name, plain_name, shown
from .._providers import ssh_values
from .._providers.devices import Device
from .._providers.findings import Findings, Place
from .device_fields import SETTINGS, device_type, labels_from_text
from .fields import Fields, Rule, number, whole_number
from .files import path_from

_ROWS_SEARCHED_FOR_HEADER = 50
_REQUIRED = ("name", "type", "private_ip", "username")
_COLUMNS: dict[str, Rule] = {
    "name": node_name,
    "type": device_type,
    "private_ip": ssh_values.address,
    "username": ssh_values.username,
    "site": plain_name,
    "zone": label_value,
    "public_ip": ssh_values.address,
    "private_key_file": ssh_values.file_path,
    **SETTINGS,
    "labels": labels_from_text,
    "vcpus": whole_number,
    "ram": str,
    "gpu_manufacturer": str,
    "gpu_model": str,
    "gpu_count": number,
    "gpu_unit": str,
    "gpu_memory": str,
}
_ROW = Fields(_COLUMNS, (*_REQUIRED, "site"))
_OWN_NAMES = {folded(column): column for column in _COLUMNS}
_OTHER_NAMES = {
    **dict.fromkeys(("device", "devicename", "hostname"), "name"),
    **dict.fromkeys(("provider", "providerref", "profile"), "site"),
    **dict.fromkeys(("user", "sshuser"), "username"),
    **dict.fromkeys(("keyfile", "sshkeyfile", "keypath"), "private_key_file"),
    "privateaddress": "private_ip",
    "publicaddress": "public_ip",
    "cpus": "vcpus",
}
# These may mean our column or something else (a switch's port, say), so neither is assumed.
_VAGUE_NAMES = {
    **dict.fromkeys(("key", "sshkey"), "private_key_file"),
    **dict.fromkeys(("ip", "ipaddress"), "private_ip"),
    "port": "ssh_port",
}
_BLANKS = frozenset(("", "-", "n/a"))


def read_device_table(text: str, path: Path, findings: Findings) -> Iterator[Device]:
    file = str(path)
    header = _find_header(text)
    if not header:
        findings.unreadable(Place(file), f"has no header row. Add one with the columns {', '.join(_REQUIRED)}.")
        return
    row_number, separator = header
    rows = islice(_rows(text, separator, strict=True), row_number - 1, None)
    try:
        titles = next(rows)
        columns = _columns(titles, Place(file, f"row {row_number}"), findings)
        for cells in rows if columns else ():
            row_number += 1
            place = Place(file, f"row {row_number}")
            row = {column: cells[index] for column, index in columns.items() if index < len(cells)}
            row = {column: cell for column, cell in row.items() if cell.strip().lower() not in _BLANKS}
            if not row or cells == titles or cells[0].startswith("#"):
                continue
            if any(cell.strip() for cell in cells[len(titles) :]):
                findings.unreadable(place, f"has more cells than the header. Quote any cell that holds {separator!r}.")
            else:
                yield _device(row if "site" in columns else {**row, "site": path.stem}, place, findings)
    except csv.Error as error:
        findings.unreadable(Place(file, f"row {row_number + 1}"), f"not valid CSV: {error}. Check the quotes.")


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _find_header(text: str) -> tuple[int, str] | None:
    """The number and separator of the first row that names the most columns."""
    best, most = None, 1
    for separator in ",;\t":
        try:
            for row_number, cells in enumerate(islice(_rows(text, separator, strict=False), _ROWS_SEARCHED_FOR_HEADER)):
                known = len({folded(cell) for cell in cells} & (_OWN_NAMES.keys() | _OTHER_NAMES.keys()))
                if known > most:
                    best, most = (row_number + 1, separator), known
        except csv.Error:
            continue  # Read with the wrong separator, a quote can swallow the rest of the file.
    return best


def _columns(titles: list[str], place: Place, findings: Findings) -> dict[str, int]:
    """Each column's position; none at all if a required one is missing, as every row would repeat that fault."""
    spellings = [folded(title) for title in titles]
    under_own_name = {_OWN_NAMES.get(spelling) for spelling in spellings}
    columns: dict[str, int] = {}
    for index, spelling in enumerate(spellings):
        column = _OWN_NAMES.get(spelling) or _OTHER_NAMES.get(spelling) or _VAGUE_NAMES.get(spelling)
        if spelling not in _OWN_NAMES and column and column in under_own_name:
            continue
        if spelling in _VAGUE_NAMES or not column:
            column = column or near_miss(spelling, _ROW.names)
            if column:
                findings.fault(
                    place,
                    f"unknown column {shown(titles[index])}. Did you mean {column}? "
                    "If it holds something else, give it a less similar name.",
                )
                columns.setdefault(column, index)
        elif columns.setdefault(column, index) != index:
            findings.fault(place, f"column {shown(titles[index])} repeats {shown(titles[columns[column]])}. Keep one.")
    if missing := [column for column in _REQUIRED if column not in columns]:
        findings.unreadable(place, f"the header lacks {', '.join(missing)}. Add a column for each.")
        return {}
    return columns


def _device(row: dict[str, str], place: Place, findings: Findings) -> Device:
    problems: list[str] = []
    values = _ROW.read(row, problems)
    if "private_key_file" in values:
        try:
            key_path = path_from(Path(place.file).parent, values["private_key_file"])
            values["private_key_file"] = ssh_values.file_path(str(key_path))
        except InvalidInput as error:
            problems.append(f"private_key_file {error}")
    configs: dict[str, Any] = {column: values.pop(column) for column in ("vcpus", "ram") if column in values}
    if gpu := {column[4:]: values.pop(column) for column in list(values) if column.startswith("gpu_")}:
        configs["gpu"] = {"enabled": gpu.get("count") != 0, **gpu}
    findings.faults_of(place, values.get("name", ""), problems)
    if "site" not in values:
        findings.all_read = False
    return Device(place, provider=values.pop("site", ""), configs=configs, **values)
