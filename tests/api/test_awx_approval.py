"""The two jobs of AWX's repartition workflow, with what AWX passes from one to the other."""

from tests.lab.gpu_stack import GpuStack
from tests.unit.roles.awx.runs import play, published

from .mig import register


def test_only_the_plan_that_was_shown_can_be_applied(fleet, plane):
    def apply(**variables):
        run = play(fleet.folder, "repartition_approved", answers | variables)
        return run.returncode, " ".join((run.stdout + run.stderr).split())

    def layouts():
        return [node["layout"] for node in fleet.mig_info(cluster="prod")["nodes"]]

    with GpuStack(plane) as stack:
        stack.add_node("gpu-1", cards=1)
        register(fleet, plane, stack)
        answers = {"repartition_cluster": "prod", "repartition_demand": "A100/1g.10gb=7", "repartition_drain": "false"}
        approved = published(play(fleet.folder, "repartition", answers, "--check"))
        before = fleet.records(), layouts()

        for variables, words in [
            ({}, "no approved plan"),
            ({"repartition_results": {"plan_id": None}}, "no approved plan"),
            (approved | {"repartition_plan_id": ""}, "no approved plan"),
            (approved | {"repartition_demand": "A100/3g.40gb=2"}, "would now be"),
        ]:
            status, output = apply(**variables)
            assert (status, words in output, (fleet.records(), layouts())) == (2, True, before), output

        status, output = apply(**approved)
        assert status == 0, output
        assert layouts() != before[1]
