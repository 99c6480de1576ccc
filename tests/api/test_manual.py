"""The manual's kubectl commands, pod specs and kubeconfig, on the real API server."""

import base64
import subprocess

import yaml

from tests.api.hubs import empty_hub, token_with_role
from tests.lab import tools
from tests.unit.hardware.nodes import node
from tests.unit.manual.pages import commands, fenced, is_kubeconfig, is_pod_spec


def test_the_server_takes_every_kubectl_command(plane):
    found = [words for example in fenced("sh", "console") for words in commands(example.text) if words[0] == "kubectl"]
    assert found
    plane.add_nodes(node("one", resources={"example.com/dongle": "1"}))
    plane.admin.create("/api/v1/namespaces", {"metadata": {"name": "manual"}})
    plane.admin.apply(
        "/api/v1/namespaces/manual/serviceaccounts/default",
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}},
    )
    for _, *words in found:
        if "-n" in words:
            words[words.index("-n") + 1] = "manual"
        words = ["one" if word == "NODE" else word for word in words]
        command = [tools.binary("kubectl"), f"--kubeconfig={plane.kubeconfig}", *words]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


def test_the_server_takes_every_pod_spec(plane):
    documents = [next(yaml.safe_load_all(example.text)) for example in fenced("yaml")]
    specs = [document.get("spec", document) for document in documents if is_pod_spec(document)]
    assert specs
    for spec in specs:
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "example"}, "spec": spec}
        command = [tools.binary("kubectl"), f"--kubeconfig={plane.kubeconfig}", "create", "--dry-run=server", "-f", "-"]
        result = subprocess.run(command, input=yaml.safe_dump(pod), capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


def test_the_kubeconfig_for_jobs_opens_a_hub(plane, fleet):
    (text,) = (each.text for each in fenced("yaml") if is_kubeconfig(next(yaml.safe_load_all(each.text))))
    with empty_hub(plane) as namespace:
        text = text.replace("HUB_URL", plane.url).replace("HUB_CA", base64.b64encode(plane.ca_cert.encode()).decode())
        path = fleet.folder / "hub-jobs.yaml"
        path.write_text(text.replace("TOKEN", token_with_role(plane, namespace, "writer")))
        fleet.options |= {"store": f"kubernetes://{namespace}", "store_kubeconfig": str(path)}
        assert fleet.lease_pool(type="board", names=["one"])["changed"]
