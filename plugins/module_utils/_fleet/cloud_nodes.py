"""cloud_node: a machine in a cloud, and the device that stands for it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from .._base.errors import Conflict, FleetError, InvalidInput, Refused
from .._base.names import near_miss, plain_name, registered_name
from .._base.plain import plain
from .._clusters.records import stored_nodes
from .._clusters.running_machines import in_words, recorded, registered_cluster
from .._input.fields import Fields
from .._input.locations import Place
from .._input.options import read_options
from .._providers.catalog.offerings import AMD64, Image, Offering
from .._providers.changes import Changes, commit
from .._providers.clouds import adapters
from .._providers.clouds.contract import STOPPED, Launch, Launcher, Machine, NoCapacity
from .._providers.clouds.dry_run import DryRun
from .._providers.devices.edit import LOGIN, MEMBERSHIP, edited
from .._providers.devices.fields import with_one_key
from .._providers.devices.model import GATEWAY, SERVER, WORKER, Device, with_founders
from .._providers.machines import logins, request
from .._providers.machines.claim import Claim, claimed
from .._providers.machines.launch import (
    Order,
    destroy,
    has_ended,
    launch_of,
    obtain,
    read_machine,
    refuse_namesakes,
    resume,
)
from .._providers.machines.placement import to_try
from .._providers.machines.request import MachineSpec
from .._providers.profiles.model import AWS, Profile
from .._providers.records import MACHINE, PROFILE, offering_from_body
from .._providers.rules import refuse_if_any, servers_by_cluster
from .._providers.snapshot import Snapshot
from .._store.store import Record, Store
from .cloud_node_removal import leaving_cluster

_DEVICE = Fields({"provider": plain_name, **MEMBERSHIP})


def ensure_node(store: Store, name: str, options: Mapping[str, Any]) -> bool:
    """Whether it changed the machine's tags, of which the store shows nothing."""
    given, values = request.read_spec(options), read_options(_DEVICE, options)
    profile = _profile_of(Snapshot(store), name, values.get("provider"))
    # All that can be refused without a machine is refused before there is one.
    record = store.get(MACHINE, name)
    spec = request.with_defaults(
        request.amended(record.body.get("wish", {}) if record else {}, given), profile.settings
    )
    login = with_one_key({key: given[key] for key in LOGIN if given.get(key)})
    said = (
        {"provider": profile.name} | ({} if record and record.body.get("ready") else _login_of(spec)) | values | login
    )
    draft = commit(store.rehearsal(), partial(_plan_device, name, said)).devices[name]
    if not draft:
        raise AssertionError("The plan has no device.")
    cloud, warn = _cloud(store, profile), store.warnings.append
    with claimed(store, name, {"provider": profile.name}, options["timeout"]) as claim:
        store.hold(PROFILE, profile.name)
        snapshot = Snapshot(store)
        profile = _profile_of(snapshot, name, profile.name)
        claim.save(account=_account(name, claim.body, cloud))
        own = request.amended(claim.body.get("wish", {}), given)
        spec = request.with_defaults(own, profile.settings)
        if machine := resume(claim, cloud, warn):
            _check_machine_suits(claim, own, store)
            claim.save(cluster=draft.cluster_name, wish=own)
        else:
            order, usernames = _order(snapshot, claim, cloud, draft, spec, options["max_attempts"])
            if not options["force"]:
                refuse_namesakes(claim, cloud)
            claim.save(cluster=draft.cluster_name, wish=own, usernames=usernames)
            machine = obtain(claim, cloud, order, warn)
        claim.save(ready=True)
        try:
            _record(store, claim, cloud, machine, draft, spec, values | login)
        except FleetError as error:
            raise type(error)(
                f"The machine {machine.id} runs, but is not ready for use. {error} Mend that and run again, "
                "or remove the machine with state: absent."
            ) from None
        return _retag(store, claim, cloud, machine, spec["tags"])


