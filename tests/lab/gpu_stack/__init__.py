"""Stand-ins for NVIDIA's GPU Operator, MIG manager, device plugin and GFD, and for the kubelet, on a real API."""

from tests.lab.gpu_stack.manifests import gpu_pod
from tests.lab.gpu_stack.stack import NVIDIAS_GUIDE, GpuStack, installed_values

__all__ = ["NVIDIAS_GUIDE", "GpuStack", "gpu_pod", "installed_values"]
