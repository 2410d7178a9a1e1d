"""Exporting a model to ONNX, with a tokenizer that needs only `tokenizers`. An export is checked before it is kept."""

import random
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from newsclf.console import progress, quiet_libraries
from newsclf.errors import NewsclfError, require
from newsclf.outputs.jobs import writing_folder
from newsclf.saved.folder import CONFIG, Folder, write_json
from newsclf.vectors.pretrained import load_model, load_tokenizer

GRAPH = "model.onnx"
INPUTS = ["input_ids", "attention_mask"]
OPSET = 18
TOLERANCE = 1e-3  # in logits
TRACED_LENGTHS = [30, 11]  # in words; unequal, so that the trace takes the path that masks padding
CHECKED_LENGTHS = [[0], [1], [2, 0, 7, 60, 3], [1500, 25]]


def export_onnx(folder: Folder, out: Path, *, overwrite: bool) -> float:
    """Returns the largest difference between the logits of ONNX Runtime and of torch."""
    require("onnx", "onnx")
    require("onnxruntime", "onnx")
    exported = (out / CONFIG).is_file() and b'"exported_by": "newsclf"' in (out / CONFIG).read_bytes()
    if not folder.config.runs_in_torch:
        what = (
            "is a forest" if folder.config.parts and folder.config.parts.forest else "reads statistics of the raw text"
        )
        raise NewsclfError(
            f"'{folder.name}' {what}, which ONNX export does not cover. Run it with newsclf.load, "
            "or train a kind that exports, such as model.kind=logistic without model.statistics."
        )
    with (
        writing_folder(out, "an export", ours=exported, overwrite=overwrite) as draft,
        progress("Exporting"),
        quiet_libraries(),
    ):
        return _write_checked(folder, draft)


def _write_checked(folder: Folder, out: Path) -> float:
    import onnxruntime
    import torch
    from transformers import AutoModelForSequenceClassification

    with folder.on_disk() as path:
        model = load_model(AutoModelForSequenceClassification, path, whole=True, plain_attention=True)
        tokenizer = load_tokenizer(path)

    class Logits(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
            return self.model(input_ids=input_ids, attention_mask=attention_mask).logits

    def encoded(texts: list[str]) -> tuple[torch.Tensor, ...]:
        batch = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        return tuple(batch[name].long() for name in INPUTS)

    module, plain_tokenizer = Logits().eval(), _write_tokenizer(folder, tokenizer, out)
    _write_labels(folder, out)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # the check below answers the tracer's doubts
        torch.onnx.export(
            module,
            encoded(_texts(folder, TRACED_LENGTHS)),
            out / GRAPH,
            input_names=INPUTS,
            output_names=["logits"],
            dynamic_axes={**{name: {0: "batch", 1: "tokens"} for name in INPUTS}, "logits": {0: "batch"}},
            opset_version=OPSET,
            dynamo=False,  # torch.export takes minutes over the n-gram search, where tracing takes a second
        )
        session = onnxruntime.InferenceSession(out / GRAPH, providers=["CPUExecutionProvider"])
        differences = []
        for texts in (_texts(folder, lengths) for lengths in CHECKED_LENGTHS):
            rows = plain_tokenizer.encode_batch(texts)
            arrays = np.array([[row.ids for row in rows], [row.attention_mask for row in rows]], np.int64)
            (logits,) = session.run(None, dict(zip(INPUTS, arrays, strict=True)))
            differences.append(np.abs(logits - module(*encoded(texts)).numpy()).max())
    difference = float(np.max(differences))
    if not difference <= TOLERANCE:  # NaN fails too
        raise NewsclfError(
            f"The ONNX graph's logits differ from torch's by {difference:.2g}, so it was not kept. "
            f"Run '{folder.name}' with newsclf.load or pipeline()."
        )
    return difference


def _write_tokenizer(folder: Folder, tokenizer: Any, out: Path) -> Tokenizer:
    """The model's tokenizer, set to pad and to cut, so that a batch of its output goes straight into the graph."""
    plain = Tokenizer.from_str(folder.tokenizer.to_str())
    plain.enable_padding(pad_id=tokenizer.pad_token_id, pad_token=tokenizer.pad_token)
    plain.enable_truncation(tokenizer.model_max_length)
    plain.save(str(out / "tokenizer.json"), pretty=False)
    write_json(out / "tokenizer_config.json", folder.read_json("tokenizer_config.json") | {"model_input_names": INPUTS})
    return Tokenizer.from_file(str(out / "tokenizer.json"))


def _write_labels(folder: Folder, out: Path) -> None:
    config = folder.config
    choosing = {"thresholds": config.thresholds, "at_least_one": config.at_least_one} if config.thresholds else {}
    write_json(out / CONFIG, {"exported_by": "newsclf", **config.label_keys(), **choosing})


def _texts(folder: Folder, lengths: list[int]) -> list[str]:
    """Texts of so many words from the model's own vocabulary, in sentences."""
    words = sorted(token for token in folder.tokenizer.get_vocab() if token.isalnum())
    drawn = random.Random(0)
    return [" ".join(drawn.choice(words or ["a"]) + "." * (drawn.random() < 0.1) for _ in range(n)) for n in lengths]
