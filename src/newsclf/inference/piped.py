"""The compiled path, for the torch model inside a `pipeline()`."""

import copy
import threading
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from newsclf.errors import NewsclfError
from newsclf.inference.one_text import MOST_TOKENS, OneRow
from newsclf.inference.scoring import Calibrator, TokenScorer
from newsclf.kernels.spans import assemble
from newsclf.saved.folder import CONFIG, WEIGHTS, Folder
from newsclf.text.ragged import Ragged, offsets_of
from newsclf.text.scanner import NO_IDS


class _Compiled:
    def __init__(self, folder: Folder, model: Any) -> None:
        self._score, self._calibrator = TokenScorer.open(folder), Calibrator(folder.config)
        self._token_map = model.token_map.numpy().astype(np.int32) if model.config.maps_tokens else NO_IDS
        self._max_tokens, self._per_thread = model.config.max_tokens, threading.local()
        is_bindable = OneRow.suits(self._score) and not len(self._token_map)
        self._most_in_one_row = min(MOST_TOKENS, self._max_tokens) if is_bindable else -1

    def logits(self, padded: np.ndarray, mask: np.ndarray | int) -> np.ndarray | None:
        kept = (padded * mask).astype(bool)
        ids = padded[kept].astype(np.int32)
        if len(ids) and ids.view(np.uint32).max() >= self._score.token_count:  # another model's tokenizer
            return None
        if len(padded) == 1 and len(ids) <= self._most_in_one_row:
            if (row := getattr(self._per_thread, "row", None)) is None:
                row = self._per_thread.row = OneRow(self._score, self._calibrator)
            row.tokens.values[: len(ids)], row.tokens.offsets[1] = ids, len(ids)
            row.score()
            return self._calibrator.final_logits(row.scores, row.evidence)
        tokens = Ragged(*assemble(ids, offsets_of(kept.sum(1)), NO_IDS, self._token_map, self._max_tokens)[:2])
        return self._calibrator.final_logits(*self._score(tokens, tokens))


_COMPILED: WeakKeyDictionary[Any, tuple[list[Any], _Compiled | None]] = WeakKeyDictionary()


def compiled_logits(model: Any, input_ids: Tensor, attention_mask: Tensor | None) -> Tensor | None:
    """None where torch must do it. The model is compiled again whenever its weights or settings have changed."""
    state, known = _state(model), _COMPILED.get(model)
    if known is None or known[0] != state:
        known = _COMPILED[model] = copy.deepcopy(state), _compile(model)
    if not known[1]:
        return None
    logits = known[1].logits(input_ids.numpy(), 1 if attention_mask is None else attention_mask.numpy())
    return None if logits is None else torch.from_numpy(logits)


def _state(model: Any) -> list[Any]:
    """torch counts the changes to each tensor. The public ways to these take longer than the scoring does."""
    config, modules, tensors = vars(model.config), [model], []
    for module in modules:
        modules += module._modules.values()
        tensors += module._parameters.values()
        tensors += module._buffers.values()
    versions = [(each.data_ptr(), each.is_inference() or each._version) for each in tensors if each is not None]
    return [config["priors"], config["calibration"], config["max_tokens"], versions]


def _compile(model: Any) -> _Compiled | None:
    if model.device.type != "cpu" or model.dtype != torch.float32 or not model.config.priors:
        return None
    weights = safetensors.torch.save({name: tensor.contiguous() for name, tensor in model.state_dict().items()})
    folder = Folder("", Path(), ((CONFIG, model.config.to_json_string(use_diff=False).encode()), (WEIGHTS, weights)))
    try:
        return _Compiled(folder, model) if folder.config.runs_in_torch and not folder.config.needs_torch else None
    except NewsclfError:  # a model that was built or changed by hand
        return None
