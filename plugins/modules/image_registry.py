#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: image_registry
short_description: Connect a cluster to an image registry, and keep its pull secrets
version_added: 0.3.0
description:
  - Signs in to the registry, stores it with its passwords sealed, and writes the pull secret C(accelfleet-registry)
    into O(namespaces) and into every project's namespace. Later projects get it from M(accelfleet.core.project_quota).
  - A cluster has one registry. Its login needs the purposes C(discovery) and C(secrets).
  - An option that is left out keeps its stored value, and an empty one clears it, but a blank password is kept.
  - Every run mends the pull secrets.
  - Check mode runs the connection test too.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  address:
    description:
      - A host, its port if that is not 443, and any path, such as V(registry.example.com:5000/team).
      - It has no C(https://), tag or digest. A new registry needs it.
      - For Docker Hub, give V(docker.io/ACCOUNT). A login in it is refused, and masked in the result.
    type: str
  username:
    description:
      - An account that can only pull, since whoever may read a namespace's secrets can read it.
      - Leave it out for a registry that needs no sign-in. An empty one clears the password too.
    type: str
  password:
    description: Its password or token. A blank one keeps the stored one, unless the host or the user changes.
    type: str
  push_username:
    description:
      - An account that can push. It is tested and stored, and never reaches the cluster.
      - It cannot be the pull account.
    type: str
  push_password:
    description: Its password or token.
    type: str
  ca_cert:
    description: The authority that signed the registry's certificate, as PEM, for the test. Nodes must trust it too.
    type: str
  plain_http:
    description: The registry has no TLS, so passwords are sent unencrypted. It is off for a new registry.
    type: bool
  test_connection:
    description:
      - Sign in from here on every run. Turn it off for a registry that only the nodes reach. It starts as on.
      - It is stored, so a later change that leaves it out gets a warning that the registry is untested.
    type: bool
  namespaces:
    description:
      - Those that get the pull secret besides the projects'. They replace the stored ones, and are not made.
      - There may be 2,000.
    type: list
    elements: str
  force:
    description: With O(state=absent), only forget the registry, for a cluster that is gone or is another store's.
    type: bool
    default: false
  state:
    description: With V(absent), remove every pull secret, then the address and passwords. Running pods go on.
    type: str
    choices: [present, absent]
    default: present
notes:
  - The test signs in as C(docker login) does, from where the module runs, through E(https_proxy) if that is set. It
    shows that an account is accepted, and not what it may pull or push.
  - Only the store that grants the cluster can set its registry. What the cluster would refuse is found before the store
    changes.
  - A secret of that name without the label C(accelfleet.io/pull-secret) is V(not_ours), and is never changed or
    removed.
  - A removed project loses the secret. If the login lacks C(secrets), M(accelfleet.core.project_quota) and
    M(accelfleet.core.project_sync) warn and go on.
  - After a removal that was cut short, the registry shows C(removing) until this task or
    M(accelfleet.core.project_sync) finishes it. With O(force), the secrets stay on the cluster.
"""

EXAMPLES = r"""
- name: Let the projects and the namespace serving pull from the team's registry
  accelfleet.core.image_registry:
    cluster: prod
    address: registry.example.com:5000/team
    username: puller
    password: "{{ vault_pull_password }}"
    namespaces: [serving]
"""

RETURN = r"""
registry:
  description: As M(accelfleet.core.image_registry_info) returns it. Null once it is removed.
  returned: success
  type: dict
cause:
  description:
    - V(wrong_password), V(sign_in_needed), V(untrusted_certificate), V(tls), V(not_a_registry), V(redirect),
      V(insecure_token_service) or V(unreachable).
    - V(tls) means that O(plain_http) does not match the port. No redirect is followed. With V(insecure_token_service),
      no password was sent. V(unreachable) is no answer in 15 seconds, a 429 or a 5xx, and is also the C(code). The
      others' code is V(refused).
  returned: when the connection test fails
  type: str
account:
  description: The one under test, V(pull) or V(push).
  returned: when the connection test fails
  type: str
"""

from typing import Any

from ansible.module_utils import basic

from ..module_utils._capacity.registered_cluster import RegisteredCluster
from ..module_utils._input.option_specs import STATE
from ..module_utils._module import Outcome
from ..module_utils._registry.edit import registry_view, remove_registry, set_registry
from ..module_utils._registry.fields import hiding_logins
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    **{name: {"type": "str"} for name in ("address", "username", "push_username", "ca_cert")},
    **{name: {"type": "str", "no_log": True} for name in ("password", "push_password")},
    **{name: {"type": "bool"} for name in ("plain_http", "test_connection")},
    "namespaces": {"type": "list", "elements": "str"},
    "force": {"type": "bool", "default": False},
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster = RegisteredCluster(store, options["cluster"])
    if options["state"] == "absent":
        differences = remove_registry(cluster, force=options["force"])
    else:
        differences = set_registry(cluster, options)
    return Outcome({"registry": registry_view(store, cluster.name)}, bool(differences), differences)


def main() -> None:
    run_with_store(hiding_logins(ARGUMENT_SPEC, basic._load_params()), act)


if __name__ == "__main__":
    main()
