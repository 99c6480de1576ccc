"""The real services, given the flavors, images and networks of a fake, and worked by the same methods as it is."""

from contextlib import contextmanager
from itertools import product

from tests.clouds.openstack import (
    APPLICATION_SECRET,
    OPERATOR,
    OTHER_PROJECT,
    PASSWORD,
    PROJECT,
    ROLES,
    FakeOpenStack,
    id_of,
)
from tests.clouds.openstack_client import Client
from tests.lab.openstack import settings
from tests.lab.openstack.settings import URLS

_AUTH_URL = f"{URLS['identity']}/v3"
_PATHS = {"compute": "/v2.1", "volumev3": "/v3/%(project_id)s"}
_HOSTS = {"nova": "plain-host", "edge": "gpu-host"}
_PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
_NOVAS_QUOTAS = ("instances", "cores", "ram")
_LOSE_CELL = """
use nova; rename table instances to away;
delimiter //
create function lost() returns int begin signal sqlstate 'HY000' set mysql_errno = 2013; return 1; end//
create view instances as select * from away where lost()//
"""


class RealOpenStack:
    REGION, ZONES = FakeOpenStack.REGION, FakeOpenStack.ZONES

    def __init__(self, services, plan):
        self._services = services
        self._add_catalog(services.wait_for("Keystone", self._operators_client))
        services.start_the_rest()
        self.operator = self._operators_client()
        self._add_users()
        self._add_images(plan.images)
        self._add_flavors(plan.flavors)
        self._add_networks(plan)
        self._add_zones()
        for name, user in product(plan.key_pairs, self._users.values()):
            self.operator(
                "POST compute/os-keypairs", {"keypair": {"name": name, "public_key": _PUBLIC_KEY, "user_id": user}}
            )
        self.set_quota(**plan.quota)
        pools = "GET volumev3/scheduler-stats/get_pools"
        services.wait_for("Cinder", lambda: self.operator.reply(pools).json().get("pools"))

    def secret(self, username="fleet"):
        return {"auth_url": _AUTH_URL, "username": username, "password": PASSWORD, "project_name": "edge-lab"}

    def set_quota(self, **limits):
        project = self._projects[PROJECT]
        if novas := {name: limits.pop(name) for name in _NOVAS_QUOTAS if name in limits}:
            self.operator(f"PUT compute/os-quota-sets/{project}", {"quota_set": {**novas, "force": True}})
        if limits:
            self.operator(f"PUT network/quotas/{project}", {"quota": limits})

    @contextmanager
    def zone_closed(self, zone):
        (host,) = self.operator(f"GET compute/os-services?host={_HOSTS[zone]}")["services"]
        self.operator(f"PUT compute/os-services/{host['id']}", {"status": "disabled"})
        try:
            yield
        finally:
            self.operator(f"PUT compute/os-services/{host['id']}", {"status": "enabled"})

    @contextmanager
    def cell_lost(self):
        """Each query for the cell's servers fails as when its database cannot be reached."""
        self._services.sql(_LOSE_CELL)
        try:
            yield
        finally:
            self._services.sql("use nova; drop view instances; drop function lost; rename table away to instances")

    @contextmanager
    def without_cinder(self):
        (cinder,) = self.operator("GET identity/services?type=volumev3")["services"]
        self.operator(f"PATCH identity/services/{cinder['id']}", {"service": {"enabled": False}})
        try:
            yield
        finally:
            self.operator(f"PATCH identity/services/{cinder['id']}", {"service": {"enabled": True}})

    def _operators_client(self):
        return Client(_AUTH_URL, **settings.OPERATOR)

    def _await(self, name, call):
        self._services.wait_for(name, lambda: self.operator.reply(call).ok)

    def _add_catalog(self, operator):
        for kind in URLS.keys() - {"identity"}:
            service = operator("POST identity/services", {"service": {"type": kind, "name": kind}})["service"]["id"]
            place = {"service_id": service, "region_id": self.REGION, "url": URLS[kind] + _PATHS.get(kind, "")}
            operator("POST identity/endpoints", {"endpoint": {**place, "interface": "public"}})

    def _add_users(self):
        def made(kind, **fields):
            return self.operator(f"POST identity/{kind}s", {kind: {"domain_id": "default", **fields}})[kind]["id"]

        self._projects = {
            OPERATOR: self.operator.project,
            PROJECT: made("project", name="edge-lab"),
            OTHER_PROJECT: made("project", name="other"),
        }
        roles = {role["name"]: role["id"] for role in self.operator("GET identity/roles")["roles"]}
        self._users = {}
        for name, role in ROLES.items():
            user = self._users[name] = made("user", name=name, password=PASSWORD)
            self.operator(f"PUT identity/projects/{self._projects[PROJECT]}/users/{user}/roles/{roles[role]}")
        self._user = Client(**self.secret())
        wish = {"application_credential": {"name": "ansible", "secret": APPLICATION_SECRET}}
        credential = self._user(f"POST identity/users/{self._users['fleet']}/application_credentials", wish)
        self.application_id = credential["application_credential"]["id"]

    def _add_images(self, images):
        self._await("Glance", "GET image/images")
        for image in images:
            given = {k: v for k, v in image.items() if k not in ("status", "created_at", "size", "virtual_size")}
            given |= {"owner": self._projects[image["owner"]], "disk_format": "raw", "container_format": "bare"}
            self.operator("POST image/images", given)
            path = f"image/images/{image['id']}"
            if image["status"] == "active":
                self.operator(
                    f"PUT {path}/file", data=bytes(1024), headers={"Content-Type": "application/octet-stream"}
                )
            if image["visibility"] == "shared":
                self.operator(f"POST {path}/members", {"member": self._projects[PROJECT]})
                self._user(f"PUT {path}/members/{self._projects[PROJECT]}", {"status": "accepted"})

    def _add_flavors(self, flavors):
        self._await("Nova's API", "GET compute/flavors")
        for flavor in flavors:
            given = {key: flavor[key] for key in ("id", "name", "vcpus", "ram", "disk")}
            given["os-flavor-access:is_public"] = "projects" not in flavor
            self.operator("POST compute/flavors", {"flavor": given})
            path = f"compute/flavors/{flavor['id']}"
            if specs := flavor["extra_specs"]:
                # From 2.86 on, Nova refuses a trait that is newer than it is.
                self.operator(f"POST {path}/os-extra_specs", {"extra_specs": specs}, microversion="2.85")
            for project in flavor.get("projects", ()):
                self.operator(f"POST {path}/action", {"addTenantAccess": {"tenant": self._projects[project]}})
            if flavor.get("OS-FLV-DISABLED:disabled"):  # No call does that.
                self._services.sql(f"update nova_api.flavors set disabled = 1 where flavorid = '{flavor['id']}'")

    def _add_networks(self, plan):
        def made(kind, item, **more):
            fields = {key: value for key, value in item.items() if key != "id"} | more
            fields["project_id"] = self._projects[fields.get("project_id", PROJECT)]
            ids[item.get("id")] = self.operator(f"POST network/{kind.replace('_', '-')}s", {kind: fields})[kind]["id"]
            return ids[item.get("id")]

        self._await("Neutron", "GET network/networks")
        ids = {}
        for network in plan.networks:
            made("network", network)
        for subnet in plan.subnets:
            fields = {key: value for key, value in subnet.items() if key != "shared"}
            made("subnet", fields, network_id=ids[subnet["network_id"]], enable_dhcp=False)
        router = made("router", {"external_gateway_info": {"network_id": ids[id_of("public")]}})
        for subnet in plan.subnets:
            if subnet["name"] not in plan.unrouted:
                self.operator(f"PUT network/routers/{router}/add_router_interface", {"subnet_id": ids[subnet["id"]]})
        for group in plan.security_groups:
            name = group["name"]
            own = (
                self._user.id_of("security-groups", name)
                if name == "default"
                else made("security_group", {"name": name})
            )
            for rule in group["security_group_rules"]:
                if rule["protocol"]:  # Neutron has made the others.
                    made("security_group_rule", rule, security_group_id=own)

    def _add_zones(self):
        def placed():
            reply = self.operator.reply("GET placement/allocation_candidates?resources=VCPU:1", headers=newest)
            return len(reply.json().get("provider_summaries", ())) == len(_HOSTS)

        newest = {"OpenStack-API-Version": "placement latest"}
        self._services.wait_for("Nova's hosts", placed)
        aggregate = self.operator(
            "POST compute/os-aggregates", {"aggregate": {"name": "e", "availability_zone": "edge"}}
        )
        self.operator(
            f"POST compute/os-aggregates/{aggregate['aggregate']['id']}/action", {"add_host": {"host": _HOSTS["edge"]}}
        )
