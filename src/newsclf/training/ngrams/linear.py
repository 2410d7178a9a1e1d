"""Naive Bayes, logistic regression and the linear SVM: fitted by scikit-learn, saved as one weight table."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from newsclf.console import note, progress
from newsclf.errors import NewsclfError
from newsclf.recipe.kinds import Logistic, NaiveBayes, Svm
from newsclf.recipe.schema import Recipe
from newsclf.training.fitted import Fitted
from newsclf.training.fitting import FitRequest
from newsclf.training.ngrams.features import feature_matrix, ngram_inputs
from newsclf.training.ngrams.weights import kept_weights, pruned

MOST_FITTED_WEIGHTS = 50_000_000  # scikit-learn holds several copies of them all
CERTAIN = 10.0  # the score of a label that every training row has


def fit_linear(request: FitRequest) -> Fitted:
    recipe, (vocabulary, train, featuriser) = request.recipe, ngram_inputs(request)
    features, targets, labels = feature_matrix(featuriser, train), train.split.targets, len(train.split.labels)
    if featuriser.width * labels > MOST_FITTED_WEIGHTS:
        raise NewsclfError(
            f"model.kind={recipe.model.kind} would fit {featuriser.width:,} n-grams for each of {labels:,} classes; "
            f"the limit is {MOST_FITTED_WEIGHTS:,} weights. Use --preset fast, which has no such limit."
        )
    class_weights = train.class_weights(recipe.training.class_weights)
    with progress("Fitting", labels if train.split.multi_label else None) as advance:
        if not train.split.multi_label:
            weights, bias = _fit(recipe, features, targets, class_weights[targets])
        else:
            weights, bias = np.zeros((features.shape[1], labels)), np.full(labels, CERTAIN)
            for label, present in enumerate(targets.T):
                if not present.all():
                    pair, offsets = _fit(recipe, features, present, np.where(present, max(1, class_weights[label]), 1))
                    weights[:, label], bias[label] = pair[:, 1] - pair[:, 0], offsets[1] - offsets[0]
                advance(1)
    model = pruned(featuriser, np.vstack([weights, bias]), kept_weights(featuriser.width, labels))
    return Fitted.on_ngrams(vocabulary, *model.saved())


def _estimator(recipe: Recipe) -> Any:
    match recipe.model:
        case NaiveBayes(alpha=alpha):
            return MultinomialNB(alpha=alpha)
        case Logistic(c=c):
            return LogisticRegression(C=c, solver="newton-cg")
        case Svm(c=c):
            return LinearSVC(C=c, tol=1e-2, random_state=recipe.seed)


def _fit(
    recipe: Recipe, features: sparse.csr_matrix, classes: np.ndarray, row_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weights [feature, class] and a bias for each class."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        estimator = _estimator(recipe).fit(features, classes, sample_weight=row_weights)
    if any(issubclass(warning.category, ConvergenceWarning) for warning in caught):
        note("The solver stopped at its iteration limit. A lower model.c, or model.features=tfidf, converges sooner.")
    if isinstance(estimator, MultinomialNB):
        weights = estimator.feature_log_prob_.T
        return weights - weights.mean(1, keepdims=True), estimator.class_log_prior_  # centred, to keep float16 precise
    if len(estimator.coef_) == 1:
        return estimator.coef_.T * [-0.5, 0.5], estimator.intercept_ * [-0.5, 0.5]
    return estimator.coef_.T, estimator.intercept_
