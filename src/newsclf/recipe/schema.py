"""Settings in, a complete `Recipe` or one clear message out."""

import inspect
from dataclasses import fields
from difflib import get_close_matches
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, Field, SerializeAsAny, ValidationError

from newsclf.errors import NewsclfError, suggest
from newsclf.recipe.kinds import KINDS, ModelSpec
from newsclf.recipe.sections import WORD_STEPS, DataSpec, EmbeddingsSpec, Section, TokenizerSpec, TrainingSpec

Settings = dict[str, Any]
DEFAULT_KIND = "cnn"
# `TrainingArguments` fields that newsclf sets from its own keys.
TRAINING_ALIASES = {
    "num_train_epochs": "epochs",
    "per_device_train_batch_size": "batch_size",
    "label_smoothing_factor": "label_smoothing",
}


class Recipe(Section):
    data: DataSpec
    tokenizer: TokenizerSpec
    embeddings: EmbeddingsSpec
    model: SerializeAsAny[ModelSpec]
    training: TrainingSpec
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 42

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def merge(base: Settings, changes: Settings) -> Settings:
    """`changes` over `base`, section by section. A new model kind starts from its own defaults."""
    old, new = base.get("model"), changes.get("model")
    if isinstance(old, dict) and isinstance(new, dict) and new.get("kind", old.get("kind")) != old.get("kind"):
        base = base | {"model": {} if "kind" in old else old}
    merged = dict(base)
    for key, value in changes.items():
        both_sections = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = base[key] | value if both_sections else value
    return merged


def build_recipe(settings: Settings) -> Recipe:
    """Validate settings, and fill in what they leave out from the model kind's defaults."""
    names = [name for name in Recipe.model_fields if name != "seed"]
    sections: Settings = {name: {} if settings.get(name) is None else settings[name] for name in names}
    for name, section in sections.items():
        if not isinstance(section, dict):
            example = "kind" if name in ("model", "tokenizer") else "epochs" if name == "training" else "source"
            raise NewsclfError(f"'{name}' is a section of the recipe, not a value. Set a key in it: {name}.{example}")
    kind = str(sections["model"].get("kind", DEFAULT_KIND))
    if kind not in KINDS:
        raise NewsclfError(f"Unknown model.kind '{kind}'. {suggest(kind, KINDS)}")
    if any(sections["tokenizer"].get(step) for step in WORD_STEPS):
        sections["tokenizer"] = {"kind": "word"} | sections["tokenizer"]
    sections = merge(KINDS[kind].defaults, sections)
    sections["model"] = _validate(KINDS[kind], sections["model"] | {"kind": kind}, ("model",))
    sections["training"] = {TRAINING_ALIASES.get(key, key): value for key, value in sections["training"].items()}
    recipe = _validate(Recipe, settings | sections, ())
    _check_trainer_keys(recipe.training)
    return recipe


def _validate(schema: type[BaseModel], values: Settings, prefix: tuple[str, ...]) -> Any:
    try:
        return schema.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    *parents, last = path = [part for part in error["loc"] if isinstance(part, str)] or [""]
    key = ".".join([*prefix, *path[:2]]).rstrip(".")
    if error["type"] in ("extra_forbidden", "invalid_key"):
        for parent in parents:
            schema = schema.model_fields[parent].annotation  # type: ignore[assignment]
        known = [".".join([*prefix, *parents, name]) for name in schema.model_fields]
        elsewhere = [f"{name}.{last}" for name, section in _sections().items() if last in section.model_fields]
        advice = f"Did you mean '{elsewhere[0]}'?" if elsewhere else _nearest(last, known)
        where = f" for model.kind={values['kind']}" if prefix else ""
        raise NewsclfError(f"Unknown recipe key '{key}'{where}. {advice}")
    reason = error["msg"].removeprefix("Value error, ")
    found = "" if isinstance(error["input"], dict) else f" is {error['input']!r}"
    raise NewsclfError(f"The recipe's {key}{found}: {reason[0].lower()}{reason[1:]}.")


def _sections() -> dict[str, type[BaseModel]]:
    types = {name: field.annotation for name, field in Recipe.model_fields.items()}
    return {name: kind for name, kind in types.items() if inspect.isclass(kind) and issubclass(kind, BaseModel)}


def _nearest(name: str, keys: list[str]) -> str:
    """Compare last parts only: a shared `section.` would make every key look near."""
    section = keys[0][: keys[0].rfind(".") + 1]
    return suggest(name, [key.removeprefix(section) for key in keys], prefix=section)


def _check_trainer_keys(training: TrainingSpec) -> None:
    own = list(TrainingSpec.model_fields)
    for key in training.model_extra or ():
        if key == "output_dir":
            raise NewsclfError("training.output_dir is set by --out. Remove the key.")
        # No field of `TrainingArguments` is this near a key of ours, so most typos need not wait for torch to load.
        passed_on = [] if get_close_matches(key, own, cutoff=0.8) else _trainer_keys()
        if key not in passed_on:
            listed = f"Choose from: {', '.join(own)}, or any TrainingArguments field."
            advice = suggest(key, [*own, *passed_on], listed, prefix="training.")
            raise NewsclfError(f"Unknown recipe key 'training.{key}'. {advice}")


def _trainer_keys() -> list[str]:
    from transformers import TrainingArguments

    return [field.name for field in fields(TrainingArguments) if field.init]
