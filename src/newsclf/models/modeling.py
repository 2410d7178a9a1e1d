"""The `PreTrainedModel` that `pipeline()` loads."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput

from .configuration import NewsclfConfig
from .encoders import ENCODERS  # noqa: F401  (transformers 5.0 to 5.4 copy only the files that this one imports)
from .parts import Network, Ngrams
from .sequences import compact


def row_losses(
    logits: Tensor, labels: Tensor, smoothing: float = 0, weights: Tensor | None = None, soft: Tensor | None = None
) -> Tensor:
    """Cross-entropy for class numbers [batch], or binary cross-entropy for indicator rows [batch, labels].

    `soft` probabilities [batch, labels] are learnt in place of the labels.
    """
    wanted = labels if soft is None else soft
    if labels.dim() == 1:
        losses = functional.cross_entropy(logits, wanted, label_smoothing=smoothing, reduction="none")
        return losses if weights is None else losses * weights[labels]
    losses = functional.binary_cross_entropy_with_logits(logits, wanted.float(), pos_weight=weights, reduction="none")
    return losses.sum(1)


class NewsclfForSequenceClassification(PreTrainedModel):
    config_class = NewsclfConfig
    base_model_prefix = "newsclf"
    built = False
    shortcut: Any = None  # where newsclf is imported, a faster way to the logits, which gives None if it has none
    evidence: Tensor
    token_map: Tensor

    def __init__(self, config: NewsclfConfig) -> None:
        super().__init__(config)
        if config.forest:
            raise ValueError("A forest does not run in torch. Open this model with newsclf.load.")
        if config.priors and len(config.priors) != config.num_labels:  # a new head, for other labels
            config.priors = config.calibration = None
        self.network = Network(config.network, config.vocab_size, config.num_labels) if config.network else None
        self.ngrams = Ngrams(config.ngrams, config.num_labels) if config.ngrams else None
        self.register_buffer("evidence", torch.ones(config.vocab_size))
        if config.maps_tokens:
            self.register_buffer("token_map", torch.arange(config.vocab_size, dtype=torch.int32))
        self.post_init()
        self.built = True

    def _init_weights(self, module: nn.Module) -> None:
        """A new layer has initialised itself. This is for those that `from_pretrained` finds no weights for."""
        if not self.built:
            return
        if isinstance(module, Ngrams):
            nn.init.zeros_(module.bias)
        elif self.ngrams and module is self.ngrams.embedding:
            nn.init.normal_(module.weight, std=0.01)
        elif reset := getattr(module, "reset_parameters", None):
            reset()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        **_: Any,
    ) -> SequenceClassifierOutput:
        # `pipeline()` passes use_cache=False. Other callers may want gradients, hooks or a trace, so they get torch.
        is_piped = use_cache is False and labels is None and not (self.training or torch.is_grad_enabled())
        if is_piped and self.shortcut and (logits := self.shortcut(input_ids, attention_mask)) is not None:
            return SequenceClassifierOutput(logits=logits)
        ids = self._readable(input_ids.long(), attention_mask)
        logits = torch.stack([part(ids) for part in (self.network, self.ngrams) if part is not None]).sum(0)
        if self.config.calibration:
            logits = logits * self.config.calibration["scale"] + self.config.calibration["shift"]
        if self.config.priors and not self.training:
            priors = torch.tensor(self.config.priors, device=ids.device)
            evidence = self.evidence[ids].max(1, keepdim=True).values
            logits = priors + evidence * (logits - priors)
            if noise := (self.config.calibration or {}).get("noise"):
                logits = torch.lerp(
                    logits.softmax(1), torch.full_like(logits, 1 / self.config.num_labels), noise * evidence
                )
                logits = logits.clamp(min=1e-30).log()
        loss = None if labels is None else row_losses(logits, labels).mean()
        return SequenceClassifierOutput(loss=loss, logits=logits)

    def _readable(self, ids: Tensor, attention_mask: Tensor | None) -> Tensor:
        """The ids that the parts read: at the front of each row, cut, mapped, and at least one column wide."""
        ids = functional.pad(ids if attention_mask is None else ids * attention_mask.long(), (0, 1))
        ids = compact(ids, ids != 0)[0][:, : self.config.max_tokens]
        if self.config.maps_tokens:
            ids = self.token_map[ids].long()
            ids = compact(ids, ids != 0)[0]
        return ids
