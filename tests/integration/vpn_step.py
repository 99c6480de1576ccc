"""A step under a profile with a VPN, as a pod. It needs a registered cluster, so test_site_life.py calls it."""

import json
import re

import yaml

from tests.integration.runs import get, module
from tests.lab import openvpn

# The client's script from ci-operator's guide. It signals process 1, so it must never run outside a pod.
CLIENT_SCRIPT = """\
function exit_with_test() {
    until [[ -f /logs/marker-file.txt ]]; do sleep 1; done
    while :; do kill 1; sleep 1; done
}

exit_with_test &
# run the VPN client
openvpn --script-security 2 --route-up '/bin/bash -c "touch /tmp/vpn/up"' --config client.ovpn
"""
FETCH = f'echo "$LEASED_RESOURCE $0"; ls "$CLUSTER_PROFILE_DIR"; wget -qO- http://{openvpn.HIDDEN_ADDRESS}:8080/'
ODD_ARGUMENT = "$(CLUSTER_TYPE);$$"


def check_that_only_the_tunnel_leads_to_the_server(lab, cluster, gateway, workers):
    for host in workers:
        openvpn.load_image(lab, host)
    assert module(lab, "lease_pool", type="far-site", names=["rack-1--far-site-0"])["changed"]
    with openvpn.server() as client_files:
        vpn = yaml.safe_dump({"image": openvpn.IMAGE, "commands": "openvpn.sh", "wait_timeout": "60s"})
        secrets = {"tunnel": {**client_files, "openvpn.sh": CLIENT_SCRIPT, "vpn.yaml": vpn}, "direct": client_files}
        for name, data in secrets.items():
            assert module(lab, "fleet_secret", name=f"cluster-secrets-{name}", data=data)["changed"]
            assert module(lab, "cluster_profile", name=name, cluster_type="metal", lease_type="far-site")["changed"]
        output, direct, tunnel = _run(lab, cluster, "direct", "tunnel")

    assert direct["rc"] == 1 and re.search("wget: .*(unreachable|No route)", direct["stdout"])
    assert (tunnel["rc"], tunnel["stderr"]) == (0, "")
    assert tunnel["stdout"].startswith(f"rack-1 {ODD_ARGUMENT}\n") and "\nvpn.yaml\n" in tunnel["stdout"]
    assert tunnel["stdout"].endswith(openvpn.PAGE)
    assert client_files["client.key"].splitlines()[1] not in output
    assert get(lab, gateway, "jobs,pods,secrets", "-A", "-l", "accelfleet.io/step")["items"] == []


def _run(lab, cluster, *profiles):
    """The output at -vvv, and the role's result for each profile."""
    where = {"cluster": cluster, "namespace": "default", "image": openvpn.IMAGE, "timeout": 90, "org": "acme"}
    variables = {f"profile_run_{name}": value for name, value in where.items()}
    variables["profile_run_command"] = ["sh", "-c", FETCH, ODD_ARGUMENT]
    tasks = []
    for profile in profiles:
        run = {"import_role": {"name": "accelfleet.core.profile_run"}, "vars": {"profile_run_profile": profile}}
        keep = {"content": "{{ profile_run_result | to_json }}", "dest": f"{lab.directory}/{profile}.json"}
        tasks.append({"block": [run], "rescue": [{"meta": "noop"}], "always": [{"copy": keep}]})
    playbook = lab.directory / "vpn.yml"
    playbook.write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "vars": variables, "tasks": tasks}]))
    ran = lab.controller(["ansible-playbook", "-vvv", playbook], cwd=lab.directory, check=True, timeout=300)
    print(ran.stdout[-20_000:])
    results = [json.loads((lab.directory / f"{profile}.json").read_text()) for profile in profiles]
    return ran.stdout + ran.stderr, *results
