"""What `check` found, and how it is shown."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from newsclf.display import Blocks, Result, Table
from newsclf.evaluation.tables import MOST_CLASSES
from newsclf.messages import counted, listing, one_line

if TYPE_CHECKING:
    import pandas as pd

MISLABELLED, CONFLICTING, OVERLAPPING, BLANK = "likely mislabelled", "conflicting labels", "also in train", "blank text"
COLUMNS = ["problem", "split", "row", "id", "label", "suggested_label", "score", "text"]
SHOWN_ROWS = 10


@dataclass(frozen=True)
class Findings(Result):
    """What is in some labelled data, and the rows that look wrong."""

    rows: dict[str, int]  # the labelled rows of each split
    classes: dict[str, dict[str, int]]  # class -> split -> rows, largest class first
    lengths: dict[str, list[int]]  # "characters" and "words" -> least, median, 95th percentile, most
    duplicates: int  # rows that repeat an earlier text of their split
    unjudged: list[str]  # classes that the model knows too poorly to doubt their rows
    problems: "pd.DataFrame"  # `COLUMNS`, likeliest mislabelling first; `row` counts a split's rows from 1
    path: Path | None  # where `problems` was written

    def __repr__(self) -> str:
        return f"<Findings: {counted(len(self.problems), 'problem')} in {counted(sum(self.rows.values()), 'row')}>"

    def blocks(self) -> Blocks:
        lines = [
            [name, *(f"{count:,}" for count in counts.values()), f"{counts['train'] / self.rows['train']:.1%}"]
            for name, counts in self.classes.items()
        ]
        if (hidden := len(lines) - MOST_CLASSES) > 1:  # the smallest classes matter as much as the largest
            lines[MOST_CLASSES // 2 : -MOST_CLASSES // 2] = [[f"... {hidden:,} more"]]
        total = ["All rows", *(f"{count:,}" for count in self.rows.values())]
        yield Table(["Class", *map(str.title, self.rows), "Share of train"], [*lines, total])
        lengths = [[unit.title(), *(f"{size:,}" for size in sizes)] for unit, sizes in self.lengths.items()]
        yield Table(["Length", "Least", "Median", "95% within", "Most"], lengths)

        found, several = self.problems["problem"].value_counts(), len(self.rows) > 1
        counts = {
            "Blank text": found.get(BLANK, 0),
            "Repeat of an earlier text": self.duplicates,
            "Same text, conflicting labels": found.get(CONFLICTING, 0),
            **({"Held out, but also in train": found.get(OVERLAPPING, 0)} if several else {}),
            "Likely mislabelled": found.get(MISLABELLED, 0),
        }
        yield Table(["Problem", "Rows"], [[name, f"{count:,}"] for name, count in counts.items()])
        if self.unjudged:
            yield f"Too small or too mixed to judge their labels: {listing(self.unjudged, 5)}."
        suspects = [
            [
                f"{row.split} {row.row}" if several else str(row.row),
                *map(one_line, (_named(row.label), _named(row.suggested_label), row.text)),
                f"{row.score:.2f}",
            ]
            for row in self.problems[self.problems["problem"] == MISLABELLED].head(SHOWN_ROWS).itertuples()
        ]
        if suspects:
            yield Table(["Row", "Label", "Suggested", "Text", "Score"], suspects, left=4)


def _named(labels: str | list[str]) -> str:
    return labels if isinstance(labels, str) else ", ".join(labels) or "(none)"
