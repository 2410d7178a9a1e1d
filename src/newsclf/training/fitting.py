"""Which code fits which kind of model."""

from pathlib import Path

from newsclf.recipe.kinds import Mlp, NgramSpec, RandomForest
from newsclf.recipe.schema import Recipe
from newsclf.training.features import feature_matrix, featuriser_arrays, fit_featuriser
from newsclf.training.forests import fit_forest
from newsclf.training.linear import fit_linear
from newsclf.training.materials import Fitted, Materials
from newsclf.training.networks import fit_mlp, fit_network


def fit(recipe: Recipe, materials: Materials, checkpoints: Path) -> Fitted:
    spec = recipe.model
    if not isinstance(spec, NgramSpec):
        return fit_network(recipe, materials, checkpoints)
    vocabulary = materials.vocabulary(recipe.tokenizer)
    train = materials.examples("train", vocabulary)
    featuriser = fit_featuriser(spec, train)
    parts = {"ngrams": featuriser.settings}
    if isinstance(spec, Mlp):
        fitted = fit_mlp(recipe, materials, featuriser, checkpoints)
    elif isinstance(spec, RandomForest):
        forest, arrays = fit_forest(recipe, feature_matrix(featuriser, train), train)
        fitted = Fitted(vocabulary, parts | {"forest": forest}, arrays)
    else:
        fitted = Fitted(vocabulary, parts, fit_linear(recipe, feature_matrix(featuriser, train), train))
    fitted.arrays |= featuriser_arrays(featuriser)
    return fitted
