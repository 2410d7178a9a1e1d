"""The `balanced` preset's model: a CNN plus the weighted SVM, on one tokenizer.

Few rows also get a discriminant of word vectors, whose weights are added to the SVM's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from newsclf.recipe.kinds import SMALL_DATA_ROWS, Blend
from newsclf.saved.config import ModelConfig
from newsclf.training.fitted import LINEAR_OUTPUTS, Fitted
from newsclf.training.fitting import FitRequest
from newsclf.training.neural.networks import fit_network
from newsclf.training.ngrams.weighted_svm import fit_svm_on
from newsclf.training.ngrams.word_vectors import fit_word_vectors


@dataclass
class Blended:
    network: Fitted
    linear: list[Fitted]  # on the same n-grams
    details: dict[str, Any]

    def members(self) -> list[Fitted]:
        return [self.network, *self.linear]

    def save(self, config: ModelConfig, path: Path, mix: Sequence[float] = (1,)) -> None:
        network, *linear = (member.scaled(weight) for member, weight in zip(self.members(), mix, strict=True))
        summed = {name: np.sum([each.arrays[name] for each in linear], 0) for name in LINEAR_OUTPUTS}
        arrays = network.arrays | linear[0].arrays | summed
        Fitted(network.vocabulary, network.parts | linear[0].parts, arrays).save(config, path)


def fit_blend(request: FitRequest) -> Blended:
    recipe, prepared, spec = request.recipe, request.prepared, cast(Blend, request.recipe.model)
    is_small = len(prepared.split("train")) < SMALL_DATA_ROWS
    if isinstance(request.earlier, Blended) and recipe.training.refit == "auto" and not is_small:
        network = request.earlier.network  # only the SVM is quick enough to be worth a few more rows
    else:
        network = fit_network(replace(request, recipe=recipe.model_copy(update={"model": spec.network()})))
    linear = [svm := fit_svm_on(request, spec.linear(), network.vocabulary)]
    if prepared.has_few_rows and (sentences := prepared.sentence_encoder(recipe)):
        linear.append(fit_word_vectors(request, svm, sentences))
    return Blended(network, linear, network.details | svm.details)
