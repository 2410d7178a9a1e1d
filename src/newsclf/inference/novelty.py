"""How unlike the training data a text is: the share of validation texts that look more familiar than it does.

There are two signs of familiarity. One is the model's top raw score, which catches near misses among many classes.
The other is the mean, over a text's distinct tokens, of log(share in the predicted class / share in the language),
which catches other subjects and other languages. That logarithm is kept as a value for each token, plus a lift for
each class in which the token is met.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from newsclf.kernels.novelty import familiarity, shares_below, strangeness
from newsclf.saved.folder import NOVELTY, Arrays, Folder
from newsclf.text.ragged import Ragged

NOVEL = 0.95  # a text above this is called novel, as one validation text in twenty is
MOST_LIFTS = 1 << 24


def class_stride(tokens: int, classes: int) -> int:
    """How far apart the classes' rows of lifts start. Rows are nearly empty, so those of many classes may overlap."""
    return min(tokens, MOST_LIFTS // classes)


@dataclass(frozen=True)
class TokenTable:
    values: np.ndarray  # [token] int8, where 0 is the value of an unknown token
    lift_places: np.ndarray  # [entry]: class * stride + token
    lifts: np.ndarray  # [entry] int8
    token_shares: np.ndarray  # [token]: the share of training texts that hold it, or 0 if fewer than two do

    @cached_property
    def _dense_lifts(self) -> np.ndarray:
        dense = np.zeros(MOST_LIFTS + len(self.values), np.int8)  # pages that are never written take no memory
        dense[self.lift_places] = self.lifts
        return dense

    def signs(self, tokens: Ragged, scores: np.ndarray) -> np.ndarray:
        """[text, 2]: both signs of familiarity."""
        stride = class_stride(len(self.values), scores.shape[1])
        return familiarity(tokens.values, tokens.offsets, scores, self.values, self._dense_lifts, stride)


@dataclass(frozen=True)
class Novelty(TokenTable):
    """The table, and what the validation texts were like."""

    scaling: np.ndarray  # [slope and intercept, sign]
    reference: np.ndarray  # their strangeness in order, or its quantiles
    class_counts: np.ndarray  # [label]: how many were given it
    confidence: np.ndarray  # their number, and the mean and standard deviation of their top probability

    def __call__(self, tokens: Ragged, scores: np.ndarray) -> np.ndarray:
        return shares_below(self.reference, strangeness(self.signs(tokens, scores), self.scaling))

    def arrays(self) -> Arrays:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def open(cls, folder: Folder, tokens: int) -> Self | None:
        """None for a folder that was saved without it. Every token id is below `tokens`."""
        if (arrays := folder.novelty_arrays()) is None:
            return None

        def array(name: str, *shape: int | None, dtype: type = np.float32, below: int | None = None) -> np.ndarray:
            return folder.array(name, *shape, dtype=dtype, below=below, among=arrays)

        places, reference = (
            array("lift_places", None, dtype=np.int32, below=MOST_LIFTS + tokens),
            array("reference", None),
        )
        if not len(reference):
            raise folder.damaged(f"{NOVELTY} describes no texts")
        return cls(
            array("values", tokens, dtype=np.int8),
            places,
            array("lifts", len(places), dtype=np.int8),
            array("token_shares", tokens),
            array("scaling", 2, 2),
            reference,
            array("class_counts", len(folder.config.schema.labels)),
            array("confidence", 3),
        )
