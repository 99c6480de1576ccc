"""Every write of the store's main operations fails in turn, and every byte of a store is changed.

`-s` shows the counts.
"""

import pytest

from tests.unit.store.test_failing_writes import fill_disk
from tests.unit.store.trials import OPERATIONS, change_bytes, fail_writes


def shown(title, counts):
    print(f"\n{title}: {counts.total():,} trials. " + "; ".join(f"{it}: {counts[it]:,}" for it in sorted(counts)))
    return counts


@pytest.mark.parametrize("name", OPERATIONS)
def test_every_write(tmp_path, name):
    assert shown(name, fail_writes(tmp_path, name))["full disk: refused, and unchanged"]


@pytest.mark.parametrize("name", OPERATIONS)
def test_every_amount_of_free_space(tmp_path, name):
    assert {"refused, and unchanged", "done"} <= shown(name, fill_disk(tmp_path, name, range(40))).keys()


@pytest.mark.parametrize("half", [0, 1])
def test_every_byte(tmp_path, half):
    assert shown("bytes", change_bytes(tmp_path, pages=slice(half, None, 2)))["refused, and restored"]
