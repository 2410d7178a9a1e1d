"""What a model remembers about the data it was trained on, and what a reader is told about a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field

# Keys that the readers put in the metadata of their batches' Arrow schema.
SEPARATOR_KEY = b"newsclf.separator"  # of a CSV file with several columns
PARTIAL_KEY = b"newsclf.partial"  # there if the file holds more than this table; its value says what


@dataclass(frozen=True)
class Hints:
    """What the caller knows about a file. The readers work out the rest."""

    columns: Sequence[str] = ()  # names to look out for, which tell an unusual header from a first row of data
    header: bool | None = None  # whether the table has a header row
    pattern: str | None = None  # how a line divides into columns, such as "{text}@{label}"
    classes: Sequence[str] = ()  # a model's labels: a row that holds one is data


NO_HINTS = Hints()


@dataclass
class Schema:
    """Saved in the model's config with `dataclasses.asdict`, and restored with `Schema(**saved)`."""

    labels: list[str]  # the classes that have training rows, in the order of their ids
    multi_label: bool = False
    text_columns: list[str] = field(default_factory=lambda: ["text"])
    label_column: str = "label"
    aliases: dict[str, str] = field(default_factory=dict)  # label as found in the data -> class name

    def hints(self, text: Sequence[str] | None = None, *, header: bool | None = None) -> Hints:
        """For reading a file like the training data. `text` replaces the text columns."""
        return Hints([*(text or self.text_columns), self.label_column], header, None, [*self.labels, *self.aliases])
