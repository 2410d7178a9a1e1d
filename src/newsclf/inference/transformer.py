"""Scoring with a stock transformer: batches of like length, in bfloat16 where that is faster."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

from newsclf.text.evidence import token_evidence
from newsclf.text.ragged import Ragged
from newsclf.tuned.products import has_fast_bfloat16
from newsclf.vectors.pretrained import best_device, load_model, load_tokenizer

BATCH_TOKENS = 2048
LONGEST_INPUT = 512  # for tokenizers that state no limit


class TransformerScorer:
    def __init__(self, path: Path) -> None:
        self.tokenizer = load_tokenizer(path)
        self.model = load_model(AutoModelForSequenceClassification, path, whole=True)
        tokens = self.tokenizer.convert_ids_to_tokens(range(len(self.tokenizer)))
        self.evidence = token_evidence([token or "" for token in tokens], set(self.tokenizer.all_special_tokens))
        self.device = best_device()
        self.low_precision = prefers_bfloat16(self.device)
        self.model.to(self.device).eval()
        if self.low_precision:  # once, rather than at every call; sums and norms stay float32
            for module in self.model.modules():
                if isinstance(module, torch.nn.Linear):
                    module.to(torch.bfloat16)
        self.lock = threading.Lock()  # torch uses all the cores already

    def __call__(self, texts: Ragged) -> tuple[np.ndarray, np.ndarray]:
        limit = self.tokenizer.model_max_length
        scores = np.zeros((len(texts), self.model.config.num_labels), np.float32)
        with self.lock, torch.inference_mode(), torch.autocast(self.device.type, torch.bfloat16, self.low_precision):
            rows = self.tokenizer(texts.strings(), truncation=True, max_length=limit if limit < 1e6 else LONGEST_INPUT)
            rows = rows.input_ids
            for batch in _like_lengths(np.array([len(row) for row in rows])):
                inputs = self.tokenizer.pad({"input_ids": [rows[row] for row in batch]}, return_tensors="pt")
                scores[batch] = self.model(**inputs.to(self.device)).logits.float().cpu().numpy()
        return scores, np.array([self.evidence[row].max(initial=0) for row in rows], np.float32)


def prefers_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and has_fast_bfloat16()


def _like_lengths(lengths: np.ndarray) -> Any:
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        count = max(1, BATCH_TOKENS // max(1, lengths[order[0]]))
        yield order[:count]
        order = order[count:]
