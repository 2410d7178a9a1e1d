"""config.json, typed. Nothing else reads or writes its keys, apart from the torch model in `models/`."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self, TypedDict

from newsclf.data.schema import Schema
from newsclf.text.features import NgramSettings

FORMAT = 2  # format 1 lacks some keys, and `from_json` gives those the values that it meant
LARGEST_NUMBER = 1e6  # far above any trained value, and far below what overflows in a sum of products
FOLDED_ENCODERS = ("pool", "cnn")  # networks that prediction turns into tables


class NetworkSettings(TypedDict):
    kind: str  # a key of `models.encoders.ENCODERS`
    encoder: dict[str, Any]  # its arguments
    dim: int
    hidden: list[int]
    dropout: float
    channel_dropout: float


class ForestSettings(TypedDict):
    votes: str  # "shares" are averaged over the trees, and "logits" are summed


class Calibration(NamedTuple):
    """Logits are `scores * scale + shift`. `noise` is the share of probability that is then spread evenly."""

    scale: float = 1.0
    shift: float = 0.0
    noise: float = 0.0


@dataclass(frozen=True)
class Parts:
    """What one of our own architectures is made of. The scores of its parts add up."""

    vocab_size: int
    max_tokens: int
    maps_tokens: bool = False  # whether stop words, stems or lemmas apply
    ngrams: NgramSettings | None = None
    network: NetworkSettings | None = None
    forest: ForestSettings | None = None  # trees in place of the n-gram weights


@dataclass(frozen=True)
class ModelConfig:
    kind: str
    schema: Schema
    priors: list[float]  # the logits of a text that says nothing
    parts: Parts | None = None  # None for a stock transformer, whose own keys lie beside ours
    calibration: Calibration = field(default_factory=Calibration)
    thresholds: list[float] | None = None  # for each label of a multi-label model
    at_least_one: bool = False  # whether a multi-label model always gives its likeliest label
    keeps_rare_text: bool = False  # whether it may hold words and n-grams of a single training text
    vocabulary_checksum: int | None = None
    version: str | None = None  # of the newsclf that saved it

    @property
    def runs_in_torch(self) -> bool:
        """Whether `pipeline()` and ONNX can run it. Forests and text statistics need `newsclf.load`."""
        parts = self.parts
        return parts is None or not (parts.forest or (parts.ngrams and parts.ngrams["statistics"]))

    @property
    def needs_torch(self) -> bool:
        """Whether `newsclf.load` imports torch and transformers for it."""
        return self.parts is None or bool(self.parts.network and self.parts.network["kind"] not in FOLDED_ENCODERS)

    def label_keys(self) -> dict[str, Any]:
        """The labels, as transformers spells them."""
        labels, multi_label = self.schema.labels, self.schema.multi_label
        return {
            "id2label": dict(enumerate(labels)),
            "label2id": {label: index for index, label in enumerate(labels)},
            "problem_type": "multi_label_classification" if multi_label else "single_label_classification",
        }

    def to_json(self) -> dict[str, Any]:
        own = {key: value for key, value in asdict(self).items() if key not in ("priors", "parts", "calibration")}
        common = self.label_keys() | {"priors": self.priors, "newsclf": {"format": FORMAT} | own}
        if self.parts is None:  # its calibration is folded into its last layer
            return common
        # What `save_pretrained` would write. Importing transformers for it takes longer than fitting `fast` does.
        architecture = {
            "model_type": "newsclf",
            "architectures": ["NewsclfForSequenceClassification"],
            "auto_map": {
                "AutoConfig": "configuration.NewsclfConfig",
                "AutoModelForSequenceClassification": "modeling.NewsclfForSequenceClassification",
            },
            "dtype": "float32",
        }
        return architecture | asdict(self.parts) | common | {"calibration": self.calibration._asdict()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """Raises LookupError, TypeError or ValueError for what neither newsclf nor transformers would save."""
        own = saved["newsclf"]
        # transformers keeps `id2label` up to date when a model is given new labels, and knows nothing of our copy.
        labels = [saved["id2label"][str(index)] for index in range(len(saved["id2label"]))]
        schema = Schema(**own["schema"] | {"labels": labels})
        names = [*labels, *schema.text_columns, *schema.aliases.values(), own["kind"]]
        if {*map(type, names)} != {str} or len(labels) != len({*labels}) or not isinstance(schema.multi_label, bool):
            raise ValueError("its labels are not a list of names")
        parts = None
        if saved["model_type"] == "newsclf":
            parts = Parts(**{key: saved[key] for key in Parts.__annotations__ if key in saved})
        same_labels = len(own["schema"]["labels"]) == len(labels)
        priors, thresholds = (saved.get("priors"), own.get("thresholds")) if same_labels else (None, None)
        calibration = saved.get("calibration") or {}
        config = cls(
            own["kind"],
            schema,
            _numbers(priors or [0] * len(labels), len(labels)),
            parts,
            Calibration(**dict(zip(calibration, _numbers([*calibration.values()], len(calibration)), strict=True))),
            thresholds and _numbers(thresholds, len(labels)),
            own.get("at_least_one", False),
            own.get("keeps_rare_text", parts is not None),
            own.get("vocabulary_checksum"),
            own.get("version"),
        )
        if config.calibration.scale <= 0 or not 0 <= config.calibration.noise < 1:
            raise ValueError("its calibration is out of range")
        return config


def dense_layer_names(prefix: str, count: int) -> list[str]:
    """The linear layers of `models.parts.dense_layers`. A ReLU follows each, and a dropout comes before the last."""
    return [f"{prefix}.{2 * number + (number == count - 1)}" for number in range(count)]


def _numbers(values: list[Any], count: int) -> list[float]:
    if len(values) != count or not all(abs(value) < LARGEST_NUMBER for value in values):
        raise ValueError("it holds values out of range")
    return [float(value) for value in values]
