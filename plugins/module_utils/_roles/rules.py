"""The rules that roles call, with plain data in and out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from typing import Any

from .._clusters import discovery_summary
from .._input import misspellings
from .._providers.catalog import refreshing
from .autoscale import summary as autoscale_summary
from .awx.rules import RULES as _AWX_RULES
from .backup import certificates
from .backup import summary as backup_summary
from .bundle import devices as bundle_devices
from .bundle import summary as bundle_summary
from .onboard.rules import RULES as _ONBOARD_RULES
from .removal.rules import RULES as _REMOVAL_RULES
from .restore import plan as restore_plan
from .restore import summary as restore_summary
from .site import failures
from .site.rules import RULES as _JOB_RULES
from .upgrade.rules import RULES as _UPGRADE_RULES


def decide(rule: str, arguments: Mapping[str, Any]) -> Any:
    return _as_data(_RULES[rule](**arguments))


def _as_data(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    if isinstance(value, dict):
        return {key: _as_data(item) for key, item in value.items()}
    return _as_data(vars(value)) if is_dataclass(value) else value


_RULES: dict[str, Callable[..., Any]] = {
    "autoscale_not_joined": autoscale_summary.not_joined,
    "autoscale_summary": autoscale_summary.summarise,
    "bundle_device": bundle_devices.describe,
    "bundle_summary": bundle_summary.summarise,
    "failure": failures.failure,
    "catalogs_due": refreshing.due,
    "catalogs_summary": refreshing.summarise,
    "discovery_summary": discovery_summary.summarise,
    "misspelt": misspellings.misspelt,
    **_ONBOARD_RULES,
    **_UPGRADE_RULES,
    **_JOB_RULES,
    **_REMOVAL_RULES,
    **_AWX_RULES,
    "restore_summary": restore_summary.summarise,
    "restore_plan": restore_plan.plan_restore,
    "restore_confirmed": restore_plan.confirmed_cluster,
    "renewal_turn": certificates.turn,
    "expiring_certificates": certificates.expiring,
    "urgent_certificates": certificates.urgent,
    "backup_summary": backup_summary.summarise,
}
