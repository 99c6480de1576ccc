"""On a hub, two releases share one store. The older must neither crash on a new field nor drop it."""

import copy
import json
import shutil
from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused

from tests.unit.store.answers import MASTER_KEY, RELEASED, answers, kinds

THEN = json.loads((RELEASED / "0.4.0.json").read_text())["time"]
# The kind of record, and the way to the part that gets a field. A * is the first entry.
PLACES = [
    *("device", "device.secret", "profile", "profile.zones.*", "ledger", "ledger.quotas.*", "ledger.plans.*"),
    *("catalog", "catalog.discovered", "catalog.discovered.offerings.*", "catalog.discovered.images.*"),
    *("cluster-profile", "cluster-profile.owners.*", "extended-resource-definition", "lease-pool"),
]


@pytest.fixture
def fleet(fleet):
    fleet.path.parent.mkdir(parents=True)
    shutil.copyfile(RELEASED / "0.4.0.db", fleet.path)
    fleet.options["master_key"] = MASTER_KEY
    return fleet


def add_field(fleet, place):
    """To the first record that has the place. Returns that record's name."""
    kind, *way = place.split(".")
    with fleet.opened() as store:
        for record in store.items(kinds()[kind]):
            part = body = copy.deepcopy(record.body)
            for step in way:
                entries = list(part.values() if isinstance(part, dict) else part or ())
                part = next(iter(entries), None) if step == "*" else (part or {}).get(step)
            if part:
                part["novelty"] = {}
                store.write(replace(kinds()[kind], summary=lambda _: None), record.name, record, body)
                return record.name
    raise AssertionError(f"The released store has no {place}.")


@pytest.mark.parametrize("place", PLACES)
def test_a_new_field_is_refused_with_its_record_and_its_name(fleet, place):
    name = add_field(fleet, place)
    with pytest.raises(Refused, match=f"{name} is from a newer release: .* field novelty. Upgrade"):
        answers(fleet, THEN)


def test_an_edit_does_not_drop_a_new_field(fleet):
    add_field(fleet, "image-registry")
    assert "novelty" in fleet.refusal("image_registry", "refused", cluster="prod", test_connection=False)
    add_field(fleet, "cluster")
    fleet.cluster(name="prod", extended_resources=[])
    assert "novelty" in fleet.records()["cluster", "prod"][0]
