"""Stand-ins for the two images in which `verify` runs CUDA. Each is busybox with one program more."""

import io
import tarfile

import yaml

from tests.lab import busybox, image
from tests.lab.paths import SOURCE

OPERATOR_IMAGE = "nvcr.io/nvidia/gpu-operator:v26.7.0"
PYTHON_IMAGE = yaml.safe_load((SOURCE.parents[1] / "roles/verify/defaults/main.yml").read_text())["verify_cuda_image"]
# The stand-in runtime's file says what the driver would. The sample of v26.7.0 is built with CUDA 13.
VECTOR_ADD = """\
#!/bin/sh
fail() { echo "Failed to $1 (error code $2)!" >&2; exit 1; }
BRANCH=0
[ ! -e /run/lab-driver/cuda ] || . /run/lab-driver/cuda
[ "$BRANCH" -ge 580 ] || fail "allocate device vector A" "CUDA driver version is insufficient for CUDA runtime version"
[ "$CUDA_ERROR" = 0 ] || fail "allocate device vector A" "$CUDA_MESSAGE"
if [ "$COMPUTE" -lt 75 ] || [ "$TEGRA" = yes ]; then
  fail "launch vectorAdd kernel" "no kernel image is available for execution on the device"
fi
printf '[Vector addition of 50000 elements]\\nTest PASSED\\nDone\\n'
"""
PYTHON = '#!/bin/sh\nexec /usr/bin/python3 -IS /opt/lab/guest/libcuda.py "$@"\n'


def images():
    """Each one's layer and config. With LAB_PYTHON, the lab's runc lends a container its host's Python."""
    return {
        OPERATOR_IMAGE: (_layer("vectorAdd", VECTOR_ADD), {"Env": ["PATH=/bin", "NVIDIA_VISIBLE_DEVICES=void"]}),
        PYTHON_IMAGE: (_layer("python3", PYTHON), {"Env": ["PATH=/bin", "LAB_PYTHON=lent"]}),
    }


def _layer(name, script):
    buffer = io.BytesIO(busybox.layer_of(image.location()))
    with tarfile.open(fileobj=buffer, mode="a") as tar:
        member = tarfile.TarInfo(f"bin/{name}")
        member.size, member.mode = len(script), 0o755
        tar.addfile(member, io.BytesIO(script.encode()))
    return buffer.getvalue()