def _retag(store: Store, claim: Claim, cloud: Launcher, machine: Machine, tags: Mapping[str, str]) -> bool:
    """Of the tags that are not wanted, only those that we set are removed."""
    last = launch_of(claim)
    launch = replace(last, tags=tags, store=store.head().body["id"])
    wanted = {**dict.fromkeys(last.tags), **launch.all_tags}
    edits = {key: value for key, value in wanted.items() if machine.tags.get(key) != value}
    try:
        if edits:
            cloud.retag(machine, edits)
    except FleetError as error:
        store.warnings.append(f"The tags {', '.join(edits)} of {claim.name} ({machine.id}) could not be set. {error}")
        return False
    if launch != last:
        claim.save(launch=plain(launch))
    return bool(edits)


def _record(
    store: Store, claim: Claim, cloud: Launcher, machine: Machine, draft: Device, spec: MachineSpec, values: MachineSpec
) -> None:
    name, known = claim.name, Snapshot(store).devices.get(claim.name)
    is_new = not known or known.instance_id != machine.id.lower()
    if is_new:
        # Until it is recorded, a run may still change its mind about an address that could not be had.
        address: MachineSpec = {key: spec.get(key) for key in ("assign_public_ip", "floating_network")}
        claim.save(launch=plain(replace(launch_of(claim), **address)))
    if machine.state == STOPPED:
        store.warnings.append(f"The machine {machine.id} of {name} is stopped. Start it in the cloud to use it.")
    else:
        machine = cloud.connect(machine, launch_of(claim))
    _free_addresses(store, replace(draft, **_addresses(machine)))
    facts = {"provider": claim.body["provider"], **_addresses(machine)}
    commit(store, partial(_plan_device, name, facts | (_new_machine_facts(claim, spec) if is_new else {}) | values))
    devices = Snapshot(store).devices
    cluster = devices[name].cluster_name
    if is_moved := known and known.cluster_name != cluster:
        store.warnings.append(
            f"{name} is now recorded in cluster {cluster}. If it has joined {known.cluster_name}, it is still a node "
            "there: correct cluster, or run remove_nodes for it."
        )
    if not known and any(node["name"] == name for node in stored_nodes(store, registered_name(cluster))):
        store.warnings.append(
            f"Cluster {cluster} had a Node called {name} at its last discovery, and two cannot join under one name. "
            "Run remove_nodes for that one, or give this machine back and choose another name."
        )
    if is_new and known and servers_by_cluster(devices.values())[cluster] == [name]:
        store.warnings.append(f"Cluster {cluster} went with its server's machine. Run restore, or reset its agents.")
    elif (is_new or is_moved) and devices[name].founder:
        store.warnings.append(
            f"Cluster {cluster} has no server in the store, so onboard will found it on {name}, "
            "unless the inventory's files name a server."
        )


def _addresses(machine: Machine | None) -> dict[str, Any]:
    return {"private_ip": (machine and machine.private_ip) or "", "public_ip": machine and machine.public_ip}


def _free_addresses(store: Store, device: Device) -> None:
    """A cloud hands addresses out again. Another cloud node that is recorded at one gets those that it has now."""
    for other in Snapshot(store).devices.values():
        record = _share_an_address(device, other) and store.get(MACHINE, other.name)
        if not record:
            continue
        # If that node's cloud does not answer, the clash stands, and is reported as any other.
        with suppress(FleetError):
            gone, found = _reading(store, record)
            if gone or found:
                commit(store, partial(_plan_device, other.name, _addresses(None if gone else found)))
            if gone:
                store.warnings.append(
                    f"The machine of {other.name} is gone, and {device.name} has its address. "
                    "Run cloud_node for it, to make it again or to remove it."
                )


def _share_an_address(one: Device, other: Device) -> bool:
    neighbours = one.provider == other.provider or one.cluster_name == other.cluster_name
    private = neighbours and one.private_ip and one.private_ip == other.private_ip
    return one.name != other.name and bool(private or (one.public_ip and one.public_ip == other.public_ip))


def _check_addresses(store: Store, draft: Device, machine: Machine) -> None:
    """Nothing is on a new machine yet, and the next may get an address that no device has."""
    device = replace(draft, **_addresses(machine))
    _free_addresses(store, device)
    try:
        commit(store.rehearsal(), lambda _: Changes(devices={device.name: device}))
    except InvalidInput as error:
        raise NoCapacity(f"The machine was given back. {error} Use a subnet that no other device is in.") from None


