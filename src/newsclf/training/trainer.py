"""`Trainer`, set up for ragged batches, sparse gradients and our notes."""

import gc
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import EarlyStoppingCallback, PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from newsclf.console import note, progress, quiet_libraries
from newsclf.errors import NewsclfError
from newsclf.models.modeling import classification_loss
from newsclf.recipe.schema import Recipe
from newsclf.training.batches import Batch, LikeLengths, Rows

Forward = Callable[[Any, Batch], Tensor]  # (model, batch) -> logits
WARM_UP_STEPS, ESTIMATE_SECONDS = 3, 8
LOSS_WEIGHT = 0.1  # epochs are ranked by accuracy less this much loss: accuracy alone is noisy on few rows


def training_arguments(
    recipe: Recipe,
    checkpoints: Path,
    epochs: int,
    batch_size: int,
    validates: bool,
    extras: dict[str, Any] | None = None,
) -> Any:
    """Our defaults, then the model's `extras`, then whatever the recipe passes on."""
    spec = recipe.training
    settings = {
        "num_train_epochs": epochs,
        "per_device_train_batch_size": batch_size,
        "per_device_eval_batch_size": batch_size,
        "learning_rate": spec.learning_rate,
        "weight_decay": spec.weight_decay,
        "max_grad_norm": 0.0,
        "seed": recipe.seed,
        "logging_strategy": "epoch",
        "logging_nan_inf_filter": False,
        "eval_strategy": "epoch",
        "save_strategy": "epoch",
        "save_total_limit": 2,
        "load_best_model_at_end": True,
        "metric_for_best_model": "score",
        "restore_callback_states_from_checkpoint": True,
        "dataloader_pin_memory": torch.cuda.is_available(),
        "disable_tqdm": True,
        "report_to": "none",
        **(extras or {}),
        **(spec.model_extra or {}),
        **(
            {} if validates else {"eval_strategy": "no", "load_best_model_at_end": False, "metric_for_best_model": None}
        ),
    }
    try:
        return TrainingArguments(str(checkpoints), remove_unused_columns=False, label_names=["labels"], **settings)
    except (TypeError, ValueError) as error:
        raise NewsclfError(f"TrainingArguments refused the recipe's training section: {error}") from None


class ClassifierTrainer(Trainer):
    def __init__(
        self,
        recipe: Recipe,
        forward: Forward,
        class_weights: np.ndarray,
        like_lengths: bool,
        *,
        rows: dict[str, Rows],
        **trainer: Any,
    ) -> None:
        with quiet_libraries():
            super().__init__(
                data_collator=_as_it_is, train_dataset=rows["train"], eval_dataset=rows.get("validation"), **trainer
            )
        self.forward, self.like_lengths = forward, like_lengths
        self.label_smoothing = recipe.training.label_smoothing
        multi_label = self.train_dataset.labels.ndim == 2
        self.class_weights = torch.from_numpy(class_weights.clip(min=multi_label)).to(self.args.device)
        self.model_accepts_loss_kwargs = False  # the loss is a batch's mean, for Trainer to scale when accumulating
        self.tally = torch.zeros(2, device=self.args.device)  # rows right, and rows, since the last report
        self.remove_callback(PrinterCallback)
        if self.args.load_best_model_at_end:
            self.compute_metrics = self._validation_metrics
            self.add_callback(EarlyStoppingCallback(recipe.training.patience))

    def fit(self) -> list[dict[str, float]]:
        """Train, from the last whole checkpoint if there is one. Returns each evaluation's figures."""
        with quiet_libraries(), progress("Training", 1) as advance:
            self.add_callback(_Reporter(advance))
            gc.freeze()  # Trainer starts with a full collection, which would walk every object of every library
            try:
                self.train(resume_from_checkpoint=_last_checkpoint(Path(self.args.output_dir)))
            finally:
                gc.unfreeze()
        return _history(self.state.log_history)

    def compute_loss(self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **_: Any) -> Any:
        logits = self.forward(self.model, inputs).float()
        loss = classification_loss(
            logits, inputs["labels"], self.label_smoothing, self.class_weights, inputs.get("soft")
        )
        if model.training:
            self.tally[0] += _rows_right(logits.detach(), inputs["labels"]).sum()
            self.tally[1] += len(logits)
        return (loss, {"logits": logits}) if return_outputs else loss

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            if not math.isfinite(logs["loss"]):
                raise NewsclfError(
                    f"Training diverged in epoch {math.ceil(self.state.epoch)}: the loss is {logs['loss']}. "
                    "Lower training.learning_rate and training.embedding_learning_rate."
                )
            logs["accuracy"] = (self.tally[0] / self.tally[1]).item()
            self.tally.zero_()
        super().log(logs, start_time)

    def floating_point_ops(self, inputs: Batch) -> int:
        return 0  # Trainer would count the parameters at every step

    def _validation_metrics(self, results: Any) -> dict[str, float]:
        logits, labels = torch.from_numpy(results.predictions), torch.from_numpy(results.label_ids)
        accuracy = _rows_right(logits, labels).float().mean().item()
        loss = classification_loss(logits, labels, self.label_smoothing, self.class_weights.cpu()).item()
        return {"accuracy": accuracy, "score": accuracy - LOSS_WEIGHT * loss}

    def _get_train_sampler(self, train_dataset: Rows) -> Any:
        if not self.like_lengths:
            return super()._get_train_sampler(train_dataset)
        return LikeLengths(train_dataset.ids.lengths, self.args.per_device_train_batch_size, self.args.seed)

    def _get_eval_sampler(self, eval_dataset: Rows) -> list[int]:
        return np.argsort(eval_dataset.ids.lengths, kind="stable").tolist()

    # Trainer's own gradient norm cannot take sparse gradients, and is computed even when nothing is clipped.
    def _get_grad_norm(self, model: nn.Module, grad_norm: Tensor | None = None) -> Tensor | None:
        return grad_norm

    def _clip_grad_norm(self, model: nn.Module) -> Tensor:
        gradients = [weight.grad for weight in model.parameters() if weight.grad is not None]
        if not any(gradient.is_sparse for gradient in gradients):
            return super()._clip_grad_norm(model)
        norm = nn.utils.get_total_norm([part.coalesce().values() if part.is_sparse else part for part in gradients])
        for gradient in gradients:
            gradient.mul_((self.args.max_grad_norm / (norm + 1e-6)).clamp(max=1))
        return norm


