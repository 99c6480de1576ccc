"""The report as one HTML file. The data is JSON that the script reads, so none of it is ever parsed as markup."""

from __future__ import annotations

import base64
import hashlib
import json
from dataclasses import dataclass
from string import Template
from typing import Any

from .columns import TABLES
from .document import Report


@dataclass(frozen=True)
class Assets:
    html: str
    style: str
    script: str


def page(report: Report, assets: Assets) -> str:
    # Trusted Types make the browser refuse any text that the script would hand to it as markup.
    policy = (
        f"default-src 'none'; style-src '{_hash(assets.style)}'; script-src '{_hash(assets.script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    data = json.dumps(_packed(report), separators=(",", ":")).replace("<", r"\u003c")
    return Template(assets.html).substitute(policy=policy, style=assets.style, script=assets.script, data=data)


def _packed(report: Report) -> dict[str, Any]:
    """Most cells repeat, so each column lists its values once, and then each row's place in that list."""
    tables = {}
    for table in TABLES:
        rows = table.of(report)
        tables[table.name] = {column: _packed_column([row[column] for row in rows]) for column in table.columns}
    return {"generated": report["generated"], "attention": report["attention"], "tables": tables}


def _packed_column(cells: list[Any]) -> tuple[list[Any], list[int]]:
    keys = list(map(repr, cells))
    distinct = dict(zip(keys, cells, strict=True))
    places = {key: place for place, key in enumerate(distinct)}
    return list(distinct.values()), [places[key] for key in keys]


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
