"""Runs `python3 -c PROGRAM` with a stand-in for libcuda.so.1, whose functions take their arguments as C's do.

They answer as the file says that NVIDIA's stand-in runtime gives a pod with a GPU. Without it there is no library.
"""

import ctypes
import os
import shlex
import sys
from ctypes import CFUNCTYPE, POINTER, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from types import SimpleNamespace

ANSWERS = Path(os.environ.get("LAB_CUDA", "/run/lab-driver/cuda"))
INVALID_VALUE, NOT_INITIALIZED, INVALID_DEVICE, INVALID_CONTEXT = 1, 3, 101, 201
# Beyond 32 bits, so that a pointer that is passed as an int is none.
CONTEXT, MEMORY = 0x7F00_0000_1000, 0x7F00_0020_0000
SIGNATURES = {
    "cuGetErrorString": ("explain", c_int, POINTER(c_void_p)),
    "cuInit": ("start", c_uint),
    "cuDeviceGet": ("device", POINTER(c_int), c_int),
    "cuDevicePrimaryCtxRetain": ("retain", POINTER(c_void_p), c_int),
    "cuCtxSetCurrent": ("enter", c_void_p),
    "cuMemAlloc_v2": ("allocate", POINTER(c_uint64), c_size_t),
    "cuMemsetD32_v2": ("fill", c_uint64, c_uint, c_size_t),
    "cuMemcpyDtoH_v2": ("read", c_void_p, c_uint64, c_size_t),
}


class Driver:
    def __init__(self, answers):
        self.error = int(answers["CUDA_ERROR"])
        self.message = ctypes.create_string_buffer(answers["CUDA_MESSAGE"].encode())
        self.started, self.context, self.memory = False, None, bytearray()

    def explain(self, _status, text):
        text[0] = ctypes.addressof(self.message)
        return 0

    def start(self, flags):
        self.started = not flags and not self.error
        return INVALID_VALUE if flags else self.error

    def device(self, device, ordinal):
        device[0] = 0
        return NOT_INITIALIZED if not self.started else INVALID_DEVICE if ordinal else 0

    def retain(self, context, device):
        context[0] = CONTEXT
        return NOT_INITIALIZED if not self.started else INVALID_DEVICE if device else 0

    def enter(self, context):
        self.context = context
        return self._refusal()

    def allocate(self, address, size):
        address[0], self.memory = MEMORY, bytearray(size)
        return self._refusal()

    def fill(self, address, value, count):
        if not (status := self._refusal(address, 4 * count)):
            self.memory[: 4 * count] = value.to_bytes(4, sys.byteorder) * count
        return status

    def read(self, target, address, size):
        if not (status := self._refusal(address, size)):
            ctypes.memmove(target, bytes(self.memory), size)
        return status

    def _refusal(self, address=MEMORY, size=0):
        if self.context != CONTEXT:
            return INVALID_CONTEXT
        return INVALID_VALUE if address != MEMORY or size > len(self.memory) else 0


def load(name):
    if name != "libcuda.so.1" or not ANSWERS.exists():
        raise OSError(f"{name}: cannot open shared object file: No such file or directory")
    driver, library = Driver(dict(word.split("=", 1) for word in shlex.split(ANSWERS.read_text()))), SimpleNamespace()
    for symbol, (method, *types) in SIGNATURES.items():
        function = ctypes.cast(CFUNCTYPE(c_int, *types)(getattr(driver, method)), CFUNCTYPE(c_int))
        # As from a real library, which knows no argtypes.
        function.argtypes = None
        setattr(library, symbol, function)
    return library


if __name__ == "__main__":
    ctypes.CDLL = load
    exec(sys.argv[2], {})