class _Reporter(TrainerCallback):
    def __init__(self, advance: Callable[[float], None]) -> None:
        self.advance, self.step, self.steps_timed, self.started = advance, 0, 0, 0.0

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.advance((state.global_step - self.step) / state.max_steps)
        self.step, self.steps_timed = state.global_step, self.steps_timed + 1
        if self.steps_timed == WARM_UP_STEPS:
            self.started = time.monotonic()
        elif self.steps_timed > WARM_UP_STEPS and self.started and time.monotonic() > self.started + ESTIMATE_SECONDS:
            pace = (time.monotonic() - self.started) / (self.steps_timed - WARM_UP_STEPS)
            self.started, minutes = 0.0, pace * (state.max_steps - self.step) / 60
            if minutes >= 1:
                note(f"Training will take up to about {minutes:.0f} min. After each epoch, --resume can continue it.")

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], **_: Any) -> None:
        note(
            f"Epoch {state.epoch:.3g} of {args.num_train_epochs}: "
            f"validation accuracy {metrics['eval_accuracy']:.2%}, loss {metrics['eval_loss']:.3f}"
        )


def _as_it_is(batch: Batch) -> Batch:
    return batch


def _rows_right(logits: Tensor, labels: Tensor) -> Tensor:
    return logits.argmax(1) == labels if labels.dim() == 1 else ((logits > 0) == labels.bool()).all(1)


def _last_checkpoint(folder: Path) -> str | None:
    """Trainer writes a checkpoint's state file last, so one that parses marks a whole checkpoint."""
    steps = {}
    for state in folder.glob("checkpoint-*/trainer_state.json"):
        try:
            steps[json.loads(state.read_bytes())["global_step"]] = str(state.parent)
        except ValueError:
            continue
    return steps[max(steps)] if steps else None


def _history(logs: list[dict[str, float]]) -> list[dict[str, float]]:
    names = {"loss": "train_loss", "accuracy": "train_accuracy", "eval_score": "score"}
    names |= {"eval_loss": "validation_loss", "eval_accuracy": "validation_accuracy"}
    epochs: dict[float, dict[str, float]] = {}
    for entry in logs:
        if figures := {name: entry[key] for key, name in names.items() if key in entry}:
            epochs.setdefault(entry["epoch"], {"epoch": entry["epoch"]}).update(figures)
    return list(epochs.values())
