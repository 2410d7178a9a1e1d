"""Scoring without torch: n-gram models, and networks whose first layer folds into a table with a row for each token."""

from collections.abc import Callable

import numpy as np

from newsclf.inference.folder import Folder
from newsclf.kernels.convolution import pool_texts
from newsclf.kernels.rows import NARROW, max_rows, sum_rows
from newsclf.kernels.simd import LANES
from newsclf.text.features import STATISTICS, Featuriser
from newsclf.text.ragged import Ragged

Part = Callable[[Ragged, Ragged], np.ndarray]  # (texts, tokens) -> [text, label] scores
Layer = tuple[np.ndarray, np.ndarray]  # weight [inputs, outputs] and bias
FOLDED_KINDS = ("pool", "cnn")
INT16_REACH = 32_000


def open_featuriser(folder: Folder) -> Featuriser:
    settings = folder.config["ngrams"]
    shortest, longest = settings["range"]
    if not 1 <= shortest <= longest <= 10 or settings["statistics"] not in (0, STATISTICS):
        raise folder.damaged("its n-gram settings are out of range")
    keys = folder.array("ngrams.keys", settings["size"], dtype=np.int64)
    return Featuriser(settings, keys, folder.array("ngrams.idf", len(keys)))


def ngram_part(folder: Folder) -> Part:
    featurise = open_featuriser(folder)
    bias = folder.array("ngrams.bias", None)
    table = _widened(folder.array("ngrams.embedding.weight", featurise.width, len(bias)), NARROW)
    layers = _layers(folder, "ngrams.head", len(bias), len(featurise.settings["hidden"]))

    def score(texts: Ragged, tokens: Ragged) -> np.ndarray:
        values, columns, offsets = featurise(texts, tokens)
        return _finish(sum_rows(table, columns, values, offsets)[:, : len(bias)] + bias, layers)

    return score


def folded_part(folder: Folder) -> Part:
    """A pooled or convolutional network. Each branch's share of the first dense layer is applied on its own."""
    network = folder.config["network"]
    settings = network["encoder"]
    embedding = folder.array("network.embedding.weight", folder.config["vocab_size"], network["dim"])
    (weight, bias), *layers = _layers(folder, "network.head", None, len(network["hidden"]) + 1)
    branches = []
    for number in range(len(settings.get("widths", ()))):
        branches.append(_conv_branch(folder, number, embedding, weight[: settings["filters"]]))
        weight = weight[settings["filters"] :]
    if settings.get("pooling") == "max":
        branches.append(lambda tokens: max_rows(embedding, tokens.values, tokens.offsets) @ weight)
    elif len(weight):
        table = _widened(embedding @ weight, NARROW)
        branches.append(lambda tokens: sum_rows(table, tokens.values, None, tokens.offsets)[:, : len(bias)])
    return lambda texts, tokens: _finish(sum((branch(tokens) for branch in branches), bias), layers)


def _conv_branch(
    folder: Folder, number: int, embedding: np.ndarray, head: np.ndarray
) -> Callable[[Ragged], np.ndarray]:
    """Embedding x filters as int16, scaled for each filter so that no window's sum can overflow."""
    weight = folder.array(f"network.encoder.convs.{number}.weight", len(head), embedding.shape[1], None)
    bias = _widened(folder.array(f"network.encoder.convs.{number}.bias", len(head)), LANES)
    taps = _widened(weight.transpose(1, 2, 0), LANES)
    products = (embedding @ taps.reshape(len(taps), -1)).reshape(len(embedding), *taps.shape[1:])
    reach = np.maximum(products.max(0), -products.min(0)).sum(0)
    step = np.maximum(np.maximum(reach, np.abs(bias)), 1e-12) / (INT16_REACH - taps.shape[1])
    products /= step
    table = np.rint(products, out=products).astype(np.int16)
    floor = np.rint(-bias / step).astype(np.int16)  # ReLU(x + bias) is max(x, -bias) + bias
    scaled_head = _widened(head.T, LANES).T * step[:, None]

    def score(tokens: Ragged) -> np.ndarray:
        return (
            np.subtract(pool_texts(table, tokens.values, tokens.offsets, floor), floor, dtype=np.float32) @ scaled_head
        )

    return score


def _layers(folder: Folder, prefix: str, inputs: int | None, count: int) -> list[Layer]:
    """The linear layers of `models.parts.dense_layers`, whose last one comes after a dropout."""
    layers = []
    for number in range(count):
        name = f"{prefix}.{2 * number + (number == count - 1)}"
        weight = folder.array(f"{name}.weight", None, inputs)
        inputs = len(weight)
        layers.append((np.ascontiguousarray(weight.T), folder.array(f"{name}.bias", inputs)))
    return layers


def _finish(values: np.ndarray, layers: list[Layer]) -> np.ndarray:
    for weight, bias in layers:
        values = np.maximum(values, 0) @ weight + bias
    return values


def _widened(array: np.ndarray, multiple: int) -> np.ndarray:
    return np.ascontiguousarray(np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % multiple)]))
