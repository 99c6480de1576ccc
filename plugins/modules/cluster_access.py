#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_access
short_description: Make a service account and a token with just the rights asked for
version_added: 0.2.0
description:
  - Uses an administrator's kubeconfig to make a service account with one role for each purpose, and returns what
    M(accelfleet.core.cluster) needs to register the cluster. The store is not used.
  - Each run returns a new token, which alone is no change. Earlier tokens work until they expire or the account
    is removed. Check mode makes no token.
  - The result holds a secret, so set C(no_log) on the task.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
options:
  kubeconfig:
    description: Path to a kubeconfig with cluster-admin rights. By default E(KUBECONFIG), else C(~/.kube/config).
    type: path
  context:
    description: The kubeconfig's context. By default its current one.
    type: str
  purposes:
    description:
      - What the token is for. The account loses the purposes that are not listed, for its earlier tokens too.
      - Any of V(discovery), V(projects), V(serving), V(jobs), V(secrets), V(vector_databases), V(telemetry),
        V(events), V(mig_read), V(mig_write), V(drain), V(autoscale), V(extended_resources) and V(renewal), or
        V(all). Registering a cluster needs V(discovery).
      - V(projects), V(serving), V(jobs), V(secrets) and V(mig_write) each amount to admin rights in practice.
    type: list
    elements: str
    default: [discovery]
  expires:
    description: How long the token lasts, such as V(24h) or V(90d). At least V(10m). A server may shorten it.
    type: str
    default: 90d
  namespace:
    description: The service account's namespace. It is made if it is missing, and never removed.
    type: str
    default: accelfleet-system
  name:
    description: The service account's name.
    type: str
    default: accelfleet
  manifests_only:
    description: Contact no cluster, and only return RV(manifests) and RV(token_command) for someone else to use.
    type: bool
    default: false
  state:
    description:
      - With V(absent), remove the roles and the account, which ends all its tokens.
      - An account that was there before this module's first run only loses the roles.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Make a token that can read the cluster and renew itself
  accelfleet.core.cluster_access:
    context: research-admin
    purposes: [discovery, telemetry, mig_read, renewal]
  register: access
  no_log: true

- name: Register the cluster with it
  accelfleet.core.cluster:
    name: research
    api_url: "{{ access.api_url }}"
    token: "{{ access.token }}"
    ca_cert: "{{ access.ca_cert }}"
  no_log: true

- name: Get the manifests for a cluster that someone else administers
  accelfleet.core.cluster_access:
    purposes: [discovery, projects]
    manifests_only: true
  register: request

- name: Write them to a file for `kubectl apply -f`
  ansible.builtin.copy:
    content: "{{ {'apiVersion': 'v1', 'kind': 'List', 'items': request.manifests} | to_nice_yaml }}"
    dest: accelfleet-access.yaml
    mode: "0644"
"""

RETURN = r"""
api_url:
  description: The API server's address, from the kubeconfig. Null with O(manifests_only).
  returned: success
  type: str
token:
  description: The new token. Null in check mode, with O(manifests_only) and with O(state=absent).
  returned: success
  type: str
expires:
  description: When the token really expires, in UTC. Null if there is no token.
  returned: success
  type: str
  sample: "2027-03-01T14:00:00Z"
ca_cert:
  description: The cluster's CA as PEM, from the kubeconfig. Null if that has none, and with O(manifests_only).
  returned: success
  type: str
manifests:
  description: The namespace, the account, and a role and a binding for each purpose. Empty with O(state=absent).
  returned: success
  type: list
  elements: dict
purposes:
  description: The purposes, with V(all) spelled out. Empty with O(state=absent).
  returned: success
  type: list
  elements: str
token_command:
  description: The command that makes the token once the manifests are applied.
  returned: with O(manifests_only)
  type: str
  sample: kubectl create token accelfleet --namespace accelfleet-system --duration 7776000s
"""

from datetime import timedelta
from typing import Any

from ..module_utils._base.errors import InvalidInput
from ..module_utils._clusters import access
from ..module_utils._clusters.purposes import purposes_from
from ..module_utils._clusters.tokens import claims
from ..module_utils._formats.options import read_option
from ..module_utils._kube.logins import as_administrator
from ..module_utils._module import Outcome, run_module

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path"},
    "context": {"type": "str"},
    "purposes": {"type": "list", "elements": "str", "default": ["discovery"]},
    "expires": {"type": "str", "default": "90d"},
    "namespace": {"type": "str", "default": access.Account.namespace},
    "name": {"type": "str", "default": access.Account.name},
    "manifests_only": {"type": "bool", "default": False},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    account = access.Account(*(read_option(options, key, access.account_name) for key in ("namespace", "name")))
    lifetime = read_option(options, "expires", access.token_lifetime)
    present = options["state"] == "present"
    purposes = purposes_from(options["purposes"] or ()) if present else ()
    values: dict[str, Any] = {
        **dict.fromkeys(("api_url", "token", "expires", "ca_cert")),
        "manifests": access.manifests(account, purposes) if present else [],
        "purposes": list(purposes),
    }
    if options["manifests_only"]:
        if not present:
            raise InvalidInput(
                "manifests_only removes nothing. Leave it out, or run `kubectl delete` on the manifests."
            )
        return Outcome({**values, "token_command": access.token_command(account, lifetime)})
    with as_administrator(options["kubeconfig"], options["context"]) as (client, ca_cert):
        values.update(api_url=client.url, ca_cert=ca_cert)
        if present:
            differences = access.grant(client, account, purposes, dry=check_mode)
        else:
            differences = access.revoke(client, account, dry=check_mode)
        if present and not check_mode:
            values["token"] = access.request_token(client, account, lifetime)
    said, warnings = claims(values["token"] or ""), []
    if said.expires:
        values["expires"] = f"{said.expires:%Y-%m-%dT%H:%M:%SZ}"
        if said.issued and said.expires - said.issued < timedelta(seconds=lifetime, minutes=-1):
            warnings.append(
                f"The server limits how long tokens last: this one expires at {values['expires']}, sooner than the "
                f"{options['expires']} asked for. Renew or replace it before then."
            )
    return Outcome(values, bool(differences), differences, warnings)


def main() -> None:
    run_module(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
