"""The report's tables as CSV."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from .columns import ATTENTION_COLUMNS, COLUMNS
from .document import Report
from .facts import Row

# Where a cell may begin: also after a semicolon, a tab or a line break, since not every spreadsheet splits at commas.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"\x00\ufeff]{0,64}+[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=\s)")
# Without it Excel takes UTF-8 for the system's code page.
_BOM = "\ufeff"


def csv_files(report: Report) -> dict[str, str]:
    tables = {"attention": ATTENTION_COLUMNS, **COLUMNS}
    return {f"{name}.csv": as_csv(columns, report[name]) for name, columns in tables.items()}


def as_csv(columns: Sequence[str], rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(row[name]) for name in columns] for row in rows)
    return _BOM + text.getvalue()


def defused(text: str) -> str:
    return _FORMULA.sub("'", text)


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        value = ", ".join(value)
    elif isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    return defused(value) if isinstance(value, str) else value
