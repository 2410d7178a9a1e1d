"""`newsclf.compare`: many models on one split, ranked on validation."""

import os
import re
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from newsclf.console import note
from newsclf.display import Blocks, Result, Table
from newsclf.errors import NewsclfError, suggest
from newsclf.evaluation.tables import accuracy_text, held_out, split_title, unmeasured_blocks
from newsclf.experiments.variants import describe, flattened, is_named, read_experiment, variant
from newsclf.inference.classifier import Classifier
from newsclf.messages import counted
from newsclf.outputs.jobs import Job, open_results
from newsclf.recipe.kinds import KINDS
from newsclf.recipe.loading import PRESETS, Overrides, bundled_recipes, parse_overrides, read_settings
from newsclf.recipe.schema import Recipe, Settings, build_recipe, merge
from newsclf.training.run import fingerprint, offering_local_copies, read_corpus, resolved_recipe

if TYPE_CHECKING:
    from newsclf.reports.leaderboard import Standing
    from newsclf.training.preprocessing import PreparedCorpus

LINE_UP = ("naive_bayes", "logistic", "svm", "fast", "pool", "balanced")
VALIDATION_ROWS = 150  # the same for every family, so that all are ranked on the same rows
TIMED_TEXTS, TIMED_SECONDS = 2000, 0.1


@dataclass(frozen=True)
class Comparison(Result):
    """Models that were trained on the same rows."""

    path: Path
    standings: "list[Standing]"  # the best on validation first
    failures: dict[str, str]  # a model's name -> what went wrong
    held_out: dict[str, dict[str, Any]]  # split -> its `rows`, and any `folds` and `unmeasured` classes

    def __repr__(self) -> str:
        best, models = self.standings[0], counted(len(self.standings), "model")
        return f"<Comparison: {models} in {self.path}, best {best.model!r} at {self._accuracy(best, 'validation')}>"

    def blocks(self) -> Blocks:
        titles = [f"{split_title(split, rows)}\n(95% interval)" for split, rows in self.held_out.items()]
        rows = [
            [
                one.model,
                self._accuracy(one, "validation"),
                one.verdict,
                f"{one.validation_macro_f1:.2%}",
                *([self._accuracy(one, "test")] if "test" in self.held_out else []),
                "-" if one.training_seconds is None else f"{one.training_seconds:.1f}",
                f"{one.texts_per_second:,.0f}",
                f"{one.megabytes:.1f}",
            ]
            for one in self.standings
        ]
        yield Table(["Model", titles[0], "Gap", "Macro\nF1", *titles[1:], "Train\ns", "Texts a\nsecond", "MB"], rows)
        if any(one.within_noise for one in self.standings[1:]):
            yield "~ within noise of the best: on these validation rows, the gap could be chance."
        for split, metrics in self.held_out.items():
            yield from unmeasured_blocks(split, metrics)
        yield from (f"{name} failed. {error}" for name, error in self.failures.items())

    def _accuracy(self, standing: "Standing", split: str) -> str:
        return accuracy_text(self.held_out[split] | {"accuracy": getattr(standing, f"{split}_accuracy")})


