"""The report as one HTML file. The data is JSON that the script reads, so none of it is ever parsed as markup."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

from .assets import script_in, style_in
from .columns import CASE_COLUMNS, TABLES
from .document import Report
from .facts import Source


def page(report: Report, assets: Path) -> str:
    style, script = style_in(assets / "style"), script_in(assets / "script")
    # Trusted Types make the browser refuse any text that the script would hand to it as markup.
    policy = (
        f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    data = json.dumps(_packed(report), separators=(",", ":")).replace("<", r"\u003c")
    html = Template((assets / "report.html").read_text(encoding="utf-8"))
    return html.substitute(policy=policy, style=style, script=script, data=data)


def _packed(report: Report) -> dict[str, Any]:
    tables = {table.name: _packed_table(table.columns, table.of(report)) for table in TABLES}
    tables["cases"] = _packed_table(CASE_COLUMNS, report["cases"])
    return {"generated": report["generated"], "attention": report["attention"], "tables": tables}


def _packed_table(columns: Sequence[str], rows: Sequence[Source]) -> dict[str, tuple[list[Any], list[int]]]:
    """Most cells repeat, so each column lists its values once, and then each row's place in that list."""
    return {column: _packed_column([row[column] for row in rows]) for column in columns}


def _packed_column(cells: list[Any]) -> tuple[list[Any], list[int]]:
    keys = list(map(repr, cells))
    distinct = dict(zip(keys, cells, strict=True))
    places = {key: place for place, key in enumerate(distinct)}
    return list(distinct.values()), [places[key] for key in keys]


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
