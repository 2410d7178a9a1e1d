"""What a tokenizer does to each character, found by trying it, as the tables of `kernels.normalising`."""

import functools
import re
import sys
import unicodedata
from collections import Counter

import numpy as np
from tokenizers import Tokenizer

from newsclf.kernels import normalising, scanning
from newsclf.kernels.hashing import ABSENT
from newsclf.kernels.normalising import ALONE, EVENT, GAP, HARD, HEAD, LETTER, MARK, NEW, RUN, SPACE, SPAN
from newsclf.text.cleaning import BARE_ENTITIES

ACUTE, THAI_LETTER, THAI_VOWEL = "\u0301", "\u0e01", "\u0e31"
# A character has the role of the last example that the word splitter treats in the same way.
EXAMPLES = {MARK: ACUTE, HEAD: THAI_LETTER, RUN: THAI_VOWEL, ALONE: "😀", LETTER: "b", GAP: " "}
ROLE_ENDS = {HEAD: RUN, RUN: MARK, MARK: LETTER, LETTER: EVENT, ALONE: SPAN}
# Unicode gives all the common Chinese characters the same properties, and all the Korean syllables.
UNIFORM = (range(0x4E00, 0x9FA6), range(0xAC00, 0xD7A4))
KOREAN_INITIALS, KOREAN_VOWELS, KOREAN_FINALS = (
    [*map(chr, range(first, first + count))] for first, count in ((0x1100, 19), (0x1161, 21), (0x11A8, 27))
)
COMMON_NUMBERS = (34, 36, 38, 39, 145, 146, 147, 148, 150, 151, 160, 8211, 8212, 8216, 8217, 8220, 8221, 8230, "x27")
COMMON_ENTITIES = (
    *(f"{start}{name}" for name in BARE_ENTITIES for start in ("&", "")),
    *(f"{start}{number};" for number in COMMON_NUMBERS for start in ("&#", "#")),
)
# The kernel knows a tag that has attributes by its start.
COMMON_TAGS = (
    *(f"<{slash}{name}>" for name in "a b br div em font i li p span strong ul".split() for slash in ("", "/")),  # noqa: SIM905
    *("<br />", "<br/>", "<a href=", "<img src=", "<font face=", "<font size=", "<font color="),
    *(f"<{name} {attribute}=" for name in ("div", "p", "span") for attribute in ("class", "style")),
)
MOST_UNITS = 1 << 14
# A vocabulary with a few characters from a page of code points will meet the rest.
PAGE, FEW = 128, 8


