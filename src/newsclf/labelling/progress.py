"""How good the suggestions are, measured on the rows that were drawn at random, since the others are hard ones."""

from dataclasses import dataclass

from newsclf.evaluation.intervals import gap_interval, wilson_interval
from newsclf.labelling.suggestions import Lessons, Suggester, chosen

FEWEST_ROWS = 10
FEWEST_TO_STOP, SMALL_GAIN = 50, 0.05


@dataclass(frozen=True)
class Progress:
    """The accuracy of the suggestions on random rows that they did not learn from."""

    accuracy: float
    interval: tuple[float, float]  # 95%
    rows: int  # the random ones
    curve: list[tuple[int, float]]  # labels learnt from, and the accuracy with them
    gain: tuple[float, float]  # the 95% interval of what the later half of the labels added

    @property
    def has_levelled_off(self) -> bool:
        """Whether the last doubling of the labels surely added less than five points, and perhaps nothing."""
        return self.rows >= FEWEST_TO_STOP and self.gain[0] <= 0 and self.gain[1] < SMALL_GAIN


def measure(suggester: Suggester, lessons: Lessons, held_out: Lessons, places: list[int]) -> Progress | None:
    """`places` are those of the `held_out` texts in the suggester's sample."""
    if len(places) < FEWEST_ROWS:
        return None
    right, truth = {}, held_out.targets()
    for size in sorted({len(lessons.texts) * eighths // 8 for eighths in (0, 1, 2, 4, 8)}):
        if (probabilities := suggester.guess(lessons.only(range(size)))) is None:
            return None
        right[size] = (chosen(probabilities[places], lessons.multi_label) == truth).all(1)
    curve = [(size, float(each.mean())) for size, each in right.items()]
    size, accuracy = curve[-1]
    gain = gap_interval(right[size], right[size // 2])
    return Progress(accuracy, wilson_interval(accuracy, len(places)), len(places), curve, gain)
