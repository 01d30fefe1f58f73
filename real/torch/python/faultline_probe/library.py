"""The C++ probe's interface, as real/plugin/faultline_program.h declares it."""

from __future__ import annotations

import ctypes
import struct
from ctypes import c_char_p, c_int, c_uint64, c_void_p

# Op
ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, BROADCAST, ALL_TO_ALL, SEND_RECV, BARRIER = (
    range(7)
)
# DataType
FLOAT32, BFLOAT16, UINT8, FLOAT16, FLOAT64, INT32, INT64 = range(7)
# StackKind
WORKING, WAITING, DEPARTURE = range(3)

Library = ctypes.PyDLL

CALL = struct.Struct("Q7i")  # faultline_program_call

# The others take only ints and bytes, which ctypes passes fastest when it is not told so.
_SIGNATURES: dict[str, tuple[type, list[type]]] = {
    "faultline_program_join": (c_char_p, [c_int] * 5),
    "faultline_program_sample": (
        c_int,
        [c_void_p, c_uint64, c_uint64, c_int, c_void_p],
    ),
    "faultline_program_are_finite": (c_int, [c_void_p, c_uint64, c_uint64, c_int]),
    "faultline_program_sum_bits": (ctypes.c_uint32, [c_void_p, c_uint64]),
    "faultline_program_note_spoiled": (c_int, [c_uint64] * 2),
    "faultline_program_note_checksum": (c_int, [c_uint64] * 3),
    "faultline_program_begin_stream_wait": (c_int, [c_void_p]),
    "faultline_program_set_collecting": (c_int, [ctypes.c_double]),
    "faultline_program_add_group": (
        c_int,
        [c_char_p, c_uint64, c_void_p, c_int, c_int],
    ),
}


def load(path: str) -> Library:
    """Its functions are short, so they keep the interpreter's lock."""
    library = ctypes.PyDLL(path)
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library
