"""One process of the MIG manager, with the quirks of mig-parted 0.13 to 0.15."""

import time

from tests.lab.gpu_stack import config_file
from tests.lab.gpu_stack.labels import DEPLOY, PAUSED, STATE
from tests.lab.gpu_stack.loop import version_of

_OPERANDS = ("device-plugin", "gpu-feature-discovery", "dcgm-exporter", "dcgm", "nvsm")


class Manager:
    """`mounted` is the ConfigMap as it was at the start."""

    def __init__(self, stack, node, mounted, may_reboot):
        self._stack, self._node, self._may_reboot = stack, node, may_reboot
        self._mounted, self._on_the_way = mounted, []
        self._label = ""
        self._task = None
        # The real one sets a flag at its first change and never resets it.
        self._has_changed = False

    @property
    def is_idle(self):
        return self._task is None

    def stop(self):
        if self._task:
            self._task.close()

    def see_label(self, value):
        changed, self._label = value != self._label, value
        if changed and value and self.is_idle:
            self._task = self._stack.loop.spawn(self._work(value))

    def see_map(self, config_map):
        if config_map["metadata"]["name"] == self._mounted["metadata"]["name"]:
            self._on_the_way.append((time.monotonic(), config_map))

    def _entries(self):
        arrived = [each for moment, each in self._on_the_way if time.monotonic() - moment >= self._stack.mount_delay]
        self._mounted = max([self._mounted, *arrived], key=version_of)
        return config_file.parse(self._mounted.get("data", {}).get(config_file.KEY, ""))

    def _work(self, name):
        """Only the label's last value counts after a run, so a toggle during it is lost."""
        while True:
            yield self._stack.reaction_delay if self._node.is_settled else 0
            outcome = yield from self._run(name)
            self._node.record(name, outcome)
            if outcome == "rebooting" or self._label == name:
                break
            name = self._label
        self._task = None
        if outcome == "rebooting":
            self._node.reboot()

    def _run(self, name):
        node = self._node
        labels = node.labels
        entry = self._entries().get(name)
        if not entry:
            return self._finish("failed", labels)
        targets = config_file.targets(entry, node.card, len(node.layout))
        if dict(targets) == dict(enumerate(node.layout)):
            return self._finish("success", labels)
        changes_mode = any((node.layout[index] is None) != (counts is None) for index, counts in targets)
        if changes_mode and labels.get(STATE) == "rebooting":
            return self._finish("failed", labels)

        node.label({STATE: "pending"})
        node.label(_operands(labels, PAUSED))
        while node.is_advertising:
            yield 0.01
        if node.take_fault("stall"):
            return "stalled"
        yield self._stack.run_seconds

        if changes_mode and not self._set_modes(targets):
            if not self._may_reboot:
                return self._finish("failed", labels)
            node.label({STATE: "rebooting"})
            return "rebooting"
        if not self._create_instances(targets, changes_mode):
            return self._finish("failed", labels)
        self._has_changed = True
        node.label(_operands(labels, "true"))
        return self._finish("success", labels)

    def _set_modes(self, targets):
        """Every listed card loses its instances, even one whose mode stays."""
        node = self._node
        modes = {index: None if counts is None else {} for index, counts in targets}
        if node.needs_reboot:
            node.after_reboot = modes
            node.change({index: {} for index in modes if node.layout[index] is not None})
        else:
            node.change(modes)
        return not node.needs_reboot

    def _create_instances(self, targets, changed_mode):
        node = self._node
        differing = [index for index, counts in targets if node.layout[index] != counts]
        if (differing or changed_mode) and node.take_fault("failure"):
            node.change({index: {} for index in differing or dict(targets)})
            return False
        for index, counts in targets:
            if (node.layout[index] is None) != (counts is None):
                return False
            if node.layout[index] != counts:
                wanted = {profile: count for profile, count in counts.items() if count}
                node.change({index: wanted if node.card.holds(wanted) else {}})
                if node.layout[index] != wanted:
                    return False
        return True

    def _finish(self, state, labels):
        if not self._has_changed:
            self._node.label(_operands(labels, "true"))
        self._node.label({STATE: state})
        return state


def _operands(labels, value):
    keys = [DEPLOY + name for name in _OPERANDS] + [key for key in [f"{DEPLOY}client"] if labels.get(key)]
    return {key: "false" if labels.get(key) == "false" else value for key in keys}
