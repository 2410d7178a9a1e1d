"""`newsclf.tune`: a search over recipe keys, scored on validation or by cross-validation, and never on test."""

import dataclasses
import itertools
import os
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from newsclf.console import note
from newsclf.display import Blocks, Result, Table
from newsclf.downloads import HubUnavailable
from newsclf.errors import NewsclfError, require
from newsclf.evaluation.tables import held_out, split_title, unmeasured_blocks
from newsclf.experiments.spaces import Range, Space, TuneSpec, applicable, own_settings, read_search
from newsclf.experiments.variants import describe, is_named, read_experiment, variant
from newsclf.messages import counted
from newsclf.outputs.jobs import open_results
from newsclf.recipe.loading import PATH_KEYS, Overrides, parse_overrides
from newsclf.recipe.schema import Recipe, build_recipe, merge
from newsclf.training.run import fingerprint, offering_local_copies, read_corpus, resolved_recipe

if TYPE_CHECKING:
    from newsclf.reports.trials import Trial
    from newsclf.training.preprocessing import PreparedCorpus

RANDOM_START = 6  # trials, before TPE has enough to go on
TPE_DRAWS, RANDOM_DRAWS = 5, 500  # tries at a setting that is not a repeat
MOST_FAILURES = 5  # before any success
SHOWN_TRIALS = 10


@dataclass(frozen=True)
class Search(Result):
    """The settings that were tried, and the winner."""

    path: Path
    metric: str
    trials: "list[Trial]"  # the best first, and those that failed last
    recipe: Recipe  # the winner, which is also in `recipe_path`
    recipe_path: Path

    def __repr__(self) -> str:
        best, trials = self.trials[0], counted(len(self.trials), "trial")
        return f"<Search: {trials} in {self.path}, best {self.metric} {best.score_text(self.metric)}>"

    def blocks(self) -> Blocks:
        shown, held = self.trials[:SHOWN_TRIALS], self.trials[0].held_out
        metric = "accuracy (95% interval)" if self.metric == "accuracy" else self.metric.replace("_f1", " F1")
        rows = [[one.overrides, str(one.number), one.score_text(self.metric), f"{one.seconds:.1f}"] for one in shown]
        yield Table(["Settings", "Trial", f"{split_title('validation', held)}\n{metric}", "Seconds"], rows)
        yield from unmeasured_blocks("validation", held)


