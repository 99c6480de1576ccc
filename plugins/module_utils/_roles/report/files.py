"""Writing the report's files, and telling the user of them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.files import replacing
from ..._base.names import shown
from ..._input.variables import items
from ..._providers.machines.costs import cost_in_words
from .attention import MOST_EXAMPLES
from .document import Report, gpu_costs, incomplete_months
from .page import page
from .spreadsheet import csv_files

HTML, JSON, CSV = FORMATS = ("html", "json", "csv")
_PLACES = {HTML: "report.html", JSON: "report.json", CSV: "csv"}
_GENERATED = re.compile(rb'"generated": ?"[^"]*"')
_PRINTED, _LONGEST_LINE = 8, 200


def read_formats(value: Any) -> list[str]:
    asked = [name.lower().lstrip(".") for name in items(value)]
    if unknown := [name for name in asked if name not in FORMATS]:
        raise InvalidInput(f"formats has {shown(unknown[0])}. Choose among {', '.join(FORMATS)}.")
    return [name for name in FORMATS if name in asked or not asked]


def read_dest(text: str) -> Path:
    dest = Path(text).absolute()
    if not text.strip():
        raise InvalidInput("dest is empty. Name a folder for the report.")
    if not dest.is_dir() and (dest.exists() or dest.suffix.lower().lstrip(".") in (*FORMATS, "htm")):
        raise InvalidInput(f"dest is a folder, in which the page is report.html. {dest} names a file: give a folder.")
    return dest


def places(dest: Path, formats: Sequence[str]) -> dict[str, str]:
    return {name: str(dest / _PLACES[name]) for name in formats}


def older_files(dest: Path, formats: Sequence[str]) -> list[str]:
    """A warning of what an earlier run wrote, and this one does not."""
    left = [str(dest / place) for name, place in _PLACES.items() if name not in formats and (dest / place).exists()]
    advice = "Ask for those formats too, or delete them."
    return [f"These are older than this report, and are left as they are: {', '.join(left)}. {advice}"] if left else []


def write_report(report: Report, dest: Path, formats: Sequence[str], assets: Path, *, dry: bool) -> bool:
    """Returns whether more than the time differs. The files are written either way, since they show their age."""
    changed = False
    for name, text in dict(_texts(report, formats, assets)).items():
        # JSON may carry half of a surrogate pair, which UTF-8 cannot.
        path, data = dest / name, text.encode(errors="replace")
        changed = changed or not path.exists() or _timeless(path.read_bytes()) != _timeless(data)
        if not dry:
            for folder in (dest, path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(path, 0o600) as stream:
                stream.write(data)
    return changed


def report_lines(report: Report, files: Mapping[str, str], *, dry: bool) -> Iterator[str]:
    attention = report["attention"]
    if not report["clusters"]:
        yield "No cluster is registered. Run the onboard playbook, or the module cluster."
    else:
        if not any(cluster["live"] for cluster in report["clusters"]):
            yield "No cluster was read, so this report is from the store alone."
        yield "Needs attention:" if attention else "Nothing needs attention."
    for item in attention[:_PRINTED]:
        cases = item["examples"][:MOST_EXAMPLES]
        names = dict.fromkeys(f"{case['cluster']} {case['subject']}".strip() for case in cases)
        example = ", ".join(names) + (", ..." if item["count"] > len(cases) else "")
        yield f"  {item['severity']:<9}{item['title']} ({item['count']:,}): {example}"[:_LONGEST_LINE]
    if len(attention) > _PRINTED:
        yield f"  and {len(attention) - _PRINTED} more"
    if isinstance(free := report["summary"]["cards_available"], int | float):
        yield f"Free now: {round(free, 1):,g} GPU cards, with a slice as its share of one."
    if machines := report["machines"]:
        yield f"Cloud machines: {len(machines):,}, at {cost_in_words(machines)}."
    for month, costs in gpu_costs(report).items():
        said = " and ".join(f"{cost:,.2f} {currency}" for currency, cost in costs.items())
        said = f"at least {said}, as samples or prices are missing" if month in incomplete_months(report) else said
        yield f"GPU hours of {month}: {said}."
    if not files:
        yield "No file was written, as it would end with this job. To get the files, set report_dest to a mount."
        return
    yield "The report would be in:" if dry else "The report, with each remedy, is in:"
    yield from (f"  {path}" for path in files.values())


def _texts(report: Report, formats: Sequence[str], assets: Path) -> Iterator[tuple[str, str]]:
    if HTML in formats:
        yield _PLACES[HTML], page(report, assets)
    if JSON in formats:
        yield _PLACES[JSON], json.dumps(report) + "\n"
    if CSV in formats:
        yield from ((f"{_PLACES[CSV]}/{name}", text) for name, text in csv_files(report).items())


def _timeless(data: bytes) -> bytes:
    return _GENERATED.sub(b"", data, count=1)
