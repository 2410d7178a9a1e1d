"""What a model remembers about the data it was trained on, and what a reader is told about a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field

# Keys that the readers put in the metadata of their batches' Arrow schema.
SEPARATOR_KEY = b"newsclf.separator"  # of a CSV file with several columns
PARTIAL_KEY = b"newsclf.partial"  # there if the file holds more than this table; its value says what
PLACES_KEY = b"newsclf.places"  # where in a workbook the rows are: an `xlsx.Place` for each sheet, as JSON
# Keys in the metadata of one column.
ANSWERS_KEY = b"newsclf.answers"  # lists of labels from a tool that writes a list even for a single label
FILE_KEY = b"newsclf.file"  # the name of the row's file, in a folder that may have a file for each class


@dataclass(frozen=True)
class Hints:
    """What the caller knows about a file. The readers work out the rest."""

    columns: Sequence[str] = ()  # names to look out for, which tell an unusual header from a first row of data
    header: bool | None = None  # whether the table has a header row
    pattern: str | None = None  # how a line divides into columns, such as "text@label"
    classes: Sequence[str] = ()  # a model's labels: a row that holds one is data
    labelled: bool = False  # the rows are wanted with their labels, which may then be the names of files


NO_HINTS = Hints()


@dataclass
class Schema:
    """Saved in the model's config with `dataclasses.asdict`, and restored with `Schema(**saved)`."""

    labels: list[str]  # the classes that have training rows, in the order of their ids
    multi_label: bool = False
    text_columns: list[str] = field(default_factory=lambda: ["text"])
    label_column: str | list[str] = "label"  # several are columns of 0 and 1, each a class
    aliases: dict[str, str] = field(default_factory=dict)  # label as found in the data -> class name

    pattern: str | None = None  # `data.pattern`

    def hints(self, text: Sequence[str] | None = None, *, header: bool | None = None, by: str | None = None) -> Hints:
        """For reading a file like the training data. `text` replaces the text columns, and `by` is one more."""
        columns = [*(text or self.text_columns), *as_names(self.label_column), *as_names(by)]
        return Hints(columns, header, self.pattern, [*self.labels, *self.aliases])


def how_to_set(key: str, flag: str) -> str:
    """For a reader's message, since a reader does not know which command it serves."""
    return f"{key} to train, compare or tune, or {flag} to other commands"


def as_names(columns: str | Sequence[str] | None) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns or ())
