"""A second classifier, ours or anyone's, that answers in a first one's labels."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from newsclf.data.schema import Schema
from newsclf.downloads import looks_like_hub_id
from newsclf.errors import NewsclfError
from newsclf.inference.classifier import Classifier, load
from newsclf.messages import listing
from newsclf.saved.folder import holds_model
from newsclf.text.ragged import Ragged
from newsclf.vectors.pretrained import pretrained_folder

Model = str | os.PathLike | Classifier


class OtherModel:
    def __init__(self, model: Model, role: str) -> None:
        """`role` is what messages call it."""
        self._model, self._role = model, role
        if not isinstance(model, Classifier):
            name = os.fspath(model)
            if not Path(name).expanduser().is_dir() and not looks_like_hub_id(name):
                raise NewsclfError(f"There is no model folder '{name}' for the {role}.")
            if holds_model(folder := pretrained_folder(name)):
                self._model = load(name)
            else:
                self._stock = self._open_stock(folder)
        if isinstance(self._model, Classifier):
            self.labels, self.needs_torch = self._model.labels, self._model.folder.config.needs_torch
        else:
            self.labels, self.needs_torch = (
                [name for _, name in sorted(self._stock.model.config.id2label.items())],
                True,
            )

    def columns(self, schema: Schema, renamed: Mapping[str, str], option: str) -> list[int]:
        """Where each of the schema's labels is among this model's. `option` is how a user writes `renamed`."""
        names = [renamed.get(label, label) for label in self.labels]
        places = {name.casefold(): at for at, name in enumerate(names)}
        if missing := [label for label in schema.labels if label.casefold() not in places]:
            raise NewsclfError(
                f"The {self._role}'s labels are {listing(names)}, and none is '{missing[0]}'. "
                f"If they only differ in name, say which is which with {option}ITS=OURS for each."
            )
        return [names.index(label) if label in names else places[label.casefold()] for label in schema.labels]

    def probabilities(self, texts: Ragged, multi_label: bool) -> np.ndarray:
        """[text, its own label]."""
        if isinstance(self._model, Classifier):
            return self._model.predict_proba(texts)
        from scipy import special

        scores = self._stock(texts)[0]
        return special.expit(scores) if multi_label else special.softmax(scores, 1)

    def _open_stock(self, folder: Path) -> Any:
        from newsclf.inference.transformer import TransformerScorer

        try:
            return TransformerScorer(folder)
        except (OSError, ValueError) as error:
            reason = str(error).splitlines()[0]
            raise NewsclfError(f"The {self._role} '{self._model}' is not a text classifier: {reason}.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return OtherModel, (self._model, self._role)
