"""A fake OpenStack: as much of Keystone v3, Nova, Glance and Neutron as the adapter uses. Its data is synthetic.

`test_openstack_as_it_is` holds it to the real services.
"""

import ipaddress
import itertools
import json
import re
import threading
import uuid
from dataclasses import replace
from unittest import mock
from urllib.parse import unquote, urlencode

from tests.clouds.server import FakeServer, Reply

PROJECT, OTHER_PROJECT, OPERATOR = "5f1c" * 8, "07e4" * 8, "ad31" * 8
PASSWORD, APPLICATION_ID, APPLICATION_SECRET = "open{sesame}-4471", "c4ed" * 8, "app-{secret}-9902"
TOKEN = "gAAAAA-token-of-the-fake"
_READERS_TOKEN = "gAAAAA-token-of-a-reader"
ROLES = {"fleet": "member", "watcher": "reader"}
PAGE_SIZE = 2
NO_VALID_HOST = "No valid host was found."
EXTENSIONS = ("router", "external-net", "security-group", "standard-attr-description", "port-security")
# What each optional part of Neutron adds: a collection, or an attribute.
_ADDED_BY = {
    "floatingips": "router",
    "router:external": "external-net",
    "security_groups": "security-group",
    "description": "standard-attr-description",
    "port_security_enabled": "port-security",
}
_SERVER_KEYS = {"name", "flavorRef", "imageRef", "metadata", "networks", "availability_zone", "key_name", "user_data"}
_SERVER_KEYS |= {"security_groups", "block_device_mapping_v2"}


def id_of(name):
    """The id that the fake gives the image, network, subnet or security group of that name."""
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


def flavor(name, vcpus=2, ram=4096, disk=20, specs=None, **more):
    sizes = {"vcpus": vcpus, "ram": ram, "disk": disk}
    return {"id": f"f-{name}", "name": name, **sizes, "extra_specs": specs or {}, **more}


def image(name, **more):
    facts = {"status": "active", "visibility": "public", "owner": OPERATOR, "os_hidden": False}
    sizes = {"min_disk": 0, "min_ram": 0, "size": 600 * 2**20, "virtual_size": None}
    return {"id": id_of(str(name)), "name": name, "created_at": "2025-01-01T00:00:00Z", **facts, **sizes, **more}


def named(name, **more):
    return {"id": id_of(name), "name": name, "project_id": PROJECT, "shared": False, **more}


def rule(protocol=None, first=None, last=None, direction="ingress", remote_group=None):
    ports = {"port_range_min": first, "port_range_max": last or first}
    remote = {"remote_group_id": remote_group and id_of(remote_group), "remote_ip_prefix": None}
    return {"direction": direction, "ethertype": "IPv4", "protocol": protocol, **ports, **remote}


def security_group(name, *rules, **more):
    return named(name, security_group_rules=[rule(direction="egress"), *rules], **more)


def external_network(name):
    return named(name, project_id=OPERATOR, **{"router:external": True})


def subnet(name, network, cidr):
    return named(name, network_id=id_of(network), cidr=cidr, ip_version=ipaddress.ip_network(cidr).version)


class _RefusalError(Exception):
    pass


