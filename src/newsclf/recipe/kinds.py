"""The recipe's `model` section: one class for each kind, with the defaults that suit it."""

import math
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, field_validator

from newsclf.recipe.sections import Section, Share, Sizes, as_list

NgramRange = Annotated[list[Annotated[int, Field(ge=1, le=10)]], BeforeValidator(as_list)]
Defaults = dict[str, dict[str, Any]]


SMALL_DATA_ROWS = 20_000
SENTENCE_ENDS = ".!?。।؟።"


class ModelSpec(Section):
    """A kind's keys are its fields. Its traits are class variables, so that no other code asks which kind it has."""

    kind: str
    family: ClassVar[str]  # names its fitter, in `training.fitting.FITTERS`
    defaults: ClassVar[Defaults] = {}  # for the recipe's other sections
    starts_from: ClassVar[Literal["vectors", "encoder"] | None] = None  # what `embeddings.source` gives it
    uses_trainer: ClassVar[bool] = False  # and so has learning rates and checkpoints, and can use several processes
    validation_rows: ClassVar[int] = 150  # with fewer, it is cross-validated until this many have been held out
    refits_below: ClassVar[float] = SMALL_DATA_ROWS  # training rows, for `refit: auto`
    search: ClassVar[dict[str, list[Any]] | None] = None  # choices for `tune`, in place of the usual ones

    @property
    def is_stock(self) -> bool:
        """Whether it keeps an encoder's own architecture and tokenizer."""
        return self.starts_from == "encoder"


class NgramSpec(ModelSpec):
    """A classifier on n-gram features."""

    features: Literal["tfidf", "counts", "multi_hot"] = "tfidf"
    ngrams: NgramRange | None = Field(default=[1, 2])
    max_features: PositiveInt = 300_000
    min_texts: PositiveInt = 2
    sublinear: bool = True
    emphasis: Annotated[float, Field(ge=0, le=2)] = 0
    statistics: bool = False
    family = "linear"
    defaults: ClassVar[Defaults] = {"tokenizer": {"kind": "word", "vocab_size": 200_000}}

    @field_validator("ngrams")
    @classmethod
    def _is_range(cls, sizes: list[int] | None) -> list[int] | None:
        if sizes is None:  # by the script
            return None
        if len(sizes) not in (1, 2) or sizes[0] > sizes[-1]:
            raise ValueError("expected the shortest and the longest size, such as [1, 2]")
        return [sizes[0], sizes[-1]]


# These kinds fit the training rows exactly, so mild class weights hardly help a rare class.
FULL_CLASS_WEIGHTS: Defaults = NgramSpec.defaults | {"training": {"class_weights": "balanced"}}


class NaiveBayes(NgramSpec):
    alpha: PositiveFloat = 0.05


class Logistic(NgramSpec):
    c: PositiveFloat = 20
    defaults: ClassVar[Defaults] = FULL_CLASS_WEIGHTS


class Svm(NgramSpec):
    c: PositiveFloat = 0.5
    defaults: ClassVar[Defaults] = FULL_CLASS_WEIGHTS


class WeightedSvm(NgramSpec):
    ngrams: NgramRange | None = None
    c: PositiveFloat | None = None  # by the number of rows
    spelling: Annotated[float, Field(ge=0, le=10)] | Literal["auto"] = "auto"
    emphasis: Annotated[float, Field(ge=0, le=2)] = 0.35
    family = "weighted_svm"
    validation_rows = 1000  # its fits are quick
    defaults: ClassVar[Defaults] = {
        "tokenizer": {"kind": "subword", "vocab_size": 200_000},
        "training": {"refit": "auto"},
    }


class RandomForest(NgramSpec):
    ngrams: NgramRange | None = Field(default=[1, 1])
    max_features: PositiveInt = 20_000
    trees: PositiveInt = 200
    depth: PositiveInt | None = None
    family = "forest"
    search: ClassVar = {"ngrams": [[1, 1], [1, 2]], "max_features": [2000, 5000, 20_000], "trees": [100, 200, 400]}
    defaults: ClassVar[Defaults] = FULL_CLASS_WEIGHTS


class XGBoost(RandomForest):
    trees: PositiveInt = 300
    depth: PositiveInt | None = 6
    learning_rate: PositiveFloat = 0.2


class Mlp(NgramSpec):
    max_features: PositiveInt = 50_000
    hidden: Annotated[Sizes, Field(min_length=1)] = Field(default=[128])
    dropout: Share = 0.5
    family = "mlp"
    uses_trainer = True
    defaults: ClassVar[Defaults] = NgramSpec.defaults | {"training": {"embedding_learning_rate": 5e-3}}


