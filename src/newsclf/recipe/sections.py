"""The recipe's sections, apart from `model`. docs/recipes.md describes every key."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

DEFAULT_ENCODER = "auto"
WORD_STEPS = ("number_words", "stop_words", "lemmatise", "stem")


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _check_pattern(pattern: str) -> str:
    words = re.findall(r"\w+", pattern, re.ASCII)
    if "text" not in words or len(set(words)) < len(words):
        raise ValueError("expected the word text and other column names, once each, such as text@label")
    return pattern


def _check_classes(classes: Any) -> Any:
    if isinstance(classes, dict):  # a recipe's names are read as typed, `null` too
        classes = {name: "" if text in (None, "null", "~") else text for name, text in classes.items()}
    if isinstance(classes, dict | list) and not all(str(name).strip() for name in classes):
        raise ValueError("expected a name for each class, but one is blank")
    return classes


Names = Annotated[list[str], BeforeValidator(as_list)]
Sizes = Annotated[list[PositiveInt], BeforeValidator(as_list)]
Share = Annotated[float, Field(ge=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, validate_default=True
    )


class DataSpec(Section):
    source: str | None = None  # None when the data is given as an object
    subset: str | None = None  # a Hub dataset's configuration
    text: Names | None = None
    label: str | list[str] | None = None  # several: a column of 0 and 1 for each class
    header: bool | None = None  # whether a table's first row names its columns. None: by its content
    pattern: Annotated[str, AfterValidator(_check_pattern)] | None = None  # how a line divides, such as text@label
    test: str | None = None
    unlabelled: str | None = None  # more text, without labels
    add: Names = Field(default=[])  # more labelled data, whose labels win
    date: str | None = None  # a column: the latest rows are held out, in place of random ones
    test_share: Share = 0  # held out from train when the source has no test split
    validation_share: Annotated[float, Field(gt=0, lt=1)] | None = None  # None: by the number of rows
    rows: PositiveInt | None = None  # train on a random sample of this many labelled rows
    # Keep only these. With unlabelled text, a class that has no rows is learnt from its name or its description.
    classes: Annotated[Names | dict[str, str] | None, BeforeValidator(_check_classes)] = None
    names: dict[str, str] = Field(default_factory=dict)  # label in the data -> the name to show


class TokenizerSpec(Section):
    kind: Literal["wordpiece", "subword", "word", "char"] = "wordpiece"
    vocab_size: Annotated[int, Field(ge=10, le=2_000_000)] = 30_000
    min_count: PositiveInt = 2
    max_length: Annotated[int, Field(ge=1, le=1_000_000)] = 20_000
    lowercase: bool = True
    strip_html: bool = True
    strip_backslashes: bool = True
    fold_accents: bool = False
    drop_punctuation: bool = False
    drop_numbers: bool = False
    number_words: bool = False
    stop_words: bool | list[str] = False
    lemmatise: bool = False
    stem: bool = False
    language: str = "en"  # used by the four steps above, and by nothing else

    @model_validator(mode="after")
    def _word_steps_need_words(self) -> "TokenizerSpec":
        for step in WORD_STEPS:
            if getattr(self, step) and self.kind != "word":
                raise ValueError(f"{step} works on whole words, so it needs tokenizer.kind=word")
        return self


class EmbeddingsSpec(Section):
    source: str = DEFAULT_ENCODER
    dim: Annotated[int, Field(ge=1, le=4096)] | None = None  # None: the source's own size
    trainable: bool = True
    optional: bool = False  # start from random vectors when the source cannot be downloaded
    sentences: str | None = None  # the encoder that guesses labels for unlabelled text. None: by `source`


class TrainingSpec(Section):
    """Keys beyond these are passed on to `TrainingArguments`."""

    model_config = ConfigDict(extra="allow")

    epochs: PositiveInt | None = None  # None: by the number of rows
    batch_size: PositiveInt | None = None  # None: by the number of rows
    learning_rate: PositiveFloat = 3e-3
    embedding_learning_rate: PositiveFloat | None = None  # None: by the number of rows
    weight_decay: NonNegativeFloat = 0.01
    label_smoothing: Share = 0.05
    patience: PositiveInt | None = 3  # None: run every epoch, and keep the last
    class_weights: Literal["none", "sqrt", "balanced", "auto"] = "auto"
    calibrate: bool = True
    keep_rare_text: bool = False  # save words and n-grams that only one training text holds
    teacher: str | None = None
    teacher_labels: dict[str, str] = Field(default_factory=dict)  # the teacher's name for a label -> ours
    refit: bool | Literal["auto"] = False  # once settings are fixed, fit again on train plus validation
    tuned: bool = True  # False trains through the plain torch model
