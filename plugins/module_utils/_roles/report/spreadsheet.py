"""The report's tables as CSV."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from .attention import Case
from .columns import ATTENTION_COLUMNS, CASE_COLUMNS, TABLES
from .document import Report
from .facts import Source

# Where a cell may begin: also after a semicolon, a tab or a line break, since not every spreadsheet splits at commas.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"\x00\ufeff]{0,64}+[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=\s)")
# Without it Excel takes UTF-8 for the system's code page.
_BOM = "\ufeff"


def csv_files(report: Report) -> dict[str, str]:
    items = [{**item, "examples": " | ".join(map(_example, item["examples"]))} for item in report["attention"]]
    tables = {f"{table.name}.csv": as_csv(table.columns, table.of(report)) for table in TABLES}
    return {
        "attention.csv": as_csv(ATTENTION_COLUMNS, items),
        "cases.csv": as_csv(CASE_COLUMNS, report["cases"]),
        **tables,
    }


def as_csv(columns: Sequence[str], rows: Iterable[Source]) -> str:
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
    return defused(_words(value)) if isinstance(value, str | list | dict) else value


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_words(each)}" for name, each in value.items())
    if isinstance(value, list):
        return (", " if all(isinstance(each, str) for each in value) else " | ").join(map(_words, value))
    return str(value)


def _example(case: Case) -> str:
    return f"{case['cluster']} {case['subject']}".strip() + f": {case['detail']}"
