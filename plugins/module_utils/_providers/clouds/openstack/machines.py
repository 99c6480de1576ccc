"""Makes, finds and removes servers in OpenStack."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from time import sleep

from ...._base.errors import FleetError, InvalidInput, NotFound, Refused, Unreachable
from ..contract import FAILED, OWNER_TAG, STORE_TAG, Account, Ingress, Launch, Launcher, Machine, NoCapacity, OverQuota
from .connection import Region, fields, listed
from .errors import well_formed
from .images import trusted
from .names import Json, nova_zone, one_named
from .networks import Interface, Networks
from .quotas import check_quota, exceeded_quota
from .servers import check_options, machine_of, name_filter, server_request

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_FAULT_SECONDS = 1


def launcher(account: Account) -> Launcher:
    return _Nova(Region(account))


class _Nova:
    eventually_consistent = False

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
        check_quota(flavor, limits)

    @well_formed("the new server")
    def launch(self, launch: Launch) -> str:
        flavor = self._flavor(launch)
        server, interfaces, groups = self._plan(launch, flavor)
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
            if alias := re.search(r"PCI alias \S+ is not defined", str(error)):
                raise NoCapacity(f"{alias[0]} in Nova. The cloud's operator must mend or remove the flavor.") from None
            if quota := exceeded_quota(str(error), flavor):
                raise OverQuota(str(error), quota) from None
            raise

    @well_formed("servers")
    def find(self, name: str, owner: str) -> list[Machine]:
        """Nova cannot filter by metadata, and anybody may rename a server.

        So the whole project is read, except to follow servers that have been seen and still bear the name.
        """
        seen = self._seen.get(owner)
        servers = self._tagged(OWNER_TAG, owner, name=name_filter(name)) if seen else []
        if not seen or seen - {server["id"] for server in servers}:
            servers = self._tagged(OWNER_TAG, owner)
        self._seen[owner] = {server["id"] for server in servers}
        # Nova lists the newest first, which settles the order within one second.
        servers.reverse()
        return [self._with_reason(server) for server in sorted(servers, key=lambda server: server["created"])]

    @well_formed("the server")
    def get(self, machine_id: str) -> Machine | None:
        server = self._shown(machine_id)
        return self._with_reason(server) if server else None

    @well_formed("servers")
    def of_store(self, store_id: str) -> list[Machine]:
        return [machine_of(server) for server in self._tagged(STORE_TAG, store_id)]

    @well_formed("the server's metadata")
    def retag(self, machine: Machine, tags: Mapping[str, str | None]) -> None:
        if given := {key: value for key, value in tags.items() if value is not None}:
            self._region.compute.get_server(machine.id).set_metadata(self._region.compute, given)
        for key in tags.keys() - given.keys():
            with suppress(NotFound):
                self._region.compute.delete_server_metadata(machine.id, [key])

    @well_formed("security groups")
    def ingress(self, launch: Launch) -> list[Ingress] | None:
        try:
            return self._networks.ingress(launch)
        except Refused:
            return None  # A launch in the default group does not need the right to read it.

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

    def _shown(self, server_id: str) -> Json | None:
        try:
            return _whole(fields(self._region.compute.get_server(server_id)))
        except NotFound as error:
            # A proxy's 404 says nothing about the server.
            if not re.search("Instance .*could not be found", str(error)):
                raise
        return None

    def _with_reason(self, server: Json) -> Machine:
        """Nova's list has the faults of one cell only, and a server that found no host is in a cell of its own.

        Nova also writes the fault a moment after the state.
        """
        for seconds in (0, _FAULT_SECONDS):
            if machine_of(server).state == FAILED and not server.get("fault"):
                sleep(seconds)
                server = self._shown(server["id"]) or server
        return machine_of(server)

    def _tagged(self, key: str, value: str, **filters: str) -> list[Json]:
        servers = listed(self._region.compute.servers(**filters))
        return [server for server in servers if _whole(server)["metadata"].get(key) == value]

    def _flavor(self, launch: Launch) -> Json:
        flavors = self._region.flavors()
        # The catalog knows flavors by name, and one's name may be another's id.
        named = [flavor for flavor in flavors if flavor["name"] == launch.instance_type]
        return one_named("flavor", launch.instance_type, named or flavors)

    def _plan(self, launch: Launch, flavor: Json) -> tuple[Json, list[Interface], list[str]]:
        """Looks up every name before anything is made."""
        check_options(launch)
        server = server_request(launch, flavor, self._image(launch.image))
        if "imageRef" not in server and self._region.lacks_volumes:
            remedy = f"Set `root_disk` to {flavor['disk']}" if flavor["disk"] else "Choose a flavor with a disk"
            raise InvalidInput(
                f"{flavor['name']} has a disk of {flavor['disk']} GiB. A larger root disk is a volume, and this "
                f"OpenStack has no Cinder. {remedy}."
            )
        if launch.ssh_key:
            self._check_key_pair(launch.ssh_key)
        interfaces = self._networks.interfaces(launch.subnets)
        if groups := self._networks.security_groups(launch.security_groups, interfaces):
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


def _whole(server: Json) -> Json:
    if server["status"] == "UNKNOWN" and "metadata" not in server:
        raise Unreachable(
            "Nova cannot reach the cell that holds some of the project's servers, so it is not known whether "
            "the machine exists. Run again later."
        )
    return server


def _closed(zone: str) -> NoCapacity:
    return NoCapacity(f"Nova says that the zone {zone} is not available. Use another zone, or run again later.")
