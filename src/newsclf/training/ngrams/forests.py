"""Random forests and XGBoost, fitted by their libraries and saved as the arrays that kernels/trees.py walks."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

from newsclf.console import progress
from newsclf.cores import usable_cores
from newsclf.data.split import Split
from newsclf.errors import require
from newsclf.kernels.trees import LEAF
from newsclf.recipe.kinds import RandomForest, XGBoost
from newsclf.saved.config import ForestSettings
from newsclf.text.ragged import offsets_of
from newsclf.training.fitted import Fitted
from newsclf.training.fitting import FitRequest
from newsclf.training.ngrams.features import feature_matrix, ngram_inputs


class Tree(NamedTuple):
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray  # [node, (left, right, if zero)]; negative at a leaf
    votes: np.ndarray  # [node, label]


def fit_forest(request: FitRequest) -> Fitted:
    recipe, (vocabulary, train, featuriser) = request.recipe, ngram_inputs(request)
    spec, split = cast(Any, recipe.model), train.split
    weights = None if split.multi_label else train.class_weights(recipe.training.class_weights)[split.targets]
    grow, votes = (_boosted_trees, "logits") if isinstance(spec, XGBoost) else (_random_trees, "shares")
    with progress("Growing trees", spec.trees) as advance:
        arrays = _flatten(grow(spec, feature_matrix(featuriser, train), split, weights, recipe.seed, advance))
    return Fitted.on_ngrams(vocabulary, featuriser, arrays, forest=ForestSettings(votes=votes))


def _random_trees(
    spec: RandomForest, features: sparse.csr_matrix, train: Split, weights: Any, seed: int, advance: Any
) -> Iterator[Tree]:
    forest = RandomForestClassifier(max_depth=spec.depth, n_jobs=usable_cores(), random_state=seed, warm_start=True)
    columns, step = features.tocsc(), 5 * usable_cores()
    for grown in range(0, spec.trees, step):
        forest.set_params(n_estimators=min(grown + step, spec.trees)).fit(columns, train.targets, weights)
        for number in range(grown, forest.n_estimators):
            tree, forest.estimators_[number] = forest.estimators_[number].tree_, None  # dense votes take much memory
            # A label that every row has is an output with a single class.
            votes = tree.value[:, 0] if weights is not None else 1 - tree.value[:, :, 0] * ~train.targets.all(0)
            left, right = tree.children_left, tree.children_right
            children = np.stack([left, right, np.where(tree.threshold >= 0, left, right)], 1)
            yield Tree(tree.feature, tree.threshold, children, votes)
            advance(1)


def _boosted_trees(
    spec: XGBoost, features: sparse.csr_matrix, train: Split, weights: Any, seed: int, advance: Any
) -> Iterator[Tree]:
    require("xgboost", "xgboost")
    import xgboost

    class Progress(xgboost.callback.TrainingCallback):
        def after_iteration(self, *_: Any, **__: Any) -> bool:
            advance(1)
            return False

    objective = (
        {"objective": "binary:logistic", "base_score": 0.5}  # a starting score of 0 leaves everything to the trees
        if train.multi_label
        else {"objective": "multi:softprob", "num_class": len(train.labels), "base_score": 0}
    )
    settings: dict[str, Any] = {
        "max_depth": spec.depth or 0,
        "eta": spec.learning_rate,
        "max_bin": 16,
        "colsample_bytree": 0.3,
    }
    settings |= {"min_child_weight": 0.1, "seed": seed, "nthread": usable_cores(), **objective}
    data = xgboost.QuantileDMatrix(features, train.targets, weight=weights, max_bin=settings["max_bin"])
    booster = xgboost.train(settings, data, spec.trees, callbacks=[Progress()])
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    for label, tree in zip(model["tree_info"], model["trees"], strict=True):
        left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
        conditions = np.array(tree["split_conditions"], np.float32)  # a leaf's value, or an inner node's `<` bound
        children = np.stack([left, right, np.where(tree["default_left"], left, right)], 1)
        votes = conditions[:, None] * (np.arange(len(train.labels)) == label)
        yield Tree(np.array(tree["split_indices"]), np.nextafter(conditions, -np.inf), children, votes)


def _flatten(trees: Iterator[Tree]) -> dict[str, np.ndarray]:
    parts: dict[str, list[np.ndarray]] = {name: [] for name in ("roots", "nodes", "thresholds", "labels", "weights")}
    node_count = vote_count = 0
    for tree in trees:
        is_leaf = tree.children[:, :1] < 0
        votes = sparse.csr_matrix(tree.votes * is_leaf)
        bounds = offsets_of(np.diff(votes.indptr)) + vote_count
        leaves = np.stack([np.full(len(is_leaf), LEAF), bounds[:-1], bounds[1:], np.zeros(len(is_leaf))], 1)
        inner = np.column_stack([tree.features, tree.children + node_count])
        parts["roots"].append(np.array([node_count], np.int32))
        parts["nodes"].append(np.where(is_leaf, leaves, inner).astype(np.int32))
        parts["thresholds"].append(tree.thresholds.astype(np.float32))
        parts["labels"].append(votes.indices.astype(np.int32))
        parts["weights"].append(votes.data.astype(np.float32))
        node_count, vote_count = node_count + len(is_leaf), vote_count + votes.nnz
    return {f"forest.{name}": np.concatenate(arrays) for name, arrays in parts.items()}
