"""Lends the FPGA plugin's OCI bundle what its real image and a real /sys would have. Takes runc's arguments."""

import json
import sys
from pathlib import Path

config = Path(sys.argv[sys.argv.index("--bundle") + 1], "config.json")
spec = json.loads(config.read_text())
if "/opt/lab/guest/fpga_plugin.py" in spec["process"]["args"]:
    for path in ("/usr", "/opt/lab/guest", "/sys/bus"):
        spec["mounts"].append({"destination": path, "source": path, "type": "bind", "options": ["rbind", "ro"]})
    config.write_text(json.dumps(spec))
