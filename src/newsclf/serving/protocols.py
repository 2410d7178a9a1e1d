"""The three ways to ask for predictions. Each endpoint turns a request's body into a `Job`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from newsclf.errors import NewsclfError
from newsclf.inference.predictions import Predictions, json_strings

ERROR_TYPES = {424: "Backend", 429: "Overloaded"}  # any other is "Validation"
LEAST_PROBABILITY = 1e-30  # keeps a logit finite

Strings = Annotated[list[str], Field(fail_fast=True)]
Pair = Annotated[Strings, Field(min_length=1, max_length=2)]
Pairs = Annotated[list[Pair], Field(min_length=1, fail_fast=True)]
TopK = Annotated[int | None, Field(ge=1, description="a whole number from 1: how many labels to give")]


class Refusal(Exception):
    """An error in the shape that Text Embeddings Inference gives. `reason` labels it in the metrics."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status, self.reason = status, reason

    def to_json(self) -> str:
        return Error(error=str(self), error_type=ERROR_TYPES.get(self.status, "Validation")).model_dump_json()


class Options(NamedTuple):
    """Jobs that have the same options are scored as one batch."""

    keywords: tuple[tuple[str, Any], ...]  # for `classify`
    scores: str | None = None  # for lists of labels and scores: "probabilities", "softmax", "sigmoid" or "none"

    def for_model(self, labels: int) -> dict[str, Any]:
        """The keywords for a model with so many labels. A list of scores has them all, unless `top_k` is fewer."""
        keywords = dict(self.keywords)
        if self.scores or "top_k" in keywords:
            keywords["top_k"] = min(keywords.get("top_k", labels), labels)
        return keywords


class Job(NamedTuple):
    texts: list[str]
    options: Options
    reply: str  # a template for the texts' JSON `rows`, and the model's `sha`


class Body(BaseModel):
    model_config = ConfigDict(strict=True, cache_strings="keys")


class ClassifyRequest(Body, extra="forbid"):
    """Each field but `texts` is an option of `inference.predictions.classify`."""

    model_config = ConfigDict(json_schema_extra={"description": "", "examples": [{"texts": ["Oil prices rise"]}]})

    texts: Strings = Field(description="a list of strings")
    top_k: TopK = None
    threshold: float | None = Field(None, ge=0, le=1, description="a probability from 0 to 1: give no label below it")
    max_novelty: float | None = Field(None, ge=0, le=1, description="a novelty from 0 to 1: give no label above it")


class PredictRequest(Body):
    inputs: str | Pair | Pairs = Field(
        description='a string, a pair ["a", "b"] or a batch [["a"], ["b"]]', examples=["Oil prices rise"]
    )
    raw_scores: bool = Field(False, description="true or false: whether to give logits")


class Parameters(Body):
    top_k: TopK = None
    function_to_apply: Literal["softmax", "sigmoid", "none"] | None = None


class InferenceRequest(Body):
    inputs: str | Strings | Pairs = Field(description="a string or a list of strings", examples=["Oil prices rise"])
    parameters: Parameters | None = Field(
        None, description='an object with top_k (from 1) or function_to_apply ("softmax", "sigmoid" or "none")'
    )


class Error(BaseModel):
    error: str
    error_type: str


class LabelScore(BaseModel):
    label: str
    score: float


class Prediction(BaseModel):
    """`labels` and `scores` come with `top_k`. A multi-label model gives those in place of `label` and `score`."""

    label: str | None = None
    score: float | None = None
    labels: list[str] = []
    scores: list[float] = []
    novelty: float | None
    used_fallback: bool = False  # only where the service has one


class ClassifyReply(BaseModel):
    predictions: list[Prediction]
    model_sha: str


def classify(body: ClassifyRequest) -> Job:
    """A prediction for each text, in order, as `newsclf predict --json` gives it."""
    keywords = tuple(item for item in vars(body).items() if item[0] != "texts" and item[1] is not None)
    return Job(body.texts, Options(keywords), '{"predictions": [%(rows)s], "model_sha": "%(sha)s"}')


def predict(body: PredictRequest) -> Job:
    """Text Embeddings Inference's protocol: every label and its score, likeliest first. A pair is read as one text."""
    inputs, options = body.inputs, Options((), "none" if body.raw_scores else "probabilities")
    if isinstance(inputs, list) and isinstance(inputs[0], list):
        return Job([*map(_joined, inputs)], options, "[%(rows)s]")
    return Job([_joined(inputs)], options, "%(rows)s")


def text_classification(body: InferenceRequest) -> Job:
    """What `huggingface_hub.InferenceClient` calls: for each text, a list of labels and scores, likeliest first."""
    given = body.parameters or NO_PARAMETERS
    options = Options((("top_k", given.top_k),) if given.top_k else (), given.function_to_apply or "probabilities")
    return Job([body.inputs] if isinstance(body.inputs, str) else [*map(_joined, body.inputs)], options, "[%(rows)s]")


class Endpoint(NamedTuple):
    request: type[Body]
    job: Callable[[Any], Job]
    reply: Any  # its type, for the OpenAPI description


NO_PARAMETERS = Parameters()
ENDPOINTS = {
    "/classify": Endpoint(ClassifyRequest, classify, ClassifyReply),
    "/predict": Endpoint(PredictRequest, predict, list[LabelScore] | list[list[LabelScore]]),
    "/": Endpoint(InferenceRequest, text_classification, list[list[LabelScore]]),
}


def json_rows(predictions: Predictions, options: Options) -> list[str]:
    """Each text's part of the reply."""
    if not options.scores:
        return predictions.to_json().split("\n")[:-1]
    scores, own_function = predictions.scores.astype(float), "sigmoid" if predictions.multi_label else "softmax"
    if options.scores == "none":  # logits, calibration included: the model's own function turns them into its scores
        divisor = 1 - scores if predictions.multi_label else np.ones(1)
        scores = np.log(scores.clip(LEAST_PROBABILITY) / divisor.clip(LEAST_PROBABILITY))
    elif options.scores not in ("probabilities", own_function):
        raise NewsclfError(f"This model's scores come from a {own_function}. Leave out function_to_apply.")
    names = np.array(json_strings(tuple(predictions.classes)), object)
    cells = np.stack([names[predictions.order], scores], 2).reshape(len(scores), 2 * scores.shape[1])
    template = "[" + ", ".join(['{"label": %s, "score": %.7g}'] * scores.shape[1]) + "]"
    return [template % tuple(row) for row in cells.tolist()]


def _joined(parts: Any) -> str:
    """A pair is joined as two text columns are in training."""
    return parts if isinstance(parts, str) else " ".join(parts)
