"""CSV, and the module with no cluster that answers."""

import csv
import io
import json
import shutil
import stat
import threading

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import NotFound, Unreachable
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER, STATUS, selected
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report import collect as flow
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.files import FORMATS, write_report
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.spreadsheet import as_csv
from hypothesis import given
from hypothesis import strategies as st

from tests.lab.control_plane import free_ports
from tests.unit.store.answers import RELEASED

from .fleets import ASSETS, at, busy_cluster, report_of

TOKEN = "a-token-that-must-stay-in-the-store"


def read_back(*values, delimiter=","):
    text = as_csv(range(len(values)), [dict(enumerate(values))]).removeprefix("\ufeff")
    return [cell for row in list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))[1:] for cell in row]


def test_formulas_are_defused_and_numbers_stay_numbers():
    assert read_back("=1+1", "-2", "@SUM(A1)", "\t=1", ["+x", "y"]) == ["'=1+1", "'-2", "'@SUM(A1)", "'\t'=1", "'+x, y"]
    assert read_back(-2, 0.5, None, True, "a-b=c", {"1g": 2}) == ["-2", "0.5", "", "true", "a-b=c", "1g: 2"]


@given(st.text('=+-@\uff1d;,"\t\r\n a1', max_size=12), st.sampled_from(",;\t"))
def test_no_cell_starts_a_formula_whatever_the_spreadsheet_splits_at(text, delimiter):
    assert not [cell for cell in read_back("x", text, delimiter=delimiter) if cell.lstrip()[:1] in set("=+-@\uff1d")]
    assert read_back("x", text)[1].replace("'", "") == text


def test_the_files_have_the_same_data_are_private_and_change_only_with_it(tmp_path):
    report, dest = report_of(busy_cluster()), tmp_path / "new/report"

    def write(report, dry=False):
        return write_report(report, dest, FORMATS, ASSETS, dry=dry)

    assert (write(report, dry=True), dest.parent.exists()) == (True, False)
    assert write(report)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (dest, *dest.rglob("*"))} == {0o600, 0o700}
    assert json.loads((dest / "report.json").read_text()) == report
    rows = {path.stem: list(csv.DictReader(path.open(encoding="utf-8-sig"))) for path in dest.glob("csv/*")}
    assert {name: len(each) for name, each in rows.items()} == {
        name: len(each) for name, each in report.items() if isinstance(each, list) and each
    }
    assert [row["utilization_percent"] for row in rows["timeline"]] == ["10", "20", "", "60", "70"]
    assert [row["partial"] for row in rows["timeline"]] == ["false", "false", "false", "true", "false"]
    assert (rows["attention"][0]["clusters"], rows["attention"][0]["examples"][:16]) == ("prod: 1", "prod silent: 1 x")

    assert not write(report | {"generated": at(days=1)})
    assert at(days=1) in (dest / "report.html").read_text()
    report["nodes"][0]["node"] = "half of a pair: \ud83d"
    assert write(report)


@pytest.fixture
def report(fleet):
    """The module, and the JSON that it wrote."""

    def run(**options):
        result = fleet.fleet_report(dest=str(fleet.folder / "out"), assets=str(ASSETS), **options)
        return result, json.loads((fleet.folder / "out/report.json").read_text())

    return run


@pytest.fixture
def closed(fleet):
    """Three clusters at a port on which nothing listens."""
    fleet.fleet_store()
    with fleet.opened() as store:
        for name in ("one", "two", "three"):
            store.write(CLUSTER, name, None, {"api_url": f"https://127.0.0.1:{free_ports(1)[0]}"}, {"token": TOKEN})


def test_an_empty_store_gives_a_report_and_stays_empty(fleet, report):
    result, data = report()
    assert (data["summary"]["clusters"], data["summary"]["nodes"], fleet.path.exists()) == (0, None, False)
    assert result["lines"][0].startswith("No cluster is registered.")


@pytest.mark.parametrize("name", ["format-1-clusters.db", "0.4.0.db"])
def test_an_earlier_releases_store_gives_its_flavors_and_nothing_as_free(fleet, report, name):
    fleet.path.parent.mkdir(parents=True)
    shutil.copyfile(RELEASED / name, fleet.path)
    data = report(live=False)[1]
    assert {(row["devices"] > 0, row["free"]) for row in data["flavors"]} == {(True, None)}


def test_clusters_that_are_down_fail_nothing_and_change_nothing(fleet, closed, report):
    before = fleet.records()
    result, data = report(clusters=" One,two ", formats="JSON .csv")
    assert [(each["kind"], each["count"]) for each in result["attention"]] == [
        ("cluster_down", 2),
        ("discovery_stale", 2),
    ]
    assert (list(result["files"]), fleet.records()) == (["json", "csv"], before)
    assert TOKEN not in json.dumps(data)
    assert result["lines"][2].endswith("(2): one, two")
    again = report(clusters=["one", "two"], formats=["json"], idle_below="50 %", timeout="2,5s")[0]
    assert (again["changed"], result["warnings"], (fleet.folder / "out/csv/nodes.csv").exists()) == (False, [], True)
    assert f"older than this report, and are left as they are: {fleet.folder}/out/csv." in again["warnings"][0]


def test_a_comma_at_the_end_of_a_list_of_clusters_names_no_cluster(fleet, closed):
    with fleet.opened() as store:
        assert [record.name for record in selected(store, ["one", " One", " "])] == ["one"]
        with pytest.raises(NotFound):
            selected(store, [" "])


def test_clusters_are_read_at_once(closed, report, monkeypatch):
    everyone = threading.Barrier(3, timeout=30)

    def visit(name, *_):
        everyone.wait()
        raise Unreachable(name)

    monkeypatch.setattr(flow, "visit", visit)
    assert [each["message"] for each in report()[1]["clusters"]] == ["one", "three", "two"]


@pytest.mark.parametrize(("live", "reason"), [(True, "sealer_unconfigured"), (False, "not_asked")])
def test_without_the_master_key_it_shows_what_is_stored(fleet, closed, report, live, reason):
    fleet.key_file.unlink()
    with fleet.opened() as store:
        store.write(STATUS, "two", None, {"cluster": "two", "status": "Disconnected", "message": "No route."})
    result, data = report(live=live)
    assert [each["kind"] for each in data["attention"]] == [
        "cluster_down",
        *["no_master_key"] * live,
        "discovery_stale",
    ]
    assert ("store alone" in result["lines"][0], "master key" in result["lines"][3]) == (True, live)
    assert ([gap["reason"] for gap in data["gaps"]], data["clusters"][0]["status"]) == ([reason] * 3, "Unknown")


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        ({"formats": "pdf"}, "invalid_input", "Choose among html, json, csv"),
        ({"dest": "fleet.HTML"}, "invalid_input", "names a file"),
        ({"timeout": 0}, "invalid_input", "timeout must be"),
        ({"idle_below": "half"}, "invalid_input", "at most 100 percent. It is 'half'"),
        ({"clusters": "tow"}, "not_found", "Did you mean two?"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(fleet, closed, options, code, said):
    dest = fleet.folder / options.get("dest", "out")
    assert said in fleet.refusal("fleet_report", code, **options | {"dest": str(dest), "assets": str(ASSETS)})
    assert not dest.exists()
