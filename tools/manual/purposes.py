"""The reference's page of the rights that each purpose gives."""

from collections.abc import Iterator

from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access.purposes import PURPOSES

INTRODUCTION = """\
# The rights of each purpose

These are the RBAC rules that [`cluster_access`](cluster_access_module.md) and `onboard` give. They are cluster-wide,
except that `renewal` reaches only the account itself.

- `projects` can make a project of any namespace but the system's, and allow privileged pods in it.
- `serving` and `jobs` can start a pod as any service account, and `secrets` can make a token for any.
- `mig_write` can change the images that the GPU Operator runs, privileged, on every GPU node.
- `vector_databases` can have the database operator run any image in any namespace.
- `extended_resources` can also change a node's labels and addresses, through its status.
- `telemetry` can send a GET to any port of any pod, and whoever can list pods sees their environment variables."""
HEADINGS = ("purpose", "verbs", "resources", "API group", "only those named")


def rows() -> Iterator[tuple[str, ...]]:
    for name, purpose in PURPOSES.items():
        title = f"`{name}` (optional)" if purpose.optional else f"`{name}`"
        for rule in purpose.rules:
            yield title, ", ".join(rule.verbs), ", ".join(rule.resources), rule.group, ", ".join(rule.names)
