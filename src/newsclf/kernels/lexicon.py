"""A vocabulary as a hash table of its entries' bytes, and WordPiece's split of a word by it."""

import numpy as np

from newsclf.kernels.hashing import ABSENT, GOLDEN, find
from newsclf.kernels.jit import borrowing, inlined, kernel
from newsclf.kernels.simd import LANES, load_eight

UNKNOWN_ID = 1
LONGEST_WORD = 100  # characters
SLACK = 2 * LANES  # a buffer's spare bytes, since many are read at a time
# Added to a string's key, to keep the three kinds of entry apart.
WORD, CONTINUATION, VERBATIM = 0, 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D
LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


@inlined
def stirred(key: np.uint64) -> np.uint64:
    key *= GOLDEN
    return (key ^ (key >> np.uint64(32))) * GOLDEN


@inlined
def _key(buffer: np.ndarray, start: int, end: int) -> int:
    """The first eight bytes as a number, plus the stirred key of the rest."""
    key = np.uint64(0)
    for at in range(start + (end - start - 1) // 8 * 8, start - 1, -8):
        key = (load_eight(buffer, at) & LOW_BYTES[min(8, end - at)]) + stirred(key)
    return np.int64(key)


@kernel
def keys_of(padded: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    keys = np.empty(len(offsets) - 1, np.int64)
    for entry in range(len(keys)):
        keys[entry] = _key(padded, offsets[entry], offsets[entry + 1])
    return keys


@inlined
def continues_character(byte: int) -> bool:
    return byte & 0xC0 == 0x80


@borrowing
def add_word(
    buffer: np.ndarray, start: int, end: int, table: np.ndarray, longest_piece: int, ids: np.ndarray, count: int
) -> int:
    """Append a word's pieces, longest first, or the unknown token if some part has no piece. Returns the new count."""
    first, stop = count, end
    while start < stop:
        piece = find(table, _key(buffer, start, stop) + (CONTINUATION if count > first else WORD))
        if piece == ABSENT or (stop < end and continues_character(buffer[stop])):
            stop = stop - 1 if longest_piece else start
        else:
            ids[count] = piece
            count, start, stop = count + 1, stop, min(end, stop + longest_piece)
    if start < end:
        ids[first] = UNKNOWN_ID
        return first + 1
    return count


def verbatim_key(span: bytes) -> int:
    """The table key of a stretch of up to seven bytes."""
    return int.from_bytes(bytes([len(span)]) + span) + VERBATIM


@borrowing
def find_verbatim(text: np.ndarray, start: int, end: int, table: np.ndarray) -> int:
    """The id of a short stretch that the table holds as it is typed."""
    key = np.int64(end - start)
    for at in range(start, min(end, start + 7)):
        key = key * 256 + text[at]
    return find(table, key + VERBATIM) if end - start <= 7 else ABSENT
