"""Rows for fixed keys, found with no branch (hash and displace, as in PTHash).

Keys fall into small buckets. Each bucket has a pilot, found by trial, that sends all its keys to free rows.
"""

import numpy as np

from newsclf.kernels.hashing import GOLDEN, scatter
from newsclf.kernels.jit import borrowing, inlined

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
    pilots = np.zeros(len(keys) // KEYS_PER_BUCKET + 1, np.uint16)  # few buckets need a hundred trials
    taken = np.zeros(int(len(keys) * ROWS_PER_KEY) + 8, bool)
    lists = np.zeros(len(pilots), np.int32), np.empty(len(pilots), np.int32), np.empty(len(keys), np.int32)
    _place(keys, pilots, rows := np.empty(len(keys), np.uint32), taken, *lists)
    return pilots, rows, len(taken)


@borrowing
def _place(
    keys: np.ndarray,
    pilots: np.ndarray,
    rows: np.ndarray,
    taken: np.ndarray,
    sizes: np.ndarray,
    last: np.ndarray,
    earlier: np.ndarray,
) -> None:
    largest = 0
    for entry in range(len(keys)):  # a linked list for each bucket
        bucket = _bucket(keys[entry], len(pilots))
        earlier[entry], last[bucket] = last[bucket], entry
        sizes[bucket] += 1
        largest = max(largest, sizes[bucket])
    for size in range(largest, 0, -1):  # the large buckets go first, while there is room
        for bucket in range(len(pilots)):
            placed, entry = 0, last[bucket]
            while sizes[bucket] == size and placed < size:
                rows[entry] = _row(keys[entry], pilots[bucket], len(taken))
                if not taken[rows[entry]]:
                    taken[rows[entry]], placed, entry = True, placed + 1, earlier[entry]
                    continue
                entry = last[bucket]
                for _ in range(placed):
                    taken[rows[entry]], entry = False, earlier[entry]
                placed, entry, pilots[bucket] = 0, last[bucket], pilots[bucket] + 1
