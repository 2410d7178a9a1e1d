"""Fitting what `inference/novelty.py` reads: its table on the train rows, and its scale on held-out ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from newsclf.data.split import Split
from newsclf.evaluation.scored import ScoredSplit
from newsclf.inference.batching import map_blocks
from newsclf.inference.novelty import Novelty, TokenTable, class_stride
from newsclf.kernels.novelty import shares_below, strangeness
from newsclf.recipe.schema import Recipe
from newsclf.saved.config import ModelConfig
from newsclf.text.cleaning import UNKNOWN
from newsclf.text.ragged import Ragged, concatenate, pack_column
from newsclf.training.fitted import Fitted, FittedModel
from newsclf.training.preprocessing import PreparedCorpus

COUNTED_BYTES = 16_000_000  # more text than this hardly changes the table
FEWEST_HOLDERS = 2  # so that nothing of a single text is saved
UNKNOWN_GAP = 1.3  # how far an unknown token lies below the average one, as a natural logarithm
STEPS = 16  # of a saved byte, to one unit of the logarithm
LIFTS_PER_TOKEN = 3  # on average, at most, which bounds the file's size whatever the number of classes
QUANTILES = 1000
SCORE_WEIGHT = 0.45  # times log(classes): the more classes, the more it means that none of them fits
# A token's share in the language at large is guessed as share^a / length^b / rank^c. Common words are short (Zipf),
# and an encoder's vocabulary, where the model has one, lists them first.
WITHOUT_RANKS, WITH_RANKS = (0.5, 1.25, 0), (0.4, 0.7, 0.4)


class Counted(NamedTuple):
    """One fit's table, with its way to read texts."""

    table: TokenTable
    tokenise: Callable[[Ragged], Ragged]
    groups: np.ndarray  # of the texts that it was fitted on

    def tokens(self, rows: Split) -> Ragged:
        return concatenate(map_blocks(self.tokenise, pack_column(rows.texts)))


