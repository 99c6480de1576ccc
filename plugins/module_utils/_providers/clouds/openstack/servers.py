"""A launch in Nova's terms, and Nova's servers as machines."""

from __future__ import annotations

import base64
import ipaddress
import math
import re
from collections.abc import Mapping
from typing import Any

from ...._base.errors import InvalidInput
from ..contract import ATTEMPT_TAG, ENDING, FAILED, GONE, PENDING, RUNNING, STOPPED, Launch, Machine
from .images import image_architecture

_STATES = {
    **dict.fromkeys(("ACTIVE", "MIGRATING", "PASSWORD", "VERIFY_RESIZE"), RUNNING),
    **dict.fromkeys(("SHUTOFF", "PAUSED", "SUSPENDED", "RESCUE", "SHELVED", "SHELVED_OFFLOADED"), STOPPED),
    **dict.fromkeys(("DELETED", "SOFT_DELETED"), GONE),
    "ERROR": FAILED,
}
_SHORTAGE = re.compile("No ?valid ?host|Exceeded maximum number of retries|Insufficient compute resources", re.I)
# For the faults that do not say which option leads to them.
_HINTS = {
    "Failed to allocate the network": "A network in `subnets` may have no free address, or be an external one that "
    "gives only floating IPs.",
    "Volume.*(Quota|LimitExceeded)": "A root disk that is larger than the flavor's is a volume. Lower `root_disk`, or "
    "ask the cloud's operator for more of Cinder's quota.",
}
_METADATA_KEY = re.compile(r"[a-zA-Z0-9_:. -]{1,255}")
_LONGEST_USER_DATA = 65535
_DEFAULT_VOLUME_GIB = 20


def check_options(launch: Launch) -> None:
    if launch.spot:
        raise InvalidInput("OpenStack has no spot machines. Leave `spot` out.")
    for option in ("instance_profile", "metadata_hop_limit", "kms_key"):
        if getattr(launch, option):
            raise InvalidInput(f"`{option}` is AWS's, and OpenStack has nothing like it. Leave it out.")
    for key, value in launch.tags.items():
        if not _METADATA_KEY.fullmatch(key) or len(value) > 255:
            raise InvalidInput(
                f"Nova cannot keep the tag {key!r} as metadata. A key is made of letters, digits, spaces and -_:. "
                "and neither key nor value is longer than 255 characters."
            )
    if len(_user_data(launch)) > _LONGEST_USER_DATA:
        raise InvalidInput(f"Nova takes at most {_LONGEST_USER_DATA // 4 * 3} bytes of user data. Shorten it.")


def server_request(launch: Launch, flavor: Mapping[str, Any], image: Mapping[str, Any]) -> dict[str, Any]:
    """All of the create call but zone and networks. The tags are in it, so no server is ever without them."""
    built_for = image_architecture(image)
    if built_for and launch.architecture and built_for != launch.architecture:
        raise InvalidInput(
            f"The image {launch.image} is for {built_for}, and the machine is {launch.architecture}. Name another."
        )
    if (image.get("min_ram") or 0) > flavor["ram"]:
        raise InvalidInput(
            f"The image {launch.image} needs {image['min_ram']} MiB of memory, and {flavor['name']} has "
            f"{flavor['ram']}. Choose a larger type."
        )
    optional = {"key_name": launch.ssh_key, "user_data": _user_data(launch)}
    return {
        "name": launch.name,
        "flavorRef": flavor["id"],
        "metadata": launch.all_tags,
        **_root_disk(launch, flavor, image),
        **{key: value for key, value in optional.items() if value},
    }


def name_filter(name: str) -> str:
    """Nova hands this to its database as a regular expression, and databases differ over escapes."""
    return f"^{re.sub(r'[^a-zA-Z0-9-]', '.', name)}$"


def machine_of(server: Mapping[str, Any]) -> Machine:
    state = _STATES.get(server["status"], PENDING)
    if state != GONE and server.get("OS-EXT-STS:task_state") in ("deleting", "soft-deleting"):
        state = ENDING
    fault = (server.get("fault") or {}).get("message") or ("Nova gives no reason." if state == FAILED else "")
    hint = next((hint for said, hint in _HINTS.items() if re.search(said, fault)), None)
    fault = f"{fault.rstrip('. ')}. {hint}" if hint else fault.strip()
    # A server that once ran, and found no host to move to, still has its disk: that is no failed launch.
    no_capacity = bool(_SHORTAGE.search(fault)) and not server.get("OS-SRV-USG:launched_at")
    fixed: list[Any] = []
    floating: list[Any] = []
    for network in (server.get("addresses") or {}).values():
        for each in network:
            (floating if each.get("OS-EXT-IPS:type") == "floating" else fixed).append(
                ipaddress.ip_address(each["addr"])
            )
    private = min(fixed, key=lambda address: (address.version, address.is_global), default=None)
    # Some clouds put servers straight on the internet.
    public = next(iter(floating + [each for each in fixed if each.version == 4 and each.is_global]), None)
    flavor = server.get("flavor") or {}
    return Machine(
        id=server["id"],
        attempt=server["metadata"].get(ATTEMPT_TAG, ""),
        state=state,
        private_ip=private and str(private),
        public_ip=public and str(public),
        fault=fault,
        no_capacity=no_capacity,
        name=server.get("name") or "",
        # Before microversion 2.47 a server has only its flavor's id.
        instance_type=flavor.get("original_name") or flavor.get("id") or "",
        zone=server.get("OS-EXT-AZ:availability_zone") or "",
        tags=server["metadata"],
    )


def _user_data(launch: Launch) -> str:
    return base64.b64encode((launch.user_data or "").encode()).decode()


def _root_disk(launch: Launch, flavor: Mapping[str, Any], image: Mapping[str, Any]) -> dict[str, Any]:
    image_bytes = image.get("virtual_size") or image.get("size") or 0
    needed = max(image.get("min_disk") or 0, math.ceil(image_bytes / 2**30))
    size = max(launch.root_disk_gib or 0, flavor["disk"]) or max(needed, _DEFAULT_VOLUME_GIB)
    if size < needed:
        raise InvalidInput(
            f"The image {launch.image} needs a disk of {needed} GiB, and would get {size}. Raise `root_disk`."
        )
    if size == flavor["disk"]:
        return {"imageRef": image["id"]}
    volume = {"source_type": "image", "uuid": image["id"], "destination_type": "volume", "volume_size": size}
    return {"block_device_mapping_v2": [{**volume, "boot_index": 0, "delete_on_termination": True}]}
