"""A job under a cluster profile: the owner check, the leases, the secret's files, the work, and the way back."""

from __future__ import annotations

import json
import os
import re
import socket
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..._base import run_directory
from ..._base.errors import FleetError, InvalidInput, LeaseLost, LeaseUnavailable, NotFound, Refused, Timeout
from ..._base.files import text_or_empty, write_text
from ..._base.plain import plain
from ..._clusters.connect import reach
from ..._clusters.records import registered
from ..._kube.client import Client
from ..._leases.pools.leasing import Lease, acquire
from ..._leases.pools.records import stored_pool
from ..._leases.profiles.model import Profile
from ..._leases.profiles.records import member_for, profile_for
from ..._providers.stored_secrets import stored_secret, write_secret_files
from ..._registry.internet.check import pull_secret_in
from ..._store.store import Store
from . import environment, local_vpn
from .lease_keeper import LeaseKeeper, Opener, UnusedAddresses
from .local_run import run_locally
from .masking import masked
from .orphans import stop_orphans
from .pod_run import PodPlace, run_in_pod
from .request import StepRequest
from .run_folder import RunFolder
from .step import Ended, Step, Vpn
from .variables import IP_COUNT, branch_has_ip_pools, leased_resource, profile_variables
from .vpn_file import read_vpn

Result = dict[str, Any]

_LEASES_FILE = "leases.json"
_END_FILE = "end"  # empty until a task file has come to its end
_OVERDUE_FILE = "overdue"  # there once a task file has run past its timeout
_LOST_FILE = "lost"  # why, once it has lost its lease
_SHOWN_OF_LEASE = ("type", "names", "owner", "request")
_LOST = "The job did not have its lease to the end, so do not trust its work."
_TAIL_LINES, _TAIL_CHARACTERS = 10, 2000
_RAISE_TIMEOUT = "If it needs longer, raise profile_run_timeout."
_ABANDONED = "ansible-playbook gave up on it"


@dataclass(frozen=True)
class _Job:
    holding: LeaseKeeper
    step: Step
    paths: Mapping[str, str]  # the variables that name folders and files on the controller
    pod: tuple[AbstractContextManager[Client], PodPlace] | None  # the way to its cluster, and its place there
    pass_env: tuple[str, ...]

    def secrets(self) -> list[bytes]:
        """A variable that has to be passed on by name may well hold one."""
        return [*self.step.files.values(), *map(os.fsencode, environment.passed(os.environ, self.pass_env).values())]

    def result(self) -> Result:
        leases = {"lease": self.holding.lease, "ip_lease": self.holding.addresses}
        views = {key: each and {name: getattr(each, name) for name in _SHOWN_OF_LEASE} for key, each in leases.items()}
        return views | {"environment": {**self.step.environment, **self.paths}}


def check(opener: Opener, request: StepRequest) -> None:
    """All that a run would check, with no lease: for a set, that is every member."""
    with opener() as store:
        profile = _checked_profile(store, request)
        for name in profile.set_members:
            _checked_vpn(store, member_for(store, profile, f"{name}--any--any"), request)


def run_command(opener: Opener, request: StepRequest, folder: RunFolder, host: str) -> tuple[Result, list[str]]:
    """The result, and warnings."""
    job = _begin(opener, request, folder, host)
    result, holding, failed = job.result(), job.holding, True
    lost = None

    def tick() -> str | None:
        nonlocal lost
        return _ABANDONED if folder.is_abandoned() else (lost := lost or holding.lost())

    try:
        try:
            with holding.renewing(UnusedAddresses(job.step.shared_dir)):
                ended = _run(job, folder, tick)
            values = job.secrets()
            result |= {"rc": ended.rc, "stdout": masked(ended.stdout, values), "stderr": masked(ended.stderr, values)}
            if lost:
                raise LeaseLost(f"The command was stopped. {lost}")
            _check_end(ended)
            failed = False
        finally:
            run_directory.wipe(folder.path)
            # After a kill -9 the lease expires, which leaves a pod the time to end.
            is_killed = folder.is_orphaned() and not folder.cancelled.is_set()
            warnings = [] if is_killed else _give_back(holding, request.release, failed, bool(lost))
    except FleetError as error:
        # A step that could not run tells of it with its VPN client's log.
        message = f"{error}{_last_lines(result)}" if "rc" in result else masked(str(error), job.secrets())
        raise type(error)(message, **error.details | result, changed=True) from None
    return result, warnings


