"""A project's quota in the ledger, as the options of project_quota leave it. No I/O."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._capacity.amounts import BASIC, GPUS, group_of
from .._capacity.ledger import Ledger
from .._formats import capacity_fields
from .books import Books
from .quotas import _new_quota, _quota_of, _tenant, _with_quota


def with_amounts(books: Books, ledger: Ledger, project: str, options: Mapping[str, Any]) -> Ledger:
    given, settings = capacity_fields.read_amounts(options), capacity_fields.read_project(options)
    tenant = _tenant(options)
    quota = _quota_of(ledger, project, tenant) or _new_quota(books, ledger, project, tenant)
    envelope = ledger.envelopes[quota.tenant]
    amounts = capacity_fields.amended(quota.amounts, given, group_of(envelope, GPUS).keys() or books.flavors(ledger))
    # Kubernetes reads a missing line as unlimited, which would not fit an envelope that has a limit.
    amounts = {**{key: 0 for key in BASIC if key in envelope}, **amounts}
    return _with_quota(ledger, project, replace(quota, amounts=amounts, **settings))
