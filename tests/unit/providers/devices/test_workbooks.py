"""Excel's workbooks and text formats."""

import csv
import io
import zipfile
from datetime import date
from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._input import tables, workbooks
from openpyxl import Workbook

from tests.lab import inventory
from tests.lab.topology import TORONTO

from .sites import KEY, gateway, hosts_of, load, only_fault, profile, secret
from .test_spreadsheets import TABLE, with_column

HEADER, GATEWAY, WORKER = ([int(c) if c.isdigit() else c or None for c in r] for r in csv.reader(TABLE.splitlines()))
ROWS = [HEADER, GATEWAY, WORKER]


def workbook(rows=ROWS, *, cells=(), merged=(), formats=(), hidden=(), **more):
    book = Workbook()
    book.remove(book.active)
    for title, content in {"Devices": rows, **more}.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in content:
            sheet.append(row)
    for reference, value in dict(cells).items():
        book["Devices"][reference] = value
    for reference, number_format in dict(formats).items():
        book["Devices"][reference].number_format = number_format
    for reference in merged:
        book["Devices"].merge_cells(reference)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def rewritten(data, *replacements):
    """With other XML, as other programs than openpyxl write it."""
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
        parts = {name: old.read(name).decode() for name in old.namelist()}
        for before, after in replacements:
            assert any(before in text for text in parts.values()), before
            parts = {name: text.replace(before, after) for name, text in parts.items()}
        for name, text in parts.items():
            new.writestr(name, text, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def computed(cell, attributes, value):
    formula = f'<c r="{cell}"><f>X1</f><v /></c>'
    return rewritten(workbook(cells={cell: "=X1"}), (formula, f'<c r="{cell}"{attributes}><f>X1</f><v>{value}</v></c>'))


SAME = {
    "plain": workbook,
    "title and margin": lambda: workbook([["Our devices"], [], *([None, *row] for row in ROWS)], merged=["A1:J1"]),
    "empty rows and a remark": lambda: workbook([[], HEADER, [], GATEWAY, ["# spare"], [None] * 9, WORKER]),
    "a site merged over its rows": lambda: workbook(merged=["B2:B3"]),
    "a sheet for each type": lambda: workbook([HEADER, GATEWAY], Workers=[HEADER[::-1], WORKER[::-1]]),
    "other sheets": lambda: workbook(Empty=[], Staff=[["Name", "Site"], ["a", "mill"]], **{"#Old": ROWS}),
    "a computed number": lambda: computed("G2", "", "2222.0"),
    "a computed text": lambda: computed("B2", ' t="str"', "mill"),
    "a computed empty text": lambda: computed("E3", ' t="str"', ""),
    "a wrong stated size": lambda: rewritten(workbook(), ('ref="A1:I3"', 'ref="A1:A1"')),
}


@pytest.mark.parametrize("case", SAME)
def test_a_workbook_gives_the_hosts_of_a_clean_csv(tmp_path, case):
    expected = hosts_of(tmp_path / "a", {"d.csv": TABLE})
    assert hosts_of(tmp_path / "b", {"d.xlsx": SAME[case](), "~$d.xlsx": b"\5owner"}) == expected


def test_numbers_and_booleans_are_read_as_they_are_shown(tmp_path):
    cells = {"J1": "Schedulable", "J2": True, "J3": False, "A3": 7, "I3": 0.1 + 0.2}
    hosts = hosts_of(tmp_path, {"d.xlsx": workbook(cells=cells, formats={"A3": "000"})})
    assert [(name, host["accelfleet_device"]["schedulable"]) for name, host in hosts.items()] == [
        ("gw", True),
        ("007", False),
    ]
    assert hosts["007"]["accelfleet_device"]["configs"]["gpu"]["count"] == 0.3


def without_site(row):
    return [row[0], *row[2:]]


FAULTS = {
    "sheet 'Devices', row 2: public_ip is a formula that was never computed": lambda: workbook(cells={"E2": "=X1"}),
    "row 2: site is a formula that was never computed": lambda: computed("B2", "", "0"),
    "row 3: name shows the error #REF!": lambda: workbook(cells={"A3": "#REF!"}),
    "row 3: site was turned into a date": lambda: workbook(cells={"B3": date(2026, 1, 2)}),
    "row 2: public_ip is merged with the cell to its left": lambda: workbook(merged=["D2:E2"]),
    "row 4: has only 'First floor'": lambda: workbook([*ROWS, ["First floor"]], merged=["A4:I4"]),
    "sheet 'More': has no header row": lambda: workbook([HEADER, GATEWAY], More=[WORKER]),
    "sheet 'More': is hidden": lambda: workbook([HEADER, GATEWAY], More=[HEADER, WORKER], hidden=["More"]),
    "several sheets hold devices": lambda: workbook([HEADER, GATEWAY], York=map(without_site, [HEADER, WORKER])),
    "is not a workbook, is damaged": lambda: workbook()[:2000],
    "is damaged, or has a password": lambda: rewritten(workbook(), ("</sheetData>", "")),
    "spans more than 2,000,000 cells": lambda: rewritten(
        workbook([*ROWS, *[[1]] * 200], merged=["A1:B1"]), ('"A1:B1"', '"A1:XFD1048576"')
    ),
}


@pytest.mark.parametrize("expected", FAULTS)
def test_what_is_not_understood_is_named(tmp_path, expected):
    assert expected in only_fault(tmp_path, {"d.xlsx": FAULTS[expected]()})


def test_a_small_file_that_stands_for_a_huge_one_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_FILE_BYTES", 1 << 20)
    monkeypatch.setattr(workbooks, "MAX_CELLS", 1000)
    padded = rewritten(workbook(), ("</sheetData>", " " * (1 << 20) + "</sheetData>"))
    assert len(padded) < 10_000
    assert "unpacks to more than 1 MiB" in only_fault(tmp_path, {"d.xlsx": padded})
    far_down = rewritten(workbook(), ('<row r="3"', '<row r="3000000000000"'))
    assert "spans more than" in only_fault(tmp_path, {"d.xlsx": far_down})
    monkeypatch.setattr(tables, "MAX_CELLS", 1000)
    assert "spans more than" in only_fault(tmp_path / "text", {"d.csv": TABLE + "\n" * 1000})


@pytest.mark.parametrize(
    ("name", "separator", "encoding"),
    [("d.csv", ";", "cp1252"), ("d.txt", "\t", "utf-16"), ("d.tsv", "\t", "utf-8"), ("D.CSV", ",", "utf-8-sig")],
)
def test_excels_text_formats_keep_their_letters(tmp_path, name, separator, encoding):
    text = with_column("GPU model", "", "Año™ €").replace(",", separator).replace("\n", "\r\n")
    hosts = hosts_of(tmp_path, {name: text.encode(encoding)}, manifests=[name, "."])
    assert hosts["w1"]["accelfleet_device"]["configs"]["gpu"]["model"] == "Año™ €"


def test_manifests_may_be_utf_16_as_powershell_writes_them(tmp_path):
    expected = hosts_of(tmp_path, [profile(), gateway(key="login"), secret()])
    text = (tmp_path / "site.yaml").read_text()
    assert hosts_of(tmp_path, {"site.yaml": text.replace("\n", "\r\n").encode("utf-16")}) == expected


def test_the_demos_workbook_describes_the_site_that_the_lab_boots(tmp_path):
    source = inventory.write_workbook(TORONTO, tmp_path / "key", tmp_path)
    assert "toronto.xlsx" in source.read_text()
    hosts, findings = load(tmp_path, {"key": KEY}, ["toronto.xlsx"], private_key_file="key")
    assert (findings.faults, findings.warnings) == ([], [])
    assert [(name, host["k3s_cluster"], host["k3s_node_ip"], host["ansible_user"]) for name, host in hosts.items()] == [
        (host.name, "toronto", host.address, host.user) for host in TORONTO.hosts
    ]
    assert hosts["toronto-gw"]["ansible_host"] == "toronto.dyn.example.org"
    server = hosts["toronto-a100-1"]["accelfleet_device"]
    assert (server["gateway"], server["configs"]["ram"]) == ("toronto-gw", "512GB")


def test_a_workbook_that_libreoffice_computed_and_saved(tmp_path):
    table = (
        "name,site,type,private_ip,public_ip,username,ssh_port,schedulable,gpu_model,ram\n"
        "leeds-gate,leeds,gateway,192.0.2.1,leeds.example.org,ops,2222,false,,4GB\n"
        "leeds-1,leeds,worker,192.0.2.20,,ops,22,true,Jetson Orin™,16GB\n"
    )
    saved = Path(__file__).with_name("libreoffice.xlsx").read_bytes()
    assert hosts_of(tmp_path / "a", {"d.xlsx": saved}) == hosts_of(tmp_path / "b", {"d.csv": table})
