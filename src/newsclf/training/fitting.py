"""Which code fits which kind of model. Each kind's is imported when it is needed: torch alone takes seconds."""

from pathlib import Path
from typing import Any

from newsclf.recipe.kinds import Blend, Mlp, NgramSpec, RandomForest, Transformer, WeightedSvm
from newsclf.recipe.schema import Recipe
from newsclf.training.ngrams.features import emphasised, feature_matrix, featuriser_arrays, fit_featuriser
from newsclf.training.ngrams.forests import fit_forest
from newsclf.training.ngrams.linear import fit_linear
from newsclf.training.ngrams.weighted_svm import fit_weighted_svm
from newsclf.training.preprocessing import PreparedCorpus
from newsclf.training.saving import Fitted


def fit(recipe: Recipe, prepared: PreparedCorpus, checkpoints: Path, earlier: Fitted | None = None) -> Any:
    """A model with `details` and `save`. `earlier` is the first fit, when this is a refit."""
    if recipe.training.teacher:
        from newsclf.training.distillation import taught

        prepared = taught(recipe, prepared)
    match recipe.model:
        case Transformer():
            from newsclf.training.neural.transformer import fine_tune

            return fine_tune(recipe, prepared, checkpoints)
        case Blend():
            from newsclf.training.blend import fit_blend

            return fit_blend(recipe, prepared, checkpoints, earlier)
        case NgramSpec() as spec:
            return _fit_on_ngrams(spec, recipe, prepared, checkpoints)
    from newsclf.training.neural.networks import fit_network

    return fit_network(recipe, prepared, checkpoints)[0]


def _fit_on_ngrams(spec: NgramSpec, recipe: Recipe, prepared: PreparedCorpus, checkpoints: Path) -> Fitted:
    vocabulary = prepared.vocabulary(recipe.tokenizer)
    train = prepared.examples("train", vocabulary)
    featuriser = fit_featuriser(spec, train)
    fitted = Fitted(vocabulary, {"ngrams": featuriser.settings}, {})
    if isinstance(spec, WeightedSvm):
        class_weights = train.class_weights(recipe.training.class_weights)
        featuriser, fitted.arrays = fit_weighted_svm(spec, featuriser, train, class_weights, recipe.seed)
    else:
        featuriser = emphasised(spec, featuriser, train)[0] if spec.emphasis else featuriser
        if isinstance(spec, Mlp):
            from newsclf.training.neural.networks import fit_mlp

            fitted = fit_mlp(recipe, prepared, featuriser, checkpoints)
        elif isinstance(spec, RandomForest):
            fitted.parts["forest"], fitted.arrays = fit_forest(recipe, feature_matrix(featuriser, train), train)
        else:
            fitted.arrays = fit_linear(recipe, feature_matrix(featuriser, train), train)
    fitted.arrays |= featuriser_arrays(featuriser)
    return fitted
