"""The endpoints of the Service `kubernetes`. The API server would name its own port, which is on loopback."""

import socket
import time

_METADATA = {
    "name": "kubernetes",
    "labels": {"kubernetes.io/service-name": "kubernetes", "endpointslice.kubernetes.io/skip-mirror": "true"},
}
_SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
_ENDPOINTS = "/api/v1/namespaces/default/endpoints"


def keep(api, own, server_addresses):
    """Each is ADDRESS:PORT. A server that is down drops out, as when its lease ends."""
    published = None
    while True:
        alive = sorted({own, *filter(_answers, set(server_addresses()) - {own})})
        if alive != published and publish(api, alive):
            published = alive
        time.sleep(3)


def publish(api, servers):
    addresses = [server.rpartition(":")[0] for server in servers]
    ports = [{"name": "https", "port": int(servers[0].rpartition(":")[2]), "protocol": "TCP"}]
    endpoints = [{"addresses": [address], "conditions": {"ready": True}} for address in addresses]
    bodies = {
        _SLICES: {"addressType": "IPv4", "endpoints": endpoints, "ports": ports},
        _ENDPOINTS: {"subsets": [{"addresses": [{"ip": address} for address in addresses], "ports": ports}]},
    }
    return all(
        api.call("PATCH", f"{collection}/kubernetes", body)
        or api.call("POST", collection, {"metadata": _METADATA, **body})
        for collection, body in bodies.items()
    )


def _answers(server):
    address, _, port = server.rpartition(":")
    with socket.socket() as probe:
        probe.settimeout(2)
        return probe.connect_ex((address, int(port))) == 0
