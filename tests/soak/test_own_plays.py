"""Each role that works on devices, under a user's `when`. It needs no lab."""

import pytest

from tests.integration.test_own_plays import check_conditions
from tools.manual.source import ROOT

ROLES = sorted({path.parts[-3] for path in ROOT.glob("roles/*/tasks/main.yml") if "rollout.yml" in path.read_text()})


@pytest.mark.parametrize("role", ROLES)
def test_a_role_can_be_skipped_for_all_hosts_and_says_that_it_cannot_for_the_first_alone(tmp_path, role):
    check_conditions(tmp_path, role)
