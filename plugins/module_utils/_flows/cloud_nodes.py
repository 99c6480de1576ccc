"""cloud_node: a machine in a cloud, and the device that stands for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from .._base.errors import Conflict, FleetError, InvalidInput, Refused
from .._base.names import plain_name
from .._base.plain import plain
from .._formats import node_wishes as wishes
from .._formats.device_fields import with_one_key
from .._formats.fields import Fields
from .._formats.node_wishes import Wish
from .._formats.options import read_options
from .._formats.secrets import stored_private_key
from .._providers import machines
from .._providers.changes import Changes, commit
from .._providers.clouds import adapters
from .._providers.clouds.contract import ENDING, GONE, STOPPED, Launch, Launcher, Machine
from .._providers.clouds.dry_run import DryRun
from .._providers.devices import SERVER, WORKER, Device, with_founders
from .._providers.findings import Place
from .._providers.machine_claim import Claim, claimed
from .._providers.offerings import Offering
from .._providers.placement import candidates
from .._providers.profiles import Profile
from .._providers.records import MACHINE, PROFILE, offering_from_body
from .._providers.rules import refuse_if_any, servers_by_cluster
from .._providers.snapshot import Snapshot
from .._store.store import Store
from .device_edits import LOGIN, MEMBERSHIP, edited

_DEVICE = Fields({"provider": plain_name, **MEMBERSHIP})


def ensure_node(store: Store, name: str, options: Mapping[str, Any]) -> None:
    given, values = wishes.read_wish(options), read_options(_DEVICE, options)
    profile = _profile_of(Snapshot(store), name, values.get("provider"))
    # All that can be refused without a machine is refused before there is one.
    record = store.get(MACHINE, name)
    wishes.amended(record.body.get("wish", {}) if record else {}, given)
    draft = commit(store.rehearsal(), partial(_plan_device, name, {**values, "provider": profile.name})).devices[name]
    if not draft:
        raise AssertionError("The plan has no device.")
    cloud = _cloud(store, profile)
    with claimed(store, name, {"provider": profile.name}, options["timeout"]) as claim:
        store.hold(PROFILE, profile.name)
        profile = _profile_of(Snapshot(store), name, profile.name)
        _check_account(claim, cloud)
        wish = wishes.amended(claim.body.get("wish", {}), given)
        machine = machines.resume(claim, cloud, store.warnings.append)
        if machine:
            _check_machine_suits(claim, wish, store)
            claim.save(cluster=draft.cluster_name, wish=wish)
        else:
            attempts, usernames = _attempts(store, claim, profile, wish, options["max_attempts"])
            if not options["force"]:
                machines.refuse_namesakes(claim, cloud)
            claim.save(cluster=draft.cluster_name, wish=wish, usernames=usernames)
            machine = machines.obtain(claim, cloud, attempts, store.warnings.append)
        claim.save(ready=True)
        login = with_one_key({key: given[key] for key in LOGIN if given.get(key)})
        try:
            _record(store, claim, cloud, machine, wishes.with_defaults(wish, profile.settings), values | login)
        except FleetError as error:
            raise type(error)(
                f"The machine {machine.id} runs, but is not ready for use. {error} Mend that and run again, "
                "or remove the machine with state: absent."
            ) from None


def _record(store: Store, claim: Claim, cloud: Launcher, machine: Machine, wish: Wish, values: Wish) -> None:
    name, known = claim.name, Snapshot(store).devices.get(claim.name)
    is_new = not known or known.instance_id != machine.id.lower()
    if is_new:
        # Until it is recorded, a run may still change its mind about an address that could not be had.
        address: Wish = {key: wish.get(key) for key in ("assign_public_ip", "floating_network")}
        claim.save(launch=plain(replace(machines.launch_of(claim), **address)))
    if machine.state == STOPPED:
        store.warnings.append(f"The machine {machine.id} of {name} is stopped. Start it in the cloud to use it.")
    else:
        machine = cloud.connect(machine, machines.launch_of(claim))
    facts = {"provider": claim.body["provider"], "private_ip": machine.private_ip or "", "public_ip": machine.public_ip}
    commit(store, partial(_plan_device, name, facts | (_new_machine_facts(claim, wish) if is_new else {}) | values))
    devices = Snapshot(store).devices
    cluster = devices[name].cluster_name
    if is_new and known and servers_by_cluster(devices.values())[cluster] == [name]:
        store.warnings.append(f"Cluster {cluster} went with its server's machine. Run restore, or reset its agents.")
    elif is_new and devices[name].founder:
        store.warnings.append(
            f"Cluster {cluster} has no server in the store, so onboard will found it on {name}, "
            "unless the inventory's files name a server."
        )


def remove_node(store: Store, name: str, options: Mapping[str, Any]) -> None:
    snapshot = Snapshot(store)
    if not (record := snapshot.record(MACHINE, name)):
        if name in snapshot.devices:
            raise Refused(f"cloud_node did not make {name}, so it will not remove it. device_node removes the record.")
        return
    profile = _profile_of(snapshot, name, read_options(_DEVICE, options).get("provider"))
    devices = with_founders(list(snapshot.devices.values()))
    server = next((each for each in devices if each.name == name and each.role == SERVER), None)
    if server and not options["force"] and servers_by_cluster(devices)[server.cluster_name] == [name]:
        members = {each.name for each in devices if each.cluster_name == server.cluster_name} - {name}
        what = f"{name}, the server of cluster {server.cluster_name},"
        refuse_if_any(members, what, "Remove those first, or set force to end the cluster.")
    cloud = None if options["keep_machine"] else _cloud(store, profile)
    with claimed(store, name, {"provider": record.body["provider"]}, options["timeout"]) as claim:
        if cloud:
            _check_account(claim, cloud)
            machines.destroy(claim, cloud, store.warnings.append)
        commit(store, lambda _: Changes(devices={name: None}))
        claim.save(launch=None, id=None)


def end_machine(store: Store, name: str, timeout: float) -> None:
    """For a caller that has seen to the node's cluster itself."""
    remove_node(store, name, {"force": False, "keep_machine": False, "timeout": timeout})