def remove_node(store: Store, name: str, options: Mapping[str, Any]) -> None:
    snapshot = Snapshot(store)
    if not (record := snapshot.record(MACHINE, name)):
        if name in snapshot.devices:
            raise Refused(f"cloud_node did not make {name}, so it will not remove it. device_node removes the record.")
        if meant := near_miss(name, tuple(snapshot.records(MACHINE))):
            store.warnings.append(f"There is no cloud node {name}, so nothing is ended. Did you mean {meant}?")
        return
    given = read_options(_DEVICE, options)
    profile = _profile_of(snapshot, name, given.get("provider"))
    cluster = given.get("cluster")
    if cluster and "launch" in record.body and name not in (each.name for each in recorded(store, cluster)):
        raise Conflict(f"{name} is no node of the cluster {cluster}, so it is not ended. Mend name or cluster.")
    if not options["force"]:
        _refuse_a_server_in_use(snapshot, name)
    cloud = None if options["keep_machine"] else _cloud(store, profile)
    if not cloud and (kept := [each for each in recorded(store) if each.name == name]):
        store.warnings.append(f"With keep_machine, {in_words(kept)} goes on until you end it in the cloud.")
    if cloud and name in snapshot.devices and (cluster := registered_cluster(store, snapshot.devices[name])):
        _account(name, record.body, cloud)
        # What was on a machine that is gone cannot be saved by a refusal.
        force = options["force"] or _reading(store, record)[0]
        # The records outlive the Node, so that a run that is killed between the two can be repeated.
        with (
            leaving_cluster(store, cluster, name, force=force, seconds=options["timeout"]),
            claimed(store, name, {"provider": profile.name}, options["timeout"]) as claim,
        ):
            _destroy(store, claim, cloud)
    _end(store, name, profile, cloud, options["timeout"])


def end_machine(store: Store, name: str, timeout: float) -> None:
    """For a caller that has seen to the node's cluster itself."""
    snapshot = Snapshot(store)
    if snapshot.record(MACHINE, name):
        profile = _profile_of(snapshot, name, None)
        _refuse_a_server_in_use(snapshot, name)
        _end(store, name, profile, _cloud(store, profile), timeout)


def _end(store: Store, name: str, profile: Profile, cloud: Launcher | None, timeout: float) -> None:
    with claimed(store, name, {"provider": profile.name}, timeout) as claim:
        if cloud:
            _destroy(store, claim, cloud)
        commit(store, lambda _: Changes(devices={name: None}))
        claim.save(launch=None, id=None)


def _destroy(store: Store, claim: Claim, cloud: Launcher) -> None:
    _account(claim.name, claim.body, cloud)
    destroy(claim, cloud, store.warnings.append)


def _refuse_a_server_in_use(snapshot: Snapshot, name: str) -> None:
    devices = with_founders(list(snapshot.devices.values()))
    server = next((each for each in devices if each.name == name and each.role == SERVER), None)
    if server and servers_by_cluster(devices)[server.cluster_name] == [name] and not _founded_nothing(snapshot, name):
        members = {each.name for each in devices if each.cluster_name == server.cluster_name} - {name}
        what = f"{name}, the server of cluster {server.cluster_name},"
        refuse_if_any(members, what, "Remove those first, or set force to end the cluster.")


def _founded_nothing(snapshot: Snapshot, name: str) -> bool:
    """A cluster's first node in the store is taken for its server, unless the cluster is seen to have another."""
    device = snapshot.devices[name]
    cluster = device.role != SERVER and registered_cluster(snapshot.store, device)
    nodes = stored_nodes(snapshot.store, cluster) if cluster else ()
    servers = {node["name"] for node in nodes if "control-plane" in node["roles"]}
    return bool(servers) and name not in servers


def is_gone(store: Store, name: str) -> bool:
    """Whether the cloud has ended the node's machine, as when it takes a spot machine back."""
    record = store.get(MACHINE, name)
    return bool(record and _reading(store, record)[0])


def _reading(store: Store, record: Record) -> tuple[bool, Machine | None]:
    """Whether the record's machine is known to have ended, and what the cloud shows of it."""
    body = record.body
    if "id" not in body:
        return "launch" not in body and "holder" not in body, None
    cloud = _cloud(store, Snapshot(store).profile(body["provider"]))
    # In another account every machine would seem to be gone.
    if cloud.identity() != body["account"]:
        return False, None
    machine = read_machine(cloud, body["id"])
    return has_ended(body, machine, cloud), machine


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


