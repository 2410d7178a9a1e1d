"""Which code fits which kind of model."""

from pathlib import Path

from newsclf.recipe.kinds import Blend, Mlp, NgramSpec, RandomForest, WeightedSvm
from newsclf.recipe.schema import Recipe
from newsclf.training.blend import fit_blend
from newsclf.training.materials import Materials
from newsclf.training.neural.networks import fit_mlp, fit_network
from newsclf.training.ngrams.features import emphasised, feature_matrix, featuriser_arrays, fit_featuriser
from newsclf.training.ngrams.forests import fit_forest
from newsclf.training.ngrams.linear import fit_linear
from newsclf.training.ngrams.weighted_svm import fit_weighted_svm
from newsclf.training.saving import Fitted


def fit(recipe: Recipe, materials: Materials, checkpoints: Path, earlier: Fitted | None = None) -> Fitted:
    """Any kind but the transformer. `earlier` is the first fit, when this is a refit."""
    spec = recipe.model
    if isinstance(spec, Blend):
        return fit_blend(recipe, materials, checkpoints, earlier)
    if not isinstance(spec, NgramSpec):
        return fit_network(recipe, materials, checkpoints)[0]
    vocabulary = materials.vocabulary(recipe.tokenizer)
    train = materials.examples("train", vocabulary)
    featuriser = fit_featuriser(spec, train)
    fitted = Fitted(vocabulary, {"ngrams": featuriser.settings}, {})
    if isinstance(spec, WeightedSvm):
        class_weights = train.class_weights(recipe.training.class_weights)
        featuriser, fitted.arrays = fit_weighted_svm(spec, featuriser, train, class_weights, recipe.seed)
    else:
        featuriser = emphasised(spec, featuriser, train)[0] if spec.emphasis else featuriser
        if isinstance(spec, Mlp):
            fitted = fit_mlp(recipe, materials, featuriser, checkpoints)
        elif isinstance(spec, RandomForest):
            fitted.parts["forest"], fitted.arrays = fit_forest(recipe, feature_matrix(featuriser, train), train)
        else:
            fitted.arrays = fit_linear(recipe, feature_matrix(featuriser, train), train)
    fitted.arrays |= featuriser_arrays(featuriser)
    return fitted
