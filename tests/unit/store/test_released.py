"""Stores that earlier releases wrote must open whole. The files in released/ are never written again."""

import base64
import shutil
from pathlib import Path

import pytest

from tests.clouds.aws_fixtures import aws_fixture  # noqa: F401
from tests.unit.fleet.documents import CAMPUS, MILL
from tests.unit.inventory.sites import KEY, write


@pytest.fixture
def fleet(fleet):
    fleet.path.parent.mkdir(parents=True)
    shutil.copyfile(Path(__file__).with_name("released") / "format-1.db", fleet.path)
    fleet.options["master_key"] = base64.b64encode(bytes(32)).decode()
    return fleet


def test_format_1_holds_what_was_put_in(fleet):
    assert fleet.fleet_store()["store"]["records"] == {
        "catalog": 2,
        "device": 3,
        "machine": 1,
        "profile": 3,
        "secret": 1,
    }
    write(fleet.folder / "site", [*CAMPUS, *MILL])
    assert not fleet.fleet_apply(src=[str(fleet.folder / "site")])["changed"]
    fleet.fleet_secret_files(name="login", dest=str(fleet.folder / "keys"))
    assert (fleet.folder / "keys/id").read_text() == KEY
    assert [profile["ready"] for profile in fleet.provider_profile_info()["profiles"]] == [True] * 3
    slice_of_l4 = fleet.provider_catalog_info(gpu_model="L4", min_gpus=0.1)["instance_types"][0]
    assert [slice_of_l4[key] for key in ("name", "gpus", "price")] == ["g6f.large", 0.125, 0.202]
    (node,) = fleet.device_node_info(provider="east")["devices"]
    assert (node["instance_type"], node["k3s_role"]) == ("g6.xlarge", "server")
    assert len(fleet.audit_info()["events"]) == 12


def test_a_cloud_node_of_format_1_is_made_again_as_it_was_asked_for(fleet, aws, monkeypatch):
    for name, value in aws.environment().items():
        monkeypatch.setenv(name, value)
    fleet.cloud_node(name="n1")
    assert [(each["type"], each["tags"]["team"]) for each in aws.instances()] == [("g6.xlarge", "vision")]
