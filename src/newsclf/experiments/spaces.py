"""A recipe's `tune` section, and the settings that are searched when it names none."""

import json
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from newsclf.errors import NewsclfError, suggest
from newsclf.experiments.variants import flattened, suited, variant
from newsclf.recipe.loading import parse_overrides
from newsclf.recipe.schema import Recipe, Settings
from newsclf.recipe.sections import Section

DEFAULT_BUDGET = {"trials": 20, "seconds": 600}
# What is worth searching, for the kinds that have the key: a factor either way from the recipe's value, or choices.
FACTORS = {"model.c": 30, "model.alpha": 30, "model.learning_rate": 3}
CHOICES: dict[str, list[Any]] = {
    "model.c": [0.1, 0.25, 0.5, 1, 2, 4],  # where the recipe leaves it to the number of rows
    "model.ngrams": [[1, 1], [1, 2], [1, 3]],
    "model.features": ["tfidf", "multi_hot"],
    "model.min_texts": [2, 3, 5],
    "model.emphasis": [0.0, 0.35, 0.7],
    "model.dropout": [0.1, 0.25, 0.5],
    "model.word_dropout": [0.0, 0.1, 0.25],
    "model.filters": [64, 128, 256],
    "model.widths": [[2], [3], [5], [2, 3, 4]],
    "model.units": [32, 64, 128],
}


class TuneSpec(Section):
    method: Literal["tpe", "random"] = "tpe"
    metric: Literal["accuracy", "macro_f1", "micro_f1"] | None = None  # None: accuracy, or micro F1 if multi-label
    folds: Annotated[int, Field(ge=2)] | None = None  # None: score on the validation split
    trials: PositiveInt | None = None
    seconds: PositiveFloat | None = None
    space: dict[str, Any] = Field(default_factory=dict)


class Range(Section):
    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_ordered(self) -> "Range":
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be less than high, and above 0 when log is true")
        return self


Space = dict[str, Range | list[Any]]


def read_search(base: Settings, recipe: Recipe, section: Any) -> tuple[TuneSpec, Space]:
    """The section and its space. Each choice, and both ends of each range, must give a valid recipe."""
    if not isinstance(section, dict | None):
        raise NewsclfError("'tune' is a section of the recipe, not a value. Set a key in it: tune.trials")
    spec = _checked(TuneSpec, section or {}, "tune")
    if spec.trials is None and spec.seconds is None:
        spec = spec.model_copy(update=DEFAULT_BUDGET)
    given = flattened(spec.space, leaves=["seed"])
    space = {key: _dimension(key, values) for key, values in given.items()} or _default_space(recipe)
    kinds = space.get("model.kind")
    for key, dimension in space.items():
        for value in [dimension.low, dimension.high] if isinstance(dimension, Range) else dimension:
            changes = {key: value}
            if isinstance(kinds, list) and key != "model.kind":
                field = {key.removeprefix("model."): value}
                changes["model.kind"] = next((kind for kind in kinds if suited(field, kind)), kinds[0])
            try:
                variant(base, parse_overrides(changes))
            except NewsclfError as error:
                raise NewsclfError(f"In tune.space: {error}") from None
    return spec, space


def applicable(settings: dict[str, Any]) -> dict[str, Any]:
    """A trial's settings. Where it chose the kind, without the model keys that the kind lacks."""
    if "model.kind" not in settings:
        return settings
    kept = suited(parse_overrides(settings)["model"], settings["model.kind"])
    return {key: value for key, value in settings.items() if not key.startswith("model.") or key[6:] in kept}


def own_settings(recipe: Recipe, space: Space) -> dict[str, Any] | None:
    """The recipe's own values, if the space holds them all."""
    own = flattened(recipe.model_dump(mode="json"))
    for key, dimension in space.items():
        value = own.get(key)
        if isinstance(dimension, Range):
            if not isinstance(value, int | float) or not dimension.low <= value <= dimension.high:
                return None
        elif value not in dimension:
            return None
        else:
            own[key] = dimension[dimension.index(value)]  # as the space spells it: 1, not 1.0
    return {key: own[key] for key in space}


def _checked(section: type[Section], values: Settings, name: str) -> Any:
    for key in values.keys() - section.model_fields.keys():
        raise NewsclfError(f"Unknown recipe key '{name}.{key}'. {suggest(str(key), section.model_fields)}")
    try:
        return section.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    key = ".".join([name, *map(str, error["loc"][:1])])
    raise NewsclfError(f"The recipe's {key} is {error['input']!r}: {error['msg'].removeprefix('Value error, ')}.")


def _dimension(key: str, values: Any) -> Range | list[Any]:
    if isinstance(values, list) and values:
        return list({json.dumps(value, default=str): value for value in values}.values())
    if isinstance(values, dict) and {"low", "high"} <= values.keys():
        return _checked(Range, values, f"tune.space.{key}")
    raise NewsclfError(
        f"tune.space has {values!r} for {key}. Give choices, such as [32, 64], "
        "or a range, such as {low: 0.1, high: 10, log: true}."
    )


def _default_space(recipe: Recipe) -> Space:
    """It holds the recipe's own values, so the search starts from them and cannot end on worse."""
    own = flattened(recipe.model_dump(mode="json"))
    factors = dict(FACTORS)
    if recipe.model.uses_trainer:
        factors["training.learning_rate"] = 4
    if recipe.model.uses_trainer and not recipe.model.is_stock:
        factors["training.embedding_learning_rate"] = 4
    space: Space = {
        key: Range(low=own[key] / factor, high=own[key] * factor, log=True)
        for key, factor in factors.items()
        if own.get(key)
    }
    choices = {f"model.{key}": values for key, values in (recipe.model.search or {}).items()} or CHOICES
    return {key: _dimension(key, [own[key], *values]) for key, values in choices.items() if key in own} | space
