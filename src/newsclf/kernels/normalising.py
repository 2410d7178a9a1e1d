"""A text's UTF-8 bytes as cleaned symbols: 16-bit numbers that name a character and say how it forms words.

Tables say what each character cleans to, and each short unit that must be cleaned whole: common markup, or a cluster
of characters that Unicode normalisation may compose or reorder. Anything else is cut out as a span, for `tokenizers`.
"""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from newsclf.kernels.hashing import ABSENT, GOLDEN, slot_of
from newsclf.kernels.jit import helper, holding_the_gil, inlined
from newsclf.kernels.markup import AMPERSAND, EQUALS, HASH, SEMICOLON, entity_start, tag_end
from newsclf.kernels.simd import LANES, filled, greater_bits, load, load_eight, store, store_eight

# SPACE is ASCII white space and GAP any other break between words. EVENT marks a byte that needs a closer look.
SPACE, GAP, EVENT, SPAN = 0, 1, 0x7FFF, 0xFFFF
# The first symbol of each role. A script without spaces has RUN symbols, or where each letter is a word, HEAD symbols
# followed by RUN ones. A MARK continues a word but starts none. ALONE symbols are negative as signed numbers.
HEAD, RUN, MARK, LETTER, ALONE = 2, 0x1000, 0x3800, 0x4000, 0x8000

# An entry holds a lead byte, a trail byte and up to three symbols. Normalising can change two neighbours only if the
# second's lead is below the first's trail. For most marks both are the combining class, as in UAX 15's quick check.
MOST_SYMBOLS = 3
LOWEST_TRAIL, HIGHEST_CLASS, HIGHEST_TRAIL, HIGHEST_LEAD = 1, 250, 254, 255
NEW, HARD = 0, HIGHEST_TRAIL << 8  # the entries of what was never met, and of what symbols cannot express
CODE_POINTS = 0x20000  # the rare characters beyond share the last entry, which is HARD, and are learnt as units
LONGEST_UNIT = 16  # bytes
BLOCK = 2 * LANES
ONE = np.uint64(1)


@helper
def bits_from(symbols: np.ndarray, block: int, lowest: int) -> np.uint64:
    """A bit for each symbol of a block, set where it is at least `lowest`."""
    low, high = load(symbols, block), load(symbols, block + LANES)
    return greater_bits(low, lowest - 1) | greater_bits(high, lowest - 1) << np.uint64(LANES)


@inlined
def pad(symbols: np.ndarray, size: int) -> None:
    store(symbols, size, filled(symbols, SPACE))
    store(symbols, size + LANES, filled(symbols, SPACE))


@inlined
def _copy(source: np.ndarray, start: int, end: int, target: np.ndarray, size: int) -> int:
    store_eight(target, size, load_eight(source, start))
    if end - start > 4:  # in most scripts, ASCII comes a space or a comma at a time
        step = 4
        while step < end - start:
            store(target, size + step, load(source, start + step))
            step += LANES
    return size + end - start


@helper
def _read(text: np.ndarray, at: int, characters: np.ndarray) -> tuple[int, int]:
    """The entry of the character at a position, and where the next one starts."""
    first, place = np.int64(text[np.uint64(at)]), np.uint64(at)
    if first >= 0xE0 and at + 2 < len(text):
        code = (first & 0xF) << 12 | (text[place + ONE] & 0x3F) << 6 | text[place + np.uint64(2)] & 0x3F
        if first < 0xF0 or at + 3 == len(text):
            return characters[np.uint64(code)], at + 3
        return characters[min(code << 6 | text[at + 3] & 0x3F, CODE_POINTS - 1)], at + 4
    if first >= 0xC0 and at + 1 < len(text):
        return characters[np.uint64((first & 0x1F) << 6 | text[place + ONE] & 0x3F)], at + 2
    return characters[first & 0x7F], at + 1


@inlined
def _symbols(entry: int) -> tuple[np.uint64, int]:
    """An entry's symbols, and how many they are."""
    symbols = np.uint64(entry) >> np.uint64(16)
    return symbols, (79 - np.int64(leading_zeros(symbols))) >> 4


@inlined
def _joins(before: int, after: int) -> bool:
    return after & 0xFF < max(before >> 8 & 0xFF, HIGHEST_CLASS)


@helper
def _cluster(text: np.ndarray, at: int, cut: int, mapped: np.ndarray, characters: np.ndarray) -> tuple:
    """The cluster around a position: its start and end, how many symbols it has given, and whether any of it is new."""
    last, end = _read(text, at, characters)
    first, start, given, new = last, at, 0, last == NEW
    while start > cut and mapped[start - 1] != SPACE:
        earlier = start - 1
        while earlier > cut and text[earlier] & 0xC0 == 0x80:
            earlier -= 1
        before = _read(text, earlier, characters)[0]
        if not _joins(before, first):
            break
        first, start, given = before, earlier, given + _symbols(before)[1]
    while end < len(text):
        after, stop = _read(text, end, characters)
        if not _joins(last, after):
            break
        last, end, new = after, stop, new or after == NEW
    return start, end, given, new


@inlined
def _unit_key(unit: np.ndarray) -> int:
    key = ONE
    for at in range(len(unit)):
        key = key * GOLDEN + np.uint64(unit[at])
    return np.int64(key)


