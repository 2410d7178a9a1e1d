"""Scoring with a stock transformer: batches of like length, in bfloat16 where that is faster."""

import threading
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

from newsclf.text.evidence import token_evidence
from newsclf.text.ragged import Ragged
from newsclf.tuned.products import has_fast_bfloat16
from newsclf.vectors.pretrained import best_device, load_model, load_tokenizer

BATCH_TOKENS = 1024
LONGEST_INPUT = 512  # for tokenizers that state no limit


class TransformerScorer:
    def __init__(self, path: Path) -> None:
        self.tokenizer = load_tokenizer(path)
        self.model = load_model(AutoModelForSequenceClassification, path, whole=True)
        if max(*self.tokenizer.get_vocab().values(), *self.tokenizer("").input_ids) >= self.model.config.vocab_size:
            raise ValueError("the tokenizer does not belong to these weights")
        tokens = self.tokenizer.convert_ids_to_tokens(range(len(self.tokenizer)))
        self.evidence = token_evidence([token or "" for token in tokens], set(self.tokenizer.all_special_tokens))
        self.device = best_device()
        self.low_precision = prefers_bfloat16(self.device)
        self.model.to(self.device).eval()
        if self.low_precision:  # once, rather than at every call; sums and norms stay float32
            *inner, last = (module for module in self.model.modules() if isinstance(module, torch.nn.Linear))
            for module in inner:
                module.to(torch.bfloat16)
            exact = torch.autocast(self.device.type, enabled=False)(last.forward)  # bfloat16 logits are too coarse
            last.forward = lambda values: exact(values.float())  # type: ignore[assignment,method-assign]
        self.lock = threading.Lock()  # torch uses all the cores already

    def __call__(self, texts: Ragged) -> tuple[np.ndarray, np.ndarray]:
        limit = self.tokenizer.model_max_length if self.tokenizer.model_max_length < 1e6 else LONGEST_INPUT
        scores = np.zeros((len(texts), self.model.config.num_labels), np.float32)
        with self.lock, torch.inference_mode(), torch.autocast(self.device.type, torch.bfloat16, self.low_precision):
            rows = self.tokenizer(texts.strings(), truncation=True, max_length=limit).input_ids
            waiting = np.argsort([-len(row) for row in rows], kind="stable")
            while len(waiting):
                length = rounded_length(len(rows[waiting[0]]), limit)
                batch, waiting = np.split(waiting, [max(1, BATCH_TOKENS // length)])
                ids = {"input_ids": [rows[row] for row in batch]}
                inputs = self.tokenizer.pad(ids, padding="max_length", max_length=length, return_tensors="pt")
                scores[batch] = self.model(**inputs.to(self.device)).logits.float().cpu().numpy()
        return scores, np.array([self.evidence[row].max(initial=0) for row in rows], np.float32)


def rounded_length(length: int, limit: int) -> int:
    """A bfloat16 product compiles a routine for each new shape, so lengths are padded to a few."""
    step = max(4, 1 << max(0, length.bit_length() - 4))
    return min(max(1, length) + -max(1, length) % step, limit)


def prefers_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and has_fast_bfloat16()
