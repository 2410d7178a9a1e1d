"""Training a tokenizer on the train split. The same texts always give the same vocabulary."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from newsclf.cores import on_all_cores
from newsclf.kernels import scanning
from newsclf.kernels.hashing import build_table
from newsclf.kernels.lexicon import LONGEST_WORD
from newsclf.recipe.sections import TokenizerSpec
from newsclf.text.cleaning import build_normalizer, build_word_splitter
from newsclf.text.evidence import token_evidence
from newsclf.text.ragged import Ragged
from newsclf.text.scanner import Scanner, byte_kinds
from newsclf.text.word_forms import canonical_forms

PAD, UNKNOWN = "[PAD]", "[UNK]"
SAMPLE_BYTES = 100_000_000  # more text than this hardly changes a vocabulary
BLOCK_BYTES = 1_000_000
LONGEST_PLAIN_WORD = 24


@dataclass(frozen=True)
class Vocabulary:
    tokenizer: Tokenizer
    tokens: list[str]  # by id
    token_map: np.ndarray  # id -> the id that the model reads in its place, or 0 to drop it
    word_counts: Counter[str]
    scanner: Scanner

    def evidence(self) -> np.ndarray:
        by_character = not isinstance(self.tokenizer.model, models.WordPiece)
        return token_evidence(self.tokens, {PAD, UNKNOWN}, has_scraps=not by_character)


def train_vocabulary(counts: Counter[str], spec: TokenizerSpec, common_words: Sequence[str] = ()) -> Vocabulary:
    """`common_words` fill any room left, so that words unseen in training can still have a pretrained vector."""
    tokenizer = _untrained(spec)
    if spec.kind == "char":
        learned = sorted({" ", *"".join(counts)})
    elif spec.kind == "word":
        learned = sorted(
            word for word, count in counts.items() if count >= spec.min_count and (count > 1 or _is_plain(word))
        )
        learned = sorted(learned, key=counts.__getitem__, reverse=True)[: spec.vocab_size - 2]
    else:
        learned = _learn_pieces(counts, spec)
    tokens = dict.fromkeys([PAD, UNKNOWN, *learned])
    if spec.kind != "char" and len(tokens) < spec.vocab_size:
        whole = (word for word in _words(" ".join(common_words), tokenizer) if word not in tokens)
        tokens |= dict.fromkeys(list(dict.fromkeys(whole))[: max(0, spec.vocab_size - len(tokens))])
    forms = canonical_forms(list(tokens)[2:], spec)
    tokens |= dict.fromkeys(form for form in forms.values() if form)
    ids = {token: index for index, token in enumerate(tokens)}
    token_map = np.arange(len(ids), dtype=np.int32)
    for word, form in forms.items():
        token_map[ids[word]] = ids[form] if form else 0
    if spec.kind == "char":
        tokenizer.model, tokenizer.pre_tokenizer = models.BPE(ids, [], unk_token=UNKNOWN), None
    else:
        tokenizer.model = models.WordPiece(ids, unk_token=UNKNOWN, max_input_chars_per_word=LONGEST_WORD)
    scanner = Scanner(tokenizer, ids, spec.max_length, token_map if forms else None)
    return Vocabulary(tokenizer, list(tokens), token_map, counts, scanner)


def _is_plain(word: str) -> bool:
    """A number, a code or a key that occurs once teaches nothing, and would be published with the model."""
    return len(word) <= LONGEST_PLAIN_WORD and (word.isalpha() or not any(map(str.isdigit, word)))


def _untrained(spec: TokenizerSpec) -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece(unk_token=UNKNOWN))
    tokenizer.normalizer = build_normalizer(spec)
    tokenizer.pre_tokenizer = build_word_splitter(spec)
    return tokenizer


def _sample(texts: Ragged) -> list[Ragged]:
    """Blocks of text, evenly spread when there are too many to read all."""
    stride = math.ceil((texts.offsets[-1] - texts.offsets[0] + 1) / SAMPLE_BYTES)
    return list(texts.blocks(BLOCK_BYTES // stride))[::stride]


def _words(text: str, tokenizer: Tokenizer) -> list[str]:
    return [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(tokenizer.normalizer.normalize_str(text))]


def count_words(texts: Ragged, spec: TokenizerSpec) -> Counter[str]:
    """Count stretches as they are typed first, so that the slow cleaning meets only the distinct unusual ones."""
    tokenizer = _untrained(spec.model_copy(update={"kind": "word"}) if spec.kind == "char" else spec)
    kinds = byte_kinds(tokenizer)
    no_words = build_table(np.zeros(0, np.int64), np.zeros(0, np.int64))

    def stretches(block: Ragged) -> pa.Array:
        spans = scanning.scan(block.values, block.offsets, kinds, no_words, scanning.WORDS_AS_SPANS)[2]
        buffers = [None, pa.py_buffer(spans), pa.py_buffer(block.values)]
        with_gaps = pa.Array.from_buffers(pa.large_string(), max(0, spans.size - 1), buffers)
        return with_gaps.take(np.arange(0, spans.size, 2))

    found = pa.chunked_array(on_all_cores(stretches, _sample(texts)), pa.large_string()).value_counts()
    counts: Counter[str] = Counter()
    by_count, cleaning = defaultdict(list), kinds.tobytes()
    for stretch, count in zip(found.field(0).to_pylist(), found.field(1).to_pylist(), strict=True):
        if stretch.isascii() and (word := stretch.encode().translate(cleaning)).isalnum():
            counts[word.decode()] += count
        else:
            by_count[count].append(stretch)
    for count, group in by_count.items():
        for start in range(0, len(group), 200):
            for word in _words(" ".join(group[start : start + 200]), tokenizer):
                counts[word] += count
    return Counter({word: count for word, count in counts.items() if len(word) <= LONGEST_WORD})


def _learn_pieces(counts: Counter[str], spec: TokenizerSpec) -> list[str]:
    # The trainer numbers its `##` alphabet in hash order, which decides ties. Naming it up front makes it repeatable.
    alphabet = sorted({f"##{character}" for word in counts for character in word[1:]})
    trainer = trainers.WordPieceTrainer(
        vocab_size=spec.vocab_size - 2, min_frequency=spec.min_count, special_tokens=alphabet, show_progress=False
    )
    learner = Tokenizer(models.WordPiece(unk_token=UNKNOWN))
    learner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    # The trainer takes text, not counts. Frequent words end up whole anyway, so their repeats are capped.
    cap = max(20, spec.min_count)
    learner.train_from_iterator((f"{word} " * min(count, cap) for word, count in counts.items()), trainer)
    pieces = learner.get_vocab()
    return sorted(pieces, key=pieces.__getitem__)
