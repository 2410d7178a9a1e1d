"""The steps of one run: fit, calibrate and measure on held-out rows, perhaps refit, save, and only then test."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from newsclf.console import note, progress, silenced
from newsclf.data.split import Split, join_splits
from newsclf.evaluation.scored import ScoredSplit
from newsclf.inference.classifier import Classifier, load
from newsclf.inference.scoring import probability_function
from newsclf.recipe.schema import Recipe
from newsclf.reports.card import write_card
from newsclf.saved.config import ModelConfig
from newsclf.saved.folder import METRICS, with_novelty, write_json
from newsclf.training.calibration import calibrated, fit_mix, prior_logits
from newsclf.training.fitted import FittedModel
from newsclf.training.fitting import FitRequest, fit
from newsclf.training.novelty import count_tokens, fit_novelty
from newsclf.training.preprocessing import PreparedCorpus


class Built(NamedTuple):
    classifier: Classifier
    scored: dict[str, ScoredSplit]  # validation, from before any refit, and test if there is one


def build_model(
    recipe: Recipe,
    prepared: PreparedCorpus,
    folder: Path,
    checkpoints: Path,
    *,
    test: bool = True,
    validation_rows: int | None = None,
) -> Built:
    """Write a whole model into `folder`. Every figure is measured on a saved model, as users will load it.

    `validation_rows` is how many rows to measure on before cross-validation stops, by default the family's own.
    """
    started, corpus = time.perf_counter(), prepared.corpus
    rare = recipe.training.keep_rare_text and not recipe.model.is_stock  # which has its own vocabulary
    config = ModelConfig(recipe.model.kind, corpus.schema, prior_logits(corpus.splits["train"]), keeps_rare_text=rare)
    held_out = []
    for number, (fitted, data) in enumerate(_fits(recipe, prepared, checkpoints, validation_rows)):
        rows, counted = data.corpus.splits.get("validation"), count_tokens(fitted, data, recipe)
        if number == 0:
            first = fitted
        if number == 0 or rows is None:
            final, table = fitted, counted.table
        if rows is not None:
            held_out.append((rows, counted, *_raw_scores(fitted, config, rows, folder)))
    splits, counts, scores, evidence = zip(*held_out, strict=True)
    validation = join_splits(splits)
    mix = fit_mix(np.concatenate(scores, 1), validation)
    raw = np.tensordot(np.float32(mix), np.concatenate(scores, 1), 1), np.concatenate(evidence)
    config = calibrated(config, *raw, validation, corpus.splits["train"], recipe)

    final.save(config, folder, mix)
    classifier, seconds = load(folder), time.perf_counter() - started
    scored = {"validation": ScoredSplit.of(classifier, validation, probability_function(config)(*raw))}
    novelty, scored["validation"] = fit_novelty(
        table, [*zip(counts, splits, strict=True)], raw[0], scored["validation"], config, recipe
    )
    classifier.folder, classifier.novelty_table = with_novelty(classifier.folder, novelty.arrays()), novelty
    if test and "test" in corpus.splits:
        with progress("Scoring the test split"):
            scored["test"] = ScoredSplit.of(classifier, corpus.splits["test"])
    metrics = {name: found.metrics(corpus.copied.get(name)) for name, found in scored.items()}
    metrics["validation"] |= {"folds": len(splits)} if len(splits) > 1 else {}
    summary = {
        "rows": {name: len(split) for name, split in corpus.splits.items()},
        "refitted_on_train_and_validation": final is not first,
        "training_seconds": round(seconds, 2),
        "dataset": corpus.hub_id,
        "dataset_config": recipe.data.subset if corpus.hub_id else None,
        "dataset_splits": [name for name in corpus.copied if corpus.hub_id and _is_unchanged(recipe, name)],
        "settings": public_settings(recipe),
    }
    classifier.metrics = metrics | summary | first.details | ({"mix": mix} if len(mix) > 1 else {})
    write_json(folder / METRICS, classifier.metrics)
    write_card(classifier)
    return Built(classifier, scored)


def share_fitting(recipe: Recipe, prepared: PreparedCorpus, checkpoints: Path) -> None:
    """The steps of `build_model` that every process of a data-parallel run takes."""
    for _ in _fits(recipe, prepared, checkpoints, None):
        pass


def public_settings(recipe: Recipe) -> dict[str, Any]:
    """The recipe without anything that could be a path: its sources, and free text passed on to Trainer."""
    settings = recipe.model_dump(
        mode="json", exclude={"data": True, "embeddings": {"source", "optional"}, "training": {"teacher"}}
    )
    for key, value in (recipe.training.model_extra or {}).items():
        if not isinstance(value, int | float):
            del settings["training"][key]
    if recipe.model.starts_from != "vectors":
        del settings["embeddings"]
    return settings


def _fits(
    recipe: Recipe, prepared: PreparedCorpus, checkpoints: Path, validation_rows: int | None
) -> Iterator[tuple[FittedModel, PreparedCorpus]]:
    """Each fit of a run with its data: the first fit, any further folds, then any refit, which holds nothing out."""
    if recipe.training.teacher:
        from newsclf.training.distillation import taught

        prepared = taught(recipe, prepared)
    first = fit(FitRequest(recipe, prepared, checkpoints / "fit"))
    yield first, prepared
    folds = prepared.further_folds(validation_rows or recipe.model.validation_rows, recipe.seed)
    for number, fold in enumerate(folds, 2):
        note(f"Cross-validating, since the validation split is small: fold {number} of {len(folds) + 1}.")
        with silenced():
            fitted = fit(FitRequest(recipe, fold, checkpoints / f"fold-{number}"))
        yield fitted, fold
    if _refits(recipe, len(prepared.corpus.splits["train"])):
        note("Fitting again, on the train and validation rows together.")
        recipe = _with_best_epoch(recipe, first.details)
        whole = prepared.with_validation_in_train()
        yield fit(FitRequest(recipe, whole, checkpoints / "refit", first)), whole


def _raw_scores(fitted: FittedModel, config: ModelConfig, rows: Split, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """[member, row, label] scores, and each row's evidence."""
    scores = []
    for member in fitted.members():
        member.save(config, folder)
        found, evidence = load(folder).raw_scores(rows.texts)
        scores.append(found)
        shutil.rmtree(folder)
    return np.stack(scores), evidence


def _is_unchanged(recipe: Recipe, split: str) -> bool:
    """Whether a split that came with the source is still the dataset's own."""
    return not (recipe.data.classes or (split == "test" and recipe.data.test))


def _refits(recipe: Recipe, rows: int) -> bool:
    """`auto` refits where the validation rows are a large share of all that the model learns from."""
    if recipe.training.refit != "auto":
        return recipe.training.refit
    return rows < recipe.model.refits_below and not recipe.data.unlabelled


def _with_best_epoch(recipe: Recipe, details: dict[str, Any]) -> Recipe:
    """A refit has no validation split to stop it, so it runs for as many epochs as did best."""
    scored = [entry for entry in details.get("history", []) if "score" in entry]
    if not scored or recipe.training.patience is None:
        return recipe
    best = max(1, round(max(scored, key=lambda entry: entry["score"])["epoch"]))
    return recipe.model_copy(update={"training": recipe.training.model_copy(update={"epochs": best})})
