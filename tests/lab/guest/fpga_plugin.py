"""Stand-in for AMD's device plugin. It offers the real kubelet the cards that have XRT's driver and a shell."""

import sys
import time

from device_plugin import field, offer
from fpga_sysfs import amd_resources


def container_response(addresses):
    """A render node for each card."""
    paths = (f"/dev/dri/renderD{128 + index}" for index, _ in enumerate(addresses))
    return b"".join(field(3, field(1, path) + field(2, "/dev/null") + field(3, "rwm")) for path in paths)


if __name__ == "__main__":
    try:
        # With no card, the real one keeps looking and says nothing.
        while not (resources := amd_resources("/")):
            time.sleep(5)
    except LookupError as error:
        sys.exit(str(error))
    ((resource, addresses),) = resources.items()
    offer(resource, addresses, container_response)