@holding_the_gil
def add_unit(units: np.ndarray, unit: np.ndarray, entry: int) -> None:
    key = _unit_key(unit)
    slot = slot_of(units, key)
    units[slot, 0] = key
    units[slot, 1] = entry


@helper
def _find_unit(units: np.ndarray, unit: np.ndarray, default: int) -> int:
    if len(unit) > LONGEST_UNIT:
        return HARD
    key = _unit_key(unit)
    slot = slot_of(units, key)
    entry = units[slot, 1]
    return entry if entry != ABSENT and units[slot, 0] == key else default  # another thread may be filling the row


@helper
def _markup(text: np.ndarray, at: int, units: np.ndarray) -> tuple[int, int]:
    """The start and end of the tag that opens at a position, or of the entity that closes there. Else the end is 0."""
    if text[at] != SEMICOLON:
        return at, tag_end(text, at)
    start = entity_start(text, at)
    # With no `&` or `#` before it, only the few names that the table holds make an entity.
    found = text[start] in (AMPERSAND, HASH) or _find_unit(units, text[start : at + 1], np.int64(HARD)) != HARD
    return start, at + 1 if found else 0


@inlined
def _deciding_end(text: np.ndarray, start: int, end: int) -> int:
    """A tag that has attributes is known by its start, up to the first `=`."""
    for at in range(start, min(end, start + LONGEST_UNIT)):
        if text[at] == EQUALS:
            return at + 1
    return end


@helper
def _between_spaces(text: np.ndarray, start: int, end: int, cut: int, mapped: np.ndarray) -> tuple[int, int]:
    """Widen a stretch to where no cleaning rule reaches across: to white space outside tags, or back to `cut`."""
    while start > cut and mapped[start - 1] != SPACE:
        start -= 1
    while mapped[end] != SPACE:
        end = max(end + 1, tag_end(text, end))
    return start, end


@inlined
def _append(entry: int, clean: np.ndarray, size: int) -> int:
    symbols, count = _symbols(entry)
    store_eight(clean, size, symbols)
    return size + count


@helper
def _add_plain(
    text: np.ndarray, done: int, trail: int, mapped: np.ndarray, characters: np.ndarray, clean: np.ndarray, size: int
) -> tuple[int, int]:
    """Append characters that clean alike in any company. Returns the position of the first other one, and the size."""
    for block in range(done, len(text), BLOCK):
        events = bits_from(mapped, block, EVENT)
        while events:
            at, events = block + np.int64(trailing_zeros(events)), events & (events - ONE)
            if at < done:  # only in broken UTF-8
                continue
            size, trail = _copy(mapped, done, at, clean, size), trail if at == done else LOWEST_TRAIL
            entry, done = _read(text, at, characters)
            if done == at + 1 or entry & 0xFF < trail:
                return at, size
            size, trail = _append(entry, clean, size), entry >> 8 & 0xFF
    return len(text), _copy(mapped, done, len(text), clean, size)


@helper
def normalise(text: np.ndarray, tables: tuple, mapped: np.ndarray, clean: np.ndarray, spans: np.ndarray) -> tuple:
    """Fill `clean` with symbols and `spans` with the (start, end) bytes of each SPAN among them. Returns both counts,
    and whether the tables lacked something. If so, `spans` includes all they lacked, and the symbols are of no use."""
    bytes_as_symbols, characters, units, unknown_unit = tables
    for at in range(len(text)):
        mapped[at] = bytes_as_symbols[text[at]]
    pad(mapped, len(text))
    end = size = span_count = np.int64(0)  # a plain 0 would have numba compile each callee twice
    cut = size_at_cut = np.int64(0)  # where the last markup or span ended
    lacking = False
    while True:
        trail = HIGHEST_TRAIL if end == cut > 0 else LOWEST_TRAIL
        at, size = _add_plain(text, end, trail, mapped, characters, clean, size)
        if at == len(text):
            return size, span_count, lacking
        start, end = _markup(text, at, units)
        is_markup, given, new = end > 0, at - start, False
        if not is_markup:
            start, end, given, new = _cluster(text, at, cut, mapped, characters)
        if end == start + 1:  # a control character, or one that might have been markup
            size = _append(characters[text[at] & 0x7F], clean, size)
            continue
        unit = text[start : _deciding_end(text, start, end) if is_markup else end]
        entry = NEW if new else _find_unit(units, unit, HARD if is_markup else unknown_unit)
        size -= min(given, size)
        lacking |= entry == NEW
        if not (is_markup or lacking) and at == cut > 0 and text[at] >= 0x80:  # a mark may compose with a `>` before it
            clean[0], spans[0, 0], spans[0, 1] = SPAN, 0, len(text)
            return 1, 1, False
        if entry == HARD and not is_markup:
            start, end = _between_spaces(text, start, end, cut, mapped)
            while size > size_at_cut and clean[size - 1] != SPACE:
                size -= 1
        if entry in (NEW, HARD):
            spans[span_count, 0], spans[span_count, 1], span_count = start, end, span_count + 1
        size = _append(SPAN << 16 if entry == HARD else entry, clean, size)
        if is_markup or entry == HARD:
            cut, size_at_cut = end, size
