"""Generated pods on the clusters that tests/api does not start: one that cannot steer, and one across an upgrade."""

from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access import policies

from tests.api import generated_pods
from tests.api.logins import eventually
from tests.api.members import pod_spec
from tests.lab.control_plane import ControlPlane


def is_steered(member):
    made = member.create(pod_spec(), dry=True)
    return isinstance(made, dict) and "nodeSelector" in made["spec"]


def test_a_cluster_that_cannot_steer_holds_its_projects(fleet):
    with ControlPlane() as plane:
        members = generated_pods.grant_site(fleet, plane, "held")
        told = fleet.project_quota(cluster="prod", project="held-one")
        assert (told["holds"], told["steers"]) == (True, False) and "prod cannot steer pods" in str(told["warnings"])
        tally = generated_pods.judge(plane, members, 150, seed=2, steers=False)
        print(tally)
        assert tally["admitted"] + tally["refused"] >= 500 and tally["proper"] > 100


def test_pods_are_steered_on_the_minor_before_and_after_its_upgrade(fleet):
    with ControlPlane(steers=True, old=True) as plane:
        members = generated_pods.grant_site(fleet, plane, "steered")
        assert policies.served(plane.admin).steering == "v1alpha1"
        tally = generated_pods.judge(plane, members, 150, seed=3, steers=True)
        print(tally)
        assert tally["admitted"] + tally["refused"] >= 500 and tally["proper"] > 100

        plane.upgrade_api_server()
        assert policies.served(plane.admin).steering == "v1beta1"
        assert eventually(lambda: is_steered(members["one"]))
        assert fleet.project_quota(cluster="prod", project="steered-one")["steers"]
        assert [len(policies.follow_upgrade(plane.admin, dry=False)) for _ in range(2)] == [2, 0]

        # Each start compiles all policies at the same moment.
        for _ in range(8):
            plane.kill_api_server()
            plane.restart_api_server()
            assert eventually(lambda: is_steered(members["one"]))
