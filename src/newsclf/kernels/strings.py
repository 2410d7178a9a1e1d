"""A list of strings as UTF-8 bytes end to end. Read through CPython's own API, they are copied once, not twice."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from newsclf.kernels.jit import holding_the_gil
from newsclf.kernels.simd import Typed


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
def _length(_: Any, texts: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        return python.list_size(builder.inttoptr(args[0], python.pyobj))

    return types.intp(types.intp), generate


@intrinsic
def _copy(_: Any, target: Any, source: Any, size: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.raw_memcpy(builder, *(builder.inttoptr(address, cgutils.voidptr_t) for address in args[:2]), args[2], 1)

    return types.void(types.intp, types.intp, types.intp), generate


@holding_the_gil
def _pack(texts: int) -> tuple[np.ndarray, np.ndarray]:
    offsets, addresses = np.zeros(_length(texts) + 1, np.int64), np.empty(_length(texts), np.int64)
    for row in range(len(addresses)):
        addresses[row], size = _utf8(texts, row)
        if not addresses[row]:
            return np.empty(0, np.uint8), offsets[:0]
        offsets[row + 1] = offsets[row] + size
    data = np.empty(offsets[-1], np.uint8)
    for row in range(len(addresses)):
        _copy(np.intp(data.ctypes.data) + offsets[row], addresses[row], offsets[row + 1] - offsets[row])
    return data, offsets


def utf8_of(texts: list[str]) -> tuple[np.ndarray, np.ndarray] | None:
    """The bytes, and each text's offset among them. None if an item is not a string, or has a lone surrogate."""
    texts = texts if isinstance(texts, list) else list(texts)
    data, offsets = _pack(id(texts))
    return (data, offsets) if len(offsets) else None
