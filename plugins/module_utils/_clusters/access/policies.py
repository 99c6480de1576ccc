"""The admission policies that hold projects to their grants. They are the same for every project and every cluster.

They read the grant from the namespace's annotations. `_capacity/admission.py` writes those, and has the same rules
in Python.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..._base.dig import dig
from ..._kube import tenancy
from ..._kube.client import Client
from ..._kube.objects import Difference, Manifest, converge, path_of
from ..._kube.tenancy import BORROWED_CLASS, BORROWERS_GRACE_SECONDS, ENFORCED_LABEL, HIGHEST_PRIORITY, POOL_LABEL

GROUP = "admissionregistration.k8s.io"
HOLD, CLAIMS, STEER = NAMES = ("accelfleet-hold", "accelfleet-claims", "accelfleet-steer")
# Of MutatingAdmissionPolicy: from 1.36, from 1.34 and from 1.32.
STEERING_VERSIONS = ("v1", "v1beta1", "v1alpha1")
# An API server looks for changed policies once a second.
_EFFECT_SECONDS = 2
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def _term(annotation: str) -> str:
    return f"namespaceObject.metadata.?annotations[?'{annotation}'].orValue('')"


def _terms(annotation: str, separator: str = ",") -> str:
    return f"{_term(annotation)}.split('{separator}').filter(each, each != '')"


def _is_twin(option: str) -> str:
    return f"(variables.class == {option}[2] || variables.class.startsWith({option}[2] + '.'))"


def _may_suit(option: str, key: str, test: str) -> str:
    """`test` is about a `hint`, a label of the option's nodes. A label that tells no two flavors apart suits all."""
    known = f"variables.options.exists(other, other[4].split(',').exists(hint, hint.startsWith({key} + '=')))"
    return f"(!{known} || {option}[4].split(',').exists(hint, hint.startsWith({key} + '=') && {test}))"