def count_tokens(fitted: FittedModel, prepared: PreparedCorpus, recipe: Recipe) -> Counted:
    member, train = fitted.members()[0], prepared.split("train")
    tokenise: Callable[[Ragged], Ragged]
    if isinstance(member, Fitted):
        names, tokenise, unknown = member.vocabulary.tokens, member.vocabulary.scanner, UNKNOWN
        encoder = prepared.encoder(recipe)
        ranked = encoder.common_words(prepared.word_counts(recipe).counts) if encoder else []
    else:
        from newsclf.inference.transformer import content_tokens, token_names

        tokenizer = member.tokenizer  # type: ignore[attr-defined]
        names, tokenise, unknown = token_names(tokenizer), partial(content_tokens, tokenizer), tokenizer.unk_token
        ranked = [word for name in names if len(word := name.lstrip("▁Ġ")) > 1 and word.isalpha()]
    distinct = np.sort(np.unique(train.groups, return_index=True)[1])  # copies of a text count once
    sample = train.take(distinct[:: 1 + train.texts.nbytes // COUNTED_BYTES])
    tokens = concatenate(map_blocks(tokenise, pack_column(sample.texts)))
    return Counted(_table(tokens, sample, names, unknown, ranked), tokenise, train.groups)


def _table(tokens: Ragged, rows: Split, names: list[str], unknown: str, ranked: list[str]) -> TokenTable:
    repeated = sparse.csr_array(
        (np.ones(len(tokens.values), bool), tokens.values, tokens.offsets), (len(rows), len(names))
    )
    holds = (sparse.eye_array(len(rows), dtype=bool, format="csr") @ repeated).astype(np.float32)  # merges unsorted
    holders = holds.sum(0) * np.array([name != unknown for name in names])
    holders[holders < FEWEST_HOLDERS] = 0
    shares = (holders + 0.3) / max(1, holders.sum())
    values = np.log(shares) - _log_language_shares(shares, names, ranked)
    values = (values - values @ holders / max(1, holders.sum()) + UNKNOWN_GAP) * (holders > 0)

    members, labels = rows.memberships()
    classes = sparse.csr_array((np.ones(len(labels), np.float32), (labels, members)), (len(rows.labels), len(rows)))
    counts = (classes @ holds).tocoo()
    kept = np.flatnonzero((counts.data >= FEWEST_HOLDERS) & (holders[counts.col] > 0))
    label, token, count = counts.row[kept], counts.col[kept], counts.data[kept]
    lifts = np.log1p(count / np.bincount(label, count)[label] / shares[token])  # half the class, half all classes
    kept = np.argsort(-count * lifts, kind="stable")[: LIFTS_PER_TOKEN * len(names)]
    places = label[kept] * class_stride(len(names), len(rows.labels)) + token[kept]
    token_shares = (holders / len(rows)).astype(np.float16)
    return TokenTable(_bytes(values), places.astype(np.int32), _bytes(lifts[kept]), token_shares)


def _log_language_shares(shares: np.ndarray, names: list[str], ranked: list[str]) -> np.ndarray:
    """Up to a constant."""
    words = [name.removeprefix("##").lstrip("▁Ġ") for name in names]
    lengths, known = np.array([*map(len, words)]).clip(min=1), {word: rank for rank, word in enumerate(ranked)}
    own_ranks = np.argsort(np.argsort(-shares, kind="stable")).tolist()  # for numbers and punctuation
    ranks = [
        known.get(word.lower(), len(known) if word.isalpha() and len(word) > 1 else own)
        for word, own in zip(words, own_ranks, strict=True)
    ]
    powers = WITH_RANKS if ranked else WITHOUT_RANKS
    return np.array(powers) @ np.log([shares, 1 / lengths, 1 / (np.array(ranks) + 3)])


def _bytes(logarithms: np.ndarray) -> np.ndarray:
    return np.rint(logarithms * STEPS).clip(-128, 127).astype(np.int8)


def fit_novelty(
    table: TokenTable,
    fits: Sequence[tuple[Counted, Split]],
    scores: np.ndarray,
    scored: ScoredSplit,
    config: ModelConfig,
    recipe: Recipe,
) -> tuple[Novelty, ScoredSplit]:
    """`fits` come with the rows that each held out. `scores` and `scored` are of them all; `scored` gains novelty."""
    if recipe.model.is_stock:  # its saved weights include the calibration
        scores = scores * np.float32(config.calibration.scale) + np.float32(config.calibration.shift)
    parts = np.split(scores, np.cumsum([len(rows) for _, rows in fits[:-1]], dtype=int))
    signs = np.concatenate(
        [fit.table.signs(fit.tokens(rows), part) for (fit, rows), part in zip(fits, parts, strict=True)]
    )
    unseen = np.concatenate([~np.isin(rows.groups, fit.groups) for fit, rows in fits])
    unseen |= not unseen.any()  # copies of training texts look more familiar than new texts will
    all_signs, signs, new = signs, signs[unseen], scored.take(unseen)

    classes = scores.shape[1]
    slopes = -1 / signs.std(0).clip(min=1e-3)
    intercepts = np.log([1, SCORE_WEIGHT * np.log(max(2, classes))]) - slopes * signs.mean(0)
    scaling = np.array([slopes, intercepts], np.float32)
    count = min(len(signs), QUANTILES)
    reference = np.sort(strangeness(signs, scaling))[(2 * np.arange(count) + 1) * len(signs) // (2 * count)]
    given = new.predicted.sum(0) if new.split.multi_label else np.bincount(new.predicted, minlength=classes)
    top = new.confidence.reshape(len(signs), -1).max(1)
    confidence = np.array([len(top), top.mean(), top.std()], np.float32)
    tables = table.values, table.lift_places, table.lifts, table.token_shares
    novelty = Novelty(*tables, scaling, reference, given[:classes].astype(np.float32), confidence)
    return novelty, replace(scored, novelty=shares_below(reference, strangeness(all_signs, scaling)))
