"""Runs in the image, as `cinder.volume.drivers.lab`."""

from cinder.tests.fake_driver import FakeLoggingVolumeDriver


class Disks(FakeLoggingVolumeDriver):
    """Cinder's own fake driver, which here also says that it has copied an image, and that it has room."""

    def clone_image(self, *_, **__):
        return None, True

    def _update_volume_stats(self):
        names = {"volume_backend_name": "fake", "vendor_name": "none", "driver_version": "1"}
        room = {"total_capacity_gb": 100_000, "free_capacity_gb": 100_000, "reserved_percentage": 0}
        self._stats = {**names, **room, "storage_protocol": "iSCSI"}
