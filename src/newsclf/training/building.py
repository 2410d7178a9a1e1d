"""The steps of one run: fit, save, calibrate and measure on validation, perhaps refit, and only then test."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from newsclf.console import note
from newsclf.evaluation.card import write_card
from newsclf.evaluation.metrics import measure, targets
from newsclf.inference.classifier import Classifier, load
from newsclf.inference.folder import METRICS
from newsclf.inference.scoring import probability_function
from newsclf.recipe.kinds import NetworkSpec
from newsclf.recipe.schema import Recipe
from newsclf.training.calibration import fit_calibration, fit_thresholds, prior_logits
from newsclf.training.fitting import fit
from newsclf.training.materials import Materials
from newsclf.training.saving import label_settings, save_model, update_config, write_json


class Built(NamedTuple):
    classifier: Classifier
    probabilities: dict[str, np.ndarray]  # for each held-out split; validation's are from before any refit


def build_model(recipe: Recipe, materials: Materials, folder: Path, checkpoints: Path, *, test: bool = True) -> Built:
    """Write a whole model into `folder`. Every figure is measured on the saved model, as users will load it."""
    started, corpus = time.perf_counter(), materials.corpus
    train_truth = targets(corpus.splits["train"])
    counts = train_truth.sum(0) if corpus.schema.multi_label else np.bincount(train_truth)
    priors = prior_logits(counts, len(train_truth), corpus.schema.multi_label)
    settings = label_settings(recipe.model.kind, corpus.schema, priors)

    fitted = fit(recipe, materials, checkpoints / "fit")
    save_model(fitted, settings, folder)
    settings |= _fit_on_validation(recipe, materials, load(folder), train_truth)
    update_config(folder, settings)
    classifier = load(folder)
    probabilities = {"validation": classifier.predict_proba(materials.texts("validation"))}

    if recipe.training.refit:
        note("Fitting again, on the train and validation rows together.")
        refitted = fit(
            _with_best_epoch(recipe, fitted.details), materials.with_validation_rows(), checkpoints / "refit"
        )
        save_model(refitted, settings, folder)
        classifier = load(folder)
    seconds = time.perf_counter() - started
    if test and "test" in corpus.splits:
        probabilities["test"] = classifier.predict_proba(materials.texts("test"))
    metrics = {split: measure(classifier, corpus.splits[split], found) for split, found in probabilities.items()}
    summary = {
        "rows": {name: len(split) for name, split in corpus.splits.items()},
        "refitted_on_train_and_validation": recipe.training.refit,
        "training_seconds": round(seconds, 2),
        "dataset": corpus.hub_id,
        "settings": public_settings(recipe),
    }
    write_json(folder / METRICS, metrics | summary | fitted.details)
    write_card(classifier)
    return Built(classifier, probabilities)


def public_settings(recipe: Recipe) -> dict[str, Any]:
    """The recipe without anything that could be a path: its sources, and free text passed on to Trainer."""
    settings = recipe.model_dump(mode="json", exclude={"data": True, "embeddings": {"source", "optional"}})
    for key, value in (recipe.training.model_extra or {}).items():
        if not isinstance(value, int | float):
            del settings["training"][key]
    if not isinstance(recipe.model, NetworkSpec):
        del settings["embeddings"]
    return settings


def _fit_on_validation(
    recipe: Recipe, materials: Materials, classifier: Classifier, train_truth: np.ndarray
) -> dict[str, Any]:
    """The config entries for calibration and thresholds."""
    config, labels = classifier.folder.config, len(classifier.labels)
    scores, evidence = classifier.raw_scores(materials.texts("validation"))
    truth = targets(materials.corpus.splits["validation"])
    known = np.ones(len(truth), bool) if classifier.multi_label else truth < labels
    truth = truth[:, :labels] if classifier.multi_label else truth
    entries: dict[str, Any] = {}
    if recipe.training.calibrate:
        entries["calibration"] = fit_calibration(scores[known], evidence[known], config["priors"], truth[known])
    if classifier.multi_label:
        probabilities = probability_function(config | entries)(scores, evidence)
        entries["newsclf"] = config["newsclf"] | fit_thresholds(probabilities, truth, bool(train_truth.any(1).all()))
    return entries


def _with_best_epoch(recipe: Recipe, details: dict[str, Any]) -> Recipe:
    """A refit has no validation split to stop it, so it runs for as many epochs as did best."""
    scored = [entry for entry in details.get("history", []) if "score" in entry]
    if not scored:
        return recipe
    best = max(1, round(max(scored, key=lambda entry: entry["score"])["epoch"]))
    return recipe.model_copy(update={"training": recipe.training.model_copy(update={"epochs": best})})
