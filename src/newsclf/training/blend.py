"""The `balanced` preset's model: a CNN plus the weighted SVM, on one tokenizer. Validation sets their mix."""

from pathlib import Path

import numpy as np
from scipy import sparse

from newsclf.recipe.kinds import Blend
from newsclf.recipe.schema import Recipe
from newsclf.training.calibration import fit_mix
from newsclf.training.features import featuriser_arrays, fit_featuriser
from newsclf.training.materials import Materials
from newsclf.training.networks import fit_network
from newsclf.training.saving import Fitted
from newsclf.training.weighted_svm import fit_weighted_svm


def fit_blend(recipe: Recipe, materials: Materials, checkpoints: Path, earlier: Fitted | None) -> Fitted:
    """A refit has no validation rows, and takes its mix from the `earlier` fit."""
    spec = recipe.model
    assert isinstance(spec, Blend)
    fitted = fit_network(recipe, materials, checkpoints)
    train = materials.examples("train", fitted.vocabulary)
    class_weights = train.class_weights(recipe.training.class_weights)
    linear = spec.linear()
    featuriser, arrays = fit_weighted_svm(linear, fit_featuriser(linear, train), train, class_weights, recipe.seed)
    if earlier:
        mix = earlier.details["mix"]
    else:
        validation = materials.examples("validation", fitted.vocabulary)
        features = sparse.csr_matrix(tuple(validation.features(featuriser)), (len(validation.tokens), featuriser.width))
        linear_scores = features @ arrays["ngrams.embedding.weight"] + arrays["ngrams.bias"]
        shares = fit_mix(np.stack([fitted.validation_scores, linear_scores]), validation.targets)
        mix = dict(zip(("network", "ngrams"), shares, strict=True))
    for name in list(fitted.arrays)[-2:]:  # the last layer's weight and bias
        fitted.arrays[name] = fitted.arrays[name] * mix["network"]
    fitted.arrays |= {name: array * mix["ngrams"] for name, array in arrays.items()} | featuriser_arrays(featuriser)
    fitted.parts["ngrams"], fitted.details["mix"] = featuriser.settings, mix
    return fitted
