"""A task that takes one of a module's steps is shown under that step's title."""

import pytest

from tests.fleet import argument_spec
from tests.unit.roles.sources import read_all

TITLED = [
    pytest.param(module, titles, id=source.path)
    for source in read_all()
    for task, module, _ in source.calls
    for name, titles in task.get("vars", {}).items()
    if name.endswith("_titles")
]


@pytest.mark.parametrize(("module", "titles"), TITLED)
def test_every_step_has_a_title(module, titles):
    options = argument_spec(module)
    assert sorted(titles) == sorted((options.get("step") or options["steps"])["choices"])
