"""`newsclf export`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from newsclf.errors import NewsclfError
from newsclf.exporting.onnx import GRAPH, export_onnx
from newsclf.exporting.service import export_service
from newsclf.inference.classifier import Classifier, load

Format = Literal["onnx", "service"]


@dataclass(frozen=True)
class Export:
    """An exported model. Only one in ONNX has a graph."""

    path: Path  # the folder
    graph: Path | None = None
    largest_difference: float | None = None  # between the logits of ONNX Runtime and of torch


def export(
    model: str | os.PathLike | Classifier, out: str | os.PathLike, *, format: Format = "onnx", overwrite: bool = False
) -> Export:
    """Write a model to the folder `out`, which must be new or empty unless `overwrite` replaces an earlier export.

    "onnx" is model.onnx, which maps ids and masks of any shape to logits, with its tokenizer and labels.
    "service" is all that `newsclf serve` needs, with pinned requirements and a Dockerfile.
    """
    if format not in ("onnx", "service"):
        raise NewsclfError(f"format is {format!r}. Expected 'onnx' or 'service'.")
    out, folder = Path(out).expanduser(), (model if isinstance(model, Classifier) else load(model)).folder
    if format == "onnx":
        return Export(out, out / GRAPH, export_onnx(folder, out, overwrite=overwrite))
    export_service(folder, out, overwrite=overwrite)
    return Export(out)
