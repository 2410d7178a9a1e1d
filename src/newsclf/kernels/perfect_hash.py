"""Rows for fixed keys, found with no branch (hash and displace, as in PTHash).

Keys fall into small buckets. Each bucket has a pilot, found by trial, that sends all its keys to free rows.
"""

import numpy as np

from newsclf.kernels.hashing import GOLDEN, scatter
from newsclf.kernels.jit import inlined, kernel

KEYS_PER_BUCKET = 3
ROWS_PER_KEY = 1.25
HALF, MIXER = np.uint64(32), np.uint64(0xD6E8FEB86659FD93)


@inlined
def _bucket(key: int, buckets: int) -> np.uint64:
    return (scatter(key) * np.uint64(buckets)) >> HALF


@inlined
def _row(key: int, pilot: int, rows: int) -> np.uint64:
    mixed = (np.uint64(key) * GOLDEN ^ np.uint64(pilot) * MIXER) * MIXER
    return ((mixed >> HALF) * np.uint64(rows)) >> HALF


@inlined
def row_of(pilots: np.ndarray, rows: int, key: int) -> np.uint64:
    """The only row that can hold `key`."""
    return _row(key, pilots[_bucket(key, len(pilots))], rows)


def place_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The pilots, each key's row, and the number of rows. The keys must be distinct."""
    key_rows, row_count = np.empty(len(keys), np.int64), int(len(keys) * ROWS_PER_KEY) + 8
    return _place(keys, key_rows, row_count), key_rows, row_count


@kernel
def _place(keys: np.ndarray, key_rows: np.ndarray, row_count: int) -> np.ndarray:
    pilots = np.zeros(len(keys) // KEYS_PER_BUCKET + 1, np.uint32)
    sizes, last, earlier = (
        np.zeros(len(pilots), np.int32),
        np.empty(len(pilots), np.int32),
        np.empty(len(keys), np.int32),
    )
    for entry in range(len(keys)):  # a linked list for each bucket
        bucket = _bucket(keys[entry], len(pilots))
        earlier[entry], last[bucket] = last[bucket], entry
        sizes[bucket] += 1
    taken = np.zeros(row_count, np.bool_)
    members, rows = np.empty(sizes.max(), np.int32), np.empty(sizes.max(), np.uint64)
    for size in range(sizes.max(), 0, -1):  # the large buckets go first, while there is room
        for bucket in np.flatnonzero(sizes == size):
            for member in range(size):
                members[member] = earlier[members[member - 1]] if member else last[bucket]
            placed = 0
            while placed < size:
                rows[placed] = _row(keys[members[placed]], pilots[bucket], row_count)
                if taken[rows[placed]]:
                    for member in range(placed):
                        taken[rows[member]] = False
                    placed, pilots[bucket] = 0, pilots[bucket] + 1
                else:
                    taken[rows[placed]] = True
                    placed += 1
            for member in range(size):
                key_rows[members[member]] = rows[member]
    return pilots
