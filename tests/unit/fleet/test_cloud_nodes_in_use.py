"""A cluster is not forgotten while machines that were bought for it run."""

import shutil

from ansible_collections.accelfleet.core.plugins.module_utils._clusters import running_machines
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER

from tests.unit.store.answers import MASTER_KEY, RELEASED


def test_removing_it_names_the_machines_and_their_cost(fleet):
    fleet.path.parent.mkdir(parents=True)
    shutil.copyfile(RELEASED / "format-1.db", fleet.path)
    fleet.options["master_key"] = MASTER_KEY
    with fleet.opened() as store:
        (machine,) = running_machines.recorded(store)
        for name in (machine.cluster, "another"):
            store.write(CLUSTER, name, None, {"cluster": name, "api_url": "https://api.invalid"}, {"token": "none"})
    said = fleet.refusal("cluster", "in_use", name=machine.cluster, state="absent")
    assert f"n1 (g6.xlarge), at {machine.hourly_cost:g} USD an hour" in said
    assert fleet.cluster(name="another", state="absent")["changed"]
