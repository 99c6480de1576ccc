"""Adds /dev/nvidiaN to an OCI bundle, by the NVIDIA runtime's rules of precedence. Takes runc's arguments."""

import json
import sys
import tomllib
from pathlib import Path

CONFIG = Path("/etc/nvidia-container-runtime/config.toml")
REQUEST_DIRECTORY = Path("/var/run/nvidia-container-devices")


def usable_gpus():
    if Path("/etc/nv_tegra_release").exists():
        return ["0"]
    return [str(index) for index, _ in enumerate(Path("/sys/bus/pci/devices").glob("*/driver")) if driver_loaded()]


def driver_loaded():
    return Path("/sys/module/nvidia/version").exists()


def requested_gpus(spec, config):
    if config.get("accept-nvidia-visible-devices-as-volume-mounts", False):
        targets = [Path(mount["destination"]) for mount in spec["mounts"] if mount.get("source") == "/dev/null"]
        if names := [target.name for target in targets if target.parent == REQUEST_DIRECTORY]:
            return names
    privileged = "CAP_SYS_ADMIN" in spec["process"].get("capabilities", {}).get("bounding", [])
    if not privileged and not config.get("accept-nvidia-visible-devices-envvar-when-unprivileged", True):
        return []
    environment = dict(entry.split("=", 1) for entry in spec["process"].get("env", []))
    return [
        name for name in environment.get("NVIDIA_VISIBLE_DEVICES", "").split(",") if name not in ("", "void", "none")
    ]


def inject(bundle):
    spec = json.loads((bundle / "config.json").read_text())
    config = tomllib.loads(CONFIG.read_text()) if CONFIG.exists() else {}
    usable, requested = usable_gpus(), requested_gpus(spec, config)
    for name in usable if "all" in requested else requested:
        if name not in usable:
            raise ValueError(f"device error: {name}: unknown device")
        device = {"destination": f"/dev/nvidia{name}", "source": "/dev/null", "type": "bind", "options": ["bind"]}
        spec["mounts"].append(device)
    (bundle / "config.json").write_text(json.dumps(spec))


def option(name):
    return Path(sys.argv[sys.argv.index(name) + 1])


if __name__ == "__main__":
    try:
        inject(option("--bundle"))
    except ValueError as error:
        # containerd takes a runtime's reason from this log.
        option("--log").write_text(json.dumps({"level": "error", "msg": f"nvidia-container-cli: {error}"}) + "\n")
        sys.exit(1)
