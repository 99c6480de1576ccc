"""Makes, finds and removes servers in OpenStack."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace

from ..._base.errors import FleetError, InvalidInput, NotFound, Refused, Unreachable
from .contract import OWNER_TAG, Account, Launch, Launcher, Machine, NoCapacity
from .openstack_connection import Region, fields, listed
from .openstack_errors import well_formed
from .openstack_images import trusted
from .openstack_names import Json, nova_zone, one_named
from .openstack_networks import Interface, Networks
from .openstack_servers import check_options, machine_of, name_filter, server_request

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def launcher(account: Account) -> Launcher:
    return _Nova(Region(account))


class _Nova:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._networks = Networks(region)
        self._seen: dict[str, set[str]] = {}

    def identity(self) -> str:
        return self._region.project

    @well_formed("what the machine needs")
    def check(self, launch: Launch) -> None:
        flavor = self._flavor(launch)
        self._plan(launch, flavor)
        try:
            limits = fields(self._region.compute.get_limits().absolute)
        except (NotFound, Refused):
            return  # A launch does not need this right.
        for name, needed in (("Instances", 1), ("Cores", flavor["vcpus"]), ("RAM", flavor["ram"])):
            most = limits.get("maxTotalRAMSize" if name == "RAM" else f"maxTotal{name}", -1)
            used = limits.get(f"total{name}Used", 0)
            if 0 <= most < used + needed:
                raise Refused(
                    f"{flavor['name']} needs {needed} of Nova's quota for {name.lower()}, and {used} of {most} are "
                    "used. Free some of the project's quota, or ask the cloud's operator for more."
                )

    @well_formed("the new server")
    def launch(self, launch: Launch) -> str:
        server, interfaces, groups = self._plan(launch, self._flavor(launch))
        self._seen.pop(launch.owner, None)
        server["networks"] = []
        try:
            for interface in interfaces:
                server["networks"].append(self._networks.attachment(interface, groups, launch))
            return str(fields(self._region.compute.create_server(**server))["id"])
        except Unreachable:
            raise  # The server may exist, and need its ports.
        except FleetError as error:
            with suppress(FleetError):
                self._networks.discard(server["networks"])
            if "availability zone is not available" in str(error):
                raise _closed(launch.zone) from None
            raise

    @well_formed("servers")
    def find(self, name: str, owner: str) -> list[Machine]:
        """Nova cannot filter by metadata, and anybody may rename a server.

        So the whole project is read, except to follow servers that have been seen and still bear the name.
        """
        seen = self._seen.get(owner)
        servers = self._owned(owner, name=name_filter(name)) if seen else []
        if not seen or seen - {server["id"] for server in servers}:
            servers = self._owned(owner)
        self._seen[owner] = {server["id"] for server in servers}
        # Nova lists the newest first, which settles the order within one second.
        servers.reverse()
        return [machine_of(server) for server in sorted(servers, key=lambda server: server["created"])]

    @well_formed("servers")
    def namesakes(self, name: str) -> list[Machine]:
        servers = listed(self._region.compute.servers(name=name_filter(name)))
        return [machine_of(each) for each in servers if each.get("name") == name and OWNER_TAG in each["metadata"]]

    @well_formed("floating IPs")
    def connect(self, machine: Machine, launch: Launch) -> Machine:
        network = self._networks.floating_network(launch)
        if not network:
            return machine
        return replace(machine, public_ip=self._networks.public_address(machine, network, launch.owner))

    @well_formed("the server")
    def terminate(self, machine: Machine) -> None:
        with suppress(NotFound):
            self._region.compute.delete_server(machine.id)

    @well_formed("floating IPs and ports")
    def release(self, owner: str) -> None:
        self._networks.release(owner)

    def _owned(self, owner: str, **filters: str) -> list[Json]:
        servers = listed(self._region.compute.servers(**filters))
        if any(server["status"] == "UNKNOWN" and "metadata" not in server for server in servers):
            raise Unreachable(
                "Nova cannot reach the cell that holds some of the project's servers, so it is not known whether "
                "the machine exists. Run again later."
            )
        return [server for server in servers if server["metadata"].get(OWNER_TAG) == owner]

    def _flavor(self, launch: Launch) -> Json:
        flavors = self._region.flavors()
        # The catalog knows flavors by name, and one's name may be another's id.
        named = [flavor for flavor in flavors if flavor["name"] == launch.instance_type]
        return one_named("flavor", launch.instance_type, named or flavors)

    def _plan(self, launch: Launch, flavor: Json) -> tuple[Json, list[Interface], list[str]]:
        """Looks up every name before anything is made."""
        check_options(launch)
        server = server_request(launch, flavor, self._image(launch.image))
        if launch.ssh_key:
            self._check_key_pair(launch.ssh_key)
        interfaces = self._networks.interfaces(launch.subnets)
        if groups := self._networks.security_groups(launch.security_groups):
            server["security_groups"] = [{"name": group} for group in groups]
        self._networks.floating_network(launch)
        available = self._region.zones()
        if zone := nova_zone(launch.zone, available):
            if not available[zone]:
                raise _closed(zone)
            server["availability_zone"] = zone
        return server, interfaces, groups

    def _image(self, wanted: str) -> Json:
        if _UUID.fullmatch(wanted):
            with suppress(NotFound):
                image = fields(self._region.image.get_image(wanted))
                if image["status"] != "active":
                    raise InvalidInput(f"The image {wanted} is {image['status']}. Name an active one.")
                return image
        images = [image for image in self._region.images() if trusted(image, self._region.project)]
        try:
            return one_named("image", wanted, images)
        except NotFound as error:
            raise NotFound(f"{error} An image that another project shares is taken only by its id.") from None

    def _check_key_pair(self, name: str) -> None:
        try:
            self._region.compute.get_keypair(name)
        except NotFound:
            raise NotFound(
                f"Nova has no key pair {name}. Key pairs belong to a user and a region: import it as this user, "
                "or correct `ssh_key`."
            ) from None


def _closed(zone: str) -> NoCapacity:
    return NoCapacity(f"Nova says that the zone {zone} is not available. Use another zone, or run again later.")
