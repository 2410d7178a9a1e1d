"""The steps of one run: fit, calibrate and measure on held-out rows, perhaps refit, save, and only then test."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from newsclf.console import note, progress, silenced
from newsclf.data.split import Split, join_splits
from newsclf.evaluation.scored import ScoredSplit
from newsclf.inference.classifier import Classifier, load
from newsclf.inference.scoring import Calibrator
from newsclf.recipe.schema import Recipe
from newsclf.reports.card import write_card
from newsclf.saved.config import ModelConfig
from newsclf.saved.folder import METRICS, with_novelty, write_json
from newsclf.training.calibration import calibrated, fit_mix, prior_logits
from newsclf.training.distillation import taught
from newsclf.training.few_labels.pool import SelfTaught, open_pool
from newsclf.training.fitted import FittedModel
from newsclf.training.fitting import FitRequest, fit
from newsclf.training.novelty import Counted, count_tokens, fit_novelty
from newsclf.training.preprocessing import PreparedCorpus

# Unlabelled text nearly always helps a few rows, which cannot show it, so it is dropped only if it loses more rows.
# Text on other topics has to win by as many.
ALLOWED_LOSS = 2


class Built(NamedTuple):
    classifier: Classifier
    scored: dict[str, ScoredSplit]  # validation, from before any refit, and test, where there are such
    guessed: Split | None  # the unlabelled texts, if the model learnt from guesses at their labels


class _Trial(NamedTuple):
    """A first fit, and what its held-out rows and those of any further folds showed."""

    prepared: PreparedCorpus
    first: FittedModel
    held_out: list[tuple[Counted, Split]]  # of each fit
    validation: Split  # those rows together
    mix: list[float]
    config: ModelConfig  # calibrated
    scores: np.ndarray
    probabilities: np.ndarray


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
    started, pool = time.perf_counter(), open_pool(recipe, prepared.corpus)
    corpus = pool.corpus if pool else prepared.corpus
    try_out = partial(_try_out, recipe, folder=folder, validation_rows=validation_rows)
    trial, teaching = try_out(SelfTaught(corpus, pool) if pool else _distilled(recipe, prepared), checkpoints), {}
    if pool and pool.is_measured and not pool.named:
        note("Trying the labelled rows alone, to see whether the unlabelled text helps.")
        with silenced():
            plain = try_out(prepared, checkpoints / "labelled")
        taught_right, plain_right = _rows_right(trial, folder), _rows_right(plain, folder)
        teaching = {"accuracy_with_unlabelled": taught_right.mean(), "accuracy_without_unlabelled": plain_right.mean()}
        lead = int(taught_right.sum()) - int(plain_right.sum())
        if lead < -ALLOWED_LOSS or (lead <= ALLOWED_LOSS and not pool.is_like_labelled()):
            trial = plain
    first, mix, config = trial.first, trial.mix, trial.config
    final, learnt = _refit(recipe, trial.prepared, first, checkpoints)
    table = (trial.held_out[0][0] if final is first else count_tokens(final, learnt, recipe)).table

    final.save(config, folder, mix)
    classifier, seconds = load(folder), time.perf_counter() - started
    held_out = ScoredSplit.of(classifier, trial.validation, trial.probabilities)
    novelty, held_out = fit_novelty(table, trial.held_out, trial.scores, held_out, config, recipe)
    guessed = learnt.guessed if isinstance(learnt, SelfTaught) else None
    if guessed:  # rows that were picked to be labelled, such as eight of each class, do not show the usual mix
        usual_counts = guessed.class_counts / len(guessed) * novelty.confidence[0]
        novelty = replace(novelty, class_counts=usual_counts.astype(np.float32))
    classifier.folder, classifier.novelty_table = with_novelty(classifier.folder, novelty.arrays()), novelty
    scored = {"validation": held_out} if "validation" in corpus.splits else {}  # agreeing with guesses is no score
    if test and "test" in corpus.splits:
        with progress("Scoring the test split"):
            scored["test"] = ScoredSplit.of(classifier, corpus.splits["test"])
    metrics = {name: found.metrics(corpus.copied.get(name)) for name, found in scored.items()}
    if len(trial.held_out) > 1:
        metrics["validation"]["folds"] = len(trial.held_out)
    if pool:
        metrics["teaching"] = teaching | (pool.summary(guessed) if guessed else {})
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
    return Built(classifier, scored, guessed)


def share_fitting(recipe: Recipe, prepared: PreparedCorpus, checkpoints: Path) -> None:
    """The steps of `build_model` that every process of a data-parallel run takes."""
    prepared = _distilled(recipe, prepared)
    first = _first_fit(recipe, prepared, checkpoints)
    for _ in _further_fits(recipe, prepared, checkpoints, None):
        pass
    _refit(recipe, prepared, first, checkpoints)


def public_settings(recipe: Recipe) -> dict[str, Any]:
    """The recipe without anything that could be a path: its sources, and free text passed on to Trainer."""
    settings = recipe.model_dump(
        mode="json", exclude={"data": True, "embeddings": {"source", "sentences", "optional"}, "training": {"teacher"}}
    )
    for key, value in (recipe.training.model_extra or {}).items():
        if not isinstance(value, int | float):
            del settings["training"][key]
    if recipe.model.starts_from != "vectors":
        del settings["embeddings"]
    return settings


def _distilled(recipe: Recipe, prepared: PreparedCorpus) -> PreparedCorpus:
    return taught(recipe, prepared) if recipe.training.teacher else prepared


def _try_out(
    recipe: Recipe, prepared: PreparedCorpus, checkpoints: Path, folder: Path, validation_rows: int | None
) -> _Trial:
    train = prepared.split("train")
    rare = recipe.training.keep_rare_text and not recipe.model.is_stock  # which has its own vocabulary
    config = ModelConfig(recipe.model.kind, prepared.corpus.schema, prior_logits(train), keeps_rare_text=rare)
    first, held_out, answers = _first_fit(recipe, prepared, checkpoints), [], []
    for fitted, data in chain([(first, prepared)], _further_fits(recipe, prepared, checkpoints, validation_rows)):
        rows = cast(Split, data.held_out())
        held_out.append((count_tokens(fitted, data, recipe), rows))
        answers.append(_raw_scores(fitted, config, rows, folder))
    validation, members = join_splits([rows for _, rows in held_out]), np.concatenate([each[0] for each in answers], 1)
    mix = fit_mix(members, validation)
    scores, evidence = (
        np.tensordot(np.array(mix, np.float32), members, 1),
        np.concatenate([each[1] for each in answers]),
    )
    config = calibrated(config, scores, evidence, validation, train, recipe)
    return _Trial(
        prepared, first, held_out, validation, mix, config, scores, Calibrator(config).probabilities(scores, evidence)
    )


def _rows_right(trial: _Trial, folder: Path) -> np.ndarray:
    trial.first.save(trial.config, folder, trial.mix)
    right = ScoredSplit.of(load(folder), trial.validation, trial.probabilities).right
    shutil.rmtree(folder)
    return right


def _first_fit(recipe: Recipe, prepared: PreparedCorpus, checkpoints: Path) -> FittedModel:
    return fit(FitRequest(recipe, prepared, checkpoints / "fit", is_provisional=_refits(recipe, prepared)))


def _further_fits(
    recipe: Recipe, prepared: PreparedCorpus, checkpoints: Path, validation_rows: int | None
) -> Iterator[tuple[FittedModel, PreparedCorpus]]:
    folds = prepared.further_folds(validation_rows or recipe.model.validation_rows, recipe.seed)
    for number, fold in enumerate(folds, 2):
        note(f"Cross-validating, since the validation split is small: fold {number} of {len(folds) + 1}.")
        with silenced():
            fitted = fit(
                FitRequest(recipe, fold, checkpoints / f"fold-{number}", is_provisional=_refits(recipe, prepared))
            )
        yield fitted, fold


def _refit(
    recipe: Recipe, prepared: PreparedCorpus, first: FittedModel, checkpoints: Path
) -> tuple[FittedModel, PreparedCorpus]:
    """The model to save, and what it learnt from."""
    if not _refits(recipe, prepared):
        return first, prepared
    note("Fitting again, on the train and validation rows together.")
    recipe, whole = _with_best_epoch(recipe, first.details), prepared.with_validation_in_train()
    earlier = None if isinstance(prepared, SelfTaught) else first  # which saw only a part of the guesses
    return fit(FitRequest(recipe, whole, checkpoints / "refit", earlier)), whole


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


def _refits(recipe: Recipe, prepared: PreparedCorpus) -> bool:
    """`auto` refits where the validation rows are a large share of all that the model learns from."""
    if isinstance(prepared, SelfTaught):
        return prepared.pool.is_refitted
    if recipe.training.refit != "auto":
        return recipe.training.refit
    return len(prepared.corpus.splits["train"]) < recipe.model.refits_below and not prepared.pseudo_labelled


def _with_best_epoch(recipe: Recipe, details: dict[str, Any]) -> Recipe:
    """A refit has no validation split to stop it, so it runs for as many epochs as did best."""
    scored = [entry for entry in details.get("history", []) if "score" in entry]
    if not scored or recipe.training.patience is None:
        return recipe
    best = max(1, round(max(scored, key=lambda entry: entry["score"])["epoch"]))
    return recipe.model_copy(update={"training": recipe.training.model_copy(update={"epochs": best})})
