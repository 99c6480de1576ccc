"""Switching the binary on a device, and going back, with a kill after each write."""

import hashlib
import os
from contextlib import suppress
from itertools import count

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import binaries, layout
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s.binaries import NEXT, PREVIOUS, Binaries
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s.layout import BINARY, CONFIG, START_RECORD

OLD, NEW, NEWER = "v1.34.3+k3s1", "v1.35.0+k3s1", "v1.35.1+k3s1"
SETTINGS = {"kubelet-arg": ["fail-cgroupv1=false"]}
OLD_CONFIG, NEW_CONFIG = (layout.render_config({"node-name": "a1", **more}) for more in ({}, SETTINGS))


class Device:
    def __init__(self, root):
        self.root, self.binaries = root, Binaries(root, check_mode=False)
        self.write(CONFIG, OLD_CONFIG)
        self.put(BINARY, OLD)
        self.start()

    def at(self, path):
        return self.root / path.lstrip("/")

    def write(self, path, text):
        self.at(path).parent.mkdir(parents=True, exist_ok=True)
        self.at(path).write_text(text)

    def put(self, path, version):
        self.write(path, f"#!/bin/sh\necho k3s version {version} abc\n")
        self.at(path).chmod(0o755)

    def start(self):
        self.write(START_RECORD, f"{hashlib.sha256(self.at(BINARY).read_bytes()).hexdigest()}  {BINARY}\n")

    def state(self):
        return self.at(BINARY).read_text().split()[-2], self.at(CONFIG).read_text()

    def switch(self, version=NEW, before=OLD, reversible=True):
        if self.state()[0] != version:
            self.put(NEXT, version)
        settings = {} if self.state()[1] == NEW_CONFIG else SETTINGS
        return self.binaries.switch(before, version, settings, reversible, "/backups/x")


@pytest.fixture
def device(tmp_path):
    return Device(tmp_path)


def test_a_setting_that_the_new_release_does_without_is_dropped():
    config = layout.render_config({"node-name": "gw", "kube-apiserver-arg": ["v=2"]})
    assert layout.parse_config(binaries._with_settings(config, {"kube-apiserver-arg": None})) == {"node-name": "gw"}


def test_a_switch_is_made_once_and_leaves_only_the_previous_binary(device):
    assert Binaries(device.root, check_mode=True).switch(OLD, NEW, SETTINGS, True, None)
    assert device.state() == (OLD, OLD_CONFIG)
    assert (device.switch(), device.switch(), device.state()) == (True, False, (NEW, NEW_CONFIG))
    assert (device.binaries.settle(), device.binaries.settle(), device.binaries.trial()) == (True, False, {})
    assert set(device.at(BINARY).parent.iterdir()) == {device.at(BINARY), device.at(PREVIOUS)}
    assert device.binaries.go_back()["before"] is None


def test_going_back_leads_to_the_last_release_that_worked(device):
    device.switch()
    device.start()
    device.switch(NEWER)
    assert device.binaries.go_back() == {"before": OLD, "stuck": False, "changed": True}
    assert (device.state(), device.binaries.go_back()["changed"]) == ((OLD, OLD_CONFIG), False)


def test_a_trial_that_was_never_settled_does_not_lead_two_releases_back(device):
    device.switch()
    device.switch(NEWER, before=NEW)
    assert (device.binaries.go_back()["before"], device.state()) == (NEW, (NEW, NEW_CONFIG))


def test_an_irreversible_switch_is_undone_only_while_the_new_binary_has_never_started(device):
    device.switch(reversible=False)
    assert device.binaries.go_back()["before"] == OLD
    device.switch(reversible=False)
    device.start()
    assert (device.binaries.go_back()["stuck"], device.state()) == (True, (NEW, NEW_CONFIG))


def test_a_binary_that_does_not_run_or_is_another_release_is_never_put_in_place(device):
    device.put(NEXT, NEWER)
    with pytest.raises(Refused, match="says that it is"):
        device.binaries.switch(OLD, NEW, SETTINGS, True, None)
    device.at(NEXT).write_bytes(b"\x7fELF for another machine")
    with pytest.raises(Refused, match="does not run on this device"):
        device.binaries.switch(OLD, NEW, SETTINGS, True, None)
    assert (device.state(), device.binaries.trial()) == ((OLD, OLD_CONFIG), {})


class Killed(BaseException):
    pass


def test_a_kill_after_any_write_leaves_a_way_on_and_a_way_back(tmp_path, monkeypatch):
    left = [0]

    def deadly(write):
        def call(*arguments):
            write(*arguments)
            left[0] -= 1
            if not left[0]:
                raise Killed

        return call

    for owner, name in ((os, "link"), (os, "replace"), (binaries, "write_text")):
        monkeypatch.setattr(owner, name, deadly(getattr(owner, name)))
    for writes in count(1):
        device, left[0] = Device(tmp_path / str(writes)), writes
        with suppress(Killed):
            device.switch()
            device.binaries.go_back()
        if left[0]:
            break
        device.switch()
        assert device.state() == (NEW, NEW_CONFIG)
        device.binaries.go_back()
        assert device.state() == (OLD, OLD_CONFIG)
    assert writes > 6
