"""A split's labels as arrays."""

import datasets
import numpy as np
import pyarrow as pa


def label_names(split: datasets.Dataset) -> list[str]:
    """The model's labels, then any that only this split has."""
    feature = split.features["label"]
    return getattr(feature, "feature", feature).names


def targets(split: datasets.Dataset) -> np.ndarray:
    """Class numbers [row], or for multi-label data, indicators [row, label]."""
    column = split.data["label"].combine_chunks()
    if pa.types.is_integer(column.type):
        return column.to_numpy().astype(np.int64)
    indicators = np.zeros((len(split), len(label_names(split))), np.int8)
    indicators[np.repeat(np.arange(len(split)), column.value_lengths()), column.flatten()] = 1
    return indicators