def _account(name: str, body: Mapping[str, Any], cloud: Launcher) -> str:
    """In another account the machine would seem to be gone, and be made again or forgotten."""
    identity = cloud.identity()
    if "launch" in body and body["account"] != identity:
        raise Conflict(
            f"{name} was made in the account {body['account']}, but the credentials lead to {identity}. "
            "Use that account's."
        )
    return identity


def _order(
    snapshot: Snapshot, claim: Claim, cloud: Launcher, draft: Device, spec: MachineSpec, most: int
) -> tuple[Order, dict[str, str]]:
    """What to try, and the login name of each image that has one."""
    if most < 1:
        raise InvalidInput("max_attempts must be 1 or more.")
    store, profile, catalog = snapshot.store, snapshot.profile(draft.provider), snapshot.catalog(draft.provider)
    needs = request.requirements_of(spec)
    architectures = () if needs.instance_type or needs.architecture else _architectures(snapshot, draft)
    chosen = to_try(profile, catalog, needs, spec.get("image"), architectures)
    user_data = logins.user_data(store, profile, catalog, spec, [image for _, image in chosen])
    store_id = store.head().body["id"]

    def launch(offering: Offering, image: Image) -> Launch:
        made = replace(
            request.launch_for(claim.name, claim.body["owner"], spec, offering, image, user_data), store=store_id
        )
        return request.closed_off(made) if profile.platform == AWS else made

    through_gateway = draft.type != GATEWAY and logins.has_gateway(snapshot, profile.name)
    order = Order(
        attempts=((launch(offering, image), offering) for offering, image in chosen),
        most=most,
        catalog=snapshot.offerings(profile),
        check_launch=partial(logins.check_ingress, cloud, draft.ssh_port or logins.SSH_PORT, through_gateway),
        check_machine=partial(_check_addresses, store, draft),
    )
    return order, {image.name: image.username for _, image in chosen if image.name and image.username}


def _architectures(snapshot: Snapshot, device: Device) -> set[str]:
    """Those that the cluster's images are known to run on: its workers', else its other nodes', else amd64."""
    nodes = stored_nodes(snapshot.store, registered_name(device.cluster_name))
    launches = (
        record.body["launch"]
        for name, record in snapshot.records(MACHINE).items()
        if record.body.get("ready") and name in snapshot.devices
        if snapshot.devices[name].cluster_name == device.cluster_name
    )
    workers = [node for node in nodes if "control-plane" not in node["roles"]]
    return {each["architecture"] for each in workers or nodes or launches if each["architecture"]} or {AMD64}


def _check_machine_suits(claim: Claim, spec: MachineSpec, store: Store) -> None:
    launch, needs = launch_of(claim), request.requirements_of(spec)
    if not needs.fits(offering_from_body(claim.body["offering"])) or needs.spot != launch.spot:
        market = "a spot" if launch.spot else "an on-demand"
        raise Conflict(
            f"{claim.name} is {market} {launch.instance_type} in {launch.zone}, which is not what is asked for now. "
            "A machine is never replaced unasked: remove it with state: absent first, or choose another name."
        )
    if differing := [key for key in request.LAUNCH_ONLY if spec.get(key) != claim.body["wish"].get(key)]:
        store.warnings.append(
            f"The machine of {claim.name} stays as it is. Only a new one gets: {', '.join(differing)}."
        )


def _new_machine_facts(claim: Claim, spec: MachineSpec) -> dict[str, Any]:
    launch = launch_of(claim)
    return {
        "zone": launch.zone,
        "instance_id": claim.body["id"].lower(),
        "launched": datetime.fromtimestamp(claim.body["asked"], UTC).isoformat(timespec="seconds"),
        "configs": request.configs_of(offering_from_body(claim.body["offering"])),
        "username": claim.body["usernames"].get(launch.image, "ubuntu"),
        **_login_of(spec),
    }


def _login_of(spec: MachineSpec) -> dict[str, Any]:
    return with_one_key({key: spec[key] for key in LOGIN if key in spec})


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
