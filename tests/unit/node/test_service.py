"""Starts of K3s on a simulated clock. systemd, the journal and the kubelet follow from the config that a start read."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused, Timeout
from ansible_collections.accelfleet.core.plugins.module_utils._node import commands
from ansible_collections.accelfleet.core.plugins.module_utils._node.facts import k3s as facts
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import (
    earlier,
    files,
    kubelet,
    layout,
    service,
    startup,
    unit,
)
from ansible_collections.accelfleet.core.plugins.modules.internal import k3s_service

PATIENCE = startup.Patience(timeout=300, settle=15)
STOPPING, LINGERING, RESTART = 2, 5, 5
BAD_FLAG = "kubelet exited: failed to parse kubelet flag: unknown flag: --no-such-flag"
NEVER = float("inf")


@dataclass(frozen=True)
class Course:
    """Seconds from the start."""

    ready: float = 1
    kubelet: float = 3
    fails: float = NEVER
    says: str = "kube-proxy exited: no iptables"


COURSES = {
    "good": Course(),
    "better": Course(),
    "slow": Course(kubelet=200),
    "bad-flag": Course(kubelet=NEVER, fails=40, says=BAD_FLAG),
    "late": Course(fails=16),
    "hangs": Course(kubelet=NEVER),
}


class Killed(BaseException):
    pass


class Device:
    def __init__(self):
        self.now, self.killed_at, self.restart_at = 10_000.0, NEVER, NEVER
        self.starts, self.restarts, self.log = 0, 0, []

    def monotonic(self):
        return self.now

    time = monotonic

    def sleep(self, seconds):
        for _ in range(round(seconds * 10)):
            self.now += 0.1
            if self.age >= self.course.fails and not self.has_failed:
                self.has_failed = True
                line = f'level=error msg="Shutdown request received: \\"{self.course.says}\\""'
                self.log += [(self.now, self.starts, it) for it in (line, "E1201 10:00:00.1 context canceled")]
            if self.now >= self.restart_at:
                self.start()
            elif self.age >= self.course.fails + LINGERING + RESTART:
                self.start(self.restarts + 1)
        if self.now >= self.killed_at:
            self.killed_at = NEVER
            raise Killed

    def start(self, restarts=0):
        self.began, self.restart_at, self.has_failed = self.now, NEVER, False
        self.starts, self.restarts = self.starts + 1, restarts
        self.course = Course(ready=NEVER, fails=0) if Path(layout.NVIDIA_CONFIG).exists() else COURSES[self.setting]
        read = [path for path in map(Path, layout.read_at_start("server")) if path.exists()]
        Path(layout.START_RECORD).write_text(
            "".join(f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path}\n" for path in read)
        )

    @property
    def age(self):
        return self.now - self.began

    @property
    def setting(self):
        return Path(layout.CONFIG).read_text()

    @property
    def is_active(self):
        return self.course.ready <= self.age < self.course.fails + LINGERING

    def run(self, *argv):
        if argv[:2] == ("systemctl", "show"):
            dead = self.age >= self.course.fails + LINGERING
            return (
                f"ActiveState={'active' if self.is_active else 'activating'}\n"
                f"SubState={'auto-restart' if dead else 'running'}\nUnitFileState=enabled\n"
                f"InvocationID={self.starts}\nNRestarts={self.restarts}\n"
                f"InactiveExitTimestampMonotonic={int(self.began * 1e6)}\n"
            )
        if argv[:2] == ("systemctl", "restart"):
            self.restart_at = self.now + STOPPING
        if argv[0] == "journalctl":
            since, invocation = argv[-1].partition("@")[2], argv[-1].partition("=")[2]
            return "\n".join(
                line for at, start, line in self.log if (at >= float(since) if since else str(start) == invocation)
            )
        return {"is-active": "active" * self.is_active, "kubectl": "ok"}.get(argv[1], "")

    def kubelet_fault(self, *_, **__):
        return None if self.age >= self.course.kubelet else "its kubelet has not reported since the start"

    def write(self, text, path=None):
        """As the module k3s_files does."""
        file = files.File(Path(path or layout.CONFIG), text)
        earlier.keep(unit.state("server", self.run), {file.path: text})
        files.converge([file], check_mode=False)

    def converge(self, patience=PATIENCE, **options):
        """The outcome, and how long it took."""
        began = self.now
        return service.converge("server", "/nowhere", patience, False, **options), round(self.now - began)


@pytest.fixture
def device(monkeypatch, tmp_path):
    for name in ("CONFIG", "NVIDIA_CONFIG", "REGISTRIES", "ORIGINALS", "EARLIER_FILES", "START_RECORD", "START_NOTE"):
        monkeypatch.setattr(layout, name, str(tmp_path / name))
    monkeypatch.setattr(layout, "unit_path", lambda role: str(tmp_path / layout.UNITS[role]))
    monkeypatch.setattr(layout, "read_at_start", lambda role: (layout.CONFIG, layout.REGISTRIES))
    device = Device()
    monkeypatch.setattr(commands, "run", device.run)
    monkeypatch.setattr(kubelet, "fault", device.kubelet_fault)
    monkeypatch.setattr(startup, "time", device)
    monkeypatch.setattr(unit, "time", device)
    Path(layout.unit_path("server")).write_text(layout.HEADER)
    Path(layout.CONFIG).write_text("good")
    Path(layout.CONFIG).chmod(0o640)
    device.start()
    device.sleep(60)
    return device


def is_at_rest(device):
    starts, is_due = device.starts, service.due("server", "/nowhere")
    return (is_due, *device.converge(), device.starts) == (False, service.Done([]), 0, starts)


@pytest.mark.parametrize("setting", ["better", "slow"])
def test_a_start_counts_once_the_kubelet_has_reported_and_k3s_has_lasted(device, setting):
    assert is_at_rest(device)
    device.write(setting)
    done, seconds = device.converge()
    assert done == service.Done([f"{layout.CONFIG} changed"])
    assert 0 <= seconds - (STOPPING + COURSES[setting].kubelet + PATIENCE.settle) <= 1
    assert (device.setting, earlier.read(), is_at_rest(device)) == (setting, None, True)


@pytest.mark.parametrize(
    ("setting", "error", "tries", "said"),
    [
        ("bad-flag", Refused, 1, "keeps stopping. The journal says: .*--no-such-flag.*\nCorrect that setting"),
        ("late", Refused, 3, "keeps stopping. The journal says: .*kube-proxy exited.*\nCheck kube-proxy-arg"),
        ("hangs", Timeout, 1, "not ready within 300 s: its kubelet has not reported"),
    ],
)
def test_a_start_that_fails_after_ready_goes_back_to_the_earlier_files(device, setting, error, tries, said):
    device.write(setting)
    device.write("new", layout.REGISTRIES)
    with pytest.raises(error, match=f"(?s){said}.*are back, and K3s is in service again") as raised:
        device.converge()
    assert raised.value.details["went_back"] == [layout.CONFIG, layout.REGISTRIES]
    assert (device.setting, Path(layout.CONFIG).stat().st_mode & 0o777) == ("good", 0o640)
    assert (Path(layout.REGISTRIES).exists(), device.starts, is_at_rest(device)) == (False, 1 + tries + 1, True)


@pytest.mark.parametrize("after", range(0, 75, 3))
@pytest.mark.parametrize("boots", [False, True])
def test_the_run_after_a_killed_one_still_goes_back(device, after, boots):
    device.write("late")
    device.killed_at = device.now + after
    with pytest.raises(Killed):
        device.converge()
    if boots:
        Path(layout.START_NOTE).unlink()
        device.start()
        device.sleep(4)
    assert service.due("server", "/nowhere")
    device.write("late")
    with pytest.raises(Refused, match="is back"):
        device.converge()
    assert (device.setting, is_at_rest(device)) == ("good", True)


def test_a_unit_that_loops_is_noticed_while_it_is_active(device):
    Path(layout.CONFIG).write_text("late")
    device.start()
    device.sleep(2 * 26 + 5)
    assert (device.is_active, service.due("server", "/nowhere")) == (True, True)
    assert not facts.describe(Path("/"), commands.ask)["healthy"]
    with pytest.raises(Refused, match="keeps stopping") as raised:
        device.converge()
    assert "went_back" not in raised.value.details


def test_a_crash_is_waited_out_once_and_one_of_long_ago_not_at_all(device):
    device.start(restarts=2)
    device.sleep(4)
    assert (device.converge(), is_at_rest(device)) == ((service.Done([]), PATIENCE.settle), True)
    assert facts.describe(Path("/"), commands.ask)["healthy"]
    device.start(restarts=3)
    device.sleep(301)
    assert is_at_rest(device)


def test_a_deferred_wait_takes_only_what_is_left_and_can_still_fail(device):
    deferring = startup.Patience(300, 15, defer=True)
    device.write("better")
    assert device.converge(deferring) == (service.Done([f"{layout.CONFIG} changed"], settling=True), 5)
    device.sleep(20)
    began = device.now
    assert (service.await_start("server", "/nowhere", PATIENCE), device.now) == (False, began)

    device.write("late")
    device.converge(deferring)
    device.sleep(25)
    with pytest.raises(Refused, match="is back"):
        service.await_start("server", "/nowhere", PATIENCE)
    assert device.setting == "better"


def test_the_process_that_is_being_replaced_does_not_count_as_started(device):
    Path(layout.CONFIG).write_text("hangs")
    assert device.converge(None)[1] == 0
    with pytest.raises(Timeout):
        service.await_start("server", "/nowhere", startup.Patience(30, 0))


def test_k3s_that_has_begun_to_shut_down_is_not_in_service(device):
    device.write("late")
    with pytest.raises(Refused):
        device.converge(startup.Patience(300, settle=14))


def test_a_change_that_needs_no_restart_is_not_waited_for_or_kept(device, tmp_path):
    device.write("labels", tmp_path / "registration")
    assert (device.converge(), earlier.read()) == ((service.Done([]), 0), None)


def test_a_file_that_someone_has_edited_since_is_not_put_back(device):
    device.write("bad-flag")
    device.write("ours", layout.REGISTRIES)
    Path(layout.REGISTRIES).write_text("theirs")
    with pytest.raises(Refused, match="is back"):
        device.converge()
    assert Path(layout.REGISTRIES).read_text() == "theirs"


def test_files_that_k3s_did_not_run_on_are_nothing_to_go_back_to(device):
    device.course = Course(ready=NEVER)
    device.write("bad-flag")
    with pytest.raises(Refused, match=r"has the rest\.$"):
        device.converge()
    assert device.setting == "bad-flag"


def test_files_that_have_long_run_since_a_killed_run_are_the_ones_to_go_back_to(device):
    device.write("better")
    device.start()
    device.sleep(301)
    device.write("bad-flag")
    with pytest.raises(Refused, match="is back"):
        device.converge()
    assert device.setting == "better"


def test_a_restart_for_a_runtime_that_k3s_refuses_takes_the_drop_in_away(device):
    Path(layout.NVIDIA_CONFIG).write_text("default-runtime: nvidia")
    with pytest.raises(Refused, match="NVIDIA_CONFIG is back"):
        device.converge(runtime_only=True)
    assert (Path(layout.NVIDIA_CONFIG).exists(), is_at_rest(device)) == (False, True)


def test_an_adoption_that_fails_leaves_the_other_installers_files_and_no_copy(device):
    theirs = Path(layout.unit_path("server"))
    theirs.write_bytes(b"# caf\xe9\n")
    Path(layout.ORIGINALS).mkdir()
    device.write("bad-flag")
    device.write(layout.HEADER, theirs)
    with pytest.raises(Refused, match="are back"):
        device.converge()
    assert (theirs.read_bytes(), Path(layout.ORIGINALS).exists()) == (b"# caf\xe9\n", False)


def test_the_diff_says_why_a_restart_is_due(device):
    def why():
        options = {name: spec.get("default") for name, spec in k3s_service.ARGUMENT_SPEC.items()}
        outcome = k3s_service.act(options | {"role": "server", "data_dir": "/nowhere"}, check_mode=True)
        return [line for _, _, after in outcome.diff for line in after.splitlines()]

    assert why() == []
    device.write("better")
    device.write("mirrors: {}", layout.REGISTRIES)
    assert why() == [f"due, since {layout.CONFIG} changed", f"due, since {layout.REGISTRIES} is new"]
    device.converge()
    Path(layout.REGISTRIES).unlink()
    assert why() == [f"due, since {layout.REGISTRIES} is gone"]
    Path(layout.START_RECORD).unlink()
    assert why() == ["due, since there is no record of the files that it started on, as before an adoption"]
