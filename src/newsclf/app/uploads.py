"""What the File, Label and Train tabs do alike with an uploaded file."""

import os
import secrets
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa

from newsclf.data.formats import xlsx
from newsclf.data.guessing.exports import read_export
from newsclf.data.reading import open_source, read_batches
from newsclf.data.schema import NO_HINTS, Hints
from newsclf.errors import NewsclfError

MAX_UPLOAD_MB = 200
FORMATS = f"CSV, Excel, JSON, Parquet… up to {MAX_UPLOAD_MB} MB"
OUTPUTS = {"CSV": ".csv", "Excel": ".xlsx", "JSON Lines": ".jsonl", "Parquet": ".parquet"}


def uploaded_file(upload: str | None) -> Path:
    """The browser names the path. A folder would be read as data too, and it may hold other visitors' files."""
    if upload is None:
        raise NewsclfError("Upload a file first.")
    if not Path(upload).is_file():
        raise NewsclfError("That upload is no longer here. Upload it again.")
    return Path(upload)


def download_path(source: Path, suffix: str) -> Path:
    """In Gradio's folder, so that it expires with the uploads, and under a name that nobody can guess."""
    if suffix == ".xlsx" and source.is_file():
        suffix = xlsx.suffix_of(source) or suffix  # macros need .xlsm
    return Path(os.environ["GRADIO_TEMP_DIR"], secrets.token_hex(), f"{source.stem[:40]}-labelled{suffix}")


def first_batch(upload: str | None, hints: Hints = NO_HINTS) -> pa.RecordBatch:
    batches: Any = read_batches(uploaded_file(upload), hints=hints)
    with closing(batches):
        batch = next(batches)
    if not len(batch):
        raise NewsclfError(f"{upload} has no rows.")
    return batch


def training_sample(upload: str | None, header: bool | None) -> pa.RecordBatch:
    """The first rows of the train split, with the columns that training will find there."""
    splits = open_source(uploaded_file(upload), hints=Hints(header=header, labelled=True)).splits
    batch = next(filter(len, splits.get("train", ())), None)
    if batch is None:
        raise NewsclfError(f"{upload} has no rows to train on.")
    return read_export(pa.table(batch)).combine_chunks().to_batches()[0]