def begin_tasks(opener: Opener, request: StepRequest, folder: RunFolder, host: str) -> Result:
    """Leaves a process behind that renews the leases until the folder or ansible-playbook is gone."""
    job = _begin(opener, request, folder, host)
    holding = job.holding

    def note() -> None:
        leases = [plain(lease) for lease in (holding.lease, holding.addresses) if lease]
        write_text(folder.path / _LEASES_FILE, json.dumps(leases), 0o600)

    try:
        note()
        unused = UnusedAddresses(job.step.shared_dir)
        end = os.open(folder.path / _END_FILE, os.O_RDONLY | os.O_CREAT, 0o600)  # Open, it outlasts the folder.
        is_renewer = os.fork() == 0  # A fork, so that the master key need not be handed over.
    except OSError:
        _give_back(holding, "free", failed=True)
        raise
    if is_renewer:
        try:
            _detach()
            _watch_tasks(job, folder, request.timeout, unused, note, has_ended=lambda: os.fstat(end).st_size > 0)
        finally:
            os._exit(0)
    os.close(end)
    return job.result() | {"withheld": environment.withheld(os.environ, request.pass_env)}


def _watch_tasks(
    job: _Job,
    folder: RunFolder,
    timeout: int,
    unused: UnusedAddresses,
    note: Callable[[], None],
    has_ended: Callable[[], bool],
) -> None:
    deadline = time.monotonic() + timeout

    def is_over() -> bool:
        return folder.is_abandoned() or time.monotonic() > deadline

    def stop() -> None:
        stop_orphans(job.paths["CLUSTER_PROFILE_DIR"], job.holding.grace, folder.cancelled.is_set)

    # In a thread, since the store may hang.
    threading.Thread(target=job.holding.keep, args=(unused, is_over, note), daemon=True).start()
    while not (is_over() or job.holding.lost()):
        time.sleep(0.25)
    if not (folder.is_abandoned() or has_ended()):
        # The running task fails, and the role ends the job.
        lost = job.holding.lost()
        write_text(folder.path / (_LOST_FILE if lost else _OVERDUE_FILE), lost or str(timeout), 0o600)
        stop()
    while not folder.is_abandoned():
        time.sleep(0.25)
    if not has_ended():
        stop()
        run_directory.wipe(folder.path)


def end_tasks(opener: Opener, folder: RunFolder, release: str, failed: bool) -> list[str]:
    """Returns warnings."""
    (folder.path / _END_FILE).write_text("ended")
    leases = [Lease(**fields) for fields in json.loads((folder.path / _LEASES_FILE).read_text())]
    holding = LeaseKeeper(opener, *leases)
    has_expired = any(lease.expires < time.time() for lease in leases)
    overdue, lost = (text_or_empty(folder.path / name) for name in (_OVERDUE_FILE, _LOST_FILE))
    was_stopped = bool(overdue or lost)
    warnings = _give_back(holding, release, failed or was_stopped, known_lost=was_stopped)
    if lost:
        raise LeaseLost(f"{_LOST} {lost}")
    if overdue:
        raise Timeout(f"The task file ran past its timeout of {overdue} s. {_RAISE_TIMEOUT}")
    if warnings and has_expired:
        raise LeaseLost(f"{_LOST} It ran out while the store was out of reach.")
    return warnings


def _begin(opener: Opener, request: StepRequest, folder: RunFolder, host: str) -> _Job:
    holding = None
    try:
        with opener() as store:
            profile = _checked_profile(store, request)
            owner = re.sub(r"[^!-~]", "_", f"{socket.gethostname()}:{folder.playbook}/{host}")[:200]
            terms: dict[str, Any] = {"count": request.count, "ttl": request.ttl, "wait": request.wait}
            terms |= {"dirty_if_lost": request.dirty_if_lost, "is_abandoned": folder.is_abandoned}
            lease = acquire(store, profile.lease_type, owner, uuid.uuid4().hex, **terms)
            holding = LeaseKeeper(opener, lease)
            if folder.is_abandoned():
                raise Refused(f"The job was not started: {_ABANDONED}.")
            return _prepared(store, request, folder, profile, holding)
    except BaseException:
        if holding:
            with suppress(FleetError, OSError):
                holding.give_back(dirty=False)  # Nothing has used it.
        raise


def _checked_profile(store: Store, request: StepRequest) -> Profile:
    profile = profile_for(store, request.profile, request.caller)
    if not stored_pool(store, profile.lease_type):
        raise NotFound(
            f"There is no pool {profile.lease_type}, which the profile {profile.name} needs. Add it with lease_pool."
        )
    if request.cluster:
        registered(store, request.cluster)
    if not profile.set_members:
        _checked_vpn(store, profile, request)
    elif request.count > 1:
        raise InvalidInput(
            f"{profile.name} is a set, and several of its leases could pick different members' secrets. "
            "Leave profile_run_count at 1."
        )
    return profile


def _checked_vpn(store: Store, member: Profile, request: StepRequest) -> Vpn | None:
    if not member.secret:
        return None
    vpn = read_vpn(member.secret, stored_secret(store, member.secret, f"the profile {member.name}"))
    if vpn and request.tasks:
        raise Refused(
            f"The profile {member.name} has a VPN, and a task file runs inside ansible-playbook, which cannot be moved "
            "into the VPN's network. Use profile_run_command, which may itself start ansible-playbook."
        )
    if vpn and not request.cluster:
        local_vpn.check_machine()
    return vpn