def tune(
    source: Any,
    overrides: Overrides = (),
    *,
    out: str | os.PathLike | None = None,
    trials: int | None = None,
    seconds: float | None = None,
    folds: int | None = None,
    method: Literal["tpe", "random"] | None = None,
    preset: str | None = None,
    text: str | Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Search:
    """Search the recipe's `tune.space`, or else the usual settings of its kind, and write the winner in `out`.

    `source` and `overrides` are as for `train`. `trials` and `seconds` set the budget, which may grow on `resume`.
    `folds` scores by cross-validation. These and `method` replace the recipe's `tune` keys of the same names.
    """
    require("optuna", "tune")
    options = {"trials": trials, "seconds": seconds, "folds": folds, "method": method}
    given = {key: value for key, value in options.items() if value is not None}
    changes = merge(parse_overrides(overrides), {"tune": given} if given else {})
    base, section = read_experiment("tune", source, changes, text, label, preset=preset)
    recipe = build_recipe(base)
    spec, space = read_search(base, recipe, section)
    with (
        open_results("tune", source, out, resume=resume, overwrite=overwrite) as results,
        offering_local_copies(recipe),
    ):
        from newsclf.reports.trials import Trial, ranked, render_search, write_trials
        from newsclf.training.preprocessing import PreparedCorpus

        # A test file is not opened. Test rows in the source itself are set aside, so the split is that of `train`.
        untested = build_recipe(merge(base, {"data": {"test": None, "test_share": 0}})) if recipe.data.test else recipe
        corpus = read_corpus(untested, None if is_named(source) else source)
        corpus.splits.pop("test", None)
        parts = [PreparedCorpus(part) for part in (corpus.folds(spec.folds, recipe.seed) if spec.folds else [corpus])]
        # Every trial is scored on the same rows, and a fold is not cross-validated again.
        validation_rows = 1 if spec.folds else max(1, recipe.model.validation_rows)
        metric = spec.metric or ("micro_f1" if corpus.schema.multi_label else "accuracy")
        choices = [{key: choice} for key in map(".".join, PATH_KEYS) for choice in space.get(key, ())]
        recipes = [recipe, *(variant(base, parse_overrides(choice)) for choice in choices)]  # for the files they name
        results.start(fingerprint(corpus, recipes, spec.method, metric, spec.folds, space), resume=resume)

        done = [Trial(**record) for record in results.records]
        note(f"Resuming after trial {len(done)}." if done else f"Searching {', '.join(space)}.")
        while _may_go_on(spec, done):
            settings = (not done and own_settings(recipe, space)) or _propose(spec, space, done, recipe.seed)
            if settings is None:
                note("No untried setting is left.")
                break
            number, started, scores, error, held = len(done) + 1, time.perf_counter(), [], None, dict[str, Any]()
            note(f"\nTrial {number}: " + Trial(number, applicable(settings), [], 0, None).overrides)
            try:
                tried = variant(base, parse_overrides(applicable(settings)))
                found = [_score(tried, part, results.checkpoints, validation_rows) for part in parts]
                scores, rows = [each[metric] for each in found], sum(each["rows"] for each in found)
                held = {"rows": rows, "folds": spec.folds} if spec.folds else held_out(found[0])
            except HubUnavailable, OSError:
                raise  # not the settings' fault
            except Exception as failure:
                error = describe(failure)
            done.append(Trial(number, settings, scores, round(time.perf_counter() - started, 2), error, held))
            results.record(dataclasses.asdict(done[-1]))
            title = split_title("validation", held)
            note(f"It failed. {error}" if error else f"{title} {metric} {done[-1].score_text(metric)}.")
        best = ranked(done)[0]
        if best.error:
            results.records.clear()
            raise NewsclfError(f"Every trial failed. The first said: {best.error}")
        winner, path = variant(base, parse_overrides(applicable(best.settings))), results.reserve("best.yaml")
        path.write_text(resolved_recipe(winner, corpus), encoding="utf-8")
        shown = [dataclasses.replace(trial, settings=applicable(trial.settings)) for trial in ranked(done)]
        write_trials(results.reserve("trials.csv"), shown, list(space), metric)
        page = render_search(results.out.resolve().name, shown, list(space), metric)
        results.reserve("report.html").write_text(page, encoding="utf-8")
    return Search(results.out, metric, shown, winner, path)


def _may_go_on(spec: TuneSpec, trials: "list[Trial]") -> bool:
    if len(trials) >= MOST_FAILURES and all(trial.error for trial in trials):
        return False
    in_time = spec.seconds is None or sum(trial.seconds for trial in trials) < spec.seconds
    return in_time and (spec.trials is None or len(trials) < spec.trials)


def _score(recipe: Recipe, prepared: "PreparedCorpus", scratch: Path, validation_rows: int) -> dict[str, Any]:
    """The validation metrics of a model that is not kept."""
    from newsclf.training.building import build_model

    shutil.rmtree(scratch, ignore_errors=True)  # another fold's checkpoints must not be resumed
    unrefitted = recipe.model_copy(update={"training": recipe.training.model_copy(update={"refit": False})})
    built = build_model(
        unrefitted, prepared, scratch / "model", scratch / "checkpoints", test=False, validation_rows=validation_rows
    )
    return built.classifier.metrics["validation"]


def _propose(spec: TuneSpec, space: Space, trials: "list[Trial]", seed: int) -> dict[str, Any] | None:
    """Untried settings. They depend only on the trials so far, so a resumed search goes as an unbroken one would."""
    import numpy as np
    import optuna

    distributions = {key: _distribution(dimension) for key, dimension in space.items()}
    choices = {key: dimension for key, dimension in space.items() if isinstance(dimension, list)}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize")
    optuna.logging.set_verbosity(verbosity)
    for trial in trials:
        params = {k: choices[k].index(value) if k in choices else value for k, value in trial.settings.items()}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=trial.score or 0))
    seed = int(np.random.SeedSequence([seed, len(trials)]).generate_state(1)[0])
    samplers = (
        [optuna.samplers.TPESampler(n_startup_trials=RANDOM_START, seed=seed)] * TPE_DRAWS * (spec.method == "tpe")
    )
    tried = [applicable(trial.settings) for trial in trials]
    for study.sampler in itertools.chain(samplers, [optuna.samplers.RandomSampler(seed)] * RANDOM_DRAWS):
        drawn = study.ask(distributions).params
        settings = {k: choices[k][drawn[k]] if k in choices else _rounded(drawn[k], space[k]) for k in space}
        if applicable(settings) not in tried:
            return settings
    return None


def _distribution(dimension: Range | list[Any]) -> Any:
    from optuna import distributions

    if isinstance(dimension, list):  # by number, since Optuna's choices cannot be lists
        return distributions.CategoricalDistribution(range(len(dimension)))
    if isinstance(dimension.low, int) and isinstance(dimension.high, int):
        return distributions.IntDistribution(dimension.low, dimension.high, log=dimension.log)
    return distributions.FloatDistribution(dimension.low, dimension.high, log=dimension.log)


def _rounded(value: float, within: Any) -> float:
    """Three digits are all that a search can tell apart, and they read better in a recipe."""
    return value if isinstance(value, int) else min(max(float(f"{value:.3g}"), within.low), within.high)
