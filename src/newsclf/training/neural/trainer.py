"""`Trainer`, set up for ragged batches, sparse gradients and our notes."""

import gc
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import (
    EarlyStoppingCallback,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainerState,
    TrainingArguments,
)

from newsclf.console import note, progress, quiet_libraries
from newsclf.errors import NewsclfError
from newsclf.evaluation.metric_module import ClassificationMetrics
from newsclf.models.modeling import row_losses
from newsclf.recipe.schema import Recipe
from newsclf.training import distributed
from newsclf.training.neural.batches import Batch, LikeLengths, RaggedDataset, Shuffled
from newsclf.training.neural.gradients import average_gradients
from newsclf.training.neural.optimizer import DenseGradients, RowwiseAdam

Forward = Callable[[Any, Batch], Tensor]  # (model, batch) -> logits
WARM_UP_STEPS, ESTIMATE_SECONDS = 3, 8
DIVERGED_LOSS, LOSS_CHECK_STEPS = 1e5, 50
LOSS_WEIGHT = 0.1  # an epoch's score is accuracy - LOSS_WEIGHT * loss: accuracy alone is noisy on few rows


class OneDeviceArguments(TrainingArguments):
    """A process trains on one GPU. Trainer would enlarge the batch for `DataParallel`, which cannot split ours."""

    @property
    def n_gpu(self) -> int:
        return min(1, super().n_gpu)