def _prepared(store: Store, request: StepRequest, folder: RunFolder, profile: Profile, holding: LeaseKeeper) -> _Job:
    lease = holding.lease
    member = member_for(store, profile, lease.names[0])
    vpn = _checked_vpn(store, member, request)
    variables = profile_variables(profile, member, lease.names) | request.env
    if prefix := member.ip_pool_lease_type or profile.ip_pool_lease_type:
        if branch_has_ip_pools(request.caller.branch):
            # ci-operator's guide has the region written into the type, though its code adds it.
            region = f"-{leased_resource(lease.names[0])}"
            pool = prefix.removesuffix(region) + region
            holding.addresses = _addresses(store, pool, lease, request.dirty_if_lost)
        variables["IP_POOL_AVAILABLE"] = str(len(holding.addresses.names) if holding.addresses else 0)
    profile_dir, shared_dir = folder.path / "profile", request.shared_dir or folder.path / "shared"
    profile_dir.mkdir(mode=0o700)
    shared_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    written = write_secret_files(store, member.secret, profile_dir)[0] if member.secret else {}
    if request.kubeconfig:
        written["kubeconfig"] = str(request.kubeconfig)
    paths = {"CLUSTER_PROFILE_DIR": str(profile_dir), "SHARED_DIR": str(shared_dir)}
    if "kubeconfig" in written and "KUBECONFIG" not in variables:
        paths["KUBECONFIG"] = written["kubeconfig"]
    elif "KUBECONFIG" not in (*variables, *request.pass_env) and not request.cluster:
        # Without one, kubectl would take the controller's ~/.kube/config. The job may write its own here.
        paths["KUBECONFIG"] = str(folder.path / "kubeconfig")
        Path(paths["KUBECONFIG"]).touch(mode=0o600)
    files = {key: Path(path).read_bytes() for key, path in written.items()}
    step = Step(request.argv, variables, files, shared_dir, vpn, request.timeout)
    return _Job(holding, step, paths, _pod(store, request), request.pass_env)


def _pod(store: Store, request: StepRequest) -> tuple[AbstractContextManager[Client], PodPlace] | None:
    if not (request.cluster and request.place):
        return None
    cluster = registered(store, request.cluster)
    pull_secret = pull_secret_in(store, cluster.name, request.place.namespace)
    return reach(store, cluster), replace(request.place, pull_secret=pull_secret)


def _addresses(store: Store, pool: str, lease: Lease, dirty_if_lost: bool) -> Lease | None:
    """The job can do without, so a pool that is missing, busy or too small is no failure."""
    with suppress(NotFound, LeaseUnavailable):
        return acquire(
            store, pool, lease.owner, lease.request, count=IP_COUNT, ttl=lease.ttl, dirty_if_lost=dirty_if_lost
        )
    return None


def _run(job: _Job, folder: RunFolder, tick: Callable[[], str | None]) -> Ended:
    if job.pod:
        way, place = job.pod
        with way as client:
            variables = {**environment.passed(os.environ, job.pass_env), **job.step.environment}
            return run_in_pod(client, replace(job.step, environment=variables), place, tick)
    inherited = environment.inherited(os.environ, job.pass_env)
    return run_locally(
        job.step, {**inherited, **job.step.environment, **job.paths}, folder.path, tick, job.holding.grace
    )


def _check_end(ended: Ended) -> None:
    if ended.stopped and ended.stopped.startswith("it ran past its timeout"):
        raise Timeout(f"The command was stopped: {ended.stopped}. {_RAISE_TIMEOUT}")
    if ended.stopped:
        raise Refused(f"The command was stopped: {ended.stopped.rstrip('.')}.")
    if ended.rc != 0:
        raise Refused(f"The command ended with status {ended.rc}.")


def _last_lines(result: Result) -> str:
    """Of the output that is masked already. A callback may show nothing of a failure but its message."""
    tails = {
        name: result[name].rstrip()[-_TAIL_CHARACTERS:].splitlines()[-_TAIL_LINES:] for name in ("stdout", "stderr")
    }
    return "".join("\n  ".join([f"\nIts {name} ends:", *lines]) for name, lines in tails.items() if lines)


def _give_back(holding: LeaseKeeper, release: str, failed: bool, known_lost: bool = False) -> list[str]:
    try:
        holding.give_back(dirty=release == "dirty" or (release == "dirty_on_failure" and failed))
    except LeaseLost as error:
        if not known_lost:
            raise LeaseLost(f"{_LOST} {error}") from None
    except (FleetError, OSError) as error:
        names, ttl = ", ".join(holding.lease.names), holding.lease.ttl
        return [f"The lease of {names} could not be released, and expires within {ttl} s. {error}"]
    return []


def _detach() -> None:
    """Ansible waits for a module's pipes to close."""
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nothing, descriptor)
