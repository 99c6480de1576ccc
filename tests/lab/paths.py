"""Where the one lab of a machine keeps its things."""

from pathlib import Path

SOURCE = Path(__file__).resolve().parent
DIRECTORY = Path("/var/lib/accelfleet-lab")
LOCK = Path("/run/accelfleet-lab.lock")
