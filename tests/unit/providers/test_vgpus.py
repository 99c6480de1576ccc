import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.offerings import (
    GPU,
    Accelerator,
    Offering,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.vgpus import with_vgpu
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.openstack.flavors import has_vgpu


@pytest.mark.parametrize(
    ("platform", "name", "maker", "fraction", "expected"),
    [
        ("azure", "Standard_NV36ads_A10_v5", "NVIDIA", 1, True),
        ("azure", "Standard_NC24ads_A100_v4", "NVIDIA", 1, None),
        ("azure", "Standard_NV4as_v4", "AMD", 1 / 8, None),
        ("gcp", "g4-standard-12", "NVIDIA", 1 / 4, True),
        ("gcp", "g4-standard-48", "NVIDIA", 1, None),
    ],
)
def test_which_types_have_a_vgpu(platform, name, maker, fraction, expected):
    offering = Offering(name, accelerators=(Accelerator(GPU, 1, maker, fraction=fraction),))
    assert with_vgpu(platform, offering).vgpu is expected


def test_a_flavor_has_one_if_it_asks_for_the_class():
    specs = ({"resources1:VGPU": "1"}, {"resources:VGPU": "0"}, {"resources:PGPU": "1"})
    assert [has_vgpu(each) for each in specs] == [True, False, False]