_IN_VALUES = "rule.?values.orValue([]).exists(value, hint == rule.key + '=' + value)"
# An option is a line of the annotation: resource, flavor, class, selectors, hints. A resource's first is its default.
_VARIABLES = {
    "offered": _terms(tenancy.GPUS, "\\n") + ".map(line, line.split(' '))",
    "further": _terms(tenancy.PRIORITY_CLASSES),
    "limits": """
        object.spec.containers.map(c, c.?resources.?limits.orValue({}))
        + object.spec.?initContainers.orValue([]).map(c, c.?resources.?limits.orValue({}))""",
    "devices": "variables.limits.map(l, l.filter(name, name.contains('/') && string(l[name]) != '0'))",
    "options": "variables.offered.filter(o, variables.devices.exists(names, o[0] in names))",
    "defaults": "variables.options.filter(o, variables.options.filter(p, p[0] == o[0])[0][1] == o[1])",
    "selector": "object.spec.?nodeSelector.orValue({})",
    "class": f"""
        object.spec.?priorityClassName.orValue('') == {_term(tenancy.DEFAULT_CLASS)}
        ? '' : object.spec.?priorityClassName.orValue('')""",
    "borrows": f"variables.class == '{BORROWED_CLASS}'",
    "plain": "variables.class == '' || variables.class in variables.further",
    "selected": """
        variables.options.filter(o,
          variables.selector.exists(key, (key + '=' + variables.selector[key]) in o[3].split(',')))""",
    "terms": f"object.spec.?affinity.?nodeAffinity.?{_REQUIRED}.?nodeSelectorTerms.orValue([])",
    "suitable": f"""
        variables.options.filter(o,
          variables.selector.all(key, {_may_suit("o", "key", "hint == key + '=' + variables.selector[key]")})
          && (size(variables.terms) == 0 || variables.terms.exists(term,
            [term.?matchExpressions.orValue([]), term.?matchFields.orValue([])].all(rules, rules.all(rule,
              !(rule.operator in ['In', 'NotIn'])
              || {_may_suit("o", "rule.key", f"{_IN_VALUES} == (rule.operator == 'In')")})))))""",
    "picks": f"""
        variables.defaults.map(first,
          (variables.selected + variables.options.filter(o, {_is_twin("o")}) + variables.suitable + variables.options)
          .filter(o, o[0] == first[0])[0])""",
    # What the pod lacks, as [key, value]; and the classes that would count it against the model that it gets.
    "lacking": """
        variables.picks.filter(o, !variables.selected.exists(s, s[0] == o[0]))
        .map(o, o[3].split(',')[0].split('='))""",
    "twins": """
        variables.picks.filter(o, variables.plain && variables.options.exists(p, p[0] == o[0] && p[1] != o[1]))
        .map(o, o[2] + (variables.class == '' ? '' : '.' + variables.class))""",
}
_ONLY_TO_HOLD = {
    "ungranted": f"""
        variables.devices.map(names, names.filter(name,
          !variables.offered.exists(o, o[0] == name) && !(name in {_terms(tenancy.RESOURCES)})).join(', '))
        .filter(names, names != '')""",
    "needsPool": f"""
        (variables.devices.exists(names, size(names) > 0) || size(object.spec.?resourceClaims.orValue([])) > 0)
        && variables.selector[?'{POOL_LABEL}'].orValue('') != 'true'""",
    # For each resource, the model whose quota counts the pods that have no model's class.
    "takers": f"""
        variables.defaults.map(first, (variables.options.filter(o,
          o[0] == first[0] && (o[0] + '=' + o[1]) in {_terms(tenancy.CLASSLESS)}) + [first])[0])""",
    "granted": f"'It has: ' + ({_term(tenancy.IN_WORDS)} == '' ? 'no device' : {_term(tenancy.IN_WORDS)})",
    "miscounted": f"""
        !variables.borrows && (variables.selected + variables.picks).exists(o,
          variables.takers.exists(first, first[0] == o[0] && first[1] == o[1])
          ? variables.options.exists(p, p[0] == o[0] && p[1] != o[1] && {_is_twin("p")})
          : !{_is_twin("o")})""",
}
_VALIDATIONS = {
    "!has(object.spec.nodeName)": (
        "'Leave spec.nodeName out: it skips the scheduler. Select the node by the label kubernetes.io/hostname.'"
    ),
    "size(variables.ungranted) == 0": f"""
        namespaceObject.metadata.?labels[?'{tenancy.TENANT_LABEL}'].hasValue()
        ? 'The project has no grant of ' + variables.ungranted[0] + ' in the pool. ' + variables.granted
        : 'The project has been removed, and can start no pod.'""",
    f"size(object.spec.?resourceClaims.orValue([])) == 0 || {_term(tenancy.DEVICE_CLASSES)} != ''": (
        "'The project may claim no device through DRA. Its grant needs device_classes.'"
    ),
    f"""variables.plain || (variables.borrows && {_term(tenancy.BORROW)} != '') || variables.offered.exists(o,
        variables.class == o[2] || variables.further.exists(name, variables.class == o[2] + '.' + name))""": """
        'The project may not use the priority class ' + variables.class + '. Leave it out, or have the grant '
        + (variables.borrows ? 'allow it with borrow.' : 'name it in priority_classes. If the pod names no class, '
           + 'this is a new default of the cluster: ask an administrator to run project_sync.')""",
    "!variables.borrows || size(variables.options) > 0": (
        f"'Only a pod that asks for a GPU can borrow. Leave the priority class {BORROWED_CLASS} out.'"
    ),
    f"!variables.borrows || object.spec.?terminationGracePeriodSeconds.orValue(0) <= {BORROWERS_GRACE_SECONDS}": (
        f"'A holder waits for a borrower to end. Set terminationGracePeriodSeconds: {BORROWERS_GRACE_SECONDS} or less.'"
    ),
    "!variables.borrows || !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')": (
        "'The pod of a DaemonSet cannot borrow, since no drain takes it off its node.'"
    ),
    # A message is one line, so the lines to add are in YAML's flow style.
    "!variables.needsPool && size(variables.lacking) == 0 && !variables.miscounted": f"""
        'The project is held to the pool and to its GPU models. '
        + variables.lacking.filter(pair, pair[0] in variables.selector).map(pair,
            'It cannot get ' + variables.selector[pair[0]] + ' under the resource that the pod asks for. ').join('')
        + variables.granted + '. Set in the spec of the pod: '
        + 'nodeSelector: {{{POOL_LABEL}: "true"'
        + variables.picks.map(o, ', ' + o[3].split(',')[0].replace('=', ': "') + '"').join('') + '}}'
        + (!variables.miscounted ? '' : ', priorityClassName: '
           + (size(variables.twins) > 0 ? variables.twins[0] : variables.picks[0][2]))
        + variables.options.filter(o, !variables.picks.exists(p, p[0] == o[0] && p[1] == o[1]))
          .map(o, '. It may also select ' + o[3].split(',')[0].replace('=', ': ')
                  + (variables.borrows ? '' : ' with the class ' + o[2])).join('')""",
}
_ADDED = f"""
    ((['{POOL_LABEL}'] + variables.lacking.map(pair, pair[0])).filter(key, !(key in variables.selector))
     + (size(variables.twins) > 0 ? ['priorityClassName'] : []))"""
