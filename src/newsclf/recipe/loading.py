"""From what the user typed (a recipe file, a bundled name or data, and KEY=VALUE overrides) to settings."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from newsclf.bundled import bundled
from newsclf.errors import NewsclfError, suggest
from newsclf.recipe.schema import Settings, merge
from newsclf.recipe.sections import as_list

Overrides = Iterable[str] | Mapping[str, Any]
PRESETS = ("fast", "balanced", "accurate")
DEFAULT_PRESET = "balanced"
PATH_KEYS = (
    ("data", "source"),
    ("data", "test"),
    ("data", "unlabelled"),
    ("data", "add"),
    ("embeddings", "source"),
    ("embeddings", "sentences"),
    ("training", "teacher"),
)
# Values that are names, where YAML's reading of `no`, `001` or `a: b` would be wrong.
VERBATIM_KEYS = {"data.source", "data.test", "data.subset", "data.text", "data.label", "data.classes", "data.names"}
VERBATIM_KEYS |= {
    "data.pattern",
    "data.unlabelled",
    "data.add",
    "embeddings.source",
    "embeddings.sentences",
    "training.teacher",
    "training.teacher_labels",
    "tokenizer.language",
    *(f"training.{step}_strategy" for step in ("eval", "save", "logging")),
}


def bundled_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("recipes").rglob("*.yaml"))}


def load_settings(source: str | os.PathLike | None, overrides: Overrides = (), preset: str | None = None) -> Settings:
    """Merge, in rising priority: the recipe or default preset, a named preset, and the overrides.

    `source` is None when the data is an object.
    """
    changes = parse_overrides(overrides)
    path = None if source is None else find_recipe(os.fspath(source))
    if path:
        settings = read_settings(path)
    else:
        settings = {"data": {"source": source and os.fspath(source)}}
        if preset is None and not (isinstance(changes.get("model"), dict) and "kind" in changes["model"]):
            preset = DEFAULT_PRESET
    if preset is not None:
        if preset not in PRESETS:
            raise NewsclfError(f"Unknown preset '{preset}'. {suggest(preset, PRESETS)}")
        kept = {key: settings[key] for key in ("data", "seed") if key in settings}
        settings = read_settings(bundled_recipes()[preset]) | kept
    return merge(settings, changes)


def with_columns(settings: Settings, text: Any, label: Any, test: str | os.PathLike | None) -> Settings:
    """The settings, with whichever of --text, --label and --test were given."""
    data = {"text": text or None, "label": label or None, "test": test and os.fspath(test)}
    return merge(settings, {"data": {key: value for key, value in data.items() if value is not None}})


def with_lessons(settings: Settings, classes: Any, unlabelled: Any, add: Any) -> tuple[Settings, dict[str, Any]]:
    """The settings with --class, --unlabelled and --add, and apart from them, the keys of `data` that are objects."""
    earlier = settings["data"].get("add") if isinstance(settings.get("data"), dict) else None
    are_records = isinstance(add, list) and add and all(isinstance(row, Mapping) for row in add)
    sources = [*as_list(earlier or []), *([] if add is None else [add] if are_records else as_list(add))]
    named = [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]
    if not isinstance(classes, str | None):
        classes = dict(classes) if isinstance(classes, Mapping) else list(classes)
    data, objects = {"classes": classes, "add": named}, {}
    if len(named) < len(sources):
        objects["add"] = sources
    if isinstance(unlabelled, str | os.PathLike):
        data["unlabelled"] = os.fspath(unlabelled)
    elif unlabelled is not None:
        objects["unlabelled"] = unlabelled
    return merge(settings, {"data": {key: value for key, value in data.items() if value}}), objects


def with_absolute_paths(settings: Settings, folder: Path) -> Settings:
    """The settings, with each path that exists when looked for from `folder` made absolute."""

    def found(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(found, value)]
        path = folder / Path(value).expanduser() if value and isinstance(value, str) else None
        return str(path.resolve()) if path and path.exists() else value

    for section, key in PATH_KEYS:
        if isinstance(settings.get(section), dict) and key in settings[section]:
            settings = merge(settings, {section: {key: found(settings[section][key])}})
    return settings


def find_recipe(source: str) -> Path | None:
    """The recipe that SOURCE names, or None when it names data."""
    path, recipes = Path(source).expanduser(), bundled_recipes()
    if path.suffix.lower() in (".yaml", ".yml"):
        if path.is_file():
            return path
        if path.stem in recipes and path.parent.parts[:1] == ("recipes",):  # as the docs spell it, outside a checkout
            return recipes[path.stem]
        raise NewsclfError(f"There is no recipe file '{source}'. Bundled recipes: {', '.join(recipes)}.")
    if path.exists():
        return None
    if re.fullmatch(r"[\w-]+", source) and source not in recipes:
        raise NewsclfError(f"'{source}' is not a file, a folder or a bundled recipe. {suggest(source, recipes)}")
    return recipes.get(source)


def read_settings(path: Path) -> Settings:
    """A recipe file's settings. A path in it is looked for beside the file first."""
    text = path.read_bytes()  # YAML is UTF-8 or UTF-16, which the parser tells apart
    try:
        _refuse_repeated_keys(yaml.compose(text, yaml.SafeLoader), path)
        settings, as_typed = yaml.safe_load(text), yaml.load(text, yaml.BaseLoader)
    except yaml.reader.ReaderError:
        raise NewsclfError(f"{path} is not in UTF-8 or UTF-16, as YAML must be. Save it as UTF-8.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise NewsclfError(f"{path}{where} is not valid YAML: {getattr(error, 'problem', error)}.") from None
    if not isinstance(settings, dict):
        raise NewsclfError(f"{path} holds no recipe. Expected sections such as `data:` and `model:`.")
    for section, key in (name.split(".") for name in VERBATIM_KEYS):
        if isinstance(settings.get(section), dict) and settings[section].get(key) is not None:
            settings[section][key] = as_typed[section].get(key, settings[section][key])
    return with_absolute_paths(settings, path.parent)


def _refuse_repeated_keys(node: yaml.Node | None, path: Path) -> None:
    """YAML keeps the last of two equal keys without a word, which would lose a whole section."""
    if isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:
                raise NewsclfError(f"{path}, line {key.start_mark.line + 1} repeats '{key.value}'. Keep one of them.")
            seen.add(str(key.value))
            _refuse_repeated_keys(value, path)


def parse_overrides(overrides: Overrides) -> Settings:
    """Nest `section.key=value` strings, or a mapping from such keys to values."""
    if isinstance(overrides, Mapping):
        pairs = [(key, os.fspath(value) if isinstance(value, Path) else value) for key, value in overrides.items()]
    else:
        pairs = [_parse(override) for override in ([overrides] if isinstance(overrides, str) else overrides)]
    settings: Settings = {}
    for key, value in pairs:
        *parents, last = key.split(".", 2)
        level = settings
        for parent in parents:
            if not isinstance(level.setdefault(parent, {}), dict):
                raise NewsclfError(f"'{key}' clashes with the value given for '{parent}'. Keep one of them.")
            level = level[parent]
        level[last] = value
    return settings


def _parse(override: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in override.partition("="))
    if not equals or not key:
        raise NewsclfError(f"Expected KEY=VALUE, such as training.epochs=3, but found '{override}'.")
    verbatim = ".".join(key.split(".")[:2]) in VERBATIM_KEYS and value != "null"
    if verbatim and not value.startswith(("[", "{")):
        return key, value
    try:
        return key, yaml.load(value, yaml.BaseLoader) if verbatim else yaml.safe_load(value)
    except yaml.YAMLError:
        raise NewsclfError(f"Cannot read the value in '{override}'. Write a list as [3,4,5].") from None
