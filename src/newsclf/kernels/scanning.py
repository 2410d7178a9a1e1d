"""WordPiece over UTF-8 bytes, in any script.

A text is first cleaned into symbols. Bit masks then find its words, 64 symbols at a time, and they are looked up whole,
with no branch that depends on the text. Last, the trie splits those that were not found.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from newsclf.kernels.hashing import ABSENT
from newsclf.kernels.jit import borrowing, helper, inlined
from newsclf.kernels.lexicon import ID_MASK, add_word, word_key
from newsclf.kernels.normalising import BLOCK, HEAD, LETTER, MARK, ONE, RUN, SPACE, SPAN, bits_from, normalise, pad
from newsclf.kernels.simd import load_eight, prefetch, store_eight

PLACEHOLDER = ABSENT  # stands among the ids for a span
MOST_SYMBOLS_A_BYTE = 2
MARKS_FOLLOW_UNSPACED, DROPS_LONE_MARKS = 1, 2  # flags for what the word splitter does with a MARK
SURE_BITS = 56  # of eight bytes, read from any bit of the first


@inlined
def _spread(starters: np.uint64, followers: np.uint64, goes_on: np.uint64) -> np.uint64:
    """The bits of the starters, and of the followers that they lead up to. An addition's carry does the walking."""
    both = starters | followers
    starters |= goes_on & both
    return ((both + starters) ^ both | starters) & both


@helper
def _find_words(clean: np.ndarray, size: int, splitting: int, starts: np.ndarray, inner: np.ndarray) -> int:
    """Fill `starts` with the words' places, and `inner` with a bit for each symbol that continues a word."""
    marks_follow_unspaced = -np.uint64(splitting & MARKS_FOLLOW_UNSPACED != 0)
    drops_lone_marks = -np.uint64(splitting & DROPS_LONE_MARKS != 0)
    count = word_goes_on = unspaced_goes_on = np.uint64(0)
    pad(clean, size)
    for block in range(0, size + 1, BLOCK):
        letters, from_mark = bits_from(clean, block, LETTER), bits_from(clean, block, MARK)
        from_run, from_head = bits_from(clean, block, RUN), bits_from(clean, block, HEAD)
        marks, heads, alone = from_mark & ~letters, from_head & ~from_run, ~bits_from(clean, block, SPACE)
        word = _spread(letters, marks, word_goes_on)
        unspaced = _spread(from_head & ~from_mark, marks & marks_follow_unspaced, unspaced_goes_on)
        inside = word & (word << ONE | word_goes_on) | unspaced & (unspaced << ONE | unspaced_goes_on) & ~heads
        starting = (from_head | alone) & ~inside & ~(marks & drops_lone_marks)
        word_goes_on, unspaced_goes_on = word >> np.uint64(63), unspaced >> np.uint64(63)
        store_eight(inner, block >> 3, inside)
        while starting:
            starts[count] = block + np.int64(trailing_zeros(starting))
            count, starting = count + ONE, starting & (starting - ONE)
    return np.int64(count)


@inlined
def _set_bits(bits: np.ndarray, at: int) -> int:
    """How many bits in a row are set, from a position. Past SURE_BITS, there may be more."""
    return np.int64(trailing_zeros(~(load_eight(bits, at >> 3) >> np.uint64(at & 7))))


@helper
def _add_words(size: int, lexicon: tuple, room: tuple, ids: np.ndarray, count: int) -> int:
    table, trie, splitting, longest_run = lexicon
    _, clean, inner, starts, keys = room
    words, mask = np.uint64(_find_words(clean, size, splitting, starts, inner)), len(table) - 1
    for word in range(words):
        keys[word] = key = word_key(clean, starts[word], 1 + _set_bits(inner, starts[word] + 1))
        prefetch(table, key & mask)
    for word in range(words):
        found = table[np.uint64(keys[word] & mask)] ^ keys[word] & ~ID_MASK
        if found & ~ID_MASK:
            found = table[np.uint64(keys[word] & mask ^ 1)] ^ keys[word] & ~ID_MASK
        if not found & ~ID_MASK:
            ids[np.uint64(count)], count = found, count + 1
            continue
        start = np.int64(starts[word])
        end, first = start + 1, np.uint16(clean[np.uint64(start)])
        if first == SPAN:
            ids[count], count = PLACEHOLDER, count + 1
            continue
        while _set_bits(inner, end) > SURE_BITS:
            end += SURE_BITS
        end += _set_bits(inner, end)
        longest = longest_run if RUN <= first < MARK else end
        while start < end:
            count, start = add_word(clean[start : min(end, start + longest)], trie, ids, count), start + longest
    return count


def scanning_room(texts: int, size: int, longest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple]:
    """What `scan` writes, for so many texts of `size` bytes in all. Only the pages that are written take memory."""
    ids, id_offsets = np.empty(MOST_SYMBOLS_A_BYTE * size, np.int32), np.zeros(texts + 1, np.int64)
    most = MOST_SYMBOLS_A_BYTE * longest + 2 * BLOCK
    room = tuple([np.empty(most, dtype) for dtype in (np.int16, np.int16, np.uint8, np.uint32, np.int64)])
    return ids, id_offsets, np.empty((size, 2), np.int64), room


@borrowing
def scan(
    data: np.ndarray,
    offsets: np.ndarray,
    ids: np.ndarray,
    id_offsets: np.ndarray,
    spans: np.ndarray,
    room: tuple,
    tables: tuple,
    lexicon: tuple,
) -> tuple[int, int]:
    """Write token ids, each text's offset among them, and the (start, end) bytes that any placeholder ids stand for.

    Returns the numbers of texts and of spans. It stops short at a text for which the tables lack something, and that
    text's spans then hold what they lack.
    """
    mapped, clean, span_count = room[0], room[1], np.int64(0)
    for text in range(len(offsets) - 1):
        start = offsets[text]
        size, added, lacking = normalise(data[start : offsets[text + 1]], tables, mapped, clean, spans[span_count:])
        for span in range(span_count, span_count + added):
            spans[span, 0], spans[span, 1] = spans[span, 0] + start, spans[span, 1] + start
        span_count += added
        if lacking:
            return text, span_count
        id_offsets[text + 1] = _add_words(size, lexicon, room, ids, id_offsets[text])
    return len(offsets) - 1, span_count
