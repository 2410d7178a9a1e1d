"""What a saved model is made of."""

from typing import Any

from transformers import PreTrainedConfig


class NewsclfConfig(PreTrainedConfig):
    """A model sums the scores of its parts: a `network` over embeddings, a classifier on `ngrams`, or both."""

    model_type = "newsclf"

    vocab_size: int = 2
    max_tokens: int = 20_000
    maps_tokens: bool = False  # whether stop words, stems or lemmas apply
    network: dict[str, Any] | None = None
    ngrams: dict[str, Any] | None = None
    forest: dict[str, Any] | None = None  # trees in place of the n-gram weights; only newsclf.load runs them
    priors: list[float] | None = None  # the logits of a text that says nothing
    calibration: dict[str, Any] | None = None  # scale and shift of the summed scores, and label noise