def training_arguments(
    recipe: Recipe,
    checkpoints: Path,
    epochs: int,
    batch_size: int,
    validates: bool,
    extras: dict[str, Any] | None = None,
) -> Any:
    """Our defaults, then the model's `extras`, then whatever the recipe passes on. Processes share a batch."""
    spec = recipe.training
    settings = {
        "num_train_epochs": epochs,
        "per_device_train_batch_size": math.ceil(batch_size / distributed.world_size()),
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
        "load_best_model_at_end": spec.patience is not None,
        "metric_for_best_model": "score",
        "restore_callback_states_from_checkpoint": True,
        "dataloader_pin_memory": torch.cuda.is_available(),
        "use_cpu": not torch.accelerator.is_available(),  # without which CPU processes would each train alone
        "disable_tqdm": True,
        "report_to": "none",
        **(extras or {}),
        **(spec.model_extra or {}),
        **(
            {} if validates else {"eval_strategy": "no", "load_best_model_at_end": False, "metric_for_best_model": None}
        ),
    }
    try:
        return OneDeviceArguments(
            str(checkpoints.resolve()), remove_unused_columns=False, label_names=["labels"], **settings
        )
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
        rows: dict[str, RaggedDataset],
        table_rate: float,
        head: Sequence[Tensor] = (),
        **trainer: Any,
    ) -> None:
        validation = rows["validation"].shortest_first() if "validation" in rows else None
        with quiet_libraries():
            super().__init__(data_collator=_as_it_is, train_dataset=rows["train"], eval_dataset=validation, **trainer)
        self.forward, self.like_lengths = forward, like_lengths
        self.label_smoothing = recipe.training.label_smoothing
        multi_label = self.train_dataset.labels.ndim == 2
        self.class_weights = torch.from_numpy(class_weights.clip(min=1 if multi_label else 0)).to(self.args.device)
        self.model_accepts_loss_kwargs = False  # the loss is a batch's mean, for Trainer to scale when accumulating
        self.tally = torch.zeros(2, device=self.args.device)  # rows right, and rows, since the last report
        self.remove_callback(PrinterCallback)
        if "optim" in (recipe.training.model_extra or {}):
            self.add_callback(DenseGradients())
        else:
            self.optimizer = RowwiseAdam(
                self.model,
                table_rate,
                head,
                lr=self.args.learning_rate,
                betas=(self.args.adam_beta1, self.args.adam_beta2),
                eps=self.args.adam_epsilon,
                weight_decay=self.args.weight_decay,
            )
        layout = "multilabel" if multi_label else None
        self.metric = ClassificationMetrics(layout, keep_in_memory=True, cache_dir=self.args.output_dir)
        self.compute_metrics = self._validation_metrics
        if self.args.load_best_model_at_end and recipe.training.patience:
            self.add_callback(EarlyStoppingCallback(recipe.training.patience))

    def fit(self) -> list[dict[str, float]]:
        """Train, from the last whole checkpoint if there is one. Returns each evaluation's figures."""
        folder = Path(self.args.output_dir)
        saved = _last_state(folder)
        last = saved and str(folder / f"checkpoint-{saved.global_step}")
        with quiet_libraries(), progress("Training", 1) as advance:
            if saved and saved.stateful_callbacks["TrainerControl"]["args"]["should_training_stop"]:
                # Trainer forgets that it had stopped early, and would run one more epoch.
                best = saved.best_global_step if self.args.load_best_model_at_end else None
                weights = load_file(folder / f"checkpoint-{best or saved.global_step}" / "model.safetensors")
                self.model.load_state_dict(weights, strict=False)  # tied weights are saved once
                self.state = saved
            else:
                self.add_callback(_Reporter(advance))
                gc.freeze()  # Trainer starts with a full collection, which would walk every object of every library
                try:
                    self.train(resume_from_checkpoint=last)
                finally:
                    gc.unfreeze()
        self.accelerator.wait_for_everyone()  # process 0 may go on to delete the checkpoints
        return _history(self.state.log_history)

    def training_step(self, model: nn.Module, *arguments: Any) -> Tensor:
        loss = super().training_step(model, *arguments)
        if self.state.global_step % LOSS_CHECK_STEPS == 0:  # an epoch may take hours
            self._check_loss(loss.item(), int(self.state.epoch or 0) + 1)
        if self.args.world_size > 1 and self.accelerator.sync_gradients:
            average_gradients(self.model)  # `compute_loss` calls the bare model, not DistributedDataParallel
        return loss

    def compute_loss(self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **_: Any) -> Any:
        logits = self.forward(self.model, inputs).float()
        losses = row_losses(logits, inputs["labels"], self.label_smoothing, self.class_weights, inputs.get("soft"))
        importance = inputs.get("importance", torch.ones_like(losses))
        loss = (losses * importance).mean()
        if model.training:
            self.tally[0] += (_rows_right(logits.detach(), inputs["labels"]) * importance).sum()
            self.tally[1] += importance.sum()
        return (loss, {"logits": logits}) if return_outputs else loss

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            self._check_loss(logs["loss"], math.ceil(self.state.epoch))
            logs["accuracy"] = (self.tally[0] / self.tally[1]).item()
            self.tally.zero_()
        super().log(logs, start_time)

    def _check_loss(self, loss: float, epoch: int) -> None:
        if not loss < DIVERGED_LOSS:
            raise NewsclfError(
                f"Training diverged in epoch {epoch}: the loss is {loss:.3g}. "
                "Lower training.learning_rate and training.embedding_learning_rate."
            )

    def _save_rng_state(self, output_dir: str) -> None:
        super()._save_rng_state(output_dir)
        self.accelerator.wait_for_everyone()  # each process saves a file, and trainer_state.json must come last

    def floating_point_ops(self, inputs: Batch) -> int:
        return 0  # Trainer would count the parameters at every step

    def _validation_metrics(self, results: Any) -> dict[str, float]:
        logits, labels = torch.from_numpy(results.predictions), torch.from_numpy(results.label_ids)
        accuracy = self.metric.compute(predictions=_predicted(logits, labels), references=labels)["accuracy"]
        loss = row_losses(logits, labels, self.label_smoothing, self.class_weights.cpu()).mean().item()
        return {"accuracy": accuracy, "score": accuracy - LOSS_WEIGHT * loss}

    def _get_train_sampler(self, train_dataset: RaggedDataset) -> Any:
        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        if not self.like_lengths:
            return Shuffled(train_dataset, seed)
        return LikeLengths(train_dataset, seed, self.args.per_device_train_batch_size * self.args.world_size)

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


def _predicted(logits: Tensor, labels: Tensor) -> Tensor:
    return logits.argmax(1) if labels.dim() == 1 else (logits > 0).to(labels.dtype)


def _rows_right(logits: Tensor, labels: Tensor) -> Tensor:
    return (_predicted(logits, labels) == labels).reshape(len(labels), -1).all(1)


def _last_state(folder: Path) -> Any:
    """Trainer writes a checkpoint's state file last, so one that parses marks a whole checkpoint."""
    states = []
    for path in folder.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            states.append(TrainerState.load_from_json(path))
    return max(states, key=lambda state: state.global_step, default=None)


def _history(logs: list[dict[str, float]]) -> list[dict[str, float]]:
    names = {"loss": "train_loss", "accuracy": "train_accuracy", "eval_score": "score"}
    names |= {"eval_loss": "validation_loss", "eval_accuracy": "validation_accuracy"}
    epochs: dict[float, dict[str, float]] = {}
    for entry in logs:
        if figures := {name: entry[key] for key, name in names.items() if key in entry}:
            epochs.setdefault(entry["epoch"], {"epoch": entry["epoch"]}).update(figures)
    return list(epochs.values())
