"""Runs in the image, as `nova.virt.lab`."""

import json

from nova.virt import fake


class GpuHost(fake.FakeDriver):
    """Nova's own fake hypervisor, with one T4 to pass through."""

    def get_available_resource(self, nodename):
        card = {"address": "0000:3b:00.0", "vendor_id": "10de", "product_id": "1eb8", "dev_type": "type-PCI"}
        card |= {"label": "label_10de_1eb8", "numa_node": None}
        return super().get_available_resource(nodename) | {"pci_passthrough_devices": json.dumps([card])}
