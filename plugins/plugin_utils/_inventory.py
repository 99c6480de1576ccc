"""What our inventory plugins share."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.inventory import BaseInventoryPlugin, Constructable
from ansible.utils.unsafe_proxy import wrap_var

from ..module_utils._base.names import near_miss, shown
from ..module_utils._input.locations import Findings, Place


class Inventory(BaseInventoryPlugin, Constructable):
    def read_options(self, config: Path, findings: Findings) -> bool:
        """False if the file cannot be read at all."""
        here = Place(str(config))
        try:
            given = self._read_config_data(str(config))
        except AnsibleError as error:
            findings.fault(here, f"{error} See `ansible-doc -t inventory {self.NAME}`.")
            return False
        known = tuple(self.option_definitions)
        for option in (str(option) for option in given if option not in known):
            meant = near_miss(option, known)
            advice = f"Did you mean {meant}?" if meant else f"Use one of: {', '.join(sorted(known))}."
            findings.fault(here, f"unknown option {shown(option)}. {advice}")
        return True

    def construct(self, names: Iterable[str], here: Place, findings: Findings) -> None:
        compose, groups, keyed_groups, strict = map(self.get_option, ("compose", "groups", "keyed_groups", "strict"))
        if not (compose or groups or keyed_groups):
            return
        hosts = [self.inventory.hosts[name] for name in names]
        try:
            for host in hosts:
                self._set_composite_vars(compose, host.get_vars(), host.name, strict)
                self._add_host_to_composed_groups(groups, {}, host.name, strict)
                self._add_host_to_keyed_groups(keyed_groups, {}, host.name, strict)
        except AnsibleError as error:
            findings.fault(here, f"{error}. Mend the expression, or give it a default.")
            for host in hosts:
                self.inventory.remove_host(host)


def as_data(variables: dict[str, Any]) -> dict[str, Any]:
    """Keep Jinja away from text that is not ours: before 2.19, Ansible templates whatever is not marked."""
    text = repr(variables)
    return dict(wrap_var(variables)) if "{{" in text or "{%" in text or "{#" in text else variables
