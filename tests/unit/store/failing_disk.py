"""A disk that fails or loses power at a chosen write.

As in SQLite's own tests, the real library runs, with other system calls put in through xSetSystemCall.
"""

import _sqlite3
import ctypes
import errno
import os
import shutil
from contextlib import ExitStack, contextmanager
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int64, c_size_t, c_ssize_t, c_void_p
from unittest import mock

_WRITE = CFUNCTYPE(c_ssize_t, c_int, c_void_p, c_size_t, c_int64, use_errno=True)
_CALLS = {
    b"pwrite": _WRITE,
    b"pwrite64": _WRITE,
    b"ftruncate": CFUNCTYPE(c_int, c_int, c_int64, use_errno=True),
    b"unlink": CFUNCTYPE(c_int, c_char_p, use_errno=True),
}


class _Vfs(ctypes.Structure):
    _fields_ = (
        ("numbers", c_int * 3),
        ("others", c_void_p * 16),
        ("set_call", CFUNCTYPE(c_int, c_void_p, c_char_p, c_void_p)),
        ("get_call", CFUNCTYPE(c_void_p, c_void_p, c_char_p)),
    )


@contextmanager
def before_each_write(fault):
    """`fault(tear)` returns an errno or None. `tear()` does the first half of the write."""
    find = ctypes.CDLL(getattr(_sqlite3, "__file__", None)).sqlite3_vfs_find
    find.restype = ctypes.POINTER(_Vfs)
    vfs, hooks = find(None), []

    def of_sqlite(real, is_write):
        def call(*given):
            if number := fault(lambda: is_write and real(given[0], given[1], given[2] // 2, given[3])):
                ctypes.set_errno(number)
                return -1
            return real(*given)

        return call

    def of_python(real):
        def call(*given):
            if number := fault(lambda: None):
                raise OSError(number, os.strerror(number))
            return real(*given)

        return call

    with ExitStack() as stack:
        for name, kind in _CALLS.items():
            if real := vfs.contents.get_call(vfs, name):
                hooks.append(kind(of_sqlite(kind(real), kind is _WRITE)))
                vfs.contents.set_call(vfs, name, ctypes.cast(hooks[-1], c_void_p))
                stack.callback(vfs.contents.set_call, vfs, name, real)
        for name in ("link", "rename", "replace", "fsync"):
            stack.enter_context(mock.patch.object(os, name, of_python(getattr(os, name))))
        yield


class Failing:
    """Write number `at` finds the disk full. Or, if `for_good`, that and every later one meet an I/O error."""

    def __init__(self, at, for_good):
        self._left, self._for_good = at, for_good

    def __call__(self, _tear):
        self._left -= 1
        if self._for_good:
            return errno.EIO if self._left < 0 else None
        return errno.ENOSPC if self._left == -1 else None


class PowerCuts:
    """Keeps `folder` as it is in the middle of each write."""

    def __init__(self, folder, kept):
        self._folder, self._kept, self.images = folder, kept, []

    def __call__(self, tear):
        tear()
        self.images.append(shutil.copytree(self._folder, self._kept / str(len(self.images))))
