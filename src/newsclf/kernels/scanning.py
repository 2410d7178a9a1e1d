"""WordPiece over UTF-8 bytes. Plain ASCII is tokenised here; anything unusual is cut out as a span.

A cut is made only where no cleaning rule can reach across: at white space and punctuation, outside markup.
Each text takes three passes. The first finds where tokens start, 64 bytes at a time. The second looks them up, with
no branch that depends on the text. The third deals with the few that were not found.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from newsclf.kernels.hashing import ABSENT, scatter
from newsclf.kernels.jit import borrowing, inlined, kernel
from newsclf.kernels.lexicon import LONGEST_WORD, LOW_BYTES, SLACK, UNKNOWN_ID, add_word, find_verbatim, stirred
from newsclf.kernels.simd import LANES, filled, greater_bits, load, load_eight, prefetch, store

# What a byte is. A byte of a word is given as its normalised value, "0" to "z"; other punctuation as itself + MARK.
SPACE, OPENER, ENTITY_END, UNUSUAL = range(4)
FIRST_OF_WORD, MARK = 0x30, 0x80
PLACEHOLDER = ABSENT
NO_TOKEN = 0  # the value of an entry that cleans to nothing
WORDS_AS_SPANS = -1  # given as the longest piece, to count words: each one not in the table becomes a span
EACH_BYTE = np.uint64(0x0101010101010101)


@inlined
def longest_row(offsets: np.ndarray) -> int:
    longest = 0
    for row in range(len(offsets) - 1):
        longest = max(longest, offsets[row + 1] - offsets[row])
    return longest


@inlined
def _word_bytes(eight: np.uint64) -> np.uint64:
    """How many of eight bytes, from the first, belong to a word."""
    tops = EACH_BYTE * np.uint64(MARK)
    in_word = ((eight & ~tops) + EACH_BYTE * np.uint64(MARK - FIRST_OF_WORD)) & ~eight
    return np.uint64(trailing_zeros(~in_word & tops)) >> np.uint64(3)


@inlined
def _in_word(kind: int) -> bool:
    return np.uint8(kind - FIRST_OF_WORD) < MARK - FIRST_OF_WORD


@borrowing
def _look_up(text: np.ndarray, kinds: np.ndarray, table: np.ndarray, room: tuple) -> int:
    """Fill `clean` with the bytes' kinds, `starts` with the tokens' places and `found` with their ids or ABSENT."""
    clean, starts, found = room[:3]
    for at in range(len(text)):
        clean[at] = kinds[text[at]]
    store(clean, len(text), filled(clean, SPACE))
    store(clean, len(text) + LANES, filled(clean, SPACE))
    count, one, lanes = np.uint64(0), np.uint64(1), np.uint64(LANES)
    word_goes_on = span_goes_on = np.uint64(0)
    for block in range(0, len(text), 2 * LANES):
        low, high = load(clean, block), load(clean, block + LANES)
        in_word = greater_bits(low, FIRST_OF_WORD - 1) | greater_bits(high, FIRST_OF_WORD - 1) << lanes
        marks = greater_bits(SPACE, low) | greater_bits(SPACE, high) << lanes  # negative, as signed bytes
        unusual = (greater_bits(low, UNUSUAL - 1) | greater_bits(high, UNUSUAL - 1) << lanes) & ~in_word
        inside = in_word & (in_word << one | word_goes_on) | unusual & (unusual << one | span_goes_on)
        starting = (greater_bits(low, SPACE) | greater_bits(high, SPACE) << lanes | marks) & ~inside
        word_goes_on, span_goes_on = in_word >> np.uint64(63), unusual >> np.uint64(63)
        while starting:
            starts[count] = block + np.int64(trailing_zeros(starting))
            count, starting = count + one, starting & (starting - one)
    mask = np.uint64(len(table) - 1)
    for token in range(count):
        first, second = load_eight(clean, starts[token]), load_eight(clean, starts[token] + 8)
        length = max(_word_bytes(first), np.uint64(1))
        more = _word_bytes(second) * (length >> np.uint64(3))
        key = np.int64((first & LOW_BYTES[length]) + stirred(second & LOW_BYTES[more]))
        found[token] = key if more < 8 else ABSENT  # the key of no entry, since the word may be longer still
        prefetch(table, (scatter(key) & mask) * np.uint64(2))
    for token in range(count):
        slot = scatter(found[token]) & mask
        found[token] = table[slot, 1] | -np.int64(table[slot, 0] != found[token])
    return np.int64(count)


@inlined
def _bracket(text: np.ndarray, at: int, plain: int, letter: int) -> int:
    """The length of the angle bracket at a position, written plainly or as `&lt;` or `&gt;`; else 0."""
    if text[at] == plain:
        return 1
    escaped = text[at] == 38 and at + 3 < len(text) and text[at + 1] == letter and text[at + 2] == 116
    return 4 if escaped and text[at + 3] == 59 else 0


@borrowing
def _tag_end(text: np.ndarray, start: int) -> int:
    """Where the `<...>` that opens at `start` ends, or 0 if none does."""
    opener = _bracket(text, start, 60, 108)
    if opener:
        for position in range(start + opener, len(text)):
            closer = _bracket(text, position, 62, 103)
            if closer:
                return position + closer
            if _bracket(text, position, 60, 108):
                break
    return 0


@borrowing
def _span_end(text: np.ndarray, clean: np.ndarray, position: int) -> int:
    """The first safe cut after an unusual byte. A combining mark may join the byte before it, so none precedes one."""
    while clean[position] != SPACE:
        kind = clean[position]
        position = max(position + 1, _tag_end(text, position) if kind == OPENER else 0)
        closed = kind == ENTITY_END or (kind == OPENER and text[position - 1] in (59, 62))
        if position == len(text) or (closed and text[position] < 128):
            break
        if kind != OPENER and _stands_alone(text, clean, position):
            break
    return position


@inlined
def _stands_alone(text: np.ndarray, clean: np.ndarray, at: int) -> bool:
    """Whether a byte is punctuation, and not a digit that the tokenizer drops."""
    return clean[at] >= MARK and not 48 <= text[at] <= 57


@borrowing
def _span_start(text: np.ndarray, clean: np.ndarray, position: int, cut: int) -> int:
    """The last safe cut before an unusual byte or a `;`: the start of its word, with any `&#` or `<=>` before that."""
    while position > cut and clean[position - 1] != SPACE:
        byte = text[position - 1]
        if _stands_alone(text, clean, position - 1) and byte not in (35, 61, 62):
            break
        position -= 1
    return position


@borrowing
def _may_be_entity(text: np.ndarray, start: int, end: int, table: np.ndarray) -> bool:
    """Without `&` or `#`, only the few names that the table holds make an entity."""
    for at in range(start, end):
        if text[at] in (35, 38, 60, 61, 62):
            return True
    return find_verbatim(text, start, end, table) != ABSENT


@borrowing
def _scan_texts(
    data: np.ndarray, offsets: np.ndarray, kinds: np.ndarray, table: np.ndarray, longest_piece: int, room: tuple
) -> int:
    clean, starts, found, ids, id_offsets, spans = room
    count = span_count = 0
    for number in range(len(offsets) - 1):
        text = data[offsets[number] : offsets[number + 1]]
        tokens, token, cut = _look_up(text, kinds, table, room), 0, 0
        while token < tokens:
            index, found[np.uint64(token)] = found[np.uint64(token)], count  # kept, should a span take this token back
            if index > NO_TOKEN:
                ids[np.uint64(count)] = index
                count, token = count + 1, token + 1
                continue
            if index == NO_TOKEN:
                token += 1
                continue
            start, kind = starts[token], clean[starts[token]]
            end = start + 1
            if _in_word(kind):
                while _in_word(clean[end]):
                    end += 1
                if longest_piece != WORDS_AS_SPANS:
                    ids[count], token = UNKNOWN_ID, token + 1
                    fits = end - start <= LONGEST_WORD
                    count = add_word(clean, start, end, table, longest_piece, ids, count) if fits else count + 1
                    continue
            elif kind < MARK and (kind != OPENER or _tag_end(text, start)):
                end, mark = _span_end(text, clean, start), start
                start = start if kind == OPENER else _span_start(text, clean, start, cut)
                plain = kind == ENTITY_END and end == mark + 1 and longest_piece != WORDS_AS_SPANS
                if plain and not _may_be_entity(text, start, end, table):
                    start = mark
                while token and starts[token - 1] >= start:
                    token -= 1
                while span_count and spans[span_count - 1, 0] >= offsets[number] + start:
                    span_count -= 1
                count, cut = found[token], end
            ids[count] = index = find_verbatim(text, start, end, table)
            count += index != NO_TOKEN
            if index == PLACEHOLDER:
                spans[span_count, 0], spans[span_count, 1] = offsets[number] + start, offsets[number] + end
                span_count += 1
            while token < tokens and starts[token] < end:
                token += 1
        id_offsets[number + 1] = count
    return span_count


@kernel
def scan(
    data: np.ndarray, offsets: np.ndarray, kinds: np.ndarray, table: np.ndarray, longest_piece: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Token ids, each text's offset among them, and the (start, end) bytes that any placeholder ids stand for."""
    longest, total = longest_row(offsets) + SLACK, offsets[-1] - offsets[0] + 1
    ids, id_offsets = np.empty(total, np.int32), np.zeros(len(offsets), np.int64)
    spans = np.empty((total, 2), np.int64)  # only the pages that are written take memory
    room = np.empty(longest, np.uint8), np.empty(longest, np.int32), np.empty(longest, np.int64), ids, id_offsets, spans
    span_count = _scan_texts(data, offsets, kinds, table, longest_piece, room)
    return ids[: id_offsets[-1]], id_offsets, spans[:span_count]
