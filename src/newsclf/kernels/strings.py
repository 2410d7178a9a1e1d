"""A list of strings as UTF-8 bytes end to end. Read through CPython's own API, they are copied once, not twice."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from newsclf.kernels.jit import holding_the_gil
from newsclf.kernels.simd import Typed

NO_BYTES = np.empty(0, np.uint8)


@intrinsic
def _utf8(_: Any, texts: Any, index: Any) -> Typed:
    """The address and size of a list item's bytes. The address is 0 for anything but a string that UTF-8 can hold."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        item = python.list_getitem(builder.inttoptr(args[0], python.pyobj), args[1])
        fine, address, size = python.string_as_string_and_size(item)
        with cgutils.if_unlikely(builder, builder.not_(fine)):
            python.err_clear()
        return context.make_tuple(builder, signature.return_type, [builder.ptrtoint(address, size.type), size])

    return types.UniTuple(types.intp, 2)(types.intp, types.intp), generate


@intrinsic
def _copy(_: Any, target: Any, source: Any, size: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.raw_memcpy(builder, *(builder.inttoptr(address, cgutils.voidptr_t) for address in args[:2]), args[2], 1)

    return types.void(types.intp, types.intp, types.intp), generate


@holding_the_gil
def _pack(texts: int, data: np.ndarray, offsets: np.ndarray) -> int:
    """Write the offsets, and the bytes as far as they fit. Returns their size, or -1 for an item that has none."""
    for row in range(len(offsets) - 1):
        address, size = _utf8(texts, row)
        if not address:
            return -1
        offsets[row + 1] = offsets[row] + size
        if offsets[row + 1] <= len(data):
            _copy(np.intp(data.ctypes.data) + offsets[row], address, size)
    return offsets[-1]


def utf8_of(texts: list[str]) -> tuple[np.ndarray, np.ndarray] | None:
    """The bytes, and each text's offset among them. None if an item is not a string, or has a lone surrogate."""
    texts = list(texts)  # which no other thread can change between the two calls
    offsets = np.zeros(len(texts) + 1, np.int64)
    if (size := _pack(id(texts), NO_BYTES, offsets)) < 0:
        return None
    _pack(id(texts), data := np.empty(size, np.uint8), offsets)
    return data, offsets
