import os
from unittest import mock

import pytest

from tests.clouds.isolation import isolated


@pytest.fixture(autouse=True)
def _no_real_cloud(tmp_path):
    with mock.patch.dict(os.environ, isolated(tmp_path), clear=True):
        yield
