"""What is fitted on held-out rows after the weights: honest probabilities, and multi-label thresholds."""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from newsclf.data.split import Split
from newsclf.inference.scoring import Calibrator
from newsclf.recipe.schema import Recipe
from newsclf.saved.config import Calibration, ModelConfig

CANDIDATES = np.arange(0.05, 0.96, 0.025)
# A label's own threshold counts as much as the shared one once validation holds this many of its rows.
TRUSTED_ROWS = 30
MIX_PRIOR = 8
ALL_LABELS_WEIGHT = 0.2  # of the usual log loss, beside that of the predicted label
LEAST_NOISE_LOGIT, MOST_NOISE_LOGIT = -9, -0.5
MOST_SCORES = 1_000_000  # rows x labels; a sample of this many settles a few numbers


def prior_logits(train: Split) -> list[float]:
    shares = (train.class_counts + 0.5) / (len(train) + 1)
    return (special.logit(shares) if train.multi_label else np.log(shares)).tolist()


def calibrated(
    config: ModelConfig, scores: np.ndarray, evidence: np.ndarray, held_out: Split, train: Split, recipe: Recipe
) -> ModelConfig:
    """The config with the calibration and any thresholds that suit a model's scores of held-out rows."""
    known, truth = _known(held_out, scores.shape[1])
    if recipe.training.calibrate and len(truth):
        with_noise = not recipe.model.is_stock  # stock code has no place for it
        calibration = fit_calibration(scores[known], evidence[known], config.priors, truth, with_noise)
        config = replace(config, calibration=calibration)
    if held_out.multi_label:
        always_labelled = bool(train.targets.any(1).all())
        thresholds = fit_thresholds(Calibrator(config).probabilities(scores, evidence), truth, always_labelled)
        config = replace(config, thresholds=thresholds, at_least_one=always_labelled)
    return config


def fit_calibration(
    scores: np.ndarray, evidence: np.ndarray, priors: list[float], truth: np.ndarray, with_noise: bool = False
) -> Calibration:
    """The scale (and for multi-label models, the shift) of the scores that makes the held-out labels likeliest.

    A scale alone is too sure of clear cases and too unsure of others, since some labels are wrong however clear their
    text. `with_noise` fits that share too, and aims above all at whether the predicted label is right.
    """
    multi_label, sample = truth.ndim == 2, slice(None, None, 1 + scores.size // MOST_SCORES)
    scores, evidence, truth = scores[sample].astype(float), evidence[sample, None], truth[sample]
    spread, labels, doubt = float(scores.std()) or 1.0, scores.shape[1], 1 / (len(truth) + 2)

    def loss(point: np.ndarray) -> float:
        logits = priors + evidence * (scores * np.exp(point[0]) / spread + point[1] * multi_label - priors)
        if multi_label:
            return _log_loss(logits, truth)
        noise = special.expit(point[1]) * evidence * with_noise
        chances = ((1 - noise) * special.softmax(logits, 1) + noise / labels).clip(1e-12, 1 - 1e-12)
        best, right = chances.max(1), np.where(chances.argmax(1) == truth, 1 - doubt, doubt)
        of_best = -(right * np.log(best) + (1 - right) * np.log1p(-best)).mean()
        return of_best + ALL_LABELS_WEIGHT * _log_loss(np.log(chances), truth)

    start, second = [0.0, 0.0], (-50.0, 50.0)
    if not multi_label:
        # Only real mistakes are noise. Were it to explain the doubt too, a flawless split would sharpen every guess.
        mistakes = (scores.argmax(1) != truth).mean() * labels / max(1, labels - 1)
        second = (LEAST_NOISE_LOGIT, special.logit(mistakes.clip(0, 1)).clip(LEAST_NOISE_LOGIT + 1, MOST_NOISE_LOGIT))
        start = [0, min(-4, second[1])]
    scale, other = optimize.minimize(loss, start, method="L-BFGS-B", bounds=[(-3, 6), second]).x
    noise = special.expit(other) * (with_noise and not multi_label)
    return Calibration(float(np.exp(scale) / spread), float(other * multi_label), float(noise))


def fit_mix(members: np.ndarray, held_out: Split) -> list[float]:
    """A weight for each member of [member, row, label] scores. Few rows keep the mix near an equal say for each."""
    if len(members) == 1:
        return [1.0]
    known, truth = _known(held_out, members.shape[2])
    sample = slice(None, None, 1 + members.size // MOST_SCORES)
    members, truth = members[:, known][:, sample], truth[sample]
    alone = [fit_calibration(scores, np.ones(len(truth)), [0.0], truth).scale for scores in members]
    scaled = members.astype(float) * np.array(alone)[:, None, None] / len(members)

    def loss(point: np.ndarray) -> float:
        logits = np.tensordot(np.exp(point[1:]), scaled, 1) + point[0]
        return _log_loss(logits, truth) + MIX_PRIOR * point[1:].var() / len(truth)

    bounds = [(-50, 50)] + [(-4, 4)] * len(members)
    best = optimize.minimize(loss, np.zeros(len(bounds)), method="L-BFGS-B", bounds=bounds)
    return (np.exp(best.x[1:]) * alone / len(members)).tolist()


def _known(held_out: Split, labels: int) -> tuple[np.ndarray | slice, np.ndarray]:
    """The rows whose label the model has, and their targets."""
    known = slice(None) if held_out.multi_label else held_out.targets < labels
    return known, held_out.with_first_labels(labels).targets


def _log_loss(logits: np.ndarray, truth: np.ndarray) -> float:
    """As in Platt's method, targets stop short of 0 and 1, so that a small split without errors gives no certainty."""
    doubt = 1 / (len(truth) + 2)
    if truth.ndim == 2:
        wanted = truth + doubt * (1 - 2 * truth) / truth.shape[1]
        return (np.logaddexp(0, logits) - wanted * logits).sum(1).mean()
    logs = special.log_softmax(logits, 1)
    return -(1 - doubt) * logs[np.arange(len(truth)), truth].mean() - doubt * logs.mean()


def fit_thresholds(probabilities: np.ndarray, truth: np.ndarray, at_least_one: bool) -> list[float]:
    """The threshold with the best mean of micro and macro F1, moved towards each label's own best as its rows allow."""
    likeliest = (np.arange(truth.shape[1]) == probabilities.argmax(1)[:, None]) & at_least_one
    chosen = [(probabilities >= candidate) | likeliest for candidate in CANDIDATES]
    hits, sizes = np.array([(rows & (truth == 1)).sum(0) for rows in chosen]), np.sum(chosen, 1) + truth.sum(0)
    f1 = 2 * hits / sizes.clip(min=1)
    overall = 2 * hits.sum(1) / sizes.sum(1).clip(min=1) + f1.sum(1) / max(1, truth.any(0).sum())
    shared = _best_near(overall, 0.5)
    own = np.array([_best_near(column, shared) for column in f1.T])
    trust = truth.sum(0) / (truth.sum(0) + TRUSTED_ROWS)
    return (shared + trust * (own - shared)).round(4).tolist()


def _best_near(quality: np.ndarray, usual: float) -> float:
    best = CANDIDATES[quality == quality.max()]
    return float(best[np.abs(best - usual).argmin()])
