"""The C++ probe's interface, as real/plugin/faultline_program.h declares it."""

from __future__ import annotations

import ctypes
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

_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "faultline_mark_phase": (c_int, [c_char_p]),
    "faultline_program_join": (c_char_p, [c_int] * 4),
    "faultline_program_add_group": (
        c_int,
        [c_char_p, c_uint64, c_void_p, c_int, c_int],
    ),
    "faultline_program_name_nccl_calls": (None, [c_char_p]),
    "faultline_program_issue": (
        c_int,
        [c_uint64, *[c_int] * 3, c_uint64, *[c_int] * 3],
    ),
    "faultline_program_begin_wait": (None, [c_uint64]),
    "faultline_program_complete": (None, [c_uint64, c_int]),
    "faultline_program_end_step": (None, [c_int]),
    "faultline_program_offer_stack": (None, [c_int, c_char_p]),
    "faultline_program_exit": (None, [c_int]),
}


def load(path: str) -> Library:
    """Its functions are short, so they keep the interpreter's lock."""
    library = ctypes.PyDLL(path)
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library