# One patch: between two, the empty selector would be dropped again.
_STEERING = f"""
    (has(object.spec.nodeSelector) ? [] : [JSONPatch{{op: 'add', path: '/spec/nodeSelector', value: {{}}}}])
    + ([['{POOL_LABEL}', 'true']] + variables.lacking.filter(pair, !(pair[0] in variables.selector))).map(pair,
        JSONPatch{{op: 'add', path: '/spec/nodeSelector/' + jsonpatch.escapeKey(pair[0]), value: pair[1]}})
    + [{_ADDED}].filter(added, size(added) > 0).map(added, has(object.metadata.annotations)
        ? JSONPatch{{op: 'add', path: '/metadata/annotations/' + jsonpatch.escapeKey('{tenancy.STEERED}'),
                    value: added.join(',')}}
        : JSONPatch{{op: 'add', path: '/metadata/annotations', value: {{'{tenancy.STEERED}': added.join(',')}}}})
    + variables.twins.map(name, JSONPatch{{op: 'add', path: '/spec/priorityClassName', value: name}})
    + (size(variables.twins) > 0 && object.spec.?priority.orValue(0) > {HIGHEST_PRIORITY}
       ? [JSONPatch{{op: 'add', path: '/spec/priority', value: {HIGHEST_PRIORITY}}}] : [])
    + (variables.borrows && object.spec.?terminationGracePeriodSeconds.orValue(0) > {BORROWERS_GRACE_SECONDS}
       ? [JSONPatch{{op: 'add', path: '/spec/terminationGracePeriodSeconds', value: {BORROWERS_GRACE_SECONDS}}}]
       : [])"""
# A queue such as Kueue adds selectors while it holds a pod behind a gate. So a pod is judged when it is first free.
_WHEN_FREE = "!has(object.spec.schedulingGates) && (oldObject == null || has(oldObject.spec.schedulingGates))"
_CLAIMED = f"""
    object.spec.?devices.?requests.orValue([]).all(request,
      (has(request.firstAvailable) ? request.firstAvailable : [has(request.exactly) ? request.exactly : request])
      .all(way, way.deviceClassName in {_terms(tenancy.DEVICE_CLASSES)}))"""
_ENFORCED = {"matchExpressions": [{"key": ENFORCED_LABEL, "operator": "Exists"}]}


@dataclass(frozen=True)
class Served:
    """What a cluster's API has. `steering` is the version of its MutatingAdmissionPolicy."""

    holding: bool
    steering: str | None


def served(client: Client) -> Served:
    versions = [each["version"] for each in dig(client.find(f"/apis/{GROUP}"), "versions") or ()]
    kinds = {
        version: {each["kind"] for each in dig(client.find(f"/apis/{GROUP}/{version}"), "resources") or ()}
        for version in STEERING_VERSIONS
        if version in versions
    }
    steering = next((version for version, has in kinds.items() if "MutatingAdmissionPolicy" in has), None)
    return Served("ValidatingAdmissionPolicy" in kinds.get("v1", ()), steering)


def holding() -> list[Manifest]:
    claimed = f"'The project may claim only these device classes: [' + {_term(tenancy.DEVICE_CLASSES)} + ']'"
    pods, claims = rule("", ["pods"], "CREATE", "UPDATE"), rule("resource.k8s.io", ["resourceclaims"], "CREATE")
    return [
        *validating(HOLD, [pods], _VALIDATIONS, _VARIABLES | _ONLY_TO_HOLD, when=_WHEN_FREE, namespaces=_ENFORCED),
        *validating(CLAIMS, [claims], {_CLAIMED: claimed}, namespaces=_ENFORCED),
    ]