class FakeOpenStack(FakeServer):
    """Tests may change the public attributes at any time. Calls are named like `POST /compute/v2.1/servers`."""

    REGION = "SciNet"
    ZONES = ("nova", "edge")
    application_id = APPLICATION_ID

    def __init__(self, tls=None):
        super().__init__(tls)
        self.endpoints = {}
        self.microversion = 96
        self.zones = dict.fromkeys(self.ZONES, True)
        self.flavors = [
            flavor("m1.small", 1, 2048),
            flavor("m1.large", 4, 8192, 80),
            flavor("c1.diskless", disk=0),
            flavor("a1.medium", specs={"trait:HW_ARCH_AARCH64": "required"}),
            flavor("g1.t4", 8, 32768, 40, {"pci_passthrough:alias": "t4:1"}),
            flavor("g1.a100", 16, 131072, 200, {"pci_passthrough:alias": "a100:2"}, projects=[PROJECT]),
            flavor("x1.theirs", projects=[OTHER_PROJECT]),
            flavor("m0.retired", **{"OS-FLV-DISABLED:disabled": True}),
        ]
        ubuntu = {"os_distro": "ubuntu", "os_version": "24.04"}
        self.images = [
            image("Ubuntu 24.04", architecture="x86_64", **ubuntu),
            image("Ubuntu 24.04 ARM", architecture="aarch64", **ubuntu),
            image("ubuntu-22.04"),
            image("Debian 12", os_distro="debian", os_version="12"),
            image("ubuntu-26.04", visibility="shared", owner=OTHER_PROJECT),
        ]
        self.networks = [named("private"), external_network("public")]
        self.subnets = [subnet("private-v4", "private", "10.0.0.0/24")]
        self.unrouted = set()  # The names of subnets that no router joins to the external networks.
        self.security_groups = [
            security_group("default", rule(remote_group="default"), rule("tcp", 22)),
            security_group("ssh", rule("tcp", 22)),
        ]
        self.key_pairs = {"fleet"}
        self.quota = {"instances": 10, "cores": 100, "ram": -1, "floatingip": 5, "port": 500}
        self.pci_aliases = {"t4", "a100"}
        self.has_cinder = True
        self.shortages = set()  # (flavor name, zone)
        self.build_polls = 2  # How many lists show a new server as BUILD.
        self.addresses = []  # Fixed addresses to hand out before any from the subnet.
        self.after_launch = None  # Called with the new server. If it returns True, the reply is dropped.
        self.cell_down = False
        self.extensions = set(EXTENSIONS)
        self.ignores_filters = (
            False  # As Neutron does with filters that it does not know, if `filter_validation` is off.
        )
        self._servers, self._ports, self._floating_ips, self._faults = [], [], [], []
        self._serial = itertools.count(10)
        self._lock = threading.RLock()

    def secret(self, username="fleet"):
        user = {"username": username, "password": PASSWORD, "project_name": "edge-lab"}
        return {"auth_url": f"{self.url}/identity/v3", **user}

    def environment(self):
        settings = self.secret() | {"user_domain_name": "Default", "project_domain_name": "Default"}
        return {f"OS_{key.upper()}": value for key, value in settings.items()}

    def servers(self):
        """The live records, the oldest first. `request` is the body that made each."""
        return list(self._servers)

    def ports(self):
        return list(self._ports)

    def floating_ips(self):
        return list(self._floating_ips)

    def set_quota(self, **limits):
        self.quota |= limits

    def zone_closed(self, zone):
        return mock.patch.object(self, "zones", self.zones | {zone: False})

    def cell_lost(self):
        return mock.patch.object(self, "cell_down", True)

    def without_cinder(self):
        return mock.patch.object(self, "has_cinder", False)

    def close_ssh(self):
        """Leaves the default group as Neutron makes it: only its own members get in."""
        self.security_groups[0] = security_group("default", rule(remote_group="default"))

    def calls(self, call):
        return [request for request in self.requests if _matches(call, request)]

    def fail(self, call, reply, times=None, after=0):
        """Calls that match the regular expression get `reply`, or what that function makes of the true reply."""
        self._faults.append({"call": call, "reply": reply, "times": times, "after": after})

    def throttle(self, call, times=None):
        self.fail(call, Reply({"overLimit": {"message": "Rate limit exceeded"}}, 429, {"Retry-After": 1}), times)

    def refuse(self, call, times=None):
        self.fail(call, _error("/compute", 403, "Policy doesn't allow this to be performed."), times)

    def cut_short(self, call, times=None):
        self.fail(call, lambda reply: replace(reply, cut_short=True), times)

    def answer(self, request):
        with self._lock:
            fault = self._fault(request)
            if isinstance(fault, Reply):
                return fault
            try:
                reply = self._route(request)
            except _RefusalError as refusal:
                reply = _error(request.path, *refusal.args)
            made = self._servers[-1] if reply.status == 202 and request.path.endswith("/servers") else None
        if made and self.after_launch and self.after_launch(made) is True:
            return None
        return fault(reply) if fault else reply

    def _fault(self, request):
        for fault in self._faults:
            if fault["times"] != 0 and _matches(fault["call"], request):
                fault["after"] -= 1
                if fault["after"] < 0:
                    fault["times"] = fault["times"] and fault["times"] - 1
                    return fault["reply"]
        return None

    def _route(self, request):
        nova, neutron = f"/compute/v2.1(?:/{PROJECT})?", "/network/v2.0"
        routes = {
            "GET /identity(?:/v3)?/?": self._keystone_version,
            "POST /identity/v3/auth/tokens": self._sign_in,
            "GET /compute/?": lambda _: Reply({"versions": [self._nova("v2.0"), self._nova("v2.1")]}),
            "GET /compute/v2.1/?": lambda _: Reply({"version": self._nova("v2.1")}),
            f"GET {nova}/os-availability-zone": self._list_zones,
            f"GET {nova}/flavors/detail": self._list_flavors,
            f"GET {nova}/flavors/([^/]+)/os-extra_specs": self._extra_specs,
            f"GET {nova}/os-keypairs/([^/]+)": self._key_pair,
            f"GET {nova}/limits": self._limits,
            f"GET {nova}/servers/detail": self._list_servers,
            f"GET {nova}/servers/([^/]+)": self._show_server,
            f"POST {nova}/servers/([^/]+)/metadata": self._add_metadata,
            f"POST {nova}/servers/([^/]+)/action": self._act,
            f"POST {nova}/servers": self._create_server,
            f"DELETE {nova}/servers/([^/]+)/metadata/([^/]+)": self._delete_metadata,
            f"DELETE {nova}/servers/([^/]+)": self._delete_server,
            "GET /image/?": self._glance_versions,
            "GET /image/v2/images": self._list_images,
            "GET /image/v2/images/([^/]+)": lambda _, id: Reply(_by_id(self.images, id)),
            "GET /network/?": lambda _: Reply({"versions": [self._version("v2.0", "CURRENT", "/network/v2.0/")]}),
            f"GET {neutron}/extensions": self._list_extensions,
            f"GET {neutron}/(networks|subnets|security-groups|ports|floatingips)": self._list_neutron,
            f"POST {neutron}/ports": self._create_port,
            f"POST {neutron}/floatingips": self._create_floating_ip,
            f"PUT {neutron}/floatingips/([^/]+)": self._move_floating_ip,
            f"DELETE {neutron}/(ports|floatingips)/([^/]+)": self._delete_neutron,
        }
        is_open = re.fullmatch("/identity.*|/(compute|image|network)/?", request.path)
        token = request.headers.get("X-Auth-Token")
        if not is_open and token not in (TOKEN, _READERS_TOKEN):
            raise _RefusalError(401, "The request you have made requires authentication.")
        if token == _READERS_TOKEN and request.method != "GET" and request.path.startswith("/compute"):
            raise _RefusalError(403, "Policy doesn't allow this to be performed.")
        if _microversion(request) > max(self.microversion or 1, 1):
            raise _RefusalError(406, "The version is not supported by the API.")
        if request.path.startswith(f"{neutron}/"):
            self._check_extensions(request)
        for pattern, handler in routes.items():
            if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                return handler(request, *map(unquote, match.groups()))
        raise _RefusalError(404, "The resource could not be found.")

    def _page(self, request, key, items):
        start = 0
        if marker := request.query.get("marker"):
            start = items.index(_by_id(items, marker, 400)) + 1
        page = items[start : start + PAGE_SIZE]
        if len(page) < PAGE_SIZE:
            return Reply({key: page})
        query = urlencode(request.query | {"marker": page[-1]["id"]})
        if key == "images":
            return Reply({key: page, "next": f"/v2/images?{query}"})
        return Reply({key: page, f"{key}_links": [{"rel": "next", "href": f"{self.url}{request.path}?{query}"}]})

    def _version(self, id, status, path):
        return {"id": id, "status": status, "links": [{"rel": "self", "href": self.url + path}]}

    # Keystone

    def _keystone_version(self, _):
        links = [{"rel": "self", "href": f"{self.url}/identity/v3/"}]
        return Reply({"version": {"id": "v3.14", "status": "stable", "links": links}})

    def _sign_in(self, request):
        auth = json.loads(request.body)["auth"]
        project, issued = auth.get("scope", {}).get("project"), TOKEN
        if credential := auth["identity"].get("application_credential"):
            if project:
                raise _RefusalError(401, "Application credentials cannot request a scope.")
            known = credential.get("id") == APPLICATION_ID or (
                credential.get("name") and _is(credential["user"], "fleet")
            )
            good, project = known and credential["secret"] == APPLICATION_SECRET, {"id": PROJECT}
        else:
            user = auth["identity"]["password"]["user"]
            good = any(_is(user, name) for name in ROLES) and user["password"] == PASSWORD
            issued = _READERS_TOKEN if ROLES.get(user.get("name")) == "reader" else TOKEN
        if not good or (project and project.get("id") != PROJECT and not _is(project, "edge-lab")):
            raise _RefusalError(401, "The request you have made requires authentication.")
        token = {"expires_at": "2999-01-01T00:00:00.000000Z", "methods": auth["identity"]["methods"]}
        if project:
            token |= {"project": {"id": PROJECT, "name": "edge-lab"}, "catalog": self._catalog()}
        return Reply({"token": token}, 201, {"X-Subject-Token": issued})

    def _catalog(self):
        paths = {"compute": f"/compute/v2.1/{PROJECT}", "image": "/image", "network": "/network/"}
        paths |= {"volumev3": "/volume"} if self.has_cinder else {}
        roots = {"Elsewhere": f"{self.url}/elsewhere", self.REGION: self.url}
        return [
            {
                "type": service,
                "endpoints": [
                    {"interface": "public", "region": region, "region_id": region, "url": root + path}
                    for region, root in roots.items()
                ],
            }
            for service, path in paths.items()
        ]

    # Nova

    def _nova(self, id):
        if id == "v2.0":
            return self._version(id, "SUPPORTED", "/compute/v2/") | {"version": "", "min_version": ""}
        oldest, newest = ("2.1", f"2.{self.microversion}") if self.microversion else ("", "")
        return self._version(id, "CURRENT", "/compute/v2.1/") | {"version": newest, "min_version": oldest}

    def _list_zones(self, _):
        zones = [{"zoneName": name, "zoneState": {"available": up}, "hosts": None} for name, up in self.zones.items()]
        return Reply({"availabilityZoneInfo": zones})

    def _list_flavors(self, request):
        """As to an admin, who is shown disabled flavors, and those of other projects on request."""
        everything = request.query.get("is_public", "").lower() == "none"
        hidden = {"projects"} if _microversion(request) >= 61 else {"projects", "extra_specs"}
        flavors = [each for each in self.flavors if everything or PROJECT in each.get("projects", [PROJECT])]
        return self._page(request, "flavors", [{k: v for k, v in f.items() if k not in hidden} for f in flavors])

    def _extra_specs(self, _, id):
        return Reply({"extra_specs": _by_id(self.flavors, id)["extra_specs"]})

    def _key_pair(self, _, name):
        if name not in self.key_pairs:
            raise _RefusalError(404, f"Keypair {name} not found for user fleet")
        return Reply({"keypair": {"name": name}})

    def _usage(self, *more):
        flavors = [_by_id(self.flavors, server["request"]["flavorRef"]) for server in self._servers] + list(more)
        cores, ram = (sum(each[key] for each in flavors) for key in ("vcpus", "ram"))
        return {"instances": len(flavors), "cores": cores, "ram": ram}

    def _limits(self, _):
        used, most = self._usage(), self.quota
        absolute = {
            "maxTotalInstances": most["instances"],
            "maxTotalCores": most["cores"],
            "maxTotalRAMSize": most["ram"],
            "totalInstancesUsed": used["instances"],
            "totalCoresUsed": used["cores"],
            "totalRAMUsed": used["ram"],
        }
        return Reply({"limits": {"rate": [], "absolute": absolute}})

    def _list_servers(self, request):
        if self.cell_down:
            partial = _microversion(request) >= 69 and not request.query
            return Reply({"servers": [{"id": each["id"], "status": "UNKNOWN"} for each in self._servers if partial]})
        if "marker" not in request.query:
            for server in self.servers():
                self._advance(server)
        try:
            name = re.compile(request.query.get("name", ""))
        except re.error:
            raise _RefusalError(400, "Invalid input for query parameters name.") from None
        shown = [self._view(request, server) for server in reversed(self._servers) if name.search(server["name"])]
        # A server that found no host is in cell0, whose faults the list lacks.
        for server in shown:
            if not server["OS-EXT-AZ:availability_zone"]:
                server.pop("fault", None)
        return self._page(request, "servers", shown)

    def _server_called(self, id):
        if all(server["id"] != id for server in self._servers):
            raise _RefusalError(404, f"Instance {id} could not be found.")
        return _by_id(self._servers, id)

    def _unlocked(self, id):
        if (server := self._server_called(id))["locked"]:
            raise _RefusalError(409, f"Instance {id} is locked")
        return server

    def _act(self, request, id):
        (action,) = json.loads(request.body)
        effects = {"lock": {"locked": True}, "unlock": {"locked": False}, "os-stop": {"status": "SHUTOFF"}}
        self._server_called(id).update(effects[action])
        return Reply(status=202)

    def _delete_metadata(self, _, id, key):
        if self._unlocked(id)["metadata"].pop(key, None) is None:
            raise _RefusalError(404, "Metadata item was not found")
        return Reply(status=204)

    def _show_server(self, request, id):
        server = self._server_called(id)
        if self.cell_down:
            if _microversion(request) < 69:
                raise _RefusalError(500, "Unexpected API Error.")
            return Reply({"server": {"id": id, "status": "UNKNOWN", "created": server["created"]}})
        self._advance(server)
        return Reply({"server": self._view(request, self._server_called(id))})

    def _add_metadata(self, request, id):
        server = self._unlocked(id)
        if server["status"] not in ("ACTIVE", "PAUSED", "SUSPENDED", "SHUTOFF") or server["OS-EXT-STS:task_state"]:
            raise _RefusalError(409, f"Cannot 'update metadata' instance {id} while it is in that state")
        server["metadata"] |= json.loads(request.body)["metadata"]
        return Reply({"metadata": server["metadata"]})

    def _view(self, request, server):
        addresses = {}
        for port in (port for port in self._ports if port["device_id"] == server["id"]):
            found = [(ip["ip_address"], "fixed") for ip in port["fixed_ips"]]
            found += [(f["floating_ip_address"], "floating") for f in self._floating_ips if f["port_id"] == port["id"]]
            addresses.setdefault(_by_id(self.networks, port["network_id"])["name"], []).extend(
                {"addr": address, "version": 6 if ":" in address else 4, "OS-EXT-IPS:type": kind}
                for address, kind in found
            )
        size = _by_id(self.flavors, server["request"]["flavorRef"])
        size = {"original_name": size["name"]} if _microversion(request) >= 47 else {"id": size["id"]}
        shown = {key: value for key, value in server.items() if key not in ("request", "polls")}
        return shown | {"addresses": addresses, "flavor": size}

    def _advance(self, server):
        server["polls"] -= 1
        if server["polls"] >= 0:
            return
        if server["OS-EXT-STS:task_state"] == "deleting":
            self._servers.remove(server)
            for port in (port for port in self.ports() if port["device_id"] == server["id"]):
                port["device_id"] = ""
                if {"port": port["id"]} not in server["request"]["networks"]:
                    self._remove_port(port)
        elif server["status"] == "BUILD":
            self._schedule(server)

    def _schedule(self, server):
        request = server["request"]
        kind = _by_id(self.flavors, request["flavorRef"])["name"]
        zones = [request["availability_zone"]] if "availability_zone" in request else list(self.zones)
        zones = [zone for zone in zones if (kind, zone) not in self.shortages]
        if not zones:
            server |= {"status": "ERROR", "fault": {"code": 500, "message": f"{NO_VALID_HOST} "}}
            return
        server["OS-EXT-AZ:availability_zone"] = zones[0]
        if fault := self._build_fault(server["id"], request):
            server |= {"status": "ERROR", "fault": {"code": 500, "message": fault}}
            return
        groups = [group["name"] for group in request.get("security_groups", ())]
        for each in request["networks"]:
            port = _by_id(self._ports, each["port"]) if "port" in each else self._new_port(each["uuid"], groups)
            port["device_id"] = server["id"]
        server |= {"status": "ACTIVE", "OS-SRV-USG:launched_at": "2025-06-01T00:00:30.000000"}

    def _build_fault(self, id, request):
        """What Nova's API lets through, and only the host finds out."""
        networks = [_by_id(self.networks, each["uuid"]) for each in request["networks"] if "uuid" in each]
        if any(each.get("router:external") and not each["shared"] for each in networks):
            return f"Build of instance {id} aborted: Failed to allocate the network(s), not rescheduling."
        if "security_groups" in request and not all(each.get("port_security_enabled", True) for each in networks):
            return "Exceeded maximum number of retries. Exhausted all hosts available for retrying build failures."
        if "block_device_mapping_v2" in request and not self.has_cinder:
            return f"Build of instance {id} aborted: publicURL endpoint for volumev3 service not found"
        return None

    def _create_server(self, request):
        body = json.loads(request.body)["server"]
        usable = [each for each in self.flavors if PROJECT in each.get("projects", [PROJECT])]
        size = _by_id([each for each in usable if not each.get("OS-FLV-DISABLED:disabled")], body["flavorRef"], 400)
        self._validate(body, size)
        used, total = self._usage(), self._usage(size)
        if over := sorted(name for name in total if 0 <= self.quota[name] < total[name]):
            rows = ((name, total[name] - used[name], used[name], self.quota[name]) for name in over)
            names, asked, had, most = (", ".join(map(str, column)) for column in zip(*rows, strict=True))
            said = f"Quota exceeded for {names}: Requested {asked}, but already used {had} of {most} {names}"
            raise _RefusalError(403, said)
        server = {
            "id": str(uuid.uuid4()),
            "name": body["name"],
            "status": "BUILD",
            "created": "2025-06-01T00:00:00Z",
            "metadata": dict(body.get("metadata", {})),
            "locked": False,
            "key_name": body.get("key_name"),
            "OS-EXT-AZ:availability_zone": "",
            "OS-EXT-STS:task_state": None,
            "OS-SRV-USG:launched_at": None,
            "request": body,
            "polls": self.build_polls,
        }
        self._servers.append(server)
        return Reply({"server": {"id": server["id"], "adminPass": "unused"}}, 202)

    def _validate(self, body, size):
        volumes = body.get("block_device_mapping_v2", ())
        source = _by_id(self.images, volumes[0]["uuid"] if volumes else body.get("imageRef"), 400)
        alias = size["extra_specs"].get("pci_passthrough:alias", "").partition(":")[0]
        for group in body.get("security_groups", ()):
            _by_id(self.security_groups, group["name"], 400)
        ports = [_by_id(self._ports, each["port"], 400) for each in body.get("networks", ()) if "port" in each]
        networks = [_by_id(self.networks, each["uuid"], 400) for each in body.get("networks", ()) if "uuid" in each]
        metadata = body.get("metadata", {})
        faults = {
            (400, "Additional properties are not allowed"): set(body) - _SERVER_KEYS,
            (400, "'networks' is a required property"): not body.get("networks"),
            (400, "Invalid input for field/attribute metadata."): any(
                not re.fullmatch(r"[a-zA-Z0-9-_:. ]{1,255}", key) or len(value) > 255 for key, value in metadata.items()
            ),
            (400, "Boot sequence for the instance and image/block device mapping combination is not valid."): volumes
            and body.get("imageRef"),
            (400, "The requested availability zone is not available"): "availability_zone" in body
            and not self.zones.get(body["availability_zone"]),
            (400, "Invalid key_name provided."): "key_name" in body and body["key_name"] not in self.key_pairs,
            (403, "Only volume-backed servers are allowed for flavors with zero disk."): not (size["disk"] or volumes),
            (400, f"Image {source['id']} is not active."): source["status"] != "active",
            (400, "Flavor's disk is smaller than the minimum size specified in image metadata."): not volumes
            and size["disk"] < source["min_disk"],
            (400, f"PCI alias {alias} is not defined"): alias and alias not in self.pci_aliases,
            (400, "Network requires a subnet in order to boot instances on."): not all(map(self._subnets_of, networks)),
            (403, "Maximum number of metadata items exceeds 128"): len(metadata) > 128,
            (403, f"The number of defined ports: {len(self._ports)} is over the limit: {self.quota['port']}"): networks
            and len(self._ports) + len(networks) > self.quota["port"],
            (409, "Port is still in use."): any(port["device_id"] for port in ports),
        }
        for refusal, found in faults.items():
            if found:
                raise _RefusalError(*refusal)

    def _delete_server(self, _, id):
        server = self._unlocked(id)
        if server["OS-EXT-STS:task_state"] != "deleting":
            server |= {"OS-EXT-STS:task_state": "deleting", "polls": 1}
        return Reply(status=204)

    # Glance

    def _glance_versions(self, _):
        versions = [self._version("v2.16", "CURRENT", "/image/v2/"), self._version("v2.0", "SUPPORTED", "/image/v2/")]
        return Reply({"versions": versions}, 300)

    def _list_images(self, request):
        shown = [
            each
            for each in self.images
            if not each["os_hidden"] and each["status"] == request.query.get("status", each["status"])
        ]
        return self._page(request, "images", shown)

    # Neutron

    def _list_extensions(self, _):
        return Reply({"extensions": [{"alias": alias, "name": alias, "links": []} for alias in self.extensions]})

    def _lacks(self, name):
        return name in _ADDED_BY and _ADDED_BY[name] not in self.extensions

    def _check_extensions(self, request):
        if self._lacks(request.path.split("/")[3].replace("-", "_")):
            raise _RefusalError(404, "The resource could not be found.")
        (attributes,) = json.loads(request.body).values() if request.body else ({},)
        if unknown := [name for name in (*attributes, *request.query) if self._lacks(name)]:
            raise _RefusalError(400, f"Unrecognized attribute(s) '{', '.join(unknown)}'")

    def _collection(self, kind):
        own = {"ports": self._ports, "floatingips": self._floating_ips}
        return own[kind] if kind in own else getattr(self, kind)

    def _list_neutron(self, request, kind):
        kind = kind.replace("-", "_")
        filters = {} if self.ignores_filters else {k: v for k, v in request.query.items() if k != "marker"}
        items = [item for item in self._collection(kind) if all(item.get(k) == v for k, v in filters.items())]
        if kind == "networks":
            items = [{"port_security_enabled": True, "subnets": self._subnets_of(item), **item} for item in items]
        if kind == "subnets":
            items = [{key: value for key, value in item.items() if key != "shared"} for item in items]
        return self._page(request, kind, [{k: v for k, v in item.items() if not self._lacks(k)} for item in items])

    def _subnets_of(self, network):
        return [each["id"] for each in self.subnets if each["network_id"] == network["id"]]

    def _new_port(self, network, groups, subnet_id=None, description=""):
        subnets = [each for each in self.subnets if each["network_id"] == network and subnet_id in (None, each["id"])]
        address = str(ipaddress.ip_network(subnets[0]["cidr"])[next(self._serial)])
        port = {
            "id": str(uuid.uuid4()),
            "project_id": PROJECT,
            "network_id": network,
            "device_id": "",
            "description": description,
            "security_groups": groups or [id_of("default")],
            "fixed_ips": [
                {"subnet_id": subnets[0]["id"], "ip_address": self.addresses.pop(0) if self.addresses else address}
            ],
        }
        self._ports.append(port)
        return port

    def _create_port(self, request):
        body = json.loads(request.body)["port"]
        if len(self._ports) >= self.quota["port"]:
            raise _RefusalError(409, "Quota exceeded for resources: ['port'].")
        wanted = _by_id(self.subnets, body["fixed_ips"][0]["subnet_id"])["id"]
        port = self._new_port(body["network_id"], body.get("security_groups"), wanted, body.get("description", ""))
        port["name"] = body.get("name", "")
        return Reply({"port": port}, 201)

    def _remove_port(self, port):
        self._ports.remove(port)
        for floating in self._floating_ips:
            if floating["port_id"] == port["id"]:
                floating["port_id"] = None

    def add_floating_ip(self, network="public", port_id=None, description="", project_id=PROJECT):
        floating = {
            "id": str(uuid.uuid4()),
            "floating_ip_address": f"203.0.113.{next(self._serial)}",
            "floating_network_id": id_of(network),
            "port_id": port_id,
            "description": description,
            "project_id": project_id,
        }
        self._floating_ips.append(floating)
        return floating

    def _free_port(self, id):
        if any(floating["port_id"] == id for floating in self._floating_ips):
            raise _RefusalError(409, "That fixed IP already has a floating IP on the external network.")
        return _by_id(self._ports, id)["id"]

    def _create_floating_ip(self, request):
        body = json.loads(request.body)["floatingip"]
        network = _by_id(self.networks, body["floating_network_id"])
        if not network.get("router:external"):
            raise _RefusalError(400, f"Network {network['id']} is not a valid external network.")
        if len(self._floating_ips) >= self.quota["floatingip"]:
            raise _RefusalError(409, "Quota exceeded for resources: ['floatingip'].")
        port = self._free_port(body["port_id"])
        inside = _by_id(self.subnets, _by_id(self._ports, port)["fixed_ips"][0]["subnet_id"])
        if inside["name"] in self.unrouted:
            raise _RefusalError(404, f"External network {network['id']} is not reachable from subnet {inside['id']}.")
        return Reply({"floatingip": self.add_floating_ip(network["name"], port, body.get("description", ""))}, 201)

    def _move_floating_ip(self, request, id):
        floating = _by_id(self._floating_ips, id)
        floating["port_id"] = self._free_port(json.loads(request.body)["floatingip"]["port_id"])
        return Reply({"floatingip": floating})

    def _delete_neutron(self, _, kind, id):
        remove = self._remove_port if kind == "ports" else self._floating_ips.remove
        remove(_by_id(self._collection(kind), id))
        return Reply(status=204)


def _matches(call, request):
    return re.search(call, f"{request.method} {request.path.replace(f'/{PROJECT}', '')}")


def _microversion(request):
    return int(request.headers.get("X-OpenStack-Nova-API-Version", "2.1").split(".")[1])


def _is(reference, name):
    """Whether a user or project is the one of that name in the default domain."""
    if "name" in reference and "domain" not in reference:
        raise _RefusalError(400, "Expecting to find domain in user or project.")
    return reference.get("name") == name and reference["domain"] in ({"id": "default"}, {"name": "Default"})


def _by_id(items, id, status=404):
    for item in items:
        if item["id"] == id:
            return item
    raise _RefusalError(status, f"{id} could not be found.")


def _error(path, status, message):
    if path.startswith("/image"):
        return Reply(
            f"<html><body><h1>{status}</h1>{message}<br /></body></html>", status, {"Content-Type": "text/html"}
        )
    nova = {400: "badRequest", 403: "forbidden", 404: "itemNotFound"}.get(status, "computeFault")
    wrapper = {"identity": "error", "network": "NeutronError"}.get(path.split("/")[1], nova)
    return Reply({wrapper: {"code": status, "message": message}}, status)
