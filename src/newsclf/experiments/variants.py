"""What `compare` and `tune` share: variants of one recipe."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from newsclf.errors import NewsclfError
from newsclf.recipe.kinds import KINDS
from newsclf.recipe.loading import Overrides, find_recipe, load_settings, parse_overrides, with_columns
from newsclf.recipe.schema import DEFAULT_KIND, Recipe, Settings, build_recipe, merge

COMMANDS = ("compare", "tune")  # each has a section of its own in a recipe


def read_experiment(
    command: str,
    source: Any,
    overrides: Overrides,
    text: str | Sequence[str] | None,
    label: str | Sequence[str] | None,
    test: str | os.PathLike | None = None,
    preset: str | None = None,
) -> tuple[Settings, Any]:
    """The settings that every variant starts from, and the command's own section."""
    name = os.fspath(source) if is_named(source) else None
    if command == "compare" and not (name and find_recipe(name)):  # the default preset's settings would leak into all
        settings = merge({"data": {"source": name}}, parse_overrides(overrides))
    else:
        settings = load_settings(name, overrides, preset)
    settings = with_columns(settings, text, label, test)
    return {key: value for key, value in settings.items() if key not in COMMANDS}, settings.get(command)


def is_named(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def variant(base: Settings, changes: Settings) -> Recipe:
    """`changes` over `base`. Those of base's model keys that the new kind does not have are left out."""
    if "data" in changes:
        raise NewsclfError("Every model must meet the same rows, so `data` keys cannot vary. Set them for the recipe.")
    if isinstance(base.get("model"), dict) and isinstance(changes.get("model"), dict) and "kind" in changes["model"]:
        base = base | {"model": suited(base["model"], changes["model"]["kind"])}
    return build_recipe(merge(base, changes))


def suited(model: Settings, kind: Any = DEFAULT_KIND) -> Settings:
    known = KINDS[str(kind)].model_fields if str(kind) in KINDS else model
    return {key: value for key, value in model.items() if key in known}


def flattened(settings: Mapping[Any, Any], leaves: Sequence[str] = ()) -> dict[str, Any]:
    """`{model: {kind: cnn}}` as `{model.kind: cnn}`. Keys already dotted, and those in `leaves`, keep their value."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        is_section = isinstance(value, dict) and "." not in str(name) and name not in leaves
        flat |= {f"{name}.{key}": inner for key, inner in value.items()} if is_section else {str(name): value}
    return flat


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, NewsclfError) else f"{type(error).__name__}: {error}"
