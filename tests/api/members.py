"""Projects' members with logins of their own, and the pods that they make."""

from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access import accounts

from .logins import eventually

BORROWED = "accelfleet-borrowed"


def pod_spec(limits=None, **spec):
    resources = {"limits": {name: str(count) for name, count in (limits or {}).items()}}
    return {"containers": [{"name": "main", "image": "none", "resources": resources}], **spec}


def add_class(plane, name, value, **more):
    body = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value}
    plane.admin.apply(path := f"/apis/scheduling.k8s.io/v1/priorityclasses/{name}", body | more)
    return path


class Member:
    """`subject` is for the option `members`."""

    def __init__(self, plane, project):
        account = accounts.Account("members", project)
        accounts.grant(plane.admin, account, (), dry=False)
        self.plane, self.project, self.subject = plane, project, f"serviceaccount:members/{project}"
        self.client = plane.client(accounts.request_token(plane.admin, account, 3600))
        self.pods = f"/api/v1/namespaces/{project}/pods"

    def settled(self, used=None):
        """Once the controllers have taken the project up, and its quotas count that many pods' devices at most."""

        def is_current(quota):
            status = quota["status"]
            devices = sum(int(n) for name, n in status.get("used", {}).items() if name.startswith("requests.nvidia"))
            return status.get("hard") == quota["spec"]["hard"] and (used is None or devices <= used)

        admin, inside = self.plane.admin, f"/api/v1/namespaces/{self.project}"
        assert eventually(lambda: all(map(is_current, admin.items(f"{inside}/resourcequotas"))))
        assert eventually(lambda: admin.exists(f"{inside}/serviceaccounts/default"))
        return self

    def create(self, spec, name=None, dry=False, **metadata):
        """The pod as it is stored, or the words of its refusal."""
        metadata |= {"name": name} if name else {"generateName": "pod-"}
        try:
            return self.client.create(self.pods + "?dryRun=All" * dry, {"metadata": metadata, "spec": spec})
        except FleetError as error:
            if error.details.get("http_status") != 403:
                raise
            return str(error)

    def refusal(self, spec):
        made = self.create(spec, dry=True)
        return made if isinstance(made, str) else ""

    def run(self, spec, name=None, **metadata):
        """The node that it gets."""
        made = self.create(spec, name, **metadata)
        assert not isinstance(made, str), made
        return eventually(lambda: self.node_of(made["metadata"]["name"]))

    def node_of(self, name):
        return self.plane.admin.get(f"{self.pods}/{name}")["spec"].get("nodeName")