def is_gone(store: Store, name: str) -> bool:
    """Whether the cloud has ended the node's machine, as when it takes a spot machine back."""
    snapshot = Snapshot(store)
    if not (record := snapshot.record(MACHINE, name)):
        return False
    cloud, body = _cloud(store, _profile_of(snapshot, name, None)), record.body
    # In another account every machine would seem to be gone.
    return cloud.identity() == body["account"] and all(
        machine.state in (ENDING, GONE) for machine in cloud.find(name, body["owner"]) if machine.id == body.get("id")
    )


def _profile_of(snapshot: Snapshot, name: str, provider: str | None) -> Profile:
    record = snapshot.record(MACHINE, name)
    if not record and name in snapshot.devices:
        raise Conflict(f"{name} is a device that cloud_node did not make. Choose another name.")
    if record and provider not in (None, record.body["provider"]):
        raise Conflict(
            f"{name} is a node of {record.body['provider']}, not of {provider}. Correct provider, or the name."
        )
    provider = record.body["provider"] if record else provider
    if not provider:
        raise InvalidInput(f"The new node {name} needs provider. Add it.")
    return snapshot.profile(provider)


def _cloud(store: Store, profile: Profile) -> Launcher:
    cloud = adapters.launcher(store, profile)
    return DryRun(cloud) if store.check_mode else cloud


def _check_account(claim: Claim, cloud: Launcher) -> None:
    """In another account the machine would seem to be gone, and be made again or forgotten."""
    identity = cloud.identity()
    if "launch" in claim.body and claim.body["account"] != identity:
        raise Conflict(
            f"{claim.name} was made in the account {claim.body['account']}, but the credentials lead to {identity}. "
            "Use that account's."
        )
    claim.save(account=identity)


def _attempts(
    store: Store, claim: Claim, profile: Profile, wish: Wish, most: int
) -> tuple[list[tuple[Launch, Offering]], dict[str, str]]:
    """The launches to try, and the login name of each image that has one."""
    if most < 1:
        raise InvalidInput("max_attempts must be 1 or more.")
    wish = wishes.with_defaults(wish, profile.settings)
    chosen = candidates(profile, Snapshot(store).catalog(profile.name), wishes.needs_of(wish), wish.get("image"))[:most]
    user_data = None
    if "ssh_key" not in wish and "private_key_secret" in wish:
        user_data = wishes.cloud_config(wishes.public_key_of(stored_private_key(store, **wish["private_key_secret"])))
    elif "ssh_key" not in wish and "private_key_file" in wish:
        user_data = wishes.cloud_config(wishes.public_key_of_file(wish["private_key_file"]))
    elif "ssh_key" not in wish:
        store.warnings.append(f"{claim.name} gets no SSH key but its image's. ssh_key or private_key_secret gives one.")
    owner = claim.body["owner"]
    return (
        [
            (wishes.launch_for(claim.name, owner, wish, offering, image, user_data), offering)
            for offering, image in chosen
        ],
        {image.name: image.username for _, image in chosen if image.name and image.username},
    )


def _check_machine_suits(claim: Claim, wish: Wish, store: Store) -> None:
    launch, needs = machines.launch_of(claim), wishes.needs_of(wish)
    if not needs.fits(offering_from_body(claim.body["offering"])) or needs.spot != launch.spot:
        market = "a spot" if launch.spot else "an on-demand"
        raise Conflict(
            f"{claim.name} is {market} {launch.instance_type} in {launch.zone}, which is not what is asked for now. "
            "A machine is never replaced unasked: remove it with state: absent first, or choose another name."
        )
    if differing := [key for key in wishes.LAUNCH_ONLY if wish.get(key) != claim.body["wish"].get(key)]:
        store.warnings.append(
            f"The machine of {claim.name} stays as it is. Only a new one gets: {', '.join(differing)}."
        )


def _new_machine_facts(claim: Claim, wish: Wish) -> dict[str, Any]:
    launch = machines.launch_of(claim)
    return {
        "zone": launch.zone,
        "instance_id": claim.body["id"].lower(),
        "launched": datetime.fromtimestamp(claim.body["asked"], UTC).isoformat(timespec="seconds"),
        "configs": wishes.configs_of(offering_from_body(claim.body["offering"])),
        "username": claim.body["usernames"].get(launch.image, "ubuntu"),
        **with_one_key({key: wish[key] for key in LOGIN if key in wish}),
    }


def _plan_device(name: str, values: Mapping[str, Any], snapshot: Snapshot) -> Changes:
    stored = snapshot.devices.get(name)
    device = edited(stored or Device(Place(""), name), values, Place("cloud_node"))
    device = replace(device, type=device.type or WORKER)
    if not stored or stored.cluster_name != device.cluster_name:
        others = [each for each in snapshot.devices.values() if each.name != name]
        servers = servers_by_cluster(others).get(device.cluster_name)
        if servers and device.role == SERVER and not device.k3s_role:
            raise Conflict(
                f"Cluster {device.cluster_name} has its server, {servers[0]}. Set k3s_role to agent, "
                "or to server for a further one."
            )
        device = replace(device, founder=(not servers and not device.k3s_role and device.type == WORKER) or None)
    return Changes(devices={name: device})