class NetworkSpec(ModelSpec):
    """Embedding, encoder, head. A subclass's own fields are its encoder's arguments."""

    hidden: Sizes = Field(default=[])
    dropout: Share = 0.25
    channel_dropout: Share = 0.2
    word_dropout: Share = 0.1
    crop: PositiveInt | None = 200
    adversarial: Share | Literal["auto"] = 0.0
    family = "network"
    starts_from = "vectors"
    uses_trainer = True

    def vector_size(self, rows: int, has_many_small_classes: bool) -> int:
        """The usual size of random and encoder vectors."""
        return 128

    def encoder_settings(self, tokens: list[str]) -> dict[str, Any]:
        """The encoder's arguments, for a vocabulary of these tokens."""
        return self.model_dump(exclude=set(NetworkSpec.model_fields))


class Pool(NetworkSpec):
    pooling: Literal["mean", "max"] = "mean"
    hidden: Sizes = Field(default=[128])


class Cnn(NetworkSpec):
    filters: PositiveInt = 128
    widths: Annotated[Sizes, Field(min_length=1)] = Field(default=[3])
    mean_branch: bool = True


class BlendedCnn(Cnn):
    widths: Annotated[Sizes, Field(min_length=1)] = Field(default=[1, 3])
    dropout: Share = 0
    adversarial: Share | Literal["auto"] = "auto"

    def vector_size(self, rows: int, has_many_small_classes: bool) -> int:
        return 256 if rows >= 5000 or has_many_small_classes else 128  # few rows of a few classes do better on fewer


class Blend(BlendedCnn, WeightedSvm):
    """A CNN and a weighted SVM. It inherits their keys, and gives each member its own."""

    family = "blend"
    validation_rows = 150
    refits_below = math.inf  # on large data, only the SVM is fitted again
    # The falling learning rate ends on a good model, and a small validation split cannot tell epochs apart.
    defaults: ClassVar[Defaults] = {
        "tokenizer": {"kind": "subword"},
        "training": {"refit": "auto", "patience": None, "weight_decay": 0.1},
    }

    def network(self) -> BlendedCnn:
        return BlendedCnn.model_validate(self.model_dump(include=set(Cnn.model_fields)) | {"kind": "cnn"})

    def linear(self) -> WeightedSvm:
        return WeightedSvm.model_validate(
            self.model_dump(include=set(WeightedSvm.model_fields)) | {"kind": "weighted_svm"}
        )


class DeepCnn(NetworkSpec):
    filters: PositiveInt = 128
    widths: Annotated[Sizes, Field(min_length=1)] = Field(default=[5])
    layers: Annotated[int, Field(ge=2)] = 3
    pool: PositiveInt = 5


class Recurrent(NetworkSpec):
    units: PositiveInt = 64
    bidirectional: bool = True
    pooling: Literal["max", "mean", "last"] = "max"


class CnnLstm(NetworkSpec):
    filters: PositiveInt = 64
    width: PositiveInt = 5
    pool: PositiveInt = 4
    units: PositiveInt = 64
    pooling: Literal["max", "mean", "last"] = "max"


class Rcnn(NetworkSpec):
    units: PositiveInt = 64
    filters: PositiveInt = 128


class Han(NetworkSpec):
    units: PositiveInt = 48

    def encoder_settings(self, tokens: list[str]) -> dict[str, Any]:
        ends = [index for index, token in enumerate(tokens) if token in [*SENTENCE_ENDS]]
        return super().encoder_settings(tokens) | {"sentence_ends": ends}


class Transformer(ModelSpec):
    """The encoder that `embeddings.source` names, fine-tuned."""

    dropout: Share = 0  # on a CPU it takes nearly as long as the products
    word_dropout: Share = 0.1
    skip_easy: bool = True
    family = "transformer"
    starts_from = "encoder"
    uses_trainer = True
    validation_rows = 100
    refits_below = 2000  # its second fit costs minutes
    defaults: ClassVar[Defaults] = {
        "tokenizer": {"max_length": 512},
        "training": {"learning_rate": 5e-5, "embedding_learning_rate": 1e-4, "patience": None, "refit": "auto"},
    }


KINDS: dict[str, type[ModelSpec]] = {
    "naive_bayes": NaiveBayes,
    "logistic": Logistic,
    "svm": Svm,
    "weighted_svm": WeightedSvm,
    "random_forest": RandomForest,
    "xgboost": XGBoost,
    "mlp": Mlp,
    "pool": Pool,
    "cnn": Cnn,
    "deep_cnn": DeepCnn,
    "gru": Recurrent,
    "lstm": Recurrent,
    "cnn_lstm": CnnLstm,
    "rcnn": Rcnn,
    "han": Han,
    "blend": Blend,
    "transformer": Transformer,
}
