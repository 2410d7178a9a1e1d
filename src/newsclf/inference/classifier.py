"""A saved model, ready to use."""

import os
import threading
from collections.abc import Mapping
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError

from newsclf.errors import NewsclfError
from newsclf.inference.batching import Texts, map_blocks
from newsclf.inference.novelty import Novelty
from newsclf.inference.one_text import OneText
from newsclf.inference.scoring import Calibrator, open_scorer
from newsclf.saved.folder import METRICS, Folder, open_folder
from newsclf.text.ragged import Ragged, pack_strings

if TYPE_CHECKING:
    from newsclf.inference.explanation import Explanation
    from newsclf.inference.fallback import Fallback
    from newsclf.inference.other_models import OtherModel

FEW_TEXTS = 4  # are quicker one at a time, since a batch first has to make its arrays


def load(model: str | os.PathLike, *, revision: str | None = None) -> "Classifier":
    """Open a model folder or a Hub model id. None of the model's own code is run."""
    return Classifier(open_folder(model, revision))


class Classifier:
    """Takes a list of strings, a pandas or Arrow column, or one string, which counts as a list of one."""

    def __init__(self, folder: Folder) -> None:
        self.folder, config = folder, folder.config
        self.kind, self.schema, self._at_least_one = config.kind, config.schema, config.at_least_one
        self._names = np.array([*self.labels, None], object)
        self._thresholds = np.array(config.thresholds or [0.5] * len(self.labels))
        self._calibrator, self._per_thread = Calibrator(config), threading.local()
        self._probabilities = self._calibrator.probabilities
        self._fallback: tuple[Any, OtherModel] | None = None  # the last one, as it was given and opened
        try:
            self._scorer = open_scorer(folder)
            self._probabilities(*self._scorer(pack_strings([""]))[:2])  # shapes must fit
            self.novelty_table = Novelty.open(folder, self._scorer.token_count)
        except NewsclfError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError, OSError, SafetensorError) as error:
            raise folder.damaged(f"its files do not fit together ({error})") from None

    def __repr__(self) -> str:
        return f"Classifier({self.folder.name!r}, kind={self.kind!r}, labels={self.labels})"

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def labels(self) -> list[str]:
        return self.schema.labels

    @property
    def multi_label(self) -> bool:
        return self.schema.multi_label

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """What training measured: nothing, for a folder that transformers saved."""
        return self.folder.read_json(METRICS) if self.folder.has(METRICS) else {}

    def predict_proba(self, texts: Texts | Ragged) -> np.ndarray:
        """[text, label] probabilities, with columns ordered as `labels`."""
        if one := self._as_one_text(texts):
            return self._probabilities(one.scores, one.evidence)
        blocks = map_blocks(lambda block: self._probabilities(*self._score(block)[:2]), texts, len(self.labels))
        return blocks[0] if len(blocks) == 1 else np.concatenate([np.zeros((0, len(self.labels)), "f"), *blocks])

    def raw_scores(self, texts: Texts | Ragged) -> tuple[np.ndarray, np.ndarray]:
        """Scores before calibration, and how far each text may move from the class priors."""
        blocks = map_blocks(lambda block: self._score(block)[:2], texts, len(self.labels))
        scores, evidence = zip(*blocks or [(np.zeros((0, len(self.labels)), "f"), np.zeros(0, "f"))], strict=True)
        return np.concatenate(scores), np.concatenate(evidence)

    def novelty(self, texts: Texts | Ragged) -> np.ndarray:
        """[text]: the share of validation texts that look more like the training data than it does, from 0 to 1."""
        self.require_novelty()
        return np.concatenate([np.zeros(0), *map_blocks(lambda block: self.assess(block)[1], texts, len(self.labels))])

    def assess(self, block: Ragged) -> tuple[np.ndarray, np.ndarray]:
        """One block's probabilities and novelty, from one pass. Novelty is NaN for a folder saved without it."""
        scores, evidence, tokens = self._score(block)
        novelty = self.novelty_table(tokens, scores) if self.novelty_table else np.full(len(scores), np.nan)
        return self._probabilities(scores, evidence), novelty

    def tokens(self, block: Ragged) -> Ragged:
        """The ids by which `novelty_table` knows some texts."""
        return self._scorer.tokens(block)

    def require_novelty(self, max_novelty: float = 1) -> Novelty:
        """Raise unless the model can tell novelty, and `max_novelty` is a share."""
        if not 0 <= max_novelty <= 1:
            raise NewsclfError(f"max_novelty is {max_novelty}. Expected a share from 0 to 1, such as 0.95.")
        if self.novelty_table is None:
            raise NewsclfError(
                f"The model '{self.folder.name}' was saved without a record of what its training data was like, so it "
                "cannot tell novelty. Train it again with `newsclf train`."
            )
        return self.novelty_table

    def predict(
        self,
        texts: Texts,
        *,
        threshold: float | None = None,
        max_novelty: float | None = None,
        fallback: "str | os.PathLike | Classifier | None" = None,
        fallback_labels: Mapping[str, str] | None = None,
    ) -> list[Any]:
        """Each text's label: None if it is less likely than `threshold`, or the text's novelty is above `max_novelty`.

        A multi-label model gives lists, which are then empty. With a `fallback` model, a text below `threshold` gets
        that model's opinion too, and keeps a label. `fallback_labels` renames its labels to ours.
        """
        second = None
        if max_novelty is not None:
            self.require_novelty(max_novelty)
        if fallback is not None or fallback_labels:
            second, threshold = self.falling_back(fallback, threshold, fallback_labels), None
        elif threshold is max_novelty is None and not self.schema.multi_label:
            if one := self._as_one_text(texts):
                return [self.schema.labels[one.logits.argmax()]]
            if type(texts) is list and 1 < len(texts) <= FEW_TEXTS and self._one_text():
                return [self.predict([text])[0] for text in texts]
        predict = partial(self._predict_block, threshold=threshold, max_novelty=max_novelty, fallback=second)
        blocks = map_blocks(predict, texts, len(self.labels))
        return blocks[0] if len(blocks) == 1 else list(chain.from_iterable(blocks))

    def falling_back(self, model: Any, threshold: Any, labels: Mapping[str, str] | None) -> "Fallback":
        """A model that is given by name is opened once."""
        from newsclf.inference.fallback import Fallback, check_fallback_options
        from newsclf.inference.other_models import OtherModel

        check_fallback_options(model, threshold, labels)
        if self._fallback is None or self._fallback[0] != model:
            self._fallback = model, OtherModel(model, "fallback")
        return Fallback(self._fallback[1], self.schema, threshold, labels)

    def _predict_block(
        self, texts: Ragged, threshold: float | None, max_novelty: float | None, fallback: "Fallback | None"
    ) -> list[Any]:
        if threshold is max_novelty is fallback is None and not self.multi_label:
            return self._names[self._calibrator.logits(*self._score(texts)[:2]).argmax(1)].tolist()
        if max_novelty is None:
            probabilities, novel = self._probabilities(*self._score(texts)[:2]), None
        else:
            probabilities, novelty = self.assess(texts)
            novel = novelty > max_novelty
        if fallback:
            fallback.revise(texts, probabilities, novel is None or ~novel)
        if self.multi_label:
            order, shown = self.ranking(probabilities, threshold=threshold)
            shown = shown if novel is None else shown & ~novel[:, None]
            return [self._names[labels[keep]].tolist() for labels, keep in zip(order, shown, strict=True)]
        best = probabilities.argmax(1)
        if threshold is not None:
            best[probabilities.max(1) < threshold] = -1
        if novel is not None:
            best[novel] = -1
        return self._names[best].tolist()

    def _score(self, block: Ragged) -> tuple[np.ndarray, np.ndarray, Ragged]:
        """What the scorer gives. The tokens last only until this thread's next call."""
        if len(block) == 1 and (one := self._read_one(block.values[block.offsets[0] : block.offsets[1]])):
            return one.scores.copy(), one.evidence.copy(), one.tokens
        return self._scorer(block)

    def _as_one_text(self, texts: Any) -> OneText | None:
        text = texts[0] if type(texts) is list and len(texts) == 1 else texts
        return self._read_one(text) if type(text) is str else None

    def _read_one(self, text: str | np.ndarray) -> OneText | None:
        """This thread's arrays, filled, if the model and the text can go that way."""
        one = self._one_text()
        return one if one and one.read(text) else None

    def _one_text(self) -> OneText | None:
        """This thread's arrays, if the model can go that way."""
        try:
            return self._per_thread.one_text
        except AttributeError:
            one = self._per_thread.one_text = OneText.of(self._scorer, self._calibrator)
            return one

    def explain(self, text: str, *, label: str | None = None) -> "Explanation":
        """The text's words, each with a signed weight for `label`, by default the likeliest one."""
        from newsclf.inference.explanation import explain

        return explain(self, text, label=label)

    def chosen(self, probabilities: np.ndarray, *, threshold: float | None = None) -> np.ndarray:
        """[text, label]: whether the label is predicted. `threshold` replaces a multi-label model's own."""
        best = np.arange(len(self.labels)) == probabilities.argmax(1)[:, None]
        if threshold is not None:
            return (probabilities >= threshold) & (best | self.multi_label)
        return (probabilities >= self._thresholds) | (best & self._at_least_one) if self.multi_label else best

    def ranking(
        self, probabilities: np.ndarray, *, top_k: int | None = None, threshold: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each text's label numbers, likeliest first, and which to show: the predicted ones, or else the `top_k`."""
        shown = self.chosen(probabilities, threshold=threshold) if top_k is None else probabilities >= (threshold or 0)
        order = probabilities.argmax(1)[:, None] if top_k == 1 else np.argsort(-probabilities, 1, "stable")[:, :top_k]
        return order, in_order(shown, order)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled with its files' contents, so that a worker on another machine needs no shared disk."""
        return _reopened, (self.folder,)


def in_order(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    """`np.take_along_axis(values, order, 1)`, whose checks take longer than one text does."""
    return values[np.arange(len(order))[:, None], order]


@lru_cache(maxsize=2)  # engines such as Dask send the model again with every task
def _reopened(folder: Folder) -> Classifier:
    return Classifier(folder)
