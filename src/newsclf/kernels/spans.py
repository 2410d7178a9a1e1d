"""The stretches that the scan cut out. Those whose characters each clean alike in any company are tokenised here.

`characters` has a number for each code point: NEW, HARD, or KNOWN plus up to three cleaned characters, the first
lowest. Each of those is its code point times four, plus its role.
"""

import numpy as np

from newsclf.kernels.jit import borrowing, inlined, kernel
from newsclf.kernels.lexicon import LONGEST_WORD, SLACK, UNKNOWN_ID, add_word, continues_character
from newsclf.kernels.scanning import PLACEHOLDER

NEW, HARD, KNOWN = 0, -1, 1 << 62
CLEANED_BITS, MOST_CLEANED = 20, 3
DROPPED, LETTER, ALONE, IN_RUN = range(4)
LONGEST_RUN = 30  # characters of a script that is written without spaces


@inlined
def _decode(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """A character's code point, and where the next one starts."""
    code, stop = np.int64(data[at]), at + 1
    while stop < min(end, at + 4) and continues_character(data[stop]):
        code, stop = code << 6 | data[stop] & 0x3F, stop + 1
    return code & ((1 << 5 * (stop - at) + 1) - 1) if stop > at + 1 else code, stop


@inlined
def _encode(code: int, buffer: np.ndarray, at: int) -> int:
    more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    buffer[at] = (0xFF80 >> more & 0xFF if more else 0) | code >> 6 * more
    for byte in range(1, more + 1):
        buffer[at + byte] = 0x80 | code >> 6 * (more - byte) & 0x3F
    return at + 1 + more


@kernel
def survey_spans(data: np.ndarray, spans: np.ndarray, characters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which spans hold a hard character, and the new code points that were met, with repeats."""
    hard, new, count = np.zeros(len(spans), np.bool_), np.empty(spans[-1, 1] - spans[0, 0], np.int32), 0
    for span in range(len(spans)):
        at, end = spans[span, 0], spans[span, 1]
        while at < end and not hard[span]:
            code, at = _decode(data, at, end)
            hard[span] = code >= len(characters) or characters[code] == HARD
            if not hard[span] and characters[code] == NEW:
                new[count], count = code, count + 1
    return hard, new[:count]


@borrowing
def _add_span(span: np.ndarray, lexicon: tuple, word: np.ndarray, ids: np.ndarray, count: int) -> int:
    characters, table, longest_piece = lexicon
    at = size = length = cleaned = 0
    role = DROPPED
    while at < len(span) or cleaned or length:
        if not cleaned and at < len(span):
            code, at = _decode(span, at, len(span))
            cleaned = characters[code] - KNOWN
            continue
        character, cleaned = cleaned & ((1 << CLEANED_BITS) - 1), cleaned >> CLEANED_BITS  # 0 at the span's end
        if length and (character & 3 != role or role == ALONE or (role == IN_RUN and length == LONGEST_RUN)):
            if length > LONGEST_WORD:
                ids[count], count = UNKNOWN_ID, count + 1
            else:
                count = add_word(word, 0, size, table, longest_piece, ids, count)
            size = length = 0
        role = character & 3
        if role != DROPPED:
            size, length = _encode(character >> 2, word, size) if length < LONGEST_WORD else size, length + 1
    return count


@kernel
def fill_spans(
    data: np.ndarray, spans: np.ndarray, hard: np.ndarray, hard_fills: np.ndarray, *lexicon: tuple
) -> np.ndarray:
    """Each span's ids, followed by a placeholder. `hard_fills` has those of the hard spans, in the same form."""
    room = MOST_CLEANED * (spans[-1, 1] - spans[0, 0]) + len(spans) + len(hard_fills)
    fills, word = np.empty(room, np.int32), np.empty(4 * LONGEST_WORD + SLACK, np.uint8)
    count = taken = 0
    for span in range(len(spans)):
        if hard[span]:
            while hard_fills[taken] != PLACEHOLDER:
                fills[count], count, taken = hard_fills[taken], count + 1, taken + 1
            taken += 1
        else:
            count = _add_span(data[spans[span, 0] : spans[span, 1]], lexicon, word, fills, count)
        fills[count], count = PLACEHOLDER, count + 1
    return fills[:count]


@kernel
def assemble(
    ids: np.ndarray, offsets: np.ndarray, fills: np.ndarray, token_map: np.ndarray, max_length: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Fill the placeholders, cut each text at `max_length`, then map ids and drop those that map to 0.

    `fills` holds each placeholder's ids followed by a placeholder. Also returns how many texts were cut.
    """
    result = np.empty(len(ids) + len(fills), np.int32)
    result_offsets = np.zeros(len(offsets), np.int64)
    count = fill = cut_texts = 0
    for text in range(len(offsets) - 1):
        first = count
        for at in range(np.uint64(offsets[text]), np.uint64(offsets[text + 1])):
            token = ids[at]
            if token != PLACEHOLDER:
                result[np.uint64(count)] = token
                count += 1
                continue
            while fills[fill] != PLACEHOLDER:
                result[count] = fills[fill]
                count, fill = count + 1, fill + 1
            fill += 1
        if count - first > max_length:
            count, cut_texts = first + max_length, cut_texts + 1
        if len(token_map):
            tokens, count = result[first:count], first
            for token in tokens:
                result[count] = token_map[token]
                count += token_map[token] != 0
        result_offsets[text + 1] = count
    return result[:count], result_offsets, cut_texts