def compare(
    source: Any,
    overrides: Overrides = (),
    *,
    out: str | os.PathLike | None = None,
    text: str | Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
    test: str | os.PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Comparison:
    """Train the models of the recipe's `compare` section, or else a quick line-up, and write the results in `out`.

    `source` and `overrides` are as for `train`. `{"compare": ["svm", "cnn"]}` chooses the models.
    """
    base, section = read_experiment("compare", source, overrides, text, label, test)
    recipes = planned_recipes(base, section)
    shared = build_recipe({key: base[key] for key in ("data", "seed") if key in base} | {"model": {"kind": "svm"}})
    with open_results("compare", source, out, resume=resume, overwrite=overwrite) as results:
        with offering_local_copies(shared):
            corpus = read_corpus(shared, None if is_named(source) else source)
        results.start(fingerprint(corpus, list(recipes.values()), *recipes), resume=resume)

        from newsclf.reports.leaderboard import rank, render_comparison, write_table
        from newsclf.training.preprocessing import PreparedCorpus

        prepared, failures = PreparedCorpus(corpus), {}
        if finished := {record["name"] for record in results.records}:
            note(f"Resuming: {len(finished)} of {len(recipes)} models are finished.")
        for number, (name, recipe) in enumerate(recipes.items(), 1):
            if name in finished:
                continue
            note(f"\n[{number}/{len(recipes)}] {name}")
            folder = f"{number:02}-" + "-".join(re.findall(r"\w+", name.lower()))[:50]
            try:
                with offering_local_copies(recipe):
                    record = _train(name, recipe, prepared, results, folder)
                for file in list((results.checkpoints / "model").iterdir()):  # only now, as Windows moves no open file
                    file.replace(results.reserve(f"{folder}/{file.name}"))
                results.record({"name": name} | record)
            except Exception as error:  # whatever stops one model, the others go on
                failures[name] = describe(error)
                note(f"{name} failed. {failures[name]}")
                results.drop_checkpoints()
        if not results.records:
            raise NewsclfError(f"Every model failed. The first said: {next(iter(failures.values()))}")
        standings = rank(results.records, results.out)
        write_table(results.reserve("results.csv"), standings, failures)
        page = render_comparison(results.out.resolve().name, results.records, standings, failures)
        results.reserve("report.html").write_text(page, encoding="utf-8")
    return Comparison(results.out, standings, failures, results.records[0]["held_out"])


def planned_recipes(base: Settings, section: Any) -> dict[str, Recipe]:
    """Every model's recipe, checked before any is trained."""
    shared_model = base["model"] if isinstance(base.get("model"), dict) else {}
    if section is None:
        section = [*LINE_UP, *filter(None, [shared_model.get("kind")])]
    if isinstance(section, str):
        section = [name.strip() for name in section.split(",")]
    if isinstance(section, list) and all(isinstance(name, str) for name in section):
        section = {name: name for name in section}
    if not isinstance(section, dict) or not section:
        raise NewsclfError(
            "`compare` is a list of kinds, such as [svm, cnn], or a name and recipe keys for each model."
        )
    recipes = {}
    for name, entry in section.items():
        try:
            recipes[str(name)] = _recipe(base, entry)
        except NewsclfError as error:
            raise NewsclfError(f"In compare's '{name}': {error}") from None
    for key in shared_model:
        if not any(hasattr(recipe.model, str(key)) for recipe in recipes.values()):
            known = {field for recipe in recipes.values() for field in type(recipe.model).model_fields}
            raise NewsclfError(f"None of the models has the key model.{key}. {suggest(str(key), sorted(known))}")
    return recipes


def _recipe(base: Settings, entry: Any) -> Recipe:
    if isinstance(entry, str) and entry in PRESETS:
        preset = read_settings(bundled_recipes()[entry])
        return variant(merge(preset | {"model": {}}, base), {"model": preset["model"]})
    if isinstance(entry, str):
        if entry not in KINDS:
            raise NewsclfError(f"This is neither a model kind nor a preset. {suggest(entry, [*KINDS, *PRESETS])}")
        entry = {"model.kind": entry}
    if not isinstance(entry, dict | None):
        raise NewsclfError(f"Expected recipe keys, such as {{model.kind: cnn}}, but found {entry!r}.")
    return variant(base, parse_overrides(flattened(entry or {})))


def _train(name: str, recipe: Recipe, prepared: "PreparedCorpus", results: Job, folder: str) -> dict[str, Any]:
    """Train one model in the work folder, write its report and recipe, and return its record."""
    from newsclf.reports.report import render_report
    from newsclf.training.building import build_model

    corpus, draft, checkpoints = prepared.corpus, results.checkpoints / "model", results.checkpoints / folder
    shutil.rmtree(draft, ignore_errors=True)
    timed_whole = not any(checkpoints.rglob("checkpoint-*"))
    _prepare(recipe, prepared)
    classifier, scored, _ = build_model(recipe, prepared, draft, checkpoints, validation_rows=VALIDATION_ROWS)
    metrics = classifier.metrics
    right = {split: found.right for split, found in scored.items()}
    record = {
        "kind": classifier.kind,
        "folder": folder,
        "right": {split: (rows + ord("0")).astype("u1").tobytes().decode() for split, rows in right.items()},
        "macro_f1": {split: metrics[split]["macro_f1"] for split in right},
        "held_out": {split: held_out(metrics[split]) for split in right},
        "training_seconds": metrics["training_seconds"] if timed_whole else None,
        "texts_per_second": _speed(classifier, corpus.splits["validation"].texts[:TIMED_TEXTS].to_pylist()),
        "bytes": sum(file.stat().st_size for file in draft.iterdir()),
        "history": metrics.get("history"),
    }
    page = render_report(name, classifier, corpus, scored)
    results.reserve(f"{folder}.report.html").write_text(page, encoding="utf-8")
    results.reserve(f"{folder}.recipe.yaml").write_text(resolved_recipe(recipe, corpus), encoding="utf-8")
    title, accuracy = split_title("validation", metrics["validation"]), accuracy_text(metrics["validation"])
    note(f"{title} accuracy {accuracy}, in {metrics['training_seconds']:.1f} s.")
    return record


def _prepare(recipe: Recipe, prepared: "PreparedCorpus") -> None:
    """Do the work that models share before the clock starts, so that the first to need it is not charged for it."""
    if not recipe.model.is_stock:
        prepared.examples("train", prepared.vocabulary(recipe))
    if recipe.model.starts_from == "vectors":
        prepared.vectors(recipe)


def _speed(classifier: Classifier, texts: list[str]) -> float:
    """Strings in, labels out. A quick model is timed several times, and its best counts."""
    seconds: list[float] = []
    while sum(seconds) < TIMED_SECONDS and len(seconds) < 5:
        started = time.perf_counter()
        classifier.predict(texts)
        seconds.append(time.perf_counter() - started)
    return len(texts) / min(seconds)
