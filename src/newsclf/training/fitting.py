"""Which function fits which family of models."""

import pkgutil
from dataclasses import dataclass
from pathlib import Path

from newsclf.recipe.schema import Recipe
from newsclf.training.fitted import FittedModel
from newsclf.training.preprocessing import PreparedCorpus

# Each takes a `FitRequest` and returns a `FittedModel`. They are imported when needed: torch alone takes seconds.
FITTERS = {
    "linear": "ngrams.linear:fit_linear",
    "weighted_svm": "ngrams.weighted_svm:fit_weighted_svm",
    "forest": "ngrams.forests:fit_forest",
    "mlp": "neural.networks:fit_mlp",
    "network": "neural.networks:fit_network",
    "blend": "blend:fit_blend",
    "transformer": "neural.transformer:fine_tune",
}


@dataclass(frozen=True)
class FitRequest:
    recipe: Recipe
    prepared: PreparedCorpus
    checkpoints: Path
    earlier: FittedModel | None = None  # the first fit, when this is a refit on train plus validation
    is_provisional: bool = False  # it is only measured: a refit will take its place


def fit(request: FitRequest) -> FittedModel:
    return pkgutil.resolve_name(f"newsclf.training.{FITTERS[request.recipe.model.family]}")(request)
