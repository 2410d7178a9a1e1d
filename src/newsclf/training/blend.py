"""The `balanced` preset's model: a CNN plus the weighted SVM, on one tokenizer. Validation sets their mix."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from newsclf.packed.sequences import score_texts
from newsclf.recipe.kinds import Blend
from newsclf.recipe.schema import Recipe
from newsclf.text.features import Featuriser
from newsclf.training.calibration import fit_mix
from newsclf.training.neural.networks import fit_network
from newsclf.training.ngrams.features import featuriser_arrays, fit_featuriser, linear_scores
from newsclf.training.ngrams.weighted_svm import fit_weighted_svm
from newsclf.training.ngrams.word_vectors import with_meanings
from newsclf.training.preprocessing import SMALL_DATA_ROWS, PreparedCorpus
from newsclf.training.saving import Fitted


def fit_blend(recipe: Recipe, prepared: PreparedCorpus, checkpoints: Path, earlier: Fitted | None) -> Fitted:
    """A refit has no validation rows, and takes its mix from the `earlier` fit."""
    network, module = fit_network(recipe, prepared, checkpoints)
    featuriser, arrays = _fit_linear(recipe, prepared, network)
    if earlier:
        mix = earlier.details["mix"]
    else:
        validation = prepared.examples("validation", network.vocabulary)
        scores = score_texts(module.cpu().eval(), validation.tokens), linear_scores(featuriser, arrays, validation)
        shares = fit_mix(np.stack(scores), validation.targets)
        mix = dict(zip(("network", "ngrams"), shares, strict=True))
    for name in list(network.arrays)[-2:]:  # the last layer's weight and bias
        network.arrays[name] = network.arrays[name] * mix["network"]
    network.details["mix"] = mix
    return _with_linear(network, featuriser, arrays)


def refit_linear_part(recipe: Recipe, prepared: PreparedCorpus, blend: Fitted) -> Fitted:
    """On large data only the SVM is fitted again, since it takes a small part of the network's time."""
    return _with_linear(blend, *_fit_linear(recipe, prepared, blend))


def _fit_linear(recipe: Recipe, prepared: PreparedCorpus, network: Fitted) -> tuple[Featuriser, dict[str, np.ndarray]]:
    assert isinstance(recipe.model, Blend)
    spec, train = recipe.model.linear(), prepared.examples("train", network.vocabulary)
    class_weights = train.class_weights(recipe.training.class_weights)
    featuriser, meanings = fit_featuriser(spec, train), None
    encoder = prepared.encoder(recipe.embeddings, recipe.tokenizer)
    if encoder and train.are_short and len(train.tokens) < SMALL_DATA_ROWS and spec.ngrams[0] == 1:
        featuriser, meanings = with_meanings(featuriser, network.vocabulary, encoder)
    return fit_weighted_svm(spec, featuriser, train, class_weights, recipe.seed, meanings)


def _with_linear(network: Fitted, featuriser: Featuriser, arrays: dict[str, np.ndarray]) -> Fitted:
    scaled = {name: array * network.details["mix"]["ngrams"] for name, array in arrays.items()}
    parts = network.parts | {"ngrams": featuriser.settings}
    return replace(network, parts=parts, arrays=network.arrays | scaled | featuriser_arrays(featuriser))
