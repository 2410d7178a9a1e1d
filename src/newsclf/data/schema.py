"""What a model remembers about the data it was trained on."""

from dataclasses import dataclass, field


@dataclass
class Schema:
    """Saved in the model's config with `dataclasses.asdict`, and restored with `Schema(**saved)`."""

    labels: list[str]  # the classes that have training rows, in the order of their ids
    multi_label: bool = False
    text_columns: list[str] = field(default_factory=lambda: ["text"])
    label_column: str = "label"
    aliases: dict[str, str] = field(default_factory=dict)  # label as found in the data -> class name
