"""The compiled path, for the torch model inside a `pipeline()`."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from newsclf.errors import NewsclfError
from newsclf.inference.scoring import Calibrator, TokenScorer
from newsclf.kernels.spans import assemble
from newsclf.saved.folder import CONFIG, WEIGHTS, Folder
from newsclf.text.ragged import Ragged, offsets_of
from newsclf.text.scanner import NO_IDS


@dataclass
class _Compiled:
    score: TokenScorer
    calibrator: Calibrator
    token_map: np.ndarray


_COMPILED: WeakKeyDictionary[Any, tuple[list[Any], _Compiled | None]] = WeakKeyDictionary()


def compiled_logits(model: Any, input_ids: Tensor, attention_mask: Tensor | None) -> Tensor | None:
    """None where torch must do it. The model is compiled again whenever its weights or settings have changed."""
    config = vars(model.config)  # transformers makes each attribute slow to read
    state = [config["priors"], config["calibration"], config["max_tokens"], *_versions(model)]
    if (known := _COMPILED.get(model)) is None or known[0] != state:
        known = _COMPILED[model] = copy.deepcopy(state), _compile(model)
    if not (compiled := known[1]):
        return None
    padded = input_ids.numpy()
    kept = (padded if attention_mask is None else padded * attention_mask.numpy()) != 0
    ids = padded[kept].astype(np.int32)
    if ids.view(np.uint32).max(initial=0) >= compiled.score.token_count:  # another model's tokenizer
        return None
    tokens = Ragged(ids, offsets_of(kept.sum(1)))
    if len(compiled.token_map) or padded.shape[1] > config["max_tokens"]:
        tokens = Ragged(*assemble(ids, tokens.offsets, NO_IDS, compiled.token_map, config["max_tokens"])[:2])
    return torch.from_numpy(compiled.calibrator.final_logits(*compiled.score(tokens, tokens)))


def _versions(module: torch.nn.Module) -> Iterator[Any]:
    """torch counts the changes to each tensor. `parameters()` and `buffers()` take longer than the scoring does."""
    modules = [module]
    for module in modules:
        modules += filter(None, module._modules.values()) if module._modules else ()
        for tensor in (*module._parameters.values(), *module._buffers.values()):
            yield tensor is not None and (tensor.data_ptr(), tensor.is_inference() or tensor._version)


def _compile(model: Any) -> _Compiled | None:
    if model.device.type != "cpu" or model.dtype != torch.float32 or not model.config.priors:
        return None
    weights = safetensors.torch.save({name: tensor.contiguous() for name, tensor in model.state_dict().items()})
    folder = Folder("", Path(), ((CONFIG, model.config.to_json_string(use_diff=False).encode()), (WEIGHTS, weights)))
    try:
        if folder.config.needs_torch or not folder.config.runs_in_torch:
            return None
        token_map = model.token_map.numpy().astype(np.int32) if model.config.maps_tokens else NO_IDS
        return _Compiled(TokenScorer.open(folder), Calibrator(folder.config), token_map)
    except NewsclfError:  # a model that was built or changed by hand
        return None
