"""The admission policy that keeps an account with the purpose projects to projects. RBAC cannot select by label."""

from __future__ import annotations

from collections.abc import Collection

from ..._kube.objects import Manifest
from ..._kube.tenancy import CLASS_PREFIX, FENCE, FLAVOR_PREFIX, POOL_LABEL, PROJECT_LABEL, SYSTEM_NAMESPACES
from ..identity import MARK
from .policies import rule, validating

_WRITE = ("CREATE", "UPDATE", "DELETE")
_RBAC = "rbac.authorization.k8s.io"
# These purposes change nodes in other ways.
_CHANGE_NODES = {"drain", "mig_write"}


def _same(part: str, but: str = "false") -> str:
    """Whether the labels or annotations are as they were, apart from those whose `key` passes `but`."""
    old, new = (f"{side}.metadata.?{part}.orValue({{}})" for side in ("oldObject", "object"))
    return f"[{old}, {new}].all(side, side.all(key, {but} || {old}[?key] == {new}[?key]))"


def fence(namespace: str, name: str, purposes: Collection[str]) -> list[Manifest]:
    rules = [
        rule("", ["namespaces", "resourcequotas", "limitranges"], *_WRITE),
        rule("networking.k8s.io", ["networkpolicies"], *_WRITE),
        rule(_RBAC, ["rolebindings"], *_WRITE),
        rule("scheduling.k8s.io", ["priorityclasses"], *_WRITE),
        *([] if _CHANGE_NODES & set(purposes) else [rule("", ["nodes"], "UPDATE")]),
    ]
    variables = {"resource": "request.resource.resource", "it": "object == null ? oldObject : object"}
    validations = {
        f"""variables.resource in ['namespaces', 'nodes', 'priorityclasses']
            || '{PROJECT_LABEL}' in namespaceObject.metadata.?labels.orValue({{}})""": (
            "'This account may write only in projects, and ' + request.namespace + ' is none.'"
        ),
        f"""variables.resource != 'namespaces'
            || ('{PROJECT_LABEL}' in variables.it.metadata.?labels.orValue({{}})
                && !variables.it.metadata.name.matches('^({SYSTEM_NAMESPACES}|{namespace})$'))
            || (oldObject != null && {_same("labels")} && {_same("annotations", f"key == '{MARK}'")})""": (
            "'This account may change only projects, and may not make one of a namespace of the system or its own.'"
        ),
        f"""variables.resource != 'nodes' || (object.spec == oldObject.spec && {_same("annotations")}
            && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
            && {_same("labels", f"key == '{POOL_LABEL}' || key.startsWith('{FLAVOR_PREFIX}')")})""": (
            "'Of a node, this account may change only the labels of the pool.'"
        ),
        f"""variables.resource != 'priorityclasses'
            || (variables.it.metadata.name.startsWith('{CLASS_PREFIX}')
                && !variables.it.?globalDefault.orValue(false))""": (
            f"'This account may change only the priority classes named {CLASS_PREFIX}*, and make none the default.'"
        ),
    }
    # An account that someone has made an administrator keeps that.
    when = f"""request.userInfo.username == 'system:serviceaccount:{namespace}:{name}'
        && !authorizer.group('{_RBAC}').resource('clusterroles').check('escalate').allowed()"""
    return validating(f"{FENCE}.{namespace}.{name}", rules, validations, variables, when=when)