class Characters:
    """The tables grow as texts bring new characters. Threads may share them: an entry is written once, and whole."""

    def __init__(self, tokenizer: Tokenizer, alphabet: set[str]) -> None:
        self._clean, self._split = tokenizer.normalizer.normalize_str, tokenizer.pre_tokenizer.pre_tokenize_str
        roles = {self._splits(example): role for role, example in EXAMPLES.items()}
        self._role = functools.cache(lambda character: roles.get(self._splits(character), 0))
        self._folds_accents = self._clean("é").isascii()
        self.strips_markup = not self._clean("<a href=x>").strip()
        # The alphabet's characters get a symbol each. All others share the first symbol of their role.
        self.symbols: dict[str, int] = {}
        last = {role: role for role in ROLE_ENDS}
        for character in sorted(alphabet):
            if (role := self._first_symbol(character)) in last:
                last[role] += 1
                self.symbols[character] = last[role] if last[role] < ROLE_ENDS[role] else 0
        self._entries = np.zeros(normalising.CODE_POINTS, np.int64)
        self._entries[-1] = HARD
        self._units = np.full((2 * MOST_UNITS, 2), ABSENT, np.int64)
        self._known_units: set[bytes] = set()
        self._learn_uniform()
        pages = Counter(ord(character) // PAGE for character in alphabet)
        expected = [0, *(page for page, count in pages.items() if count >= FEW)]
        self._learn_characters({chr(page * PAGE + place) for page in expected for place in range(PAGE)})
        self._bytes = np.array([*map(self._byte_symbol, range(256))], np.uint16).view(np.int16)
        tags = [*COMMON_TAGS, *map(str.upper, COMMON_TAGS)]
        tags += [re.sub(r"<\w+ ", lambda name: name[0].upper(), tag) for tag in COMMON_TAGS]
        escaped = [tag.replace("<", "&lt;").replace(">", "&gt;") for tag in tags]
        self._learn_units({markup.encode() for markup in (*COMMON_ENTITIES, *(tags + escaped) * self.strips_markup)})

    def splitting_rules(self) -> tuple[int, int]:
        """The kernel's flags for marks, and the longest run of a script without spaces."""
        follows, drops = self._split(THAI_LETTER + ACUTE)[0][0] != THAI_LETTER, not self._split(ACUTE)
        runs = self._split(THAI_VOWEL * 200)
        longest = len(runs[0][0]) if len(runs) > 1 else sys.maxsize // 2
        return follows * scanning.MARKS_FOLLOW_UNSPACED | drops * scanning.DROPS_LONE_MARKS, longest

    def learn(self, stretches: set[bytes]) -> None:
        """Learn what the kernel lacked. Characters come first, since they decide where a cluster ends."""
        if not self._learn_characters(set(b"".join(stretches).decode())):
            self._learn_units(stretches)

    def _learn_characters(self, characters: set[str]) -> bool:
        new = [character for character in characters if self._entries.take(ord(character), mode="clip") == NEW]
        for character in new:
            entry = self._entry(character)
            self._entries[ord(character)] = entry if entry == HARD else entry | _lead_and_trail(character)
        return bool(new)

    def _learn_units(self, units: set[bytes]) -> None:
        for unit in units - self._known_units:
            if len(unit) <= normalising.LONGEST_UNIT and len(self._known_units) < MOST_UNITS:
                text = unit.decode() + ">" * (unit.endswith(b"=") and unit.startswith((b"<", b"&lt;")))
                entry = self._entry(text) or normalising.LOWEST_TRAIL << 8  # nothing, which is not NEW
                normalising.add_unit(self._units, np.frombuffer(unit, np.uint8), entry)
                self._known_units.add(unit)
        self.tables = self._bytes, self._entries, self._units, NEW if len(self._known_units) < MOST_UNITS else HARD

    def _learn_uniform(self) -> None:
        for codes in UNIFORM:
            first = chr(codes[0])
            if self._clean(first) == first and (role := self._role(first)):
                flags = _lead_and_trail(first)
                self._entries[codes.start : codes.stop] = role << 16 | flags
                for character, symbol in self.symbols.items():
                    if ord(character) in codes:
                        self._entries[ord(character)] = symbol << 16 | flags if symbol else HARD

    def _entry(self, text: str) -> int:
        """The symbols that a text cleans to, as an entry that has no lead or trail yet."""
        cleaned = self._clean(text)
        symbols = [self.symbols[part] if part in self.symbols else self._first_symbol(part) for part in cleaned]
        # Folding accents sorts the marks that it keeps once more, even across a control character that was dropped.
        may_move = self._folds_accents and any(_is_unknown(part) or unicodedata.combining(part) for part in cleaned)
        if len(symbols) > normalising.MOST_SYMBOLS or not all(symbols) or may_move:
            return HARD
        entry = sum(symbol << 16 * place for place, symbol in enumerate(symbols, 1))
        return (entry + 2**63) % 2**64 - 2**63  # as a signed number

    def _byte_symbol(self, byte: int) -> int:
        if byte >= 0x80:
            return EVENT if byte >= 0xC0 else GAP
        if self._clean(chr(byte)).isspace():
            return SPACE
        is_markup = self.strips_markup and chr(byte) in "<&;"
        return EVENT if is_markup else int(self._entries[byte]) >> 16 & 0xFFFF or EVENT

    def _first_symbol(self, character: str) -> int:
        """That of a cleaned character's role, or 0 if the kernel has no such role."""
        return self._role(next((chr(codes[0]) for codes in UNIFORM if ord(character) in codes), character))

    def _splits(self, character: str) -> tuple[tuple[int, int], ...]:
        trial = f"{character}a{character}{character}a{THAI_LETTER}{character}{THAI_VOWEL}"
        return tuple(place for _, place in self._split(trial))


def _is_unknown(character: str) -> bool:
    """`tokenizers` may know a later Unicode than this Python does."""
    return unicodedata.category(character) == "Cn"


def _lead_and_trail(character: str) -> int:
    if _is_unknown(character):
        return normalising.HIGHEST_TRAIL << 8
    parts = unicodedata.normalize("NFKD", character)
    leads, trails = _composing()
    lead = leads.get(parts[0], unicodedata.combining(parts[0]) or normalising.HIGHEST_LEAD)
    trail = trails.get(parts[-1], unicodedata.combining(parts[-1]) or normalising.LOWEST_TRAIL)
    return trail << 8 | lead


@functools.cache
def _composing() -> tuple[dict[str, int], dict[str, int]]:
    """The leads of characters that may compose with an earlier one, and the trails of those that a letter may join."""
    top = normalising.HIGHEST_TRAIL
    # A Korean syllable's last consonant ranks lower, so that a loose vowel after a syllable is seen to stay apart.
    leads = dict.fromkeys(KOREAN_VOWELS, top - 1) | dict.fromkeys(KOREAN_FINALS, top - 3)
    trails = dict.fromkeys(KOREAN_INITIALS, top) | dict.fromkeys(KOREAN_VOWELS, top - 2)
    for page in np.r_[: UNIFORM[1].start, 0xE000 : normalising.CODE_POINTS].astype("<u4").reshape(-1, PAGE):
        characters = page.tobytes().decode("utf-32-le")
        for character in "" if unicodedata.is_normalized("NFD", characters) else characters:
            parts = unicodedata.normalize("NFD", character)
            if len(parts) > 1 and unicodedata.is_normalized("NFC", character):
                if unicodedata.combining(parts[-1]):
                    leads[parts[-1]] = 0  # it can reach its letter past other marks
                else:
                    trails[parts[-2]], leads[parts[-1]] = top, top - 1
    return leads, trails
