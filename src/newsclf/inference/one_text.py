"""One text a call, as a loop or a service sends them. Making arrays and finding kernels would be most of the time."""

from functools import partial
from typing import Self

import numpy as np

from newsclf.inference.compiled import KernelAdder
from newsclf.inference.scoring import Calibrator, CompiledScorer, Scorer
from newsclf.kernels.jit import without_dispatch
from newsclf.kernels.probabilities import most_evidence
from newsclf.kernels.scanning import scanning_room
from newsclf.text.ragged import Ragged

MOST_BYTES = 30_000  # for a longer text, the scoring outweighs all that is saved here
WHOLE = (1, 0)  # one text scanned, with no span left to `tokenizers`


class OneText:
    """A compiled model's kernels, bound to arrays that each text reuses. Every thread needs its own."""

    @classmethod
    def of(cls, scorer: Scorer, calibrator: Calibrator) -> Self | None:
        """None if some step of the model is not a kernel."""
        if not isinstance(scorer, CompiledScorer) or not scorer.scanner.needs_only_the_kernel:
            return None
        return (
            cls(scorer, calibrator)
            if all(isinstance(add, KernelAdder) for add in scorer.score_tokens.whole.adders)
            else None
        )

    def __init__(self, scorer: CompiledScorer, calibrator: Calibrator) -> None:
        self._bytes, offsets = memoryview(bytearray(MOST_BYTES)), np.zeros(2, np.int64)
        room = scanning_room(1, MOST_BYTES, MOST_BYTES)
        self._scan = without_dispatch(
            scorer.scanner.scanning(np.frombuffer(self._bytes.toreadonly(), "B"), offsets, *room)
        )
        self.tokens, self.scores = Ragged(*room[:2]), scorer.score_tokens.whole.bias[None].copy()
        self.tokens.offsets[1] = len(self.tokens.values)  # so that the adders make room for the most
        self.evidence, self.logits = np.zeros(1, np.float32), self.scores.copy()
        steps = [
            *(add.bind(self.tokens, self.scores) for add in scorer.score_tokens.whole.adders),  # type: ignore[attr-defined]
            partial(
                most_evidence,
                scorer.score_tokens.token_evidence,
                self.tokens.values,
                self.tokens.offsets,
                self.evidence,
            ),
            calibrator.calibrating(self.scores, self.evidence, self.logits),
        ]
        self._steps, self._most_tokens = [*map(without_dispatch, steps)], scorer.scanner.max_length
        # An element of a memoryview is several times as quick to reach as one of an array.
        self._offsets, self._token_offsets = offsets.data, self.tokens.offsets.data
        self._scores, self._bias = self.scores[0].data, scorer.score_tokens.whole.bias.data

    def run(self, text: str) -> bool:
        """Fill the arrays. False if the text needs the general path: it is long, unusual, or not a string."""
        try:
            data = str.encode(text)
            self._bytes[: len(data)], self._offsets[1] = data, len(data)
        except (TypeError, ValueError):
            return False
        if self._scan() != WHOLE or self._token_offsets[1] > self._most_tokens:
            return False
        self._scores[:] = self._bias
        for step in self._steps:
            step()
        return True
