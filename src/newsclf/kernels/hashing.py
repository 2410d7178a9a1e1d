"""An open-addressing table from 64-bit keys to numbers: an array of (key, value) rows, at most half full."""

import numpy as np

from newsclf.kernels.jit import inlined

ABSENT = -1
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def scatter(key: int) -> np.uint64:
    """32 well-mixed bits of a key."""
    return (np.uint64(key) * GOLDEN) >> np.uint64(32)


def table_size(entries: int) -> int:
    size = 16
    while size < 2 * entries:
        size *= 2
    return size


@inlined
def slot_of(table: np.ndarray, key: int) -> np.uint64:
    """The row that holds `key`, or the empty row where it belongs."""
    mask = np.uint64(len(table) - 1)
    slot = scatter(key) & mask
    while table[slot, 0] != key and table[slot, 1] != ABSENT:
        slot = (slot + np.uint64(1)) & mask
    return slot
