#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_access
short_description: Make a service account and a token with just the rights asked for
version_added: 0.2.0
description:
  - Uses an administrator's kubeconfig to make a service account with one role for each purpose, and returns what
    M(accelfleet.core.cluster) needs to register the cluster.
  - Each run returns a new token, which alone is no change. Earlier tokens work until they expire, the account gains
    a purpose or it is removed. Check mode makes no token.
  - With the purpose V(projects) it also installs the admission policies that hold projects to their grants, and
    one that keeps the account to projects. Run it again after an upgrade of the collection or of Kubernetes.
  - The store is opened only when the account gains a purpose, to replace the token that it holds of that account.
  - A result with a token is hidden from Ansible's output, and C(register) still gets it.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  kubeconfig:
    description: Path to a kubeconfig with cluster-admin rights. By default E(KUBECONFIG), else C(~/.kube/config).
    type: path
  context:
    description: The kubeconfig's context. By default its current one.
    type: str
  purposes:
    description:
      - What the token is for. By default the purposes that the account has, and V(discovery) for a new one.
      - The account loses those that are not listed. Adding one ends its earlier tokens, which takes 12 seconds.
      - Any of V(discovery), V(projects), V(serving), V(jobs), V(secrets), V(vector_databases), V(telemetry),
        V(events), V(mig_read), V(mig_write), V(drain), V(autoscale), V(extended_resources) and V(renewal), or
        V(all). Registering a cluster needs V(discovery).
      - V(projects), V(serving), V(jobs), V(secrets), V(mig_write) and V(vector_databases) each amount to admin rights
        in practice.
    type: list
    elements: str
  expires:
    description: How long the token lasts, such as V(24h) or V(90d). At least V(10m). A server may shorten it.
    type: str
    default: 90d
  namespace:
    description: The service account's namespace. It is made if it is missing, and never removed.
    type: str
    default: accelfleet-system
  name:
    description: The service account's name. Give each holder of a token an account of their own.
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
notes:
  - If the store cannot be opened to replace its token, the module fails before it ends any. Check mode says what would
    end.
  - An account that someone else made, such as a pod's, is never deleted. So its tokens gain the purposes that you add,
    and the module says so.
  - The policies C(accelfleet-hold) and C(accelfleet-claims) refuse a project's pod or DRA claim that is outside its
    grant, and C(accelfleet-steer) adds the selectors and the class that a pod lacks. They are never removed. The
    account can only read them, and the grant modules mend them only with an administrator's login.
  - The policy C(accelfleet-fence.NAMESPACE.NAME) comes and goes with the purpose V(projects). It lets the account bind
    roles and write quotas only in projects, and change only our priority classes and the pool's labels on nodes. It
    cannot make a project of C(kube-*), C(openshift-*), C(gpu-operator), C(accelfleet-system) or its own namespace.
    Before Kubernetes 1.30 there are no policies, and the account can bind roles anywhere.
"""

EXAMPLES = r"""
- name: Make a token that can read the cluster and renew itself
  accelfleet.core.cluster_access:
    context: research-admin
    purposes: [discovery, telemetry, mig_read, renewal]
  register: access

- name: Register the cluster with it
  accelfleet.core.cluster:
    name: research
    api_url: "{{ access.api_url }}"
    token: "{{ access.token }}"
    ca_cert: "{{ access.ca_cert }}"
    tls_server_name: "{{ access.tls_server_name }}"
    proxy: "{{ access.proxy }}"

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
tls_server_name:
  description: The name to expect in the server's certificate, if the kubeconfig gives one.
  returned: success
  type: str
  version_added: 0.5.0
proxy:
  description: The proxy through which the cluster was reached. Null without one, and if there is no token.
  returned: success
  type: str
  version_added: 0.5.0
manifests:
  description:
    - The namespace, the account, and a role and a binding for each purpose. Empty with O(state=absent).
    - With the purpose V(projects) also the validating admission policies, which need Kubernetes 1.30.
  returned: success
  type: list
  elements: dict
