"""The steps of one run: fit, save, calibrate and measure on validation, perhaps refit, and only then test."""

import shutil
import time
from pathlib import Path
from typing import Any, NamedTuple

import datasets
import numpy as np

from newsclf.console import note, progress
from newsclf.data.corpus import Corpus
from newsclf.data.targets import targets
from newsclf.evaluation.metrics import measure
from newsclf.inference.classifier import Classifier, load
from newsclf.inference.scoring import probability_function
from newsclf.recipe.kinds import Blend, NetworkSpec, Transformer
from newsclf.recipe.schema import Recipe
from newsclf.reports.card import write_card
from newsclf.saved.folder import METRICS, write_json
from newsclf.training.calibration import fit_calibration, fit_thresholds, prior_logits
from newsclf.training.fitting import fit
from newsclf.training.preprocessing import SMALL_DATA_ROWS, PreparedCorpus
from newsclf.training.saving import label_settings


class Built(NamedTuple):
    classifier: Classifier
    probabilities: dict[str, np.ndarray]  # for each held-out split; validation's are from before any refit


def build_model(
    recipe: Recipe, prepared: PreparedCorpus, folder: Path, checkpoints: Path, *, test: bool = True
) -> Built:
    """Write a whole model into `folder`. Every figure is measured on the saved model, as users will load it."""
    started, corpus, data = time.perf_counter(), prepared.corpus, recipe.data
    train_truth = targets(corpus.splits["train"])
    counts = train_truth.sum(0) if corpus.schema.multi_label else np.bincount(train_truth)
    priors = prior_logits(counts, len(train_truth), corpus.schema.multi_label)
    settings = label_settings(recipe.model.kind, corpus.schema, priors)

    fitted = fit(recipe, prepared, checkpoints / "fit")
    fitted.save(settings, folder)
    classifier = load(folder)
    scores = classifier.raw_scores(prepared.texts("validation"))
    settings |= _fit_on_validation(recipe, corpus, settings, *scores)
    probabilities = {"validation": probability_function(settings)(*scores)}

    final = _refit(recipe, prepared, checkpoints, fitted)
    shutil.rmtree(folder)  # loaded weights are memory-mapped, so they are never written over
    final.save(settings, folder)
    classifier = load(folder)
    seconds = time.perf_counter() - started
    if test and "test" in corpus.splits:
        with progress("Scoring the test split"):
            probabilities["test"] = classifier.predict_proba(prepared.texts("test"))
    metrics = {split: _measured(classifier, corpus, split, found) for split, found in probabilities.items()}
    summary = {
        "rows": {name: len(split) for name, split in corpus.splits.items()},
        "refitted_on_train_and_validation": final is not fitted,
        "training_seconds": round(seconds, 2),
        "dataset": corpus.hub_id,
        "own_splits": not (data.test or data.test_share or data.classes),  # if not, its figures are not the dataset's
        "settings": public_settings(recipe),
    }
    write_json(folder / METRICS, metrics | summary | fitted.details)
    write_card(classifier)
    return Built(classifier, probabilities)


def share_fitting(recipe: Recipe, prepared: PreparedCorpus, checkpoints: Path) -> None:
    """The steps of `build_model` that every process of a data-parallel run takes."""
    _refit(recipe, prepared, checkpoints, fit(recipe, prepared, checkpoints / "fit"))


def public_settings(recipe: Recipe) -> dict[str, Any]:
    """The recipe without anything that could be a path: its sources, and free text passed on to Trainer."""
    settings = recipe.model_dump(
        mode="json", exclude={"data": True, "embeddings": {"source", "optional"}, "training": {"teacher"}}
    )
    for key, value in (recipe.training.model_extra or {}).items():
        if not isinstance(value, int | float):
            del settings["training"][key]
    if not isinstance(recipe.model, NetworkSpec):
        del settings["embeddings"]
    return settings


def _measured(classifier: Classifier, corpus: Corpus, split: str, probabilities: np.ndarray) -> dict[str, Any]:
    """Copies of training texts flatter a score, so a split that has some is also measured without them."""
    rows = corpus.splits[split]
    metrics, new = measure(classifier, rows, probabilities), ~corpus.copied.get(split, np.zeros(len(rows), bool))
    if new.any() and not new.all():
        kept = datasets.Dataset(rows.data.table.filter(new), info=rows.info, fingerprint="new")
        found = measure(classifier, kept, probabilities[new])
        metrics["new_texts"] = {key: found[key] for key in ("accuracy", "macro_f1", "micro_f1", "rows")}
    return metrics


def _refit(recipe: Recipe, prepared: PreparedCorpus, checkpoints: Path, fitted: Any) -> Any:
    if not _refits(recipe, prepared.corpus):
        if isinstance(recipe.model, Blend) and recipe.training.refit == "auto" and not recipe.training.teacher:
            from newsclf.training.blend import refit_linear_part

            return refit_linear_part(recipe, prepared.with_validation_rows(), fitted)
        return fitted
    note("Fitting again, on the train and validation rows together.")
    recipe = _with_best_epoch(recipe, fitted.details)
    return fit(recipe, prepared.with_validation_rows(), checkpoints / "refit", fitted)


def _fit_on_validation(
    recipe: Recipe, corpus: Corpus, settings: dict[str, Any], scores: np.ndarray, evidence: np.ndarray
) -> dict[str, Any]:
    """The config entries for calibration and thresholds."""
    labels, multi_label = len(corpus.schema.labels), corpus.schema.multi_label
    truth = targets(corpus.splits["validation"])
    known = np.ones(len(truth), bool) if multi_label else truth < labels
    truth = truth[:, :labels] if multi_label else truth
    entries: dict[str, Any] = {}
    if recipe.training.calibrate and known.any():
        entries["calibration"] = fit_calibration(scores[known], evidence[known], settings["priors"], truth[known])
    if multi_label:
        probabilities = probability_function(settings | entries)(scores, evidence)
        always_labelled = bool(targets(corpus.splits["train"]).any(1).all())
        entries["newsclf"] = settings["newsclf"] | fit_thresholds(probabilities, truth, always_labelled)
    return entries


def _refits(recipe: Recipe, corpus: Corpus) -> bool:
    """`auto` refits where the validation rows are a large share of all that the model learns from."""
    if recipe.training.refit != "auto":
        return recipe.training.refit
    small = SMALL_DATA_ROWS // (10 if isinstance(recipe.model, Transformer) else 1)  # its second fit costs minutes
    return len(corpus.splits["train"]) < small and not recipe.data.unlabelled


def _with_best_epoch(recipe: Recipe, details: dict[str, Any]) -> Recipe:
    """A refit has no validation split to stop it, so it runs for as many epochs as did best."""
    scored = [entry for entry in details.get("history", []) if "score" in entry]
    if not scored or recipe.training.patience is None:
        return recipe
    best = max(1, round(max(scored, key=lambda entry: entry["score"])["epoch"]))
    return recipe.model_copy(update={"training": recipe.training.model_copy(update={"epochs": best})})
