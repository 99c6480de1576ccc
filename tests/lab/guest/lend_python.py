"""Lends an OCI bundle the Python that its real image would have, and a real /sys. Takes the bundle's folder."""

import json
import sys
from pathlib import Path

config = Path(sys.argv[1], "config.json")
spec = json.loads(config.read_text())
for path in ("/usr", "/opt/lab/guest", "/sys/bus"):
    spec["mounts"].append({"destination": path, "source": path, "type": "bind", "options": ["rbind", "ro"]})
config.write_text(json.dumps(spec))
