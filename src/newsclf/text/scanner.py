"""A saved tokenizer's ids, many times faster than `tokenizers` gives them."""

import array
import functools
import itertools
import re
import string
import unicodedata
from typing import Any

import numpy as np
from tokenizers import Tokenizer, models

from newsclf.kernels import lexicon, scanning, spans
from newsclf.kernels.memory import for_lookups, zeros_for_lookups
from newsclf.text.characters import Characters
from newsclf.text.cleaning import TAG
from newsclf.text.ragged import Ragged, offsets_of, pack_strings

# Common in text, though a vocabulary may not show them: Latin-1, typographic and full-width characters.
COMMON_CODES = (*range(0xA0, 0x100), *range(0x2009, 0x2030), 0x3000, 0xFEFF, *range(0xFF01, 0xFF5F))
CACHED_SPANS = 1 << 16
LONGEST_CACHED_SPAN = 64
WHOLE_TAG = re.compile(TAG.encode()).fullmatch
NO_IDS = np.zeros(0, np.int32)


def byte_kinds(tokenizer: Tokenizer) -> np.ndarray:
    """What each byte is to `spans.find_stretches`, found by trying it on the tokenizer."""
    kinds = np.full(256, spans.OTHER, np.uint8)
    for character in string.ascii_letters + string.digits + string.punctuation + " \t\n\r":
        cleaned = tokenizer.normalizer.normalize_str(character)
        if cleaned.isspace():
            kinds[ord(character)] = spans.SPACE
        elif len(tokenizer.pre_tokenizer.pre_tokenize_str(f"a{cleaned}a")) == 1:
            kinds[ord(character)] = ord(cleaned)
        elif not character.isdigit():  # a digit that is dropped can still be part of an entity
            kinds[ord(character)] = spans.PUNCTUATION
    return kinds


class Scanner:
    """Tokenises as a model reads: at most `max_length` tokens, then through `token_map`, where 0 drops a token."""

    def __init__(
        self, tokenizer: Tokenizer, vocabulary: dict[str, int], max_length: int, token_map: np.ndarray | None = None
    ) -> None:
        self.tokenizer = tokenizer
        self.max_length = max_length
        self.token_map = NO_IDS if token_map is None else token_map.astype(np.int32)
        self._by_character = not isinstance(tokenizer.model, models.WordPiece)
        if not self._by_character:
            alphabet = set("".join(vocabulary))
            self._characters = Characters(tokenizer, alphabet)
            self._lexicon = *_build_lexicon(vocabulary, self._characters.symbols), *self._characters.splitting_rules()
            self._cached_fill = functools.lru_cache(CACHED_SPANS)(self._fill)
            self._scan(pack_strings([_likely_text(vocabulary, alphabet)]))  # so that the first texts are as quick

    @property
    def needs_only_the_kernel(self) -> bool:
        """Whether the kernel's ids are final, for a text that has no spans and is not too long."""
        return not self._by_character and self.token_map is NO_IDS

    def __call__(self, texts: Ragged) -> Ragged:
        return self.count_cut(texts)[0]

    def count_cut(self, texts: Ragged) -> tuple[Ragged, int]:
        """The tokens, and how many texts were longer than `max_length`."""
        fills = NO_IDS
        if self._by_character:
            rows = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(texts.strings())]
            ids, offsets = np.fromiter(itertools.chain.from_iterable(rows), np.int32), offsets_of([*map(len, rows)])
        else:
            ids, offsets, left = self._scan(texts)
            fits = len(ids) <= self.max_length or np.diff(offsets).max() <= self.max_length
            if fits and not left and self.token_map is NO_IDS:
                return Ragged(ids, offsets), 0
            asked = ((self._cached_fill if len(span) <= LONGEST_CACHED_SPAN else self._fill)(span) for span in left)
            fills = np.frombuffer(bytearray().join(asked), np.int32) if left else NO_IDS
        ids, offsets, cut = spans.assemble(ids, offsets, fills, self.token_map, self.max_length)
        return Ragged(ids, offsets), cut

    def _scan(self, texts: Ragged) -> tuple[np.ndarray, np.ndarray, list[bytes]]:
        """Ids, each text's offset among them, and the spans that placeholders stand for.

        The kernel stops at a text that holds something new, and goes on from there once that is learnt.
        """
        rest, view, left = texts.offsets, texts.values.data, []
        ids, offsets, places, room = scanning.scanning_room(len(texts), rest[-1] - rest[0], texts.longest_bound)
        while True:
            done, count = self.scanning(texts.values, rest, ids, offsets[-len(rest) :], places, room)()
            rest, found = rest[done:], places[:count].tolist()
            stop = rest.item(0)
            left += [bytes(view[start:end]) for start, end in found if start < stop]
            if len(rest) == 1:
                return ids[: offsets[-1]].copy(), offsets, left  # a view would keep all the room alive
            self._characters.learn({bytes(view[start:end]) for start, end in found if start >= stop})

    def scanning(self, data: np.ndarray, offsets: np.ndarray, *room: Any) -> functools.partial:
        """The call of `kernels.scanning.scan`."""
        return functools.partial(scanning.scan, data, offsets, *room, self._characters.tables, self._lexicon)

    def _fill(self, span: bytes) -> bytes:
        is_tag = self._characters.strips_markup and span.isascii() and WHOLE_TAG(span)  # links are many, all different
        ids = [] if is_tag else self.tokenizer.encode(span.decode()).ids
        return array.array("i", [*ids, scanning.PLACEHOLDER]).tobytes()


def _likely_text(vocabulary: dict[str, int], alphabet: set[str]) -> str:
    """What texts like the vocabulary hold before cleaning: capitals, decomposed letters, marks in either order."""
    words, letters = " ".join(itertools.filterfalse(str.isascii, vocabulary)), " ".join(alphabet)
    marks = "".join(filter(unicodedata.combining, alphabet))
    swapped = re.sub(f"([{marks}])([{marks}])", r"\2\1", words) if marks else ""
    common = "".join(map(chr, COMMON_CODES))
    return " ".join([common, words, swapped, letters.upper(), unicodedata.normalize("NFD", letters)])


def _build_lexicon(vocabulary: dict[str, int], symbols: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
    """The table of short whole words, and the trie of all entries."""
    unspelt = set("".join(vocabulary)) - {character for character, symbol in symbols.items() if symbol}
    entries = sorted(filter(unspelt.isdisjoint, vocabulary) if unspelt else vocabulary)
    words = [entry for entry in entries if entry[:2] != "##" and 0 < len(entry) <= lexicon.LONGEST_WORD]
    pieces = [entry for entry in entries if entry[:2] == "##" and 0 < len(entry) - 2 <= lexicon.LONGEST_WORD]
    ids = np.array([*map(vocabulary.get, words + pieces)], np.int64)
    spellings = words + [piece[2:] for piece in pieces]
    offsets = offsets_of([*map(len, spellings)])
    spelt = "".join(spellings).translate(str.maketrans(symbols)) + "\0" * lexicon.KEYED
    padded = np.frombuffer(spelt.encode("utf-16-le", "surrogatepass"), np.int16)
    table = zeros_for_lookups((4 << len(words).bit_length(),), np.int64)
    lexicon.fill_word_table(table, padded, offsets, ids, ids[: len(words)].argsort())  # the commonest first
    return table, for_lookups(lexicon.build_trie(padded, offsets, ids, len(words)))
