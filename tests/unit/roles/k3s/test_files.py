"""A node is left alone on the word of its digests, so they must say just what the module itself would find."""

import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from ansible_collections.accelfleet.core.plugins.module_utils._k3s.plan import Plan
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import drift, files, layout, service
from ansible_collections.accelfleet.core.plugins.module_utils._roles.k3s.files import are_current, options
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.state import Reading
from hypothesis import given
from hypothesis import strategies as st

KEY, VERSION = "key", "v1.34.3+k3s1"
PATHS = ("CONFIG", "SECRET_CONFIG", "REGISTRATION_CONFIG", "REGISTRIES", "AGENT_TOKEN", "SERVER_TOKEN")
texts = st.sampled_from(["", "password: one\n", "password: two\n"])
settings = st.fixed_dictionaries(
    {"secret_config": st.sampled_from(["", 'etcd-s3-secret-key: "s"\n']), "debug": st.booleans()},
    optional={"registries": texts, "environment": texts},
)
slips = st.tuples(st.sampled_from(["edit", "chmod", "delete", "replace"]), st.integers(0, 9))


@contextmanager
def on(folder):
    """Both devices have their files under the same names, so a link says whose turn it is."""
    link = folder.with_name("device")
    link.unlink(missing_ok=True)
    link.symlink_to(folder)
    yield


class Device:
    def __init__(self, top, role):
        self.folder, self.role, self.data = top / role, role, top / f"data-{role}"
        self.folder.mkdir()
        (self.data / "server").mkdir(parents=True)

    def plan(self, chosen):
        config = {"data-dir": str(self.data), "debug": chosen["debug"]}
        return Plan([], self.role, config=config, node={"name": "n", "labels": {}, "taints": []})

    def secrets(self, chosen):
        return {name: text for name, text in chosen.items() if name != "debug"} | {"server_token": ""}

    def author(self, path):
        file = self.folder / Path(path).name
        return None if not file.exists() else "us" if file.read_text().startswith(layout.HEADER) else "other"

    def facts(self):
        k3s = {"role": self.role, "joined": True, "active": True, "version": VERSION, "data_dir": str(self.data)}
        k3s |= {"config": {"data-dir": str(self.data)}, "registries": self.author(layout.REGISTRIES)}
        return {"k3s": k3s | {"environment": self.author(layout.environment_path(self.role))}, "cgroup": {"version": 2}}

    def read(self):
        with on(self.folder):
            return Reading(self.facts(), drift.describe(self.facts()["k3s"], KEY), 0, 0)

    def converge(self, chosen, server=None):
        from_server = server and server.shared()
        given = options(self.plan(chosen), self.secrets(chosen), self.facts(), VERSION, from_server)
        with on(self.folder):
            return files.converge(
                files.wanted_files({"token": "", "registries": None, "environment": None} | given), False
            )

    def shared(self):
        paths = {"registries": layout.REGISTRIES, "environment": layout.environment_path("server")}
        ours = {name: path for name, path in paths.items() if self.author(path) == "us"}
        token = (self.data / "server/agent-token").read_text()
        return {"token": token} | {name: (self.folder / Path(path).name).read_text() for name, path in ours.items()}

    def tamper(self, how, number):
        present = sorted(self.folder.iterdir())
        file = present[number % len(present)]
        if how == "delete":
            file.unlink()
        elif how == "chmod":
            file.chmod(0o666)
        else:
            file.write_text(f"{file.read_text()}by hand\n" if how == "edit" else "someone else's\n")


@contextmanager
def site():
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        paths = {name: str(top / "device" / name) for name in PATHS}
        with (
            mock.patch.multiple(layout, **paths, unit_path=lambda role: str(top / "device" / layout.UNITS[role])),
            mock.patch.object(service, "due", return_value=False),
            mock.patch.object(files, "add_links", return_value=[]),
        ):
            server, agent = Device(top, "server"), Device(top, "agent")
            (server.data / "server/agent-token").write_text(f"K10{'0' * 64}::node:password\n")
            yield server, agent


@given(st.tuples(settings, settings), st.data())
def test_a_node_counts_as_current_just_when_the_module_would_change_nothing(before, data):
    after = [data.draw(st.just(chosen) | settings) for chosen in before]
    with site() as (server, agent):
        server.converge(before[0])
        agent.converge(before[1], server)
        for device in (server, agent):
            if slip := data.draw(st.none() | slips):
                device.tamper(*slip)
        of_server, readings = server.secrets(after[0]), (server.read(), agent.read())
        said = [
            are_current(device.plan(chosen), device.secrets(chosen), reading, of_server, readings[0], KEY)
            for device, chosen, reading in zip((server, agent), after, readings, strict=True)
        ]

        assert said == [not server.converge(after[0]), not agent.converge(after[1], server)]


def test_a_digest_tells_nothing_without_the_runs_key():
    file = files.File(Path("env"), "HTTPS_PROXY=http://user:1234@proxy\n")
    assert drift.digest("one run", file) != drift.digest("another", file)
