"""With the real wait: a token that is in constant use, and tries to renew itself, never gets the new purpose."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import sleep

from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access import accounts

from tests.api.logins import eventually
from tests.api.test_account_tokens import ACCOUNT, give, status_of
from tests.lab.control_plane import ControlPlane


def test_a_token_that_the_server_remembers_gains_nothing(fleet):
    with ControlPlane(controllers="") as plane, ThreadPoolExecutor(1) as thread:
        first = newest = give(plane, purposes=["discovery", "renewal"]).values["token"]
        assert eventually(lambda: status_of(plane, first, "/api/v1/nodes") == 200)
        adding, seen = thread.submit(give, plane, purposes=["discovery", "renewal", "secrets"]), set()
        while not adding.done():
            with suppress(FleetError):
                newest = accounts.request_token(plane.client(first), ACCOUNT, 600)
            seen |= {status_of(plane, first), status_of(plane, newest)}
            sleep(0.05)
        assert eventually(lambda: status_of(plane, adding.result().values["token"]) == 200)
        assert (seen, status_of(plane, first), status_of(plane, newest)) == ({401, 403}, 401, 401)
