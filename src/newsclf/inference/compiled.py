"""Scoring without torch: n-gram models, and networks whose first layer folds into a table with a row for each token."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from newsclf.kernels.convolution import TOGETHER, WIDE, add_conv_scores
from newsclf.kernels.memory import for_lookups
from newsclf.kernels.rows import add_mean_rows, max_rows, quantised
from newsclf.kernels.simd import LANES
from newsclf.saved.config import NetworkSettings, dense_layer_names
from newsclf.saved.folder import Folder
from newsclf.text.features import STATISTICS, WEIGHTINGS, Featuriser, NgramSettings, sparse_weights, text_statistics
from newsclf.text.ragged import Ragged

Adder = Callable[[Ragged, Ragged, np.ndarray], object]  # (texts, tokens, [text, label] scores to add to)
Layer = tuple[np.ndarray, np.ndarray]  # weight [inputs, outputs] and bias
INT16_REACH = 32_000


@dataclass
class KernelAdder:
    """An `Adder` that is one call of a kernel, which can be bound to its arrays once and made many times."""

    bind: Callable[[Ragged, np.ndarray], partial]  # (tokens, scores)

    def __call__(self, texts: Ragged, tokens: Ragged, scores: np.ndarray) -> None:
        self.bind(tokens, scores)()


class Part(NamedTuple):
    """Scores that start from `bias`, and that each of `adders` adds to."""

    adders: list[Adder]
    bias: np.ndarray

    def scores(self, texts: Ragged, tokens: Ragged) -> np.ndarray:
        scores = self.bias[None].repeat(len(texts.offsets) - 1, 0)
        for add in self.adders:
            add(texts, tokens, scores)
        return scores


def open_featuriser(folder: Folder, settings: NgramSettings) -> Featuriser:
    shortest, longest = settings["range"]
    if (
        not 1 <= shortest <= longest <= 10
        or settings["statistics"] not in (0, STATISTICS)
        or settings["weighting"] not in WEIGHTINGS
    ):
        raise folder.damaged("its n-gram settings are out of range")
    keys = folder.array("ngrams.keys", settings["size"], dtype=np.int64)
    if not (keys[1:] > keys[:-1]).all():
        raise folder.damaged("ngrams.keys is not in order")
    return Featuriser(settings, keys, folder.array("ngrams.idf", len(keys)))


def ngram_part(folder: Folder, settings: NgramSettings) -> Part:
    featurise = open_featuriser(folder, settings)
    bias = folder.array("ngrams.bias", None)
    if kept := settings.get("kept"):
        columns = folder.array("ngrams.columns", kept, len(bias), dtype=np.int32, below=featurise.width)
        table = sparse_weights(folder.array("ngrams.embedding.weight", kept, len(bias)), columns, featurise.width)

        def add_products(texts: Ragged, tokens: Ragged, scores: np.ndarray) -> None:
            scores += (type(table)(tuple(featurise(texts, tokens)), (len(tokens), featurise.width)) @ table).toarray()

        return _part(folder, [add_products], bias, [])
    weights = folder.array("ngrams.embedding.weight", featurise.width, len(bias))
    layers = _layers(folder, "ngrams.head", len(bias), len(featurise.settings["hidden"]))
    adders: list[Adder] = [KernelAdder(featurise.scoring(weights))]
    if settings["statistics"]:
        last = weights[-STATISTICS:].copy()
        adders.append(lambda texts, _, scores: np.add(scores, text_statistics(texts) @ last, scores))
    return _part(folder, adders, bias, layers)


def folded_part(folder: Folder, network: NetworkSettings, vocab_size: int) -> Part:
    """A pooled or convolutional network. Each branch's share of the first dense layer is applied on its own."""
    settings = network["encoder"]
    embedding = folder.array("network.embedding.weight", vocab_size, network["dim"])
    (weight, bias), *layers = _layers(folder, "network.head", None, len(network["hidden"]) + 1)
    branches: list[Adder] = []
    for number in range(len(settings.get("widths", ()))):
        branches.append(_conv_branch(folder, number, embedding, weight[: settings["filters"]]))
        weight = weight[settings["filters"] :]
    if settings.get("pooling") == "max":
        branches.append(
            lambda _, tokens, scores: np.add(
                scores, max_rows(embedding, tokens.values, tokens.offsets) @ weight, scores
            )
        )
    elif len(weight):
        table, step = quantised(embedding @ weight)
        means = for_lookups(table), step
        branches.append(
            KernelAdder(lambda tokens, scores: partial(add_mean_rows, tokens.values, tokens.offsets, scores, *means))
        )
    return _part(folder, branches, bias, layers)


def _part(folder: Folder, branches: list[Adder], bias: np.ndarray, layers: list[Layer]) -> Part:
    """Branches that add up to the first layer's values, and the layers after it."""
    if len(layers[-1][1] if layers else bias) != len(folder.config.schema.labels):
        raise folder.damaged("its weights and its labels differ in number")
    if not layers:
        return Part(branches, bias)

    def add_head(texts: Ragged, tokens: Ragged, scores: np.ndarray) -> None:
        values = Part(branches, bias).scores(texts, tokens)
        for weight, layer_bias in layers:
            values = np.maximum(values, 0) @ weight + layer_bias
        scores += values

    return Part([add_head], np.zeros_like(layers[-1][1]))


def _conv_branch(folder: Folder, number: int, embedding: np.ndarray, head: np.ndarray) -> Adder:
    """Embedding x filters as int16, scaled for each filter so that no window's sum can overflow."""
    weight = folder.array(f"network.encoder.convs.{number}.weight", len(head), embedding.shape[1], None)
    bias = _widened(folder.array(f"network.encoder.convs.{number}.bias", len(head)), WIDE)
    taps = _widened(weight.transpose(1, 2, 0), WIDE)
    products = (embedding @ taps.reshape(len(taps), -1)).reshape(len(embedding), *taps.shape[1:])
    reach = np.maximum(products.max(0), -products.min(0)).sum(0)
    step = np.maximum(np.maximum(reach, np.abs(bias)), 1e-12) / (INT16_REACH - taps.shape[1])
    products /= step
    table = for_lookups(np.rint(products, out=products).astype(np.int16))
    floor = np.rint(-bias / step).astype(np.int16)  # ReLU(x + bias) is max(x, -bias) + bias
    scaled_head = for_lookups(_widened((_widened(head.T, WIDE) * step).T, LANES))

    def bind(tokens: Ragged, scores: np.ndarray) -> partial:
        room = np.empty_like(floor), *(np.zeros((TOGETHER, size), np.float32) for size in scaled_head.shape)
        return partial(add_conv_scores, tokens.values, tokens.offsets, scores, table, floor, scaled_head, *room)

    return KernelAdder(bind)


def _layers(folder: Folder, prefix: str, inputs: int | None, count: int) -> list[Layer]:
    layers = []
    for name in dense_layer_names(prefix, count):
        weight = folder.array(f"{name}.weight", None, inputs)
        inputs = len(weight)
        layers.append((np.ascontiguousarray(weight.T), folder.array(f"{name}.bias", inputs)))
    return layers


def _widened(array: np.ndarray, multiple: int) -> np.ndarray:
    return np.ascontiguousarray(np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % multiple)]))
