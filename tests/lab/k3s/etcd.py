"""The embedded etcd: founding, joining, leaving and resetting."""

import secrets
import subprocess
import time
import zipfile
from contextlib import suppress
from pathlib import Path

from . import kine
from .children import KUBERNETES
from .etcd_client import COMMON_OPTIONS, Etcd, EtcdError
from .files import save
from .journal import Fatal, log
from .peer import Refused

URL = "http://127.0.0.1:2379"
ETCDCTL = KUBERNETES / "etcdctl"
# Every start has it, and it is the cause of nothing.
NOT_YET_LISTENING = (
    "Failed to test etcd connection: failed to get etcd status: rpc error: code = Unavailable desc = connection error: "
    'desc = "transport: Error while dialing: dial tcp 127.0.0.1:2379: connect: connection refused"'
)


class Member:
    def __init__(self, config, children):
        self._config, self._children = config, children
        self.directory = config.data_dir / "server/db/etcd"
        self.reset_flag = self.directory.with_name("reset-flag")
        self.address = config.node_ip()
        self.peer_url = f"http://{self.address}:2380"
        self.client = Etcd(URL)

    @property
    def initialised(self):
        return (self.directory / "member/wal").is_dir()

    @property
    def name(self):
        if not (self.directory / "name").exists():
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            save(self.directory / "name", f"{self._config.node_name}-{secrets.token_hex(4)}")
        return (self.directory / "name").read_text()

    def heed_tombstone(self):
        if not (self.directory / "tombstone").exists():
            return
        if not self._config.get("server"):
            raise Fatal(
                "tombstone file has been detected but --server is empty: backup and delete ${datadir}/server/db "
                "to create a new cluster, or set --server to rejoin the cluster"
            )
        log("info", "tombstone file has been detected, removing ${datadir}/server/db to rejoin the cluster")
        self.directory.rename(f"{self.directory}-backup-{int(time.time())}")

    def resume(self):
        log("info", "Starting etcd for existing cluster member")
        self._run()

    def found(self):
        log("info", "Starting etcd for new cluster, cluster-reset=false")
        self._run()
        if (state := kine.state_file(self._config)).exists():
            log("info", "Migrating content from sqlite to etcd")
            kine.load(state, self.client, "/registry/")
            state.rename(f"{state}.migrated")

    def join(self, peer):
        cluster = self._children.wait_until(lambda: self._try_to_enrol(peer), 0.5)
        self._run({"initial-cluster": ",".join(cluster), "initial-cluster-state": "existing"})

    def reset(self, snapshot):
        if snapshot:
            self._restore(Path(snapshot))
        elif self.reset_flag.exists():
            raise Fatal(
                "Managed etcd cluster membership was previously reset, please remove the cluster-reset flag and start "
                "k3s normally. If you need to perform another cluster reset, you must first manually delete the file "
                f"at {self.reset_flag}"
            )
        (self.directory / "name").unlink(missing_ok=True)
        save(self.reset_flag, "")
        log("info", "Starting etcd for new cluster, cluster-reset=true")
        self._run({"force-new-cluster": "true"})
        self.client.call("cluster/member/update", ID=self.client.members()[0]["ID"], peerURLs=[self.peer_url])

    def _restore(self, snapshot):
        if not snapshot.exists():
            raise Fatal(f"etcd: snapshot path does not exist: {snapshot}")
        if snapshot.is_dir():
            raise Fatal(f"etcd: snapshot path must be a file, not a directory: {snapshot}")
        if snapshot.suffix == ".zip":
            with zipfile.ZipFile(snapshot) as archive:
                snapshot = archive.extract(archive.namelist()[0], snapshot.parent)
        name = self.name
        old = self.directory.rename(f"{self.directory}-old-{int(time.time())}")
        log("info", f"Pre-restore etcd database moved to {old}")
        options = [f"--data-dir={self.directory}", f"--name={name}", f"--initial-cluster={name}={self.peer_url}"]
        etcdctl("snapshot", "restore", snapshot, *options, f"--initial-advertise-peer-urls={self.peer_url}")

    def _try_to_enrol(self, peer):
        """etcd's initial cluster once this member is in it, or None while it has to wait."""
        try:
            members = peer.ask("/db/info")
        except Refused as refusal:
            return log("info", f"Waiting to retrieve etcd cluster member list: {refusal}")
        own = f"{self.name}={self.peer_url}"
        cluster = []
        for member in members:
            name, url = member.get("name", ""), member["peerURLs"][0]
            if name != self.name and name.rpartition("-")[0] == self._config.node_name:
                (self.directory / "name").unlink()
                raise Fatal(
                    "etcd cluster join failed: duplicate node name found, please use a unique name for this node"
                )
            cluster.append(own if (name, url) == ("", self.peer_url) else f"{name}={url}")
        if own in cluster:
            return cluster
        log("info", f"Adding member {own} to etcd cluster {cluster}")
        for url in [url for member in members if not member.get("isLearner") for url in member.get("clientURLs", [])]:
            try:
                added = Etcd(url).call("cluster/member/add", timeout=5, peerURLs=[self.peer_url], isLearner=True)
            except EtcdError as error:
                if "Peer URLs already exists" in str(error):
                    raise Fatal(f"etcd cluster join failed: {error}") from None
                log("info", f"Waiting for other members to finish joining etcd cluster: {error}")
            else:
                # Another may have joined since the list was made.
                return [f"{each.get('name', self.name)}={each['peerURLs'][0]}" for each in added["members"]]
        return None

    def _run(self, further=None):
        client_url = f"http://{self.address}:2379"
        options = {
            **COMMON_OPTIONS,
            "name": self.name,
            "data-dir": self.directory,
            "listen-client-urls": f"{URL},{client_url}",
            "advertise-client-urls": client_url,
            "listen-peer-urls": self.peer_url,
            "initial-advertise-peer-urls": self.peer_url,
            "initial-cluster": f"{self.name}={self.peer_url}",
            "heartbeat-interval": 250,
            "election-timeout": 1500,
            **(further or {}),
        }
        process = self._children.start(KUBERNETES / "etcd", options, on_success=self._leave_tombstone)
        self._children.at_stop.callback(_hand_over, process)
        log("info", NOT_YET_LISTENING)
        self._children.wait_until(self.client.revision, 0.1)

    def _leave_tombstone(self):
        """etcd ends of its own accord only when its member was removed. K3s stays up without it."""
        save(self.directory / "tombstone", "")
        log("info", "This node has been removed from the cluster - please restart k3s to rejoin the cluster")


def etcdctl(*arguments):
    result = subprocess.run([ETCDCTL, f"--endpoints={URL}", *arguments], capture_output=True, text=True)
    if result.returncode:
        raise Fatal(result.stderr.strip().splitlines()[-1])


def _hand_over(process):
    """On SIGTERM, a leader passes on its role, which spares the others an election."""
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(1)