def steering(version: str) -> list[Manifest]:
    spec = {
        **_common([rule("", ["pods"], "CREATE")], {}, _ENFORCED),
        "reinvocationPolicy": "IfNeeded",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": _one_line(_inlined(_STEERING))}}],
    }
    return _with_binding(version, "MutatingAdmissionPolicy", STEER, spec)


def wanted_on(cluster: Served) -> list[Manifest]:
    return [*(holding() if cluster.holding else ()), *(steering(cluster.steering) if cluster.steering else ())]


def outdated(client: Client, manifests: Iterable[Manifest], *, labels: bool = True) -> list[Manifest]:
    """Without `labels`, only those that do not work as they should."""

    def is_current(wanted: Manifest, found: Manifest | None) -> bool:
        is_labelled = wanted["metadata"]["labels"].items() <= (dig(found, "metadata", "labels") or {}).items()
        return dig(found, "spec") == wanted["spec"] and (is_labelled or not labels)

    return [each for each in manifests if not is_current(each, client.find(path_of(each)))]


def follow_upgrade(admin: Client, *, dry: bool) -> list[Difference]:
    """A cluster that holds projects gets the policy that steers, in the form that its release has."""
    if not (admin.exists(path_of(holding()[0])) and (version := served(admin).steering)):
        return []
    return install(admin, outdated(admin, steering(version)), dry=dry)


def install(client: Client, manifests: Iterable[Manifest], *, dry: bool) -> list[Difference]:
    differences = []
    for manifest in manifests:
        differences += converge(client, [manifest], (), dry)
        # What someone has added, such as a selector that exempts their namespace, outlasts an apply.
        if not dry and outdated(client, [manifest]):
            client.delete(path_of(manifest))
            differences += converge(client, [manifest], (), dry)
    return differences


def await_effect() -> None:
    time.sleep(_EFFECT_SECONDS)


def rule(group: str, resources: list[str], *operations: str) -> dict[str, Any]:
    return {
        "apiGroups": [group],
        "apiVersions": ["*"],
        "operations": list(operations),
        "resources": resources,
        "scope": "*",
    }


def validating(
    name: str,
    rules: list[dict[str, Any]],
    validations: Mapping[str, str],
    variables: Mapping[str, str] | None = None,
    *,
    when: str = "",
    namespaces: Manifest | None = None,
) -> list[Manifest]:
    """A policy and its binding. `validations` has the message's expression by that of the rule."""
    spec = _common(rules, variables or {}, namespaces or {})
    spec["validations"] = [
        {"expression": _one_line(test), "messageExpression": _one_line(message), "reason": "Forbidden"}
        for test, message in validations.items()
    ]
    if when:
        spec["matchConditions"] = [{"name": "applies", "expression": _one_line(when)}]
    return _with_binding("v1", "ValidatingAdmissionPolicy", name, spec, validationActions=["Deny"])


def _common(rules: list[dict[str, Any]], variables: Mapping[str, str], namespaces: Manifest) -> dict[str, Any]:
    """With the server's defaults written out, so that what it stores can be compared."""
    selectors = {"namespaceSelector": namespaces, "objectSelector": {}}
    named = [{"name": name, "expression": _one_line(expression)} for name, expression in variables.items()]
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {"matchPolicy": "Equivalent", **selectors, "resourceRules": rules},
        **({"variables": named} if named else {}),
    }


def _with_binding(version: str, kind: str, name: str, spec: Manifest, **binding: Any) -> list[Manifest]:
    # The label changes with the API, so that etcd gets the object anew before its old form is dropped.
    metadata = {"name": name, "labels": {**tenancy.MANAGED_BY, "accelfleet.io/api-version": version}}
    common = {"apiVersion": f"{GROUP}/{version}", "metadata": metadata}
    return [
        {**common, "kind": kind, "spec": spec},
        {**common, "kind": f"{kind}Binding", "spec": {"policyName": name, **binding}},
    ]


def _inlined(expression: str) -> str:
    """With each variable bound by a map over one item, as Kubernetes' CEL has no `let`.

    An API server that compiles a mutating policy while it compiles any other, as at its start, can lose that policy's
    `variables`. It then refuses every pod that the policy matches.
    """
    for name, value in reversed(_VARIABLES.items()):
        expression = f"[dyn({value})].map(variables.{name}, {expression})[0]"
    return expression.replace("variables.", "v_")


def _one_line(expression: str) -> str:
    return " ".join(expression.split())
