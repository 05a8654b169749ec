"""A DLPack producer that can describe any array, with no memory behind it."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from itertools import count

TYPES = {
    "int32": (0, 32, 1),
    "float16": (2, 16, 1),
    "float32": (2, 32, 1),
    "float64": (2, 64, 1),
    "bfloat16": (4, 16, 1),
    "float32x4": (2, 32, 4),
}
CPU, CUDA, MANAGED = 1, 2, 13
READ_ONLY, COPIED = 1, 2


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Unversioned(ctypes.Structure):
    _fields_ = (("tensor", Tensor), ("context", ctypes.c_void_p), ("deleter", ctypes.c_void_p))


class Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
addresses = count(1 << 20, 1 << 20)


def contents(capsule):
    """Of a versioned capsule, which must outlive them."""
    return Versioned.from_address(capsule_pointer(capsule, b"dltensor_versioned"))


class Producer:
    def __init__(
        self,
        *shape,
        dtype="float32",
        strides=None,
        device=(CUDA, 0),
        data=None,
        offset=0,
        flags=0,
        major=1,
    ):
        self.device = device
        self.data = next(addresses) if data is None else data
        self.requests = []
        self.capsules = []
        sizes = c_int64 * len(shape)
        steps = strides and sizes(*strides)
        self.tensor = Tensor(
            self.data, device, len(shape), *TYPES[dtype], sizes(*shape), steps, offset
        )
        self.managed = Versioned((major, 0), None, None, flags, self.tensor)

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, **request):
        self.requests.append(request)
        self.capsules.append(
            new_capsule(ctypes.addressof(self.managed), b"dltensor_versioned", None)
        )
        return self.capsules[-1]


class OldProducer(Producer):
    """From before DLPack 1.0."""

    def __dlpack__(self, stream=None):
        self.requests.append({"stream": stream})
        self.managed = Unversioned(self.tensor)
        return new_capsule(ctypes.addressof(self.managed), b"dltensor", None)
