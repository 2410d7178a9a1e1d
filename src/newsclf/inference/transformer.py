"""Scoring with a stock transformer: batches of like length, in bfloat16 where that is faster."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from newsclf.console import quiet_libraries
from newsclf.text.ragged import Ragged
from newsclf.tuned.products import has_fast_bfloat16

BATCH_TOKENS = 2048
LONGEST_INPUT = 512  # for tokenizers that state no limit


class TransformerScorer:
    def __init__(self, path: Path) -> None:
        with quiet_libraries():
            self.tokenizer = AutoTokenizer.from_pretrained(path, trust_remote_code=False)
            self.model, loading = AutoModelForSequenceClassification.from_pretrained(
                path, dtype=torch.float32, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
        if loading["missing_keys"]:
            raise ValueError(f"the weights lack {min(loading['missing_keys'])}")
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
        return scores, np.ones(len(texts), np.float32)


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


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
