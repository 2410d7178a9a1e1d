"""Scoring with a random forest or XGBoost's trees, both saved as plain arrays."""

import numpy as np

from newsclf.inference.compiled import Part, open_featuriser
from newsclf.kernels.trees import FEATURE, LEAF, LEFT, RIGHT, sum_votes
from newsclf.saved.config import ForestSettings
from newsclf.saved.folder import Folder
from newsclf.text.features import NgramSettings
from newsclf.text.ragged import Ragged

SMALLEST_SHARE = 1e-3  # a label with no votes is unlikely, not impossible


def forest_part(folder: Folder, ngrams: NgramSettings, forest: ForestSettings) -> Part:
    featurise, label_count = open_featuriser(folder, ngrams), len(folder.config.schema.labels)
    nodes = folder.array("forest.nodes", None, 4, dtype=np.int32)
    roots = folder.array("forest.roots", None, dtype=np.int32, below=len(nodes))
    trees = roots, nodes, folder.array("forest.thresholds", len(nodes))
    labels = folder.array("forest.labels", None, dtype=np.int32, below=label_count)
    votes = labels, folder.array("forest.weights", len(labels))
    if not _stays_in_bounds(nodes, featurise.width, len(labels)):
        raise folder.damaged("forest.nodes holds values out of range")
    averaged, multi_label = forest["votes"] == "shares", folder.config.schema.multi_label

    def add_votes(texts: Ragged, tokens: Ragged, scores: np.ndarray) -> None:
        totals = sum_votes(tuple(featurise(texts, tokens)), featurise.width, trees, votes, label_count)
        if averaged:
            shares = (totals / len(roots)).clip(SMALLEST_SHARE, 1 - SMALLEST_SHARE)
            totals = np.log(shares / (1 - shares) if multi_label else shares)
        scores += totals

    return Part([add_votes], np.zeros(label_count, np.float32))


def _stays_in_bounds(nodes: np.ndarray, feature_count: int, vote_count: int) -> bool:
    """Children come after their parent, so every walk ends, at a leaf whose votes exist."""
    inner = np.flatnonzero(nodes[:, FEATURE] != LEAF)
    features, children = nodes[inner, FEATURE], nodes[inner, LEFT:]
    votes = nodes[nodes[:, FEATURE] == LEAF, LEFT : RIGHT + 1]
    return bool(
        np.all((features >= 0) & (features < feature_count))
        and np.all((children > inner[:, None]) & (children < len(nodes)))
        and np.all((votes >= 0) & (votes <= vote_count))
    )
