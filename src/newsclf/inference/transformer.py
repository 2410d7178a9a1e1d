"""Scoring with a stock transformer: batches of like length, in bfloat16 where that is faster."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from newsclf.packed.bert import is_plain_bert, score_bert
from newsclf.packed.products import rounded_length
from newsclf.text.evidence import token_evidence
from newsclf.text.ragged import Ragged, concatenate, offsets_of
from newsclf.vectors.pretrained import best_device, load_model, load_tokenizer, prefers_bfloat16

BATCH_TOKENS = 1024
LONGEST_INPUT = 512  # for tokenizers that state no limit


class TransformerScorer:
    def __init__(self, path: Path) -> None:
        self.tokenizer = load_tokenizer(path)
        self.model = load_model(AutoModelForSequenceClassification, path, whole=True)
        if max(*self.tokenizer.get_vocab().values(), *self.tokenizer("").input_ids) >= self.model.config.vocab_size:
            raise ValueError("the tokenizer does not belong to these weights")
        self.evidence = token_evidence(token_names(self.tokenizer), set(self.tokenizer.all_special_tokens))
        self.token_count = len(self.evidence)
        self.device = best_device()
        self.low_precision = prefers_bfloat16(self.device)
        self.model.to(self.device).eval()
        self.tuned = self.device.type == "cpu" and is_plain_bert(self.model)
        if self.low_precision:  # once, rather than at every call; sums and norms stay float32
            *inner, last = (module for module in self.model.modules() if isinstance(module, torch.nn.Linear))
            for module in inner[: -1 if self.tuned else None]:  # the tuned path keeps BERT's pooler exact
                module.to(torch.bfloat16)
            exact = torch.autocast(self.device.type, enabled=False)(last.forward)  # bfloat16 logits are too coarse
            last.forward = lambda values: exact(values.float())  # type: ignore[assignment,method-assign]
        self.lock = threading.Lock()  # torch uses all the cores already

    def __call__(self, texts: Ragged) -> tuple[np.ndarray, np.ndarray, Ragged]:
        with self.lock, torch.inference_mode():
            tokens, _ = encode(self.tokenizer, texts)
            order = np.argsort(-tokens.lengths, kind="stable")
            scores = [self._logits(batch).float().cpu() for batch in tokens.take(order).blocks(BATCH_TOKENS)]
        evidence = np.array([self.evidence[row].max(initial=0) for row in tokens], np.float32)
        return torch.cat(scores).numpy()[order.argsort()], evidence, _without_markers(self.tokenizer, tokens)

    def tokens(self, texts: Ragged) -> Ragged:
        with self.lock:
            return content_tokens(self.tokenizer, texts)

    def _logits(self, tokens: Ragged) -> Tensor:
        tokens = concatenate([tokens])
        if self.tuned:
            return score_bert(self.model, tokens, torch.bfloat16 if self.low_precision else torch.float32)
        with torch.autocast(self.device.type, torch.bfloat16, self.low_precision):
            return stock_logits(self.model, self.tokenizer, tokens)


def encode(tokenizer: Any, texts: Ragged) -> tuple[Ragged, int]:
    """The ids, and how many texts were cut."""
    encoded = tokenizer(texts.strings(), truncation=True, max_length=_limit(tokenizer), return_attention_mask=False)
    rows = [row or [tokenizer.pad_token_id] for row in encoded.input_ids]  # not every tokenizer adds [CLS]
    cut = sum(bool(encoding.overflowing) for encoding in encoded.encodings or ())
    return Ragged(np.concatenate(rows, dtype=np.int32), offsets_of([*map(len, rows)])), cut


def token_names(tokenizer: Any) -> list[str]:
    return [token or "" for token in tokenizer.convert_ids_to_tokens(range(len(tokenizer)))]


def content_tokens(tokenizer: Any, texts: Ragged) -> Ragged:
    return _without_markers(tokenizer, encode(tokenizer, texts)[0])


def _without_markers(tokenizer: Any, tokens: Ragged) -> Ragged:
    """Such as [CLS], which every text has."""
    kept = ~np.isin(tokens.values, [*{*tokenizer.all_special_ids} - {tokenizer.unk_token_id}])
    return Ragged(tokens.values[kept], offsets_of(kept)[tokens.offsets])


def stock_logits(model: Any, tokenizer: Any, tokens: Ragged) -> Tensor:
    mask = np.arange(min(rounded_length(int(tokens.lengths.max())), _limit(tokenizer))) < tokens.lengths[:, None]
    ids = np.full(mask.shape, tokenizer.pad_token_id)
    ids[mask] = tokens.values
    inputs = {"input_ids": ids, "attention_mask": mask}
    return model(**{name: torch.from_numpy(array).long().to(model.device) for name, array in inputs.items()}).logits


def _limit(tokenizer: Any) -> int:
    return tokenizer.model_max_length if tokenizer.model_max_length < 1e6 else LONGEST_INPUT