steering_manifests:
  description:
    - The policy that steers pods and its binding, by the version of MutatingAdmissionPolicy that a cluster serves.
    - That is C(v1) from Kubernetes 1.36, and where it is switched on C(v1beta1) from 1.34 and C(v1alpha1) from 1.32.
  returned: with O(manifests_only) and the purpose V(projects)
  type: dict
  version_added: 0.5.0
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

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ..module_utils._base.errors import InvalidInput
from ..module_utils._clusters.access import accounts, policies
from ..module_utils._clusters.access.purposes import purposes_from
from ..module_utils._clusters.access.tokens import claims
from ..module_utils._fleet.account_tokens import grant_purposes
from ..module_utils._input.options import read_option
from ..module_utils._kube.kubeconfig.logins import as_administrator
from ..module_utils._module import Outcome, run_module
from ..module_utils._store.locations import user_path
from ..module_utils._store.opening import DEFAULT_STORE, open_store
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, store_choice

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path"},
    "context": {"type": "str"},
    "purposes": {"type": "list", "elements": "str"},
    "expires": {"type": "str", "default": "90d"},
    "namespace": {"type": "str", "default": accounts.Account.namespace},
    "name": {"type": "str", "default": accounts.Account.name},
    "manifests_only": {"type": "bool", "default": False},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    **STORE_OPTIONS,
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    account = accounts.Account(*(read_option(options, key, accounts.account_name) for key in ("namespace", "name")))
    lifetime = read_option(options, "expires", accounts.token_lifetime)
    present, exclusive = options["state"] == "present", options["purposes"] is not None
    purposes = purposes_from(options["purposes"]) if present and exclusive else ()
    values: dict[str, Any] = dict.fromkeys(("api_url", "token", "expires", "ca_cert", "tls_server_name", "proxy"))
    if options["manifests_only"]:
        if not present:
            raise InvalidInput(
                "manifests_only removes nothing. Leave it out, or run `kubectl delete` on the manifests."
            )
        values |= _described(account, purposes or ("discovery",))
        if "projects" in purposes:
            values["steering_manifests"] = {each: policies.steering(each) for each in policies.STEERING_VERSIONS}
        return Outcome({**values, "token_command": accounts.token_command(account, lifetime)})
    with as_administrator(options["kubeconfig"], options["context"]) as (client, endpoint):
        values.update(api_url=client.url, ca_cert=endpoint.ca_cert, tls_server_name=endpoint.tls_server_name)
        if not present:
            lost = _lost(account, accounts.held_purposes(client, account))
            differences = accounts.revoke(client, account, dry=check_mode)
            return Outcome({**values, "manifests": [], "purposes": []}, bool(differences), differences, lost)
        granted = grant_purposes(
            client, account, purposes, lambda: _store(options, check_mode), exclusive=exclusive, dry=check_mode
        )
        values |= _described(account, granted.purposes)
        if not check_mode and any("AdmissionPolicy" in title and after for title, _, after in granted.differences):
            policies.await_effect()
        if "projects" in granted.purposes and not policies.served(client).holding:
            granted.warnings.append(
                "The cluster has no admission policies, which came with Kubernetes 1.30. So the purpose projects can "
                "bind roles in every namespace, and projects are not held to the pool."
            )
        values["token"] = None if check_mode else accounts.request_token(client, account, lifetime)
        # It may hold a login, and only a result with a token is hidden.
        values["proxy"] = (endpoint.proxy or None) if values["token"] else None
    said, warnings = claims(values["token"] or ""), granted.warnings
    if said.expires:
        values["expires"] = f"{said.expires:%Y-%m-%dT%H:%M:%SZ}"
        if said.lifetime and said.lifetime < lifetime - 60:
            warnings.append(
                f"The server limits how long tokens last: this one expires at {values['expires']}, sooner than the "
                f"{options['expires']} asked for. Renew or replace it before then."
            )
    return Outcome(values, bool(granted.differences), granted.differences, warnings)


def _lost(account: accounts.Account, purposes: set[str]) -> list[str]:
    """Only the cluster knows them, so an account that is made anew would lack them unseen."""
    again = "To give them to a new one, name them all in purposes, or in onboard_purposes if onboard makes it."
    return [f"{account} had the purposes {','.join(sorted(purposes))}. {again}"] if purposes else []


def _described(account: accounts.Account, purposes: tuple[str, ...]) -> dict[str, Any]:
    return {"manifests": accounts.manifests(account, purposes), "purposes": list(purposes)}


def _store(options: dict[str, Any], check_mode: bool) -> AbstractContextManager[Store | None]:
    if not options["store"] and not user_path(DEFAULT_STORE).exists():
        return nullcontext()
    return open_store(*store_choice(options), check_mode=check_mode)


def main() -> None:
    run_module(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
