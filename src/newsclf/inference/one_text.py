"""One text a call, as a loop or a service sends them. Making arrays and finding kernels would be most of the time.

So a model's kernels are bound to arrays that each text reuses. Every thread needs its own.
"""

from functools import partial
from typing import Self

import numpy as np

from newsclf.inference.compiled import KernelAdder
from newsclf.inference.scoring import Calibrator, CompiledScorer, Scorer, TokenScorer
from newsclf.kernels.jit import without_dispatch
from newsclf.kernels.probabilities import most_evidence
from newsclf.kernels.scanning import MOST_SYMBOLS_A_BYTE, scanning_room
from newsclf.text.ragged import Ragged

MOST_BYTES = 30_000  # for a longer text, the scoring outweighs all that is saved here
MOST_TOKENS = MOST_SYMBOLS_A_BYTE * MOST_BYTES
WHOLE = (1, 0)  # one text scanned, with no span left to `tokenizers`


class OneRow:
    """Fill `tokens` and call `score`. The results are then in `scores`, `evidence` and `logits`."""

    @staticmethod
    def suits(scorer: TokenScorer) -> bool:
        return all(isinstance(add, KernelAdder) for add in scorer.whole.adders)

    def __init__(self, scorer: TokenScorer, calibrator: Calibrator) -> None:
        self.tokens = Ragged(np.empty(MOST_TOKENS, np.int32), np.array([0, MOST_TOKENS]))
        self.scores, self.evidence = scorer.whole.bias[None].copy(), np.zeros(1, np.float32)
        self.logits = self.scores.copy()
        steps = [
            *(add.bind(self.tokens, self.scores) for add in scorer.whole.adders),  # type: ignore[attr-defined]
            partial(most_evidence, scorer.token_evidence, self.tokens.values, self.tokens.offsets, self.evidence),
            calibrator.calibrating(self.scores, self.evidence, self.logits),
        ]
        self._steps = [*map(without_dispatch, steps)]
        self._scores, self._bias = self.scores[0].data, scorer.whole.bias.data  # memoryviews are quicker than arrays

    def score(self) -> None:
        self._scores[:] = self._bias
        for step in self._steps:
            step()


class OneText(OneRow):
    @classmethod
    def of(cls, scorer: Scorer, calibrator: Calibrator) -> Self | None:
        """None if some step of the model is not a kernel."""
        if (
            isinstance(scorer, CompiledScorer)
            and scorer.scanner.needs_only_the_kernel
            and cls.suits(scorer.score_tokens)
        ):
            return cls(scorer, calibrator)
        return None

    def __init__(self, scorer: CompiledScorer, calibrator: Calibrator) -> None:
        super().__init__(scorer.score_tokens, calibrator)
        self._bytes, offsets, tokens = memoryview(bytearray(MOST_BYTES)), np.zeros(2, np.int64), self.tokens
        data, room = np.frombuffer(self._bytes.toreadonly(), np.uint8), scanning_room(1, MOST_BYTES, MOST_BYTES)[2:]
        self._scan = without_dispatch(scorer.scanner.scanning(data, offsets, tokens.values, tokens.offsets, *room))
        self._offsets, self._token_offsets, self._most_tokens = (
            offsets.data,
            tokens.offsets.data,
            scorer.scanner.max_length,
        )

    def read(self, text: str | np.ndarray) -> bool:
        """Score a string, or its bytes. False if it needs the general path, being long or unusual."""
        try:
            data = text.encode() if isinstance(text, str) else text.data
            self._bytes[: len(data)], self._offsets[1] = data, len(data)
        except ValueError:
            return False
        if self._scan() != WHOLE or self._token_offsets[1] > self._most_tokens:
            return False
        self.score()
        return True
